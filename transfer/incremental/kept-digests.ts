import type { Cursor, Span } from '../../job/cursor';
import type { IncrementPlan } from './plan-increment';

const MAX_MARKS = 32;

/** Undefined if the next list is to hold only the rows that the run meets. */
export function digestsToKeep(
  previous: Cursor,
  keeps: IncrementPlan['keeps'],
  window: Span[],
): { keepFrom: number; marks?: Cursor['marks'] } | undefined {
  if (keeps === 'all') return { keepFrom: 0 };
  return keeps && keepDigests(previous, window);
}

/**
 * An appended row with a key stays delivered even while no run can see it, as when a filter hides it or its day is
 * deleted and written again. So its digest is handed on until the window has passed the run that delivered it.
 *
 * Gives where the part of the previous list that is still needed starts, and the marks within that part.
 */
export function keepDigests(previous: Cursor, window: Span[]): { keepFrom: number; marks: Cursor['marks'] } {
  const { position, ahead, delivered, marks: earlier = [] } = previous;
  const last = ahead?.upTo ?? position;
  const all = last === undefined ? [] : [...earlier, { upTo: last, bytes: delivered?.bytes ?? 0 }];
  const needed = all.filter(({ upTo }) =>
    window.some(({ after }) => after === undefined || BigInt(after) < BigInt(upTo)),
  );
  const keepFrom = all[all.length - needed.length - 1]?.bytes ?? 0;
  // Dropping a mark is safe: its digests are then kept until the window has passed the next mark.
  const thinned = needed.filter((_, i) => needed.length <= MAX_MARKS || i % 2 === 0);
  return { keepFrom, marks: thinned.map(({ upTo, bytes }) => ({ upTo, bytes: bytes - keepFrom })) };
}
