// From how a key's values are spread to the conditions of its ranges.
import type { Connection, Row } from '../../databases/database';
import {
  type Cut,
  type KeyBucket,
  type KeyPart,
  type KeySpread,
  readKeyExtent,
  type SplitKey,
  type Splitting,
} from '../../databases/splitting';
import { allOf } from '../../databases/statements';
import { DecantError } from '../../job/errors';
import { MAX_SPLITS } from '../../job/import-job';

const MIN_SAMPLE = 10_000;
const MAX_SAMPLE = 500_000;
const SAMPLES_PER_SPLIT = 50;
const TESTS_PER_STATEMENT = 200;

/** Draws keys evenly in one scan, and has the server put them in order. A small source is drawn whole. */
export async function sampleKeys({ query, splitting }: Connection, key: SplitKey, splits: number): Promise<KeySpread> {
  const size = Math.min(MAX_SAMPLE, Math.max(MIN_SAMPLE, splits * SAMPLES_PER_SPLIT));
  const names = key.parts.map((_, i) => `decant_key_${i}`);
  const drawn = key.parts.map(({ sample }, i) => `${sample} AS ${names[i]}`);
  const printed = key.parts.map(({ print }, i) => `${print(names[i] as string)} AS printed_${i}`);
  const rows = await query(
    `SELECT decant_lot, CASE WHEN ${splitting.isNull(names[0] as string)} THEN 1 END AS is_null, ${printed} FROM (
       SELECT ${drawn}, ${splitting.random} AS decant_lot FROM ${key.from} WHERE ${allOf(key.filter)}
       ORDER BY decant_lot LIMIT ${size}
     ) AS drawn ORDER BY ${names}`,
  );

  const values = rows.filter(({ is_null }) => !is_null);
  const buckets: KeyBucket[] = values.length < rows.length ? [{ end: [], rows: rows.length - values.length }] : [];
  for (const row of values) {
    const literals = key.parts.map(({ literal }, i) => literal(String(row[`printed_${i}`])));
    const end = literals.includes(undefined) ? undefined : (literals as Cut);
    const last = buckets.at(-1);
    if (last && last.end?.join() === end?.join()) last.rows++;
    else buckets.push({ end, rows: 1 });
  }
  // The lots are even between 0 and 1, so the highest one drawn is the share of rows that was drawn.
  const highestLot = rows.reduce((highest, { decant_lot }) => Math.max(highest, Number(decant_lot)), 0);
  return { buckets, rows: rows.length < size ? rows.length : Math.round(size / highestLot) };
}

/** Chooses up to `count - 1` cuts, each as near as the buckets allow to an equal share of the rows that remain. */
export function chooseCuts(buckets: KeyBucket[], count: number): Cut[] {
  const cuts: Cut[] = [];
  let remaining = buckets.reduce((sum, { rows }) => sum + rows, 0);
  let held = 0;
  for (const [i, { end, rows }] of buckets.entries()) {
    const next = buckets[i + 1];
    if (!next || cuts.length === count - 1) break;
    held += rows;
    if (!end || held + next.rows / 2 < remaining / (count - cuts.length)) continue;
    cuts.push(end);
    remaining -= held;
    held = 0;
  }
  return cuts;
}

/** Keeps the cuts that the server itself finds safe and strictly ascending. Dropping one only joins two ranges. */
export async function keepSafeCuts(connection: Connection, { parts }: SplitKey, candidates: Cut[]): Promise<Cut[]> {
  let cuts = await keep(connection, candidates, (cut) => cut.flatMap((value, i) => parts[i]?.isSafeCut?.(value) ?? []));
  const typed = (cut: Cut): string[] => cut.map((value, i) => parts[i]?.typed?.(value) ?? value);
  // ORDER BY and < can disagree, as on long strings, and a collation can find two spellings equal.
  for (let before = Number.POSITIVE_INFINITY; cuts.length < before; ) {
    before = cuts.length;
    cuts = await keep(connection, cuts, (cut, previous) =>
      previous?.length ? [`(${typed(previous)}) < (${cut})`] : [],
    );
  }
  return cuts;
}

async function keep(
  { query }: Connection,
  cuts: Cut[],
  testsFor: (cut: Cut, previous?: Cut) => string[],
): Promise<Cut[]> {
  const tests = cuts.map((cut, i) => `CASE WHEN ${allOf(...testsFor(cut, cuts[i - 1]))} THEN 1 END AS t${i}`);
  const passed: Row = {};
  for (let at = 0; at < tests.length; at += TESTS_PER_STATEMENT) {
    Object.assign(passed, ...(await query(`SELECT ${tests.slice(at, at + TESTS_PER_STATEMENT)}`)));
  }
  return cuts.filter((_, i) => passed[`t${i}`]);
}

/**
 * Conditions of which every row meets exactly one, provided that the cuts ascend. Each cut gives two opposite
 * comparisons, the outer ranges are open, and the first takes the NULLs.
 */
export function rangeConditions(splitting: Splitting, { parts, nullable }: SplitKey, cuts: Cut[]): string[] {
  const key = parts.map(({ sql }) => sql);
  const leading = parts[0].sql;
  const isNull = splitting.isNull(leading);
  return [undefined, ...cuts].map((previous, i) => {
    const cut = cuts[i];
    if (!previous) {
      if (!cut) return allOf();
      return cut.length === 0 ? isNull : `(${compare(key, cut, '<', '<=')} OR ${isNull})`;
    }
    // On MySQL 9, DATE() of a date with a zero in it is NULL, and yet compares as a date.
    const isSet = nullable || previous.length === 0 ? `${leading} IS NOT NULL` : undefined;
    const after = previous.length === 0 ? undefined : compare(key, previous, '>', '>');
    return allOf(isSet, after, cut && compare(key, cut, '<', '<='));
  });
}

/** Spelt out, because not every database uses an index for `(a, b) > (1, 2)`. */
function compare([column, ...columns]: string[], [value, ...values]: Cut, strict: string, last: string): string {
  if (values.length === 0) return `${column} ${last} ${value}`;
  return `(${column} ${strict} ${value} OR ${column} = ${value} AND ${compare(columns, values, strict, last)})`;
}

/** A key's values as whole steps: itself for an integer, seconds for a time. */
interface Ruler {
  /** Takes a value as the server prints it, or its literal. Undefined for one such as infinity. */
  position(value: string): bigint | undefined;
  printed(position: bigint): string;
}

const quoted = (value: string): string => /'(.*)'/.exec(value)?.[1] ?? value;

const integers: Ruler = { position: BigInt, printed: String };

const dates = (length: number): Ruler => ({
  position(value) {
    const [, day, time = '00:00:00'] = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)[.\d+]*)?$/.exec(quoted(value)) ?? [];
    return day === undefined ? undefined : BigInt(Date.parse(`${day}T${time}Z`) / 1000);
  },
  printed: (position) => new Date(Number(position) * 1000).toJSON().replace('T', ' ').slice(0, length),
});

const times: Ruler = {
  position(value) {
    const [hours = 0, minutes = 0, seconds = 0] = quoted(value).replace('-', '').split(':').map(Number);
    return BigInt(Math.trunc(hours * 3600 + minutes * 60 + seconds)) * (value.includes('-') ? -1n : 1n);
  },
  printed(position) {
    const seconds = position < 0n ? -position : position;
    return `${position < 0n ? '-' : ''}${seconds / 3600n}:${(seconds / 60n) % 60n}:${seconds % 60n}`;
  },
};

const RULERS: Partial<Record<KeyPart['scale'], Ruler>> = {
  integer: integers,
  date: dates(10),
  datetime: dates(19),
  timestamp: dates(19),
  time: times,
};

/** Adds cuts until no range of the key's first part is wider than `limit`. */
export async function limitKeyRange(connection: Connection, key: SplitKey, cuts: Cut[], limit: number): Promise<Cut[]> {
  const [part] = key.parts;
  const ruler = RULERS[part.scale];
  if (!ruler) throw refusal('applies only to a split by an integer, a date or a time. Leave it out');

  const [low, high] = await readKeyExtent(connection, { ...key, filter: allOf(key.filter, part.isRealDate) });
  const [first, last] = [low && ruler.position(low), high && ruler.position(high)];
  if (typeof first !== 'bigint' || typeof last !== 'bigint') return [];

  const step = BigInt(part.scale === 'date' ? Math.max(limit, 86_400) : limit);
  if ((last - first) / step + BigInt(cuts.length) >= MAX_SPLITS) {
    throw refusal(`would make more than ${MAX_SPLITS} splits of the keys from ${low} to ${high}. Raise it`);
  }

  const positions: bigint[] = [];
  let at = first - 1n;
  const ends = cuts.flatMap(([value]) => (value === undefined ? [] : (ruler.position(value) ?? [])));
  for (const end of [...ends.filter((each) => each <= last), last]) {
    const pieces = (end - at + step - 1n) / step;
    for (let piece = 1n; piece <= pieces; piece++) positions.push(at + ((end - at) * piece) / pieces);
    if (end > at) at = end;
  }
  const literals = positions.slice(0, -1).map((position) => part.literal(ruler.printed(position)));
  return literals.flatMap((literal) => (literal === undefined ? [] : [[literal]]));
}

function refusal(problem: string): DecantError {
  return new DecantError('InvalidJob', `\`split.maxKeyRange\` ${problem}.`, 'split.maxKeyRange');
}
