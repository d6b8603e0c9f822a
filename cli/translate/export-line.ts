import { type ExportJob, type ExportMode, parseExportJob } from '../../job/export-job';
import { nameFlags, type ToolName } from '../flags/tools';
import type { CommandLine } from '../parser/command-line';
import { flagError, usageError } from '../usage-error';
import { readBridgedDestination } from './bridge';
import { readColumnNames, readDirectExport, readTableName } from './connector';
import { readEpoch, readInputFormat } from './file-format';
import { readIcebergSource } from './iceberg';
import { readHBaseSource, readHiveSource } from './lake-tables';
import { readBadRows, readSharedFields } from './shared-flags';
import { checked, type LineContext, parseTransferLine, type TransferLine } from './transfer-line';

export type ExportLine = TransferLine<ExportJob>;

const MODE_FLAGS = ['call', 'update-key', 'replace', 'replace-where'] as const;

export function parseExportLine(args: string[]): ExportLine {
  return parseTransferLine('export', args, readExport);
}

function readExport(line: CommandLine, { database, properties, resolveDir }: LineContext): ExportJob {
  const dir = line.get('export-dir');
  const iceberg = readIcebergSource(line);
  const hbase = readHBaseSource(line);
  const hive = readHiveSource(line);
  if (!dir && !hive && !hbase && !iceberg) {
    const advice = 'Name a directory, a file or a glob, or give --hcatalog-table, --hbase-table or --iceberg-table.';
    throw flagError('--export-dir', `is required. ${advice}`);
  }
  const destination = { ...readDestination(line, database), ...readBridgedDestination(line, properties) };
  const job: ExportJob = {
    source: dir ? { dir: resolveDir(dir) } : { hive, hbase, iceberg },
    destination,
    // As in Sqoop, the flags that parse text say nothing about a table.
    format:
      hive || hbase || iceberg ? readEpoch(line) : readInputFormat(line, readDirectExport(line, destination.mode)),
    ...readSharedFields(line, database),
    badRows: readBadRows(line, resolveDir),
  };
  return checked(job, parseExportJob);
}

function readDestination(line: CommandLine, database: string): ExportJob['destination'] {
  if (!line.has('table', 'call')) throw usageError('--table or --call is required.');
  line.refuseTogether('call', 'table');
  line.refuseTogether('call', 'staging-table');
  line.refuseWithout('clear-staging-table', 'staging-table');
  line.refuseWithout('allow-empty', 'replace', 'replace-where');
  line.refuseWithout('keep-previous', 'replace');
  line.refuseWithout('no-swap', 'replace', 'replace-where');
  const { schema, name } = readTableName(line, line.has('call') ? 'call' : 'table');
  const staging = readTableName(line, 'staging-table');
  if (staging.name && staging.schema !== schema) {
    throw flagError('--staging-table', 'must be in the schema of --table. Give both the same one, or leave it out.');
  }
  return {
    database,
    schema,
    [line.has('call') ? 'procedure' : 'table']: name,
    mode: readMode(line),
    columns: readColumnNames(line, 'columns'),
    key: readColumnNames(line, 'update-key'),
    where: line.get('replace-where')?.trim(),
    stagingTable: staging.name,
    clearStagingTable: line.isOn('clear-staging-table'),
    allowEmpty: line.isOn('allow-empty'),
    keepPrevious: line.isOn('keep-previous'),
    noSwap: line.isOn('no-swap'),
    commitEvery: line.integer('commit-every'),
    allowReadOnly: line.isOn('allow-read-only'),
    round: line.isOn('round'),
  };
}

function readMode(line: CommandLine): ExportMode | undefined {
  const [flag, rival] = MODE_FLAGS.filter((name) => line.has(name));
  if (flag && rival) line.refuseTogether(flag, rival);
  const updateMode = line.get('update-mode');
  if (updateMode !== undefined && updateMode !== 'updateonly' && updateMode !== 'allowinsert') {
    throw flagError('--update-mode', 'must be updateonly or allowinsert.');
  }
  if (flag === 'update-key') return updateMode === 'allowinsert' ? 'upsert' : 'update';
  line.ignore(['update-mode'], 'is ignored without --update-key, as in Sqoop.');
  return flag;
}

/** As `nameFlags`, except that MySQL's --direct takes its delimiters from the output flags. */
export function nameExportFlags(
  message: string,
  { format }: Pick<ExportJob, 'format'>,
  tool: ToolName = 'export',
): string {
  const isMysqlimport = format?.spelling === 'mysqldump';
  return nameFlags(message, tool, (flag) => (isMysqlimport ? flag.replace(/input-(?=.*-by$)/, '') : flag));
}
