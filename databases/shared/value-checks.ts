// The checks that every database's load makes of a value, before the server can change it without an error.
import { nanosOf } from '../../bytes/calendar';
import type { TargetColumn } from '../../job/export-steps';
import { type Clock, ValueError } from '../../job/row-sink';

export const ROUND_ADVICE = 'To round it, give `destination.round`.';

const NULL_IN_WIDER_KEY =
  'The value is NULL, in a unique key of which `destination.key` is part, so the line would match no row and be ' +
  'inserted at every run. Give it a value, or add the column to `destination.key` to accept that.';

export function checkNull(index: number, column: TargetColumn, finding = 'The value is NULL'): void {
  if (!column.nullable) throw new ValueError(index, `${finding}, which the column does not allow.`);
  if (column.widensKey) throw new ValueError(index, NULL_IN_WIDER_KEY);
}

/** For a value that goes to a date column. */
export function checkMidnight(index: number, { hour, minute, second, microsecond }: Clock): void {
  if (hour || minute || second || microsecond)
    throw new ValueError(index, 'The value has a time of day, which a date column would drop.');
}

/** The nanoseconds in the last of so many digits of a second. */
export function tickOf(digits: number): number {
  return 10 ** (9 - digits);
}

export function checkFraction(
  index: number,
  { column, tick }: { column: TargetColumn; tick: number },
  clock: Clock,
): void {
  if (clock.microsecond === 0 || nanosOf(clock) % tick === 0) return;
  const fault = `The value has a finer fraction of a second than ${column.sourceType} keeps.`;
  throw new ValueError(index, `${fault} ${ROUND_ADVICE}`);
}

export function outOfRange(index: number, { sourceType }: TargetColumn, value: number | bigint | string): ValueError {
  return new ValueError(index, `${value} is out of range for ${sourceType}.`);
}

export function tooManyDigits(index: number, { sourceType }: TargetColumn, value: number | string): ValueError {
  return new ValueError(index, `${value} has more digits after the point than ${sourceType} keeps. ${ROUND_ADVICE}`);
}

export function tooLong(index: number, { sourceType }: TargetColumn): ValueError {
  return new ValueError(index, `The value is too long for ${sourceType}. Shorten it, or widen the column.`);
}
