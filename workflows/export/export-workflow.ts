import {
  ApplicationFailure,
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  sleep,
} from '@temporalio/workflow';
import type { Scanned } from '../../job/bad-rows';
import { CONTROL } from '../../job/control';
import type { ErrorCode } from '../../job/errors';
import type { CheckedExportJob, ExportJob } from '../../job/export-job';
import type { ExportPlan, ExportResult, RowChanges } from '../../job/export-result';
import {
  describeParts,
  type ExportActivities,
  type ExportRun,
  type LoadPlan,
  type PartlyPublished,
  type PlannedRun,
  type PublishedRows,
  type ThreadAddress,
} from '../../job/export-steps';
import type { HiveExportActivities, Selection } from '../../job/hive';
import type { ProofActivities, Tally } from '../../job/proof';
import { NOT_KNOWN, ROLLED_BACK } from '../../job/receipts';
import { sumTotals, type Totals } from '../../job/result';
import { Controller } from '../control/controller';
import { type Continued, Execution, throwIfCancelled } from '../control/execution';
import { reportRun } from '../control/report-run';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { timedOut, withTimeLimit } from '../control/time-limit';

const { decantCheckExport, decantPreviewExport, decantClaimTable } = proxySteps<ExportActivities>(QUICK_RETRY);
const { decantRevokeLeave, decantScanExport } = proxySteps<ExportActivities>(QUICK_RETRY);
const { decantPlanExport, decantLoadSplit, decantScreenKeys } = proxySteps<ExportActivities>(COPY_RETRY);
const { decantValidateStaging } = proxySteps<ProofActivities>(COPY_RETRY);
const { decantProbeHiveSource, decantDropScratch } = proxySteps<HiveExportActivities>(QUICK_RETRY);
const { decantFillScratch } = proxySteps<HiveExportActivities>(COPY_RETRY);
const { decantPublishTable } = proxySteps<ExportActivities>(PUBLISH_RETRY);
// Retried here rather than by Temporal, which would not stop at an attempt that may have committed.
const ONCE = { ...COPY_RETRY, retry: { maximumAttempts: 1 } };
const { decantExportDirectly, decantInsertDirectly } = proxySteps<ExportActivities>(ONCE);

export const COMMIT_LOST =
  'The rows were committed, but the server that takes writes now has no record of that, as when a failover loses the ' +
  `last commits. ${NOT_KNOWN}: look there for the input's last row before running the export again.`;

/** Undefined if the run must first continue as new. */
type Outcome = PublishedRows | undefined;
/** What a run turns out to have published when it is settled. */
type Settled = PublishedRows | PartlyPublished | null;

/** How far an export has come. */
interface Checkpoint extends Continued {
  /** False if the account can keep no ledger. */
  claimed?: boolean;
  /** Of an export from Hive: the rows to read, and the folder of the scratch table that holds a copy of them. */
  selection?: Selection;
  scratchDir?: string;
  plan?: LoadPlan;
  /** The splits that are not yet staged. */
  pending: number[];
  validated?: Tally;
  /** From here on a commit may exist. */
  isPublishing?: boolean;
}

/** Loads files into a table, all or nothing. Callers pass only `job`. */
export function ExportWorkflow(job: ExportJob, checkpoint?: Checkpoint): Promise<ExportResult> {
  return reportRun(job, () => withTimeLimit(job, checkpoint, () => runExport(job, checkpoint)));
}

async function runExport(job: ExportJob, checkpoint?: Checkpoint): Promise<ExportResult> {
  const execution = new Execution(checkpoint);
  const state = execution.checkpoint ?? { pending: [] };
  const control = new Controller(state.control);
  let run: ExportRun | undefined;
  let published: PublishedRows | null | undefined;
  try {
    // A continued run has staging to remove, so no step that can fail may come before it knows its job.
    const checked = execution.checkpoint
      ? (job as CheckedExportJob)
      : await decantCheckExport(job, await execution.begin());
    run = { job: checked, ...execution.identity, hasBegun: state.claimed !== undefined };
    control.setDefaultLimits(checked);
    if (state.claimed === undefined) {
      const claim = await control.step('claiming', () => decantClaimTable(run as ExportRun));
      const { hasLedger, owner } = typeof claim === 'boolean' ? { hasLedger: claim } : claim;
      state.claimed = hasLedger;
      if (!hasLedger) execution.identity.receiptKey = undefined;
      run = { job: checked, ...execution.claimedBy(owner), hasBegun: true };
    }
    published = await transfer(run, state, control);
  } catch (error) {
    const cause = causeOf(error);
    if (!run) throw cause;
    await dropScratch(run, state, control);
    if (state.claimed === false) throw run.wasReset ? outcomeUnknown(run) : cause;
    const settled = await abort(run, state, control, cause);
    if (settled && 'total' in settled) return execution.fail(run.job, stoppedPartway(cause, settled));
    published = settled;
    if (!published) return execution.fail(run.job, cause);
  }
  if (!published) return execution.continue(run.job, state, control);
  const { changes, previousTable, earlier, direct, warnings = [] } = published;
  control.warn(...warnings);
  if (changes.overridden)
    control.warn(`Lines overridden by a later one with the same \`destination.key\`: ${changes.overridden}.`);
  control.enter('done');
  const result = { ...resultOf(run, state, control), ...direct, ...changes, previousTable, earlier };
  if (direct) result.publishMethod = 'direct';
  if (earlier) result.badRowsFile = published.badRowsFile;
  return execution.complete(run.job, () => result);
}

function resultOf({ owner }: ExportRun, state: Checkpoint, control: Controller): Omit<ExportResult, keyof RowChanges> {
  const { finished, warnings } = control.progress.state;
  const publishMethod = state.plan?.target.method ?? 'direct';
  const badRowsFile = finished.badRows ? state.plan?.badRowsFile : undefined;
  return {
    workflowId: owner.workflowId,
    ...finished,
    badRowsFile,
    publishMethod,
    validated: state.validated,
    warnings,
  };
}

/** Probes and plans an export on a worker, and changes nothing. */
export function PreviewExportWorkflow(job: ExportJob): Promise<ExportPlan> {
  return withTimeLimit(job, undefined, () => decantPreviewExport(job).catch(throwCause));
}

/** Plans an export on a worker and reads all its input, to find the values that would stop it. It changes nothing. */
export function ScanExportWorkflow(job: ExportJob): Promise<Scanned<ExportPlan>> {
  return withTimeLimit(job, undefined, () => decantScanExport(job).catch(throwCause));
}

async function transfer(run: ExportRun, state: Checkpoint, control: Controller): Promise<Outcome> {
  const reading = await withFiles(run, state, control);
  const published = await (state.claimed
    ? stageAndPublish(reading, state, control)
    : exportWithoutLedger(reading, control));
  if (published) await dropScratch(run, state, control);
  else await throwIfCancelled();
  return published;
}

async function stageAndPublish(unplanned: ExportRun, state: Checkpoint, control: Controller): Promise<Outcome> {
  if (!state.plan) {
    const { plan, warnings } = await control.step('planning', () => decantPlanExport(unplanned));
    state.plan = plan;
    state.pending = Array.from({ length: plan.splitCount }, (_, split) => split);
    control.warn(...warnings);
    const published = plan.triesDirect && (await insertDirectly({ ...unplanned, plan }, state, control));
    if (published) return finish(unplanned, state, control, published);
    control.progress.begin({ splitCount: plan.splitCount, inputBytes: plan.bytes });
  }
  const run: PlannedRun = { ...unplanned, plan: state.plan };
  await control.runSplits(state.pending, async (split) => {
    const totals = await decantLoadSplit(run, split, control.rateOfEachSplit ?? 0);
    state.pending = state.pending.filter((other) => other !== split);
    return totals;
  });
  if (state.pending.length > 0) return undefined;

  if (run.job.badRows?.max) {
    const totals = await control.step('validating', () => decantScreenKeys(run));
    const { state: progress } = control.progress;
    progress.finished = sumTotals([{ ...progress.finished, ...totals }]);
  }
  if (run.job.validate) {
    const { validated, warnings } = await control.step('validating', () => decantValidateStaging(run));
    state.validated = validated;
    control.warn(...warnings);
  }
  await control.proceed();
  state.isPublishing = true;
  control.enter('publishing');
  const publish = (): Promise<PublishedRows> => decantPublishTable({ ...run, result: resultOf(run, state, control) });
  // A pause stops a publish in parts, which loses only the part that it is in.
  const published = await (run.job.destination.commitEvery ? control.step('publishing', publish) : publish());
  return finish(unplanned, state, control, published);
}

/** Undefined if anything interrupts it. The rows are then staged, and their publish finds out whether this committed. */
async function insertDirectly(run: PlannedRun, state: Checkpoint, control: Controller): Promise<Outcome> {
  let published: Outcome;
  control.progress.begin({ splitCount: 1, inputBytes: run.plan.bytes });
  await control.runSplits([0], async () => {
    if (control.rateOfEachSplit) return sumTotals([]);
    state.isPublishing = true;
    published = await decantInsertDirectly({ ...run, result: resultOf(run, state, control) }).catch(
      (error: unknown) => {
        const cause = causeOf(error);
        if (cause instanceof ApplicationFailure && cause.nonRetryable) throw error;
        return undefined;
      },
    );
    return published?.direct ?? sumTotals([]);
  });
  return published;
}

async function finish(
  run: ExportRun,
  state: Checkpoint,
  control: Controller,
  published: PublishedRows,
): Promise<PublishedRows> {
  const settled = await settle(run, state, control).catch(() => {
    control.warn('The rows are published, but cleaning up failed. The next export to this table will finish it.');
    return published;
  });
  if (!published.earlier && (settled === null || 'total' in settled)) throw runFailure('OutcomeUnknown', COMMIT_LOST);
  // The file of bad rows is written last, and adds its own warnings.
  return settled && 'warnings' in settled ? { ...published, warnings: settled.warnings } : published;
}

/** Null unless the run had already committed. A failure to clean up is left to the next run. */
function abort(run: ExportRun, state: Checkpoint, control: Controller, cause: unknown): Promise<Settled> {
  // A refusal says nothing of an earlier part, or of an insert without staging whose reply was lost.
  const commitsEarlier = run.job.destination.commitEvery || state.plan?.triesDirect;
  const wasRefused = cause instanceof ApplicationFailure && cause.nonRetryable && !commitsEarlier;
  const mayHaveCommitted = run.wasReset || (state.isPublishing && !wasRefused);
  return settle(run, state, control).catch(() => (mayHaveCommitted ? Promise.reject(outcomeUnknown(run)) : null));
}

/** A cancelled run fails too, since Temporal's "cancelled" can carry no count, and says that nothing has changed. */
function stoppedPartway(cause: unknown, parts: PartlyPublished): ApplicationFailure {
  const isCancelled = CancellationScope.current().consideredCancelled;
  const own = cause instanceof ApplicationFailure ? cause : timedOut();
  let reason = own?.message ?? (isCancelled ? 'The run was cancelled.' : 'The workers kept stopping.');
  if (own?.type === 'Superseded') reason = 'This run no longer has the destination.';
  const error = ApplicationFailure.create({
    message: `${reason.replace(/\.?$/, '.')} ${describeParts(parts)}`,
    type: own?.type ?? ('PartlyPublished' satisfies ErrorCode),
    nonRetryable: isCancelled || own?.nonRetryable === true,
    details: [{ ...(own?.details?.[0] as object), published: parts }],
  });
  error.stack = '';
  return error;
}

function settle(run: ExportRun, state: Checkpoint, control: Controller): Promise<Settled> {
  // Once a commit may exist, only this step can say what the outcome is.
  const { decantSettleExport } = proxySteps<ExportActivities>(state.isPublishing ? PUBLISH_RETRY : QUICK_RETRY);
  control.enter('cleaning up');
  return CancellationScope.nonCancellable(() => decantSettleExport({ ...run, wasReset: undefined }));
}

/** Gives the run with files to read. Those of a Hive table are one snapshot, which every later step shares. */
async function withFiles(run: ExportRun, state: Checkpoint, control: Controller): Promise<ExportRun> {
  if (!run.job.source.hive) return run;
  if (state.scratchDir === undefined) {
    const { selection, warnings } = await control.step('planning', () => decantProbeHiveSource(run));
    state.selection = selection;
    const filled = await control.step('planning', () => decantFillScratch(run, selection));
    state.scratchDir = filled.dir;
    control.warn(...warnings, ...filled.warnings);
  }
  return { ...run, scratchDir: state.scratchDir };
}

async function dropScratch(run: ExportRun, { selection }: Checkpoint, control: Controller): Promise<void> {
  if (!selection) return;
  const drop = (): Promise<void> => decantDropScratch({ ...run, wasReset: undefined }, selection);
  await CancellationScope.nonCancellable(drop).catch(() => {
    control.warn('The scratch table in Hive could not be dropped. The next such export will drop it.');
  });
}

const askPermitSignal = defineSignal<[attempt: number, thread: ThreadAddress]>(CONTROL.askPermit);
const hasPermitQuery = defineQuery<boolean, [attempt: number]>(CONTROL.hasPermit);
const returnPermitSignal = defineSignal<[attempt: number]>(CONTROL.returnPermit);
const permitUpdate = defineUpdate<void, [attempt: number, thread: ThreadAddress]>(CONTROL.permitUpdate);

const MAX_FAILURES = 10;
const LONGEST_WAIT_MS = 30_000;

/**
 * Runs an export that has no ledger. With nothing in the database to say whether an attempt has committed, each asks
 * this workflow for a permit first, and none follows one that got it.
 */
async function exportWithoutLedger(run: ExportRun, control: Controller): Promise<Outcome> {
  let attempt = 0;
  let running: CancellationScope | undefined;
  let committer: ThreadAddress | undefined;
  let published: PublishedRows | undefined;
  let explained: ApplicationFailure | undefined;

  const mayHavePermit = (asking: number): boolean =>
    !committer && asking === attempt && running?.consideredCancelled === false;
  function grantPermit(asking: number, thread: ThreadAddress): void {
    if (!mayHavePermit(asking)) return;
    committer = thread;
    control.enter('publishing');
  }
  function withdrawPermit(holder: number): void {
    if (holder !== attempt) return;
    committer = undefined;
    control.enter('copying');
  }
  const description = 'For the export itself.';
  // A signal and a query rather than an Update, which a server may have switched off.
  setHandler(askPermitSignal, grantPermit, { description });
  // An attempt that the workflow already counts as lost cannot give its permit back.
  setHandler(returnPermitSignal, (holder) => running && withdrawPermit(holder), { description });
  setHandler(hasPermitQuery, (asking) => committer !== undefined && asking === attempt && running !== undefined, {
    description,
  });
  setHandler(permitUpdate, grantPermit, {
    description,
    validator: (asking, _) => {
      if (!mayHavePermit(asking)) throw new Error('The attempt is over');
    },
  });

  async function tryUntilPermitted(): Promise<Totals> {
    for (let failures = 0; ; failures++) {
      try {
        running = CancellationScope.current();
        const result = await decantExportDirectly(run, ++attempt, control.rateOfEachSplit ?? 0);
        published = result;
        return result;
      } catch (error) {
        running = undefined;
        const cause = causeOf(error);
        if (cause instanceof ApplicationFailure && cause.type === 'OutcomeUnknown') explained = cause;
        if (committer && cause instanceof ApplicationFailure && cause.message.endsWith(`${ROLLED_BACK}.`)) {
          withdrawPermit(attempt);
        }
        if (committer) return { rows: 0, bytes: 0, altered: {} };
        if (failures + 1 === MAX_FAILURES || (cause instanceof ApplicationFailure && cause.nonRetryable)) throw error;
      }
      await sleep(Math.min(LONGEST_WAIT_MS, 1000 * 2 ** failures));
    }
  }

  control.progress.begin({ splitCount: 1 });
  await control.runSplits([0], tryUntilPermitted).catch((error: unknown) => {
    // Past the commit point, a cancel comes too late.
    if (!committer) throw error;
  });
  if (published || !committer) return published;
  // A frozen attempt could otherwise wake and commit after the user has looked, found nothing and run again.
  const thread = committer;
  await CancellationScope.nonCancellable(() => decantRevokeLeave(run, thread)).catch(() => undefined);
  throw explained ?? outcomeUnknown(run);
}

function outcomeUnknown({ job: { destination }, wasReset }: ExportRun): ApplicationFailure {
  if (destination.commitEvery) {
    const advice = 'some parts may be published. Give the same export again: it goes on after them';
    return runFailure('OutcomeUnknown', `The ledger could not be read. ${NOT_KNOWN}: ${advice}.`);
  }
  const cause = wasReset ? 'The workflow was reset to the middle of a run' : 'Contact was lost during the commit';
  const message = destination.procedure
    ? `The export was interrupted once its calls may have taken effect, and they are not repeated. ${NOT_KNOWN}: check what ${destination.procedure} wrote before running it again.`
    : `${cause}. ${NOT_KNOWN}: either every row arrived or none did. Look for ` +
      `one of the input's rows in ${destination.table} before running the export again.`;
  return runFailure('OutcomeUnknown', message);
}
