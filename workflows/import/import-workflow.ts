import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import { rateOfEachSplit } from '../../job/control';
import type { ImportJob } from '../../job/import-job';
import {
  type Claim,
  type ClaimedRun,
  type FinishedPage,
  type ImportActivities,
  type ImportRun,
  type Page,
  type Probe,
  type PublishedFiles,
  type StagedFile,
  splitOf,
} from '../../job/import-steps';
import type { MergeActivities, Merged } from '../../job/merge-steps';
import type { ImportPlan, ImportResult } from '../../job/result';
import { abortRun } from '../control/abort-run';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, QUICK_RETRY } from '../control/activity-policies';
import { Controller } from '../control/controller';
import { type Continued, Execution, type StarterMemo } from '../control/execution';
import { proxySteps } from '../control/steps';
import { copySnapshot, mustReadAgain, type SourceVersions, validateFiles } from '../proof';

const { decantCheckImport, decantPreviewImport, decantClaimDirectory, decantProbeSource } =
  proxySteps<ImportActivities>(QUICK_RETRY);
const { decantFindBoundaries, decantCopySplit, decantTurnPage } = proxySteps<ImportActivities>(COPY_RETRY);
const { decantMergeIncrement } = proxySteps<MergeActivities>(COPY_RETRY);
const { decantPublishImport } = proxySteps<ImportActivities>(PUBLISH_RETRY);

/** How far an import has come. */
interface Checkpoint extends Continued, SourceVersions {
  claim?: Claim;
  probe?: Probe;
  page?: Page;
  /** Of this page. */
  files: StagedFile[];
  merged?: Merged;
  proof?: Pick<ImportResult, 'validated' | 'snapshot'>;
}

/** Copies a table or query into a directory or a Hive table, all or nothing, or into HBase. Callers pass only `job`. */
export async function ImportWorkflow(job: ImportJob, checkpoint?: Checkpoint): Promise<ImportResult> {
  const execution = new Execution(checkpoint);
  const state = execution.checkpoint ?? { files: [] };
  const control = new Controller(state.control);
  let checked: ImportRun['job'] | undefined;
  let published: PublishedFiles | null | undefined;
  try {
    // A continued run was given the checked job, and a failure to check it again would skip the abort.
    checked = state.claim ? (job as ImportRun['job']) : await decantCheckImport(job, await execution.begin());
    control.setDefaultLimits(checked);
    if (!state.claim) {
      const unclaimed = { job: checked, ...execution.identity };
      state.claim = await control.step('claiming', () => decantClaimDirectory(unclaimed));
      execution.claimedBy(state.claim.owner);
    }
    if (state.claim.unreported) return execution.complete(checked, () => state.claim?.unreported as ImportResult);
    published = await transfer({ job: checked, ...execution.identity, claim: state.claim }, state, control);
  } catch (error) {
    published = checked && (await abortRun({ job: checked, ...execution.identity }, state.claim, control));
    if (!published) return execution.fail(checked, causeOf(error));
  }
  if (!published) return execution.continue(asRecurring(checked as ImportRun['job']), state, control);
  control.enter('done');
  const run = { job: checked as ImportRun['job'], ...execution.identity };
  return execution.complete(checked, () => ({ ...resultOf(run, state, control), ...published }));
}

function resultOf(
  { job, owner }: ImportRun,
  state: Checkpoint,
  control: Controller,
): Omit<ImportResult, keyof PublishedFiles> {
  const { finished, warnings } = control.meter.state;
  const { claim, probe } = state as Required<Checkpoint>;
  return {
    workflowId: owner.workflowId,
    dir: claim.dir,
    ...finished,
    ...state.proof,
    lastValue: probe.increment?.cursor.lastValue,
    replaced: job.incremental?.mergeKey && state.merged?.replaced,
    addedColumns: probe.shape?.addedColumns,
    columns: (workflowInfo().memo?.decant as StarterMemo | undefined)?.omitsColumns ? [] : probe.columns,
    warnings,
  };
}

/** Probes and plans an import on a worker, and changes nothing. */
export function PreviewImportWorkflow(job: ImportJob): Promise<ImportPlan> {
  return decantPreviewImport(job).catch((error: unknown) => Promise.reject(causeOf(error)));
}

/** Undefined if the run must first continue as new. */
async function transfer(run: ClaimedRun, state: Checkpoint, control: Controller): Promise<PublishedFiles | undefined> {
  state.probe ??= await control.step('probing', () => decantProbeSource({ ...run, job: asRecurring(run.job) }));
  const { probe } = state;
  state.page ??= await plan(run, probe, control);

  const copy =
    run.job.source.consistent || state.isReadAgain
      ? await copySnapshot(run, probe, state.page, control)
      : await copyPage(run, probe, state.page, state.files, control).then(() => undefined);

  if (mustReadAgain(state, state.page, state.files, control)) {
    Object.assign(state, { probe: undefined, page: undefined, files: [] });
    return transfer(run, state, control);
  }

  const { planId, number, conditions } = state.page;
  const finishedPage = copy?.lastPage ?? { planId, number, files: state.files };
  const { splitsDone, splitCount } = control.meter.state;
  if (splitsDone === splitCount) {
    state.proof = { snapshot: copy?.snapshot, validated: await validateFiles(run, probe, finishedPage, control) };
    state.merged = await merge(run, probe, finishedPage, control);
    await control.proceed();
    control.enter('publishing');
    const { columns, shape, increment } = probe;
    const result = run.receiptKey ? resultOf(run, state, control) : undefined;
    return decantPublishImport(
      { ...run, result },
      {
        lastPage: finishedPage,
        columns,
        shape,
        cursor: increment?.cursor,
        merged: state.merged,
      },
    );
  }
  if (state.files.length === conditions.length) {
    state.page = await control.step('copying', () => decantTurnPage(run, finishedPage));
    state.files = [];
  }
  // A cancellation does not reach the next run by itself.
  if (CancellationScope.current().consideredCancelled) await CancellationScope.current().cancelRequested;
  return undefined;
}

async function plan(run: ClaimedRun, probe: Probe, control: Controller): Promise<Page> {
  const { firstPage, warnings, ...size } = await control.step('planning', () => decantFindBoundaries(run, probe));
  Object.assign(control.meter.state, size);
  control.meter.warn(...warnings);
  return firstPage;
}

function copyPage(run: ClaimedRun, probe: Probe, page: Page, files: StagedFile[], control: Controller): Promise<void> {
  const done = new Set(files.map(({ split }) => split));
  const pending = page.conditions.map((_, i) => page.firstSplit + i).filter((split) => !done.has(split));
  const shared = splitOf(probe);

  return control.runSplits(pending, async (number) => {
    const { warning, ...file } = await decantCopySplit(run, {
      ...shared,
      number,
      condition: page.conditions[number - page.firstSplit] as string,
      rowsPerSecond: rateOfEachSplit(control.progress),
      watched: page.watched,
    });
    if (warning) control.meter.warn(warning);
    files.push(file);
    return file;
  });
}

/** A Schedule or cron gives every run the same last value, which can then only mean where the first one starts. */
function asRecurring(job: ImportRun['job']): ImportRun['job'] {
  const { cronSchedule, typedSearchAttributes } = workflowInfo();
  const recurs = cronSchedule || typedSearchAttributes.getAll().some(({ key }) => key.name === 'TemporalScheduledById');
  return recurs && job.incremental ? { ...job, incremental: { ...job.incremental, oneOff: false } } : job;
}

async function merge(
  run: ClaimedRun,
  probe: Probe,
  lastPage: FinishedPage,
  control: Controller,
): Promise<Merged | undefined> {
  const hasRowsToMerge = run.job.incremental?.mergeKey && control.meter.state.finished.rows > 0;
  if (!hasRowsToMerge && !probe.shape?.widensFiles) return undefined;
  const source = { columns: probe.columns, isKeyUnique: probe.increment?.isKeyUnique };
  return control.step('merging', () =>
    decantMergeIncrement(run, lastPage, source, control.progress.limits.parallelism ?? 1),
  );
}
