import { FixedOffsetZone, IANAZone } from 'luxon';
import type { ZoneRules } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { Row } from '../database';
import { unlessErrno } from './errors';
import type { Session } from './session';
import { quoteText } from './sql';

/** The range of a TIMESTAMP on the newest servers. Older ones give NULL for its second half. */
const ALL_SECONDS = 2 ** 32;
/** Six days. No zone has changed its clocks and changed them back in less. */
const FIRST_STEP = 2 ** 19;
const FIRST_PARTS = 64;
const LATER_PARTS = 8;
const KEPT_SECONDS = 600;
const UNKNOWN_ZONE = 1298;

const constantOffsets = new Map<string, string | undefined>();
/** Cached, so that a thread's next split need not search again. */
let latest: { key: string; rules: ZoneRules } | undefined;

/**
 * Learns the session's zone by asking the server for the time at chosen instants. Its name would not do: the zone
 * may be SYSTEM, and the server's rules may be older or newer than the worker's.
 */
export async function readZoneRules(session: Session): Promise<ZoneRules> {
  const [server] = await session.query(
    `SELECT @@time_zone AS zone, ${offsetAt('0')} AS first, @@system_time_zone, @@hostname, @@port,
       UNIX_TIMESTAMP() DIV ${KEPT_SECONDS}`,
  );
  const key = JSON.stringify(server);
  if (latest?.key === key) return latest.rules;
  const found = /^[+-]/.test(server?.zone ?? '') ? [] : await findChanges(session);
  const rules = {
    changes: found.map(({ start }) => Number(start) + 1),
    offsets: [Number(server?.first), ...found.map(({ next }) => Number(next))],
  };
  latest = { key, rules };
  return rules;
}

/** A server with no zone tables knows only offsets. `field` is the job field to blame if none can stand for the zone. */
export async function setTimeZone(session: Session, zone: string, field: string): Promise<void> {
  if (await unlessErrno([UNKNOWN_ZONE], session.query(`SET time_zone = ${quoteText(zone)}`))) return;
  const offset = constantOffset(zone);
  if (offset && offset !== zone) return setTimeZone(session, offset, field);
  const advice = `Load its zone tables with mysql_tzinfo_to_sql, or give \`${field}\` an offset such as +08:00.`;
  throw new DecantError('BadSql', `The server does not know the time zone ${zone}. ${advice}`, field);
}

export function inTimeZone<T>(session: Session, zone: string, work: () => Promise<T>): Promise<T> {
  return restoring(session, 'time_zone', () => setTimeZone(session, zone, 'destination.timeZone').then(work));
}

/** Runs `work`, and then gives a session variable its earlier value back. */
export async function restoring<T>(session: Session, name: string, work: () => Promise<T>): Promise<T> {
  const [before] = await session.query(`SELECT @@${name} AS value`);
  try {
    return await work();
  } finally {
    await session.query(`SET ${name} = ${quoteText(before?.value as string)}`);
  }
}

/** Such as +09:00 for Asia/Tokyo. Undefined if the zone's clocks change at any time that a TIMESTAMP can hold. */
function constantOffset(name: string): string | undefined {
  const fixed = FixedOffsetZone.parseSpecifier(name.replace(/^(Etc\/(UTC|GMT)$|GMT|Z$)/i, 'UTC'));
  if (fixed) return fixed.formatOffset(0, 'short');
  // An abbreviation such as IST stands for several zones.
  if (!name.includes('/') || !IANAZone.isValidZone(name)) return undefined;
  if (!constantOffsets.has(name)) {
    const zone = IANAZone.create(name);
    const isConstant = multiples(FIRST_STEP, ALL_SECONDS).every((at) => zone.offset(at * 1000) === zone.offset(0));
    constantOffsets.set(name, isConstant ? zone.formatOffset(0, 'short') : undefined);
  }
  return constantOffsets.get(name);
}

/** Finds intervals whose ends have different offsets, and narrows each to the second before the change. */
async function findChanges(session: Session): Promise<Row[]> {
  let starts = multiples(FIRST_STEP * FIRST_PARTS, ALL_SECONDS);
  for (let span = FIRST_STEP * FIRST_PARTS, step = FIRST_STEP; ; span = step, step = Math.ceil(step / LATER_PARTS)) {
    const next = offsetAt(`a.n + b.n + ${step}`);
    const found = await session.query(
      `SELECT a.n + b.n AS start, ${next} AS next FROM ${tableOf(starts)} a, ${tableOf(multiples(step, span))} b
       WHERE ${offsetAt('a.n + b.n')} <> ${next} ORDER BY 1`,
    );
    if (step === 1 || found.length === 0) return found;
    starts = found.map(({ start }) => Number(start));
  }
}

function offsetAt(instant: string): string {
  return `TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(${instant})) - (${instant})`;
}

function multiples(step: number, below: number): number[] {
  return Array.from({ length: below / step }, (_, index) => index * step);
}

function tableOf(numbers: number[]): string {
  return `(${numbers.map((number) => `SELECT ${number} AS n`).join(' UNION ALL ')})`;
}
