import { refusal, type ValueReader } from './reader';

const SPACE = 0x20;
const BACKSLASH = 0x5c;
const LETTER_X = 0x78;
const SHOWN_BYTES = 64;
const NIBBLES = Int8Array.from({ length: 256 }, (_, byte) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(byte).toLowerCase()),
);

/** `00 ff 1a`, or PostgreSQL's `\x00ff1a`, which it packs in place. */
export const readHex: ValueReader = (sink, index, _column, bytes, start, end) => {
  const isPacked = end - start >= 2 && bytes[start] === BACKSLASH && bytes[start + 1] === LETTER_X;
  const first = isPacked ? start + 2 : start;
  const step = isPacked ? 2 : 3;
  if (!isHex(bytes, first, end, step)) {
    const text = bytes.toString('utf8', start, Math.min(end, start + SHOWN_BYTES));
    throw refusal(
      index,
      text,
      'is not binary data. Write pairs of hex digits with a space between, as in 00 ff 1a, or give the `format.dialect` of Hive or MySQL.',
    );
  }
  let to = start;
  for (let at = first; at < end; at += step) bytes[to++] = pairAt(bytes, at);
  sink.binary(index, bytes, start, to);
};

function isHex(bytes: Buffer, start: number, end: number, step: number): boolean {
  for (let at = start; at < end; at += step) {
    if (at + 2 > end || pairAt(bytes, at) < 0 || (step > 2 && at + 2 < end && bytes[at + 2] !== SPACE)) return false;
  }
  return true;
}

/** Negative unless both bytes are hex digits. */
function pairAt(bytes: Buffer, at: number): number {
  return ((NIBBLES[bytes[at] as number] as number) << 4) | (NIBBLES[bytes[at + 1] as number] as number);
}

/** As Hive writes binary data. */
export const readBase64: ValueReader = (sink, index, _column, bytes, start, end) => {
  const text = bytes.toString('latin1', start, end);
  const value = Buffer.from(text, 'base64');
  // Node's decoder skips whatever it does not know. Hive 4 leaves out the padding.
  const padded = text.padEnd(Math.ceil(text.length / 4) * 4, '=');
  if (value.toString('base64') !== padded) throw refusal(index, text, "is not base64, as Hive's binary data is.");
  sink.binary(index, value, 0, value.length);
};

/** As MySQL writes binary data: the bytes themselves. */
export const readBytes: ValueReader = (sink, index, _column, bytes, start, end) => {
  sink.binary(index, bytes, start, end);
};

/** As MySQL writes a bit field: its bytes, the highest first. */
export const readBitBytes: ValueReader = (sink, index, column, bytes, start, end) => {
  const width = column.bits ?? 1;
  const value = BigInt(`0x0${bytes.toString('hex', start, Math.min(end, start + 8))}`);
  if (end - start !== Math.ceil(width / 8) || value >> BigInt(width) !== 0n) {
    const text = bytes.toString('utf8', start, Math.min(end, start + SHOWN_BYTES));
    throw refusal(index, text, `is not the bytes of a ${column.sourceType}. Have MySQL write the column as it is.`);
  }
  sink.integer(index, value > Number.MAX_SAFE_INTEGER ? value : Number(value));
};
