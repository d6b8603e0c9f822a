import { lendChunk, USUAL_CAPACITY, usualBuffer } from './spare-buffers';

/** Enough for a buffer that only ever holds one short value. */
const FIRST_CAPACITY = 4096;

/** A growing run of bytes. Hot loops call `reserve`, write into `bytes` or `view`, and then move `length`. */
export class OutputBuffer {
  bytes: Buffer = Buffer.allocUnsafeSlow(FIRST_CAPACITY);
  view: DataView = new DataView(this.bytes.buffer);
  length = 0;
  #taken = false;

  /** Whether the next byte is the first ever. */
  get atStart(): boolean {
    return this.length === 0 && !this.#taken;
  }

  /** Makes room for `count` more bytes. */
  reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.#grow(count);
    return this.bytes;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  append(source: Buffer): void {
    const bytes = this.reserve(source.length);
    if (source.length === 1) bytes[this.length] = source[0] as number;
    else bytes.set(source, this.length);
    this.length += source.length;
  }

  copy(source: Buffer, start: number, end: number): void {
    copyValue(source, start, end, this.reserve(end - start), this.view, this.length);
    this.length += end - start;
  }

  ascii(text: string): void {
    const bytes = this.reserve(text.length);
    let at = this.length;
    for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
    this.length = at;
  }

  /** Hands over the bytes, for the caller to keep. */
  take(): Buffer {
    const taken = lendChunk(this.bytes, this.length);
    this.#taken ||= this.length > 0;
    this.#use(usualBuffer());
    this.length = 0;
    return taken;
  }

  /** Drops the bytes, and any room that a large value needed. */
  clear(): void {
    if (this.bytes.length > USUAL_CAPACITY) this.#use(usualBuffer());
    this.length = 0;
  }

  #grow(count: number): void {
    // The spare room keeps the rest of the row from copying one huge value a second time.
    const grown = Buffer.allocUnsafeSlow(Math.max(this.length + count + USUAL_CAPACITY, this.length * 2));
    this.bytes.copy(grown, 0, 0, this.length);
    this.#use(grown);
  }

  #use(bytes: Buffer): void {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
}

/** From this length on, a call into native code is quicker than a loop. */
const LONG_COPY = 256;

/** And from this one, a native search for each special byte. */
const LONG_SEARCH = 2048;

let viewed: Buffer | undefined;
let view: DataView;
let viewedBefore: Buffer | undefined;
let viewBefore: DataView;

/** Lets a loop take four bytes at a time. Values come from a chunk or a decoder's own buffer, so two views are kept. */
function viewOf(bytes: Buffer): DataView {
  if (bytes === viewed) return view;
  if (bytes === viewedBefore) return viewBefore;
  viewedBefore = viewed;
  viewBefore = view;
  viewed = bytes;
  view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return view;
}

/** Copies a value to `at` in another buffer, which is given with its view. */
export function copyValue(source: Buffer, start: number, end: number, to: Buffer, toView: DataView, at: number): void {
  const shift = at - start;
  if (end - start >= LONG_COPY) source.copy(to, at, start, end);
  // A value that has a buffer to itself is not worth a view.
  else if (end - start === source.length) to.set(source, at);
  else if (end - start < 4) for (let index = start; index < end; index++) to[index + shift] = source[index] as number;
  else {
    const words = viewOf(source);
    // The last word may overlap the one before, which is quicker than a second loop.
    const last = end - 4;
    for (let index = start; index < last; index += 4) toView.setInt32(index + shift, words.getInt32(index, true), true);
    toView.setInt32(last + shift, words.getInt32(last, true), true);
  }
}

/** Whether a range has just the `known` bytes. For short ones, it is quicker than `compare`. */
export function holdsAt(known: DataView, bytes: Buffer, start: number, end: number): boolean {
  const length = end - start;
  if (length !== known.byteLength) return false;
  const words = viewOf(bytes);
  let at = 0;
  while (at + 4 <= length && known.getInt32(at, true) === words.getInt32(start + at, true)) at += 4;
  while (at < length && known.getUint8(at) === bytes[start + at]) at++;
  return at === length;
}

/** Copies a value and looks for special bytes in one pass, since nearly every value has none. */
export class PlainCopier {
  /** Not zero for any two bytes of which one is special. */
  readonly #pairs = new Uint8Array(256 * 256);
  readonly #specials: number[];

  /** `special` is not zero for each byte that is. */
  constructor(private readonly special: Uint8Array) {
    this.#specials = [...special.keys()].filter((byte) => special[byte] !== 0);
    for (let high = 0; high < 256; high++) {
      if (special[high] === 0) this.#pairs.set(special, high * 256);
      else this.#pairs.fill(1, high * 256, (high + 1) * 256);
    }
  }

  /** False, with nothing written, for a value that holds a special byte. */
  copy(out: OutputBuffer, source: Buffer, start: number, end: number): boolean {
    if (end - start >= LONG_SEARCH) return this.#copyLong(out, source.subarray(start, end));
    const bytes = out.reserve(end - start);
    const shift = out.length - start;
    if (end - start < 4) {
      for (let index = start; index < end; index++) {
        if (this.special[source[index] as number] !== 0) return false;
        bytes[index + shift] = source[index] as number;
      }
    } else {
      const words = viewOf(source);
      const pairs = this.#pairs;
      const { view } = out;
      for (let next = start; next < end; next += 4) {
        const index = Math.min(next, end - 4);
        const word = words.getInt32(index, true);
        if (((pairs[word & 0xffff] as number) | (pairs[word >>> 16] as number)) !== 0) return false;
        view.setInt32(index + shift, word, true);
      }
    }
    out.length = end + shift;
    return true;
  }

  #copyLong(out: OutputBuffer, value: Buffer): boolean {
    if (this.#specials.some((byte) => value.includes(byte))) return false;
    out.append(value);
    return true;
  }
}
