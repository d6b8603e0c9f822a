// Arithmetic on ranges of check values.
import type { Span } from './cursor';

/** A `Span` with its ticks as numbers. `{ after: 3n, upTo: 5n }` holds the ids 4 and 5. */
export interface Interval {
  after?: bigint;
  upTo: bigint;
  until?: number;
}

export function toInterval({ after, upTo, until }: Span): Interval {
  return { after: after === undefined ? undefined : BigInt(after), upTo: BigInt(upTo), until };
}

export function toSpan({ after, upTo, until }: Interval): Span {
  return { after: after?.toString(), upTo: String(upTo), until };
}

export function isEmptyInterval({ after, upTo }: Interval): boolean {
  return after !== undefined && after >= upTo;
}

const withoutEmpty = (intervals: Interval[]): Interval[] => intervals.filter((each) => !isEmptyInterval(each));
const lower = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/** The same values as few intervals, in order. */
export function union(intervals: Interval[]): Interval[] {
  const start = ({ after }: Interval): bigint | number => after ?? Number.NEGATIVE_INFINITY;
  const joined: Interval[] = [];
  for (const next of withoutEmpty(intervals).sort((a, b) => (start(a) < start(b) ? -1 : 1))) {
    const last = joined.at(-1);
    if (!last || start(next) > last.upTo) joined.push({ after: next.after, upTo: next.upTo });
    else if (next.upTo > last.upTo) last.upTo = next.upTo;
  }
  return joined;
}

/** The values of `intervals` that are in none of `holes`. */
export function subtract(intervals: Interval[], holes: Interval[]): Interval[] {
  const cut = (each: Interval, hole: Interval): Interval[] => [
    ...(hole.after === undefined ? [] : [{ ...each, upTo: lower(hole.after, each.upTo) }]),
    { ...each, after: each.after !== undefined && each.after > hole.upTo ? each.after : hole.upTo },
  ];
  let rest = withoutEmpty(intervals);
  for (const hole of union(holes)) rest = withoutEmpty(rest.flatMap((each) => cut(each, hole)));
  return rest;
}

export function intersect(intervals: Interval[], others: Interval[]): Interval[] {
  const [left, right] = [union(intervals), union(others)];
  const common: Interval[] = [];
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    const [a, b] = [left[i], right[j]] as [Interval, Interval];
    const after = a.after === undefined || (b.after !== undefined && b.after > a.after) ? b.after : a.after;
    common.push({ after, upTo: lower(a.upTo, b.upTo) });
    if (a.upTo < b.upTo) i++;
    else j++;
  }
  return withoutEmpty(common);
}

/** At most `limit` intervals that cover the given ones. The narrowest gaps are closed. */
export function cover(intervals: Interval[], limit: number): Interval[] {
  const apart = union(intervals);
  const gaps = apart.slice(1).map((next, i) => ({ after: (apart[i] as Interval).upTo, upTo: next.after as bigint }));
  gaps.sort((a, b) => Number(b.upTo - b.after - (a.upTo - a.after)));
  return union([...apart, ...gaps.slice(limit - 1)]);
}

export function intersects(intervals: Interval[], others: Interval[]): boolean {
  return intersect(intervals, others).length > 0;
}
