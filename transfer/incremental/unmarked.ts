import type { Session } from '../../databases/mysql/session';
import { allOf } from '../../databases/statements';
import { type Cursor, RowRule } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import { formatCount } from '../../job/units';
import type { CheckedRows } from './checked-rows';
import { MAX_WATCHED_ROWS } from './window';

export interface UnmarkedPlan {
  /** What the splits do with these rows. Absent if they do not read them. */
  rule?: string;
  count: number;
  next: Pick<Cursor, 'unmarked' | 'watchesUnmarked'>;
  warnings: string[];
}

/** Rows that no cursor can place: NULL, and the zero date. */
export function isUnmarked({ scale }: CheckedRows, column: string): string {
  return `(${column} <=> NULL${scale.isTime ? ` OR ${column} = 0` : ''})`;
}

/**
 * Such rows stay in the window for good, so that new ones arrive. Too many for that are only counted and summed.
 * `isWanted` means that the run loads from the beginning, and `replacesByKey` that a row may safely arrive twice.
 */
export async function planUnmarked(
  session: Session,
  rows: CheckedRows,
  digest: string,
  cursor: Cursor | undefined,
  { isWanted, replacesByKey }: { isWanted: boolean; replacesByKey: boolean },
): Promise<UnmarkedPlan> {
  const condition = allOf(rows.filter, isUnmarked(rows, rows.column));
  const [row] = await session.query(
    `SELECT COUNT(*) AS count, BIT_XOR(CRC32(${digest})) AS digest FROM ${rows.from} WHERE ${condition}`,
  );
  const now = { count: Number(row?.count), digest: String(row?.digest) };
  const fits = now.count <= MAX_WATCHED_ROWS;
  const plan = (rule?: string, ...warnings: string[]): UnmarkedPlan => ({
    rule,
    count: now.count,
    next: fits || rule === RowRule.unmarked ? { watchesUnmarked: true } : { unmarked: now },
    warnings,
  });
  if (isWanted) return plan(RowRule.new);
  if (cursor?.watchesUnmarked) return plan(RowRule.unmarked);

  const remember = fits ? RowRule.skip : undefined;
  const before = cursor?.unmarked;
  if (now.count === 0) return plan(RowRule.unmarked);
  if (now.count === before?.count && now.digest === before.digest) return plan(remember);
  if (cursor && replacesByKey) return plan(RowRule.new);
  const which = `${formatCount(now.count)} rows whose ${rows.field.name} is NULL or zero`;
  if (!before) return plan(remember, `The ${which} are not above the last value, and are left out.`);
  throw new DecantError(
    'Refused',
    `There are ${which}, and no record says which of them are new. Load everything again with ` +
      '`destination.fullRefresh`, or choose an `incremental.column` that every row has.',
  );
}
