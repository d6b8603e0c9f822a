import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
} from '@temporalio/client';
import { z } from 'zod';
import { deleteRecord } from '../../activities/run-record';
import { DecantError, messageOf } from '../../job/errors';
import type { ImportJob } from '../../job/import-job';
import { isRecord } from '../../job/payloads';
import { undatedDir } from '../../job/run-date';
import type { RunGuard } from '../../workers/local-server/guard';
import { CommandLine } from '../parser/command-line';
import { givenFlags, overrideFlags, toArguments } from '../translate/job-flags';
import { flagError, usageError } from '../usage-error';
import { aroundClockChanges } from './clock-changes';
import {
  CRON_ADVICE,
  type Job,
  type JobDefinition,
  type Line,
  policiesFor,
  SAVABLE,
  type SavableName,
  toolOfWorkflow,
} from './define-job';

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
});

export interface SavedJob extends z.output<typeof settingsSchema> {
  name: string;
  tool: SavableName;
  job: Job;
  /** Absent from a Schedule that was made by other means than `decant job`. */
  memo?: z.output<typeof memoSchema>;
  schedule: ScheduleDescription;
}

/** Saved jobs, each of which is the Schedule of the same name. */
export class JobStore {
  /** @param guard Only the local server has one. */
  constructor(
    private readonly client: Client,
    private readonly guard?: RunGuard,
  ) {}

  async create({ name, tool, job, flags, taskQueue, timing, overdueSeconds }: JobDefinition): Promise<SavedJob> {
    // It starts the id of each run, scheduled or manual, and tells them from those of a deleted job of this name.
    const workflowId = `job-${name.replace(/[^\w.-]+/g, '_').slice(0, 39)}-${randomBytes(3).toString('hex')}`;
    const { incremental } = job;
    const args = [incremental ? { ...job, incremental: { ...incremental, createdAt: new Date().toISOString() } } : job];
    const memo = overdueSeconds === undefined ? undefined : { decantSettings: { overdueSeconds } };
    try {
      await this.client.schedule.create({
        scheduleId: name,
        spec: timing.spec,
        policies: policiesFor(job),
        action: { type: 'startWorkflow', workflowType: SAVABLE[tool].workflowType, workflowId, taskQueue, args, memo },
        memo: { decant: { version: 1, flags, trigger: timing.description } satisfies SavedJob['memo'] },
      });
    } catch (error) {
      if (error instanceof ScheduleAlreadyRunning) {
        throw new DecantError('Refused', `The job ${name} already exists. Delete it, or choose another name.`);
      }
      // The client's way to report a spec that the server refused.
      if (!(error instanceof TypeError)) throw error;
      throw usageError(
        /time zone/.test(error.message)
          ? 'Temporal does not know that --schedule-time-zone. Spell it as in Asia/Shanghai.'
          : `--cron is not a cron expression (${messageOf(error)}). ${CRON_ADVICE}`,
      );
    }
    const saved = await this.get(name);
    if (timing.description && saved.schedule.info.nextActionTimes.length === 0) {
      await this.client.schedule.getHandle(name).delete();
      throw flagError('--cron', 'matches no date, so the job would never run. Check its day and month.');
    }
    // Only Temporal can turn the cron expression into calendars, so this has to follow the creation.
    const { calendars, skip } = aroundClockChanges(saved.schedule.spec);
    if (calendars.length > 0) {
      await this.client.schedule.getHandle(name).update((old) => ({
        ...old,
        spec: { ...old.spec, calendars: [...(old.spec.calendars ?? []), ...calendars], skip },
      }));
    }
    await this.#approve(name);
    await this.#awaitListing(name, true);
    return this.get(name);
  }

  async get(name: string): Promise<SavedJob> {
    const handle = this.client.schedule.getHandle(name);
    const schedule = await handle.describe().catch((error: unknown) => {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
      throw new DecantError('NotFound', `There is no job ${name}. See decant job --list.`);
    });
    const tool = toolOfWorkflow(schedule.action.workflowType);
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
    return { name, tool, job, memo: memo.data, ...settings.data, schedule };
  }

  async list(): Promise<string[]> {
    const names: string[] = [];
    for await (const { scheduleId, action } of this.client.schedule.list()) {
      if (toolOfWorkflow(action?.workflowType)) names.push(scheduleId);
    }
    return names.sort();
  }

  async replaceJob(name: string, job: Job): Promise<void> {
    await this.client.schedule.getHandle(name).update((old) => ({ ...old, action: { ...old.action, args: [job] } }));
    await this.#approve(name);
  }

  async #approve(scheduleId: string): Promise<void> {
    const { workflowService, options } = this.client;
    await this.guard?.approveSchedule(workflowService, { namespace: options.namespace, scheduleId });
  }

  async checkApproved(scheduleId: string): Promise<void> {
    const { workflowService, options } = this.client;
    await this.guard?.checkSchedule(workflowService, { namespace: options.namespace, scheduleId });
  }

  async delete({ name }: SavedJob): Promise<void> {
    await this.client.schedule.getHandle(name).delete();
    await deleteRecord(this.client, name);
    await this.#awaitListing(name, false);
  }

  /** Temporal's list lags a moment behind, and scripts read it straight after a change. */
  async #awaitListing(name: string, isListed: boolean): Promise<void> {
    for (let poll = 0; poll < LISTING_POLLS && (await this.list()).includes(name) !== isListed; poll++) {
      await sleep(LISTING_POLL_MS);
    }
  }
}

/**
 * One run of a saved job, with `args` in place of the saved flags. It is the Schedule's own job, changed only where
 * `args` make a difference, so that a manual run does what a scheduled one would.
 */
export function lineForRun({ name, tool, job: stored, memo, schedule }: SavedJob, args: string[]): Line {
  if (!memo) {
    const advice = 'Run it with `temporal schedule trigger` or `temporal schedule backfill`.';
    throw new DecantError('Refused', `The Schedule ${name} has no saved command line. ${advice}`);
  }
  const typed = new CommandLine(tool, args);
  typed.applyDispositions();
  const given = givenFlags(typed);
  const saved = SAVABLE[tool].parse(toArguments(memo.flags, tool));
  const line = SAVABLE[tool].parse(toArguments(overrideFlags(memo.flags, given), tool, typed.extra));

  const job = applyDifference(structuredClone(stored), saved.job, line.job) as Job;
  if (job.incremental && stored.incremental) {
    const { dir } = (stored as ImportJob).destination;
    if (dir !== undefined && (job as ImportJob).destination.dir !== dir) job.incremental.journalDir ??= undatedDir(dir);
    if (typed.has('last-value')) job.incremental.oneOff = true;
  }
  const run = { ...line.run, savedJob: { name, id: schedule.action.workflowId } };
  return { ...line, job, run, warnings: [...typed.warnings, ...line.warnings] };
}

/** Changes `base` in the way that `from` differs from `to`. */
function applyDifference(base: unknown, from: unknown, to: unknown): unknown {
  if (isDeepStrictEqual(from, to)) return base;
  if (!isRecord(base) || !isRecord(to)) return to;
  const old = isRecord(from) ? from : {};
  const fields = Object.keys({ ...base, ...to }).map((key) => [key, applyDifference(base[key], old[key], to[key])]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
