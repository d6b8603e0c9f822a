// For a small table, a round trip to Temporal takes longer than the step that it brings. So the claim goes straight on
// to the steps after it, and the workflow takes their results in place of calling them. Nothing here publishes.

import type { Throttle } from '../../job/control';
import { DecantError } from '../../job/errors';
import { type ClaimedRun, type HeadStart, type Probe, type StagedFile, splitOf } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Access } from '../../lake/access';
import { copySplit, writeSplitFile } from './copy-split';
import { findBoundaries, probe } from './plan';

/** So little needs no thread of its own. */
const SMALL_BYTES = 2 ** 20;
/** Statistics can be wrong, and a split can have to wait. Only a step of its own shows progress and can be throttled. */
const COPY_MS = 2000;

/** Gives the results of the steps that it finished. It leaves a passing fault to that step's own attempts. */
export async function takeHeadStart(
  access: Access,
  run: ClaimedRun,
  { parallelism = 1, rowsPerSecond }: Throttle,
  signal: AbortSignal,
): Promise<HeadStart> {
  const { job, claim } = run;
  // Any other probe may scan the source, or wait for its writers.
  if (job.source.table === undefined || job.source.where !== undefined || job.incremental) return {};
  const done: HeadStart = {};
  try {
    const found = await probe(access, job, signal, claim);
    done.probe = found;
    if (!isSmall(found) || rowsPerSecond || job.source.consistent || job.split.boundaryQuery) return done;
    await withinTime(signal, async (stop) => {
      done.boundaries = await findBoundaries(access, run, found, stop);
      const { conditions, watched, needsSnapshot } = done.boundaries.firstPage;
      if (needsSnapshot || done.boundaries.splitCount > parallelism) return;
      const copy = (condition: string, stopSplit: AbortSignal, number: number): Promise<StagedFile> =>
        copySplit(access, writeSplitFile, run, { ...splitOf(found), watched, number, condition }, stopSplit);
      // All or none, since the table could be replaced in the gap between these splits and any later ones.
      done.files = await mapConcurrent(conditions, copy, { limit: parallelism, signal: stop });
    });
  } catch (error) {
    if (signal.aborted || (error instanceof DecantError && !error.retryable)) throw error;
  }
  return done;
}

/** Zero rows is also what a database with no statistics says. */
function isSmall({ estimatedRows, estimatedRowBytes }: Probe): boolean {
  return estimatedRows > 0 && estimatedRows * estimatedRowBytes <= SMALL_BYTES;
}

async function withinTime(signal: AbortSignal, work: (stop: AbortSignal) => Promise<void>): Promise<void> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), COPY_MS);
  try {
    await work(AbortSignal.any([signal, late.signal]));
  } catch (error) {
    if (signal.aborted || !late.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
  }
}
