// What the command lines of all tools share, and the short ones in full: eval, the listings, rollback and merge.

import { parseJdbcUrl } from '../../databases/drivers';
import { DecantError } from '../../job/errors';
import type { ExportDestination } from '../../job/export-steps';
import { type MergeJob, parseMergeJob } from '../../job/merge-job';
import { aroundTemplates, findStrayTemplate } from '../../job/run-date';
import { type HadoopConfig, loadHadoopConfig, overlayHadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { readS3Settings } from '../../stores/open-store';
import type { HBaseConfig, HiveConfig, IcebergConfig } from '../../workers/config/config';
import type { FlagName } from '../flags/flag-table';
import { flagsOfField, nameFlags, type ToolName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import {
  readFileSettings,
  readHadoopArguments,
  refusePasswordLoader,
  refuseUnsentProperties,
  refuseUnsentUmask,
} from '../parser/hadoop-arguments';
import { flagError, UsageError, usageError } from '../usage-error';
import { readBridge } from './bridge';
import { readNames, readSchemaFlag, readTableName } from './connector';
import { readInputFormat } from './file-format';
import { readIcebergLogin } from './iceberg';
import { readHBaseLogin, readHiveLogin } from './lake-tables';
import { readLogin, type TypedLogin } from './login';
import { type RunOptions, readLimits, readRunOptions, readTimeout } from './shared-flags';

export interface FileLine<Job> {
  /** Valid, and with no default filled in. */
  job: Job;
  hadoop: HadoopConfig;
  run: RunOptions;
  warnings: string[];
  /** Those of the warnings that say that a flag has no effect, by the flag. */
  ignored: Record<string, string>;
  /** The job was written as fields, so messages must not turn those into flags. */
  namesFields?: true;
}

export interface TransferLine<Job> extends FileLine<Job> {
  login: TypedLogin;
  /** For a job that names one of their tables. */
  hive?: HiveConfig;
  hbase?: HBaseConfig;
  iceberg?: IcebergConfig;
}

/** What the flags that all transfers share give to a job. */
export interface LineContext {
  /** The URL, without credentials. */
  database: string;
  /** The line's own Hadoop properties. */
  properties: HadoopConfig;
  resolveDir(dir: string): string;
}

type FileContext = Omit<LineContext, 'database'>;

/** Reads what follows the tool's name, with options files already expanded. It connects to nothing and reads no password. */
export function parseTransferLine<Job>(
  tool: ToolName,
  args: string[],
  readJob: (line: CommandLine, context: LineContext) => Job,
): TransferLine<Job> {
  return parseLine(tool, args, (line) => {
    const login = readLogin(line);
    const database = parseJdbcUrl(login.url, undefined, login.bridge).withoutCredentials;
    const read = readFileLine(line, (context) => readJob(line, { ...context, database }));
    const { source, destination } = read.job as { source?: object; destination?: object };
    const ends = { ...source, ...destination };
    const hive = 'hive' in ends ? readHiveLogin(line)?.config : undefined;
    const iceberg = 'iceberg' in ends ? readIcebergLogin(line, read.hadoop) : undefined;
    return { ...read, login, hive, hbase: 'hbase' in ends ? readHBaseLogin(line) : undefined, iceberg };
  });
}

function readFileLine<Job>(line: CommandLine, readJob: (context: FileContext) => Job): FileLine<Job> {
  line.applyDispositions();
  const run = readRunOptions(line);
  const properties = readHadoopArguments(line);
  refusePasswordLoader(line, properties);
  if (run.taskQueue !== undefined) refuseUnsentUmask(line, properties);
  const hadoop = overlayHadoopConfig(loadHadoopConfig(), properties);
  const job = readJob({ properties, resolveDir: (dir) => resolveDir(dir, hadoop, properties, run) });
  return { job, hadoop, run, warnings: line.warnings, ignored: line.ignored };
}

/** A fault that a job's schema finds is put down to the flag that set the field. */
function parseLine<Line>(tool: ToolName, args: string[], read: (line: CommandLine) => Line): Line {
  const line = new CommandLine(tool, args);
  try {
    return read(line);
  } catch (error) {
    if (!(error instanceof DecantError) || error instanceof UsageError) throw error;
    const given = flagsOfField(tool, error.field ?? '')?.find((flag) => line.has(flag.slice(2) as FlagName));
    throw new UsageError(nameFlags(error.message, tool), given, error.field);
  }
}

/** Checks a job, less its unset fields and empty sections. An empty `delimiters` means something, and stays. */
export function checked<Job>(job: Job, check: (job: Job) => unknown): Job {
  const sections = Object.entries(JSON.parse(JSON.stringify(job)));
  const minimal = Object.fromEntries(sections.filter(([, section]) => JSON.stringify(section) !== '{}')) as Job;
  check(minimal);
  return minimal;
}

function resolveDir(dir: string, hadoop: HadoopConfig, properties: HadoopConfig, run: RunOptions): string {
  const url = aroundTemplates(dir, (path) => {
    const location = resolveLocation(path, hadoop);
    if (location.scheme === 's3') {
      if (run.taskQueue === undefined) readS3Settings(location.authority, hadoop);
      else refuseUnsentProperties(properties);
    }
    return locationUrl(location);
  });
  // A machine that only hands jobs over may not know the cluster, and the worker does.
  const knowsFileSystem = 'fs.defaultFS' in hadoop || 'fs.default.name' in hadoop;
  return run.taskQueue !== undefined && !knowsFileSystem && dir.startsWith('/') ? dir : url;
}

export type ListingTool = 'list-tables' | 'list-databases';

/** Its job is the statement. */
export function parseEvalLine(args: string[]): TransferLine<string> {
  return parseTransferLine('eval', args, (line) => {
    refuseExtra(line);
    const sql = line.get('query');
    if (!sql?.trim()) throw flagError('--query', 'is required, as in --query "SELECT 1".');
    if (/^\s*LOAD\s+(DATA|XML)\s+(\w+\s+)?LOCAL\b/i.test(sql)) {
      throw flagError('--query', 'cannot read a local file. Load it with decant export.');
    }
    const stray = findStrayTemplate({ source: { query: sql } }, false);
    if (stray) throw flagError('--query', `${stray.fault}.`);
    return sql;
  });
}

export function parseListingLine(tool: ListingTool, args: string[]): TransferLine<{ schema?: string }> {
  return parseTransferLine(tool, args, (line, { database }) => {
    const schema = tool === 'list-tables' ? readSchemaFlag(line) : undefined;
    if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored.');
    if (tool === 'list-tables' && !readBridge(line) && !parseJdbcUrl(database).database) {
      throw flagError('--connect', 'names no database. End it with one, as in jdbc:mysql://host:3306/shop.');
    }
    return { schema };
  });
}

type RollbackTarget = Pick<ExportDestination, 'schema' | 'allowReadOnly'> & ({ table: string } | { tables: string[] });

export function parseRollbackLine(args: string[]): TransferLine<RollbackTarget> {
  return parseTransferLine('rollback', args, (line) => {
    const { schema, name: table } = readTableName(line, 'table');
    const tables = readNames(line, 'tables') ?? [];
    line.refuseTogether('table', 'tables');
    if (!table && tables.length === 0) throw flagError('--table', 'is required. For several tables, give --tables.');
    refuseExtra(line);
    if (findStrayTemplate({ destination: { schema, table, tables } }, false)) {
      throw flagError(
        table ? '--table' : '--tables',
        "holds a template, which a rollback does not fill in. Give the table's own name.",
      );
    }
    return { schema, ...(table ? { table } : { tables }), allowReadOnly: line.has('allow-read-only') };
  });
}

function refuseExtra(line: CommandLine): void {
  if (line.extra.length > 0) throw usageError('The arguments after "--" have no meaning here. Remove them.');
}

export function parseMergeLine(args: string[]): FileLine<MergeJob> {
  return parseLine('merge', args, (line) => readFileLine(line, (context) => readMerge(line, context)));
}

function readMerge(line: CommandLine, { properties, resolveDir }: FileContext): MergeJob {
  const [newer, older, dir] = [line.required('new-data'), line.required('onto'), line.required('target-dir')];
  line.required('merge-key');
  const { delimiters, nullText, nullOther } = readInputFormat(line) ?? {};
  const job: MergeJob = {
    source: {
      newer: resolveDir(newer),
      older: resolveDir(older),
      key: readNames(line, 'merge-key') as string[],
      columns: readNames(line, 'columns'),
    },
    destination: {
      dir: resolveDir(dir),
      ifExists: line.has('delete-target-dir') ? 'replace' : undefined,
      ...readFileSettings(properties),
    },
    format: { delimiters, nullText, nullOther },
    parallelism: readLimits(line).parallelism,
    timeoutSeconds: readTimeout(line),
  };
  return checked(job, parseMergeJob);
}
