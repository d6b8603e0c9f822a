import type { OutputBuffer } from '../output-buffer';
import { MINUS, POINT, SPACE, ZERO } from './ascii';

const BILLION = 1_000_000_000;
const HEX_DIGITS = Buffer.from('0123456789abcdef');
/** `0000` to `9999`, each as a little-endian word. */
const FOUR_DIGITS = new Int32Array(10_000);
for (let value = 0; value < FOUR_DIGITS.length; value++) {
  const before = value === 0 ? ZERO * 0x010101 : (FOUR_DIGITS[(value / 10) | 0] as number) >> 8;
  FOUR_DIGITS[value] = before | ((ZERO + (value % 10)) << 24);
}

/** Writes a value of at most `width` digits and below 2^31, with zeros in front. */
export function writeDigits(out: OutputBuffer, value: number, width: number): void {
  out.reserve(width + 4);
  const { view } = out;
  const end = out.length + width;
  let at = out.length;
  let rest = value | 0;
  if (width > 8) {
    const high = (rest / 1e8) | 0;
    at = putDigits(view, at, high, width - 8);
    rest -= high * 1e8;
  }
  if (width > 4) {
    const high = (rest / 1e4) | 0;
    at = putDigits(view, at, high, end - at - 4);
    rest -= high * 1e4;
  }
  out.length = putDigits(view, at, rest, end - at);
}

/** Puts up to four digits, and returns their end. It always fills four bytes, so there must be room for them. */
export function putDigits(view: DataView, at: number, value: number, width: number): number {
  view.setInt32(at, (FOUR_DIGITS[value] as number) >> (32 - 8 * width), true);
  return at + width;
}

export function writeInteger(out: OutputBuffer, value: number | bigint): void {
  if (typeof value === 'bigint') {
    out.ascii(value.toString());
    return;
  }
  if (value < 0) out.byte(MINUS);
  const size = Math.abs(value);
  if (size < BILLION) {
    writeDigits(out, size, countDigits(size));
    return;
  }
  const billions = Math.floor(size / BILLION);
  writeDigits(out, billions, countDigits(billions));
  writeDigits(out, size - billions * BILLION, 9);
}

/** Copies a decimal's digits, less the padding of a ZEROFILL column. */
export function writeDecimal(out: OutputBuffer, bytes: Buffer, start: number, end: number): void {
  let first = start;
  while (bytes[first] === ZERO && first + 1 < end && bytes[first + 1] !== POINT) first++;
  out.copy(bytes, first, end);
}

/** `00 ff 1a` */
export function writeHex(out: OutputBuffer, source: Buffer, start: number, end: number): void {
  if (start === end) return;
  const bytes = out.reserve((end - start) * 3);
  let at = out.length;
  for (let index = start; index < end; index++) {
    const byte = source[index] as number;
    bytes[at++] = HEX_DIGITS[byte >> 4] as number;
    bytes[at++] = HEX_DIGITS[byte & 15] as number;
    bytes[at++] = SPACE;
  }
  out.length = at - 1;
}

/** How many digits a number below a billion has. */
export function countDigits(size: number): number {
  if (size < 1e4) return size < 100 ? (size < 10 ? 1 : 2) : size < 1000 ? 3 : 4;
  if (size < 1e6) return size < 1e5 ? 5 : 6;
  return size < 1e7 ? 7 : size < 1e8 ? 8 : 9;
}
