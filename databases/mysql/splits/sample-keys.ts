import { allOf } from '../../statements';
import type { Session } from '../session';
import type { SplitKey } from './find-key';
import type { Cut, Stretch } from './ranges';

const MIN_SAMPLE = 10_000;
const MAX_SAMPLE = 500_000;
const SAMPLES_PER_SPLIT = 50;

export interface Survey {
  stretches: Stretch[];
  rows: number;
}

/** Draws keys evenly in one scan, and has the server put them in order. A small source is drawn whole. */
export async function sampleKeys(session: Session, key: SplitKey, splits: number): Promise<Survey> {
  const size = Math.min(MAX_SAMPLE, Math.max(MIN_SAMPLE, splits * SAMPLES_PER_SPLIT));
  const names = key.parts.map((_, i) => `decant_key_${i}`);
  const drawn = key.parts.map(({ sample }, i) => `${sample} AS ${names[i]}`);
  const printed = key.parts.map(({ print }, i) => print(names[i] as string));
  const { rows } = await session.select(
    `SELECT decant_lot, ${names[0]} <=> NULL, ${printed.join(', ')} FROM (
       SELECT ${drawn.join(', ')}, RAND(1) AS decant_lot FROM ${key.from} WHERE ${allOf(key.filter)}
       ORDER BY decant_lot LIMIT ${size}
     ) AS drawn ORDER BY ${names.join(', ')}`,
  );

  const stretches: Stretch[] = [];
  let highestLot = 0;
  for (const [lot, isNull, ...values] of rows) {
    highestLot = Math.max(highestLot, Number(String(lot)));
    const literals = String(isNull) === '1' ? [] : key.parts.map(({ literal }, i) => literal(String(values[i])));
    const end = literals.includes(undefined) ? undefined : (literals as Cut);
    const last = stretches.at(-1);
    if (last && last.end?.join() === end?.join()) last.rows++;
    else stretches.push({ end, rows: 1 });
  }
  // The lots are even between 0 and 1, so the highest one drawn is the share of rows that was drawn.
  return { stretches, rows: rows.length < size ? rows.length : Math.round(size / highestLot) };
}
