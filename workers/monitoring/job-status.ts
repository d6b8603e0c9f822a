// How each saved job stands. `decant status` prints it and a worker's metrics report it. It asks only Temporal.

import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/lib/internal-non-workflow';
import { msNumberToTs, optionalTsToMs } from '@temporalio/common/lib/time';
import { isServed } from '../../activities/liveness';
import { findSchedule, type RawSchedule } from '../../activities/run-record';
import { type JobKind, kindOfWorkflow } from '../../job/job-kinds';
import {
  endOf,
  FAR_YEAR,
  hasFailed,
  type JobRun,
  KEPT_RUNS,
  lastEnded,
  missedTimes,
  successesOf,
} from '../../job/job-runs';
import { mapConcurrent } from '../../job/map-concurrent';
import { datesAt, hasDatedRuns } from '../../job/run-date';
import { timeLimit } from '../../job/time-limits';
import { type FoundRun, findRuns, type ListedRun, listManualRuns } from './find-runs';

const JOBS_AT_ONCE = 16;
const SCHEDULES_IN_PAGE = 1000;
/** Starts the workflow id of each job that `decant job` saves. */
const ID_PREFIX = 'job-';

export interface OpenRun extends Omit<FoundRun, 'isStuck'> {
  waitingForWorker: boolean;
}

export interface JobStatus {
  name: string;
  kind: JobKind;
  taskQueue: string;
  paused: boolean;
  failed: boolean;
  overdue: boolean;
  overdueSeconds?: number;
  /** The run by which the job is judged. */
  lastRun?: JobRun;
  lastSuccess?: JobRun;
  lastFailure?: JobRun;
  openRun?: OpenRun;
  /** When the failed runs were due whose dates are still not loaded, oldest first. */
  missedAt?: number[];
  /** The rows of the last successes, oldest first. */
  trend: number[];
  nextRunAt?: number;
}

type IsServed = (taskQueue: string) => Promise<boolean>;

/** Of every job, by name. */
export async function readStatuses(client: Client): Promise<JobStatus[]> {
  const [names, listed] = await Promise.all([listJobs(client), listManualRuns(client, ID_PREFIX)]);
  const queues = new Map<string, Promise<boolean>>();
  const served: IsServed = (queue) =>
    queues.get(queue) ?? (queues.set(queue, isServed(client, queue)).get(queue) as Promise<boolean>);
  const read = async (name: string): Promise<JobStatus | undefined> =>
    statusOf(client, name, await findSchedule(client, name), listed, served);
  return (await mapConcurrent(names, read, { limit: JOBS_AT_ONCE })).filter((status) => status !== undefined);
}

/** Undefined if there is no such job. */
export async function readStatus(client: Client, name: string): Promise<JobStatus | undefined> {
  const job = await findSchedule(client, name);
  const id = job?.schedule?.action?.startWorkflow?.workflowId ?? '';
  // Any other id is not of a job that a command can run, and is not safe in a query.
  const listed = /^job-[\w.-]+$/.test(id) ? await listManualRuns(client, id) : [];
  return statusOf(client, name, job, listed, (queue) => isServed(client, queue));
}

/** Temporal's own listing would pass each job's memo through the codec. */
async function listJobs({ workflowService, options: { namespace } }: Client): Promise<string[]> {
  const names: string[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await workflowService.listSchedules({ namespace, nextPageToken, maximumPageSize: SCHEDULES_IN_PAGE });
    for (const { scheduleId, info } of page.schedules) {
      if (kindOfWorkflow(info?.workflowType?.name ?? undefined)) names.push(scheduleId as string);
    }
    ({ nextPageToken } = page);
  } while (nextPageToken?.length);
  return names.sort();
}

async function statusOf(
  client: Client,
  name: string,
  job: RawSchedule | undefined,
  listed: ListedRun[],
  served: IsServed,
): Promise<JobStatus | undefined> {
  const action = job?.schedule?.action?.startWorkflow;
  const kind = kindOfWorkflow(action?.workflowType?.name ?? '');
  if (!job || !kind) return undefined;

  const runs = await findRuns(client, name, job, listed);
  const [lastRun, successes] = [lastEnded(runs), successesOf(runs)];
  const paused = job.schedule?.state?.paused === true;
  const next = optionalTsToMs(job.info?.futureActionTimes?.[0]);
  const status: JobStatus = {
    name,
    kind,
    taskQueue: action?.taskQueue?.name ?? '',
    paused,
    failed: lastRun !== undefined && hasFailed(lastRun),
    overdue: false,
    overdueSeconds: (await decode<{ overdueSeconds?: number }>(client, job, action?.memo?.fields?.decantSettings))
      ?.overdueSeconds,
    lastRun,
    lastSuccess: successes[0],
    lastFailure: runs.find(hasFailed),
    openRun: await findOpenRun(runs, served),
    missedAt: await findMissed(client, kind, job, runs),
    trend: successes
      .slice(0, KEPT_RUNS)
      .flatMap(({ rows }) => rows ?? [])
      .reverse(),
    nextRunAt: !paused && next && next < Date.UTC(FAR_YEAR, 0) ? next : undefined,
  };
  return { ...status, overdue: !paused && (await isOverdue(client, status, job, runs)) };
}

/** A payload of the Schedule's action. */
function decode<Value>({ options }: Client, job: RawSchedule, payload?: Payload): Promise<Value | undefined> {
  const workflowId = job.schedule?.action?.startWorkflow?.workflowId ?? '';
  const context = { type: 'workflow', namespace: options.namespace, workflowId } as const;
  return decodeFromPayloadsAtIndex(options.loadedDataConverter, 0, payload && [payload], context);
}

/** A later night's success does not bring the rows of a night that failed. */
async function findMissed(
  client: Client,
  kind: JobKind,
  job: RawSchedule,
  runs: JobRun[],
): Promise<number[] | undefined> {
  if (!runs.some((run) => run.dueAt !== undefined && hasFailed(run))) return undefined;
  const saved = await decode<object>(client, job, job.schedule?.action?.startWorkflow?.input?.payloads?.[0]);
  try {
    const missed = saved && hasDatedRuns(kind, saved) ? missedTimes(runs, (time) => datesAt(kind, saved, time)) : [];
    return missed.length > 0 ? missed : undefined;
  } catch {
    // A Schedule that was made by other means may hold anything, and its runs say what is wrong with it.
    return undefined;
  }
}

/** The oldest that waits for a worker, or else the oldest. */
async function findOpenRun(runs: FoundRun[], served: IsServed): Promise<OpenRun | undefined> {
  const open: OpenRun[] = [];
  for (const { isStuck, ...run } of runs.filter(({ result }) => result === 'running').reverse()) {
    const waitingForWorker = isStuck || !(await served(run.taskQueue as string));
    // The run of a command that crashed stays open for ever, but no longer matters once a later one has done its work.
    const isReplaced = run.dueAt === undefined && successesOf(runs).some(({ startedAt }) => startedAt > run.startedAt);
    if (!(waitingForWorker && isReplaced)) open.push({ ...run, waitingForWorker });
  }
  return open.find(({ waitingForWorker }) => waitingForWorker) ?? open[0];
}

/** With no limit of its own, a job is overdue once work that was due has not begun for an hour. */
async function isOverdue(client: Client, status: JobStatus, job: RawSchedule, runs: JobRun[]): Promise<boolean> {
  const { name, overdueSeconds, lastSuccess, openRun, nextRunAt } = status;
  if (overdueSeconds !== undefined) {
    const since = lastSuccess ? endOf(lastSuccess) : (optionalTsToMs(job.info?.createTime) ?? 0);
    return Date.now() - since > overdueSeconds * 1000;
  }
  const longAgo = Date.now() - timeLimit('overdue');
  if (openRun?.waitingForWorker && (openRun.dueAt ?? openRun.startedAt) < longAgo) return true;
  if (nextRunAt !== undefined && nextRunAt < longAgo) return true;
  // Scheduled runs never overlap, so one that is still open holds up those that have come due since.
  const dueAt = runs.find((run) => run.result === 'running' && run.dueAt !== undefined)?.dueAt;
  if (dueAt === undefined || dueAt >= longAgo) return false;
  const range = { startTime: msNumberToTs(dueAt), endTime: msNumberToTs(longAgo) };
  const schedule = { namespace: client.options.namespace, scheduleId: name };
  return (await client.workflowService.listScheduleMatchingTimes({ ...schedule, ...range })).startTime.length > 0;
}
