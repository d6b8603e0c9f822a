import * as ascii from '../../../bytes/spelling/ascii';
import type { Column } from '../../../job/columns';
import { startsWith } from '../dialect';
import { refusal, spellingOf, type ValueReader } from './reader';

const { MINUS, POINT, ZERO } = ascii;
const LETTER_E = 0x65;
const LOWER_CASE = 0x20;
/** Any number of this many digits is exact as a double. */
const SAFE_DIGITS = 15;
const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');

const NUMBER = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d{1,3}))?$/i;
/** Java lets a float or a double end in its type's letter. */
const TYPE_LETTER = /(?<=[\d.])[df]$/i;
const GROUPED = /^[-+]?\d[\d.]*[,' \u00a0\u202f][\d,.' \u00a0\u202f]*$/;
const NOT_FINITE = /^(NaN|-?Infinity)$/;
const MONEY = /^-?\$\d{1,3}(,\d{3})*\.\d\d$/;
const YES = /^(true|t|yes|y|on)$/i;
const NO = /^(false|f|no|n|off)$/i;
/** How JDBC prints a year. */
const NEW_YEARS_DAY = /(?<=^\d{4})-01-01$/;

/** Integers, booleans, bit fields and years. */
export const readInteger: ValueReader = (sink, index, column, bytes, start, end) => {
  const value =
    usualInteger(bytes, start, end) ??
    (column.kind === 'boolean' ? usualBoolean(bytes, start, end) : undefined) ??
    unusualInteger(index, column, spellingOf(index, bytes, start, end));
  if (column.kind === 'boolean' && value !== 0 && value !== 1 && column.bits === 1) {
    throw refusal(index, String(value), 'does not fit in one bit. Write true, false, 1 or 0.');
  }
  if (column.kind === 'year' && value > 0 && value < 100) {
    throw refusal(index, String(value), 'leaves the century open. Write the year in four digits.');
  }
  sink.integer(index, value);
};

/** For booleans, in a file with words of its own for false and true. */
export function wordReader(words: string[]): ValueReader {
  return (sink, index, column, bytes, start, end) => {
    const value = words.indexOf(bytes.toString('utf8', start, end));
    if (value < 0) readInteger(sink, index, column, bytes, start, end);
    else sink.integer(index, value);
  };
}

/** Decimals, floats and doubles, as their digits. */
export const readDecimal: ValueReader = (sink, index, column, bytes, start, end) => {
  const floating = column.kind !== 'decimal';
  if (isUsualNumber(bytes, start, end, floating)) {
    sink.decimal(index, bytes, start, end);
    return;
  }
  const text = spellingOf(index, bytes, start, end);
  if (column.takesPrinted && NOT_FINITE.test(text)) {
    return floating ? sink.double(index, Number(text)) : sink.text(index, bytes, start, end);
  }
  const plain = column.takesPrinted && MONEY.test(text) ? text.replace(/[$,]/g, '') : text;
  const parts = splitNumber(floating ? plain.replace(TYPE_LETTER, '') : plain);
  if (parts === undefined) throw notANumber(index, text, 'is not a number.');
  const { sign, whole, fraction, exponent } = floating ? parts : withoutExponent(parts);
  const digits = Buffer.from(
    `${sign}${whole || '0'}${fraction && `.${fraction}`}${exponent === 0 ? '' : `e${exponent}`}`,
  );
  sink.decimal(index, digits, 0, digits.length);
};

function usualInteger(bytes: Buffer, start: number, end: number): number | undefined {
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first === end || end - first > SAFE_DIGITS) return undefined;
  let value = 0;
  for (let at = first; at < end; at++) {
    const digit = (bytes[at] as number) - ZERO;
    if (digit < 0 || digit > 9) return undefined;
    value = value * 10 + digit;
  }
  return first === start ? value : 0 - value;
}

function usualBoolean(bytes: Buffer, start: number, end: number): number | undefined {
  if (end - start === TRUE.length && startsWith(bytes, start, end, TRUE)) return 1;
  return end - start === FALSE.length && startsWith(bytes, start, end, FALSE) ? 0 : undefined;
}

function unusualInteger(index: number, { kind, bits }: Column, text: string): number | bigint {
  if (kind === 'boolean' || (kind === 'integer' && bits === 8)) {
    if (YES.test(text)) return 1;
    if (NO.test(text)) return 0;
  }
  const parts = splitNumber(kind === 'year' ? text.replace(NEW_YEARS_DAY, '') : text);
  if (parts === undefined) {
    throw notANumber(index, text, kind === 'boolean' ? 'is neither true nor false.' : 'is not a whole number.');
  }
  const { sign, whole, fraction } = withoutExponent(parts);
  if (/[1-9]/.test(fraction))
    throw refusal(index, text, 'has a fraction, which the column cannot hold. Round it first.');
  const value = BigInt(`${sign}0${whole}`);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** `-12.50` and, if `floating`, `1.5E-4`. */
function isUsualNumber(bytes: Buffer, start: number, end: number, floating: boolean): boolean {
  let at = pastDigits(bytes, bytes[start] === MINUS ? start + 1 : start, end);
  if (at < end && bytes[at] === POINT) at = pastDigits(bytes, at + 1, end);
  if (floating && at + 1 < end && ((bytes[at] as number) | LOWER_CASE) === LETTER_E) {
    at = pastDigits(bytes, bytes[at + 1] === MINUS ? at + 2 : at + 1, end);
  }
  return at === end;
}

/** Past the end if there is no digit. */
function pastDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && ((bytes[at] as number) - ZERO) >>> 0 <= 9) at++;
  return at === start ? end + 1 : at;
}

interface Parts {
  sign: '' | '-';
  whole: string;
  fraction: string;
  exponent: number;
}

export function splitNumber(text: string): Parts | undefined {
  const match = NUMBER.exec(text);
  if (match === null) return undefined;
  const [, sign, whole = '', fraction = '', exponent = '0'] = match;
  return { sign: sign === '-' ? '-' : '', whole, fraction, exponent: Number(exponent) };
}

export function withoutExponent({ sign, whole, fraction, exponent }: Parts): Parts {
  const point = whole.length + exponent;
  const digits = '0'.repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, '0');
  const split = Math.max(0, point);
  return { sign, whole: digits.slice(0, split).replace(/^0+/, ''), fraction: digits.slice(split), exponent: 0 };
}

function notANumber(index: number, text: string, fault: string): Error {
  const ambiguous = 'has a mark that may group digits or start a fraction. Write numbers as 1234.5.';
  return refusal(index, text, GROUPED.test(text) ? ambiguous : fault);
}
