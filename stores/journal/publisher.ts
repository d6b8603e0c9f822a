import { dirname } from 'node:path/posix';
import { DecantError } from '../../job/errors';
import { findNestedDataset } from '../nested-datasets';
import type { Store } from '../store';
import type { FileMoves } from './records';
import type { WorkFolder } from './work-folder';

/** A commit's moves, with the folder that the files are in and the directory that they go to. */
export interface StagedMoves {
  target: string;
  work: WorkFolder;
  moves: FileMoves;
}

/** Moves a commit's staged files into their directory, in the way that one kind of store allows. */
export interface FilePublisher {
  /** Before the commit. Changes nothing that a reader of the target can see. */
  prepare(staged: StagedMoves): Promise<void>;
  /** Whether some of the committed moves may still have to be made. */
  isPending(staged: StagedMoves): Promise<boolean>;
  /** After the commit. Any number of processes may do this, at once or days apart, from any point. */
  publish(staged: StagedMoves): Promise<void>;
  /** Removes a work folder, after which no attempt that used it can change the target. */
  discard(work: WorkFolder): Promise<void>;
}

export function targetChanged(target: string, remedy: string): DecantError {
  return new DecantError(
    'Refused',
    `Another program changed ${target} while Decant was publishing to it. ${remedy}; the next run then finishes this one.`,
  );
}

/** Checked before the commit too, but after a crash days can pass between that and the swap. */
export async function checkSwap(store: Store, target: string): Promise<void> {
  const nested = await findNestedDataset(store, target);
  if (nested) throw targetChanged(target, `Move ${nested} away`);
}

export function stagedFileLost(path: string, { target, work }: Omit<StagedMoves, 'moves'>): DecantError {
  return new DecantError(
    'DamagedJournal',
    `${path} was deleted before it could be published. Check ${target}, delete ${dirname(work.path)}, and run again.`,
  );
}
