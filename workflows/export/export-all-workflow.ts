import { ApplicationFailure, CancellationScope } from '@temporalio/workflow';
import type { Scanned } from '../../job/bad-rows';
import type { CheckedExportAllJob, ExportAllJob } from '../../job/export-all-job';
import {
  type ChosenTable,
  type ExportAllActivities,
  type ExportAllPlan,
  type ExportAllResult,
  memberJob,
} from '../../job/export-all-steps';
import type { ExportActivities, ExportRun, LoadPlan, PlannedRun, PublishedRows } from '../../job/export-steps';
import { jsonBytes, MAX_STATE_BYTES } from '../../job/payloads';
import type { ProofActivities, Tally } from '../../job/proof';
import { NOT_KNOWN } from '../../job/receipts';
import { sumTotals, type Totals, totalsOfTable } from '../../job/result';
import { Controller } from '../control/controller';
import { type Continued, Execution, throwIfCancelled } from '../control/execution';
import { reportRun } from '../control/report-run';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';
import { COMMIT_LOST } from './export-workflow';

type Steps = ExportAllActivities & ExportActivities & ProofActivities;

const { decantCheckExportAll, decantPreviewExportAll, decantScanExportAll, decantChooseRelated, decantClaimTable } =
  proxySteps<Steps>(QUICK_RETRY);
const { decantPlanExport, decantLoadSplit, decantValidateStaging } = proxySteps<Steps>(COPY_RETRY);
const { decantPublishRelated } = proxySteps<Steps>(PUBLISH_RETRY);

/** A table that the run has claimed, or begun to. */
interface Member extends ChosenTable {
  plan?: LoadPlan;
  /** The number that its first split has among those of the whole run. */
  firstSplit: number;
  loaded: Totals;
  validated?: Tally;
}

interface Checkpoint extends Continued {
  members: Member[];
  /** The splits that are not yet staged. */
  pending: number[];
  /** From here on a commit may exist. */
  isPublishing?: boolean;
}

/** Loads a directory for each of several tables, and publishes them in one transaction. Callers pass only `job`. */
export function ExportAllWorkflow(job: ExportAllJob, checkpoint?: Checkpoint): Promise<ExportAllResult> {
  return reportRun(job, () => withTimeLimit(job, checkpoint, () => runExportAll(job, checkpoint)));
}

async function runExportAll(job: ExportAllJob, checkpoint?: Checkpoint): Promise<ExportAllResult> {
  const execution = new Execution(checkpoint);
  const state = execution.checkpoint ?? { members: [], pending: [] };
  const control = new Controller(state.control);
  const checked = execution.checkpoint
    ? (job as CheckedExportAllJob)
    : await decantCheckExportAll(job, await execution.begin()).catch(throwCause);
  control.setDefaultLimits(checked);

  const tables = new RelatedExport(checked, execution, state, control);
  let published: PublishedRows[] | undefined;
  try {
    if (!execution.checkpoint) await tables.prepare();
    published = await tables.loadAndPublish();
  } catch (error) {
    const cause = causeOf(error);
    published = await tables.abort(cause);
    if (!published) return execution.fail(checked, cause);
  }
  if (!published) return execution.continue(checked, state, control);
  const result = tables.conclude(published);
  const names = state.members.map(({ table }) => table);
  return execution.complete(checked, () => result, names);
}

/** Probes and plans every table on a worker, and changes nothing. */
export function PreviewExportAllWorkflow(job: ExportAllJob): Promise<ExportAllPlan> {
  return withTimeLimit(job, undefined, () => decantPreviewExportAll(job).catch(throwCause));
}

/** Also reads all the input, to find the values that would stop the run. */
export function ScanExportAllWorkflow(job: ExportAllJob): Promise<Scanned<ExportAllPlan>> {
  return withTimeLimit(job, undefined, () => decantScanExportAll(job).catch(throwCause));
}

/** Takes each table through the steps of a single export, but for the publish, which they share. */
class RelatedExport {
  constructor(
    private readonly job: CheckedExportAllJob,
    private readonly execution: Execution<Checkpoint>,
    private readonly state: Checkpoint,
    private readonly control: Controller,
  ) {}

  /** Claims the tables one by one, in an order that all runs share, and then plans them. */
  async prepare(): Promise<void> {
    const { job, state, control } = this;
    const { tables, warnings } = await control.step('claiming', () => decantChooseRelated(job));
    control.warn(...warnings);
    for (const table of tables) {
      const member = { ...table, firstSplit: 0, loaded: sumTotals([]) };
      state.members.push(member);
      const claim = await this.#step('claiming', member, decantClaimTable);
      if (typeof claim === 'boolean' || !claim.hasLedger)
        throw runFailure('AccessDenied', `The account can no longer keep a ledger for ${table.table}. Run again.`);
      this.execution.claimedBy(claim.owner);
    }

    let inputBytes = 0;
    for (const member of state.members) {
      const { plan, warnings } = await this.#step('planning', member, decantPlanExport);
      Object.assign(member, { plan, firstSplit: state.pending.length });
      state.pending.push(...Array.from({ length: plan.splitCount }, (_, split) => member.firstSplit + split));
      inputBytes += plan.bytes;
      this.#warn(member, warnings);
    }
    if (jsonBytes([job, state]) > MAX_STATE_BYTES) {
      const message = 'The tables have too many columns for one run. Export fewer at a time, with `source.tables`.';
      throw runFailure('Refused', message);
    }
    control.progress.begin({ splitCount: state.pending.length, inputBytes });
  }

  /** Undefined if the run must first continue as new. */
  async loadAndPublish(): Promise<PublishedRows[] | undefined> {
    const { job, state, control } = this;
    await control.runSplits(state.pending, async (split) => {
      const member = state.members.findLast(({ firstSplit }) => firstSplit <= split) as Member;
      const totals = await decantLoadSplit(
        this.#runOf(member),
        split - member.firstSplit,
        control.rateOfEachSplit ?? 0,
      );
      state.pending = state.pending.filter((other) => other !== split);
      member.loaded = sumTotals([member.loaded, totals]);
      return totalsOfTable(member.table, totals);
    });
    if (state.pending.length > 0) return void (await throwIfCancelled());

    // No keys are screened for bad rows, since that would look for a new child's parent among the old rows.
    for (const member of job.validate ? state.members : []) {
      const { validated, warnings } = await this.#step('validating', member, decantValidateStaging);
      member.validated = validated;
      this.#warn(member, warnings);
    }
    await control.proceed();
    state.isPublishing = true;
    control.enter('publishing');
    const tables = state.members.map((member) => ({
      table: member.table,
      key: member.key,
      plan: member.plan as LoadPlan,
      result: { ...totalsOf(member), warnings: [] },
    }));
    const published = await decantPublishRelated({ job, ...this.execution.identity, tables });
    const settled = await this.#settle();
    if (settled.includes(undefined))
      control.warn('The rows are published, but cleaning up failed. The next export to each table will finish it.');
    if (settled.includes(null) && !published[0]?.earlier) throw runFailure('OutcomeUnknown', COMMIT_LOST);
    // A file of bad rows is written last, and adds its own warnings.
    return published.map((own, index) => settled[index] ?? own);
  }

  /** Undefined unless the run had already committed. A failure to clean up is left to the next run. */
  async abort(cause: unknown): Promise<PublishedRows[] | undefined> {
    const settled = await this.#settle();
    const wasRefused = cause instanceof ApplicationFailure && cause.nonRetryable;
    const mayHaveCommitted = this.execution.identity.wasReset || (this.state.isPublishing && !wasRefused);
    // The commit records every table's outcome, so one that was aborted answers for all.
    if (settled.includes(null) || !(mayHaveCommitted || settled.some(Boolean))) return undefined;
    if (!settled.includes(undefined)) return settled as PublishedRows[];
    const advice = 'the tables have all their old rows or all their new. Check one before you run the export again';
    throw runFailure('OutcomeUnknown', `The database could not be reached to finish the run. ${NOT_KNOWN}: ${advice}.`);
  }

  conclude(published: PublishedRows[]): ExportAllResult & { earlier?: true } {
    const { state, control } = this;
    const tables = state.members.map((member, index) => {
      const { changes, previousTable, earlier, badRowsFile, warnings = [] } = published[index] as PublishedRows;
      this.#warn(member, warnings);
      if (changes.overridden)
        this.#warn(member, [`Lines overridden by a later one with the same primary key: ${changes.overridden}.`]);
      const totals = earlier ? { ...member.loaded, badRowsFile } : totalsOf(member);
      return { table: member.table, ...totals, ...changes, previousTable, validated: member.validated };
    });
    control.enter('done');
    const { finished, warnings } = control.progress.state;
    const { workflowId } = this.execution.identity.owner;
    return { workflowId, ...finished, tables, warnings, earlier: published[0]?.earlier };
  }

  /** For each table: what it has published, null for nothing, or undefined if it could not be settled. */
  async #settle(): Promise<(PublishedRows | null | undefined)[]> {
    const { members, isPublishing } = this.state;
    // Once a commit may exist, only this step can say what the outcome is.
    const { decantSettleExport } = proxySteps<Steps>(isPublishing ? PUBLISH_RETRY : QUICK_RETRY);
    this.control.enter('cleaning up');
    const settled = [];
    let isAway = false;
    for (const member of members) {
      const run: ExportRun = { ...this.#runOf({ ...member, plan: undefined }), wasReset: undefined };
      const settle = (): Promise<PublishedRows | null> => decantSettleExport(run) as Promise<PublishedRows | null>;
      const outcome = isAway
        ? undefined
        : await CancellationScope.nonCancellable(settle).catch((error: unknown) => {
            // Each further table would take as long to find the same.
            isAway = !((error as Error).cause as ApplicationFailure | undefined)?.nonRetryable;
            return undefined;
          });
      settled.push(outcome);
    }
    return settled;
  }

  #runOf(member: Member): PlannedRun {
    const { plan, firstSplit } = member;
    const job = memberJob(this.job, member);
    return { job, ...this.execution.identity, hasBegun: true, plan: plan as LoadPlan, firstSplit };
  }

  /** A step for one table, whose failure says which. */
  #step<T>(
    phase: 'claiming' | 'planning' | 'validating',
    member: Member,
    work: (run: PlannedRun) => Promise<T>,
  ): Promise<T> {
    return this.control
      .step(phase, () => work(this.#runOf(member)))
      .catch((error: unknown) => {
        const cause = causeOf(error);
        if (!(cause instanceof ApplicationFailure)) throw error;
        const { message, type, nonRetryable, details } = cause;
        const named = new ApplicationFailure(`${member.table}: ${message}`, type, nonRetryable, details);
        throw Object.assign(named, { stack: '' });
      });
  }

  #warn({ table }: Member, warnings: string[]): void {
    this.control.warn(...warnings.map((warning) => `${table}: ${warning}`));
  }
}

function totalsOf({ loaded, plan }: Member): Totals & { badRowsFile?: string } {
  return { ...loaded, badRowsFile: loaded.badRows ? plan?.badRowsFile : undefined };
}
