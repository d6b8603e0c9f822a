import { readFileSync } from 'node:fs';
import type { BadRow } from '../../job/bad-rows';

/** The rows in a run's file of bad rows on the local disk. */
export function readBadRowsFile(url: unknown): BadRow[] {
  return readFileSync(new URL(url as string), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}
