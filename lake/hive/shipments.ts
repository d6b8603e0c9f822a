// How a partition's staged files reach its folder. On S3 or between file systems, Hive's own way is a copy and then a
// delete, which a retry could repeat. So there Decant always delivers the files itself.
import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import { displayName, type HiveTableName } from '../../job/hive-table';
import { deliverFiles, renameCourier } from '../../stores/journal/apply';
import type { Courier } from '../../stores/journal/courier';
import { makeDirectoryFor } from '../../stores/journal/inheritance';
import { choosePlacement, journalFolder } from '../../stores/journal/placement';
import type { PartitionChange } from '../../stores/journal/table-change';
import { UploadCourier } from '../../stores/journal/upload-courier';
import { WorkFolder } from '../../stores/journal/work-folder';
import { locationUrl } from '../../stores/location';
import { asFileSystem, isObjectStore, type Store } from '../../stores/store';
import type { Access, Place } from '../access';
import type { Publication } from './deliveries';
import { TABLE_FIELD } from './locate';

export function courierOf(store: Store): Courier {
  return isObjectStore(store) ? new UploadCourier(store) : renameCourier(asFileSystem(store));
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

export function hiveMayNotMove(table: HiveTableName, url: string): DecantError {
  const message = `Only Hive could put files in ${url}, and it would copy them, so its retry could load rows twice. Let this account write there, and run as the owner of ${displayName(table)}.`;
  return new DecantError('AccessDenied', message, TABLE_FIELD);
}

/** Before the commit, for a partition on the table's own file system. */
export async function prepareNear({ target, work }: Publication, delivery: PartitionChange): Promise<PartitionChange> {
  await courierOf(target.store).prepare({ target: delivery.target as string, work, delivery });
  return delivery;
}

/** The same for one on another. Its files are copied into a work folder there, which its next load sweeps if need be. */
export async function prepareFar(
  { target, work, plan }: Publication,
  { store, location, mayUseParent }: Place,
  delivery: PartitionChange,
): Promise<PartitionChange> {
  const courier = courierOf(store);
  const parent = journalFolder(location.path, await choosePlacement(store, location.path, mayUseParent));
  const prefix = `${encodeURIComponent(displayName(plan.name))}.run-`;
  const claim = Number(/\d+$/.exec(work.path));
  for (const { name } of await store.list(parent)) {
    const isEarlier = name.startsWith(prefix) && Number.parseInt(name.slice(prefix.length), 10) < claim;
    if (isEarlier) await courier.discard(new WorkFolder(`${parent}/${name}`));
  }

  const far = new WorkFolder(`${parent}/${prefix}${claim}-${delivery.folder}`);
  await store.makeDirectory(parent);
  await makeDirectoryFor(store, far.path, location.path);
  await store.makeDirectory(far.staged);
  for (const { staged } of delivery.files) {
    await store.write(`${far.staged}/${staged}`, target.store.read(`${work.staged}/${staged}`));
  }
  await courier.prepare({ target: location.path, work: far, delivery });
  return {
    ...delivery,
    target: undefined,
    far: { url: locationUrl(location), work: posix.relative(location.path, far.path) },
  };
}

/** Where files wait for Hive to move them into a folder that is closed to the run. */
export function handOverFolder(work: WorkFolder, { folder }: PartitionChange): string {
  return `${work.path}/${folder}/for-hive`;
}

/** After the commit. */
export async function deliver(
  access: Access,
  table: Place,
  work: WorkFolder,
  partition: PartitionChange,
): Promise<void> {
  const { target, far } = partition;
  if (target !== undefined) {
    return deliverTo(
      await access.place(locationUrl({ ...table.location, path: target }), TABLE_FIELD),
      work,
      partition,
    );
  }
  if (!far) return deliverFiles(asFileSystem(table.store), handOverFolder(work, partition), work, partition);

  const place = await access.place(far.url, TABLE_FIELD);
  const { store, location } = await access.place(`${far.url}/${far.work}`, TABLE_FIELD);
  const [courier, farWork] = [courierOf(store), new WorkFolder(location.path)];
  const shipment = { target: place.location.path, work: farWork, delivery: partition };
  if (await courier.isPending(shipment)) await deliverTo(place, farWork, partition);
  await courier.discard(farWork);
}

async function deliverTo({ store, location }: Place, work: WorkFolder, delivery: PartitionChange): Promise<void> {
  const target = location.path;
  if (isObjectStore(store)) {
    await courierOf(store).deliver({ target, work, delivery });
    // A folder ends with its last object, and Hive cannot always read a table that has none.
    if (delivery.files.length === 0) await store.makeDirectory(target);
    return;
  }
  if (delivery.method !== 'files') await store.makeDirectory(posix.dirname(target));
  await deliverFiles(asFileSystem(store), target, work, delivery);
}
