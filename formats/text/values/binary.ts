import type { Column } from '../../../job/columns';
import type { RowSink } from '../../../job/row-sink';
import { refusal } from './refusal';

const SPACE = 0x20;
const SHOWN_BYTES = 64;
const NIBBLES = Int8Array.from({ length: 256 }, (_, byte) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(byte).toLowerCase()),
);

/** `00 ff 1a`, which it packs in place. */
export function readHex(
  sink: RowSink,
  index: number,
  _column: Column,
  bytes: Buffer,
  start: number,
  end: number,
): void {
  if (!isHex(bytes, start, end)) {
    const text = bytes.toString('utf8', start, Math.min(end, start + SHOWN_BYTES));
    throw refusal(
      index,
      text,
      'is not binary data. Write pairs of hex digits with a space between, as in 00 ff 1a, or give the `format.dialect` of Hive or MySQL.',
    );
  }
  let to = start;
  for (let at = start; at < end; at += 3) bytes[to++] = pairAt(bytes, at);
  sink.binary(index, bytes, start, to);
}

function isHex(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at += 3) {
    if (at + 2 > end || pairAt(bytes, at) < 0 || (at + 2 < end && bytes[at + 2] !== SPACE)) return false;
  }
  return true;
}

/** Negative unless both bytes are hex digits. */
function pairAt(bytes: Buffer, at: number): number {
  return ((NIBBLES[bytes[at] as number] as number) << 4) | (NIBBLES[bytes[at + 1] as number] as number);
}

/** As Hive writes binary data. */
export function readBase64(
  sink: RowSink,
  index: number,
  _column: Column,
  bytes: Buffer,
  start: number,
  end: number,
): void {
  const text = bytes.toString('latin1', start, end);
  const value = Buffer.from(text, 'base64');
  // Node's decoder skips whatever it does not know. Hive 4 leaves out the padding.
  const padded = text.padEnd(Math.ceil(text.length / 4) * 4, '=');
  if (value.toString('base64') !== padded) throw refusal(index, text, "is not base64, as Hive's binary data is.");
  sink.binary(index, value, 0, value.length);
}

/** As MySQL writes binary data: the bytes themselves. */
export function readBytes(
  sink: RowSink,
  index: number,
  _column: Column,
  bytes: Buffer,
  start: number,
  end: number,
): void {
  sink.binary(index, bytes, start, end);
}

export function bitWidth({ sourceType }: Column): number {
  return Number(/\d+/.exec(sourceType)?.[0] ?? 1);
}

/** As MySQL writes a bit field: its bytes, the highest first. */
export function readBitBytes(
  sink: RowSink,
  index: number,
  column: Column,
  bytes: Buffer,
  start: number,
  end: number,
): void {
  const width = bitWidth(column);
  const value = BigInt(`0x0${bytes.toString('hex', start, Math.min(end, start + 8))}`);
  if (end - start !== Math.ceil(width / 8) || value >> BigInt(width) !== 0n) {
    const text = bytes.toString('utf8', start, Math.min(end, start + SHOWN_BYTES));
    throw refusal(index, text, `is not the bytes of a ${column.sourceType}. Have MySQL write the column as it is.`);
  }
  sink.integer(index, value > Number.MAX_SAFE_INTEGER ? value : Number(value));
}
