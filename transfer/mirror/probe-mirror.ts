// Decides whether a mirror's run continues from its cursor, or copies the table first.
import { createHash } from 'node:crypto';
import type { Connection, Login } from '../../databases/database';
import { readKeyOffsets, statementFor } from '../../databases/shared/statements';
import type { Column } from '../../job/columns';
import type { Cursor, LogPosition } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import type { Mirror } from '../../job/mirror';
import { isSameOwner } from '../../job/owner';
import type { Access } from '../../lake/access';
import type { Destination } from '../../lake/destination';
import { holdsRows } from '../../lake/target';
import type { CommitRecord } from '../../stores/journal/records';
import { inspectDestination, measure, refuseOthersRows } from '../import/full-refresh';
import { cursorKey, findCursor } from '../incremental/recorded-cursors';
import { describeColumn } from '../incremental/schema-drift';
import { findRemasked } from '../personal-data';
import { deletionColumn, probeSource, sourceDatabase } from '../source';
import { checkTable, openLog } from './read-log';

export interface MirrorRequest {
  access: Access;
  job: CheckedImportJob;
  target: Destination;
  /** Absent in a preview, which leaves the server as it is. */
  consumer?: string;
  /** Why the log could not tell this run what became of the table. */
  stale?: string;
}

/** The name by which the server knows a mirror of one of its databases into a destination. It is kept on the server. */
export function consumerName(destination: string, { database }: Login): string {
  return `decant_${digest([destination, database]).slice(0, 16)}`;
}

/** Of a single table. Two catalogs may each have a table of one name, and their journals tell those apart. */
export function consumerOf(access: Access, job: CheckedImportJob, target: Destination): string {
  return consumerName(`${target.url} ${target.journalDir ?? ''}`, sourceDatabase(access, job).login);
}

export async function probeMirror(connection: Connection, request: MirrorRequest): Promise<Probe & { mirror: Mirror }> {
  const { access, job, target, consumer, stale } = request;
  const log = openLog(connection, consumer ?? consumerOf(access, job, target));
  let probe = await probeSource(connection, job.source);
  let table = await checkTable(log, job, probe.columns);
  const standing = await judgeCursor(access, connection, job, target, probe);
  const reason = job.destination.fullRefresh ? undefined : (stale ?? standing.reason);
  const copies = !standing.from || stale !== undefined;
  if (copies) await refuseLoss(request, standing.hasCursor, reason);

  const from = copies ? consumer && (await log.start(table)) : standing.from;
  if (copies) {
    // The log shows a change of columns only if that comes after the start.
    probe = await probeSource(connection, job.source);
    table = await checkTable(log, job, probe.columns);
  }
  const cursor: Cursor = {
    ...cursorKey(job, sourceDatabase(access, job).login),
    scale: 'log',
    window: [],
    identity: [],
    columns: probe.columns.map(describeColumn),
    settings: copies ? await digestSettings(connection, job, probe) : standing.settings,
    softDelete: job.incremental?.softDelete,
    log: from || undefined,
  };
  const key = table.key.map((place) => (probe.columns[place] as Column).name);
  const mirror = { key, cursor, copies, reason, isFirst: !standing.hasCursor };
  const added = deletionColumn(connection, job);
  if (added === undefined) return { ...probe, mirror };

  const whole = await probeSource(connection, job.source, added);
  // A row that was deleted before a column was added has no value for it.
  const columns = whole.columns.map((column) => (key.includes(column.name) ? column : { ...column, nullable: true }));
  return { ...whole, columns, mirror };
}

/** The cursor's position, if a run would continue from it and not copy. */
export async function findStart(
  access: Access,
  connection: Connection,
  job: CheckedImportJob,
  target: Destination,
): Promise<LogPosition | undefined> {
  return (await judgeCursor(access, connection, job, target, await probeSource(connection, job.source))).from;
}

interface Standing {
  hasCursor: boolean;
  /** These two are set if the cursor can be continued. */
  from?: LogPosition;
  settings?: string;
  reason?: string;
}

async function judgeCursor(
  access: Access,
  connection: Connection,
  job: CheckedImportJob,
  target: Destination,
  probe: Probe,
): Promise<Standing> {
  const commit = await target.journal.lastCommit();
  const cursor = findCursor(commit?.cursors, cursorKey(job, sourceDatabase(access, job).login));
  if (!commit || !cursor) return { hasCursor: false };
  const stop = (reason?: string): Standing => ({ hasCursor: true, reason });
  const older = probe.columns.filter(({ name }) =>
    cursor.columns?.some((each) => each.startsWith(`${name.toLowerCase()} `)),
  );
  refuseForgetting(job, target, cursor, findRemasked(older, commit));
  if (job.destination.fullRefresh) return stop();
  if (String(cursor.columns) !== String(probe.columns.map(describeColumn))) return stop('its columns changed');
  const { log, settings, writer } = cursor;
  if (settings !== (await digestSettings(connection, job, probe))) {
    return stop("the job's format, casts, time zone or URL options changed");
  }
  if (!writer || !isSameOwner(writer, commit.writer)) return stop('another job wrote to its copy');
  const damage = await findDamage(access, job, target, commit);
  return damage ? stop(`its copy ${damage}`) : { hasCursor: true, from: log, settings };
}

/** No copy can bring the deleted rows back, or the times of their deletion. */
function refuseForgetting(
  { incremental, destination }: CheckedImportJob,
  { url }: Destination,
  last: Cursor,
  remasked: string[],
): void {
  if (last.softDelete === undefined || (destination.fullRefresh && destination.ifExists === 'replace')) return;
  const refuse = (reason: string, field: string): never => {
    const wayOut = 'Or, if they may go, run once with `destination.fullRefresh` and `destination.ifExists: replace`.';
    throw new DecantError('Refused', `${url} keeps deleted rows ${reason}. ${wayOut}`, field);
  };
  if (last.softDelete.toLowerCase() !== incremental?.softDelete?.toLowerCase()) {
    refuse(`by its column ${last.softDelete}. Name that in \`incremental.softDelete\``, 'incremental.softDelete');
  }
  if (remasked.length > 0) {
    refuse(
      `whose ${remasked.join(', ')} cannot be masked anew. Give the earlier \`source.mask\` and key`,
      'source.mask',
    );
  }
}

/** What others have done to the destination since the mirror's commit. */
async function findDamage(
  access: Access,
  job: CheckedImportJob,
  target: Destination,
  commit: CommitRecord,
): Promise<string | undefined> {
  const changed = 'was changed by another program';
  if (target.history) {
    const { broken, addedAt, deletedAt, hasLostColumn } = await target.history();
    return broken ?? (hasLostColumn || (addedAt ?? deletedAt) !== undefined ? changed : undefined);
  }
  const [{ entries }, size] = [await inspectDestination(access, job, target), commit.origin?.size];
  if (entries && size && digest(measure(entries)) !== digest(size)) return changed;
  return (await target.stillHolds?.(commit)) === false ? changed : undefined;
}

/** A copy replaces all that is there. Unasked, it replaces only the mirror's own rows. */
async function refuseLoss({ access, job, target }: MirrorRequest, hasCursor: boolean, reason?: string): Promise<void> {
  const contents = await inspectDestination(access, job, target);
  if (job.destination.fullRefresh) return refuseOthersRows(job, target, contents);
  if (hasCursor ? contents.isOwn : !(await holdsRows(target))) return;
  const need = reason ? `${job.source.table} must be copied again, because ${reason}. But ` : '';
  const flags = `\`destination.fullRefresh\`${contents.isOwn ? '' : ' and `destination.ifExists: replace`'}`;
  const message = `${need}${target.url} holds rows that this mirror did not write. If they may go, run it once with ${flags}.`;
  throw new DecantError('Refused', message);
}

async function digestSettings(connection: Connection, job: CheckedImportJob, probe: Probe): Promise<string> {
  const { format, columnTypes, source, incremental } = job;
  const names = probe.columns.map(({ name }) => name);
  const sql = statementFor(probe.statement);
  const offsets = await readKeyOffsets(connection, sql, names);
  // The URL's options decide these.
  const { columns } = await connection.prepareSelect(sql);
  const rules = columns.map(({ kind, zeroDates, isPlainYear }) => [kind, zeroDates, isPlainYear]);
  return digest([source.table, format, columnTypes, source.timesAsText, incremental?.softDelete, offsets, rules]);
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);
}
