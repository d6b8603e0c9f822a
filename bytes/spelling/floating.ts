import type { OutputBuffer } from '../output-buffer';
import { MINUS, POINT, ZERO } from './ascii';
import { writeDigits, writeInteger } from './exact';

const LOWER_E = 0x65;
const UPPER_E = 0x45;
const PLUS = 0x2b;

/** `100.0`, `0.001`, `1.0E7`, `1.5E-4` */
export function writeJavaDouble(out: OutputBuffer, value: number): void {
  if (isOrdinaryFraction(value)) {
    writeOrdinaryFraction(out, value);
  } else if (Number.isInteger(value) && Math.abs(value) < 1e7) {
    if (Object.is(value, -0)) out.byte(MINUS);
    writeInteger(out, value);
    out.byte(POINT);
    out.byte(ZERO);
  } else {
    const shortest = value.toExponential();
    writeScientific(out, shortest.includes('.') ? shortest : value.toExponential(1), UPPER_E);
  }
}

/** `100`, `0.00000015`, `1e15`; or with `scale` digits after the point, where the column declares them. */
export function writeMysqlDouble(out: OutputBuffer, value: number, scale: number | undefined): void {
  const size = Math.abs(value);
  if (scale !== undefined) out.ascii(withScale(value, scale));
  else if (isOrdinaryFraction(value)) writeOrdinaryFraction(out, value);
  else if (size < 1e15 && Number.isInteger(value)) writeInteger(out, value);
  else if (size < 1e-15 || Number.isInteger(value)) writeScientific(out, value.toExponential(), LOWER_E);
  else out.ascii(withoutExponent(value));
}

export function writeMysqlFloat(out: OutputBuffer, value: number, scale: number | undefined): void {
  writeMysqlDouble(out, scale === undefined ? shortestFloat(value) : value, scale);
}

/** Turns JavaScript's `1.5e+30` into `1.5e30` or `1.5E30`. */
function writeScientific(out: OutputBuffer, text: string, letter: number): void {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code !== PLUS) out.byte(code === LOWER_E ? letter : code);
  }
}

function withScale(value: number, scale: number): string {
  const plain = withoutExponent(value);
  const point = plain.indexOf('.');
  if (point < 0) return scale === 0 ? plain : `${plain}.${'0'.repeat(scale)}`;
  return plain.length - point - 1 > scale ? value.toFixed(scale) : plain.padEnd(point + 1 + scale, '0');
}

function withoutExponent(value: number): string {
  const text = String(value);
  const letter = text.indexOf('e');
  if (letter < 0) return text;
  const digits = text.slice(0, letter).replace(/[-.]/g, '');
  const exponent = Number(text.slice(letter + 1));
  const plain = exponent < 0 ? `0.${'0'.repeat(-exponent - 1)}${digits}` : digits.padEnd(exponent + 1, '0');
  return value < 0 ? `-${plain}` : plain;
}

/** The powers of ten that a double holds exactly. */
const POWERS_OF_TEN = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const FLOAT_DIGITS = 9;
/** Splits a double into two halves whose products are exact. */
const SPLITTER = 2 ** 27 + 1;

/** The number with the fewest digits that identifies a 32-bit float: 1.1 for 1.100000023841858. */
export function shortestFloat(value: number): number {
  if (value === 0) return value;
  const size = Math.abs(value);
  const exponent = Math.floor(Math.log10(size));
  // Java prints two digits at least, and so picks the closest two. It matters to the tiniest floats alone.
  for (let digits = 2; digits <= FLOAT_DIGITS; digits++) {
    const power = exponent + 1 - digits;
    const nearest = roundHalfEven(timesPowerOfTen(size, -power));
    let candidate = timesPowerOfTen(nearest, power);
    // A power of two is twice as far from the next float as from the last, so more numbers above it identify it.
    if (candidate < size && Math.fround(candidate) !== size) candidate = timesPowerOfTen(nearest + 1, power);
    if (Math.fround(candidate) === size) return value < 0 ? -candidate : candidate;
  }
  return value;
}

/** Whether `writeOrdinaryFraction` takes the value. It is also where Java prints no exponent. */
export function isOrdinaryFraction(value: number): boolean {
  const size = Math.abs(value);
  return size >= 1e-3 && size < 1e7 && !Number.isInteger(value);
}

/** Writes what `String(value)` gives, several times sooner: the fewest digits that identify the double. */
export function writeOrdinaryFraction(out: OutputBuffer, value: number): void {
  if (value < 0) out.byte(MINUS);
  const size = Math.abs(value);
  const whole = Math.floor(size);
  writeInteger(out, whole);
  out.byte(POINT);

  // Scaled to 15 digits, which a double holds exactly as a whole number.
  let places = 17;
  while (size * (POWERS_OF_TEN[places] as number) >= 1e15) places--;
  const scale = POWERS_OF_TEN[places] as number;
  const scaled = size * scale;
  if (Math.round(scaled) / scale === size) {
    writePlaces(out, Math.round(scaled) - whole * scale, places);
    while (out.bytes[out.length - 1] === ZERO) out.length--;
    return;
  }

  // The 16th and 17th digits come from what is left over, with the part that the multiplication rounded away.
  const leftOver = scaled - Math.floor(scaled) + productError(size, scale);
  const borrow = leftOver < 0 ? 1 : 0;
  const rest = leftOver + borrow;
  writePlaces(out, Math.floor(scaled) - borrow - whole * scale, places);
  const sixteenth = roundHalfEven(rest * 10);
  if (size + (sixteenth / 10 - rest) / scale === size) writeDigits(out, sixteenth, 1);
  else writeDigits(out, roundHalfEven(rest * 100), 2);
}

/**
 * Copies a fraction that is already some double's shortest spelling, as most in a file are. Otherwise it returns false,
 * with nothing written. The double is a guess, which spelling it again proves or disproves.
 */
export function copyIfShortest(out: OutputBuffer, bytes: Buffer, start: number, end: number): boolean {
  const value = guessFraction(bytes, start, end);
  if (!isOrdinaryFraction(value)) return false;
  const first = out.length;
  writeOrdinaryFraction(out, value);
  let same = out.length - first === end - start;
  for (let index = start; same && index < end; index++) same = bytes[index] === out.bytes[first + index - start];
  if (!same) out.length = first;
  return same;
}

/** Does not check the digits. The whole part is kept apart, so that rounding rarely reaches the last bit. */
function guessFraction(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === MINUS;
  let at = negative ? start + 1 : start;
  let whole = 0;
  for (; at < end && bytes[at] !== POINT; at++) whole = whole * 10 + ((bytes[at] as number) - ZERO);
  const scale = POWERS_OF_TEN[Math.max(0, end - at - 1)] ?? Number.NaN;
  let fraction = 0;
  for (at++; at < end; at++) fraction = fraction * 10 + ((bytes[at] as number) - ZERO);
  const size = whole + fraction / scale;
  return negative ? -size : size;
}

/** Writes a number below 10^15 in 8 to 17 places. */
function writePlaces(out: OutputBuffer, digits: number, places: number): void {
  const high = Math.floor(digits / 1e8);
  writeDigits(out, high, places - 8);
  writeDigits(out, digits - high * 1e8, 8);
}

/** The exact product less the rounded one, by Dekker's method. */
function productError(a: number, b: number): number {
  const aHigh = a * SPLITTER - (a * SPLITTER - a);
  const bHigh = b * SPLITTER - (b * SPLITTER - b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  return aHigh * bHigh - a * b + aHigh * bLow + aLow * bHigh + aLow * bLow;
}

/** The double closest to the exact result, which arithmetic gives only while the power is exact too. */
function timesPowerOfTen(value: number, power: number): number {
  const factor = POWERS_OF_TEN[Math.abs(power)];
  if (factor !== undefined) return power < 0 ? value / factor : value * factor;
  const [digits, exponent] = value.toExponential().split('e');
  return Number(`${digits}e${Number(exponent) + power}`);
}

function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 === 1 ? rounded - 1 : rounded;
}
