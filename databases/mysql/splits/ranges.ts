import { allOf } from '../../statements';

/** The last key of a range: a literal for each leading part of the key. Empty stands for NULL, which comes first. */
export type Cut = string[];

/** A stretch of keys in order, with the rows in it. */
export interface Stretch {
  /** Undefined where it is not safe to cut. */
  end?: Cut;
  rows: number;
}

/** Chooses up to `count - 1` cuts, each as near as the stretches allow to an equal share of the rows that remain. */
export function chooseCuts(stretches: Stretch[], count: number): Cut[] {
  const cuts: Cut[] = [];
  let remaining = stretches.reduce((sum, { rows }) => sum + rows, 0);
  let held = 0;
  for (const [i, { end, rows }] of stretches.entries()) {
    const next = stretches[i + 1];
    if (!next || cuts.length === count - 1) break;
    held += rows;
    if (!end || held + next.rows / 2 < remaining / (count - cuts.length)) continue;
    cuts.push(end);
    remaining -= held;
    held = 0;
  }
  return cuts;
}

/**
 * Conditions of which every row meets exactly one, provided that the cuts ascend. Each cut gives two opposite
 * comparisons, the outer ranges are open, and the first takes the NULLs.
 */
export function rangeConditions(key: string[], cuts: Cut[], nullable: boolean): string[] {
  const [leading] = key;
  // IS NULL would also match the zero date in a NOT NULL column.
  const isNull = `${leading} <=> NULL`;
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

/** Spelt out, because `(a, b) > (1, 2)` does not use an index. */
function compare([column, ...columns]: string[], [value, ...values]: Cut, strict: string, last: string): string {
  if (values.length === 0) return `${column} ${last} ${value}`;
  return `(${column} ${strict} ${value} OR ${column} = ${value} AND ${compare(columns, values, strict, last)})`;
}
