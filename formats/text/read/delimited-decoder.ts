import type { Column } from '../../../job/columns';
import { DecantError, type ErrorCode } from '../../../job/errors';
import type { InputFormat } from '../../../job/format';
import { type RowSink, ValueError } from '../../../job/row-sink';
import type { Decoder, FileRange, InputFile, ReadPosition, RecordStream } from '../../decoder';
import { Content, resolveEncoding } from './content';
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
import { type Origin, originOf, resolveInputDialect, type TextInputFormat } from './input-dialect';
import { MalformedRecord } from './record-parser';
import { RowFeeder } from './row-feeder';
import { TextSyntax } from './syntax';
import { cutText, type Header, type RecordReader, TextFile } from './text-file';

const SAMPLE_RECORDS = 1000;

export interface FirstRecord {
  /** The start of each. */
  fields: string[];
  /** Whether the last is empty, in the records that follow too. */
  mayEndInDelimiter: boolean;
}

/** Reads delimited text. */
export class DelimitedDecoder implements Decoder {
  readonly #encoding: string;
  readonly #syntaxes = new Map<Origin, TextSyntax>();

  constructor(
    private readonly format: InputFormat,
    private readonly hiveNull?: string,
    private readonly origin?: Origin,
  ) {
    // So that a format which cannot work is refused before any file is read.
    resolveInputDialect(format, 'unknown');
    this.#encoding = resolveEncoding(format.encoding);
  }

  /** For files that are known to be in this format, so that nothing in them can mean something else. */
  static forRecorded(format: TextInputFormat): DelimitedDecoder {
    return new DelimitedDecoder({ ...format, type: 'text', header: false, encoding: 'utf-8' }, undefined, 'recorded');
  }

  async fieldNames(file: InputFile): Promise<string[] | undefined> {
    return (await this.#asText(file).header())?.names;
  }

  cut(file: InputFile, count: number): Promise<FileRange[]> {
    return cutText(this.#asText(file), count);
  }

  open(file: InputFile, range: FileRange, columns: Column[], sink: RowSink, from?: ReadPosition): RecordStream {
    return new TextStream(this.#asText(file), range, columns, sink, from);
  }

  /** For a whole file with no header: feeds the sink only `wanted`, which are among the columns that it holds. */
  openSome(file: InputFile, held: Column[], wanted: Column[], sink: RowSink): RecordStream {
    return new TextStream(this.#asText(file), { start: 0, end: file.bytes }, wanted, sink, undefined, held);
  }

  /** As many of `columns` as the first record has fields, since a file may be older than the last of them. */
  async columnsHeld(file: InputFile, columns: Column[]): Promise<Column[]> {
    return columns.slice(0, (await this.firstRecord(file))?.fields.length);
  }

  /** Undefined if there is none, or if it is not in this dialect. */
  async firstRecord(file: InputFile): Promise<FirstRecord | undefined> {
    const text = this.#asText(file);
    let first: FirstRecord | undefined;
    await text.survey(async (reader) => {
      if (!(await reader.nextFilled())) return;
      const fields = reader.samples();
      if (fields.length === 1 && guessForeignFormat(fields, text.dialect) !== undefined) return;
      first = { fields, mayEndInDelimiter: false };
      for (let seen = 1; !first.mayEndInDelimiter && reader.count === fields.length; seen++) {
        if (!reader.isEmpty(fields.length - 1)) return;
        first.mayEndInDelimiter = seen === SAMPLE_RECORDS || !(await reader.nextFilled());
      }
    });
    return first;
  }

  describe(file: InputFile, range: FileRange, line: number): Promise<string> {
    return this.#asText(file).describe(range, line);
  }

  #asText(file: InputFile): TextFile {
    const { format, hiveNull, origin = originOf(file.name) } = this;
    const syntax = this.#syntaxes.get(origin) ?? new TextSyntax(resolveInputDialect(format, origin, hiveNull));
    this.#syntaxes.set(origin, syntax);
    const { dialect } = syntax;
    return new TextFile(new Content(file, this.#encoding, dialect.record), dialect, syntax, format.header);
  }
}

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
class TextStream implements RecordStream {
  rows = 0;
  line = 0;
  #offset: number;
  #lines: number;
  #opened: Opened | undefined;
  /** The fields of the file's first row. More than the columns if its lines end in a delimiter. */
  #firstWidth: number | undefined;

  constructor(
    private readonly file: TextFile,
    private readonly range: FileRange,
    private readonly columns: Column[],
    private readonly sink: RowSink,
    from?: ReadPosition,
    /** The columns of a file with no header. */
    private readonly held = columns,
  ) {
    this.#offset = range.start + (from?.offset ?? 0);
    this.#lines = from?.line ?? 0;
  }

  get cursor(): ReadPosition {
    return { offset: this.#offset - this.range.start, line: this.#lines };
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
    const { hasHeader, dialect } = this.file;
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
    if (this.#firstWidth === undefined && this.file.dialect.origin !== 'import')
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
    const { hasHeader, dialect } = this.file;
    if (!hasHeader) {
      if (isDelimiterNote(fields, dialect)) throw new MalformedRecord('delimiter note', -1, fields.join(dialect.field));
      if (isHeader(fields, names)) throw new MalformedRecord('header', -1);
    }
    const textNames = new Set(this.columns.flatMap(({ kind, name }) => (kind === 'text' ? name.toLowerCase() : [])));
    const texts = fields.filter((_, field) => textNames.has(names[field]?.toLowerCase() as string));
    if (seemQuoted(texts, dialect)) throw new MalformedRecord('quotes', -1);
  }

  /** Undefined for a file that lacks even its header. */
  async #open(): Promise<Opened | undefined> {
    const { file, columns } = this;
    const header = await file.header();
    if (file.hasHeader && header === undefined) return undefined;
    const names = header?.names ?? this.held.map(({ name }) => name);
    if (file.dialect.origin === 'recorded') this.#firstWidth = names.length;
    else if (this.#offset > 0) this.#firstWidth = await file.firstWidth(header);
    if (header !== undefined && this.#offset === 0) {
      this.#offset = header.end;
      this.#lines = header.lines;
    }
    const fieldOf = (column: Column): number =>
      header === undefined ? this.held.indexOf(column) : this.#findField(header, column.name);
    const fields = columns.map(fieldOf);
    const hexFields = new Set(this.held.filter(({ kind }) => kind === 'binary').map(fieldOf));
    const feeder = new RowFeeder(file.dialect, file.content.encoding, columns, fields, this.sink);
    const reader = file.reader(this.#offset, this.range.end, this.#lines);
    reader.isHex = (field) => hexFields.has(field);
    const isAllText = header !== undefined && columns.every(({ kind }) => kind === 'text');
    return { reader, feeder, names, lastName: isAllText ? Buffer.from(names.at(-1) as string) : undefined };
  }

  #findField({ names, line }: Header, column: string): number {
    // A table may have both `v` and `V`, and a field of exactly one name is not the other's.
    const isOthers = (name: string): boolean => name !== column && this.columns.some((each) => each.name === name);
    const fits = names.map((name) => name.toLowerCase() === column.toLowerCase() && !isOthers(name));
    const field = fits.indexOf(true);
    if (field >= 0 && fits.lastIndexOf(true) === field) return field;
    const advice =
      guessForeignFormat(names, this.file.dialect) ??
      `It starts with ${JSON.stringify(names[0]?.slice(0, 40))}. ${TITLE_ADVICE} Otherwise add the column, or list those that the files have in \`destination.columns\`.`;
    const fault = field >= 0 ? `names column ${column} twice. Rename one.` : `has no column ${column}. ${advice}`;
    throw new DecantError('BadValue', `${this.file.content.file.name}, line ${line}: the header ${fault}`);
  }

  async #explain(error: unknown, { reader, names }: Opened): Promise<unknown> {
    const { dialect } = this.file;
    const refusal = async (
      column: string | undefined,
      fault: string,
      code: ErrorCode,
      field?: string,
    ): Promise<Error> => {
      const place = await this.file.describe(this.range, reader.line);
      return new DecantError(code, `${place}${column === undefined ? '' : `, column ${column}`}: ${fault}`, field);
    };
    if (error instanceof MalformedRecord) {
      const code = error.fault.startsWith('too large') ? 'RowTooLarge' : 'BadValue';
      return refusal(names[error.field], explainMalformed(error, dialect), code);
    }
    if (!(error instanceof ValueError || error instanceof WrongFieldCount)) return error;

    const fields = reader.samples();
    const cause =
      guessNoRow(fields, names, this.#offset === 0, this.file.hasHeader) ?? guessMisreading(fields, dialect);
    if (error instanceof ValueError) {
      const fault = cause === undefined || error.field ? error.message : `${error.message} ${cause}`;
      return refusal(this.columns[error.column]?.name, fault, 'BadValue', error.field);
    }
    // Here a last, empty field is only the delimiter that ends each line.
    if (fields.length === names.length) fields.pop();
    const advice =
      guessForeignFormat(fields, dialect) ??
      cause ??
      guessFieldCount(fields, names.length, dialect, this.held === this.columns);
    return refusal(undefined, `${describeFieldCount(fields.length, names)} ${advice}`, 'BadValue');
  }
}
