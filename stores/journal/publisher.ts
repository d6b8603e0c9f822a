import { dirname } from 'node:path/posix';
import { DecantError } from '../../job/errors';
import { findNestedDataset } from '../nested-datasets';
import type { FileSystem, Store } from '../store';
import type { FileMoves } from './records';
import { SUCCESS_FILE, type WorkFolder } from './work-folder';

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

export function renamePublisher(store: FileSystem): FilePublisher {
  return {
    async prepare({ work, moves: { folder, successFile } }) {
      const { incoming, retiring } = work.commitFolders(folder);
      await store.makeDirectory(incoming);
      await store.makeDirectory(retiring);
      if (successFile) await store.write(`${incoming}/${SUCCESS_FILE}`, []);
    },
    isPending: async ({ work }) => (await store.stat(work.path)) !== undefined,
    async publish({ target, work, moves }) {
      const { retiring } = work.commitFolders(moves.folder);
      if (moves.method === 'swap' && (await store.stat(retiring))) await checkSwap(store, target);
      await renameFiles(store, target, work, moves);
    },
    discard: (work) => store.remove(work.path),
  };
}

/**
 * Every step is a rename that can happen only once: either its source is in the work folder and then gone, or its
 * destination is in `retiring`, which is itself renamed before anything new moves in.
 */
export async function renameFiles(
  store: FileSystem,
  target: string,
  work: WorkFolder,
  moves: FileMoves,
): Promise<void> {
  const { incoming, retiring, retired } = work.commitFolders(moves.folder);

  /** False if the source had already gone. */
  async function move(from: string, to: string): Promise<boolean> {
    const outcome = await store.move(from, to);
    if (outcome === 'moved' || !(await store.stat(from))) return outcome === 'moved';
    throw targetChanged(target, outcome === 'taken' ? `Move ${to} away` : `Create ${target} again`);
  }

  for (const { staged, name } of moves.files) {
    const [from, to] = [`${work.staged}/${staged}`, `${incoming}/${name}`];
    // No file leaves `incoming` while `retiring` is there, so one that is in neither place is lost.
    if ((await move(from, to)) || (await store.stat(to)) || !(await store.stat(retiring))) continue;
    throw stagedFileLost(from, { target, work });
  }

  if (moves.method === 'swap') await store.move(target, `${retiring}/target`);
  for (const name of moves.retire) await store.move(`${target}/${name}`, `${retiring}/${name}`);
  await move(retiring, retired);

  if (moves.method === 'files') {
    const names = [...moves.files.map(({ name }) => name), ...(moves.successFile ? [SUCCESS_FILE] : [])];
    for (const name of names) await move(`${incoming}/${name}`, `${target}/${name}`);
  } else {
    await move(incoming, target);
  }
}
