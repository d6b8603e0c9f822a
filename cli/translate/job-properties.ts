import type { ExportJob } from '../../job/export-job';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportJob } from '../../job/import-job';
import type { Flags } from './job-flags';

const MODES = { append: 'AppendRows', lastmodified: 'DateLastModified' };

type Properties = Record<string, string | number | boolean | undefined>;

/** A job under the keys by which `sqoop job --show` prints it, which scripts look for. */
export function sqoopProperties(job: ImportJob | ImportAllJob | ExportJob, flags: Flags): Properties {
  return {
    ...('database' in job.source ? importProperties(job as ImportJob) : exportProperties(job as ExportJob)),
    'db.username': flags.username?.[0],
    'db.password.file': flags['password-file']?.[0],
    'db.require.password': 'P' in flags,
    'mapreduce.num.mappers': job.parallelism ?? 4,
  };
}

function importProperties({ source, destination, split, incremental }: ImportJob): Properties {
  return {
    'db.connect.string': source.database,
    'db.table': source.table,
    'db.query': source.query,
    'db.column.list': source.columns?.join(','),
    'db.where.clause': source.where,
    'db.split.column': split?.by,
    'hbase.table': destination.hbase?.table,
    'hbase.col.family': destination.hbase?.family,
    'hbase.row.key.col': destination.hbase?.rowKey?.join(','),
    'hdfs.target.dir': destination.dir,
    'hdfs.append.dir': destination.ifExists === 'append' || incremental?.mode === 'append',
    'hdfs.delete-target.dir': destination.ifExists === 'replace',
    'hive.import': destination.hive && true,
    'hive.database.name': destination.hive?.database,
    'hive.table.name': destination.hive?.table,
    'incremental.mode': incremental ? MODES[incremental.mode] : 'None',
    'incremental.col': incremental?.column,
    'merge.key.col': incremental?.mergeKey?.join(','),
  };
}

function exportProperties({ source, destination }: ExportJob): Properties {
  return {
    'db.connect.string': destination.database,
    'db.table': destination.table,
    'db.column.list': destination.columns?.join(','),
    'export.source.dir': source.dir,
    'hcatalog.database.name': source.hive?.database,
    'hcatalog.table.name': source.hive?.table,
    'hbase.table': source.hbase?.table,
    'hbase.col.family': source.hbase?.family,
    'export.update.col': destination.key?.join(','),
    'incremental.mode': 'None',
  };
}
