// A TIMESTAMP is an instant, but MySQL copies and compares one by its wall clock, which two instants can share.
import { repeatsTimes } from '../../../bytes/zone-clock';
import type { Staging, TargetTable } from '../../../job/export-steps';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inTimeZone, restoring } from '../zone-rules';

/**
 * TIMESTAMP values are loaded in UTC, where no hour repeats. But a DEFAULT NOW() must use the server's zone. So a target
 * that computes values cannot be loaded as a copy, unless the files are in the server's zone and that repeats no hour.
 */
export function needsOwnZone(target: TargetTable): boolean {
  return target.computes && (target.inputZone !== undefined || hasAmbiguousClocks(target));
}

/** Whether two values of a TIMESTAMP column can read alike in the session that applies the rows. */
export function hasAmbiguousClocks(target: TargetTable): boolean {
  const { zones } = target;
  return zones !== undefined && hasTimestamps(target) && repeatsTimes(zones.session ?? zones.input);
}

/**
 * For statements that copy staged rows. MySQL copies a TIMESTAMP by its wall clock under the modes that refuse zero
 * dates, which the rows have passed already.
 */
export function keepingInstants<T>(session: Session, target: TargetTable, work: () => Promise<T>): Promise<T> {
  if (!hasAmbiguousClocks(target)) return work();
  return target.computes ? withZeroDates(session, work) : inTimeZone(session, '+00:00', work);
}

export function withZeroDates<T>(session: Session, work: () => Promise<T>): Promise<T> {
  const mode = "REPLACE(REPLACE(@@sql_mode, 'NO_ZERO_IN_DATE', ''), 'NO_ZERO_DATE', '')";
  return restoring(session, 'sql_mode', () => session.query(`SET sql_mode = ${mode}`).then(work));
}

/** Whether TIMESTAMP values are sent in UTC, to a session that is in UTC meanwhile. */
export function loadsInUtc(target: TargetTable, staging?: Staging): boolean {
  const computes = target.computes && (staging?.kind ?? 'copy') === 'copy';
  return target.zones !== undefined && hasTimestamps(target) && !computes;
}

function hasTimestamps({ columns }: TargetTable): boolean {
  return columns.some(({ kind }) => kind === 'timestamp');
}

export function sameKey(target: TargetTable, key: string[], alias = 's'): string {
  const staged = instantsOf(target, key, `${alias}.`);
  const instants = instantsOf(target, key, 't.').map((instant, index) => `${instant} <=> ${staged[index]}`);
  return [...key.map((name) => `t.${quoteName(name)} = ${alias}.${quoteName(name)}`), ...instants].join(' AND ');
}

/** SQL for the instant of each TIMESTAMP among these columns. */
export function instantsOf({ columns }: TargetTable, names: string[], alias = ''): string[] {
  const timestamps = columns.filter(({ name, kind }) => kind === 'timestamp' && names.includes(name));
  return timestamps.map(({ name }) => `UNIX_TIMESTAMP(${alias}${quoteName(name)})`);
}
