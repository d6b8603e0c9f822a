import { CancellationScope, ContinueAsNew, continueAsNew, proxyActivities, workflowInfo } from '@temporalio/workflow';
import { rateOfEachSplit } from '../job/control';
import type { ImportJob } from '../job/import-job';
import {
  type Claim,
  type ClaimedRun,
  type FinishedPage,
  type ImportActivities,
  type ImportRun,
  type Page,
  type Probe,
  type Published,
  type StagedFile,
  splitOf,
} from '../job/import-steps';
import type { MergeActivities, Merged } from '../job/merge-steps';
import type { ImportPlan, ImportResult } from '../job/result';
import { abortRun } from './abort-run';
import { BRIEF, causeOf, PATIENT, STUBBORN } from './activity-policies';
import { Controller, type ControlState } from './controller';
import { currentOwner } from './current-owner';
import { nominalTime } from './nominal-time';
import { copySnapshot, validateFiles } from './proof';

const { decantCheckImport, decantPreviewImport, decantClaimDirectory, decantProbeSource } =
  proxyActivities<ImportActivities>(BRIEF);
const { decantFindBoundaries, decantCopySplit, decantTurnPage } = proxyActivities<ImportActivities>(PATIENT);
const { decantMergeIncrement } = proxyActivities<MergeActivities>(PATIENT);
const { decantPublishImport } = proxyActivities<ImportActivities>(STUBBORN);

/** How far an import has come. */
interface Checkpoint {
  claim?: Claim;
  probe?: Probe;
  page?: Page;
  /** Of this page. */
  files: StagedFile[];
  merged?: Merged;
  proof?: Pick<ImportResult, 'validated' | 'snapshot'>;
  control?: ControlState;
}

/** Copies a table or query into a directory or a Hive table, all or nothing, or into HBase. Callers pass only `job`. */
export async function ImportWorkflow(job: ImportJob, checkpoint?: Checkpoint): Promise<ImportResult> {
  // Only the run before this one may say what has been done.
  const state: Checkpoint = (workflowInfo().continuedFromExecutionRunId && checkpoint) || { files: [] };
  const control = new Controller(state.control);
  let run: ImportRun | undefined;
  let published: Published | null | undefined;
  try {
    // A continued run was given the checked job, and a failure to check it again would skip the abort.
    const checked = state.claim ? (job as ImportRun['job']) : await decantCheckImport(job, nominalTime());
    run = { job: checked, owner: currentOwner() };
    control.setDefaultLimits(run.job);
    published = await transfer(run, state, control);
  } catch (error) {
    if (error instanceof ContinueAsNew) throw error;
    published = run && (await abortRun(run, state.claim, control));
    if (!published) throw causeOf(error);
  }
  control.enter('done');
  const { finished, warnings } = control.meter.state;
  const { claim, probe } = state as Required<Checkpoint>;
  return {
    workflowId: workflowInfo().workflowId,
    dir: claim.dir,
    ...finished,
    ...published,
    ...state.proof,
    lastValue: probe.increment?.cursor.lastValue,
    replaced: run?.job.incremental?.mergeKey && state.merged?.replaced,
    addedColumns: probe.shape?.addedColumns,
    columns: probe.columns,
    warnings,
  };
}

/** Probes and plans an import on a worker, and changes nothing. */
export function PreviewImportWorkflow(job: ImportJob): Promise<ImportPlan> {
  return decantPreviewImport(job).catch((error: unknown) => Promise.reject(causeOf(error)));
}

async function transfer(unclaimed: ImportRun, state: Checkpoint, control: Controller): Promise<Published> {
  state.claim ??= await control.step('claiming', () => decantClaimDirectory(unclaimed));
  const run = { ...unclaimed, claim: state.claim };
  state.probe ??= await control.step('probing', () => decantProbeSource(run));
  const { probe } = state;
  state.page ??= await plan(run, probe, control);

  const copy = run.job.source.consistent
    ? await copySnapshot(run, probe, state.page, control)
    : await copyPage(run, probe, state.page, state.files, control).then(() => undefined);

  const { planId, number, conditions } = state.page;
  const finishedPage = copy?.lastPage ?? { planId, number, files: state.files };
  const { splitsDone, splitCount } = control.meter.state;
  if (splitsDone === splitCount) {
    state.proof = { snapshot: copy?.snapshot, validated: await validateFiles(run, probe, finishedPage, control) };
    state.merged = await merge(run, probe, finishedPage, control);
    await control.proceed();
    control.enter('publishing');
    const { columns, shape, increment } = probe;
    return decantPublishImport(run, {
      lastPage: finishedPage,
      columns,
      shape,
      cursor: increment?.cursor,
      merged: state.merged,
    });
  }
  if (state.files.length === conditions.length) {
    state.page = await control.step('copying', () => decantTurnPage(run, finishedPage));
    state.files = [];
  }
  // A cancellation does not reach the next run by itself.
  if (CancellationScope.current().consideredCancelled) await CancellationScope.current().cancelRequested;
  return continueAsNew<typeof ImportWorkflow>(run.job, { ...state, control: control.state });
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
    });
    if (warning) control.meter.warn(warning);
    files.push(file);
    return file;
  });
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
