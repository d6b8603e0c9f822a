import { type KeyBucket, type KeySpread, readKeyExtent, type SplitKey, type SpreadRequest } from '../../splitting';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { estimateRows, qualify } from '../table-facts';

/** Below this many rows in a split, estimates are rough and a scan is cheap. */
const MIN_ROWS_TO_BISECT = 50_000;
/** InnoDB counts a span of a few pages exactly and doubles its guess at a longer one, so the two must not mix. */
const MIN_ROWS_TO_HALVE = 32_000;

interface Span {
  low: bigint;
  high: bigint;
  rows: number;
}

export async function estimateByIndex(
  session: Session,
  key: SplitKey,
  wanted: SpreadRequest,
): Promise<KeySpread | undefined> {
  const { splits, estimatedRows: rows } = wanted;
  if (!key.index || key.parts[0].scale !== 'integer' || rows / splits < MIN_ROWS_TO_BISECT) return undefined;
  const buckets = await bisectIndex(session, key, splits);
  const total = buckets.reduce((sum, bucket) => sum + bucket.rows, 0);
  // One value of a composite key's first column may fill much of a split, and only the other columns divide it.
  const isCoarse = key.parts.length > 1 && buckets.some((bucket) => bucket.rows > total / splits / 2);
  // A filter may have left few keys between its ends. The spans' estimates run to about twice their rows.
  const isSmall = total / 2 / splits < MIN_ROWS_TO_BISECT;
  return isCoarse || isSmall ? undefined : { buckets, rows };
}

/**
 * Maps an integer index by halving its fuller spans, on the optimiser's estimates. The cost follows the number of
 * splits, not of rows. Spans shrink to the keys that exist, so a wide gap costs one step.
 */
async function bisectIndex(session: Session, key: SplitKey, splits: number): Promise<KeyBucket[]> {
  const { table, name, column } = key.index as NonNullable<SplitKey['index']>;
  const value = quoteName(column);
  // Not FORCE INDEX, under which MySQL skips the estimate.
  const from = `${qualify(table)} USE INDEX (${quoteName(name)})`;
  const count = (condition: string): Promise<number> =>
    estimateRows(session, `SELECT ${value} FROM ${from} WHERE ${condition}`);
  const measure = async (low: bigint, high: bigint): Promise<Span> => ({
    low,
    high,
    rows: Math.max(1, await count(`${value} BETWEEN ${low} AND ${high}`)),
  });

  async function halve({ low, high }: Span): Promise<Span[]> {
    const middle = low + (high - low) / 2n;
    const [gap] = await session.query(
      `SELECT (SELECT MAX(${value}) FROM ${from} WHERE ${value} <= ${middle}) AS below,
              (SELECT MIN(${value}) FROM ${from} WHERE ${value} > ${middle}) AS above`,
    );
    // Rows may be deleted meanwhile, so each half is kept inside its parent.
    const below = BigInt(gap?.below ?? low);
    const above = BigInt(gap?.above ?? high);
    return [await measure(low, below < low ? low : below), await measure(above > high ? high : above, high)];
  }

  const [low, high] = await readKeyExtent(session, key);
  if (low === undefined || high === undefined) return [];
  const spansPerSplit = splits <= 64 ? 16 : 4;
  let spans = [await measure(BigInt(low), BigInt(high))];
  for (;;) {
    const total = spans.reduce((sum, { rows }) => sum + rows, 0);
    const limit = Math.max(MIN_ROWS_TO_HALVE, total / (splits * spansPerSplit));
    const finer: Span[] = [];
    for (const span of spans) finer.push(...(span.rows > limit && span.low < span.high ? await halve(span) : [span]));
    if (finer.length === spans.length) break;
    spans = finer;
  }

  const nulls = key.nullable ? [{ end: [], rows: await count(`${value} IS NULL`) }] : [];
  return [...nulls, ...spans.map((span) => ({ end: [String(span.high)], rows: span.rows }))];
}
