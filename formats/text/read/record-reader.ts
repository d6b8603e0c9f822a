import { MAX_ROW_BYTES } from '../../../job/columns';
import { isCompressed } from '../../compression/decompress';
import { startsWith } from '../characters';
import type { Content } from './content';
import { Form, MalformedRecord, RecordParser } from './record-parser';
import type { TextSyntax } from './syntax';

/** Characters for each byte of a binary value: `00 ff `. */
const HEX_WIDTH = 3;
const SAMPLE_BYTES = 4096;

/** A parser with the text that feeds it. */
export class RecordReader extends RecordParser {
  /** Which fields are hex, and so hold less than their length. */
  isHex: (field: number) => boolean = () => false;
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
    this.add(done ? undefined : value);
    await this.content.file.hold?.(this.window.length);
    return true;
  }

  async nextRecord(): Promise<boolean> {
    while (!this.next()) if (!(await this.fill())) return false;
    return true;
  }

  /** Skips blank lines. */
  async nextFilled(): Promise<boolean> {
    do if (!(await this.nextRecord())) return false;
    while (this.isBlank());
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
