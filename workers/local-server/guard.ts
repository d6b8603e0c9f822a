/**
 * Decides which runs a worker of the local server may serve. A job that the key opens is not enough, since anybody can
 * copy one from a history, reset a run, or trigger a Schedule. So each job runs once, and each saved job once for each
 * time that it is due. What has been approved is recorded in the state folder, which nobody else can change.
 */
import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Client, isGrpcServiceError, type WorkflowService } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { msNumberToTs, optionalTsToMs } from '@temporalio/common/lib/time';
import { GRPC_NOT_FOUND } from '../../activities/grpc-codes';
import { DecantError, hasCode } from '../../job/errors';
import { digestOf, type EncryptingCodec, isEncrypted, NO_OWNER } from './encrypting-codec';

export interface ScheduleName {
  namespace: string;
  scheduleId: string;
}

export interface RunToServe {
  workflowId: string;
  runId: string;
  taskQueue: string;
}

/** Time enough for a change of a Schedule to take effect. */
const CHANGE_MS = 30_000;

export class RunGuard {
  constructor(
    private readonly dataDir: string,
    private readonly codec: EncryptingCodec,
  ) {}

  /** Throws unless the key's owner asked for this run. */
  async checkRun(client: Client, { workflowId, runId, taskQueue }: RunToServe): Promise<void> {
    if (this.#read('run', runId) === taskQueue) return;
    const { namespace } = client.options;
    const request = { namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
    const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
    const start = history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    const job = start?.input?.payloads?.[0];
    if (!job || !this.codec.open(job, { type: 'workflow', namespace, workflowId })) {
      throw refusal("was not made with your key. Give Temporal's tools the codec that `decant server codec` serves");
    }

    const scheduleId = textOf(start.searchAttributes?.indexedFields?.TemporalScheduledById);
    let isFirstUse: boolean;
    if (scheduleId && !start.continuedExecutionRunId) {
      const time = Date.parse(textOf(start.searchAttributes?.indexedFields?.TemporalScheduledStartTime));
      const schedule = await this.#checkDue(client.workflowService, { namespace, scheduleId }, job, time);
      isFirstUse = this.#record(runId, 'time', schedule, time) === runId;
    } else {
      // Encrypting gives other bytes each time, so equal bytes are a copy.
      isFirstUse = isEncrypted(job) && this.#record(runId, 'job', digestOf(job, NO_OWNER)) === runId;
    }
    // A refused run still runs its workflow's code, which encrypts the job anew for a child or for its next run.
    const origin = start.continuedExecutionRunId || start.parentWorkflowExecution?.runId;
    const isRepeat = !isFirstUse || start.cronSchedule || start.taskQueue?.name !== taskQueue;
    if (isRepeat || (origin && !this.#read('run', origin))) {
      throw refusal(
        'repeats another, as a copy, a reset or a cron does. Start the job anew, or save it with `decant job`',
      );
    }
    this.approveRun(runId, taskQueue);
  }

  approveRun(runId: string, taskQueue: string): void {
    this.#record(taskQueue, 'run', runId);
  }

  /** Lets the Schedule run, for as long as it has the job and the times that it has now. A run may have just started with `earlierJob`. */
  async approveSchedule(service: WorkflowService, name: ScheduleName, earlierJob?: Payload): Promise<void> {
    const { job, approvalOf } = await describe(service, name);
    if (job) this.#record('schedule', 'job', digestOf(job, NO_OWNER));
    for (const each of [job, earlierJob ?? job]) this.#record('approved', ...approvalOf(each));
  }

  /** Makes `change` to an approved Schedule, and approves it. Runs that are due by then outlast new times or a new queue. */
  async changeSchedule(client: Client, name: ScheduleName, change: () => Promise<void>): Promise<void> {
    const service = client.workflowService;
    const { job, createdAt, openRuns, lastDueAt } = await this.checkSchedule(service, name);
    // A run that is refused here is refused again by its worker, which says why.
    for (const run of openRuns) await this.checkRun(client, run).catch(() => undefined);
    const range = { startTime: msNumberToTs(lastDueAt ?? createdAt), endTime: msNumberToTs(Date.now() + CHANGE_MS) };
    const { startTime: queued } = await service.listScheduleMatchingTimes({ ...name, ...range });
    for (const time of queued) this.#record('due', 'queued', name, createdAt, optionalTsToMs(time));
    await change();
    await this.approveSchedule(service, name, job);
  }

  /** Throws unless the Schedule is as it was approved. A run gives its own job, which may be an earlier one. */
  async checkSchedule(service: WorkflowService, name: ScheduleName, job?: Payload): Promise<DescribedSchedule> {
    const schedule = await describe(service, name);
    if (this.#read(...schedule.approvalOf(job ?? schedule.job))) return schedule;
    // A run tries again, since it may be due in the moment between a change and its approval.
    throw new DecantError(
      'Unavailable',
      `The Schedule ${name.scheduleId} was made or changed without decant, which anybody on this machine can do. ` +
        `If it is as you want it, run: decant server approve ${name.scheduleId}`,
    );
  }

  /** Gives what tells this Schedule from any other of its name. */
  async #checkDue(service: WorkflowService, name: ScheduleName, job: Payload, time: number): Promise<unknown> {
    const { createdAt, jitter } = await this.checkSchedule(service, name, job).catch((error: unknown) => {
      throw isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND ? refusal('is of a deleted Schedule') : error;
    });
    if (time > createdAt - 1000 && time <= Date.now()) {
      if (this.#read('queued', name, createdAt, time)) return [name, createdAt];
      const range = { startTime: msNumberToTs(time - 1), endTime: msNumberToTs(time + jitter) };
      if ((await service.listScheduleMatchingTimes({ ...name, ...range })).startTime.length > 0)
        return [name, createdAt];
    }
    throw refusal('was not due, but triggered or backfilled. Use `decant job --exec` or `--backfill`');
  }

  /** Gives the first value recorded for the key. A symbolic link is made whole or not at all, and is small. */
  #record(value: string, ...key: unknown[]): string {
    const link = this.#linkFor(key);
    mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
    try {
      symlinkSync(value, link);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
    }
    return readlinkSync(link);
  }

  #read(...key: unknown[]): string | undefined {
    const link = this.#linkFor(key);
    return lstatSync(link, { throwIfNoEntry: false }) && readlinkSync(link);
  }

  #linkFor(key: unknown[]): string {
    return join(this.dataDir, 'approved', createHash('sha256').update(JSON.stringify(key)).digest('hex'));
  }
}

interface DescribedSchedule {
  job?: Payload;
  createdAt: number;
  jitter: number;
  openRuns: RunToServe[];
  /** Of the last run that it has started. */
  lastDueAt?: number;
  approvalOf(job?: Payload): unknown[];
}

async function describe(service: WorkflowService, name: ScheduleName): Promise<DescribedSchedule> {
  const { schedule, info } = await service.describeSchedule(name);
  const action = schedule?.action?.startWorkflow;
  const createdAt = optionalTsToMs(info?.createTime) ?? 0;
  const settings = [name.namespace, name.scheduleId, createdAt, action?.taskQueue?.name, schedule?.spec];
  return {
    job: action?.input?.payloads?.[0],
    createdAt,
    jitter: optionalTsToMs(schedule?.spec?.jitter) ?? 0,
    openRuns: (info?.runningWorkflows ?? []).map(({ workflowId, runId }) => ({
      workflowId: workflowId ?? '',
      runId: runId ?? '',
      taskQueue: action?.taskQueue?.name ?? '',
    })),
    lastDueAt: optionalTsToMs(info?.recentActions?.at(-1)?.scheduleTime),
    approvalOf: (job) => ['schedule', ...settings, job && digestOf(job, NO_OWNER)],
  };
}

function textOf(searchAttribute?: Payload): string {
  return searchAttribute?.data ? String(JSON.parse(Buffer.from(searchAttribute.data).toString())) : '';
}

function refusal(reason: string): DecantError {
  return new DecantError('NotAllowed', `The local server's workers refuse this run, because it ${reason}.`);
}
