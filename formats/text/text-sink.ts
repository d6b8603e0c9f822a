import { OutputBuffer } from '../../bytes/output-buffer';
import { writeDecimal, writeDigits, writeHex, writeInteger } from '../../bytes/spelling/exact';
import { shortestFloat, writeJavaDouble, writeMysqlDouble, writeMysqlFloat } from '../../bytes/spelling/floating';
import { spellOffset, writeDate, writeDateTime, writeTime } from '../../bytes/spelling/temporal';
import { type Column, TEMPORAL_KINDS } from '../../job/columns';
import type { TextFormat } from '../../job/format';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, type Time, ValueError } from '../../job/row-sink';
import { Style } from './block-plan';
import { blockWriterFor } from './block-writer';
import { addsOffsets, resolveDialect, type TextDialect } from './dialect';
import { DelimiterReplacer, FieldWriter, nullFieldsOf } from './field-writer';

/** Every character of a number, time, boolean or hex string. */
const SPELLING_ALPHABET = '0123456789abcdef -.:EtrulsNIinty';

/** Writes rows as delimited text. */
export class TextSink implements RowSink {
  /** Not `openBlocks`, since only the encoder knows whether a rule in front of this sink must see each value. */
  readonly blockWriter: RowSink['openBlocks'];
  readonly #out: OutputBuffer;
  /** Where values other than text are spelt: in the output itself, unless the dialect may enclose or escape them. */
  readonly #draft: OutputBuffer;
  readonly #fields: FieldWriter;
  readonly #replacer: DelimiterReplacer | undefined;
  readonly #altered: Altered;
  readonly #names: string[];
  readonly #kinds: Column['kind'][];
  readonly #scales: Column['scale'][];
  readonly #nulls: Buffer[];
  readonly #booleanWords: Buffer[] | undefined;
  readonly #fieldDelimiter: Buffer;
  readonly #recordDelimiter: Buffer;
  readonly #likeMysql: boolean;
  readonly #enclosesStrings: boolean;
  readonly #addsOffsets: boolean;

  constructor(out: OutputBuffer, format: TextFormat, columns: readonly Column[], altered: Altered) {
    const dialect = resolveDialect(format);
    const { replaceDelimiters } = format;
    this.#out = out;
    this.#fields = new FieldWriter(out, dialect, columns.length === 1);
    this.#booleanWords = dialect.booleanWords?.map((word) => Buffer.from(word));
    this.#replacer = replaceDelimiters === undefined ? undefined : new DelimiterReplacer(dialect, replaceDelimiters);
    this.#altered = altered;
    this.#names = columns.map(({ name }) => name);
    this.#kinds = columns.map(({ kind }) => kind);
    this.#scales = columns.map(({ scale }) => scale);
    this.#nulls = nullFieldsOf(dialect, columns);
    this.#fieldDelimiter = Buffer.from(dialect.field);
    this.#recordDelimiter = Buffer.from(dialect.record);
    this.#likeMysql = format.spelling === 'mysqldump';
    this.#enclosesStrings = dialect.style === 'values';
    this.#addsOffsets = addsOffsets(format);
    const mayEscape = this.#fields.hasSpecial(SPELLING_ALPHABET);
    this.#draft = mayEscape || dialect.encloseAll || this.#enclosesStrings ? new OutputBuffer() : out;
    // The `csv` style comes with casts, which must see each value.
    this.blockWriter = mayEscape || dialect.style === 'csv' ? undefined : this.#describeBlocks(dialect, columns);
  }

  null(column: number): void {
    this.#begin(column);
    this.#out.append(this.#nulls[column] as Buffer);
  }

  integer(column: number, value: number | bigint): void {
    this.#begin(column);
    const kind = this.#kinds[column];
    const word = kind === 'boolean' && this.#booleanWords?.[Number(value)];
    if (word) {
      this.#fields.writeText(column, word, 0, word.length);
      return;
    }
    if (kind === 'boolean' && !this.#likeMysql) this.#draft.ascii(spellBoolean(column, value));
    else if (kind === 'year' && this.#likeMysql) writeDigits(this.#draft, Number(value), 4);
    else writeInteger(this.#draft, value);
    this.#finish(column, false);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    this.#begin(column);
    writeDecimal(this.#draft, bytes, start, end);
    this.#finish(column, false);
  }

  float(column: number, value: number): void {
    this.#begin(column);
    if (this.#likeMysql) writeMysqlFloat(this.#draft, value, this.#scales[column]);
    else writeJavaDouble(this.#draft, shortestFloat(value));
    this.#finish(column, false);
  }

  double(column: number, value: number): void {
    this.#begin(column);
    if (this.#likeMysql) writeMysqlDouble(this.#draft, value, this.#scales[column]);
    else writeJavaDouble(this.#draft, value);
    this.#finish(column, false);
  }

  dateTime(column: number, value: DateTime): void {
    this.#begin(column);
    if (this.#kinds[column] === 'date') writeDate(this.#draft, value);
    else writeDateTime(this.#draft, value, this.#leastFractionDigits(column));
    if (value.isAmbiguous && this.#addsOffsets) this.#draft.ascii(spellOffset(value.offset as number));
    this.#finish(column, this.#enclosesStrings);
  }

  time(column: number, value: Time): void {
    this.#begin(column);
    writeTime(this.#draft, value, this.#leastFractionDigits(column));
    this.#finish(column, this.#enclosesStrings);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#begin(column);
    if (this.#replacer?.replace(bytes, start, end)) {
      const { result } = this.#replacer;
      countAltered(this.#altered, 'delimiters', this.#names[column]);
      this.#fields.writeText(column, result.bytes, 0, result.length);
    } else {
      this.#fields.writeText(column, bytes, start, end);
    }
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#begin(column);
    writeHex(this.#draft, bytes, start, end);
    this.#finish(column, this.#enclosesStrings);
  }

  endRow(): void {
    this.#out.append(this.#recordDelimiter);
  }

  #leastFractionDigits(column: number): number {
    return this.#likeMysql ? (this.#scales[column] ?? 0) : Number(this.#kinds[column] !== 'time');
  }

  #describeBlocks(dialect: TextDialect, columns: readonly Column[]): RowSink['openBlocks'] {
    const { field, record, encloseAll, enclosure = '' } = dialect;
    const { rules } = this.#fields;
    const styleOf = ({ kind, scale }: Column): Style => {
      if (kind === 'date') return Style.Date;
      if (!this.#likeMysql) return kind === 'boolean' ? Style.Boolean : Style.Usual;
      if (kind === 'year') return Style.Year;
      if (TEMPORAL_KINDS.includes(kind) && (scale ?? 0) > 6) return Style.Unusual;
      return (kind === 'float' || kind === 'double') && scale !== undefined ? Style.Unusual : Style.Usual;
    };
    const isString = ({ kind }: Column): boolean => ['text', 'binary', ...TEMPORAL_KINDS].includes(kind);
    return blockWriterFor(this.#out, {
      ...rules,
      specials: [...(this.#replacer?.specials ?? []), ...rules.specials],
      field,
      record,
      isLikeMysql: this.#likeMysql,
      booleans: ['false', 'true'].map((word) => Buffer.from(encloseAll ? enclosure + word + enclosure : word)),
      columns: columns.map((column, index) => ({
        style: styleOf(column),
        nullField: this.#nulls[index] as Buffer,
        leastFractionDigits: this.#leastFractionDigits(index),
        isEnclosed: encloseAll || (this.#enclosesStrings && isString(column)),
      })),
    });
  }

  #begin(column: number): void {
    if (column !== 0) this.#out.append(this.#fieldDelimiter);
  }

  #finish(column: number, enclose: boolean): void {
    if (this.#draft !== this.#out) this.#writeDraft(column, enclose);
  }

  #writeDraft(column: number, enclose: boolean): void {
    const refused = this.#fields.write(this.#draft.bytes, 0, this.#draft.length, enclose);
    this.#draft.clear();
    if (refused !== undefined) throw this.#fields.refusal(column, refused, false);
  }
}

export function spellBoolean(column: number, value: number | bigint): string {
  if (value === 1) return 'true';
  if (value === 0) return 'false';
  throw new ValueError(
    column,
    `the value ${value} is neither true (1) nor false (0). Add tinyInt1isBit=false to the JDBC URL to write such columns as numbers.`,
  );
}
