import type { Column } from '../../../job/columns';
import { DecantError, type ErrorCode } from '../../../job/errors';
import { type RowSink, ValueError } from '../../../job/row-sink';
import { type BadRecords, type Fault, findFaults, type InputRecord, MISREAD, notSetAside } from '../../bad-records';
import type { FileRange, ReadPosition, RecordStream } from '../../decoder';
import { linesOf } from '../../lines/line-writer';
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
import { isWriterUnknown } from './input-dialect';
import { PlainRecords } from './plain-records';
import { MalformedRecord } from './record-parser';
import { RowFeeder } from './row-feeder';
import { Sifter } from './sifter';
import type { Header, RecordReader, TextFile } from './text-file';

const NO_END = 'nothing shows where the next row starts';

class WrongFieldCount extends Error {}

interface Opened {
  reader: RecordReader;
  feeder: RowFeeder;
  /** The place in a record of each column. */
  fields: number[];
  /** What each field of a record is called. */
  names: string[];
  /** The header's last name, if all columns are text, so that a record which repeats the header would load. */
  lastName: Buffer | undefined;
  doubtsEmptyRows: boolean;
  plain?: PlainRecords;
}

function isNoRecord({ reader, feeder, names }: Opened): boolean {
  return reader.count === 1 && (names.length > 1 ? reader.isBlank() : reader.isEmpty() && !feeder.emptyLineIsValue);
}

/** The rows of one range. A cursor counts the bytes of text and the lines that lie behind it in the range. */
export class TextStream implements RecordStream {
  rows = 0;
  line = 0;
  #offset: number;
  #lines: number;
  #opened: Opened | undefined;
  #sifter: Sifter | undefined;
  #linesBefore: number | undefined;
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

  async read(enough: () => boolean, bad?: BadRecords): Promise<boolean> {
    this.#opened ??= await this.#open();
    const opened = this.#opened;
    if (opened === undefined) return false;
    if (bad) this.#sifter ??= this.#createSifter(opened, bad);
    const sifter = this.#sifter;
    try {
      do if (sifter ? sifter.siftWindow(enough) : this.#feedWindow(opened, enough)) return true;
      while (await opened.reader.fill());
      sifter?.end();
      return false;
    } catch (error) {
      throw await this.#explain(error, opened);
    }
  }

  async recall(line: number): Promise<InputRecord> {
    const { file, range } = this;
    const { bytes, fields } = (this.#sifter as Sifter).kept.recall(line);
    this.#linesBefore ??= await file.linesBefore(range.start);
    const [name, inFile] = [file.content.file.name, this.#linesBefore + line];
    const values = (this.#opened as Opened).fields.map((field) => fields[field]);
    return { file: name, line: inFile, place: `${name}, line ${inFile}`, bytes, values };
  }

  async close(): Promise<void> {
    await this.#opened?.reader.close();
  }

  /** Returns whether it was `enough` that stopped it. */
  #feedWindow(opened: Opened, enough: () => boolean): boolean {
    const { reader, plain, names } = opened;
    for (;;) {
      // The first row has checks of its own, and shows whether lines end in a delimiter.
      const rows = plain && this.#firstWidth === names.length ? plain.write() : 0;
      if (rows > 0) this.rows += rows;
      else if (!reader.next()) return false;
      else if (isNoRecord(opened)) continue;
      else this.#feed(opened);
      this.#pass(reader);
      if (enough()) return true;
    }
  }

  #feed({ reader, feeder, names, lastName, doubtsEmptyRows }: Opened): void {
    const width = names.length;
    if (reader.count !== width || this.#firstWidth !== width) this.#checkUnusual(reader, names);
    if (doubtsEmptyRows && reader.isEmpty()) throw new MalformedRecord('only delimiters', -1);
    if (lastName && reader.holds(width - 1, lastName) && isHeader(reader.samples(), names)) {
      throw new MalformedRecord('repeated header', -1);
    }
    reader.checkSize();
    this.line = reader.line;
    feeder.feed(reader);
    this.rows++;
  }

  #pass(reader: RecordReader): void {
    this.#offset = reader.offset;
    this.#lines = reader.lines;
  }

  #createSifter(opened: Opened, bad: BadRecords): Sifter {
    const { reader, fields, names } = opened;
    const { file, range, columns } = this;
    return new Sifter(bad, {
      reader,
      syntax: file.syntax,
      columns,
      fields,
      width: names.length,
      followsCut: range.start > 0 && this.#offset === range.start,
      precedesCut: range.end < file.bytes,
      isNoRecord: () => isNoRecord(opened),
      rowWidth: () => this.#firstWidth ?? reader.widthFor(names.length),
      feed: () => this.#feed(opened),
      faultsOf: (error) => this.#faultsOf(error, opened),
      pass: () => {
        this.#firstWidth ??= reader.widthFor(names.length);
        this.#pass(reader);
      },
    });
  }

  #faultsOf(error: unknown, opened: Opened): Fault[] {
    const { reader, feeder, names } = opened;
    const { dialect } = this.file;
    if (error instanceof MalformedRecord) {
      return [
        { reason: explainMalformed(error, dialect), doubt: error.fault === 'only delimiters' ? undefined : MISREAD },
      ];
    }
    const fields = reader.samples();
    // Files that were joined may have their columns in different orders.
    if (this.file.hasHeader && isHeader(fields, names))
      return this.#faultsOf(new MalformedRecord('repeated header', -1), opened);
    if (!(error instanceof WrongFieldCount)) return findFaults(error, (column) => feeder.feed(reader, column));
    const reason = this.#explainFieldCount(fields, names);
    // A stray quote that another one closes takes the rows between them for a value.
    if (reader.lines > reader.line) return [{ reason, doubt: NO_END }];
    const mayBeMisread = isWriterUnknown(dialect) && dialect.origin !== 'import' && guessMisreading(fields, dialect);
    return [{ reason, doubt: mayBeMisread ? MISREAD : undefined }];
  }

  /** For the first row, and any whose fields are not just those of the columns. */
  #checkUnusual(reader: RecordReader, names: string[]): void {
    const width = names.length;
    if (this.#firstWidth === undefined && this.file.dialect.origin !== 'import')
      this.#checkFirst(reader.samples(), names);
    this.#firstWidth ??= reader.widthFor(width);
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
    else if (this.#offset > 0) this.#firstWidth = await file.firstWidth(header, names.length);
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
    const lastName = isAllText ? Buffer.from(names.at(-1) as string) : undefined;
    // Spreadsheets, which write headers, also write their empty rows so. Sqoop and Hive write neither.
    const doubtsEmptyRows = file.hasHeader && names.length > 1 && file.dialect.nullOther.text !== '';
    const opened = { reader, feeder, fields, names, lastName, doubtsEmptyRows };
    const lines = linesOf(this.sink);
    return { ...opened, plain: lines && new PlainRecords(lines, file.syntax, opened) };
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
      const stops = this.#sifter ? ` ${notSetAside(NO_END)}` : '';
      return refusal(names[error.field], explainMalformed(error, dialect) + stops, code);
    }
    if (error instanceof WrongFieldCount)
      return refusal(undefined, this.#explainFieldCount(reader.samples(), names), 'BadValue');
    if (!(error instanceof ValueError)) return error;
    const cause = this.#guessCause(reader.samples(), names);
    const fault = cause === undefined || error.field ? error.message : `${error.message} ${cause}`;
    return refusal(this.columns[error.column]?.name, fault, 'BadValue', error.field);
  }

  #guessCause(fields: string[], names: string[]): string | undefined {
    return (
      guessNoRow(fields, names, this.#offset === 0, this.file.hasHeader) ?? guessMisreading(fields, this.file.dialect)
    );
  }

  #explainFieldCount(all: string[], names: string[]): string {
    const { dialect } = this.file;
    // Here a last, empty field is only the delimiter that ends each line.
    const fields = all.length === names.length ? all.slice(0, -1) : all;
    const advice =
      guessForeignFormat(fields, dialect) ??
      this.#guessCause(all, names) ??
      guessFieldCount(fields, names.length, dialect, this.held === this.columns);
    return `${describeFieldCount(fields.length, names)} ${advice}`;
  }
}
