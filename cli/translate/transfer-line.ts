import { parseJdbcUrl } from '../../databases/drivers';
import { DecantError } from '../../job/errors';
import { aroundTemplates } from '../../job/run-date';
import { type HadoopConfig, loadHadoopConfig, overlayHadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { readS3Settings } from '../../stores/open-store';
import type { HBaseConfig, HiveConfig } from '../../workers/config/config';
import type { FlagName } from '../flags/flag-table';
import { flagsOfField, nameFlags } from '../flags/name-flags';
import type { ToolName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import {
  readHadoopArguments,
  refusePasswordLoader,
  refuseUnsentProperties,
  refuseUnsentUmask,
} from '../parser/hadoop-arguments';
import { UsageError } from '../usage-error';
import { readHBaseLogin } from './hbase';
import { readHiveLogin } from './hive';
import { readLogin, type TypedLogin } from './login';
import { type RunOptions, readRunOptions } from './shared-flags';

export interface FileLine<Job> {
  /** Valid, and with no default filled in. */
  job: Job;
  hadoop: HadoopConfig;
  run: RunOptions;
  warnings: string[];
  /** Those of the warnings that say that a flag has no effect, by the flag. */
  ignored: Record<string, string>;
}

export interface TransferLine<Job> extends FileLine<Job> {
  login: TypedLogin;
  /** For a job that names one of their tables. */
  hive?: HiveConfig;
  hbase?: HBaseConfig;
}

/** What the flags that all transfers share give to a job. */
export interface FileContext {
  /** The line's own Hadoop properties. */
  properties: HadoopConfig;
  resolveDir(dir: string): string;
}

export interface LineContext extends FileContext {
  /** The URL, without credentials. */
  database: string;
}

/** Reads what follows the tool's name, with options files already expanded. It connects to nothing and reads no password. */
export function parseTransferLine<Job>(
  tool: ToolName,
  args: string[],
  readJob: (line: CommandLine, context: LineContext) => Job,
): TransferLine<Job> {
  return parseLine(tool, args, (line) => {
    const login = readLogin(line);
    const database = parseJdbcUrl(login.url).withoutCredentials;
    const read = readFileLine(line, (context) => readJob(line, { ...context, database }));
    const { source, destination } = read.job as { source?: object; destination?: object };
    const ends = { ...source, ...destination };
    const hive = 'hive' in ends ? readHiveLogin(line)?.config : undefined;
    return { ...read, login, hive, hbase: 'hbase' in ends ? readHBaseLogin(line) : undefined };
  });
}

export function readFileLine<Job>(line: CommandLine, readJob: (context: FileContext) => Job): FileLine<Job> {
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
export function parseLine<Line>(tool: ToolName, args: string[], read: (line: CommandLine) => Line): Line {
  const line = new CommandLine(tool, args);
  try {
    return read(line);
  } catch (error) {
    if (!(error instanceof DecantError) || error instanceof UsageError) throw error;
    const given = flagsOfField(tool, error.field ?? '')?.find((flag) => line.has(flag.slice(2) as FlagName));
    throw new UsageError(nameFlags(error.message, tool), given);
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
