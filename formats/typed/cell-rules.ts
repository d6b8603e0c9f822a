// Which columns can arrive in blocks. Each rule is the plain case of typed-sink.ts, which remains the judge of any other.
import { type Column, DATED_KINDS, WHOLE_KINDS } from '../../job/columns';
import type { Layout, StoredType } from '../../job/layout';
import { isJavaMillis, MAX_DECIMAL_DIGITS } from './choose-layout';
import { Reading } from './readings';
import { fixedOffsetOf } from './zone';

export interface CellRule {
  reading: Reading;
  /** The scale or the offset that the reading needs. */
  given: number;
  /** A number outside these is not plain. */
  min: bigint;
  max: bigint;
}

const LARGEST = 2n ** 63n - 1n;
/** 1583-01-01. From then on, the Julian setting changes nothing. */
const GREGORIAN_DAY = -141_349n;
const DAY_MILLIS = 86_400_000n;

/** Undefined unless every column has a rule. */
export function cellRulesOf(columns: Column[], { fields, zone }: Layout): CellRule[] | undefined {
  const offset = fixedOffsetOf(zone);
  const rules = fields.map(({ stored }, index) => ruleOf(columns[index] as Column, stored, offset));
  return rules.every((rule) => rule !== undefined) ? rules : undefined;
}

function ruleOf(column: Column, stored: StoredType, zoneOffset: number | undefined): CellRule | undefined {
  const { kind } = column;
  if (DATED_KINDS.includes(kind)) return datedRule(column, stored, zoneOffset);
  const isWhole = WHOLE_KINDS.includes(kind);
  switch (stored.type) {
    case 'boolean':
      return isWhole ? rule(Reading.Integer, { min: 0n, max: 1n }) : undefined;
    case 'integer': {
      const limit = 2n ** BigInt(stored.bits - 1);
      return isWhole ? rule(Reading.Integer, stored.bits < 64 ? { min: -limit, max: limit - 1n } : {}) : undefined;
    }
    case 'decimal': {
      if (stored.precision > MAX_DECIMAL_DIGITS) return undefined;
      const max = stored.precision < 19 ? 10n ** BigInt(stored.precision) - 1n : LARGEST;
      if (kind === 'decimal') return rule(Reading.Units, { given: stored.scale, min: -max, max });
      return isWhole && stored.scale === 0 ? rule(Reading.Integer, { min: -max, max }) : undefined;
    }
    case 'float':
    case 'double':
      return kind === stored.type ? rule(kind === 'float' ? Reading.Float : Reading.Double) : undefined;
    case 'string':
      return kind === 'text' || kind === 'decimal' || kind === 'time' ? rule(Reading.Bytes) : undefined;
    case 'binary':
      return (kind === 'text' || kind === 'binary') && stored.length === undefined ? rule(Reading.Bytes) : undefined;
    default:
      return undefined;
  }
}

function datedRule(column: Column, stored: StoredType, zoneOffset: number | undefined): CellRule | undefined {
  const count = (
    reading: Reading,
    given: number | undefined,
    perDay: bigint,
    julian?: boolean,
  ): CellRule | undefined =>
    given === undefined ? undefined : rule(reading, { given, min: julian ? GREGORIAN_DAY * perDay : -LARGEST });

  if (isJavaMillis(stored, column)) return count(Reading.Millis, zoneOffset, DAY_MILLIS, true);
  if (stored.type === 'date') return count(Reading.Day, 0, 1n, stored.julian);
  if (stored.type !== 'timestamp' || stored.unit === 'millis' || stored.unit === 'nanos') return undefined;
  if (stored.fromSource) return count(Reading.Instant, 0, DAY_MILLIS * 1000n, stored.julian);
  return count(Reading.Micros, stored.instant ? zoneOffset : 0, DAY_MILLIS * 1000n, stored.julian);
}

function rule(reading: Reading, { given = 0, min = -LARGEST, max = LARGEST }: Partial<CellRule> = {}): CellRule {
  return { reading, given, min, max };
}
