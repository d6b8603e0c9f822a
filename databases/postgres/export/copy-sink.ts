import { PlainCopier } from '../../../bytes/output-buffer';
import * as ascii from '../../../bytes/spelling/ascii';
import { writeInteger } from '../../../bytes/spelling/exact';
import { copyIfShortest, isOrdinaryFraction, writeOrdinaryFraction } from '../../../bytes/spelling/floating';
import { writeDate, writeDateTime, writeTime } from '../../../bytes/spelling/temporal';
import { Plain } from '../../../formats/lines/constants';
import type { LineField, LineFormat } from '../../../formats/lines/line-writer';
import type { TargetColumn, TargetTable } from '../../../job/export-steps';
import { type Altered, countAltered } from '../../../job/result';
import { type DateTime, type Time, ValueError } from '../../../job/row-sink';
import { fitFloating } from '../../shared/floating';
import { type TimeConverter, timesInUtc } from '../../shared/input-times';
import { lineFieldOf } from '../../shared/line-fields';
import { Batch } from '../../shared/row-batch';
import { checkFraction, checkMidnight, checkNull, ROUND_ADVICE, tickOf } from '../../shared/value-checks';
import type { LoadSink } from '../../table-writer';
import { numericScale, quoteValue, type TextCheck, textCheckFor, toScientific } from './text-checks';
import type { NestedType } from './types';

const { SPACE, MINUS, POINT, ZERO } = ascii;
const NINE = ZERO + 9;
const TAB = 0x09;
const BACKSLASH = 0x5c;
const MONEY_DIGITS = 19;
const DAY_MICROSECONDS = 86_400e6;

/** For each byte that COPY cannot take as it is, the letter that stands for it after a backslash. */
const ESCAPES = new Uint8Array(256);
for (const [byte, letter] of Object.entries({ '\0': '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\' })) {
  ESCAPES[byte.charCodeAt(0)] = letter.charCodeAt(0);
}

/** What the hot path needs of a column, worked out once. */
interface Field {
  column: TargetColumn;
  type: NestedType;
  dropped: boolean;
  check: TextCheck | undefined;
  /** The server refuses a longer text by itself, unless the excess is spaces. */
  cutsSpaces: boolean;
  /** How many digits after the point need no check. Negative if every number needs one. */
  plainScale: number;
  /** The nanoseconds in its last digit. */
  tick: number;
}

/** What each row has after the input's fields. */
export interface RowEnd {
  fillers: string[];
  numbered: boolean;
}

/** Writes rows in COPY's text format, and refuses each value that the server would change without an error. */
export class CopySink implements LoadSink {
  batch = new Batch();
  readonly altered: Altered = {};
  origin: LoadSink['origin'] = { piece: 0, stream: { line: 0 } };
  readonly lineFormat: LineFormat;
  readonly #fields: Field[];
  readonly #first: number;
  readonly #plain = new PlainCopier(ESCAPES);
  readonly #times: TimeConverter;
  readonly #numbered: boolean;
  readonly #tail: string;

  /** `types` has one for each of the target's columns. */
  constructor(target: TargetTable, types: NestedType[], { fillers, numbered }: RowEnd) {
    this.#fields = target.columns.map((column, index) => {
      const rules = {
        round: target.round === true,
        count: (rule: keyof Altered): void => countAltered(this.altered, rule, column.name),
      };
      const type = types[index] as NestedType;
      return {
        column,
        type,
        dropped: column.generated === true,
        check: textCheckFor(type, rules),
        cutsSpaces: type.name === 'varchar' || type.name === 'bpchar',
        plainScale: type.name !== 'numeric' ? -1 : type.modifier < 0 ? 2 ** 30 : numericScale(type),
        tick: tickOf(column.scale ?? 0),
      };
    });
    this.#first = target.columns.findIndex(({ generated }) => !generated);
    this.#times = timesInUtc(target, this.altered);
    this.#numbered = numbered;
    this.#tail = `${fillers.map((text) => `\t${text}`).join('')}\n`;
    const fields = this.#fields.map((field, index) =>
      toLineField(field, this.#times, index === this.#first ? '' : '\t'),
    );
    this.lineFormat = { fields, escapes: ESCAPES, beforePosition: numbered ? '\t' : undefined, tail: this.#tail };
  }

  null(index: number): void {
    const field = this.#open(index);
    if (!field) return;
    checkNull(index, field.column);
    this.batch.ascii('\\N');
  }

  integer(index: number, value: number | bigint): void {
    const field = this.#open(index);
    if (field?.check) this.#number(index, field, String(value));
    else if (field) writeInteger(this.batch, value);
  }

  decimal(index: number, bytes: Buffer, start: number, end: number): void {
    const field = this.#open(index);
    if (!field || this.#copyPlainDecimal(field, bytes, start, end)) return;
    if (field.column.kind === 'double' && copyIfShortest(this.batch, bytes, start, end)) return;
    this.#number(index, field, bytes.toString('latin1', start, end));
  }

  float(index: number, value: number): void {
    this.double(index, value);
  }

  double(index: number, value: number): void {
    const field = this.#open(index);
    if (!field) return;
    const isFloating = field.column.kind === 'float' || field.column.kind === 'double';
    const fitted = isFloating && Number.isFinite(value) ? fitFloating(index, field.column, value) : value;
    if (!Object.is(fitted, value)) countAltered(this.altered, 'floatDigits', field.column.name);
    if (!isFloating) this.#number(index, field, String(value));
    else if (isOrdinaryFraction(fitted)) writeOrdinaryFraction(this.batch, fitted);
    else this.batch.ascii(Object.is(fitted, -0) ? '-0' : String(fitted));
  }

  dateTime(index: number, value: DateTime): void {
    const field = this.#open(index);
    if (!field) return;
    if (value.year < 1 || value.year > 9999) throw new ValueError(index, `The year ${value.year} is out of range.`);
    if (field.column.kind !== 'date') {
      checkFraction(index, field, value);
      this.#writeDateTime(this.#times.convert(index, value), field.column.kind === 'timestamp');
    } else {
      checkMidnight(index, value);
      writeDate(this.batch, value);
    }
  }

  time(index: number, value: Time): void {
    const field = this.#open(index);
    if (!field) return;
    const { negative, hour, minute, second, microsecond } = value;
    if (negative || ((hour * 60 + minute) * 60 + second) * 1e6 + microsecond > DAY_MICROSECONDS) {
      throw new ValueError(index, 'The value is not a time of day. An interval column can hold it.');
    }
    checkFraction(index, field, value);
    writeTime(this.batch, value, 0);
  }

  /** Also for a value of another kind that only the server can spell, such as `infinity`. */
  text(index: number, source: Buffer, start: number, end: number): void {
    const field = this.#open(index);
    if (!field) return;
    if (field.check && (!field.cutsSpaces || source[end - 1] === SPACE)) {
      check(index, field, source.toString('utf8', start, end));
    }
    if (!this.#plain.copy(this.batch, source, start, end)) this.#copyEscaped(index, source, start, end);
  }

  binary(index: number, source: Buffer, start: number, end: number): void {
    if (!this.#open(index)) return;
    const { batch } = this;
    batch.ascii('\\\\x');
    const bytes = batch.reserve((end - start) * 2);
    batch.length += bytes.write(source.toString('hex', start, end), batch.length, 'latin1');
  }

  endRow(): void {
    const { batch, origin } = this;
    const { line } = origin.stream;
    if (this.#numbered) {
      batch.byte(TAB);
      batch.position(origin.piece, line);
    }
    batch.ascii(this.#tail);
    batch.endRow(line);
  }

  /** Starts a value, unless it is one to drop. */
  #open(index: number): Field | undefined {
    const field = this.#fields[index] as Field;
    if (field.dropped) return undefined;
    if (index !== this.#first) this.batch.byte(TAB);
    return field;
  }

  #copyEscaped(index: number, source: Buffer, start: number, end: number): void {
    const bytes = this.batch.reserve((end - start) * 2);
    let at = this.batch.length;
    for (let from = start; from < end; from++) {
      const byte = source[from] as number;
      if (byte === 0)
        throw new ValueError(index, 'The value has a NUL, which PostgreSQL cannot keep in text. Remove it.');
      const letter = ESCAPES[byte] as number;
      if (letter !== 0) bytes[at++] = BACKSLASH;
      bytes[at++] = letter || byte;
    }
    this.batch.length = at;
  }

  /** False, with nothing written, for anything but plain digits that fit the scale. */
  #copyPlainDecimal({ plainScale }: Field, source: Buffer, start: number, end: number): boolean {
    if (plainScale < 0) return false;
    const bytes = this.batch.reserve(end - start);
    let at = this.batch.length;
    let point = end;
    for (let from = start; from < end; from++) {
      const byte = source[from] as number;
      if (byte === POINT && point === end) point = from;
      else if ((byte < ZERO || byte > NINE) && (byte !== MINUS || from !== start)) return false;
      bytes[at++] = byte;
    }
    if (end - point - 1 > plainScale) return false;
    this.batch.length = at;
    return true;
  }

  #number(index: number, field: Field, given: string): void {
    if (!/^[\w.+-]+$/.test(given)) throw new ValueError(index, 'The value is not a number.');
    const text = field.type.name === 'money' ? asMoney(index, given, field.type) : given;
    check(index, field, text);
    this.batch.ascii(text);
  }

  /** In UTC, an instant at either end of the calendar may fall in 1 BC or in the year 10000. */
  #writeDateTime(value: DateTime, isInstant: boolean): void {
    const { batch } = this;
    const { year } = value;
    if (year > 9999) batch.ascii('1');
    writeDateTime(batch, year > 9999 ? { ...value, year: 0 } : year < 1 ? { ...value, year: 1 } : value, 0);
    if (isInstant) batch.ascii(year < 1 ? '+00 BC' : '+00');
  }
}

function toLineField(field: Field, times: TimeConverter, before: string): LineField {
  const { column, type, check, cutsSpaces, plainScale } = field;
  const usual = { ...lineFieldOf(column, times, `${before}\\N`), before };
  if (column.kind === 'timestamp') return { ...usual, after: '+00' };
  if (usual.plain === Plain.Decimal)
    return { ...usual, plain: plainScale < 0 ? Plain.None : usual.plain, scale: plainScale };
  // The checks of a time are for one that comes as text, and a plain double passes its own.
  if (!check || usual.plain === Plain.Date || usual.plain === Plain.DateTime || type.name === 'float8') return usual;
  return { ...usual, plain: cutsSpaces && usual.plain === Plain.Text ? Plain.UnpaddedText : Plain.None };
}

function check(index: number, field: Field, text: string): void {
  const fault = field.check?.(text);
  if (fault) throw new ValueError(index, `The value ${quoteValue(text)} ${fault}`);
}

/** `money` takes no exponent, and only the point of the server's locale. */
function asMoney(index: number, text: string, { moneyPoint, moneyScale = 0 }: NestedType): string {
  const number = toScientific(text);
  if (!number || number.power > MONEY_DIGITS) throw new ValueError(index, `${text} is out of range for money.`);
  const { sign, digits, power } = number;
  if (-power > moneyScale) {
    throw new ValueError(index, `The value has more digits after the point than money keeps. ${ROUND_ADVICE}`);
  }
  const units = (digits + '0'.repeat(power + moneyScale)).padStart(moneyScale + 1, '0');
  const point = units.length - moneyScale;
  return sign + units.slice(0, point) + moneyPoint + units.slice(point);
}
