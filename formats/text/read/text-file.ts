import { MAX_ROW_BYTES } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { isCompressed } from '../../compression/decompress';
import type { FileRange } from '../../decoder';
import { startsWith } from '../dialect';
import type { Content } from './content';
import { explainMalformed, explainUndecodable, guessForeignHeader, TITLE_ADVICE } from './explain';
import type { InputDialect } from './input-dialect';
import { CR, Form, LF, RETURN } from './marks';
import { MalformedRecord, RecordParser } from './record-parser';
import type { TextSyntax } from './syntax';

export interface Header {
  /** Less any empty ones at the end, which only delimiters after the last field make. */
  names: string[];
  line: number;
  /** Where the rows start, and the lines before that. */
  end: number;
  lines: number;
}

/** One file in one dialect. */
export class TextFile {
  constructor(
    readonly content: Content,
    readonly dialect: InputDialect,
    readonly syntax: TextSyntax,
    readonly hasHeader: boolean,
  ) {}

  get bytes(): number {
    return this.content.file.bytes;
  }

  reader(start = 0, end = this.bytes, lines = 0): RecordReader {
    return new RecordReader(this.content, this.syntax, start, end, lines);
  }

  /** The first record that is not blank, if the job says that it is a header. */
  async header(): Promise<Header | undefined> {
    if (!this.hasHeader) return undefined;
    const reader = this.reader();
    const refusal = (fault: string, line = reader.line): DecantError =>
      new DecantError('BadValue', `${this.content.file.name}, line ${line}: ${fault}`);
    try {
      if (!(await reader.nextFilled())) return undefined;
      const names = reader.samples().map((name) => name.trim());
      const foreign = guessForeignHeader(names, reader.forms[0] === Form.bare, this.dialect);
      if (foreign) throw refusal(foreign);
      if (!reader.window.valid && names.join().includes('\uFFFD')) {
        throw refusal(`the header ${explainUndecodable(this.content.encoding)}`);
      }
      while (names.length > 1 && names.at(-1) === '') names.pop();
      const header = { names, line: reader.line, end: reader.offset, lines: reader.lines };
      if (names.length > 1 || !(await reader.nextFilled()) || reader.isEmpty(1)) return header;
      const title = `the header is ${JSON.stringify(names[0]?.slice(0, 40))}, and the next record has ${reader.count} fields. ${TITLE_ADVICE}`;
      throw refusal(title, header.line);
    } catch (error) {
      throw error instanceof MalformedRecord ? refusal(explainMalformed(error, this.dialect)) : error;
    } finally {
      await reader.close();
    }
  }

  /** The first row's `widthFor` so many columns. */
  async firstWidth(header: Header | undefined, columns: number): Promise<number> {
    const look = async (reader: RecordReader): Promise<number> =>
      (await reader.nextFilled()) ? reader.widthFor(columns) : columns;
    return (await this.survey(look, header?.end)) ?? columns;
  }

  /** Looks at records whose columns are unknown. It gives up at a malformed one, which the row reader then explains. */
  async survey<T>(look: (reader: RecordReader) => Promise<T>, start = 0): Promise<T | undefined> {
    const reader = this.reader(start);
    // The limit is then that of the row that is largest on disk.
    reader.isHex = () => true;
    try {
      return await look(reader);
    } catch (error) {
      if (error instanceof MalformedRecord) return undefined;
      throw error;
    } finally {
      await reader.close();
    }
  }

  async describe(range: FileRange, line: number): Promise<string> {
    return `${this.content.file.name}, line ${(await this.linesBefore(range.start)) + line}`;
  }

  /** Counts as the parser does, which includes the line ends inside values. */
  async linesBefore(offset: number): Promise<number> {
    if (offset === 0) return 0;
    const { record, roles } = this.syntax;
    let lines = 0;
    let carried = Buffer.alloc(0);
    for await (const chunk of this.content.file.read(0, offset)) {
      // A line's end can straddle two chunks, so each is searched with the tail of the one before.
      const bytes = Buffer.concat([carried, chunk]);
      const first = Math.max(0, carried.length - record.length + 1);
      for (let at = bytes.indexOf(record, first); at >= 0; at = bytes.indexOf(record, at + 1)) lines++;
      if (roles[CR] === RETURN) {
        for (let at = bytes.indexOf(CR); at >= 0 && at + 1 < bytes.length; at = bytes.indexOf(CR, at + 1)) {
          if (bytes[at + 1] !== LF) lines++;
        }
      }
      carried = bytes.subarray(-record.length);
    }
    return roles[CR] === RETURN && carried.at(-1) === CR ? lines + 1 : lines;
  }
}

/** Up to `count` ranges of about equal size. */
export async function cutText(file: TextFile, count: number): Promise<FileRange[]> {
  const { bytes } = file;
  if (count <= 1 || bytes === 0 || !(await file.content.isSeekable())) return [{ start: 0, end: bytes }];
  const rowsStart = (await file.header())?.end ?? 0;
  const aims = Array.from({ length: count - 1 }, (_, index) =>
    Math.max(rowsStart, Math.ceil((bytes * (index + 1)) / count)),
  );
  const cuts = await (file.syntax.enclosure === undefined ? probe(file, aims) : scan(file, aims));
  const starts = [0, ...cuts.filter((cut) => cut < bytes)];
  return starts.map((start, index) => ({ start, end: starts[index + 1] ?? bytes }));
}

/** With no enclosure, a record delimiter that follows anything but the escape ends a record, whatever came before. */
async function probe(file: TextFile, aims: number[]): Promise<number[]> {
  const cuts: number[] = [];
  for (const aim of aims) {
    if (aim >= (cuts.at(-1) ?? 0)) cuts.push(await nextCertainEnd(file, aim));
  }
  return cuts;
}

async function nextCertainEnd({ content, syntax, bytes: fileBytes }: TextFile, aim: number): Promise<number> {
  const { record, escape: escaper = Buffer.alloc(0) } = syntax;
  if (aim >= fileBytes) return fileBytes;
  let offset = aim;
  let carried = Buffer.alloc(0);
  for await (const chunk of content.file.read(aim)) {
    const bytes = Buffer.concat([carried, chunk]);
    for (let at = bytes.indexOf(record, escaper.length); at >= 0; at = bytes.indexOf(record, at + 1)) {
      const escaped = escaper.length > 0 && escaper.equals(bytes.subarray(at - escaper.length, at));
      if (!escaped) return offset + at + record.length;
    }
    carried = bytes.subarray(-(escaper.length + record.length));
    offset += bytes.length - carried.length;
  }
  return fileBytes;
}

/** Only all that precedes a line break tells whether it is inside an enclosure. */
async function scan(file: TextFile, aims: number[]): Promise<number[]> {
  const cuts: number[] = [];
  await file.survey(async (reader) => {
    for (const aim of aims) {
      if (aim <= (cuts.at(-1) ?? 0)) continue;
      for (let whole = false; !whole || reader.offset < aim; ) {
        reader.skipPlainRecords(aim - 1);
        whole = reader.next();
        if (!whole && !(await reader.fill())) return;
      }
      cuts.push(reader.offset);
    }
  });
  return cuts;
}

/** Characters for each byte of a binary value: `00 ff `. */
const HEX_WIDTH = 3;
const SAMPLE_BYTES = 4096;

/** A parser with the text that feeds it. */
export class RecordReader extends RecordParser {
  /** Which fields are hex, and so hold less than their length. */
  isHex: (field: number) => boolean = () => false;
  onChunk?: (chunk: Buffer) => void;
  readonly #chunks: AsyncGenerator<Buffer>;

  constructor(
    private readonly content: Content,
    syntax: TextSyntax,
    start: number,
    end: number,
    lines = 0,
  ) {
    super(syntax, start, lines, isCompressed(content.file) ? Infinity : content.file.bytes);
    this.#chunks = content.read(start, end);
  }

  /** Reads on, once `next` has run out. Resolves to false if there was nothing left to parse. */
  async fill(): Promise<boolean> {
    if (this.window.ended) return false;
    this.checkSize();
    const { done, value } = await this.#chunks.next();
    if (!done) this.onChunk?.(value);
    this.add(done ? undefined : value);
    await this.content.file.hold?.(this.window.length);
    return true;
  }

  /** Skips blank lines. */
  async nextFilled(): Promise<boolean> {
    do {
      while (!this.next()) if (!(await this.fill())) return false;
    } while (this.isBlank());
    return true;
  }

  /** Throws if the record, or as much of it as there is, holds more than a row may. */
  checkSize(): void {
    const { starts, ends, begun } = this;
    if (begun === 0 || (ends[begun - 1] as number) - (starts[0] as number) <= MAX_ROW_BYTES) return;
    let size = 0;
    for (let field = 0; field < begun; field++) {
      const length = (ends[field] as number) - (starts[field] as number);
      size += this.isHex(field) ? Math.ceil(length / HEX_WIDTH) : length;
      if (size > MAX_ROW_BYTES)
        throw new MalformedRecord(this.inEnclosure ? 'too large, enclosed' : 'too large', field);
    }
  }

  /** Whether the record holds nothing but delimiters, from this field on. */
  isEmpty(first = 0): boolean {
    for (let field = first; field < this.count; field++) {
      if (this.forms[field] !== Form.bare || this.starts[field] !== this.ends[field]) return false;
    }
    return true;
  }

  /** How many fields a row has in a file that starts with this record: more than `columns` if it ends in a delimiter. */
  widthFor(columns: number): number {
    return this.count > columns && this.isEmpty(columns) ? this.count : columns;
  }

  /** Whether the record is a line of white space at most. */
  isBlank(): boolean {
    return this.count === 1 && this.forms[0] === Form.bare && this.textOf(0).trim() === '';
  }

  holds(field: number, value: Buffer): boolean {
    const start = this.starts[field] as number;
    const end = this.ends[field] as number;
    return end - start === value.length && startsWith(this.window.bytes, start, end, value);
  }

  textOf(field: number): string {
    return this.window.bytes.toString('utf8', this.starts[field], this.ends[field]);
  }

  /** The start of each field, which is all that advice needs. */
  samples(): string[] {
    const { window, starts, ends } = this;
    return Array.from(starts.subarray(0, this.count), (start, field) =>
      window.bytes.toString('utf8', start, Math.min(ends[field] as number, start + SAMPLE_BYTES)),
    );
  }

  async close(): Promise<void> {
    await this.content.file.hold?.(0);
    await this.#chunks.return(undefined);
  }
}
