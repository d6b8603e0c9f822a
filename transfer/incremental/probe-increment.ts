import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import { readGtids } from '../../databases/mysql/same-server';
import type { Session } from '../../databases/mysql/session';
import type { Column } from '../../job/columns';
import type { Cursor } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import type { Incremental } from '../../job/incremental';
import type { Access } from '../../lake/access';
import type { OldRows } from '../../lake/destination';
import type { ImportTarget } from '../../lake/target';
import type { CommitRecord } from '../../stores/journal/records';
import { checkMerge } from '../merge/merge-increment';
import { scalesOf } from './identity';
import { digestsToKeep } from './kept-digests';
import { describeLoad } from './loads';
import { planIncrement } from './plan-increment';
import { chooseStart, cursorKey, findCursor, type RecordedStart } from './recorded-cursors';
import { orderColumns, recordedColumns, refuseDrift, typeOf } from './schema-drift';

const BEGINNING: RecordedStart = { warnings: [] };
const REREADING = "The source's columns have changed, so all of its rows are read and merged again.";

interface Questions {
  oldRows(order: Column[]): Promise<OldRows>;
  isEmpty(): Promise<boolean>;
}

/** Narrows a probed source to what the last commit has not delivered. */
export async function probeIncrement(
  access: Access,
  session: Session,
  login: MySqlLogin,
  job: CheckedImportJob,
  target: ImportTarget,
  lastCommit: CommitRecord | undefined,
  whole: Probe,
  { oldRows, isEmpty }: Questions,
): Promise<{ found: Probe; recorded: Column[]; continues: boolean }> {
  const incremental = job.incremental as Incremental;
  const { fullRefresh } = job.destination;
  const key = cursorKey(job, login);
  const previous = findCursor(lastCommit?.cursors, key);
  const chosen = fullRefresh ? BEGINNING : await chooseStart(access, target, lastCommit, key, job, isEmpty);

  // Beside a seed, a cursor that has no rows in the destination only adds late ones.
  const isBound = chosen.cursor !== undefined && (chosen.seed === undefined || chosen.holdings !== undefined);
  const recorded = fullRefresh ? [] : await recordedColumns(target, lastCommit, isBound);
  refuseDrift(job, whole.columns, recorded);
  const order = orderColumns(whole.columns, recorded);
  const merged = incremental.mergeKey && !fullRefresh ? await oldRows(order) : 'none';
  // ALTER TABLE changes rows and not their check column, so a merged copy can follow it only by reading them all.
  const rereads = merged === 'fewer columns' || (merged === 'all columns' && hasOtherColumns(whole.columns, previous));
  const start: RecordedStart = rereads
    ? { warnings: [REREADING] }
    : { ...chosen, cursor: chosen.cursor && { scales: scalesOf(recorded), ...chosen.cursor } };
  const { next, load, continued, keeps, planning, newest, isKeyUnique, isRekeyed, warnings, ...probe } =
    await planIncrement(session, job, whole, start, order, login.tinyIntAsBoolean);
  if (incremental.mergeKey)
    checkMerge(job, { ...probe, isKeyUnique }, recorded.length > 0 ? lastCommit?.format : undefined);

  const delivered = continued?.delivered;
  const kept = continued && digestsToKeep(continued, keeps, next.window);
  const found = {
    ...probe,
    increment: {
      cursor: {
        ...next,
        name: key.name ?? previous?.name,
        source: key.source,
        marks: kept?.marks,
        columns: incremental.mergeKey && whole.columns.map(describeColumn),
        resetAt: latest(previous?.resetAt, incremental.reset?.at),
        jobCreatedAt: latest(previous?.jobCreatedAt, incremental.createdAt),
        loads: load ? [{ ...load, ...describeLoad(target, job) }] : [],
      },
      delivered: delivered && {
        path: `${start.folder}/${delivered.file}`,
        crc32: delivered.crc32,
        keepFrom: kept?.keepFrom,
        isRekeyed,
      },
      planning,
      newest,
      // A snapshot starts before a split could ask whether its server has caught up.
      gtids: job.source.consistent ? undefined : await readGtids(session),
      isKeyUnique,
      warnings: [...start.warnings, ...warnings],
    },
  };
  return { found, recorded, continues: isBound || continued !== undefined };
}

function describeColumn(column: Column): string {
  return `${column.name.toLowerCase()} ${typeOf(column)}`;
}

/** Whether a column is new or retyped. A cursor that lists no columns still has their names, as each row's identity. */
function hasOtherColumns(columns: Column[], cursor: Cursor | undefined): boolean {
  if (!cursor) return false;
  return columns.some((column) =>
    cursor.columns ? !cursor.columns.includes(describeColumn(column)) : !cursor.identity.includes(column.name),
  );
}

function latest(...times: (string | undefined)[]): string | undefined {
  return times
    .filter((at) => at !== undefined)
    .sort()
    .at(-1);
}
