// How a partition's staged files reach its folder. On S3 or between file systems, Hive's own way is a copy and then a
// delete, which a retry could repeat. So there Decant always moves the files itself.

import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { DecantError, unless } from '../../job/errors';
import type { Format } from '../../job/format';
import { publisherFor } from '../../stores/journal/journal';
import { choosePlacement, JOURNALS, journalFolder } from '../../stores/journal/placement';
import type { FileMoves } from '../../stores/journal/records';
import { makeDirectoryFor, restageFor, WorkFolder } from '../../stores/journal/work-folder';
import { locationUrl } from '../../stores/location';
import { asFileSystem, isObjectStore, type Store, type WriteOptions } from '../../stores/store';
import type { Place } from '../access';
import { nextFileNumber, partName } from '../target';
import type { TableDefinition } from './client/description';
import { checkPartitionFolder, reachPartition } from './folders';
import type { FoundPartition, PlannedLoad } from './partitions';
import { displayName, type PartitionChange, replacesRows, type TablePlan } from './table-plan';

/** Hive's word for a number of rows that nobody has counted. */
const UNKNOWN_ROWS = -1;

export interface PartitionFile extends Omit<FileMoves['files'][number], 'name'> {
  values: string[];
  /** Of a file that Hive wrote. It says which bucket the file is. */
  hiveName?: string;
}

/** What the steps that prepare a commit share. */
export interface PendingCommit extends PlannedLoad {
  work: WorkFolder;
  settings: Pick<WriteOptions, 'replication' | 'blockSize'> & { filePrefix: string };
}

/** How staged files would reach a partition as it stands now. */
export async function planMoves(
  pending: PendingCommit,
  partition: FoundPartition,
  files: PartitionFile[],
): Promise<PartitionChange> {
  const { work, plan, table } = pending;
  const { filePrefix, ...options } = pending.settings;
  const { values, url, existing } = partition;
  await checkPartitionFolder(pending, partition);
  const replaces = replacesRows(plan);
  const { place, isOnSameStore, isOpen } = await reachPartition(pending, url);
  const { store, location, mayUseParent } = place;
  const { path } = location;
  const isThere = isOpen && (await store.stat(path)) !== undefined;
  // An object needs no folder, so on S3 a drop makes no difference.
  const isDropped = plan.create !== undefined && table !== undefined && !isObjectStore(store);
  const present = isThere && !(isDropped && replaces) ? (await store.list(path)).map(({ name }) => name) : [];
  // Any other folder stays in place, and so keeps its owner, mode and ACL.
  const canSwap = isThere && isDropped && replaces && mayUseParent && (await store.canMove(path));
  // A dropped table may take its folder along, and leave nothing to move files into.
  const isOurs = isOpen && !plan.hiveMoves && !(isThere && !canSwap && isDropped);
  const isNew = plan.create?.ownsFiles && !isDropped;
  if (!isOurs && files.length === 0 && replaces && !isNew) {
    const message = `There are no rows, and Decant may not empty ${displayName(plan.name)}. Truncate it in Hive.`;
    throw new DecantError('AccessDenied', message);
  }

  const method = !isOurs || !isThere ? 'create' : canSwap ? 'swap' : 'files';
  const folder = `partition-${randomUUID()}`;
  const restaged =
    isOurs && isOnSameStore && !isDropped && !isObjectStore(store)
      ? await restageFor(asFileSystem(store), work, { folder, destination: path }, files, options)
      : files;
  const nameOf = namer(replaces ? [] : present, filePrefix, plan.format);
  const before = replaces || !existing ? '0' : existing.parameters.numRows;
  const change: PartitionChange = {
    values,
    target: isOurs ? path : undefined,
    isCopied: isOurs ? undefined : await mayCrossZones(pending, path),
    isNew: existing === undefined,
    statistic: isOurs && trustsStatistics(plan, table) ? rowsAfter(before, files) : undefined,
    folder,
    method,
    retire: method === 'files' && replaces ? present.filter((name) => name !== JOURNALS) : [],
    files: restaged.map((file, index) => {
      const { staged, bytes, rows, crc32 } = file;
      return { staged, name: nameOf(file, index), bytes, rows, crc32 };
    }),
    successFile: false,
  };
  if (isOurs && !isOnSameStore) return prepareOnOtherStore(pending, place, change);
  await publisherFor(pending.place.store).prepare({ target: change.target as string, work, moves: change });
  return change;
}

/** WebHDFS does not say which zone a folder is in, and a folder that cannot be seen may be in one. */
async function mayCrossZones({ place: { store }, work, plan }: PendingCommit, partition: string): Promise<boolean> {
  async function mayBeEncrypted(dir: string, belowTable: number): Promise<boolean> {
    const entryOrNull = store.stat(dir).then((found) => found ?? null);
    const entry = await unless('AccessDenied', entryOrNull);
    if (entry) return entry.isEncrypted === true;
    return (entry === undefined && belowTable <= 0) || mayBeEncrypted(posix.dirname(dir), belowTable - 1);
  }
  return (await mayBeEncrypted(work.path, 0)) || mayBeEncrypted(partition, plan.keys.length);
}

/** Whether Hive would go on answering count(*) from what it last knew of the table. LOAD DATA makes it forget. */
export function trustsStatistics({ create, oldJavaZone }: TablePlan, table: TableDefinition | undefined): boolean {
  const isHive2 = oldJavaZone !== undefined;
  return !create && (isHive2 || table?.tableType === 'MANAGED_TABLE');
}

function namer(taken: string[], prefix: string, format: Format): (file: PartitionFile, index: number) => string {
  const first = nextFileNumber(taken, prefix);
  const copy = taken.reduce((next, name) => Math.max(next, Number(/_copy_(\d+)/.exec(name)?.[1] ?? 0) + 1), 0);
  return ({ hiveName }, index) => {
    if (hiveName === undefined) return partName(prefix, first + index, format);
    const { name, ext } = posix.parse(hiveName);
    return copy === 0 ? hiveName : `${name}_copy_${copy}${ext}`;
  };
}

function rowsAfter(before: string | undefined, files: PartitionFile[]): number {
  const total = files.reduce((sum, { rows }) => sum + Number(rows), Number(before) >= 0 ? Number(before) : Number.NaN);
  return Number.isNaN(total) ? UNKNOWN_ROWS : total;
}

/** Within a work folder. On S3 it is a copy, and the original goes with the folder. False if there is no such file. */
export async function moveStaged(store: Store, from: string, to: string): Promise<boolean> {
  if (!isObjectStore(store)) return (await asFileSystem(store).move(from, to)) === 'moved';
  const file = await store.stat(from);
  if (!file) return false;
  const upload = await store.startUpload(to, 'staged');
  const parts = await store.fillUpload(upload, { path: from, bytes: file.bytes });
  return (await store.finishUpload(upload, parts, true)) === 'finished';
}

/** Copies the files into a work folder on the partition's own file system, which its next load sweeps if need be. */
async function prepareOnOtherStore(
  { place: table, work, plan }: PendingCommit,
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
    await store.write(`${far.staged}/${staged}`, table.store.read(`${work.staged}/${staged}`));
  }
  await publisher.prepare({ target: location.path, work: far, moves });
  const fromPartition = posix.relative(location.path, far.path);
  return { ...moves, target: undefined, far: { url: locationUrl(location), work: fromPartition } };
}
