import { log } from '@temporalio/workflow';
import { rateOfEachSplit } from '../job/control';
import type { PlannedRun } from '../job/export-steps';
import type { ClaimedRun, FinishedPage, Page, Probe, StagedFile } from '../job/import-steps';
import type { ProofActivities, SnapshotCopy, Tally } from '../job/proof';
import { sumTotals } from '../job/result';
import { joinLocks, type TableLock } from '../job/table-locks';
import { COPY_RETRY } from './control/activity-policies';
import type { Controller } from './control/controller';
import { proxySteps } from './control/steps';

const { decantValidateFiles, decantValidateStaging, decantCopySnapshot } = proxySteps<ProofActivities>(COPY_RETRY);

export async function validateFiles(
  run: ClaimedRun,
  probe: Probe,
  lastPage: FinishedPage,
  control: Controller,
): Promise<Tally | undefined> {
  if (!run.job.validate) return undefined;
  return control.step('validating', () =>
    decantValidateFiles(run, probe, lastPage, control.progress.limits.parallelism ?? 1),
  );
}

export async function validateStaging(run: PlannedRun, control: Controller): Promise<Tally | undefined> {
  if (!run.job.validate) return undefined;
  const { validated, warnings } = await control.step('validating', () => decantValidateStaging(run));
  control.meter.warn(...warnings);
  return validated;
}

/** What an import knows of the versions of its tables. It is carried through continue-as-new. */
export interface SourceVersions {
  /** The locks of the finished pages' splits, as one. */
  lock?: TableLock;
  /** Whether the run has started over, to copy all splits in one step whose connections hold the tables throughout. */
  isReadAgain?: boolean;
}

/** True once a page is finished whose splits may have read two versions of a table. Progress then returns to zero. */
export function mustReadAgain(state: SourceVersions, page: Page, files: StagedFile[], control: Controller): boolean {
  const locks = files.flatMap(({ lock }) => lock ?? []);
  if (files.length < page.conditions.length || locks.length === 0) return false;
  state.lock = joinLocks(state.lock ? [state.lock, ...locks] : locks);
  if (state.lock) return false;
  log.warn('reading the source again, since a table may have been replaced between two splits');
  state.isReadAgain = true;
  Object.assign(control.meter.state, { finished: sumTotals([]), splitsDone: 0 });
  return true;
}

/**
 * Runs all the splits as if they were one, so that a pause or a retry takes a new snapshot for all of them.
 * Undefined if the run must first continue as new.
 */
export async function copySnapshot(
  run: ClaimedRun,
  probe: Probe,
  firstPage: Page,
  control: Controller,
): Promise<SnapshotCopy | undefined> {
  const meter = control.meter.state;
  const { splitCount } = meter;
  let copy: SnapshotCopy | undefined;
  meter.splitCount = 1;
  await control.runSplits([0], async () => {
    const { progress } = control;
    const limits = { parallelism: progress.limits.parallelism ?? 1, rowsPerSecond: rateOfEachSplit(progress) };
    copy = await decantCopySnapshot(run, probe, { firstPage, splitCount, ...limits });
    control.meter.warn(...copy.warnings);
    return copy;
  });
  Object.assign(meter, { splitCount, splitsDone: copy ? splitCount : 0 });
  return copy;
}
