import { isUtf8 } from 'node:buffer';
import { shortestFloat } from '../../bytes/spelling/floating';
import { spellDate, spellDateTime, spellTime } from '../../bytes/spelling/temporal';
import type { Column } from '../../job/columns';
import { type DateTime, type Time, ValueError } from '../../job/row-sink';
import { asBuffer } from '../compression/blocks';
import { POWERS, spellUnits, type Units } from './decimals';
import { isTrueInstant, TimeReader, type TimeRules } from './time-reader';
import { type Raw, readFloat16, readInterval, type Timestamp, type ValueType } from './value-type';

export function spellUuid(bytes: Uint8Array): string {
  const hex = asBuffer(bytes).toString('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** Turns the nested values of one column into JSON. */
export class JsonSpeller {
  readonly #dates: TimeReader;
  readonly #times: TimeReader;
  readonly #holdsDoubles: boolean;
  #time = '';

  constructor(
    private readonly index: number,
    { roundsJsonNumbers = false }: Column,
    private readonly rules: TimeRules,
  ) {
    const keep = (text: string): void => {
      this.#time = `"${text}"`;
    };
    const time = (_: number, value: Time): void => keep(spellTime(value));
    const dateTime = (_: number, value: DateTime): void =>
      keep(spellDateTime(value, 0).replace(' ', 'T') + (value.offset === undefined ? '' : 'Z'));
    this.#times = new TimeReader({ time, dateTime }, rules);
    this.#dates = new TimeReader({ time, dateTime: (_, value) => keep(spellDate(value)) }, rules);
    this.#holdsDoubles = roundsJsonNumbers;
  }

  spell(type: ValueType, value: Raw): string {
    if (value === null) return 'null';
    const parts = value as Raw[];
    switch (type.type) {
      case 'list':
        return `[${parts.map((item) => this.spell(type.item, item))}]`;
      case 'record':
        return `{${type.fields.map((field, at) => `${JSON.stringify(field.name)}:${this.spell(field.type, parts[at] as Raw)}`)}}`;
      case 'map':
        return this.#map(type.key, type.value, value as [Raw, Raw][]);
      case 'union':
        return this.spell(type.branches[parts[0] as number] as ValueType, parts[1] as Raw);
      case 'boolean':
      case 'integer':
      case 'duration':
        return String(value);
      case 'float':
        return this.#double(Number.isFinite(value) && value !== 0 ? shortestFloat(value as number) : (value as number));
      case 'double':
        return this.#double(value as number);
      case 'float16':
        return this.#double(readFloat16(value as Uint8Array));
      case 'decimal':
        return this.#decimal(spellUnits(value as Units, type.scale));
      case 'bigDecimal':
        return this.#decimal(spellUnits(...(value as [Units, number])));
      case 'string':
        if (isUtf8(value as Uint8Array)) return JSON.stringify(asBuffer(value as Uint8Array).toString());
        throw new ValueError(this.index, 'the value holds a string that is not UTF-8 text. Correct it.');
      case 'binary':
        return `"${asBuffer(value as Uint8Array).toString('base64')}"`;
      case 'uuid':
        return `"${spellUuid(value as Uint8Array)}"`;
      case 'interval':
        return JSON.stringify(readInterval(value as Uint8Array));
      case 'date':
        this.#dates.date(this.index, value as number, type.julian === true);
        return this.#time;
      case 'time':
        this.#times.time(this.index, BigInt(value as number), type.unit);
        return this.#time;
      case 'timestamp':
        return this.#timestamp(type, BigInt(value as number));
    }
  }

  #map(keyType: ValueType, valueType: ValueType, pairs: [Raw, Raw][]): string {
    const members = new Map<string, string>();
    for (const [key, value] of pairs) {
      const spelt = this.spell(keyType, key);
      const name = spelt.startsWith('"') ? spelt : JSON.stringify(spelt);
      if (members.has(name)) {
        const message = `the value holds a map with the key ${name.slice(0, 80)} twice, and JSON would keep only one. Correct it.`;
        throw new ValueError(this.index, message);
      }
      members.set(name, `${name}:${this.spell(valueType, value)}`);
    }
    return `{${[...members.values()]}}`;
  }

  /** JSON has no NaN or Infinity, so they are strings, as Spark's `to_json` has them. */
  #double(value: number): string {
    if (Object.is(value, -0)) return '-0.0';
    if (!Number.isFinite(value)) return `"${value}"`;
    return this.#holdsDoubles ? (spellDoubleForMysql(value) ?? `"${value}"`) : String(value);
  }

  #decimal(digits: string): string {
    return this.#holdsDoubles ? spellDecimalForMysql(digits) : digits;
  }

  #timestamp(type: Timestamp, count: bigint): string {
    if (isTrueInstant(type, this.rules)) this.#times.instant(this.index, count, type);
    else this.#times.timestamp(this.index, count, type);
    return this.#time;
  }
}

// MySQL's JSON type holds a number as a double, unless it is an integer of 64 bits. Its parser rounds the digits to a
// double and then scales that, so it stores 924.0481741134331 as 924.0481741134332.

const [LEAST_INTEGER, GREATEST_INTEGER] = [-(2n ** 63n), 2n ** 64n - 1n];
const MOST_ZEROS = 30;

/** A finite double as a number that MySQL reads exactly. One in some thousands has no such spelling. */
function spellDoubleForMysql(value: number): string | undefined {
  if (Number.isSafeInteger(value)) return String(value);
  for (const places of [undefined, 16, 17]) {
    const [, whole, fraction = '', power] = /^(-?\d)\.?(\d*)e(.+)/.exec(value.toExponential(places)) as string[];
    let digits = BigInt(whole + fraction);
    let exponent = Number(power) - fraction.length;
    // Each further zero changes how the two steps round.
    for (let zeros = 0, read = 0; zeros < MOST_ZEROS; zeros++, digits *= 10n, exponent--) {
      read = fits64Bits(digits) ? Number(digits) : read * 10;
      if (scale(read, exponent) === value) return `${digits}e${exponent}`;
    }
  }
  return undefined;
}

/** A string, where the server would round it as a number. */
function spellDecimalForMysql(digits: string): string {
  if (!digits.includes('.') && fits64Bits(BigInt(digits))) return digits;
  const significant = (text: string): string => text.replace(/e.*|\D/g, '').replace(/^0+|0+$/g, '');
  const value = Number(digits);
  return (significant(String(value)) === significant(digits) && spellDoubleForMysql(value)) || `"${digits}"`;
}

function fits64Bits(value: bigint): boolean {
  return value >= LEAST_INTEGER && value <= GREATEST_INTEGER;
}

function scale(value: number, exponent: number): number {
  const step = Math.min(Math.abs(exponent), POWERS.length - 1);
  const power = POWERS[step] as number;
  if (exponent >= 0) return value * power;
  return scale(value / power, exponent + step);
}
