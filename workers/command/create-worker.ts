// The two kinds of worker that the command runs: `decant worker`, and the one that serves a single transfer.

import { isDeepStrictEqual } from 'node:util';
import type { Context } from '@temporalio/activity';
import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  type LogEntry,
  type LogLevel,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { toFailure } from '../../activities/activity';
import { processIdentity } from '../../activities/liveness';
import { restoreArguments } from '../../activities/payloads';
import { DecantError, messageOf } from '../../job/errors';
import { parseExportAllJob } from '../../job/export-all-job';
import { memberJob } from '../../job/export-all-steps';
import type { CheckedExportJob } from '../../job/export-job';
import { parseImportAllJob } from '../../job/import-all-job';
import { afterRefresh, tableJob } from '../../job/import-all-steps';
import { type CheckedImportJob, parseImportJob } from '../../job/import-job';
import { type Mirror, mirrorJob } from '../../job/mirror';
import type { HadoopConfig } from '../../stores/hadoop/config';
import { chooseTables } from '../../transfer/choose-tables';
import { FAILURE_CONVERTER_PATH } from '../built-files';
import type { DecantConfig } from '../config/config';
import type { RunGuard } from '../local-server/guard';
import { DecantPlugin, workflowPreamble } from '../plugin';
import { CommandWorker } from './command-worker';
import { reach, type TemporalTarget } from './temporal-target';

/** Call once, before any worker is made. The caller decides what a signal does. */
export function installRuntime(level: LogLevel, write: (entry: LogEntry) => void, metricsAddress?: string): void {
  const logging = { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} };
  const conventions = { countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true };
  const metrics = metricsAddress ? { prometheus: { bindAddress: metricsAddress, ...conventions } } : undefined;
  try {
    Runtime.install({
      logger: new DefaultLogger(level, write),
      telemetryOptions: { logging, metrics },
      shutdownSignals: [],
    });
  } catch (error) {
    if (!metrics) throw error;
    throw new DecantError(
      'Refused',
      `Metrics cannot be served at ${metricsAddress}: ${messageOf(error).split('\n')[0]}`,
    );
  }
}

export async function createWorker(target: TemporalTarget, options: WorkerOptions): Promise<Worker> {
  return Worker.create(await workerOptions(target, options));
}

async function workerOptions(target: TemporalTarget, options: WorkerOptions): Promise<WorkerOptions> {
  const { codec, local } = target;
  return {
    connection: await reach(target, NativeConnection.connect(target.connectionOptions)),
    namespace: target.namespace,
    identity: processIdentity(),
    // A run waits this long for a worker that has died before another may take it.
    stickyQueueScheduleToStartTimeout: '3 s',
    // Each poll that a frozen worker has left open costs a step one of its few attempts. The SDK's default is ten, and
    // it ignores `maxConcurrentActivityTaskPolls`.
    activityTaskPollerBehavior: { type: 'simple-maximum', maximum: 2 },
    ...(codec && { dataConverter: { payloadCodecs: [codec], failureConverterPath: FAILURE_CONVERTER_PATH } }),
    ...options,
    interceptors: {
      ...options.interceptors,
      activity: [...(local ? [onlyApprovedRuns(local.guard)] : []), ...(options.interceptors?.activity ?? [])],
    },
  };
}

function onlyApprovedRuns(guard: RunGuard): ActivityInterceptorsFactory {
  return (context) => ({
    inbound: {
      async execute(input, next) {
        const { workflowExecution, taskQueue } = context.info;
        const run = { workflowId: '', runId: '', ...workflowExecution, taskQueue };
        await guard.checkRun(context.client, run).catch((error: unknown) => {
          throw error instanceof DecantError ? toFailure(error) : error;
        });
        return next(input);
      },
    },
  });
}

interface CommandRun {
  /** Known before the worker runs. */
  workflowId(): string;
  taskQueue: string;
  /** The job as it was started, and as it is once checked. */
  jobs: unknown[];
  config: DecantConfig;
  hadoop: HadoopConfig;
}

/** A worker that holds one command's password, and so runs that command's job, with its children, and no other. */
export async function createCommandWorker(target: TemporalTarget, run: CommandRun): Promise<Worker> {
  const options = await workerOptions(target, {
    taskQueue: run.taskQueue,
    plugins: [new DecantPlugin(run.config, run.hadoop)],
    interceptors: { activity: [onlyFor(run)] },
  });
  return CommandWorker.create({ ...options, workflowBundle: { code: workflowPreamble(options) } });
}

/** A value as it arrives from Temporal, with no undefined fields. */
const viaJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

function onlyFor({ workflowId, jobs }: CommandRun): ActivityInterceptorsFactory {
  const allowed = viaJson(jobs);
  const children = new Set<string>();
  /** An id proves nothing, since anyone may choose it. Temporal knows who started a workflow. */
  const isChild = async ({ client, info }: Context): Promise<boolean> => {
    const { workflowId: id, runId } = info.workflowExecution ?? {};
    if (!id || !runId) return false;
    if (children.has(runId)) return true;
    const { parentExecution } = await client.workflow.getHandle(id, runId).describe();
    if (parentExecution?.workflowId === workflowId()) children.add(runId);
    return children.has(runId);
  };
  return (context) => ({
    inbound: {
      async execute(input, next) {
        // The step is given the very values that are checked here.
        const args = await restoreArguments([...input.args]);
        // An activity's first argument, if it has one, is the job or a run that holds it.
        const [first] = args as [{ job?: unknown }?];
        const isFor = (matches: (own: unknown, job: unknown) => boolean): boolean =>
          args.length === 0 || allowed.some((own) => matches(own, first?.job ?? first));
        const isOwnRun = context.info.workflowExecution?.workflowId === workflowId();
        if (isOwnRun ? isFor(isSameJob) || isFor(isMemberJob) : isFor(isChildJob) && (await isChild(context)))
          return next({ ...input, args });
        const message = 'This task queue belongs to one decant command. Use a queue that `decant worker` serves.';
        throw toFailure(new DecantError('NotAllowed', message));
      },
    },
  });
}

/** A mirror's later steps are given its primary key, and whether it copies. */
function mirrorOf(job: unknown): Pick<Mirror, 'key' | 'copies'> | undefined {
  const { incremental, destination } = (job ?? {}) as Partial<CheckedImportJob>;
  const key = incremental?.mode === 'log' ? incremental.mergeKey : undefined;
  return key && { key, copies: destination?.fullRefresh === true };
}

function isSameJob(own: unknown, job: unknown): boolean {
  const mirror = mirrorOf(job);
  return isDeepStrictEqual(viaJson(mirror ? mirrorJob(own as CheckedImportJob, mirror) : own), viaJson(job ?? null));
}

/** Whether `candidate` is the import that `parent`, an import of every table, gives to one of them. */
export function isChildJob(parent: unknown, candidate: unknown): boolean {
  try {
    const all = parseImportAllJob(parent);
    const child = mirrorOf(candidate) ? (candidate as CheckedImportJob) : parseImportJob(candidate);
    const { table } = child.source;
    if (table === undefined) return false;
    // A name that the database would misread comes in quotes, within which the closing one is doubled.
    const quote = table.slice(-1);
    const names = /^["`[]/.test(table) ? [table, table.slice(1, -1).replaceAll(quote + quote, quote)] : [table];
    // Only the database knows whether an excluded glob is the name of a table, and so matches no other.
    if (names.some((name) => all.source.exclude.includes(name))) return false;
    if (chooseTables(names, { tables: all.source.tables, exclude: [] }).chosen.size === 0) return false;
    // A table's limits are its share of the run's, which a throttle changes.
    const limits = { parallelism: child.parallelism, rowsPerSecond: child.rowsPerSecond };
    const jobs = [all, afterRefresh(all)].flatMap((each) => names.map((name) => tableJob(each, name, table)));
    return jobs.some((job) => isSameJob(parseImportJob({ ...job, ...limits }), child));
  } catch {
    return false;
  }
}

/** Whether `candidate` is the export that `own`, an export of related tables, gives to one of them. */
export function isMemberJob(own: unknown, candidate: unknown): boolean {
  try {
    const all = parseExportAllJob(own);
    const { table = '', key } = (candidate as CheckedExportJob).destination;
    if (all.source.exclude.includes(table) || (key && all.destination.mode !== 'upsert')) return false;
    if (chooseTables([table], { tables: all.source.tables, exclude: [] }).chosen.size === 0) return false;
    return isSameJob(memberJob(all, { table, key }), candidate);
  } catch {
    return false;
  }
}
