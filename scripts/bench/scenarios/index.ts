import { sqoopDirectImport, sqoopImport } from '../contenders/sqoop';
import { avroFolder } from '../data/avro';
import { hbaseTable, hdfsFolder, hiveTable, s3Folder } from '../data/remote';
import { item, orders } from '../data/samples';
import type { Figure } from '../results';
import { importInto } from './destinations';
import { exportToEmpty, exportToFilled, exportToIndexed } from './export';
import { iceberg, icebergMerge, icebergRuns } from './iceberg';
import { largeImport, ordinaryImport, PARQUET, TEXT, tenRows, valuesImport, wideImport } from './import';
import { merge } from './merge';
import { mirror, mirrorIdle, mirrorTransaction } from './mirror';
import { mysqlExport, mysqlText } from './mysql';
import { FILTER_FIGURES, inOrder, parquetFilters, parquetSize, scattered } from './parquet-files';
import { query, skew } from './planning';
import { jdbcExport, jdbcText, postgresParquet, postgresReplace, postgresText } from './postgres';
import { manySplits, moreTables, tinyTables } from './scale';
import { type Scenario, SMALL, TINY } from './scenario';

/** One table of the report. */
export interface Section {
  heading: string;
  /** Its columns. The first gives the order of the rows, and their ratios. */
  figures: Figure[];
  scenarios: Record<string, Scenario>;
}

const COSTS: Figure[] = ['Seconds', 'CPU seconds', "Database's CPU", 'Peak MB'];

export const SECTIONS: Section[] = [
  {
    heading: 'Import',
    figures: COSTS,
    scenarios: {
      text: ordinaryImport(TEXT),
      parquet: ordinaryImport(PARQUET),
      'text-large': largeImport(TEXT),
      'parquet-large': largeImport(PARQUET),
      'wide-text': wideImport(TEXT),
      'wide-parquet': wideImport(PARQUET),
      'values-text': valuesImport(TEXT),
      'values-parquet': valuesImport(PARQUET),
      'ten-rows': tenRows,
      skew,
      query,
      merge,
    },
  },
  {
    heading: "Parquet's size",
    figures: ['Written MB'],
    scenarios: { 'size-orders': parquetSize(orders), 'size-item': parquetSize(item) },
  },
  {
    heading: 'Filters on Parquet',
    figures: ['ms for all', ...FILTER_FIGURES],
    scenarios: {
      'filters-ordered': parquetFilters('Filters on ordered values', inOrder),
      'filters-scattered': parquetFilters('Filters on scattered values', scattered),
    },
  },
  {
    heading: 'Export',
    figures: COSTS,
    scenarios: { export: exportToEmpty, 'export-filled': exportToFilled, 'export-indexed': exportToIndexed },
  },
  { heading: 'MySQL', figures: COSTS, scenarios: { 'mysql-text': mysqlText, 'mysql-export': mysqlExport } },
  {
    heading: 'PostgreSQL',
    figures: COSTS,
    scenarios: {
      'postgres-text': postgresText,
      'postgres-parquet': postgresParquet,
      'postgres-replace': postgresReplace,
    },
  },
  {
    heading: 'JDBC',
    figures: [...COSTS, 'Other CPU'],
    scenarios: { 'jdbc-text': jdbcText, 'jdbc-export': jdbcExport },
  },
  {
    heading: 'Other destinations',
    figures: [...COSTS, 'Other CPU'],
    scenarios: {
      avro: importInto('Avro', SMALL, avroFolder),
      s3: importInto('text on S3', SMALL, s3Folder),
      hdfs: importInto('text on HDFS', SMALL, hdfsFolder, sqoopDirectImport, sqoopImport),
      hive: importInto('Hive', TINY, hiveTable),
      hbase: importInto('HBase', TINY, hbaseTable),
    },
  },
  {
    heading: 'Iceberg',
    figures: [...COSTS, 'Written MB'],
    scenarios: { iceberg, 'iceberg-merge': icebergMerge, 'iceberg-runs': icebergRuns },
  },
  {
    heading: 'Mirrors',
    figures: [...COSTS, 'Start-up left out'],
    scenarios: { mirror, 'mirror-idle': mirrorIdle, 'mirror-transaction': mirrorTransaction },
  },
  {
    heading: 'Scale',
    figures: ['ms for each', 'Seconds', 'Histories', 'Most events', 'Most history kB', 'Peak MB'],
    scenarios: { tables: tinyTables, 'tables-many': moreTables, splits: manySplits },
  },
];
