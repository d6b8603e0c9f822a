import { readFileSync } from 'node:fs';
import type { BadRow } from '../../job/bad-rows';

export function parseBadRows(content: Buffer): BadRow[] {
  const lines = content.toString().trimEnd().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Those of a result whose file is on the local disk. */
export function badRowsOf({ badRowsFile }: { badRowsFile?: unknown }): BadRow[] {
  return parseBadRows(readFileSync(String(badRowsFile).replace('file://', '')));
}
