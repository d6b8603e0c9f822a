import { PlainCopier } from '../../../bytes/output-buffer';
import * as ascii from '../../../bytes/spelling/ascii';
import { writeInteger } from '../../../bytes/spelling/exact';
import { copyIfShortest } from '../../../bytes/spelling/floating';
import { writeDate, writeDateTime, writeTime } from '../../../bytes/spelling/temporal';
import { Plain } from '../../../formats/lines/constants';
import type { LineFormat } from '../../../formats/lines/line-writer';
import { TEMPORAL_KINDS } from '../../../job/columns';
import type { Staging, TargetColumn, TargetTable } from '../../../job/export-steps';
import { type Altered, countAltered } from '../../../job/result';
import { type DateTime, type Time, ValueError } from '../../../job/row-sink';
import { fitFloating, keepsDigits, significantDigits } from '../../shared/floating';
import { TimeConverter } from '../../shared/input-times';
import { lineFieldOf } from '../../shared/line-fields';
import { Batch } from '../../shared/row-batch';
import { checkFraction, checkMidnight, checkNull, outOfRange, tickOf, tooManyDigits } from '../../shared/value-checks';
import type { LoadSink } from '../../table-writer';
import { isBit, isChar, labelsOf, paddedLength } from './definition';
import { loadsInUtc } from './instants';

const { SPACE, MINUS, POINT, ZERO } = ascii;
const NINE = ZERO + 9;
const HEX_DIGITS = Buffer.from('0123456789abcdef');
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const FIRST_YEAR = 1901;

/** What the hot path needs of a column, worked out once. */
interface Field {
  column: TargetColumn;
  dropped: boolean;
  /** What comes before its value. */
  lead: string;
  bit: boolean;
  char: boolean;
  floating: boolean;
  /** A DOUBLE with no declared scale. */
  anyDouble: boolean;
  paddedLength: number;
  /** The nanoseconds in its last digit. */
  tick: number;
  labels?: Set<string>;
}

/** How a batch spells its rows. */
export interface BatchSyntax {
  rowStart: string;
  separator: string;
  rowEnd: string;
  null: string;
  /** Surrounds text and times. */
  quote: string;
  /** Comes before hex digits, which `quote` ends. */
  hexStart: string;
  /** For each byte of text, the one that goes before it, or zero. */
  escapes: Uint8Array;
}

/** Writes rows into a batch, and refuses each value that the server would change without a warning. */
export class BatchSink implements LoadSink {
  batch = new Batch();
  readonly altered: Altered = {};
  origin = { piece: 0, stream: { line: 0 } };
  readonly lineFormat: LineFormat;
  readonly #fields: Field[];
  readonly #syntax: BatchSyntax;
  readonly #plain: PlainCopier;
  readonly #numbered: boolean;
  readonly #tail: string;
  readonly #times: TimeConverter;

  /** After the input's values, a row has the staging table's fillers, and then its position if that is numbered. */
  constructor(syntax: BatchSyntax, target: TargetTable, staging?: Staging) {
    const { columns } = target;
    const { rowStart, separator, quote } = syntax;
    const first = columns.findIndex(({ generated }) => !generated);
    this.#fields = columns.map((column, index) => toField(column, index === first ? rowStart : separator));
    this.#syntax = syntax;
    this.#plain = new PlainCopier(syntax.escapes);
    this.#numbered = staging?.kind === 'numbered';
    this.#times = new TimeConverter(target, loadsInUtc(target, staging), this.altered);
    const fillers = Object.values(staging?.fillers ?? {});
    this.#tail = fillers.map((text) => separator + quote + text + quote).join('') + syntax.rowEnd;
    const fields = this.#fields.map(({ column, lead, char, labels }) => {
      const usual = lineFieldOf(column, this.#times, lead + syntax.null);
      const plain = labels ? Plain.None : char && usual.plain === Plain.Text ? Plain.UnpaddedText : usual.plain;
      const mark = column.kind === 'text' || TEMPORAL_KINDS.includes(column.kind) ? quote : '';
      return { ...usual, plain, trimsZeros: true, before: lead + mark, after: mark };
    });
    const beforePosition = this.#numbered ? separator : undefined;
    this.lineFormat = { fields, escapes: syntax.escapes, beforePosition, tail: this.#tail };
  }

  null(index: number): void {
    const field = this.#open(index);
    if (!field) return;
    checkNull(index, field.column);
    this.batch.ascii(this.#syntax.null);
  }

  integer(index: number, value: number | bigint): void {
    const field = this.#open(index);
    if (!field) return;
    const isYear = field.column.kind === 'year';
    if ((field.bit && value < 0) || (isYear && value < FIRST_YEAR && Number(value) !== 0)) {
      throw outOfRange(index, field.column, value);
    }
    // With fewer digits, the server takes the zero year for 2000.
    if (isYear && value < FIRST_YEAR) this.batch.ascii('0000');
    else writeInteger(this.batch, value);
  }

  decimal(index: number, bytes: Buffer, start: number, end: number): void {
    const field = this.#open(index);
    if (!field || (!field.floating && this.#copyPlainDecimal(field, bytes, start, end))) return;
    if (field.anyDouble && copyIfShortest(this.batch, bytes, start, end)) return;
    const text = bytes.toString('latin1', start, end);
    if (!NUMBER.test(text)) throw new ValueError(index, 'The value is not a number.');
    if (field.floating) this.#floatingText(index, field.column, text, Number(text));
    else this.#unusualDecimal(index, field.column, text);
  }

  float(index: number, value: number): void {
    this.double(index, value);
  }

  double(index: number, value: number): void {
    const column = this.#open(index)?.column;
    if (column && this.#floating(index, column, value) !== value)
      countAltered(this.altered, 'floatDigits', column.name);
  }

  dateTime(index: number, value: DateTime): void {
    const field = this.#open(index);
    if (!field) return;
    const { batch } = this;
    if (value.year < 0 || value.year > 9999) throw new ValueError(index, `The year ${value.year} is out of range.`);
    batch.ascii(this.#syntax.quote);
    if (field.column.kind !== 'date') {
      checkFraction(index, field, value);
      writeDateTime(batch, this.#times.convert(index, value), 0);
    } else {
      checkMidnight(index, value);
      writeDate(batch, value);
    }
    batch.ascii(this.#syntax.quote);
  }

  time(index: number, value: Time): void {
    const field = this.#open(index);
    if (!field) return;
    checkFraction(index, field, value);
    this.batch.ascii(this.#syntax.quote);
    writeTime(this.batch, value, 0);
    this.batch.ascii(this.#syntax.quote);
  }

  text(index: number, source: Buffer, start: number, end: number): void {
    const field = this.#open(index);
    if (!field) return;
    if (field.labels) checkLabels(index, field.column, field.labels, source.toString('utf8', start, end));
    let stop = end;
    while (field.char && stop > start && source[stop - 1] === SPACE) stop--;
    if (stop < end) countAltered(this.altered, 'trailingSpaces', field.column.name);

    this.batch.ascii(this.#syntax.quote);
    if (!this.#plain.copy(this.batch, source, start, stop)) this.#copyEscaped(source, start, stop);
    this.batch.ascii(this.#syntax.quote);
  }

  binary(index: number, source: Buffer, start: number, end: number): void {
    const field = this.#open(index);
    if (!field) return;
    if (end - start < field.paddedLength) {
      throw new ValueError(index, `The value has ${end - start} bytes, and ${field.column.sourceType} would pad it.`);
    }
    const { batch } = this;
    batch.ascii(this.#syntax.hexStart);
    const bytes = batch.reserve((end - start) * 2);
    let at = batch.length;
    for (let from = start; from < end; from++) {
      bytes[at++] = HEX_DIGITS[(source[from] as number) >> 4] as number;
      bytes[at++] = HEX_DIGITS[(source[from] as number) & 15] as number;
    }
    batch.length = at;
    batch.ascii(this.#syntax.quote);
  }

  endRow(): void {
    const { batch, origin } = this;
    const { line } = origin.stream;
    if (this.#numbered) {
      batch.ascii(this.#syntax.separator);
      batch.position(origin.piece, line);
    }
    batch.ascii(this.#tail);
    batch.endRow(line);
  }

  /** Starts a value, unless it is one to drop. */
  #open(index: number): Field | undefined {
    const field = this.#fields[index] as Field;
    if (field.dropped) return undefined;
    this.batch.ascii(field.lead);
    return field;
  }

  #copyEscaped(source: Buffer, start: number, end: number): void {
    const { escapes } = this.#syntax;
    const bytes = this.batch.reserve((end - start) * 2);
    let at = this.batch.length;
    for (let from = start; from < end; from++) {
      const byte = source[from] as number;
      if (escapes[byte] !== 0) bytes[at++] = escapes[byte] as number;
      bytes[at++] = byte;
    }
    this.batch.length = at;
  }

  /** False, with nothing written, for anything but plain digits that fit the scale. */
  #copyPlainDecimal({ column }: Field, source: Buffer, start: number, end: number): boolean {
    const bytes = this.batch.reserve(end - start);
    let at = this.batch.length;
    let point = end;
    for (let from = start; from < end; from++) {
      const byte = source[from] as number;
      if (byte === POINT && point === end) point = from;
      else if ((byte < ZERO || byte > NINE) && (byte !== MINUS || from !== start)) return false;
      bytes[at++] = byte;
    }
    if (end - point - 1 > (column.scale ?? 0) || end === start || (source[end - 1] as number) < ZERO) return false;
    this.batch.length = at;
    return true;
  }

  #unusualDecimal(index: number, column: TargetColumn, text: string): void {
    const [, whole = '', fraction = '', exponent = '0'] = /^[+-]?(\d*)\.?(\d*)(?:e(.+))?$/i.exec(text) ?? [];
    const digits = significantDigits(text);
    const power = whole.length + Number(exponent) - (whole + fraction).search(/[1-9]/) - digits.length;
    if (digits !== '' && -power > (column.scale ?? 0)) throw tooManyDigits(index, column, 'The value');
    // Quoted, since a bare number with an exponent is a double.
    const { quote } = this.#syntax;
    this.batch.ascii(digits === '' ? '0' : `${quote}${text.startsWith('-') ? '-' : ''}${digits}e${power}${quote}`);
  }

  #floatingText(index: number, column: TargetColumn, text: string, value: number): void {
    if (value === 0 && significantDigits(text) !== '') {
      throw new ValueError(index, `The value is too small for ${column.sourceType}.`);
    }
    if (!keepsDigits(text, this.#floating(index, column, value)))
      countAltered(this.altered, 'floatDigits', column.name);
  }

  /** Returns what the column will hold, give or take the noise of a declared scale. */
  #floating(index: number, column: TargetColumn, value: number): number {
    const fitted = fitFloating(index, column, value);
    this.batch.ascii(Object.is(fitted, -0) ? '-0e0' : String(fitted));
    return column.kind === 'float' ? Math.fround(fitted) : value;
  }
}

function toField(column: TargetColumn, lead: string): Field {
  const labels = labelsOf(column);
  return {
    column,
    dropped: column.generated === true,
    lead,
    bit: isBit(column),
    char: isChar(column),
    floating: column.kind === 'float' || column.kind === 'double',
    anyDouble: column.kind === 'double' && column.scale === undefined,
    paddedLength: paddedLength(column),
    tick: tickOf(column.scale ?? 0),
    labels: labels && new Set(labels),
  };
}

/** The server would take a number for a position, and overlook case, accents and trailing spaces. */
function checkLabels(index: number, { sourceType }: TargetColumn, labels: Set<string>, value: string): void {
  const given = sourceType.startsWith('enum') ? [value] : value === '' ? [] : value.split(',');
  const unknown = given.find((it) => !labels.has(it) && !labels.has(it.replace(/[\u{10000}-\u{10ffff}]/gu, '?')));
  if (unknown === undefined) return;
  throw new ValueError(index, `${JSON.stringify(unknown.slice(0, 80))} is not one of the column's labels.`);
}
