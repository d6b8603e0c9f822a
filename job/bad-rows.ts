// Rows that a run sets aside, and what a scan finds. Imports and exports share both.

import { z } from 'zod';
import { text } from './fields';
import type { ImportAllPlan } from './import-all-steps';
import type { ImportPlan } from './result';

/** A split holds its bad rows in memory until it ends. */
const MAX_BAD_ROWS = 100_000;
const RANGE = `must be from 0 to ${MAX_BAD_ROWS}`;

export const badRows = z
  .strictObject({
    max: z
      .int()
      .min(0, RANGE)
      .max(MAX_BAD_ROWS, RANGE)
      .describe('So many rows may be set aside. One more fails the run.'),
    dir: text.describe('Where a run that sets rows aside publishes a file of them. It may hold a run date.'),
  })
  .optional()
  .describe('Set rows aside that cannot arrive exactly. By default the first one stops the run.');

export type BadRows = NonNullable<z.output<typeof badRows>>;

/** Values as text, by column. A long one is cut, and ends in `…`. */
export type ShownValues = Record<string, string | null>;

export interface BadValue {
  /** Absent if the fault is the whole row's, such as a line with too few fields. */
  column?: string;
  value?: string | null;
  /** It says what to do, as an error does. */
  reason: string;
  /** The job field that resolves it. */
  field?: string;
}

/** One line of a file of bad rows. It states the row's first bad value, and any others in `also`. */
export interface BadRow extends BadValue {
  table?: string;
  /** Of an import: the primary key, if there is one. */
  key?: ShownValues;
  /** Of an export: the input's file, and the line or row in it, from 1. */
  file?: string;
  line?: number;
  also?: BadValue[];
  row?: ShownValues;
  /** Of an export from text, in the place of `row`: the whole line, or its bytes if they are not UTF-8. */
  text?: string;
  base64?: string;
}

/** The values of one column that have the same remedy. `value` and `reason` are those of an example. */
export interface Finding extends BadValue {
  /** Where several are scanned. */
  table?: string;
  count: number;
  /** Where the example is, such as `id=7` or `part-0, line 17`. */
  place: string;
}

/** What reading all the data has found. */
export interface Scan {
  /** All that were read, the bad ones too. */
  rows: number;
  badRows: number;
  findings: Finding[];
  /** Faults that stop the run whatever `badRows.max` is. */
  errors: string[];
  wouldStop: boolean;
}

export type Scanned<Plan> = Plan & { scan: Scan };

export interface ScanActivities {
  decantScanImport(job: unknown): Promise<Scanned<ImportPlan>>;
  decantScanImportAll(job: unknown): Promise<Scanned<ImportAllPlan>>;
}
