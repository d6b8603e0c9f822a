import { ValueError } from '../../../job/row-sink';
import type { WireColumn } from './protocol';

const ZERO = 0x30;
const NINE = 0x39;

/**
 * A stored BIT is sent as its bytes. A computed one, such as COALESCE(a, b), is sent as bytes or as decimal digits,
 * depending on the server, the function and the plan, and nothing says which. Nearly always only one reading fits.
 */
export function readBits(
  bytes: Buffer,
  start: number,
  end: number,
  { length: width, stored }: WireColumn,
  column: number,
): number | bigint {
  const size = end - start;
  const fitsAsBytes = size === Math.ceil(width / 8) && (bytes[start] as number) < 2 ** (width - 8 * (size - 1));
  const fitsAsDigits = isDigits(bytes, start, end);
  if (fitsAsDigits && !fitsAsBytes) return narrow(BigInt(bytes.toString('ascii', start, end)));
  // Neither reading fits where MySQL has recoded the bytes as text.
  if (!fitsAsBytes || (fitsAsDigits && !stored)) {
    throw new ValueError(column, 'MySQL sends this computed BIT in no certain form. Select CAST(... AS UNSIGNED).');
  }
  return size <= 6 ? bytes.readUIntBE(start, size) : narrow(BigInt(`0x${bytes.toString('hex', start, end)}`));
}

function isDigits(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if ((bytes[at] as number) < ZERO || (bytes[at] as number) > NINE) return false;
  return true;
}

function narrow(value: bigint): number | bigint {
  return value <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
}
