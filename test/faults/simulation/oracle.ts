// Says what is wrong with a copy, given the table's history and the period in which the copy was made.
import { isDeepStrictEqual } from 'node:util';
import { isEmpty, overlap, type Period, type Row, type Table } from './history';

export type Rule =
  /** Each row as it was at some moment of the run. */
  | 'whole'
  /** All rows as they were at one moment of the run. */
  | 'snapshot'
  /** Each row as it was at any time. */
  | 'appended'
  /** As `whole`, but rows that have been deleted may stay. */
  | 'merged';

/** Empty if the copy is right. It must be a copy of one of the tables that were called `item` during the run. */
export function faultsOf(copy: Row[], tables: Table[], run: Period, rule: Rule): string[] {
  const candidates = tables.flatMap((table) => {
    const period = overlap(table, run);
    if (isEmpty(period)) return [];
    if (rule !== 'snapshot') return [compare(copy, table, period, rule)];
    const moments = Array.from({ length: period.to - period.from }, (_, i) => period.from + i);
    return moments.map((from) => compare(copy, table, { from, to: from + 1 }, rule));
  });
  return candidates.sort((a, b) => a.length - b.length)[0];
}

function compare(copy: Row[], { versions }: Table, period: Period, rule: Rule): string[] {
  const faults: string[] = [];
  const copied = new Set<string>();
  const lasts = (id: string) => versions.get(id)?.at(-1).to >= period.to;

  for (const row of copy) {
    if (copied.has(row.id)) faults.push(`doubled: ${row.id}`);
    copied.add(row.id);
    const mayBeOld = rule === 'appended' || (rule === 'merged' && !lasts(row.id));
    const allowed = mayBeOld ? { ...period, from: 0 } : period;
    const states = (versions.get(row.id) ?? []).filter((each) => !isEmpty(overlap(each, allowed))).map((v) => v.row);
    if (!states.some((state) => isDeepStrictEqual(state, row))) {
      faults.push(`wrong: ${JSON.stringify(row)}, where the table last had ${JSON.stringify(states.at(-1))}`);
    }
  }
  for (const [id, [first]] of versions) {
    if (first.from <= period.from && lasts(id) && !copied.has(id)) faults.push(`lost: ${id}`);
  }
  return faults;
}
