import { posix } from 'node:path';
import { DecantError, unless } from '../../job/errors';
import { isObjectStore, type Store } from '../store';
import { RecordLog } from './records';

/** Hadoop's readers skip names that start with a dot. */
export const JOURNALS = '.decant';

export type Placement = 'beside' | 'inside';

export function journalFolder(target: string, placement: Placement): string {
  // No target is called `.decant`, so a directory's own journal never meets those of its subdirectories.
  return placement === 'inside'
    ? posix.join(target, JOURNALS, JOURNALS)
    : posix.join(posix.dirname(target), JOURNALS, posix.basename(target));
}

/**
 * Beside the target where the run may write there, since the whole directory can then arrive by one rename.
 * A journal inside is kept once it exists, so that runs with different rights meet in the same one.
 */
export async function choosePlacement(store: Store, target: string, mayUseParent: boolean): Promise<Placement> {
  await checkWritable(store, target);
  const beside =
    mayUseParent &&
    !(await store.stat(journalFolder(target, 'inside'))) &&
    (!(await store.stat(target)) || (await store.canMove(target))) &&
    // Another user's umask may have closed the folder of journals.
    (await unless('AccessDenied', canWriteOrCreate(store, journalFolder(target, 'beside'))));
  const placement = beside ? 'beside' : 'inside';

  const folder = journalFolder(target, placement);
  if ((await store.realPath(folder)) !== folder) {
    throw new DecantError('NotAllowed', `${folder} leads through a symbolic link. Remove the link.`);
  }
  return placement;
}

/** A journal changes its place when rights do, and a job that then found no cursor would load its rows again. */
export async function refuseLeavingCursors(store: Store, target: string, inUse: string): Promise<void> {
  const beside = journalFolder(target, 'beside');
  if (inUse === beside || (await new RecordLog(store, inUse).lastCommit())?.cursors?.length) return;
  const cursor = (await unless('AccessDenied', new RecordLog(store, beside).lastCommit()))?.cursors?.at(-1);
  if (!cursor) return;
  throw new DecantError(
    'Refused',
    `The cursor of ${target} is in ${beside}, and a run can use it only if it may write there and rename ${target}. ` +
      `Restore those rights. Or delete that folder, and continue from the last value ${cursor.lastValue}.`,
  );
}

export async function checkWritable(store: Store, target: string): Promise<void> {
  if (await canWriteOrCreate(store, target)) return;
  const message = `${target} cannot be written by this user. Change its permissions, or \`destination.dir\`.`;
  throw new DecantError('AccessDenied', message, 'destination.dir');
}

export async function canWriteOrCreate(store: Store, dir: string): Promise<boolean> {
  // An object needs no parent, and a policy may open a prefix and nothing around it.
  const standsAlone = isObjectStore(store);
  const entry = await (standsAlone ? unless('AccessDenied', store.stat(dir)) : store.stat(dir));
  if (!entry && !standsAlone) return canWriteOrCreate(store, posix.dirname(dir));
  if (!entry || entry.isDirectory) return store.canWrite(dir);
  const message = `${dir} is a file, where a directory is needed. Remove it, or change \`destination.dir\`.`;
  throw new DecantError('DestinationExists', message, 'destination.dir');
}
