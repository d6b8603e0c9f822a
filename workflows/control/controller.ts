import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  defineQuery,
  defineSignal,
  log,
  patched,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  upsertMemo,
  type Workflow,
  workflowInfo,
} from '@temporalio/workflow';
import {
  CONTROL,
  type ControlMemo,
  describeProgress,
  isValidThrottle,
  MAX_PARALLELISM,
  type Phase,
  type Progress,
  type SplitReport,
  type Throttle,
} from '../../job/control';
import type { ControlActivities } from '../../job/import-steps';
import type { Totals } from '../../job/result';
import { type ProgressState, RunProgress } from './run-progress';
import { COPY_RETRY, proxySteps } from './steps';

export const pauseSignal = defineSignal(CONTROL.pause);
export const resumeSignal = defineSignal(CONTROL.resume);
export const cancelSignal = defineSignal(CONTROL.cancel);
export const throttleSignal = defineSignal<[Throttle]>(CONTROL.throttle);
export const progressQuery = defineQuery<Progress>(CONTROL.progress);
/** Older histories hold one report in each. */
const splitReportSignal = defineSignal<[SplitReport | SplitReport[]]>(CONTROL.splitReport);
const noticeSignal = defineSignal<[string]>(CONTROL.notice);

const { decantCancelRun } = proxySteps<ControlActivities>(COPY_RETRY);

const MAX_WARNINGS = 20;

/** Shown under the progress. Only its starter can give a run a static summary, and Temporal's own tools give none. */
export const runDetails: { text?: string } = {};

/** Carried through continue-as-new. */
export interface ControlState {
  paused: boolean;
  /** A cancel signal that Temporal has not yet turned into a cancellation. */
  cancelling: boolean;
  limits: Throttle;
  /** Histories store the progress under this name. */
  meter?: ProgressState;
}

/** Runs a transfer's steps under its signals, and answers its query. */
export class Controller {
  readonly progress: RunProgress;
  readonly state: ControlState;
  /** Oldest first. */
  readonly #running = new Set<CancellationScope>();
  /** How many splits each call of `runSplits`'s work copies. */
  #splitsInStep = 1;
  #child?: Promise<ChildWorkflowHandle<Workflow>>;

  constructor(state: ControlState = { paused: false, cancelling: false, limits: {} }) {
    this.progress = new RunProgress(state.meter);
    this.state = { ...state, meter: this.progress.state };
    setHandler(progressQuery, () => this.#status(), { description: 'Phase, rows, bytes, splits, rate and time left.' });
    setHandler(cancelSignal, () => this.#cancel(), { description: 'Stops, and leaves the destination as it was.' });
    setHandler(throttleSignal, (limits) => this.#throttle(limits), { description: 'Sets parallelism, rowsPerSecond.' });
    setHandler(noticeSignal, (notice) => this.warn(String(notice)));
    setHandler(splitReportSignal, (reports) => {
      for (const report of [reports].flat()) if (report) this.progress.report(report);
      this.#show();
    });
    // Signals from before the first task go to each handler as it is set, which would put every resume last.
    // The default handler alone takes them in the order sent.
    setDefaultSignalHandler((name) => {
      if (name === pauseSignal.name || name === resumeSignal.name) this.#setPaused(name === pauseSignal.name);
    });
    setHandler(pauseSignal, () => this.#setPaused(true), { description: 'Stops all reading and writing.' });
    setHandler(resumeSignal, () => this.#setPaused(false), { description: 'Continues after a pause.' });
    if (state.cancelling) this.#cancel();
    // Continuing as new keeps only the memo that the first run was started with.
    if (state.paused && this.state.paused && patched('pause-in-next-memo')) {
      upsertMemo({ paused: true } satisfies ControlMemo);
    }
  }

  get parallelism(): number {
    return this.state.limits.parallelism ?? 1;
  }

  /** The run's speed limit, shared among the steps that can still run at once. */
  get rateOfEachSplit(): number | undefined {
    const { splitCount, splitsDone } = this.progress.state;
    const sharing = Math.max(1, Math.min(this.parallelism, (splitCount - splitsDone) / this.#splitsInStep));
    const { rowsPerSecond } = this.state.limits;
    return rowsPerSecond ? rowsPerSecond / sharing : undefined;
  }

  warn(...warnings: string[]): void {
    const { state } = this.progress;
    state.warnings = [...new Set([...state.warnings, ...warnings])].slice(0, MAX_WARNINGS);
  }

  /** The job's own limits. A throttle signal that has already arrived overrides them. */
  setDefaultLimits({ parallelism, rowsPerSecond }: Throttle): void {
    this.state.limits = { parallelism, rowsPerSecond, ...this.state.limits };
  }

  enter(phase: Phase): void {
    const isNew = phase !== this.progress.state.phase;
    this.progress.state.phase = phase;
    if (isNew) log.info(describeProgress(this.#status()));
    this.#show();
  }

  /** Passes pauses and throttles on to the child that does the work now. A cancellation reaches it by itself. */
  passSignalsTo(child: Promise<ChildWorkflowHandle<Workflow>>): void {
    this.#child = child;
  }

  /** From here on a child does all the work. */
  handOver(workflowId: string, child: Promise<ChildWorkflowHandle<Workflow>>): void {
    this.passSignalsTo(child);
    this.progress.state.warnings = [`The run goes on in its child ${workflowId}, which shows its progress.`];
  }

  /** Waits while the run is paused, and fails if it is cancelled. */
  async proceed(): Promise<void> {
    await condition(() => !this.#isSuspended());
  }

  /** Runs a step that a pause interrupts, and that starts over afterwards. */
  async step<T>(phase: Phase, work: () => Promise<T>): Promise<T> {
    this.enter(phase);
    for (;;) {
      await this.proceed();
      const outcome = await this.#interruptible(work);
      if (outcome) return outcome.value;
    }
  }

  /**
   * Runs splits, as many at once as the throttle allows. After a failure it stops the others and waits for them.
   * It returns early, with splits left over, when the history is long enough to continue as new.
   */
  async runSplits(splits: number[], work: (split: number) => Promise<Totals>, splitsInStep = 1): Promise<void> {
    this.#splitsInStep = splitsInStep;
    this.enter('copying');
    const queue = [...splits];
    const failures: unknown[] = [];
    let active = 0;
    const fail = (error: unknown): void => {
      failures.push(error);
      this.#interrupt(0);
    };
    const startsNoMore = (): boolean =>
      failures.length > 0 || queue.length === 0 || workflowInfo().continueAsNewSuggested;
    const hasRoom = (): boolean => !this.#isSuspended() && active < this.parallelism;

    while (active > 0 || !startsNoMore()) {
      if (startsNoMore() || !hasRoom()) {
        const changed = (): Promise<void> => condition(() => (startsNoMore() ? active === 0 : hasRoom()));
        await (failures.length > 0 ? CancellationScope.nonCancellable(changed) : changed().catch(fail));
        continue;
      }
      const split = queue.shift() as number;
      active++;
      // The limit may have changed during a pause.
      this.#shareRate();
      void this.#interruptible(() => this.progress.measure(split, () => work(split), splitsInStep))
        .then((outcome) => outcome ?? queue.unshift(split), fail)
        .finally(() => {
          active--;
          this.#shareRate();
          this.#show();
        });
    }
    if (failures.length > 0) throw failures[0];
  }

  /** Undefined if a pause or a throttle stopped the work, whatever error that caused. */
  async #interruptible<T>(work: () => Promise<T>): Promise<{ value: T } | undefined> {
    const outer = CancellationScope.current();
    const scope = new CancellationScope();
    this.#running.add(scope);
    try {
      return { value: await scope.run(work) };
    } catch (error) {
      if (outer.consideredCancelled) await outer.cancelRequested;
      if (!scope.consideredCancelled) throw error;
      return undefined;
    } finally {
      this.#running.delete(scope);
    }
  }

  /** Stops all but the oldest `keep` steps, which have the most work to lose. */
  #interrupt(keep: number): void {
    const live = [...this.#running].filter((scope) => !scope.consideredCancelled);
    for (const scope of live.slice(keep)) scope.cancel();
  }

  #passOn(signal: string, ...args: unknown[]): void {
    // A failure means that the child has ended, which its result shows.
    this.#child?.then((child) => child.signal(signal, ...args)).catch(() => undefined);
  }

  #isSuspended(): boolean {
    return this.state.paused || this.state.cancelling;
  }

  #setPaused(paused: boolean): void {
    this.#passOn(paused ? pauseSignal.name : resumeSignal.name);
    if (paused === this.state.paused) return;
    this.state.paused = paused;
    // A memo can be read with no worker running, which is when a run that waits for the claim needs to know.
    upsertMemo({ paused } satisfies ControlMemo);
    log.info(paused ? 'paused' : 'resumed');
    if (paused) this.#interrupt(0);
    this.#show();
  }

  #cancel(): void {
    this.state.cancelling = true;
    log.info('cancelling');
    this.#interrupt(0);
    decantCancelRun().catch(() => undefined);
  }

  #throttle(limits: unknown): void {
    if (!isValidThrottle(limits)) {
      // A signal has no reply, and a typo must not end the run.
      const warning = `A throttle was ignored. Send {"parallelism": 1 to ${MAX_PARALLELISM}, "rowsPerSecond": 0 or more}.`;
      log.warn(warning);
      this.warn(warning);
      return;
    }
    this.#passOn(throttleSignal.name, limits);
    Object.assign(this.state.limits, limits);
    if (limits.parallelism !== undefined) this.#interrupt(limits.parallelism);
    if (this.#running.size > 0) this.#shareRate();
  }

  /** Running splits read their speed limit from the memo. */
  #shareRate(): void {
    const rate = this.state.limits.rowsPerSecond === undefined ? undefined : (this.rateOfEachSplit ?? 0);
    if (rate === (workflowInfo().memo as ControlMemo | undefined)?.rateOfEachSplit || !patched('rate-in-memo')) return;
    upsertMemo({ rateOfEachSplit: rate } satisfies ControlMemo);
  }

  #status(): Progress {
    return { ...this.progress.read(), paused: this.state.paused, limits: this.state.limits };
  }

  #show(): void {
    setCurrentDetails([describeProgress(this.#status()), runDetails.text].filter(Boolean).join('\n\n'));
  }
}
