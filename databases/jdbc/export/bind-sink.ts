import { nanosOf } from '../../../bytes/calendar';
import { MINUS, POINT, SPACE, ZERO } from '../../../bytes/spelling/ascii';
import { instantOf } from '../../../bytes/zone-clock';
import type { TargetColumn, TargetTable } from '../../../job/export-steps';
import { type Altered, countAltered } from '../../../job/result';
import { type Clock, type DateTime, type Time, ValueError } from '../../../job/row-sink';
import { fitFloating, keepsDigits } from '../../shared/floating';
import { type TimeConverter, timesInUtc } from '../../shared/input-times';
import { Batch } from '../../shared/row-batch';
import {
  checkFraction,
  checkMidnight,
  checkNull,
  outOfRange,
  tickOf,
  tooLong,
  tooManyDigits,
} from '../../shared/value-checks';
import { LINES_PER_PIECE } from '../../shared/work-tables';
import type { LoadSink } from '../../table-writer';
import { putSized, putValue, Tag } from '../bridge/wire';
import { lengthOf } from '../columns';
import type { JdbcDialect } from '../dialect';
import { SqlType } from '../sql-types';
import { type BoundColumn, holdsCharacters } from './bound-columns';
import { spellClock } from './bound-values';

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d{1,5}))?$/i;

/** What the hot path needs of a column, worked out once. */
interface Slot {
  column: TargetColumn;
  bindAs: SqlType;
  /** In characters or bytes. */
  length: number;
  /** The nanoseconds in its last digit. */
  tick: number;
  /** A decimal's digits before the point. */
  wholeDigits: number;
  /** A whole number must be below this, and not below its negative. */
  limit: number;
}

/**
 * Writes rows as values for the driver to bind. Each has the form in which the driver will give it back, so that most
 * compare byte by byte. Its checks name the column, which a server's refusal seldom does, and they serve where nothing
 * can be read back.
 */
export class BindSink implements LoadSink {
  batch = new Batch();
  readonly altered: Altered = {};
  origin: LoadSink['origin'] = { piece: 0, stream: { line: 0 } };
  /** Undefined for a field that is dropped. */
  readonly #slots: (Slot | undefined)[];
  readonly #times: TimeConverter;

  /** `written` has the target's columns that are not generated. */
  constructor(
    private readonly dialect: JdbcDialect,
    target: TargetTable,
    written: BoundColumn[],
    private readonly numbered: boolean,
  ) {
    this.#slots = target.columns.map((column) => {
      const bound = written.find((each) => each.column.name === column.name);
      if (!bound) return undefined;
      const length = column.kind === 'binary' || holdsCharacters(bound) ? lengthOf(bound.field) : undefined;
      const { kind, precision = Infinity, scale, bits = Infinity, unsigned } = column;
      return {
        column,
        // Both are sent as integers, and the bridge narrows them.
        bindAs: bound.bindAs === SqlType.Integer ? SqlType.BigInt : bound.bindAs,
        length: length ?? Infinity,
        tick: tickOf(scale ?? 9),
        wholeDigits: kind === 'decimal' ? precision - (scale ?? 0) : Infinity,
        limit: kind === 'integer' && bits < 64 ? 2 ** (unsigned ? bits : bits - 1) : Infinity,
      };
    });
    this.#times = timesInUtc(target, this.altered);
  }

  null(index: number): void {
    const slot = this.#slots[index];
    if (!slot) return;
    checkNull(index, slot.column);
    this.batch.byte(Tag.Null);
  }

  integer(index: number, value: number | bigint): void {
    const slot = this.#slots[index];
    if (!slot) return;
    const { batch } = this;
    if (value >= slot.limit || value < -slot.limit) throw outOfRange(index, slot.column, value);
    if (slot.bindAs === SqlType.BigInt && typeof value === 'number') this.#putLong(value);
    else if (slot.bindAs === SqlType.BigInt && BigInt.asIntN(64, BigInt(value)) === value) putValue(batch, value);
    else if (slot.bindAs !== SqlType.Boolean) this.#putNumber(index, slot, String(value));
    else if (value !== 0 && value !== 1) throw outOfRange(index, slot.column, value);
    else {
      batch.byte(Tag.Boolean);
      batch.byte(value);
    }
  }

  decimal(index: number, bytes: Buffer, start: number, end: number): void {
    const slot = this.#slots[index];
    if (!slot) return;
    if (slot.bindAs === SqlType.Decimal && isPlain(bytes, start, end, slot)) {
      putSized(this.batch, Tag.Decimal, bytes, start, end);
    } else this.#putNumber(index, slot, bytes.toString('latin1', start, end));
  }

  float(index: number, value: number): void {
    this.double(index, value);
  }

  double(index: number, value: number): void {
    const slot = this.#slots[index];
    if (slot && isFloating(slot)) {
      if (!Object.is(this.#putFloating(index, slot, value), value))
        countAltered(this.altered, 'floatDigits', slot.column.name);
    } else if (slot) this.#putNumber(index, slot, String(value));
  }

  dateTime(index: number, given: DateTime): void {
    const slot = this.#slots[index];
    if (!slot) return;
    if (Number.isNaN(instantOf(given))) throw new ValueError(index, 'The value is on no day of the calendar.');
    const { batch } = this;
    if (slot.bindAs === SqlType.Date) {
      checkMidnight(index, given);
      this.#putDate(Tag.Date, given);
      return;
    }
    checkFraction(index, slot, given);
    const converted = this.#times.convert(index, given);
    const isZoned = slot.bindAs === SqlType.TimestampWithTimeZone;
    // A column may keep the offset, so an instant goes as it was written, unless its offset has seconds.
    const offset = isZoned ? instantOf(given) + (given.offset ?? 0) - instantOf(converted) : 0;
    const keepsOffset = isZoned && offset % 60 === 0;
    const value = keepsOffset ? given : converted;
    this.#putDate(isZoned ? Tag.Zoned : Tag.DateTime, value);
    this.#putClock(value);
    if (isZoned) batch.length = batch.bytes.writeInt32BE(keepsOffset ? offset : 0, batch.length);
  }

  time(index: number, value: Time): void {
    const slot = this.#slots[index];
    if (!slot) return;
    checkFraction(index, slot, value);
    const { negative, hour, minute, second } = value;
    if (negative || hour > 23) {
      // Java has no such time, and some servers have.
      putValue(this.batch, (negative ? '-' : '') + spellClock((hour * 60 + minute) * 60 + second, nanosOf(value)));
    } else {
      this.batch.byte(Tag.Time);
      this.#putClock(value);
    }
  }

  /** Also for a value of another kind that only the server can spell, such as `infinity`. */
  text(index: number, bytes: Buffer, start: number, end: number): void {
    const slot = this.#slots[index];
    if (!slot) return;
    // The server refuses a long CHAR by itself, unless the excess is spaces. Not all that a driver calls so counts characters.
    const isChecked = end - start > slot.length && (slot.column.padding !== 'spaces' || bytes[end - 1] === SPACE);
    if (isChecked && countCharacters(bytes, start, end) > slot.length) throw tooLong(index, slot.column);
    this.#putSized(index, slot, Tag.Text, bytes, start, end);
  }

  binary(index: number, bytes: Buffer, start: number, end: number): void {
    const slot = this.#slots[index];
    if (!slot) return;
    if (end - start > slot.length) throw tooLong(index, slot.column);
    this.#putSized(index, slot, Tag.Bytes, bytes, start, end);
  }

  endRow(): void {
    const { piece, stream } = this.origin;
    if (this.numbered) this.#putLong(piece * LINES_PER_PIECE + stream.line);
    this.batch.endRow(stream.line);
  }

  #putSized(index: number, { column }: Slot, tag: Tag, bytes: Buffer, start: number, end: number): void {
    if (start < end || !this.dialect.emptyIsNull) putSized(this.batch, tag, bytes, start, end);
    else {
      checkNull(index, column, `The value is empty, and to ${this.dialect.name} that is NULL`);
      this.batch.byte(Tag.Null);
      countAltered(this.altered, 'emptyStrings', column.name);
    }
  }

  #putLong(value: number): void {
    const { batch } = this;
    batch.reserve(9)[batch.length] = Tag.Integer;
    batch.view.setInt32(batch.length + 1, Math.floor(value / 2 ** 32));
    batch.view.setInt32(batch.length + 5, value | 0);
    batch.length += 9;
  }

  #putNumber(index: number, slot: Slot, text: string): void {
    const { column, bindAs } = slot;
    const [matched, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
    if (bindAs === SqlType.VarChar || bindAs === SqlType.NVarChar) putValue(this.batch, text);
    else if (matched === undefined) throw new ValueError(index, 'The value is not a number.');
    else if (isFloating(slot)) {
      if (!Number.isFinite(Number(text)) || (Number(text) === 0 && /[1-9]/.test(whole + fraction)))
        throw outOfRange(index, slot.column, text);
      if (!keepsDigits(text, this.#putFloating(index, slot, Number(text))))
        countAltered(this.altered, 'floatDigits', column.name);
    } else {
      const point = whole.length + Number(exponent);
      const digits = '0'.repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, '0');
      const [before, after] = [digits.slice(0, Math.max(0, point)), digits.slice(Math.max(0, point))];
      const kept = after.slice(0, column.scale);
      if (/[1-9]/.test(after.slice(kept.length))) throw tooManyDigits(index, column, text);
      if (before.replace(/^0+/, '').length > slot.wholeDigits) throw outOfRange(index, slot.column, text);
      const plain = `${sign === '-' ? sign : ''}${BigInt(before)}${kept && '.'}${kept}`;
      putSized(this.batch, Tag.Decimal, Buffer.from(plain));
    }
  }

  /** Gives the value that the column will hold. */
  #putFloating(index: number, { column, bindAs }: Slot, value: number): number {
    const { batch } = this;
    const fitted = Number.isFinite(value) ? fitFloating(index, column, value) : value;
    const bytes = batch.reserve(9);
    bytes[batch.length++] = bindAs === SqlType.Real ? Tag.Float : Tag.Double;
    batch.length =
      bindAs === SqlType.Real ? bytes.writeFloatBE(fitted, batch.length) : bytes.writeDoubleBE(fitted, batch.length);
    return fitted;
  }

  /** It makes room for a clock and an offset too. */
  #putDate(tag: Tag, { year, month, day }: DateTime): void {
    const { batch } = this;
    const bytes = batch.reserve(32);
    bytes[batch.length] = tag;
    batch.length = bytes.writeInt32BE(year, batch.length + 1);
    bytes[batch.length++] = month;
    bytes[batch.length++] = day;
  }

  #putClock(clock: Clock): void {
    const { batch } = this;
    const bytes = batch.reserve(7);
    bytes[batch.length++] = clock.hour;
    bytes[batch.length++] = clock.minute;
    bytes[batch.length++] = clock.second;
    batch.length = bytes.writeInt32BE(nanosOf(clock), batch.length);
  }
}

function isFloating({ bindAs }: Slot): boolean {
  return bindAs === SqlType.Real || bindAs === SqlType.Double;
}

/** Whether these are digits that fit the column, with no needless zero in front. */
function isPlain(bytes: Buffer, start: number, end: number, { column, wholeDigits }: Slot): boolean {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let point = end;
  for (let at = first; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === POINT && point === end) point = at;
    else if (byte < ZERO || byte > ZERO + 9) return false;
  }
  const fits = point - first <= wholeDigits && end - point - 1 <= (column.scale ?? Infinity);
  return fits && point > first && (bytes[first] !== ZERO || point === first + 1);
}

function countCharacters(bytes: Buffer, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if (((bytes[at] as number) & 0xc0) !== 0x80) count++;
  return count;
}
