import { createHash } from 'node:crypto';

/** Leaves room, within 64 characters, for the `_chk_N` that MySQL adds to name a table's constraints. */
const MAX_OWN_NAME = 56;

export function digest(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** Starts the name of every table that a run makes for this target. */
export function workPrefix(target: string): string {
  return `_decant_${digest(target.toLowerCase(), 10)}_`;
}

/** Ends the name under which a swap leaves the replaced table. */
export const OLD_SUFFIX = '_old';

export function previousTableOf(table: string): string {
  const name = `_decant_previous_${table}`;
  return name.length <= MAX_OWN_NAME ? name : `${name.slice(0, MAX_OWN_NAME - 9)}_${digest(table, 8)}`;
}
