import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { type ImportLine, parseImportLine } from '../../../cli/translate/import-line';
import { DecantError } from '../../../job/errors';

export const DB = 'jdbc:mysql://db/shop';

/** A string is split at spaces. */
export type Line = string | string[];

/** Parses the line after `--connect DB`, unless it has a --connect of its own. */
export function parse(line: Line): ImportLine {
  const args = typeof line === 'string' ? line.split(' ') : line;
  return parseImportLine(args.includes('--connect') ? args : ['--connect', DB, ...args]) as ImportLine;
}

export function refusal(line: Line): string {
  try {
    parse(line);
  } catch (error) {
    if (error instanceof DecantError) return error.message;
    throw error;
  }
  throw new Error('The line was accepted.');
}

export function fileWith(content: string | Buffer, name = 'file'): string {
  const dir = mkdtempSync(join(tmpdir(), 'decant-line-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}
