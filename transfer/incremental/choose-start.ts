// A run continues from its cursor. Given a last value, it delivers the rows above that which the destination lacks.
import { posix } from 'node:path';
import type { Cursor, Load } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import { type Incremental, replacesByKey } from '../../job/incremental';
import type { Access } from '../../lake/access';
import type { Destination } from '../../lake/destination';
import { openTarget } from '../../lake/registry';
import { holdsRows, type ImportTarget } from '../../lake/target';
import { isWithin } from '../../stores/store';
import { isSameLastValue } from './last-value';
import { findPreviousRun } from './previous-run';
import {
  type CursorKey,
  describeLoad,
  findCursor,
  findHoldings,
  type Holdings,
  isOnSameColumn,
} from './recorded-cursors';

const OTHER_SOURCE =
  'The rows already in the destination came from another server, table, filter or query, so this one starts a cursor of its own.';

/** With neither a cursor nor a seed, a run starts at the beginning. */
export interface LoadStart {
  /** Alone, it is continued. Beside a seed, it says where rows below the seed may still commit. */
  cursor?: Cursor;
  /** The journal that holds the cursor's digests. */
  folder?: string;
  /** Whether the cursor is of another source, and applies only if this one has its rows. */
  isBorrowed?: boolean;
  /** The last value to start above. */
  seed?: string;
  /** The rows to leave out. */
  holdings?: Holdings;
  /** The cursors of other sources whose rows are in the destination. */
  others?: Cursor[];
  warnings: string[];
}

export interface StartRequest {
  access: Access;
  job: CheckedImportJob;
  target: Destination;
  key: CursorKey;
  /** All those of the destination's last commit. */
  cursors: Cursor[];
}

export async function chooseStart(request: StartRequest): Promise<LoadStart> {
  const incremental = request.job.incremental as Incremental;
  const cursor = findCursor(request.cursors, request.key);
  const value = givenValue(incremental, cursor);
  if (!cursor) return startAbove(request, value, undefined);
  if (value === undefined) return continueCursor(request, cursor);
  // The printed value names the cursor, and so continues it wherever the files have gone.
  const isPrinted = isSameLastValue(value, cursor.lastValue);
  return isPrinted
    ? { cursor, folder: request.target.journal.folder, warnings: [] }
    : startAbove(request, value, cursor);
}

/** Where a saved job's next run starts. It reads the journal, and needs no database. */
export async function readLastValue(access: Access, job: CheckedImportJob): Promise<string | undefined> {
  if (!job.incremental) return undefined;
  const { name, column = '', lastValue } = job.incremental;
  // A reader may lack the rights that chose the journal's place, and one inside the target wins once it exists.
  const target = await openTarget(access, job, { placement: 'inside' });
  let commit = await target.journal.lastCommit();
  commit ??= await (await openTarget(access, job, { placement: 'beside' })).journal.lastCommit();
  const cursor = findCursor(commit?.cursors, { name, column });
  const continues = cursor && !(await startsOver(target, job, cursor));
  return pendingReset(job.incremental, cursor) ?? (continues ? cursor.lastValue : lastValue);
}

/** A command line gives its value each time. A job gives one only by a reset, and its own only seeds its first run. */
function givenValue(incremental: Incremental, cursor: Cursor | undefined): string | undefined {
  return (incremental.oneOff ? incremental.lastValue : undefined) ?? pendingReset(incremental, cursor);
}

function pendingReset({ reset }: Incremental, cursor: Cursor | undefined): string | undefined {
  const isApplied = reset && cursor?.resetAt !== undefined && Date.parse(reset.at) <= Date.parse(cursor.resetAt);
  return isApplied ? undefined : reset?.to;
}

async function continueCursor({ job, target }: StartRequest, cursor: Cursor): Promise<LoadStart> {
  const { lastValue, oneOff, name } = job.incremental as Incremental;
  if (await startsOver(target, job, cursor)) {
    const why = 'The job is newer than the recorded cursor, and `destination.dir` holds no rows';
    return { seed: lastValue, warnings: [`${why}, so the run starts from ${lastValue ?? 'the beginning'}.`] };
  }
  const continuing = (why?: string): LoadStart => ({
    cursor,
    folder: target.journal.folder,
    warnings: why ? [`${why}, so the run continues from the recorded ${cursor.lastValue ?? 'cursor'}.`] : [],
  });
  // People delete a command line's files to start over.
  if (oneOff && name === undefined) {
    return (await holdsRows(target)) ? continuing() : { warnings: [] };
  }
  const isMissing = hasFixedDir(target, job) && !(await target.store.stat(target.location.path));
  return continuing(
    isMissing ? '`destination.dir` is missing, but only `incremental.reset` loads its rows again' : undefined,
  );
}

/** Consumers may move a job's files away, so an empty directory means a fresh start only to a job that is new too. */
async function startsOver(target: ImportTarget, job: CheckedImportJob, { jobCreatedAt }: Cursor): Promise<boolean> {
  const createdAt = job.incremental?.createdAt;
  if (createdAt === undefined || !hasFixedDir(target, job)) return false;
  const isNewer = jobCreatedAt === undefined || Date.parse(createdAt) > Date.parse(jobCreatedAt);
  return isNewer && !(await holdsRows(target));
}

function hasFixedDir({ isTable }: ImportTarget, { incremental }: CheckedImportJob): boolean {
  return !isTable && incremental?.journalDir === undefined;
}

async function startAbove(request: StartRequest, value: string | undefined, cursor?: Cursor): Promise<LoadStart> {
  const { job, target } = request;
  const { own, others } = await sortLoads(request, cursor);
  const warnings = !cursor && others.length > 0 ? [OTHER_SOURCE] : [];
  const start = { seed: value ?? job.incremental?.lastValue, others, warnings };
  if (value === undefined) return start;

  const holdings = cursor && !replacesByKey(job) ? await findOwnRows(request, own) : undefined;
  const hasOwnRows = holdings?.loads.some(hasRows);
  // Files of unknown origin raise no doubt where the job asks for them to be overwritten.
  if (!hasOwnRows && holdings?.unknownFile && job.destination.ifExists === 'replace') return start;
  const keepsRows = Boolean(hasOwnRows || holdings?.unknownFile);
  const previous = await findPreviousRun(request, value, cursor, keepsRows);
  if (previous) return { ...start, ...previous };
  return { ...start, cursor, folder: target.journal.folder, holdings: keepsRows ? holdings : undefined };
}

const hasRows = ({ state }: Holdings['loads'][number]): boolean => state === 'present' || state === 'partial';

/** The loads that the job's own source made into the destination, and the other cursors that have rows there. */
async function sortLoads(request: StartRequest, cursor?: Cursor): Promise<{ own: Load[]; others: Cursor[] }> {
  const { job, target, key, cursors } = request;
  const { place, filter } = describeLoad(target, job);
  const isHere = inDestination(target, job, place);
  const own = (cursor?.loads ?? []).filter((load) => isHere(load) && (load.filter ?? filter) === filter);
  const foreign = cursors
    .filter((each) => isOnSameColumn(each, key))
    .flatMap((owner) => (owner.loads ?? []).map((load) => ({ owner, load })))
    .filter(({ load }) => isHere(load) && !own.includes(load));
  if (foreign.length === 0) return { own, others: [] };
  const loads = foreign.map(({ load }) => load);
  const isThere = (await findHoldings(request, loads)).loads.map(hasRows);
  return { own, others: [...new Set(foreign.filter((_, i) => isThere[i]).map(({ owner }) => owner))] };
}

async function findOwnRows(request: StartRequest, own: Load[]): Promise<Holdings> {
  const { job, target } = request;
  const { place } = describeLoad(target, job);
  const holdings = await findHoldings(request, own);
  if (!holdings.loads.some(hasRows) || !(await target.isEmpty?.())) return holdings;
  // An emptied transactional table still has files. So has an external one whose partition was dropped.
  for (const load of holdings.loads.filter((each) => each.state !== 'empty' && isWithin(each.place, place))) {
    load.state = load.isUnlisted || load.state === 'gone' ? 'gone' : 'partial';
  }
  return { loads: holdings.loads };
}

/** The destination is the directory, table or partition that the job names. All the dates of a template are one. */
function inDestination(target: ImportTarget, job: CheckedImportJob, place: string): (load: Load) => boolean {
  const { name, journalDir } = job.incremental as Incremental;
  const { location, journal } = target;
  const fixedPart = posix.dirname(posix.dirname(journal.folder));
  const isDated = journalDir?.includes('{{date') && isWithin(location.path, fixedPart);
  const root = isDated ? fixedPart : target.isTable && name !== undefined ? location.path : undefined;
  return (load) => isWithin(posix.resolve(journal.folder, load.place), root ?? posix.resolve(journal.folder, place));
}
