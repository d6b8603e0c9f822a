import { type ExportJob, type ExportMode, parseExportJob } from '../../job/export-job';
import type { HBaseConfig, HiveConfig } from '../../workers/config/config';
import type { FlagName } from '../flags/flag-table';
import { nameFlags } from '../flags/name-flags';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { readBackOff } from './back-off';
import { readColumns, readTableName } from './connector';
import { usesMysqlimport } from './direct';
import { readHBaseLogin, readHBaseSource } from './hbase';
import { readHiveSource } from './hive-export';
import { readHiveLogin } from './hive-login';
import { readRunDate } from './run-date';
import { readEpoch, readInputFormat } from './text-format';
import { type LineContext, minimal, parseTransferLine, readLimits, type TransferLine } from './transfer-line';
import { readValidate } from './validation';

export interface ExportLine extends TransferLine<ExportJob> {
  /** The HiveServer2 of a job that names a table. */
  hive?: HiveConfig;
  hbase?: HBaseConfig;
}

const MODE_FLAGS = ['call', 'update-key', 'replace', 'replace-where'] as const;

/** Flags that mean something only beside one of some others. */
const COMPANIONS: [FlagName, FlagName[]][] = [
  ['clear-staging-table', ['staging-table']],
  ['allow-empty', ['replace', 'replace-where']],
  ['keep-previous', ['replace']],
  ['no-swap', ['replace', 'replace-where']],
];

export function parseExportLine(args: string[]): ExportLine | 'help' {
  const parsed = parseTransferLine('export', args, (line, context) => {
    const job = readExport(line, context);
    return {
      job,
      hive: job.source.hive && readHiveLogin(line)?.config,
      hbase: job.source.hbase && readHBaseLogin(line),
    };
  });
  return parsed === 'help' ? parsed : { ...parsed, ...parsed.job };
}

function readExport(line: CommandLine, { database, resolveDir }: LineContext): ExportJob {
  const dir = line.get('export-dir');
  const hbase = readHBaseSource(line);
  const hive = readHiveSource(line);
  if (!dir && !hive && !hbase)
    throw usageError(
      '--export-dir is required. Name a directory, a file or a glob, or give --hcatalog-table or --hbase-table.',
    );
  const destination = readDestination(line, database);
  const job = minimal<ExportJob>({
    source: dir ? { dir: resolveDir(dir) } : { hive, hbase },
    destination,
    // As in Sqoop, the flags that parse text say nothing about a table.
    format: hive || hbase ? readEpoch(line) : readInputFormat(line, usesMysqlimport(line, destination.mode)),
    validate: readValidate(line),
    ...readRunDate(line),
    ...readLimits(line),
    backOff: readBackOff(line, database),
  });
  parseExportJob(job);
  return job;
}

function readDestination(line: CommandLine, database: string): ExportJob['destination'] {
  if (!line.has('table') && !line.has('call')) throw usageError('--table or --call is required.');
  line.refuseTogether('call', 'table');
  line.refuseTogether('call', 'staging-table');
  for (const [flag, needed] of COMPANIONS) {
    if (line.has(flag) && !needed.some((name) => line.has(name))) {
      throw usageError(`--${flag} needs ${needed.map((name) => `--${name}`).join(' or ')}.`);
    }
  }
  const { schema, name } = readTableName(line, line.has('call') ? 'call' : 'table');
  const staging = readTableName(line, 'staging-table');
  if (staging.name && staging.schema !== schema) {
    throw usageError('--staging-table must be in the schema of --table. Give both the same one, or leave it out.');
  }
  return {
    database,
    schema,
    [line.has('call') ? 'procedure' : 'table']: name,
    mode: readMode(line),
    columns: readColumns(line, 'columns'),
    key: readColumns(line, 'update-key'),
    where: line.get('replace-where')?.trim(),
    stagingTable: staging.name,
    clearStagingTable: line.has('clear-staging-table') || undefined,
    allowEmpty: line.has('allow-empty') || undefined,
    keepPrevious: line.has('keep-previous') || undefined,
    noSwap: line.has('no-swap') || undefined,
    commitEvery: line.integer('commit-every'),
    allowReadOnly: line.has('allow-read-only') || undefined,
    round: line.has('round') || undefined,
    timeZone: line.get('time-zone'),
  };
}

function readMode(line: CommandLine): ExportMode | undefined {
  const [flag, rival] = MODE_FLAGS.filter((name) => line.has(name));
  if (flag && rival) line.refuseTogether(flag, rival);
  const updateMode = line.get('update-mode');
  if (updateMode !== undefined && updateMode !== 'updateonly' && updateMode !== 'allowinsert') {
    throw usageError('--update-mode must be updateonly or allowinsert.');
  }
  if (flag === 'update-key') return updateMode === 'allowinsert' ? 'upsert' : 'update';
  if (updateMode !== undefined) line.warnings.push('--update-mode is ignored without --update-key, as in Sqoop.');
  return flag;
}

/** As `nameFlags`, except that --direct takes its delimiters from the output flags. */
export function nameExportFlags(message: string, { format }: ExportJob): string {
  const upserting = message.replaceAll('`destination.mode: upsert`', '--update-key with --update-mode allowinsert');
  const named = nameFlags(upserting, 'export');
  return format?.spelling === 'mysqldump' ? named.replace(/--input-(?=[a-z-]+-by\b)/g, '--') : named;
}
