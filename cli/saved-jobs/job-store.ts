import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
  type ScheduleSpec,
} from '@temporalio/client';
import { z } from 'zod';
import { deleteRecord } from '../../activities/run-record';
import { DecantError } from '../../job/errors';
import { JOB_WORKFLOWS, type JobKind, kindOfWorkflow } from '../../job/job-kinds';
import { isOwnJobId } from '../../job/job-runs';
import { shortHash } from '../../job/payloads';
import { runMetadata } from '../../job/run-summary';
import type { RunGuard, ScheduleName } from '../../workers/local-server/guard';
import { type Job, type JobDefinition, policiesFor } from './define-job';
import type { Trigger } from './job-line';
import { compileTiming, hasNoTimes, triggerOf, withFarTime, withoutFarTime } from './times';

const LISTING_POLLS = 50;
const LISTING_POLL_MS = 100;

/** The Schedule's memo, and so a stored format. */
const memoSchema = z.object({
  version: z.literal(1),
  flags: z.record(z.string(), z.array(z.string())),
  trigger: z.string().optional(),
});

/** A stored format too. It is in the memo of the Schedule's action, since the Schedule's own cannot be changed. */
const settingsSchema = z.object({
  /** How long the job may go without a success. */
  overdueSeconds: z.number().optional(),
  /** Of the file that may change and prune the job. */
  owner: z.string().optional(),
  /** A file has replaced the job, so any saved flags no longer describe it. */
  isFromFile: z.boolean().optional(),
});

/** What a Schedule is made from. */
export interface JobSettings extends z.output<typeof settingsSchema> {
  name: string;
  tool: JobKind;
  job: Job;
  taskQueue: string;
  paused?: boolean;
}

export interface SavedJob extends JobSettings {
  /** Only a job that is as `--create` made it has a command line. */
  memo?: z.output<typeof memoSchema>;
  /** Absent if only Temporal's own tools can state its times. */
  trigger?: Trigger;
  schedule: ScheduleDescription;
  /** An earlier release saved it with no times, and so Temporal will remove it unless it is updated. */
  mayBeRemoved?: boolean;
}

const safeName = (name: string): string => name.replace(/[^\w.-]+/g, '_').slice(0, 39);

/** Starts the id of each run by hand. In a Schedule that Decant made, it starts those of the scheduled runs too. */
export function runIdPrefix({ name, schedule }: SavedJob): string {
  const { workflowId = '' } = schedule.action;
  if (schedule.memo?.decant || isOwnJobId(workflowId)) return workflowId;
  return `job-${safeName(name)}-${shortHash(`${name} ${schedule.info.createdAt.getTime()}`)}`;
}

function actionOf({ name, tool, job, taskQueue, overdueSeconds, owner, isFromFile }: JobSettings, memo?: object) {
  const decantSettings = { overdueSeconds, owner, isFromFile };
  const workflowType = JOB_WORKFLOWS[tool];
  return {
    type: 'startWorkflow' as const,
    workflowType,
    taskQueue,
    args: [job],
    memo: { ...memo, decantSettings },
    ...runMetadata(job, name),
  };
}

/** Saved jobs, each of which is the Schedule of the same name. */
export class JobStore {
  /** @param guard Only the local server has one. */
  constructor(
    private readonly client: Client,
    private readonly guard?: RunGuard,
  ) {}

  /** Saves a command line. */
  async create({ flags, timing, ...settings }: JobDefinition): Promise<SavedJob> {
    const { name, tool, job } = settings;
    const incremental = tool !== 'verify' &&
      job.incremental && { ...job.incremental, createdAt: new Date().toISOString() };
    const { spec } = await compileTiming(this.client, timing);
    const memo = { version: 1, flags, trigger: timing.description } as const;
    await this.add({ ...settings, job: incremental ? { ...job, incremental } : job }, spec, memo);
    await this.awaitListing([name], true);
    return this.get(name);
  }

  async add(settings: JobSettings, spec: ScheduleSpec, memo?: SavedJob['memo']): Promise<void> {
    const { name, tool, job, paused } = settings;
    // It starts the id of each run, scheduled or manual, and tells them from those of a deleted job of this name.
    const workflowId = `job-${safeName(name)}-${randomBytes(3).toString('hex')}`;
    try {
      await this.client.schedule.create({
        scheduleId: name,
        spec: withFarTime(spec),
        policies: policiesFor(job, tool),
        action: { ...actionOf(settings), workflowId },
        state: { paused },
        memo: memo && { decant: memo },
      });
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      throw new DecantError('Refused', `The job ${name} already exists. Delete it, or choose another name.`);
    }
    await this.guard?.approveSchedule(this.client.workflowService, this.#nameOf(name));
  }

  /** Changes a Schedule in place, in one step. Without `spec` its times stay. Temporal fires no time from before an update. */
  async update(settings: JobSettings, spec?: ScheduleSpec): Promise<void> {
    const { name, tool, job, paused = false } = settings;
    const change = () =>
      this.client.schedule.getHandle(name).update((old) => ({
        ...old,
        spec: withFarTime(spec ?? old.spec),
        policies: { ...old.policies, ...(settings.isFromFile && { overlap: policiesFor(job, tool)?.overlap }) },
        action: { ...old.action, ...actionOf(settings, old.action.memo) },
        state: paused === old.state.paused ? old.state : { ...old.state, paused, note: undefined },
      }));
    await (this.guard ? this.guard.changeSchedule(this.client, this.#nameOf(name), change) : change());
  }

  async get(name: string): Promise<SavedJob> {
    const handle = this.client.schedule.getHandle(name);
    const stored = await handle.describe().catch((error: unknown) => {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
      throw new DecantError('NotFound', `There is no job ${name}. See decant job --list.`);
    });
    const schedule = withoutFarTime(stored);
    const tool = kindOfWorkflow(schedule.action.workflowType);
    if (!tool) throw new DecantError('Refused', `The Schedule ${name} runs no import or export, so it is not a job.`);
    const job = schedule.action.args?.[0] as Job | undefined;
    // The local server's codec reads nothing from a Schedule that somebody else has made or changed.
    if (!job) {
      const advice = 'Remove it with `temporal schedule delete`.';
      throw new DecantError('Refused', `The Schedule ${name} holds no job that was saved with your key. ${advice}`);
    }
    const memo = memoSchema.optional().safeParse(schedule.memo?.decant);
    const settings = settingsSchema.optional().safeParse(schedule.action.memo?.decantSettings);
    if (!memo.success || !settings.success)
      throw new DecantError('Refused', `The job ${name} was saved by a later Decant. Upgrade this one.`);
    const { taskQueue } = schedule.action;
    const saved = { name, tool, job, taskQueue, paused: schedule.state.paused, ...settings.data, schedule };
    return {
      ...saved,
      memo: saved.isFromFile ? undefined : memo.data,
      mayBeRemoved: memo.data !== undefined && hasNoTimes(stored.spec),
      trigger: triggerOf(schedule.spec, memo.data?.trigger),
    };
  }

  async list(): Promise<string[]> {
    const names: string[] = [];
    for await (const { scheduleId, action } of this.client.schedule.list()) {
      if (kindOfWorkflow(action?.workflowType)) names.push(scheduleId);
    }
    return names.sort();
  }

  #nameOf(scheduleId: string): ScheduleName {
    return { namespace: this.client.options.namespace, scheduleId };
  }

  async checkApproved(name: string): Promise<void> {
    await this.guard?.checkSchedule(this.client.workflowService, this.#nameOf(name));
  }

  async delete({ name }: SavedJob): Promise<void> {
    await this.client.schedule.getHandle(name).delete();
    await deleteRecord(this.client, name);
    await this.awaitListing([name], false);
  }

  /** Temporal's list lags a moment behind, and scripts read it straight after a change. */
  async awaitListing(names: string[], isListed: boolean): Promise<void> {
    for (let poll = 0; poll < LISTING_POLLS; poll++) {
      const listed = await this.list();
      if (names.every((name) => listed.includes(name) === isListed)) return;
      await sleep(LISTING_POLL_MS);
    }
  }
}
