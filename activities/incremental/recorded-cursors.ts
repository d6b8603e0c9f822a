import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Login } from '../../connectors/mysql/connect';
import { isSameLastValue } from '../../connectors/mysql/incremental/last-value';
import type { Start } from '../../connectors/mysql/incremental/plan-increment';
import { RecordLog } from '../../connectors/stores/journal/record-log';
import type { CommitRecord } from '../../connectors/stores/journal/records';
import { newestFoldersFirst } from '../../connectors/stores/newest-folders';
import type { Cursor } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import type { Incremental } from '../../job/incremental';
import type { Owner } from '../../job/owner';
import type { Target } from '../import/target';

const NEIGHBOURS_SEARCHED = 20;
const OTHER_SOURCE =
  'The rows already in `destination.dir` came from another server, table, filter or query, so this one starts a cursor of its own.';

export type CursorKey = Pick<Cursor, 'name' | 'source' | 'column'>;

export interface RecordedStart extends Start {
  /** The journal that holds the cursor's digests. */
  folder?: string;
  warnings: string[];
}

/** Several sources may append to one directory, as shards do, and each has a cursor of its own. */
export function cursorKey(job: CheckedImportJob, login: Login): CursorKey {
  const { name, column } = job.incremental as Incremental;
  return { name, column, source: sourceDigest(job, login) };
}

export function sourceDigest({ source }: CheckedImportJob, { host, port, database }: Login): string {
  const identity = JSON.stringify([host.toLowerCase(), port, database, source.table, source.where, source.query]);
  return createHash('sha256').update(identity).digest('hex').slice(0, 32);
}

function isOnSameColumn(cursor: Cursor, { column }: Pick<CursorKey, 'column'>): boolean {
  const bare = (name: string): string | undefined => name.replaceAll('`', '').split('.').at(-1)?.toLowerCase();
  return bare(cursor.column) === bare(column);
}

/** By name first, which outlasts a move to another server, and then by source, which outlasts a new name. */
export function findCursor(
  cursors: Cursor[] | undefined,
  key: Partial<CursorKey> & Pick<CursorKey, 'column'>,
): Cursor | undefined {
  const candidates = (cursors ?? []).filter((cursor) => isOnSameColumn(cursor, key));
  return (
    candidates.find(({ name }) => name !== undefined && name === key.name) ??
    candidates.find(({ source }) => source === key.source)
  );
}

/** Decides between the recorded cursor and the values in the job. */
export async function chooseStart(
  target: Target,
  lastCommit: CommitRecord | undefined,
  key: CursorKey,
  job: CheckedImportJob,
  hadReported: (run: Owner) => Promise<boolean>,
): Promise<RecordedStart> {
  const { lastValue, oneOff, reset } = job.incremental as Incremental;
  const cursor = findCursor(lastCommit?.cursors, key);
  const recorded = { cursor, folder: target.journal.folder, warnings: [] };
  const continuing = (why: string): RecordedStart => ({
    ...recorded,
    warnings: [`${why}, so the run continues from the recorded ${cursor?.lastValue ?? 'cursor'}.`],
  });
  const given = oneOff ? lastValue : undefined;

  if (given !== undefined) {
    if (isSameLastValue(given, cursor?.lastValue)) return recorded;
    // A run that committed and never printed its value leaves the caller with the old one, and no wish to go back.
    if (lastCommit && cursor && isSameLastValue(given, cursor.givenValue) && (await holdsRows(target, lastCommit))) {
      if (!(await hadReported(cursor.writer ?? lastCommit.writer)))
        return continuing(`An earlier run has already loaded from ${given}`);
    }
    return (await findInNeighbours(target, key, given)) ?? { seed: given, warnings: [] };
  }
  if (reset && isPending(reset, cursor)) {
    return isSameLastValue(reset.to, cursor?.lastValue) ? recorded : { seed: reset.to, warnings: [] };
  }
  if (!cursor) {
    const hasOthers = lastCommit?.cursors?.some((each) => isOnSameColumn(each, key)) && (await holdsRows(target));
    return { seed: lastValue, warnings: hasOthers ? [OTHER_SOURCE] : [] };
  }
  if (await startsOver(target, job, cursor)) {
    const why = 'The job is newer than the recorded cursor, and `destination.dir` holds no rows';
    return { seed: lastValue, warnings: [`${why}, so the run starts from ${lastValue ?? 'the beginning'}.`] };
  }
  if (!oneOff || key.name !== undefined) {
    if (!hasFixedDir(job) || (await target.store.stat(target.location.path))) return recorded;
    return continuing('`destination.dir` is missing, but only `incremental.reset` loads its rows again');
  }

  // People delete the files to start over. While they stand, starting over would repeat their rows.
  return (await holdsRows(target)) ? continuing('No `incremental.lastValue` was given') : { warnings: [] };
}

/** Consumers may move a job's files away, so an empty directory means a fresh start only to a job that is new too. */
export async function startsOver(target: Target, job: CheckedImportJob, { jobCreatedAt }: Cursor): Promise<boolean> {
  const createdAt = job.incremental?.createdAt;
  if (createdAt === undefined || !hasFixedDir(job)) return false;
  const isNewer = jobCreatedAt === undefined || Date.parse(createdAt) > Date.parse(jobCreatedAt);
  return isNewer && !(await holdsRows(target));
}

function hasFixedDir({ destination: { hive, hbase }, incremental }: CheckedImportJob): boolean {
  return !hive && !hbase && incremental?.journalDir === undefined;
}

/** Whether the target has any data, and all that `commit` added. */
async function holdsRows({ store, location }: Target, commit?: CommitRecord): Promise<boolean> {
  const names = new Set(
    (await store.list(location.path)).map(({ name }) => name).filter((name) => !/^[._]/.test(name)),
  );
  return names.size > 0 && (commit?.files ?? []).every(({ name }) => names.has(name));
}

export function isPending(reset: NonNullable<Incremental['reset']>, cursor: Cursor | undefined): boolean {
  return cursor?.resetAt === undefined || Date.parse(reset.at) > Date.parse(cursor.resetAt);
}

/** A script that passes the printed value on may write each run to a new directory, beside the last one's. */
async function findInNeighbours(
  { store, journal, placement }: Target,
  key: CursorKey,
  value: string,
): Promise<RecordedStart | undefined> {
  if (placement !== 'beside') return undefined;
  const journals = posix.dirname(journal.folder);
  for (const name of (await newestFoldersFirst(store, journals)).slice(0, NEIGHBOURS_SEARCHED)) {
    const folder = `${journals}/${name}`;
    // Another job's journal may be closed to this user, or damaged, and neither is this run's concern.
    const commit = await new RecordLog(store, folder)
      .lastCommit()
      .catch((error: { retryable?: boolean }) => (error.retryable ? Promise.reject(error) : undefined));
    const cursor = findCursor(commit?.cursors, key);
    if (isSameLastValue(value, cursor?.lastValue)) return { cursor, folder, warnings: [] };
  }
  return undefined;
}
