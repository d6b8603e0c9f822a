// The workflows that claim a destination, stage files and publish them: an import, and a merge of two directories.

import { ApplicationFailure, CancellationScope, log, workflowInfo } from '@temporalio/workflow';
import { type ErrorCode, messageOf, tooManyBadRows } from '../../job/errors';
import type { CheckedImportJob, ImportJob } from '../../job/import-job';
import {
  type Claim,
  type ClaimedRun,
  type DirectoryJob,
  type FinishedPage,
  type HeadStart,
  type ImportActivities,
  type ImportRun,
  type Page,
  type Probe,
  type PublishedFiles,
  type StagedFile,
  type StagedKeys,
  splitOf,
} from '../../job/import-steps';
import type { CheckedMergeJob, MergeActivities, Merged, MergeJob, MergePlan, MergeResult } from '../../job/merge-job';
import { type MirrorActivities, mirrorJob, type StagedChanges } from '../../job/mirror';
import type { RunIdentity } from '../../job/owner';
import type { ProofActivities, Tally } from '../../job/proof';
import { NOT_KNOWN } from '../../job/receipts';
import { type ImportPlan, type ImportResult, sumTotals, type Totals } from '../../job/result';
import { joinLocks, type TableLock } from '../../job/table-locks';
import { Controller } from '../control/controller';
import { type Continued, Execution, type StarterMemo, throwIfCancelled } from '../control/execution';
import { reportRun } from '../control/report-run';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';

const { decantCheckImport, decantPreviewImport, decantClaimDirectory, decantProbeSource } =
  proxySteps<ImportActivities>(QUICK_RETRY);
const { decantFindBoundaries, decantCopySplit, decantStageKeys, decantTurnPage } =
  proxySteps<ImportActivities>(COPY_RETRY);
const { decantCopySnapshot, decantValidateFiles } = proxySteps<ProofActivities>(COPY_RETRY);
const { decantStageChanges } = proxySteps<MirrorActivities>(COPY_RETRY);
const { decantPublishImport } = proxySteps<ImportActivities>(PUBLISH_RETRY);
const { decantCheckMerge, decantPreviewMerge } = proxySteps<MergeActivities>(QUICK_RETRY);
const { decantMergeIncrement, decantMergeDirectories } = proxySteps<MergeActivities>(COPY_RETRY);
const { decantPublishMerge } = proxySteps<MergeActivities>(PUBLISH_RETRY);

/** So many times a mirror's run copies a table that keeps changing in ways that the log cannot tell. */
const MAX_COPIES = 3;

interface ClaimState {
  claim?: Claim;
  /** From here on a commit may exist. */
  isPublishing?: boolean;
}

/** How far an import has come. */
interface Checkpoint extends Continued, ClaimState {
  probe?: Probe;
  /** Until the first page is copied. */
  headStart?: HeadStart;
  /** Of the whole plan. */
  splitCount: number;
  page?: Page;
  /** Of this page. */
  files: StagedFile[];
  /** Of every split that is copied. */
  totals: Totals;
  /** When the finished pages' splits held their tables, joined into one. */
  lock?: TableLock;
  /** Whether the run has started over, to copy all splits in one step whose connections hold the tables throughout. */
  isReadAgain?: boolean;
  /** Why the run has had to read its whole source after all, each time. */
  stale?: string[];
  /** What a mirror's last read of the log staged. */
  changes?: StagedChanges;
  merged?: Merged;
  proof?: Pick<ImportResult, 'validated' | 'snapshot'>;
}

type Planned = Checkpoint & { probe: Probe; page: Page };

/** The last page, once every split is copied. Splits that may have read two versions of a table must be read again. */
type CopyOutcome = FinishedPage | 'continue as new' | 'read again';

/** Copies a table or query into a directory, Hive or Iceberg, all or nothing, or into HBase. Callers pass only `job`. */
export function ImportWorkflow(job: ImportJob, checkpoint?: Checkpoint): Promise<ImportResult> {
  return reportRun(job, () => withTimeLimit(job, checkpoint, () => runImport(job, checkpoint)));
}

async function runImport(job: ImportJob, checkpoint?: Checkpoint): Promise<ImportResult> {
  const execution = new Execution(checkpoint);
  // Older checkpoints have these two only in their progress.
  const { splitCount = 0, finished: totals = sumTotals([]) } = execution.checkpoint?.control?.meter ?? {};
  const state: Checkpoint = { files: [], splitCount, totals, ...execution.checkpoint };
  const control = new Controller(state.control);
  let checked: CheckedImportJob | undefined;
  let published: PublishedFiles | null | undefined;
  try {
    // A continued run was given the checked job, and a failure to check it again would skip the abort.
    checked = state.claim ? (job as CheckedImportJob) : await decantCheckImport(job, await execution.begin());
    control.setDefaultLimits(checked);
    if (!state.claim) {
      const unclaimed = { job: checked, ...execution.identity };
      const { headStart, ...claim } = await control.step('claiming', () =>
        decantClaimDirectory(unclaimed, control.state.limits),
      );
      Object.assign(state, { claim, headStart, probe: headStart?.probe });
      execution.claimedBy(claim.owner);
    }
    if (state.claim?.unreported) return execution.complete(checked, () => state.claim?.unreported as ImportResult);
    const { sharedLog } = starterMemo();
    published = await transfer(
      { job: checked, ...execution.identity, claim: state.claim as Claim, sharedLog },
      state,
      control,
    );
  } catch (error) {
    published = checked && (await abortRun({ job: checked, ...execution.identity }, state, control));
    if (!published) return execution.fail(checked, causeOf(error));
  }
  if (!published) return execution.continue(asRecurring(checked as CheckedImportJob), state, control);
  control.enter('done');
  const run = { job: checked as CheckedImportJob, ...execution.identity };
  const { held, ...files } = published;
  return execution.complete(checked, () => ({ ...resultOf(run, state, control, held), ...files }));
}

function starterMemo(): StarterMemo {
  return workflowInfo().memo?.decant ?? {};
}

function resultOf(
  { job, owner }: ImportRun,
  state: Checkpoint,
  control: Controller,
  held?: PublishedFiles['held'],
): Omit<ImportResult, keyof PublishedFiles> {
  const { claim, probe, changes } = state as Required<Checkpoint>;
  const position = changes?.cursor?.log?.printed;
  return {
    workflowId: owner.workflowId,
    dir: claim.dir,
    ...state.totals,
    ...state.proof,
    lastValue: probe.increment?.cursor.lastValue,
    replaced: (job.incremental?.mergeKey ?? probe.mirror) && state.merged?.replaced,
    removed: probe.increment?.keys && (state.merged?.removed ?? 0),
    mirror:
      position === undefined
        ? undefined
        : { position, deleted: changes.deleted, copiedBecause: probe.mirror?.reason, held },
    addedColumns: probe.shape?.addedColumns,
    columns: starterMemo().omitsColumns ? [] : probe.columns,
    warnings: control.progress.state.warnings,
  };
}

/** Probes and plans an import on a worker, and changes nothing. */
export function PreviewImportWorkflow(job: ImportJob): Promise<ImportPlan> {
  return withTimeLimit(job, undefined, () => decantPreviewImport(job).catch(throwCause));
}

/** Undefined if the run must first continue as new. */
async function transfer(
  asked: ClaimedRun,
  state: Checkpoint,
  control: Controller,
): Promise<PublishedFiles | undefined> {
  const probing = { ...asked, job: asRecurring(asked.job), stale: state.stale?.at(-1) };
  state.probe ??= await control.step('probing', () => decantProbeSource(probing));
  const { mirror } = state.probe;
  const run = mirror ? { ...asked, job: mirrorJob(asked.job, mirror) } : asked;
  state.page ??= await plan(run, state.probe, state, control);
  const copy = run.job.source.consistent || state.isReadAgain || state.page.needsSnapshot ? copySnapshot : copyPage;
  let outcome = await copy(run, state as Planned, control);
  state.headStart = undefined;
  if (outcome === 'read again') {
    log.warn('reading the source again, since a table may have been replaced between two splits');
    state.isReadAgain = true;
  } else if (mirror && outcome !== 'continue as new') outcome = await catchUp(run, outcome, state as Planned, control);
  if (typeof outcome === 'object') outcome = await mergeStaged(run, outcome, state as Planned, control);
  if (outcome === 'read again') {
    Object.assign(state, { probe: undefined, page: undefined, lock: undefined, files: [], totals: sumTotals([]) });
    control.progress.begin({ splitCount: state.splitCount });
    return transfer(asked, state, control);
  }
  if (outcome !== 'continue as new') return publish(run, outcome, state as Planned, control);
  await throwIfCancelled();
  return undefined;
}

/** Stages a mirror's changes from the log, after any splits. */
async function catchUp(run: ClaimedRun, page: FinishedPage, state: Planned, control: Controller): Promise<CopyOutcome> {
  const number = state.splitCount;
  const stage = (): Promise<StagedChanges> =>
    decantStageChanges(run, state.probe, { number, rowsPerSecond: control.rateOfEachSplit });
  const changes = await control.step('copying', () => control.progress.measure(number, stage, 0));
  if (changes.stale === undefined) {
    state.changes = changes;
    state.totals = sumTotals([state.totals, changes]);
    return { ...page, files: [...page.files, ...changes.files] };
  }
  state.stale = [...(state.stale ?? []), changes.stale];
  if (state.stale.length <= MAX_COPIES) return 'read again';
  const message = `${run.job.source.table} was copied ${MAX_COPIES} times or more, and each copy was out of date at its end, the last because ${changes.stale}. Run the job again once that has stopped.`;
  throw runFailure('SourceChanged', message);
}

async function plan(run: ClaimedRun, probe: Probe, state: Checkpoint, control: Controller): Promise<Page> {
  if (probe.mirror?.copies === false) return { planId: 'none', number: 0, firstSplit: 0, conditions: [] };
  const { firstPage, warnings, ...size } =
    state.headStart?.boundaries ?? (await control.step('planning', () => decantFindBoundaries(run, probe)));
  state.splitCount = size.splitCount;
  control.progress.begin(size);
  control.warn(...warnings);
  return firstPage;
}

async function copyPage(run: ClaimedRun, state: Planned, control: Controller): Promise<CopyOutcome> {
  const { page, files } = state;
  const { planId, number, firstSplit, conditions, watched } = page;
  const done = new Set(files.map(({ split }) => split));
  const pending = conditions.map((_, i) => firstSplit + i).filter((split) => !done.has(split));
  const shared = splitOf(state.probe);

  const copy = (split: number): StagedFile | Promise<StagedFile> =>
    state.headStart?.files?.[split] ??
    decantCopySplit(run, {
      ...shared,
      number: split,
      condition: conditions[split - firstSplit] as string,
      rowsPerSecond: control.rateOfEachSplit,
      badRowsBefore: state.totals.badRows,
      watched,
    });

  await control.runSplits(pending, async (split) => {
    const { warning, ...file } = await copy(split);
    if (warning) control.warn(warning);
    const totals = sumTotals([state.totals, file]);
    // Splits that run at the same time know nothing of each other's.
    const max = run.job.badRows?.max ?? 0;
    if ((totals.badRows ?? 0) > max) throw runFailure('BadValue', tooManyBadRows(max));
    files.push(file);
    state.totals = totals;
    return file;
  });
  if (files.length < conditions.length) return 'continue as new';

  const locks = files.flatMap(({ lock }) => lock ?? []);
  if (locks.length > 0) {
    state.lock = joinLocks(state.lock ? [state.lock, ...locks] : locks);
    if (!state.lock) return 'read again';
  }
  const finished = { planId, number, files };
  if (firstSplit + conditions.length === state.splitCount) return finished;
  state.page = await control.step('copying', () => decantTurnPage(run, finished));
  state.files = [];
  return 'continue as new';
}

/** Copies all the splits in one step, so that a pause or a retry takes a new snapshot for all of them. */
async function copySnapshot(run: ClaimedRun, state: Planned, control: Controller): Promise<CopyOutcome> {
  const { probe, page: firstPage, splitCount } = state;
  let outcome: CopyOutcome = 'continue as new';
  async function copyAll(): Promise<Totals> {
    const { parallelism, rateOfEachSplit: rowsPerSecond } = control;
    const copy = await decantCopySnapshot(run, probe, { firstPage, splitCount, parallelism, rowsPerSecond });
    control.warn(...copy.warnings);
    state.totals = sumTotals([copy]);
    state.proof = { snapshot: copy.snapshot };
    outcome = copy.lastPage;
    return copy;
  }
  await control.runSplits([0], copyAll, splitCount);
  return outcome;
}

/** Validates, reads the source's keys and merges, where the job needs that. */
async function mergeStaged(
  run: ClaimedRun,
  copied: FinishedPage,
  state: Planned,
  control: Controller,
): Promise<CopyOutcome> {
  const { probe, changes, splitCount: number } = state;
  const { columns, shape, increment } = probe;
  if (run.job.validate) {
    const validate = (): Promise<Tally> => decantValidateFiles(run, probe, copied, control.parallelism);
    state.proof = { ...state.proof, validated: await control.step('validating', validate) };
  }
  const stageKeys = (): Promise<StagedKeys> =>
    decantStageKeys(run, probe, { number, rowsPerSecond: control.rateOfEachSplit });
  const keys = increment?.keys && (await control.step('copying', () => control.progress.measure(number, stageKeys, 0)));
  const lastPage = keys ? { ...copied, files: [...copied.files, ...keys.files] } : copied;
  if (
    (run.job.incremental?.mergeKey && state.totals.rows > 0) ||
    (changes ?? keys)?.files.length ||
    shape?.widensFiles
  ) {
    const source = { columns, isKeyUnique: isKeyUnique(state), shape };
    state.merged = await control.step('merging', () =>
      decantMergeIncrement(run, lastPage, source, control.parallelism),
    );
  }
  if (!state.merged?.lacking) return lastPage;
  // A run from the beginning has passed no row, and so this happens once at most.
  state.stale = ['The source has older rows that the destination lacks'];
  return 'read again';
}

function isKeyUnique({ probe: { mirror, increment }, changes }: Planned): boolean | undefined {
  return mirror ? !(mirror.copies && changes?.files.length) : increment?.isKeyUnique;
}

async function publish(
  run: ClaimedRun,
  lastPage: FinishedPage,
  state: Planned,
  control: Controller,
): Promise<PublishedFiles> {
  const { probe, changes, merged } = state;
  const { columns, shape, increment } = probe;
  await control.proceed();
  state.isPublishing = true;
  control.enter('publishing');
  const result = run.receiptKey ? resultOf(run, state, control) : undefined;
  const publication = {
    lastPage,
    columns,
    shape,
    cursor: (changes ?? increment)?.cursor,
    merged,
    isKeyUnique: isKeyUnique(state),
  };
  return decantPublishImport({ ...run, result }, publication);
}

/** A Schedule or cron gives every run the same last value, which can then only mean where the first one starts. */
function asRecurring(job: CheckedImportJob): CheckedImportJob {
  const { cronSchedule, typedSearchAttributes } = workflowInfo();
  const recurs = cronSchedule || typedSearchAttributes.getAll().some(({ key }) => key.name === 'TemporalScheduledById');
  return recurs && job.incremental ? { ...job, incremental: { ...job.incremental, oneOff: false } } : job;
}

interface MergeState extends ClaimState {
  merged?: Merged;
}

/** Lays one directory's rows over another's, and publishes the outcome as a third, all or nothing. */
export function MergeWorkflow(job: MergeJob): Promise<MergeResult> {
  return reportRun(job, () => withTimeLimit(job, undefined, () => runMerge(job)));
}

async function runMerge(job: MergeJob): Promise<MergeResult> {
  const execution = new Execution();
  const control = new Controller();
  const state: MergeState = {};
  let checked: CheckedMergeJob | undefined;
  try {
    await execution.begin();
    checked = await decantCheckMerge(job);
    control.setDefaultLimits(checked);
    const unclaimed = { job: checked, ...execution.identity };
    state.claim = await control.step('claiming', () => decantClaimDirectory(unclaimed));
    const run = { job: checked, ...execution.claimedBy(state.claim.owner), claim: state.claim };
    if (state.claim.unreported) return execution.complete(checked, () => state.claim?.unreported as MergeResult);
    await merge(run, state, control);
  } catch (error) {
    const published = checked && (await abortRun({ job: checked, ...execution.identity }, state, control));
    if (!published) return execution.fail(checked, causeOf(error));
  }
  control.enter('done');
  return execution.complete(checked, () => mergeResultOf(execution.identity, state, control));
}

function mergeResultOf({ owner: { workflowId } }: RunIdentity, state: MergeState, control: Controller): MergeResult {
  const { attempt: _, ...counts } = state.merged as Merged;
  const { dir } = state.claim as Claim;
  return { workflowId, dir, ...counts, altered: {}, warnings: control.progress.state.warnings };
}

/** Says on a worker what a merge would do, and changes nothing. */
export function PreviewMergeWorkflow(job: MergeJob): Promise<MergePlan> {
  return withTimeLimit(job, undefined, () => decantPreviewMerge(job).catch(throwCause));
}

async function merge(run: ClaimedRun<CheckedMergeJob>, state: MergeState, control: Controller): Promise<void> {
  state.merged = await control.step('merging', () => decantMergeDirectories(run, control.parallelism));
  await control.proceed();
  state.isPublishing = true;
  control.enter('publishing');
  await decantPublishMerge({ ...run, result: mergeResultOf(run, state, control) }, state.merged);
}

/** Gives up the claim to a destination. Null unless the run had already committed. A failure to clean up is left to the next run. */
function abortRun(
  { job, owner, receiptKey, wasReset }: ImportRun<DirectoryJob>,
  { claim, isPublishing }: ClaimState,
  control: Controller,
): Promise<PublishedFiles | null> {
  // Once a commit may exist, only the abort can say what the outcome is.
  const { decantAbortImport } = proxySteps<ImportActivities>(isPublishing ? PUBLISH_RETRY : QUICK_RETRY);
  control.enter('cleaning up');
  return CancellationScope.nonCancellable(() =>
    decantAbortImport({ job, owner, receiptKey }, claim).catch((error: unknown) => {
      if (!claim || !(isPublishing || wasReset)) return null;
      const cause = causeOf(error);
      const code = cause instanceof ApplicationFailure && cause.nonRetryable ? cause.type : 'OutcomeUnknown';
      const message = `${messageOf(cause)} ${NOT_KNOWN}: the rows may be committed, and the next run into ${claim.dir} then finishes publishing them.`;
      throw runFailure(code as ErrorCode, message);
    }),
  );
}
