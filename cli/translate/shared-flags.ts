// The flags that imports and exports share: how to run, limits, dates, back-off and validation.

import type { BackOffLimits } from '../../job/back-off';
import type { BadRows } from '../../job/bad-rows';
import { MAX_PARALLELISM, type Throttle } from '../../job/control';
import type { ImportJob } from '../../job/import-job';
import type { JobReference } from '../../job/job-runs';
import { type DatedJob, endOfRunDate, expandRunDate } from '../../job/run-date';
import { parseDuration } from '../parser/arguments';
import type { CommandLine } from '../parser/command-line';
import { flagError } from '../usage-error';
import { readBridge } from './bridge';

export interface RunOptions {
  printJob: boolean;
  dryRun: boolean;
  scan?: true;
  json: boolean;
  detach: boolean;
  verbose: boolean;
  taskQueue?: string;
  workflowId?: string;
  savedJob?: JobReference;
}

export function readRunOptions(line: CommandLine): RunOptions {
  const empty = (['task-queue', 'workflow-id'] as const).find((name) => line.get(name) === '');
  if (empty) throw flagError(`--${empty}`, `is empty. Give it a name, or leave it out.`);
  if (line.has('detach') && !line.has('task-queue')) {
    throw flagError('--detach', "needs --task-queue, since the command's own worker ends with the command.");
  }
  line.refuseWithout('scan', 'dry-run');
  return {
    printJob: line.has('print-job'),
    dryRun: line.has('dry-run'),
    scan: line.isOn('scan'),
    json: line.has('json'),
    detach: line.has('detach'),
    verbose: line.has('verbose'),
    taskQueue: line.get('task-queue'),
    workflowId: line.get('workflow-id'),
  };
}

type SharedFields = Pick<
  ImportJob,
  'validate' | 'runDate' | 'runDateZone' | keyof Throttle | 'timeoutSeconds' | 'backOff'
>;

/** The fields that an import and an export have in common. */
export function readSharedFields(line: CommandLine, database: string): SharedFields {
  const date = { runDate: line.get('run-date')?.trim(), runDateZone: line.get('run-date-zone') };
  return {
    validate: readValidate(line),
    ...date,
    ...readLimits(line),
    timeoutSeconds: readTimeout(line),
    backOff: readBackOff(line, database),
  };
}

export function readBadRows(line: CommandLine, resolveDir: (dir: string) => string): BadRows | undefined {
  line.refuseWithout('bad-rows-dir', 'max-bad-rows');
  const [max, dir] = [line.integer('max-bad-rows'), line.get('bad-rows-dir')];
  if (!max) return undefined;
  if (dir === '') throw flagError('--bad-rows-dir', 'is empty. Name a directory.');
  if (dir === undefined) throw flagError('--max-bad-rows', 'needs --bad-rows-dir, so that no row goes unrecorded.');
  return { max, dir: resolveDir(dir) };
}

export function readTimeout(line: CommandLine): number | undefined {
  return parseDuration(line.get('timeout') ?? '0', '--timeout') || undefined;
}

export function readLimits(line: CommandLine): Throttle {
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

/**
 * A command settles its date before it starts, so that tomorrow's command is another job and never picks up today's
 * run. A job that is only printed keeps its templates, for a Schedule, unless it has been given a date.
 */
export function withRunDate<Line extends { job: DatedJob; run: RunOptions }>(line: Line): Line {
  if (line.run.printJob && line.job.runDate === undefined) return line;
  const given = line.run.savedJob;
  const savedJob = given?.backfill ? given : given && { ...given, runDate: endOfRunDate(line.job, 'system') };
  return { ...line, job: expandRunDate(line.job, Date.now(), 'system'), run: { ...line.run, savedJob } };
}

const ADDRESS = /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i;

/** `database` is the line's URL, without credentials. A replica has the same, at its own address. */
function readBackOff(line: CommandLine, database: string): BackOffLimits {
  const lag = line.get('max-replica-lag');
  const addresses = line.get('replicas')?.split(',');
  if (addresses && readBridge(line))
    throw flagError('--replicas', 'cannot be used with a JDBC driver. Use --max-rows-per-second.');
  return {
    maxThreadsRunning: line.integer('max-threads-running'),
    maxLagSeconds: lag === undefined ? undefined : parseDuration(lag, '--max-replica-lag'),
    replicas: addresses?.map((address) => atAddress(database, address.trim())),
  };
}

function atAddress(database: string, address: string): string {
  if (!ADDRESS.test(address)) throw flagError('--replicas', 'needs hosts, as in --replicas db2,db3:3307.');
  return database.replace(/(\+srv)?:\/\/[^/?]*/, `://${address}`).replace(/dnsSrv=\w+/i, 'dnsSrv=false');
}

const VALIDATION_PACKAGE = 'org.apache.sqoop.validation.';
const LOG_ON_FAILURE = 'LogOnFailureHandler';

const VALIDATION_CLASSES = {
  validator: ['RowCountValidator'],
  'validation-threshold': ['AbsoluteValidationThreshold'],
  'validation-failurehandler': ['AbortOnFailureHandler', LOG_ON_FAILURE],
};

function readValidate(line: CommandLine): true | undefined {
  const validate = line.isOn('validate');
  for (const flag of Object.keys(VALIDATION_CLASSES) as (keyof typeof VALIDATION_CLASSES)[]) {
    const given = line.get(flag);
    if (given === undefined) continue;
    const classes = VALIDATION_CLASSES[flag].map((name) => VALIDATION_PACKAGE + name);
    if (!validate) line.ignore([flag], 'is ignored. It has no effect without --validate.');
    else if (!classes.includes(given)) {
      throw flagError(
        `--${flag}`,
        `cannot be used with a class other than ${classes.join(' or ')}. Decant loads no such class.`,
      );
    } else if (given.endsWith(LOG_ON_FAILURE)) {
      line.warnings.push(`A mismatch fails the run and publishes nothing, even with ${LOG_ON_FAILURE}.`);
    }
  }
  return validate;
}
