import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import type { Cursor, Load } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import type { Incremental } from '../../job/incremental';
import type { Access } from '../../lake/access';
import type { ImportTarget } from '../../lake/target';
import type { CommitRecord } from '../../stores/journal/records';
import { isHidden } from '../../stores/store';
import { isWithin } from '../../stores/store-rules';
import { isSameLastValue } from './last-value';
import { describeLoad, findHoldings, recordedCursors } from './loads';
import { nearbyCommits } from './nearby-journals';
import { replacesByKey } from './plan-increment';
import type { Holdings, Start } from './starting-point';

const OTHER_SOURCE =
  'The rows already in the destination came from another server, table, filter or query, so this one starts a cursor of its own.';

export type CursorKey = Pick<Cursor, 'name' | 'source' | 'column'>;

export interface RecordedStart extends Start {
  /** The journal that holds the cursor's digests. */
  folder?: string;
  warnings: string[];
}

/** Several sources may append to one directory, as shards do, and each has a cursor of its own. */
export function cursorKey(job: CheckedImportJob, login: MySqlLogin): CursorKey {
  const { name, column } = job.incremental as Incremental;
  return { name, column, source: sourceDigest(job, login) };
}

export function sourceDigest({ source }: CheckedImportJob, { host, port, database }: MySqlLogin): string {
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

/**
 * A run that is given a value delivers the rows above it that the destination does not hold. Any other run continues
 * from the cursor.
 */
export async function chooseStart(
  access: Access,
  target: ImportTarget,
  lastCommit: CommitRecord | undefined,
  key: CursorKey,
  job: CheckedImportJob,
  isEmpty: () => Promise<boolean>,
): Promise<RecordedStart> {
  const { lastValue, oneOff, reset } = job.incremental as Incremental;
  const cursors = recordedCursors(target.journal, lastCommit) ?? [];
  const cursor = findCursor(cursors, key);
  const recorded = { cursor, folder: target.journal.folder, warnings: [] };
  const given = (oneOff ? lastValue : undefined) ?? (reset && isPending(reset, cursor) ? reset.to : undefined);
  if (given === undefined && cursor) return { ...recorded, ...(await continueOrStartOver(target, job, cursor)) };
  if (given !== undefined && isSameLastValue(given, cursor?.lastValue)) return recorded;

  const { place, filter } = describeLoad(target, job);
  const isHere = inDestination(target, job, place);
  const own = (cursor?.loads ?? []).filter((load) => isHere(load) && (load.filter ?? filter) === filter);
  const foreign = cursors
    .filter((each) => isOnSameColumn(each, key))
    .flatMap((owner) => (owner.loads ?? []).map((load) => ({ owner, load })))
    .filter(({ load }) => isHere(load) && !own.includes(load));
  const inspect = (loads: Load[]): Promise<Holdings> => findHoldings(target, place, loads, cursors);
  const states = foreign.length > 0 ? (await inspect(foreign.map(({ load }) => load))).loads : [];
  const others = [
    ...new Set(foreign.filter((_, i) => hasRows({ loads: states.slice(i, i + 1) })).map(({ owner }) => owner)),
  ];
  const start = { seed: given ?? lastValue, others, warnings: !cursor && others.length > 0 ? [OTHER_SOURCE] : [] };
  if (given === undefined) return start;

  const holdings = cursor && !replacesByKey(job) ? await inspect(own) : undefined;
  if (holdings && hasRows(holdings) && (await isEmpty())) {
    // An emptied transactional table still has files. So has an external one whose partition was dropped.
    for (const load of holdings.loads.filter((each) => each.state !== 'empty' && isWithin(each.place, place))) {
      load.state = load.isUnlisted || load.state === 'gone' ? 'gone' : 'partial';
    }
    holdings.unknownFile = undefined;
  }
  const keepsRows = holdings && (hasRows(holdings) || holdings.unknownFile);
  // Files of unknown origin raise no doubt where the job asks for them to be overwritten.
  if (keepsRows && !hasRows(holdings) && job.destination.ifExists === 'replace') return start;

  // The run that printed the value knows where rows may still come late, whichever directory it wrote to.
  let latest: Pick<Start, 'cursor'> & { folder?: string } = recorded;
  let borrowed = cursor ? undefined : findPrinter(cursors, given, job, target.journal.folder);
  for await (const commits of job.destination.hbase ? [] : nearbyCommits(access, target)) {
    for (const { folder, commit } of commits) {
      const found = findCursor(commit.cursors, key);
      if (keepsRows && !isFurther(found, cursor)) continue;
      if (isSameLastValue(given, found?.lastValue)) return { ...start, cursor: found, folder };
      if (!job.incremental?.mergeKey) borrowed ??= findPrinter(commit.cursors, given, job, folder);
      if (found && (found.clock?.at ?? 0) > (latest.cursor?.clock?.at ?? 0)) latest = { cursor: found, folder };
    }
  }
  if (keepsRows) return { ...recorded, ...start, holdings };
  return { ...(latest.cursor ? latest : borrowed), ...start };
}

/** The cursor that printed `value` under other SQL or another address, as when a script writes a date into its filter. */
function findPrinter(
  cursors: Cursor[] | undefined,
  value: string,
  { source, incremental }: CheckedImportJob,
  folder: string,
): Pick<RecordedStart, 'cursor' | 'folder' | 'isBorrowed'> | undefined {
  const cursor = cursors?.findLast(
    (each) =>
      isOnSameColumn(each, incremental as Incremental) &&
      isSameLastValue(value, each.lastValue) &&
      // A merge keeps no sample, and takes no harm from the wrong window.
      (each.sample ? each.sample.table === source.table : incremental?.mergeKey),
  );
  return cursor && { cursor, folder, isBorrowed: true };
}

/** As when a script takes turns among a few directories, and has been to another since it was last in this one. */
function isFurther(other: Cursor | undefined, own: Cursor | undefined): boolean {
  return (
    other?.position !== undefined && other.scale === own?.scale && BigInt(other.position) > BigInt(own.position ?? 0)
  );
}

const hasRows = ({ loads }: Holdings): boolean => loads.some(({ state }) => state === 'present' || state === 'partial');

/** The destination is the directory, table or partition that the job names. All the dates of a template are one. */
function inDestination(target: ImportTarget, job: CheckedImportJob, place: string): (load: Load) => boolean {
  const { name, journalDir } = job.incremental as Incremental;
  const { location, journal } = target;
  const fixedPart = posix.dirname(posix.dirname(journal.folder));
  const isDated = journalDir?.includes('{{date') && isWithin(location.path, fixedPart);
  const root = isDated ? fixedPart : job.destination.hive && name !== undefined ? location.path : undefined;
  return (load) => isWithin(posix.resolve(journal.folder, load.place), root ?? posix.resolve(journal.folder, place));
}

async function continueOrStartOver(
  target: ImportTarget,
  job: CheckedImportJob,
  cursor: Cursor,
): Promise<Partial<RecordedStart>> {
  const { lastValue, oneOff, name } = job.incremental as Incremental;
  if (await startsOver(target, job, cursor)) {
    const why = 'The job is newer than the recorded cursor, and `destination.dir` holds no rows';
    const warnings = [`${why}, so the run starts from ${lastValue ?? 'the beginning'}.`];
    return { cursor: undefined, seed: lastValue, warnings };
  }
  const continuing = (why: string): Partial<RecordedStart> => ({
    warnings: [`${why}, so the run continues from the recorded ${cursor.lastValue ?? 'cursor'}.`],
  });
  // People delete a command line's files to start over.
  if (oneOff && name === undefined) {
    return (await holdsRows(target)) ? continuing('No `incremental.lastValue` was given') : { cursor: undefined };
  }
  if (!hasFixedDir(job) || (await target.store.stat(target.location.path))) return {};
  return continuing('`destination.dir` is missing, but only `incremental.reset` loads its rows again');
}

/** Consumers may move a job's files away, so an empty directory means a fresh start only to a job that is new too. */
export async function startsOver(
  target: ImportTarget,
  job: CheckedImportJob,
  { jobCreatedAt }: Cursor,
): Promise<boolean> {
  const createdAt = job.incremental?.createdAt;
  if (createdAt === undefined || !hasFixedDir(job)) return false;
  const isNewer = jobCreatedAt === undefined || Date.parse(createdAt) > Date.parse(jobCreatedAt);
  return isNewer && !(await holdsRows(target));
}

function hasFixedDir({ destination: { hive, hbase }, incremental }: CheckedImportJob): boolean {
  return !hive && !hbase && incremental?.journalDir === undefined;
}

async function holdsRows({ store, location }: ImportTarget): Promise<boolean> {
  return (await store.list(location.path)).some(({ name }) => !isHidden(name));
}

export function isPending(reset: NonNullable<Incremental['reset']>, cursor: Cursor | undefined): boolean {
  return cursor?.resetAt === undefined || Date.parse(reset.at) > Date.parse(cursor.resetAt);
}
