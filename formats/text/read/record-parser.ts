import { isUtf8 } from 'node:buffer';
import { MAX_ROW_BYTES } from '../../../job/columns';
import { BYTE_ORDER_MARK, startsWith } from '../dialect';
import * as roleOf from './marks';
import { Form, LETTER_N } from './marks';
import type { TextSyntax } from './syntax';

// Copied, so that the hot loop compares with constants and not with another module's properties.
const { ORDINARY, FIELD, RECORD, RETURN, ENCLOSURE, ESCAPE, WIDE, DOUBTFUL, LF, CR } = roleOf;

/** Four times the columns that a MySQL table can have. */
export const MAX_FIELDS = 16_384;
/** How far a step may look past its first byte. Parsing waits this far short of an unfinished window's end. */
export const LOOKAHEAD = 16;
/** Keeps a mark that never occurs from being sought to the window's end for each record. */
const SEARCH_BYTES = 16 * 1024;
const BOM = Buffer.from(BYTE_ORDER_MARK);

const BEFORE_FIELD = 0;
const IN_BARE = 1;
const IN_ENCLOSED = 2;
const AFTER_ENCLOSED = 3;

export type Malformation =
  | 'unclosed'
  | 'text after enclosure'
  | 'final escape'
  | 'doubtful escape'
  | 'doubtful return'
  | 'countless fields'
  | 'only delimiters'
  | 'header'
  | 'repeated header'
  | 'delimiter note'
  | 'quotes'
  | 'too large'
  | 'too large, enclosed';

export class MalformedRecord extends Error {
  constructor(
    readonly fault: Malformation,
    /** -1 where no one field is at fault. */
    readonly field: number,
    /** The text from the byte at fault on, as far as advice needs it. */
    readonly found = '',
  ) {
    super(fault);
  }
}

/**
 * Finds the fields of one record after another, and undoes their escapes in place.
 *
 * It stops wherever the window does and goes on from there, so each byte is read once however long its record.
 */
export class RecordParser {
  readonly window: Window;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly forms: Uint8Array;
  /** The fields that are whole. */
  count = 0;
  /** The line on which the record starts, from 1. */
  line = 0;
  /** The line ends that have been passed. */
  lines: number;
  readonly #syntax: TextSyntax;
  #state = BEFORE_FIELD;
  #inRecord = false;
  #recordStart = 0;
  #at = 0;

  /** A text of `mostBytes` has room for only so many fields, which makes a small file cheap. */
  constructor(syntax: TextSyntax, offset: number, lines: number, mostBytes: number) {
    const fields = Math.min(MAX_FIELDS, mostBytes + 2);
    this.starts = new Int32Array(fields);
    this.ends = new Int32Array(fields);
    this.forms = new Uint8Array(fields);
    this.#syntax = syntax;
    this.window = new Window(offset);
    this.lines = lines;
  }

  /** Where in the text parsing has got to. */
  get offset(): number {
    return this.window.offset + this.#at;
  }

  /** Where in the text the record starts. */
  get recordOffset(): number {
    return this.window.offset + this.#recordStart;
  }

  /** The fields that have begun. */
  get begun(): number {
    return this.#state === BEFORE_FIELD ? this.count : this.count + 1;
  }

  get inRecord(): boolean {
    return this.#inRecord;
  }

  get inEnclosure(): boolean {
    return this.#state === IN_ENCLOSED;
  }

  /** Takes the next chunk, or undefined at the end, once `next` has run out. */
  add(chunk: Buffer | undefined): void {
    const dropped = this.#inRecord ? this.#recordStart : this.#at;
    this.window.slide(dropped, chunk);
    this.#at -= dropped;
    this.#recordStart = 0;
    for (let field = 0; field < this.begun; field++) {
      this.starts[field] = (this.starts[field] as number) - dropped;
      this.ends[field] = (this.ends[field] as number) - dropped;
    }
  }

  /** Returns false if the window holds no further whole record. */
  next(): boolean {
    const { bytes, length, ended } = this.window;
    const limit = ended ? length : length - LOOKAHEAD;
    if (!this.#inRecord && !this.#beginRecord(limit)) return false;
    const { starts, ends, forms } = this;
    const { roles, marks, enclosure } = this.#syntax;
    const opener = enclosure === undefined ? -1 : (enclosure[0] as number);
    let at = this.#at;
    let state = this.#state;
    let count = this.count;
    /** Where the value's next byte belongs. It falls behind `at` with each escape. */
    let to = ends[count] as number;

    for (;;) {
      if (state === BEFORE_FIELD) {
        if (at >= limit && !ended) break;
        const enclosed = bytes[at] === opener && startsWith(bytes, at, length, enclosure as Buffer);
        if (enclosed) at += (enclosure as Buffer).length;
        state = enclosed ? IN_ENCLOSED : IN_BARE;
        forms[count] = enclosed ? Form.enclosed : Form.bare;
        starts[count] = at;
        to = at;
      }
      const from = at;
      while (at < limit && roles[bytes[at] as number] === ORDINARY) at++;
      if (at > from) {
        if (state === AFTER_ENCLOSED) throw this.#malformed('text after enclosure', count, from);
        if (to !== from) bytes.copyWithin(to, from, at);
        to += at - from;
      }
      if (at >= limit && !ended) break;
      if (at >= limit && state === IN_ENCLOSED) throw new MalformedRecord('unclosed', count);

      let role = at < limit ? (roles[bytes[at] as number] as number) : RECORD;
      let width = at < limit ? 1 : 0;
      if (role === WIDE) {
        const mark = marks.at(bytes, at, length);
        role = mark?.role ?? ORDINARY;
        width = mark?.bytes.length ?? 1;
      }
      if (state !== IN_ENCLOSED && (role === FIELD || role === RECORD || role === RETURN)) {
        ends[count++] = to;
        state = BEFORE_FIELD;
        at += width;
        if (role !== FIELD) return this.#endRecord(count, role === RETURN && this.#isLineFeed(at) ? at + 1 : at);
        if (count === MAX_FIELDS) throw new MalformedRecord('countless fields', count);
        continue;
      }
      if (role === DOUBTFUL) this.#checkDoubtful(count, at, state === IN_ENCLOSED);
      if (state === AFTER_ENCLOSED) throw this.#malformed('text after enclosure', count, at);
      if (role === ESCAPE && this.#escapes(count, at, width, state === IN_ENCLOSED)) {
        at += width;
        if (at >= length) throw new MalformedRecord('final escape', count);
        bytes[to] = this.#unescape(at++, count, to);
        to++;
        continue;
      }
      if (role === ENCLOSURE && state === IN_ENCLOSED) {
        at += width;
        if (!startsWith(bytes, at, length, enclosure as Buffer)) {
          state = AFTER_ENCLOSED;
          continue;
        }
      }
      this.#countLine(role, at);
      for (; width > 0; width--) bytes[to++] = bytes[at++] as number;
    }
    ends[count] = to;
    this.#at = at;
    this.#state = state;
    this.count = count;
    return false;
  }

  /**
   * Between records, jumps over those that hold no enclosure or escape and end before `offset`, at the speed of a
   * native search. Their lines go uncounted.
   */
  skipPlainRecords(offset: number): void {
    if (this.#inRecord) return;
    const { record, enclosure, escape: escaper } = this.#syntax;
    const end = Math.min(this.window.length - LOOKAHEAD, offset - this.window.offset, this.#at + SEARCH_BYTES);
    if (end <= this.#at) return;
    let plain = this.window.bytes.subarray(this.#at, end);
    for (const mark of [enclosure, escaper]) {
      const found = mark === undefined ? -1 : plain.indexOf(mark);
      if (found >= 0) plain = plain.subarray(0, found);
    }
    const last = plain.lastIndexOf(record);
    if (last >= 0) this.#at += last + record.length;
  }

  /** Between records, moves past those that another has read. */
  skipTo(offset: number, lines: number): void {
    this.#at = offset - this.window.offset;
    this.lines = lines;
  }

  #beginRecord(limit: number): boolean {
    const { bytes, length, offset } = this.window;
    if (offset + this.#at === 0 && limit > 0 && startsWith(bytes, 0, length, BOM)) this.#at = BOM.length;
    this.count = 0;
    if (this.#at >= limit) return false;
    this.#inRecord = true;
    this.#recordStart = this.#at;
    this.line = this.lines + 1;
    return true;
  }

  #endRecord(count: number, at: number): true {
    this.count = count;
    this.lines++;
    this.#at = at;
    this.#state = BEFORE_FIELD;
    this.#inRecord = false;
    return true;
  }

  #unescape(at: number, field: number, to: number): number {
    const byte = this.window.bytes[at] as number;
    const role = this.#roleAt(at);
    this.#countLine(role, at);
    if (role !== ORDINARY) return byte;
    if (byte === LETTER_N && to === this.starts[field] && this.#endsValue(at + 1)) this.forms[field] = Form.escapedN;
    else if (this.#syntax.doubtfulEscapes[byte] === 1) throw this.#malformed('doubtful escape', field, at - 1);
    return this.#syntax.unescaped[byte] as number;
  }

  /** Whether the escape character here is one, and not text. */
  #escapes(field: number, at: number, width: number, isEnclosed: boolean): boolean {
    const { escapesOnlyMarks, doubtsBareEscapes } = this.#syntax;
    if (doubtsBareEscapes && !isEnclosed) throw this.#malformed('doubtful escape', field, at);
    if (!escapesOnlyMarks) return true;
    const role = this.#roleAt(at + width);
    return isEnclosed && (role === ESCAPE || role === ENCLOSURE);
  }

  /** CRLF is in doubt outside an enclosure, and two backslashes are inside one. */
  #checkDoubtful(field: number, at: number, isEnclosed: boolean): void {
    const isReturn = this.window.bytes[at] === CR;
    if (isReturn !== isEnclosed) throw this.#malformed(isReturn ? 'doubtful return' : 'doubtful escape', field, at);
    if (isReturn) this.lines++;
  }

  #endsValue(at: number): boolean {
    const role = this.#roleAt(at);
    return role !== ORDINARY && role !== ESCAPE;
  }

  /** The text's end ends a record. */
  #roleAt(at: number): number {
    const { bytes, length } = this.window;
    return at < length ? (this.#syntax.marks.at(bytes, at, length)?.role ?? ORDINARY) : RECORD;
  }

  #malformed(fault: Malformation, field: number, at: number): MalformedRecord {
    const { bytes, length } = this.window;
    return new MalformedRecord(fault, field, bytes.toString('utf8', at, Math.min(length, at + LOOKAHEAD / 2)));
  }

  /** For a character inside a value. */
  #countLine(role: number, at: number): void {
    if (role === RECORD || (role === RETURN && !this.#isLineFeed(at + 1))) this.lines++;
  }

  #isLineFeed(at: number): boolean {
    return at < this.window.length && this.window.bytes[at] === LF;
  }
}

/** Past this, one step makes room for the largest row in hex. Pages that stay untouched cost nothing. */
const LARGE_CAPACITY = 16 * 1024 * 1024;
const LONGEST_CHARACTER = 4;

/** The part of a text that is in memory. The bytes are a copy, which the parser may overwrite. */
class Window {
  bytes = Buffer.alloc(0);
  length = 0;
  /** Whether the text ends where the window does. */
  ended = false;
  /** Whether all so far is UTF-8. One check for each chunk spares one for each value. */
  valid = true;
  #checked = 0;

  constructor(
    /** Where in the text the window starts. */
    public offset: number,
  ) {}

  /** Drops `count` bytes from the front and adds the next chunk, or marks the end. */
  slide(count: number, chunk: Buffer | undefined): void {
    const kept = this.length - count;
    const needed = kept + (chunk?.length ?? 0);
    const old = this.bytes;
    if (needed > old.length) {
      this.bytes = Buffer.allocUnsafeSlow(Math.max(2 * needed, needed > LARGE_CAPACITY ? 4 * MAX_ROW_BYTES : 0));
    } else if (old.length > LARGE_CAPACITY && count > 0 && 2 * needed <= LARGE_CAPACITY) {
      this.bytes = Buffer.allocUnsafeSlow(2 * needed);
    }
    if (count > 0 || this.bytes !== old) old.copy(this.bytes, 0, count, this.length);
    chunk?.copy(this.bytes, kept);
    this.length = needed;
    this.offset += count;
    this.ended = chunk === undefined;
    this.#check(Math.max(0, this.#checked - count));
  }

  #check(start: number): void {
    const { bytes, length } = this;
    let end = length;
    if (!this.ended) {
      // The last character may go on in the next chunk.
      const least = Math.max(start, length - LONGEST_CHARACTER);
      while (end > least && ((bytes[--end] as number) & 0xc0) === 0x80);
    }
    this.valid &&= isUtf8(bytes.subarray(start, end));
    this.#checked = end;
  }
}
