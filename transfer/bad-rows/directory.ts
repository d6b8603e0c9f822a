// `badRows.dir`, which holds one file for each run that has set rows aside. `publishFile` puts it there.
import { posix } from 'node:path';
import type { BadRow, BadRows } from '../../job/bad-rows';
import { DecantError, unless } from '../../job/errors';
import type { Owner } from '../../job/owner';
import type { Access, Place } from '../../lake/access';
import { canWriteOrCreate, JOURNALS } from '../../stores/journal/placement';
import { type Location, locationUrl, resolveLocation } from '../../stores/location';
import { isWithin } from '../../stores/store';

const FIELD = 'badRows.dir';

/** Fails unless the worker may write there, so that a run does not find that out after its commit. It creates nothing. */
export async function checkBadRowsDir(access: Access, { dir }: BadRows): Promise<Place> {
  const place = await access.place(dir, FIELD);
  const { store, location } = place;
  if (location.path.split('/').includes(JOURNALS))
    throw new DecantError('InvalidJob', `${JOURNALS} is Decant's own folder. Change \`${FIELD}\`.`, FIELD);
  if (await unless('DestinationExists', canWriteOrCreate(store, location.path))) return place;
  const message = `${locationUrl(location)} is no directory that this user can write. Change its permissions, or \`${FIELD}\`.`;
  throw new DecantError('AccessDenied', message, FIELD);
}

/** Refuses a directory inside any of `datasets`, where a reader would take the file for data, or a replace delete it. */
export async function refuseInside(access: Access, { dir }: BadRows, datasets: string[]): Promise<void> {
  const { store, location, hadoop } = await access.place(dir, FIELD);
  for (const dataset of datasets) {
    const other = resolveLocation(dataset, hadoop);
    if (!mayBeOneStore(location, other)) continue;
    // Those who read a partition's table read its other folders too.
    const path = (await store.realPath(other.path)).replace(/(?<=.)(\/[^/=]+=[^/]*)+$/, '');
    if (!isWithin(location.path, path)) continue;
    const message = `\`${FIELD}\` is inside ${locationUrl({ ...other, path })}, where its files would be read as data or deleted. Choose a directory outside it.`;
    throw new DecantError('InvalidJob', message, FIELD);
  }
}

/** One HDFS cluster has several schemes, hosts and ports. */
function mayBeOneStore(one: Location, other: Location): boolean {
  if (one.scheme.endsWith('hdfs')) return other.scheme.endsWith('hdfs');
  return one.scheme === other.scheme && one.authority === other.authority;
}

/** The URL of a run's file, such as `…/orders-20240305T020000Z-7f3a9c01d2e4.jsonl`. */
export async function nameBadRowsFile(
  access: Access,
  { dir }: BadRows,
  table: string,
  { runId }: Owner,
  time: number,
): Promise<string> {
  const { location } = await access.place(dir, FIELD);
  // A name that starts with _ or . is hidden from readers.
  const label = table.replace(/[^\p{L}\p{N}_.-]+/gu, '_').replace(/^[_.]+/, '');
  const stamp = new Date(time).toISOString().replace(/[-:]|\.\d+/g, '');
  const name = `${[...label].slice(0, 50).join('') || 'table'}-${stamp}-${runId.replace(/\W/g, '').slice(-12)}.jsonl`;
  return locationUrl({ ...location, path: posix.join(location.path, name) });
}

export function toLine(row: BadRow): Buffer {
  return Buffer.from(`${JSON.stringify(row)}\n`);
}
