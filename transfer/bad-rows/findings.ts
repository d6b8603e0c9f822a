import type { BadRow, Finding, Scan } from '../../job/bad-rows';
import { DecantError } from '../../job/errors';
import { cutAfter } from '../../job/units';

/** A scan's result travels in one Temporal payload. */
const MAX_LISTED = 1000;
const SHOWN_CHARACTERS = 64;

/** Counts bad values by their column and remedy, and keeps the first of each as an example. */
export class Findings {
  readonly #found = new Map<string, Finding>();

  get list(): Finding[] {
    return [...this.#found.values()];
  }

  addRow(row: BadRow, place?: string): void {
    for (const { column, value, reason, field } of [row, ...(row.also ?? [])]) {
      const known = this.#found.get(kindOf({ column, reason }));
      if (known) known.count++;
      else
        this.add({
          column,
          value: value && cutAfter(value, SHOWN_CHARACTERS),
          reason,
          field,
          place: place ?? placeOf(row),
          count: 1,
        });
    }
  }

  add(finding: Finding): void {
    const kind = kindOf(finding);
    const known = this.#found.get(kind);
    if (known) known.count += finding.count;
    else this.#found.set(kind, { ...finding });
  }
}

/** Joins the scans of splits or tables. `max` is the most bad rows that they may have together. */
export function joinScans(parts: Omit<Scan, 'wouldStop'>[], max = 0): Scan {
  const findings = new Findings();
  for (const part of parts) for (const finding of part.findings) findings.add(finding);
  const badRows = parts.reduce((sum, part) => sum + part.badRows, 0);
  const errors = parts.flatMap((part) => part.errors).slice(0, MAX_LISTED);
  return {
    rows: parts.reduce((sum, part) => sum + part.rows, 0),
    badRows,
    findings: findings.list.toSorted((a, b) => b.count - a.count).slice(0, MAX_LISTED),
    errors,
    wouldStop: badRows > max || errors.length > 0,
  };
}

/** Such as `id=7` or `part-0, line 17`. A row with no key is known by its first value. */
export function placeOf({ key, file, line, row = {} }: BadRow): string {
  if (file !== undefined) return line === undefined ? file : `${file}, line ${line}`;
  const values = key ? Object.entries(key) : Object.entries(row).slice(0, 1);
  return values
    .map(([name, value]) => `${name}=${cutAfter(value ?? 'NULL', SHOWN_CHARACTERS).replace(/\p{Cc}/gu, ' ')}`)
    .join(', ');
}

/** A reason may quote its value, but never in its last sentence, which is the advice. */
function kindOf({ table, column, reason }: Pick<Finding, 'table' | 'column' | 'reason'>): string {
  return `${table}\0${column}\0${reason.slice(reason.lastIndexOf('. ') + 1).replace(/\d+/g, '')}`;
}

/** Whether a scan lists this failure and goes on with its other splits, which may have more to tell. */
export function isFaultOfData(error: unknown): error is DecantError {
  return error instanceof DecantError && ['BadValue', 'RowTooLarge'].includes(error.code);
}
