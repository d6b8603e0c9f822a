// How a reader goes on past a bad record, and gives that record back as the input has it.
import { DecantError } from '../job/errors';
import { ValueError } from '../job/row-sink';

export interface Fault {
  /** Among the sink's columns. Absent if the fault is the whole record's. */
  column?: number;
  reason: string;
  /** The job field that resolves it. */
  field?: string;
  /** Why other rows cannot be trusted either, if they cannot. To set this one aside would then let wrong rows in. */
  doubt?: string;
}

/** Given to a stream's `read`, which then goes on after any record whose end it knows. Lines are the stream's own. */
export interface BadRecords {
  /** The stream keeps what it needs to recall the records from this line on. */
  keepsFrom: number;
  /** Called before each record. One that it does not admit is passed over. */
  admits(line: number): boolean;
  /** Of the latest record, or the one before it. The sink may have been given any part of the row, or all. */
  add(line: number, faults: Fault[]): void;
}

export interface InputRecord {
  /** A URL, or the name of a table that has no files. */
  file: string;
  /** From 1, in the whole file. */
  line?: number;
  /** In the place of a line, where rows have keys and no order of their own. */
  key?: string;
  /** For messages. */
  place: string;
  /** Of a record of text, without its delimiter. */
  bytes?: Buffer;
  /** For each of the sink's columns. Undefined where the record has nothing for it. */
  values: (string | null | undefined)[];
}

/** Shows that a setting is wrong for the whole file, where other values would pass and be misread. */
export class MisreadValue extends ValueError {}

export const MISREAD = 'other rows would be misread in the same way';

export function notSetAside(doubt: string): string {
  return `The row cannot be set aside, since ${doubt}.`;
}

/** The fault of a single value, if that is what `error` is or comes from. */
function valueErrorOf(error: unknown): ValueError | undefined {
  const cause = error instanceof DecantError ? error.cause : error;
  return cause instanceof ValueError ? cause : undefined;
}

/** Every bad value of a row that has just failed. `feedFrom` gives the sink the row's values from one column on. */
export function findFaults(error: unknown, feedFrom: (column: number) => void, after = -1): Fault[] {
  const found = valueErrorOf(error);
  if (!found) throw error;
  const { column, message: reason, field } = found;
  if (column <= after) return [];
  const fault = { column, reason, field, doubt: found instanceof MisreadValue ? MISREAD : undefined };
  try {
    feedFrom(column + 1);
    return [fault];
  } catch (next) {
    return [fault, ...findFaults(next, feedFrom, column)];
  }
}
