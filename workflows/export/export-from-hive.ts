import { CancellationScope } from '@temporalio/workflow';
import type { ExportRun } from '../../job/export-steps';
import type { HiveExportActivities, Selection } from '../../job/hive-source';
import type { Controller } from '../control/controller';
import { COPY_RETRY, proxySteps, QUICK_RETRY } from '../control/steps';

const { decantProbeHiveSource, decantDropScratch } = proxySteps<HiveExportActivities>(QUICK_RETRY);
const { decantFillScratch } = proxySteps<HiveExportActivities>(COPY_RETRY);

/** How far the copy of a Hive table has come. */
export interface ScratchState {
  selection?: Selection;
  scratchDir?: string;
}

/** Gives the run with files to read. Those of a Hive table are one snapshot, which every later step shares. */
export async function withFiles(run: ExportRun, state: ScratchState, control: Controller): Promise<ExportRun> {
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

export async function dropScratch(run: ExportRun, { selection }: ScratchState, control: Controller): Promise<void> {
  if (!selection) return;
  await CancellationScope.nonCancellable(() => decantDropScratch({ ...run, wasReset: undefined }, selection)).catch(
    () => {
      control.warn('The scratch table in Hive could not be dropped. The next such export will drop it.');
    },
  );
}
