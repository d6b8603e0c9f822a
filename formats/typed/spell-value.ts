import type { Column } from '../../job/columns';
import { type RowSink, ValueError } from '../../job/row-sink';
import { asBuffer } from '../compression/blocks';
import type { TimeRules } from './time-reader';
import { feederOf } from './value-feeders';
import type { Raw, ValueType } from './value-type';

/** A value of a Parquet or Avro file, as a text file would hold it for this column. */
export function spellValue(type: ValueType, value: Raw, { name, kind }: Column, rules: TimeRules): string | null {
  if (value === null) return null;
  if (kind === 'binary' && value instanceof Uint8Array) return spellBytes(value);
  let spelt = '';
  // Only text arrives for a column of text.
  const sink = {
    text(_: number, bytes: Buffer, start: number, end: number): void {
      spelt = bytes.toString('utf8', start, end);
    },
  } as RowSink;
  const column: Column = { name, kind: 'text', sourceType: 'text', nullable: true, unsigned: false };
  try {
    feederOf(type, { index: 0, column, sink, rules })(value);
    return spelt;
  } catch (error) {
    if (!(error instanceof ValueError)) throw error;
    return value instanceof Uint8Array ? spellBytes(value) : String(value);
  }
}

export function spellBytes(bytes: Uint8Array): string {
  return `\\x${asBuffer(bytes).toString('hex')}`;
}
