// The record of a saved job's runs. Temporal forgets a run after its retention, but never a Schedule. So the record is
// the argument of a second Schedule, which never fires, and passes through the codec as a job does.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Context } from '@temporalio/activity';
import { type Client, isGrpcServiceError, type WorkflowService } from '@temporalio/client';
import { decodeFromPayloadsAtIndex, encodeToPayloadsWithContext } from '@temporalio/common/lib/internal-non-workflow';
import { optionalTsToMs } from '@temporalio/common/lib/time';
import { DecantError } from '../job/errors';
import { kindOfWorkflow } from '../job/job-kinds';
import { isOwnJobId, type JobRun, mergeRuns, type RunReport, runsToKeep } from '../job/job-runs';
import { GRPC_ALREADY_EXISTS, GRPC_FAILED_PRECONDITION, GRPC_NOT_FOUND } from './grpc-codes';
import { findRun } from './liveness';
import { ownWorkflow } from './own-workflow';

const WRITES = 6;
const WRITE_GAP_MS = 100;
const DEADLINE_MS = 15_000;

export type RawSchedule = Awaited<ReturnType<WorkflowService['describeSchedule']>>;

/** A stored format. */
interface RunRecord {
  version: 1;
  /** Tells the job from a deleted one of its name, whose record another tool may have left behind. */
  owner: string;
  runs: JobRun[];
}

export function recordIdOf(jobName: string): string {
  return `decant-runs-of:${jobName}`;
}

export function findSchedule(
  { workflowService, options }: Client,
  scheduleId: string,
): Promise<RawSchedule | undefined> {
  return workflowService.describeSchedule({ namespace: options.namespace, scheduleId }).catch(ignore(GRPC_NOT_FOUND));
}

/** Newest first. `job` is the job's own Schedule. */
export async function readRuns(client: Client, jobName: string, job: RawSchedule): Promise<JobRun[]> {
  return runsIn(client, await findSchedule(client, recordIdOf(jobName)), job);
}

export async function deleteRecord({ workflowService, options }: Client, jobName: string): Promise<void> {
  const name = { namespace: options.namespace, scheduleId: recordIdOf(jobName) };
  await workflowService.deleteSchedule(name).catch(ignore(GRPC_NOT_FOUND));
}

/** The last step of a saved job's run. */
export async function recordOwnRun({ job: _, jobName, jobId, ...outcome }: RunReport): Promise<void> {
  const { client } = Context.current();
  await client.withDeadline(Date.now() + DEADLINE_MS, async () => {
    const own = await ownWorkflow().describe();
    const { workflowId } = own;
    const runId = own.raw.workflowExecutionInfo?.firstRunId || own.runId;
    const first = (runId !== own.runId && (await findRun(client, workflowId, runId))) || own;
    const run = { ...outcome, workflowId, runId, startedAt: first.startTime.getTime(), endedAt: Date.now() };
    await recordRun(client, jobName as string, run, jobId);
  });
}

/** Adds a run to a job's record, or says more of one that is there. It does nothing for a job that has been deleted. */
export async function recordRun(client: Client, jobName: string, run: JobRun, jobId?: string): Promise<void> {
  const job = await findSchedule(client, jobName);
  const isJob = job && kindOfWorkflow(job.schedule?.action?.startWorkflow?.workflowType?.name ?? undefined);
  if (!isJob || !isRunOf(job, run, jobId)) return;
  const scheduleId = recordIdOf(jobName);
  // Temporal may drop an update with no error if another came first, so each is read back.
  for (let writes = 0; ; writes++) {
    const stored = await findSchedule(client, scheduleId);
    const known = await runsIn(client, stored, job);
    const runs: JobRun[] = JSON.parse(JSON.stringify(runsToKeep(mergeRuns(...known, run))));
    if (isDeepStrictEqual(runs, known)) return;
    if (writes === WRITES) throw new DecantError('Unavailable', `The record of ${jobName}'s runs kept changing.`);
    await sleep(Math.random() * writes * WRITE_GAP_MS);
    await write(client, scheduleId, { version: 1, owner: ownerOf(job), runs }, stored);
    if (!stored && !(await findSchedule(client, jobName))) return deleteRecord(client, jobName);
  }
}

async function write(client: Client, scheduleId: string, record: RunRecord, stored?: RawSchedule): Promise<void> {
  const { namespace, identity, loadedDataConverter } = client.options;
  const context = { type: 'workflow', namespace, workflowId: scheduleId } as const;
  const startWorkflow = {
    workflowId: scheduleId,
    workflowType: { name: 'DecantRunRecord' },
    taskQueue: { name: 'decant-never-served' },
    input: { payloads: await encodeToPayloadsWithContext(loadedDataConverter, context, [record]) },
  };
  const state = { paused: true, notes: "Holds a Decant job's last runs, for decant status. It never fires." };
  const schedule = { spec: {}, action: { startWorkflow }, state };
  const request = { namespace, identity, scheduleId, schedule, requestId: randomUUID() };
  await (stored
    ? client.workflowService.updateSchedule({ ...request, conflictToken: stored.conflictToken })
    : client.workflowService.createSchedule(request)
  ).catch(ignore(GRPC_NOT_FOUND, GRPC_ALREADY_EXISTS, GRPC_FAILED_PRECONDITION));
}

async function runsIn(client: Client, stored: RawSchedule | undefined, job: RawSchedule): Promise<JobRun[]> {
  const action = stored?.schedule?.action?.startWorkflow;
  if (!action) return [];
  const { namespace, loadedDataConverter } = client.options;
  const context = { type: 'workflow', namespace, workflowId: action.workflowId ?? '' } as const;
  const { payloads } = action.input ?? {};
  const record = await decodeFromPayloadsAtIndex<RunRecord | undefined>(loadedDataConverter, 0, payloads, context);
  return record?.owner === ownerOf(job) ? record.runs : [];
}

function ownerOf(job: RawSchedule): string {
  return ownIdOf(job) ?? `created at ${optionalTsToMs(job.info?.createTime)}`;
}

function isRunOf(job: RawSchedule, run: JobRun, jobId?: string): boolean {
  const ownId = ownIdOf(job);
  if (ownId === undefined) return run.startedAt >= (optionalTsToMs(job.info?.createTime) ?? 0);
  return jobId === undefined ? run.workflowId.startsWith(`${ownId}-`) : jobId === ownId;
}

function ownIdOf({ schedule, memo }: RawSchedule): string | undefined {
  const workflowId = schedule?.action?.startWorkflow?.workflowId ?? '';
  return memo?.fields?.decant || isOwnJobId(workflowId) ? workflowId : undefined;
}

function ignore(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!isGrpcServiceError(error) || !codes.includes(error.code)) throw error;
  };
}
