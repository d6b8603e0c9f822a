// Hive goes on with the statement of a worker that has died, unless a binary connection closes. So the attempts at a
// statement that deletes rows are numbered. Hive stops each at its time limit, and the next waits that long to start.
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError } from '../../job/errors';
import type { WorkFolder } from '../../stores/journal/work-folder';
import { locationUrl } from '../../stores/location';
import { asFileSystem, type Entry } from '../../stores/store';
import type { Place } from '../access';
import { CREATED_BY } from './client/ddl';
import { type HiveSession, HiveTimeout, type Settings } from './client/session';
import { partitionClause, quoteTable, quoteText } from './client/sql';
import { ANY_PARTITION, describeTable } from './client/table';
import type { HiveStep } from './locate';
import { displayName, type HiveLoad, type PartitionChange, replacesRows } from './table-plan';

/** Each attempt has this much longer than the last, so that a slow statement gets through in the end. */
const ATTEMPT_SECONDS = 60;
const LOAD_SETTINGS = { ...ANY_PARTITION, 'hive.strict.checks.bucketing': 'false' };

/** What the steps that apply a commit share. */
export interface Applying extends HiveStep {
  session: HiveSession;
  place: Place;
  work: WorkFolder;
  load: HiveLoad;
  /** The name of the commit's folder, which also marks a table that it creates. */
  commit: string;
}

/** Unless the table is the one that this commit made. */
export async function dropTable(context: Applying): Promise<void> {
  const { session, place, work, load, commit } = context;
  for (let attempt = 1; ; attempt++) {
    if (!(await place.store.createExclusive(`${work.path}/drop-${attempt}`, Buffer.alloc(0)))) continue;
    await waitForEarlier(context, attempt);
    const table = await describeTable(session, load.name);
    if (!table || table.parameters[CREATED_BY] === commit) return;
    if (await runAttempt(context, attempt, `DROP TABLE IF EXISTS ${quoteTable(load.name)}`)) return;
  }
}

/**
 * LOAD DATA moves each file, so those that are left are exactly those still to load. An attempt begins by renaming their
 * folder, which puts them out of the reach of any earlier statement.
 */
export async function loadFiles(context: Applying, partition: PartitionChange): Promise<void> {
  if (partition.target !== undefined || partition.far) return;
  const { place, work, load } = context;
  const store = asFileSystem(place.store);
  const { dir, base } = posix.parse(handOverFolder(work, partition));
  const findFolder = async (): Promise<string | undefined> =>
    (await store.list(dir)).find(({ name }) => name.startsWith(base))?.name;
  for (let last = await findFolder(); last; last = await findFolder()) {
    const attempt = Number(last.slice(base.length)) + 1;
    const own = `${base}${attempt}`;
    if (partition.isCopied && attempt > 1) {
      const left = await store.list(`${dir}/${last}`);
      if (left.length > 0 && !mustOverwrite(load, partition, left)) throw copyUnfinished(load, `${dir}/${last}`, base);
    }
    if ((await store.move(`${dir}/${last}`, `${dir}/${own}`)) !== 'moved') continue;
    await attemptLoad(context, attempt, partition, `${dir}/${own}`).catch(async (error: unknown) => {
      const isOvertaken = ((await findFolder()) ?? own) !== own;
      if (!isOvertaken) throw error;
    });
  }
}

async function attemptLoad(context: Applying, attempt: number, partition: PartitionChange, dir: string): Promise<void> {
  const { session, place, load } = context;
  const { store, location } = place;
  const into = `INTO TABLE ${quoteTable(load.name)} ${partitionClause(load.keys, partition.values)}`;
  const from = (path: string): string => `LOAD DATA INPATH ${quoteText(locationUrl({ ...location, path }))}`;
  const left = await store.list(dir);
  const first = mustOverwrite(load, partition, left) ? left.shift() : undefined;
  if (first) {
    await waitForEarlier(context, attempt);
    // Of one file, so that it can be repeated wherever its limit cuts it short.
    if (!(await runAttempt(context, attempt, `${from(`${dir}/${first.name}`)} OVERWRITE ${into}`, LOAD_SETTINGS)))
      return;
  }
  if (left.length > 0) await session.run(`${from(dir)} ${into}`, LOAD_SETTINGS);
  await store.remove(dir);
}

/** Once one file has moved the old ones are gone, and a second overwrite would delete it too. */
function mustOverwrite(load: HiveLoad, { files }: PartitionChange, left: Entry[]): boolean {
  return replacesRows(load) && left.length === files.length;
}

/** A file that Hive copies is in both places for a while. The retries give its statement time to finish. */
function copyUnfinished({ name }: HiveLoad, dir: string, firstName: string): DecantError {
  return new DecantError(
    'Unavailable',
    `Hive has not finished copying the files in ${dir}, and ${displayName(name)} may hold parts of them. If it has ` +
      `stopped, delete those parts from the table's folder, and rename that directory to ${firstName}.`,
  );
}

/** With a tenth to spare, for Hive to act on the limit. */
function waitForEarlier({ signal }: Applying, attempt: number): Promise<void> {
  return sleep((attempt - 1) * ATTEMPT_SECONDS * 1100, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** False if its time ran out. */
async function runAttempt({ session }: Applying, attempt: number, sql: string, settings?: Settings): Promise<boolean> {
  const [seconds, start] = [attempt * ATTEMPT_SECONDS, performance.now()];
  try {
    await session.run(sql, settings, seconds);
    return true;
  } catch (error) {
    // Where the server's own limit is the shorter, more time would not help.
    if (error instanceof HiveTimeout && performance.now() - start >= seconds * 1000) return false;
    throw error;
  }
}

/** Where files wait for Hive to move them into a folder that is closed to the run. */
export function handOverFolder(work: WorkFolder, { folder }: PartitionChange): string {
  return `${work.path}/${folder}/for-hive`;
}
