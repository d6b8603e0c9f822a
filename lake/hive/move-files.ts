// How a partition's staged files reach its folder. On S3 or between file systems, Hive's own way is a copy and then a
// delete, which a retry could repeat. So there Decant always moves the files itself.
import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import { publisherFor } from '../../stores/journal/journal';
import { choosePlacement, journalFolder } from '../../stores/journal/placement';
import { renameFiles } from '../../stores/journal/rename-publisher';
import { makeDirectoryFor, WorkFolder } from '../../stores/journal/work-folder';
import { locationUrl } from '../../stores/location';
import { asFileSystem, isObjectStore, type Store } from '../../stores/store';
import type { Access, Place } from '../access';
import { TABLE_FIELD } from './locate';
import type { PendingCommit } from './plan-moves';
import type { PartitionChange } from './table-change';
import { displayName, type HiveTableName } from './table-plan';

/** Within a work folder. On S3 it is a copy, and the original goes with the folder. False if there is no such file. */
export async function moveStaged(store: Store, from: string, to: string): Promise<boolean> {
  if (!isObjectStore(store)) return (await asFileSystem(store).move(from, to)) === 'moved';
  const file = await store.stat(from);
  if (!file) return false;
  const upload = await store.startUpload(to, 'staged');
  const parts = await store.fillUpload(upload, { path: from, bytes: file.bytes });
  return (await store.finishUpload(upload, parts, true)) === 'finished';
}

export function hiveMayNotMove(table: HiveTableName, url: string): DecantError {
  const message = `Only Hive could put files in ${url}, and it would copy them, so its retry could load rows twice. Let this account write there, and run as the owner of ${displayName(table)}.`;
  return new DecantError('AccessDenied', message, TABLE_FIELD);
}

/** Before the commit, for a partition on the table's own file system. */
export async function prepareOnSameStore(
  { target, work }: PendingCommit,
  moves: PartitionChange,
): Promise<PartitionChange> {
  await publisherFor(target.store).prepare({ target: moves.target as string, work, moves });
  return moves;
}

/** The same for one on another. Its files are copied into a work folder there, which its next load sweeps if need be. */
export async function prepareOnOtherStore(
  { target, work, plan }: PendingCommit,
  { store, location, mayUseParent }: Place,
  moves: PartitionChange,
): Promise<PartitionChange> {
  const publisher = publisherFor(store);
  const parent = journalFolder(location.path, await choosePlacement(store, location.path, mayUseParent));
  const prefix = `${encodeURIComponent(displayName(plan.name))}.run-`;
  const claim = Number(/\d+$/.exec(work.path));
  for (const { name } of await store.list(parent)) {
    const isEarlier = name.startsWith(prefix) && Number.parseInt(name.slice(prefix.length), 10) < claim;
    if (isEarlier) await publisher.discard(new WorkFolder(`${parent}/${name}`));
  }

  const far = new WorkFolder(`${parent}/${prefix}${claim}-${moves.folder}`);
  await store.makeDirectory(parent);
  await makeDirectoryFor(store, far.path, location.path);
  await store.makeDirectory(far.staged);
  for (const { staged } of moves.files) {
    await store.write(`${far.staged}/${staged}`, target.store.read(`${work.staged}/${staged}`));
  }
  await publisher.prepare({ target: location.path, work: far, moves });
  return {
    ...moves,
    target: undefined,
    far: { url: locationUrl(location), work: posix.relative(location.path, far.path) },
  };
}

/** Where files wait for Hive to move them into a folder that is closed to the run. */
export function handOverFolder(work: WorkFolder, { folder }: PartitionChange): string {
  return `${work.path}/${folder}/for-hive`;
}

/** After the commit. */
export async function movePartitionFiles(
  access: Access,
  table: Place,
  work: WorkFolder,
  partition: PartitionChange,
): Promise<void> {
  const { target, far } = partition;
  if (target !== undefined) {
    return moveInto(await access.place(locationUrl({ ...table.location, path: target }), TABLE_FIELD), work, partition);
  }
  if (!far) return renameFiles(asFileSystem(table.store), handOverFolder(work, partition), work, partition);

  const place = await access.place(far.url, TABLE_FIELD);
  const { store, location } = await access.place(`${far.url}/${far.work}`, TABLE_FIELD);
  const [publisher, farWork] = [publisherFor(store), new WorkFolder(location.path)];
  const farMoves = { target: place.location.path, work: farWork, moves: partition };
  if (await publisher.isPending(farMoves)) await moveInto(place, farWork, partition);
  await publisher.discard(farWork);
}

async function moveInto({ store, location }: Place, work: WorkFolder, moves: PartitionChange): Promise<void> {
  const target = location.path;
  if (isObjectStore(store)) {
    await publisherFor(store).publish({ target, work, moves });
    // A folder ends with its last object, and Hive cannot always read a table that has none.
    if (moves.files.length === 0) await store.makeDirectory(target);
    return;
  }
  if (moves.method !== 'files') await store.makeDirectory(posix.dirname(target));
  await renameFiles(asFileSystem(store), target, work, moves);
}
