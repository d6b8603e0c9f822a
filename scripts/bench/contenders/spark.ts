import type { IcebergTable } from '../data/iceberg';
import { backslashedQuotes, snappyParquet } from '../data/readers';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';
import { install, PEER_FILES } from './install';
import { type ExportTask, exportingPeer, type ImportTask, importingPeer } from './tasks';

const NAME = 'Spark JDBC';

const CATALOG = {
  'spark.sql.catalog.lake': 'org.apache.iceberg.spark.SparkCatalog',
  'spark.sql.catalog.lake.type': 'rest',
};

/** Spark in local mode, with a task for each connection. The script has the JDBC settings. */
function spark(
  job: string,
  { table, connections, work }: ImportTask | ExportTask,
  dir?: string,
  into?: string,
): Command {
  const home = install(job === 'iceberg' ? 'spark-iceberg' : 'spark');
  const settings = {
    'spark.ui.enabled': false,
    'spark.ui.showConsoleProgress': false,
    'spark.log.level': 'WARN',
    'spark.driver.host': '127.0.0.1',
    'spark.driver.bindAddress': '127.0.0.1',
    'spark.driver.memory': '4g',
    'spark.driver.extraClassPath': `${home}/lib/*`,
    'spark.hadoop.dfs.replication': 1,
    'spark.local.dir': `${work}/spark`,
    'spark.sql.warehouse.dir': `${work}/spark`,
    'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
    ...(job === 'iceberg' && { ...CATALOG, 'spark.sql.catalog.lake.uri': process.env.ICEBERG_URL }),
  };
  return {
    argv: [
      ...[`${home}/venv/bin/spark-submit`, '--master', `local[${connections}]`],
      ...Object.entries(settings).flatMap(([key, value]) => ['--conf', `${key}=${value}`]),
      `${PEER_FILES}/spark/transfer.py`,
      JSON.stringify({ job, url: table.database.url, table: table.name, rows: table.rows, connections, dir, into }),
    ],
    env: { PATH: `${home}/venv/bin:${process.env.PATH}`, SPARK_LOCAL_IP: '127.0.0.1', HADOOP_CONF_DIR: undefined },
  };
}

export function sparkText(task: ImportTask): Contender {
  return importingPeer(NAME, task, backslashedQuotes, spark('text', task, task.destination.url));
}

export function sparkParquet(task: ImportTask): Contender {
  return importingPeer(NAME, task, snappyParquet, spark('parquet', task, task.destination.url));
}

export function sparkIceberg(task: ImportTask & { destination: IcebergTable }): Contender {
  const { url, name } = task.destination;
  return importingPeer(NAME, task, snappyParquet, spark('iceberg', task, url, `lake.${name}`));
}

export function sparkExport(task: ExportTask): Contender {
  return exportingPeer(NAME, task, spark('export', task, `file://${task.dir}`));
}
