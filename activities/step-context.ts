// How a running step reaches its workflow: notices, progress, metrics and the permit to commit.

import { setTimeout as sleep } from 'node:timers/promises';
import { Context, log } from '@temporalio/activity';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { CONTROL, type ControlMemo, reportGap, type SplitReport } from '../job/control';
import { DecantError, messageOf } from '../job/errors';
import type { ThreadAddress } from '../job/export-steps';
import type { StepContext, WatchedSplit } from '../transfer/step-context';
import { ownerJudge, withDeadline } from './liveness';
import { ownWorkflow } from './own-workflow';

/** A metric's label is a name from the worker's configuration or one of a few words, or a saved job's name, and never a job's own text. */
export const TEMPORAL_STEP_CONTEXT: StepContext = {
  notify: (notice) =>
    ownWorkflow()
      .signal<[string]>(CONTROL.notice, notice)
      .catch(() => undefined),

  ownerJudge: (asker) => ownerJudge(Context.current().client, asker),

  watchSplit: (split) => RunWatcher.current().addSplit(split),

  countSplit(database, direction, { rows, bytes }) {
    const meter = Context.current().metricMeter;
    const labels = { database, direction };
    meter.createCounter('decant_rows', undefined, 'Rows of finished splits.').add(rows, labels);
    meter.createCounter('decant_bytes', undefined, "Bytes of finished splits' files.").add(bytes, labels);
  },

  countBackOff(database, before, now) {
    const meter = Context.current().metricMeter;
    const waiting = meter.createUpDownCounter?.('decant_splits_backing_off', undefined, 'Splits backing off now.');
    if (before) waiting?.add(-1, { database, cause: before.cause });
    if (!now) return;
    log.info(`backing off, since ${now.reason}`);
    const labels = { database, cause: now.cause };
    waiting?.add(1, labels);
    meter.createCounter('decant_back_offs', undefined, 'Times that a split began to back off.').add(1, labels);
  },

  commitPermit: (attempt, thread) => ({
    take: () => takePermit(attempt, thread),
    giveBack: () => ownWorkflow().signal<[number]>(CONTROL.returnPermit, attempt),
  }),
};

async function takePermit(attempt: number, thread: ThreadAddress): Promise<void> {
  try {
    const workflow = ownWorkflow();
    await workflow.signal<[number, ThreadAddress]>(CONTROL.askPermit, attempt, thread);
    // Temporal answers a query only once the workflow has handled every earlier signal. A run that has ended answers too.
    const hasPermit = await workflow.query<boolean, [number]>(CONTROL.hasPermit, attempt);
    if (!hasPermit || (await workflow.describe()).status.name !== 'RUNNING') throw new Error('The attempt is over');
  } catch (error) {
    throw new DecantError('Unavailable', `The workflow did not permit the commit: ${messageOf(error)}.`);
  }
}

const TICK_MS = 1000;
/** A run is described at every tick while it is young, and then less often. A pause must take effect within 5 s. */
const YOUNG_MS = 10_000;
const DESCRIBE_TICKS = 3;
/** Temporal's PENDING_ACTIVITY_STATE_STARTED. */
const STARTED = 2;
/** Between reports. Each costs a signal, and a query by the command that shows it. */
const GAP_MS = { oneSplit: 10_000, several: 5000 };

const watchers = new Map<string | undefined, RunWatcher>();

/**
 * Keeps a worker's steps of one run in touch with their workflow, since an activity cannot take a signal. It listens by
 * describing the run, which Temporal Cloud does not bill and no worker has to answer.
 */
export class RunWatcher {
  readonly #steps = new Set<Context>();
  /** With the time at which each began, oldest first. */
  readonly #splits = new Map<WatchedSplit, number>();
  #firstSplitAt?: number;
  #lastReport = { time: 0, isBackingOff: false };
  /** A back-off's start or end is reported ahead of time, but only once for each regular report, in case the load flaps. */
  #earlyReports = 0;

  private constructor(private readonly workflow: WorkflowHandle) {}

  /** The watcher of the calling step's run. */
  static current(): RunWatcher {
    const { client, info } = Context.current();
    const runId = info.workflowExecution?.runId;
    let watcher = watchers.get(runId);
    if (!watcher) {
      watcher = new RunWatcher(ownWorkflow());
      watchers.set(runId, watcher);
      void watcher.#watch(runId, client);
    }
    return watcher;
  }

  /** Gives the function that removes it. */
  addStep(step: Context): () => void {
    this.#steps.add(step);
    return () => this.#steps.delete(step);
  }

  /** Gives the function that removes it. */
  addSplit(split: WatchedSplit): () => void {
    this.#firstSplitAt ??= Date.now();
    this.#splits.set(split, Date.now());
    return () => this.#splits.delete(split);
  }

  async #watch(runId: string | undefined, client: Client): Promise<void> {
    // What fails can wait for the next time. A run that is really gone cancels its steps through their heartbeats.
    const tryTo = (call: () => Promise<void>): Promise<void> => withDeadline(client, call).catch(() => undefined);
    const startedAt = Date.now();
    for (let tick = 1; ; tick++) {
      await sleep(TICK_MS, undefined, { ref: false });
      if (this.#steps.size === 0) break;
      if (Date.now() - startedAt < YOUNG_MS || tick % DESCRIBE_TICKS === 0) await tryTo(() => this.#listen());
      await tryTo(() => this.#report());
    }
    watchers.delete(runId);
  }

  async #listen(): Promise<void> {
    // The answer may be older than a step that starts in the meantime.
    const [steps, splits] = [[...this.#steps], [...this.#splits.keys()]];
    const { raw, memo, status } = await this.workflow.describe();
    const pending = status.name === 'RUNNING' ? (raw.pendingActivities ?? []) : [];
    const wanted = new Map(pending.filter(({ state }) => state === STARTED).map((each) => [each.activityId, each]));
    for (const { info, cancellationSignal, heartbeat } of steps) {
      // A pause or cancel reaches a step only in the reply to a heartbeat, and its next one may be seconds away.
      if (wanted.get(info.activityId)?.attempt !== info.attempt && !cancellationSignal.aborted) heartbeat();
    }
    const { rateOfEachSplit } = (memo ?? {}) as ControlMemo;
    if (typeof rateOfEachSplit === 'number')
      for (const { progress } of splits) progress.rowsPerSecond = rateOfEachSplit;
  }

  async #report(): Promise<void> {
    const newestAt = [...this.#splits.values()].at(-1);
    const [now, firstAt = now] = [Date.now(), this.#firstSplitAt];
    if (newestAt === undefined || now - firstAt < TICK_MS / 2) return;
    const reports = [...this.#splits.keys()].map(
      (split): SplitReport => ({ split: split.number, ...split.progress.copied, backingOff: split.whyBackingOff() }),
    );
    const last = this.#lastReport;
    const isBackingOff = reports.some(({ backingOff }) => backingOff);
    const steady = reports.length === 1 ? GAP_MS.oneSplit : GAP_MS.several;
    const isPast = (splitAge: number): boolean => now - last.time >= reportGap(last.time - firstAt, splitAge, steady);
    const isDue = isPast(last.time - newestAt);
    if (!isDue && !(this.#earlyReports > 0 && isBackingOff !== last.isBackingOff && isPast(0))) return;
    await this.workflow.signal<[SplitReport[]]>(CONTROL.splitReport, reports);
    this.#earlyReports += isDue ? 1 : -1;
    this.#lastReport = { time: now, isBackingOff };
  }
}
