import type { Column } from '../../../job/columns';
import { DecantError, type ErrorCode } from '../../../job/errors';
import { type RowSink, ValueError } from '../../../job/row-sink';
import type { FileRange, ReadPosition, RecordStream } from '../../decoder';
import {
  describeFieldCount,
  explainMalformed,
  guessFieldCount,
  guessForeignFormat,
  guessMisreading,
  guessNoRow,
  isDelimiterNote,
  isHeader,
  seemQuoted,
  TITLE_ADVICE,
} from './explain';
import { MalformedRecord } from './record-parser';
import type { RecordReader } from './record-reader';
import { RowFeeder } from './row-feeder';
import type { Header, TextFile } from './text-file';

class WrongFieldCount extends Error {}

interface Opened {
  reader: RecordReader;
  feeder: RowFeeder;
  /** What each field of a record is called. */
  names: string[];
  /** The header's last name, if all columns are text, so that a record which repeats the header would load. */
  lastName: Buffer | undefined;
}

/** The rows of one range. A cursor counts the bytes of text and the lines that lie behind it in the range. */
export class TextStream implements RecordStream {
  rows = 0;
  line = 0;
  readonly #file: TextFile;
  readonly #range: FileRange;
  readonly #columns: Column[];
  /** Those of a file with no header. */
  readonly #held: Column[];
  readonly #sink: RowSink;
  #offset: number;
  #lines: number;
  #opened: Opened | undefined;
  /** The fields of the file's first row. More than the columns if its lines end in a delimiter. */
  #firstWidth: number | undefined;

  constructor(file: TextFile, range: FileRange, columns: Column[], sink: RowSink, from?: ReadPosition, held = columns) {
    this.#file = file;
    this.#range = range;
    this.#columns = columns;
    this.#held = held;
    this.#sink = sink;
    this.#offset = range.start + (from?.offset ?? 0);
    this.#lines = from?.line ?? 0;
  }

  get cursor(): ReadPosition {
    return { offset: this.#offset - this.#range.start, line: this.#lines };
  }

  async read(enough: () => boolean): Promise<boolean> {
    this.#opened ??= await this.#open();
    if (this.#opened === undefined) return false;
    try {
      do if (this.#feedWindow(this.#opened, enough)) return true;
      while (await this.#opened.reader.fill());
      return false;
    } catch (error) {
      throw await this.#explain(error, this.#opened);
    }
  }

  async close(): Promise<void> {
    await this.#opened?.reader.close();
  }

  /** Returns whether it was `enough` that stopped it. */
  #feedWindow({ reader, feeder, names, lastName }: Opened, enough: () => boolean): boolean {
    const width = names.length;
    const { hasHeader, dialect } = this.#file;
    // Spreadsheets, which write headers, also write their empty rows so. Sqoop and Hive write neither.
    const doubtsEmptyRows = hasHeader && width > 1 && dialect.nullOther.text !== '';
    while (reader.next()) {
      if (reader.count === 1 && (width > 1 ? reader.isBlank() : reader.isEmpty() && !feeder.emptyLineIsValue)) continue;
      if (reader.count !== width || this.#firstWidth !== width) this.#checkUnusual(reader, names);
      if (doubtsEmptyRows && reader.isEmpty()) throw new MalformedRecord('only delimiters', -1);
      if (lastName && reader.holds(width - 1, lastName) && isHeader(reader.samples(), names)) {
        throw new MalformedRecord('repeated header', -1);
      }
      reader.checkSize();
      this.line = reader.line;
      feeder.feed(reader);
      this.rows++;
      this.#offset = reader.offset;
      this.#lines = reader.lines;
      if (enough()) return true;
    }
    return false;
  }

  /** For the first row, and any whose fields are not just those of the columns. */
  #checkUnusual(reader: RecordReader, names: string[]): void {
    const width = names.length;
    if (this.#firstWidth === undefined && this.#file.dialect.origin !== 'import')
      this.#checkFirst(reader.samples(), names);
    this.#firstWidth ??= reader.count;
    // Only the first row can show that lines end in a delimiter. In a later one, a value may have been split.
    const fits =
      reader.count === width
        ? this.#firstWidth <= width || !reader.isEmpty(width - 1)
        : reader.count > width && reader.count === this.#firstWidth && reader.isEmpty(width);
    if (!fits) throw new WrongFieldCount();
  }

  #checkFirst(fields: string[], names: string[]): void {
    const { hasHeader, dialect } = this.#file;
    if (!hasHeader) {
      if (isDelimiterNote(fields, dialect)) throw new MalformedRecord('delimiter note', -1, fields.join(dialect.field));
      if (isHeader(fields, names)) throw new MalformedRecord('header', -1);
    }
    const textNames = new Set(this.#columns.flatMap(({ kind, name }) => (kind === 'text' ? name.toLowerCase() : [])));
    const texts = fields.filter((_, field) => textNames.has(names[field]?.toLowerCase() as string));
    if (seemQuoted(texts, dialect)) throw new MalformedRecord('quotes', -1);
  }

  /** Undefined for a file that lacks even its header. */
  async #open(): Promise<Opened | undefined> {
    const file = this.#file;
    const columns = this.#columns;
    const header = await file.header();
    if (file.hasHeader && header === undefined) return undefined;
    const names = header?.names ?? this.#held.map(({ name }) => name);
    if (file.dialect.origin === 'recorded') this.#firstWidth = names.length;
    else if (this.#offset > 0) this.#firstWidth = await file.firstWidth(header);
    if (header !== undefined && this.#offset === 0) {
      this.#offset = header.end;
      this.#lines = header.lines;
    }
    const fieldOf = (column: Column): number =>
      header === undefined ? this.#held.indexOf(column) : this.#findField(header, column.name);
    const fields = columns.map(fieldOf);
    const hexFields = new Set(this.#held.filter(({ kind }) => kind === 'binary').map(fieldOf));
    const feeder = new RowFeeder(file.dialect, file.content.encoding, columns, fields, this.#sink);
    const reader = file.reader(this.#offset, this.#range.end, this.#lines);
    reader.isHex = (field) => hexFields.has(field);
    const isAllText = header !== undefined && columns.every(({ kind }) => kind === 'text');
    return { reader, feeder, names, lastName: isAllText ? Buffer.from(names.at(-1) as string) : undefined };
  }

  #findField({ names, line }: Header, column: string): number {
    const folded = names.map((name) => name.toLowerCase());
    const field = folded.indexOf(column.toLowerCase());
    if (field >= 0 && folded.lastIndexOf(column.toLowerCase()) === field) return field;
    const advice =
      guessForeignFormat(names, this.#file.dialect) ??
      `It starts with ${JSON.stringify(names[0]?.slice(0, 40))}. ${TITLE_ADVICE} Otherwise add the column, or list those that the files have in \`destination.columns\`.`;
    const fault = field >= 0 ? `names column ${column} twice. Rename one.` : `has no column ${column}. ${advice}`;
    throw new DecantError('BadValue', `${this.#file.content.file.name}, line ${line}: the header ${fault}`);
  }

  async #explain(error: unknown, { reader, names }: Opened): Promise<unknown> {
    const { dialect } = this.#file;
    const refusal = async (
      column: string | undefined,
      fault: string,
      code: ErrorCode,
      field?: string,
    ): Promise<Error> => {
      const place = await this.#file.describe(this.#range, reader.line);
      return new DecantError(code, `${place}${column === undefined ? '' : `, column ${column}`}: ${fault}`, field);
    };
    if (error instanceof MalformedRecord) {
      const code = error.fault.startsWith('too large') ? 'RowTooLarge' : 'BadValue';
      return refusal(names[error.field], explainMalformed(error, dialect), code);
    }
    if (!(error instanceof ValueError || error instanceof WrongFieldCount)) return error;

    const fields = reader.samples();
    const cause =
      guessNoRow(fields, names, this.#offset === 0, this.#file.hasHeader) ?? guessMisreading(fields, dialect);
    if (error instanceof ValueError) {
      const fault = cause === undefined || error.field ? error.message : `${error.message} ${cause}`;
      return refusal(this.#columns[error.column]?.name, fault, 'BadValue', error.field);
    }
    // Here a last, empty field is only the delimiter that ends each line.
    if (fields.length === names.length) fields.pop();
    const advice =
      guessForeignFormat(fields, dialect) ??
      cause ??
      guessFieldCount(fields, names.length, dialect, this.#held === this.#columns);
    return refusal(undefined, `${describeFieldCount(fields.length, names)} ${advice}`, 'BadValue');
  }
}
