import { randomUUID } from 'node:crypto';
import type { ClaimedRun, Split, StagedFile } from '../../job/import-steps';
import { destinationOf, openTarget } from '../../lake/registry';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { sourceDatabase } from './source';

/** Each attempt writes a file of its own, and the workflow records the winner's, so a stale one publishes nothing. */
export async function copySplit(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  split: Split,
  signal: AbortSignal,
): Promise<StagedFile> {
  const database = sourceDatabase(access, job);
  const { journal, store, location, hadoop } = await openTarget(access, job, claim);
  const name = `${Number(split.number)}-${randomUUID()}`;
  const file = { ...location, path: `${journal.workFolder(claim.number).staged}/${name}` };
  const destinationLogin = destinationOf(job).loginForSplits?.(access);
  const task = { job, split, login: database.login, file, hadoop, destinationLogin };

  const progress = new SharedProgress();
  progress.rowsPerSecond = split.rowsPerSecond ?? 0;
  const running = { number: split.number, direction: 'import', database, backOff: job.backOff, progress } as const;
  try {
    const written = await runSplit(access, running, signal, (stop) =>
      threads.run('writeSplitFile', task, progress, stop),
    );
    return { ...written, split: split.number, name };
  } catch (error) {
    // On a full disk, this is what makes room for the record of the abort.
    await store.remove(file.path).catch(() => undefined);
    await journal.checkHeld(claim.number);
    throw error;
  }
}
