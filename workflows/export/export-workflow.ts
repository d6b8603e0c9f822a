import { ApplicationFailure, CancellationScope } from '@temporalio/workflow';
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
} from '../../job/export-steps';
import type { HiveExportActivities, Selection } from '../../job/hive';
import type { ProofActivities, Tally } from '../../job/proof';
import { NOT_KNOWN } from '../../job/receipts';
import { Controller } from '../control/controller';
import { type Continued, Execution, throwIfCancelled } from '../control/execution';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { exportWithoutLedger, outcomeUnknown } from './export-directly';

const { decantCheckExport, decantPreviewExport, decantClaimTable } = proxySteps<ExportActivities>(QUICK_RETRY);
const { decantPlanExport, decantLoadSplit } = proxySteps<ExportActivities>(COPY_RETRY);
const { decantValidateStaging } = proxySteps<ProofActivities>(COPY_RETRY);
const { decantProbeHiveSource, decantDropScratch } = proxySteps<HiveExportActivities>(QUICK_RETRY);
const { decantFillScratch } = proxySteps<HiveExportActivities>(COPY_RETRY);
const { decantPublishTable } = proxySteps<ExportActivities>(PUBLISH_RETRY);

const COMMIT_LOST =
  'The rows were committed, but the server that takes writes now has no record of that, as when a failover loses the ' +
  `last commits. ${NOT_KNOWN}: look there for the input's last row before running the export again.`;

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
export async function ExportWorkflow(job: ExportJob, checkpoint?: Checkpoint): Promise<ExportResult> {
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
  const { changes, previousTable, earlier, warnings = [] } = published;
  control.warn(...warnings);
  if (changes.overridden)
    control.warn(`Lines overridden by a later one with the same \`destination.key\`: ${changes.overridden}.`);
  control.enter('done');
  const result = { ...resultOf(run, state, control), ...changes, previousTable, earlier };
  return execution.complete(run.job, () => result);
}

function resultOf({ owner }: ExportRun, state: Checkpoint, control: Controller): Omit<ExportResult, keyof RowChanges> {
  const { finished, warnings } = control.progress.state;
  const publishMethod = state.plan?.target.method ?? 'direct';
  return { workflowId: owner.workflowId, ...finished, publishMethod, validated: state.validated, warnings };
}

/** Probes and plans an export on a worker, and changes nothing. */
export function PreviewExportWorkflow(job: ExportJob): Promise<ExportPlan> {
  return decantPreviewExport(job).catch(throwCause);
}

/** Undefined if the run must first continue as new. */
async function transfer(run: ExportRun, state: Checkpoint, control: Controller): Promise<PublishedRows | undefined> {
  const reading = await withFiles(run, state, control);
  const published = await (state.claimed
    ? stageAndPublish(reading, state, control)
    : exportWithoutLedger(reading, control));
  if (published) {
    await dropScratch(run, state, control);
    return published;
  }
  await throwIfCancelled();
  return undefined;
}

async function stageAndPublish(
  unplanned: ExportRun,
  state: Checkpoint,
  control: Controller,
): Promise<PublishedRows | undefined> {
  if (!state.plan) {
    const { plan, warnings } = await control.step('planning', () => decantPlanExport(unplanned));
    state.plan = plan;
    state.pending = Array.from({ length: plan.splitCount }, (_, split) => split);
    control.progress.begin({ splitCount: plan.splitCount, inputBytes: plan.bytes });
    control.warn(...warnings);
  }
  const run: PlannedRun = { ...unplanned, plan: state.plan };
  await control.runSplits(state.pending, async (split) => {
    const totals = await decantLoadSplit(run, split, control.rateOfEachSplit ?? 0);
    state.pending = state.pending.filter((other) => other !== split);
    return totals;
  });
  if (state.pending.length > 0) return undefined;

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
  const settled = await settle(unplanned, state, control).catch(() => {
    control.warn('The rows are published, but cleaning up failed. The next export to this table will finish it.');
    return published;
  });
  if (!published.earlier && (settled === null || 'total' in settled)) throw runFailure('OutcomeUnknown', COMMIT_LOST);
  return published;
}

/** Null unless the run had already committed. A failure to clean up is left to the next run. */
function abort(
  run: ExportRun,
  state: Checkpoint,
  control: Controller,
  cause: unknown,
): Promise<PublishedRows | PartlyPublished | null> {
  const wasRefused = cause instanceof ApplicationFailure && cause.nonRetryable && !run.job.destination.commitEvery;
  const mayHaveCommitted = run.wasReset || (state.isPublishing && !wasRefused);
  return settle(run, state, control).catch(() => (mayHaveCommitted ? Promise.reject(outcomeUnknown(run)) : null));
}

/** A cancelled run fails too, since Temporal's "cancelled" can carry no count, and says that nothing has changed. */
function stoppedPartway(cause: unknown, parts: PartlyPublished): ApplicationFailure {
  const isCancelled = CancellationScope.current().consideredCancelled;
  const own = cause instanceof ApplicationFailure ? cause : undefined;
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

function settle(
  run: ExportRun,
  state: Checkpoint,
  control: Controller,
): Promise<PublishedRows | PartlyPublished | null> {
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
  await CancellationScope.nonCancellable(() => decantDropScratch({ ...run, wasReset: undefined }, selection)).catch(
    () => {
      control.warn('The scratch table in Hive could not be dropped. The next such export will drop it.');
    },
  );
}
