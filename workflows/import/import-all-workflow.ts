import {
  ApplicationFailure,
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  isCancellation,
  rootCause,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { reportGap, type Throttle } from '../../job/control';
import { type ErrorCode, type FailureDetails, messageOf } from '../../job/errors';
import type { CheckedImportAllJob, ImportAllJob } from '../../job/import-all-job';
import {
  addFailure,
  afterRefresh,
  type CatalogActivities,
  type ImportAllPlan,
  type ImportAllResult,
  runSuffix,
  type TableWork,
  tableJob,
} from '../../job/import-all-steps';
import type { RunIdentity } from '../../job/owner';
import type { Receipted } from '../../job/receipts';
import { type ImportResult, sumTotals, type Totals, totalsOfTable } from '../../job/result';
import { runMetadata } from '../../job/run-summary';
import { Controller, pauseSignal, resumeSignal, throttleSignal } from '../control/controller';
import { type Continued, Execution, type StarterMemo, throwIfCancelled } from '../control/execution';
import { ownJobName, reportRun } from '../control/report-run';
import { COPY_RETRY, causeOf, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';
import { importSnapshot, SNAPSHOT_IS_GONE, type SnapshotState } from './import-snapshot';
import type { ImportWorkflow } from './import-workflow';
import { addMirrored, finishMirror, MIRROR_GOES_ON, startRound } from './mirror-rounds';

const { decantCheckImportAll, decantPlanTables } = proxySteps<CatalogActivities>(QUICK_RETRY);
const { decantReadTableProgress } = proxySteps<CatalogActivities>({
  startToCloseTimeout: '10 s',
  retry: { maximumAttempts: 1 },
});
const { decantWasImported } = proxySteps<CatalogActivities>(COPY_RETRY);

const NAMED_FAILURES = 10;
const WAS_RESET =
  'The workflow was reset to the middle of a run, which may have imported more tables since, so it imported none. ' +
  'To import every table, start it anew or reset it to its first workflow task.';

interface Checkpoint extends Continued {
  work: Worklist;
}

/** Imports every table and view of a database, each all or nothing, by a child of its own. Callers pass only `job`. */
export function ImportAllWorkflow(job: ImportAllJob, checkpoint?: Checkpoint): Promise<ImportAllResult> {
  const left = 'Tables that had finished stay, and the others are as they were.';
  return reportRun(job, () => withTimeLimit(job, checkpoint, () => runImportAll(job, checkpoint), left));
}

async function runImportAll(job: ImportAllJob, checkpoint?: Checkpoint): Promise<ImportAllResult> {
  const execution = new Execution(checkpoint);
  const earlier = execution.checkpoint;
  const control = new Controller(earlier?.control);
  try {
    if (!earlier) control.enter('planning');
    const checked = await decantCheckImportAll(job, await execution.begin());
    control.setDefaultLimits(checked);
    // A table that is replaced or mirrored can be imported any number of times.
    if (checked.destination.ifExists === 'replace' || checked.incremental) execution.identity.receiptKey = undefined;
    const work = earlier?.work ?? (await plan(checked, execution, control));
    const imports = new TableImports(checked, execution.identity, work, control);
    if (checked.source.consistent) await importSnapshot(checked, execution.identity, work, control);
    else await imports.run();
    while (work.mirror && (await startRound(checked, execution.identity.owner, work, control))) await imports.run();
    if (work.waiting.length > 0) return await execution.continue(checked, { work }, control);
    if (execution.isResetRun && work.outcomes.some((outcome) => 'error' in outcome))
      throw runFailure('Refused', WAS_RESET);
    const result = conclude(work, control, work.mirror && (await finishMirror(checked, work, control)));
    const tables = result.tables.map(({ table }) => table);
    return await execution.complete(checked, () => result, tables);
  } catch (error) {
    throw causeOf(error);
  }
}

/** Lists on a worker the tables that would be imported, and changes nothing. */
export function PreviewImportAllWorkflow(job: ImportAllJob): Promise<ImportAllPlan> {
  return withTimeLimit(job, undefined, () => decantCheckImportAll(job).then(decantPlanTables).catch(throwCause));
}

async function plan(
  job: CheckedImportAllJob,
  execution: Execution<Checkpoint>,
  control: Controller,
): Promise<Worklist> {
  const planned = await control.step('planning', () => decantPlanTables(job, execution.identity.owner));
  const { tables, estimatedRows, warnings, mirror } = planned;
  execution.claimedBy(planned.owner);
  control.progress.begin({ unit: 'tables', splitCount: tables.length, estimatedRows });
  control.warn(...warnings);
  if (!mirror) return { waiting: tables, outcomes: [] };
  const waiting = job.destination.fullRefresh ? tables : [];
  return { waiting, outcomes: mirror.refused, mirror: { consumer: mirror.consumer, round: 0, reasons: 0 } };
}

function conclude(
  { outcomes, snapshot, unavailable }: Worklist,
  control: Controller,
  mirror?: ImportAllResult['mirror'],
): ImportAllResult {
  control.enter('done');
  const { finished, warnings } = control.progress.state;
  const tables = outcomes.toSorted((a, b) => (a.table < b.table ? -1 : 1));
  const result = { workflowId: workflowInfo().workflowId, ...finished, tables, snapshot, mirror, warnings };
  const failed = tables.filter((outcome) => 'error' in outcome).map(({ table }) => table);
  if (failed.length === 0) return result;

  const names = [...failed.slice(0, NAMED_FAILURES), ...(failed.length > NAMED_FAILURES ? ['and more'] : [])];
  const advice = snapshot
    ? SNAPSHOT_IS_GONE
    : mirror
      ? MIRROR_GOES_ON
      : 'If the fix changes the command, import these one by one.';
  throw ApplicationFailure.nonRetryable(
    `${failed.length} of ${tables.length} tables failed: ${names.join(', ')}. Any others are whole. ${advice}`,
    'TablesFailed' satisfies ErrorCode,
    result,
    // The same command again skips the tables that are whole.
    ...(unavailable === failed.length ? [{ retryable: true } satisfies FailureDetails] : []),
  );
}

/** Each adds about ten events to the history. */
const TABLES_PER_HISTORY = 50;
/** To poll the tables' progress costs a timer, a step and a query for each running table. */
const POLL_MS = { least: 2000, steady: 30_000, most: 300_000 };

/** Carried through continue-as-new. */
interface Worklist extends TableWork, SnapshotState {
  /** How many tables have failed for a reason that may pass. */
  unavailable?: number;
}

type Waiting = Worklist['waiting'][number];

/** What one table may use. With no connection, it is paused. */
type Share = Required<Throttle>;

interface Child {
  /** Its place in the plan. */
  number: number;
  workflowId: string;
  startTime: number;
  connections: number;
  /** The limits that it was last sent. */
  share: Share;
  /** Undefined until it has started. */
  handle?: ChildWorkflowHandle<typeof ImportWorkflow>;
}

/** Runs tables as children, within the limits of the whole run, and passes its signals on to them. */
class TableImports {
  /** Oldest first. */
  readonly #running = new Set<Child>();
  /** The `runSuffix` of the unfinished run that this one finishes, which a command leaves in the memo. */
  readonly #finishes = (workflowInfo().memo?.decant as { finishes?: string } | undefined)?.finishes;
  readonly #begunAt = Date.now();
  #started = 0;
  #isPolling = false;

  constructor(
    private readonly job: CheckedImportAllJob,
    private readonly identity: RunIdentity,
    private readonly work: Worklist,
    private readonly control: Controller,
  ) {}

  /** Returns early, with tables still waiting, when the history is long enough to continue as new. */
  async run(): Promise<void> {
    this.control.enter('copying');
    const isOver = (): boolean => this.#running.size === 0 && this.#startsNoMore();
    const hasChanged = (): boolean => isOver() || this.#hasRoom() || this.#changedShares().length > 0;
    try {
      while (!isOver()) {
        await Promise.all(this.#changedShares().map(([child, share]) => this.#sendShare(child, share)));
        while (this.#hasRoom()) this.#startNext();
        if (this.control.state.paused) await condition(() => hasChanged() || !this.control.state.paused);
        else if (!(await condition(hasChanged, this.#pollInterval()))) void this.#pollProgress();
      }
      await throwIfCancelled();
    } finally {
      // A cancellation has reached the children too. Leaving now would terminate them as they clean up.
      await CancellationScope.nonCancellable(() => condition(() => this.#running.size === 0));
    }
  }

  get #limits(): Share {
    const { paused, cancelling, limits } = this.control.state;
    return {
      parallelism: paused || cancelling ? 0 : (limits.parallelism ?? 1),
      rowsPerSecond: limits.rowsPerSecond ?? 0,
    };
  }

  #startsNoMore(): boolean {
    const isLong = this.#started >= TABLES_PER_HISTORY || workflowInfo().continueAsNewSuggested;
    return isLong || this.work.waiting.length === 0;
  }

  /** The next table waits until this many connections are free. */
  #nextConnections(): number {
    return Math.min(this.work.waiting[0]?.connections ?? 0, this.#limits.parallelism);
  }

  #hasRoom(): boolean {
    if (this.#startsNoMore() || CancellationScope.current().consideredCancelled) return false;
    const taken = [...this.#running].reduce((sum, { connections }) => sum + connections, 0);
    return this.#nextConnections() > 0 && taken + this.#nextConnections() <= this.#limits.parallelism;
  }

  #changedShares(): [Child, Share][] {
    const children = [...this.#running];
    const wanted = children.map(({ connections }) => connections);
    return divideBudget(wanted, this.#limits, this.work.waiting.length > 0).flatMap((share, index) => {
      const child = children[index] as Child;
      const isSame = share.parallelism === child.share.parallelism && share.rowsPerSecond === child.share.rowsPerSecond;
      return isSame || !child.handle ? [] : [[child, share]];
    });
  }

  async #sendShare(child: Child, share: Share): Promise<void> {
    const wasPaused = child.share.parallelism === 0;
    child.share = share;
    try {
      if (share.parallelism === 0) return await child.handle?.signal(pauseSignal);
      await child.handle?.signal(throttleSignal, share);
      if (wasPaused) await child.handle?.signal(resumeSignal);
    } catch {
      // It has ended, or the run is cancelled. Either is seen elsewhere.
    }
  }

  #startNext(): void {
    const connections = this.#nextConnections();
    const [share] = divideBudget([connections], this.#limits, true) as [Share];
    const number = this.work.outcomes.length + this.#running.size;
    const next = this.work.waiting.shift() as Waiting;
    // The children of a terminated run of the same id may still be closing.
    const suffixes = [this.#finishes, runSuffix(workflowInfo().firstExecutionRunId)].filter(Boolean).join('-');
    const round = this.work.mirror ? `.${this.work.mirror.round}` : '';
    const workflowId = `${workflowInfo().workflowId}/${suffixes}${round}/${next.table}`;
    const child: Child = { number, workflowId, startTime: Date.now(), connections, share };
    this.#running.add(child);
    this.#started++;
    void this.control.progress
      .measure(number, () => this.#import(next, child))
      .then(() => this.control.enter('copying'));
  }

  /** Never fails: a table's failure is its outcome. */
  async #import(next: Waiting, child: Child): Promise<Totals> {
    const { table, quoted } = next;
    const { workflowId, share } = child;
    const { mirror, outcomes } = this.work;
    try {
      const all = mirror?.round ? afterRefresh(this.job) : this.job;
      const job = { ...tableJob(all, table, quoted), ...share, rowsPerSecond: share.rowsPerSecond || undefined };
      if (await this.#wasImported(table)) return this.#skip(table);
      const { receiptKey, wasReset } = this.identity;
      const sharedLog = mirror && { consumer: mirror.consumer, read: mirror.read };
      const memo = { decant: { receiptKey, wasReset, omitsColumns: true, sharedLog } satisfies StarterMemo };
      const options = { workflowId, memo, ...runMetadata(job, ownJobName()) };
      child.handle = await startChild<typeof ImportWorkflow>('ImportWorkflow', { ...options, args: [job] });
      const result: ImportResult & Receipted = await child.handle.result();
      const { rows, bytes, badRows, badRowsFile, warnings, earlier } = result;
      if (earlier) return this.#skip(table);
      this.control.warn(...warnings.map((warning) => `${table}: ${warning}`));
      if (mirror && result.mirror) addMirrored(mirror, outcomes, next, { table, rows, bytes, ...result.mirror });
      else outcomes.push({ table, rows, bytes, ...(badRows && { badRows, badRowsFile }) });
      return totalsOfTable(table, result);
    } catch (error) {
      addFailure(outcomes, table, explain(error));
      const { cause } = error as Error;
      if (cause instanceof ApplicationFailure && cause.type === 'Unavailable') {
        this.work.unavailable = (this.work.unavailable ?? 0) + 1;
      }
      return sumTotals([]);
    } finally {
      this.#running.delete(child);
    }
  }

  #skip(table: string): Totals {
    this.work.outcomes.push({ table, rows: 0, bytes: 0, earlier: true });
    return sumTotals([]);
  }

  async #wasImported(table: string): Promise<boolean> {
    if (this.#finishes === undefined || this.work.mirror) return false;
    const idPrefix = `${workflowInfo().workflowId}/${this.#finishes}`;
    return decantWasImported(this.job, { table, idPrefix, owner: this.identity.owner });
  }

  #pollInterval(): number {
    const age = Date.now() - ([...this.#running].at(-1)?.startTime ?? Date.now());
    return Math.min(POLL_MS.most, Math.max(POLL_MS.least, reportGap(Date.now() - this.#begunAt, age, POLL_MS.steady)));
  }

  async #pollProgress(): Promise<void> {
    if (this.#isPolling) return;
    this.#isPolling = true;
    const children = [...this.#running].map(({ number, workflowId }): [number, string] => [number, workflowId]);
    for (const report of await decantReadTableProgress(this.job, children).catch(() => [])) {
      this.control.progress.report(report);
    }
    this.#isPolling = false;
    this.control.enter('copying');
  }
}

function explain(error: unknown): string {
  if (isCancellation(error)) return 'It was cancelled.';
  const cause = (error as Error).cause;
  return cause instanceof ApplicationFailure ? cause.message : (rootCause(error) ?? messageOf(error));
}

/**
 * Divides a run's limits among its running tables, which ask for `wanted` connections. The oldest come first, having
 * the most work to lose. Each connection brings an equal part of the speed limit. The part of an idle connection is
 * shared out only when no more tables wait, so that shares seldom change.
 */
export function divideBudget(wanted: number[], limits: Share, areMoreWaiting: boolean): Share[] {
  let free = limits.parallelism;
  const granted = wanted.map((connections) => {
    const given = Math.min(connections, free);
    free -= given;
    return given;
  });
  const sharing = limits.parallelism - (areMoreWaiting ? 0 : free);
  return granted.map((parallelism) => ({
    parallelism,
    rowsPerSecond: parallelism && (limits.rowsPerSecond * parallelism) / sharing,
  }));
}
