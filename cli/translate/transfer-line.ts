import { parseJdbcUrl } from '../../databases/drivers';
import { MAX_PARALLELISM } from '../../job/control';
import { DecantError } from '../../job/errors';
import { aroundTemplates } from '../../job/run-date';
import { type HadoopConfig, loadHadoopConfig, overlayHadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { readS3Settings } from '../../stores/open-store';
import { nameFlags } from '../flags/name-flags';
import type { ToolName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import { readHadoopArguments, refusePasswordLoader, refuseUnsentUmask } from '../parser/hadoop-arguments';
import { readLogin, type TypedLogin } from './login';
import { type RunOptions, readRunOptions } from './run-options';
import { refuseUnsentProperties } from './s3-properties';

export interface FileLine<Job> {
  /** Valid, and with no default filled in. */
  job: Job;
  hadoop: HadoopConfig;
  run: RunOptions;
  warnings: string[];
}

export interface TransferLine<Job> extends FileLine<Job> {
  login: TypedLogin;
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
): TransferLine<Job> | 'help' {
  return parseLine(tool, args, (line) => {
    const login = readLogin(line);
    const database = parseJdbcUrl(login.url).withoutCredentials;
    return { ...readFileLine(line, (_, context) => readJob(line, { ...context, database })), login };
  });
}

/** As `parseTransferLine`, for a tool that has no database. */
export function parseFileLine<Job>(
  tool: ToolName,
  args: string[],
  readJob: (line: CommandLine, context: FileContext) => Job,
): FileLine<Job> | 'help' {
  return parseLine(tool, args, (line) => readFileLine(line, readJob));
}

function readFileLine<Job>(
  line: CommandLine,
  readJob: (line: CommandLine, context: FileContext) => Job,
): FileLine<Job> {
  line.applyDispositions();
  const run = readRunOptions(line);
  const properties = readHadoopArguments(line);
  refusePasswordLoader(line, properties);
  if (run.taskQueue !== undefined) refuseUnsentUmask(line, properties);
  const hadoop = overlayHadoopConfig(loadHadoopConfig(), properties);
  const job = readJob(line, { properties, resolveDir: (dir) => resolveDir(dir, hadoop, properties, run) });
  return { job, hadoop, run, warnings: line.warnings };
}

function parseLine<Line>(tool: ToolName, args: string[], read: (line: CommandLine) => Line): Line | 'help' {
  const line = new CommandLine(tool, args);
  if (line.has('help')) return 'help';
  try {
    return read(line);
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    throw new DecantError(error.code, nameFlags(error.message, tool), error.field);
  }
}

export function readLimits(line: CommandLine): { parallelism?: number; rowsPerSecond?: number } {
  const mappers = line.integer('num-mappers');
  const tooFew = mappers !== undefined && mappers < 1;
  if (tooFew) line.warnings.push('--num-mappers is below 1, so the default is used, as in Sqoop.');
  const parallelism = mappers === undefined || tooFew ? undefined : Math.ceil(mappers / mappersPerConnection(line));
  if (parallelism && parallelism !== mappers) {
    line.warnings.push(`--num-mappers is above ${MAX_PARALLELISM}, so ${parallelism} connections share the work.`);
  }
  return { parallelism, rowsPerSecond: line.integer('max-rows-per-second') };
}

/** Hadoop queues the mappers that it has no room for, so a line may ask for more than can run at once. */
export function mappersPerConnection(line: CommandLine): number {
  return Math.max(1, Math.ceil((line.integer('num-mappers') ?? 1) / MAX_PARALLELISM));
}

/** Drops unset fields, and the sections that are left empty. An empty `delimiters` means something, and stays. */
export function minimal<Job>(job: Job): Job {
  const sections = Object.entries(JSON.parse(JSON.stringify(job)));
  return Object.fromEntries(sections.filter(([, section]) => JSON.stringify(section) !== '{}')) as Job;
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

export { readName } from './connector';
