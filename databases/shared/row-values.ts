// For the decoders of rows whose numbers are big-endian, and whose values may be more than a file can hold.
import { type RowSink, ValueError } from '../../job/row-sink';

/** The high half of a 64-bit integer below this leaves it exact as a number. */
const SAFE_HIGH_HALF = 2 ** 21;

export function readInt64(view: DataView, at: number): number | bigint {
  const high = view.getInt32(at);
  if (high === 0) return view.getUint32(at + 4);
  return Math.abs(high) < SAFE_HIGH_HALF ? high * 2 ** 32 + view.getUint32(at + 4) : view.getBigInt64(at);
}

export function refuseIn(sink: RowSink, fault: ValueError, shown: string): void {
  if (!sink.refuse) throw fault;
  sink.refuse(fault, shown);
}

/** With no `advice`, the user is told to write the column as text. */
export function refuseValue(sink: RowSink, column: number, shown: string, reason: string, advice?: string): void {
  const asText = 'Write the column as text with `job.columnTypes`, or replace the value in `source.query`.';
  const message = `the value is ${shown}, ${reason}. ${advice ?? asText}`;
  refuseIn(sink, new ValueError(column, message, advice ? undefined : 'columnTypes'), shown);
}

/** `year` is outside 1 to 9999, and may be infinite. */
export function refuseYear(sink: RowSink, column: number, year: number): void {
  const [far, infinite] = year < 1 ? ['before the year 1', '-infinity'] : ['after the year 9999', 'infinity'];
  refuseValue(sink, column, Number.isFinite(year) ? far : infinite, "and a file's dates run from the year 1 to 9999");
}
