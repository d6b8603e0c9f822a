import type { Column, ZeroDates } from '../../job/columns';
import { type Altered, countAltered } from '../../job/result';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import type { DelimiterReplacer } from '../text/field-writer';
import { ForwardingSink } from './forwarding-sink';

const FIRST_DAY: DateTime = { year: 1, month: 1, day: 1, hour: 0, minute: 0, second: 0, microsecond: 0 };

/** Applies a rule to `0000-00-00 00:00:00`. A date that is only partly zero still says something, and passes. */
export function withZeroDateRule(
  next: RowSink,
  columns: readonly Column[],
  rule: ZeroDates | undefined,
  altered: Altered,
): RowSink {
  const hasDates = columns.some(({ kind }) => kind === 'date' || kind === 'datetime' || kind === 'timestamp');
  return rule !== undefined && hasDates ? new ZeroDateSink(next, columns, rule, altered) : next;
}

class ZeroDateSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly columns: readonly Column[],
    private readonly rule: ZeroDates,
    private readonly altered: Altered,
  ) {
    super(next);
  }

  override dateTime(column: number, value: DateTime): void {
    if (value.year === 0 && isZero(value)) this.#replace(column);
    else this.next.dateTime(column, value);
  }

  #replace(column: number): void {
    if (this.rule === 'fail') {
      throw new ValueError(
        column,
        'the value is the zero date. Set zeroDateTimeBehavior=convertToNull in the JDBC URL to write it as NULL.',
      );
    }
    countAltered(this.altered, 'zeroDates', this.columns[column]?.name);
    if (this.rule === 'null') this.next.null(column);
    else this.next.dateTime(column, FIRST_DAY);
  }
}

function isZero({ year, month, day, hour, minute, second, microsecond }: DateTime): boolean {
  return year + month + day + hour + minute + second + microsecond === 0;
}

/** What becomes of a column's TIMESTAMP in an hour that the clocks repeat, where only its wall clock is written. */
export type AmbiguityRule = 'count' | 'refuse' | undefined;

const TWO_KEYS =
  'the key is in an hour that the clocks repeat, and the destination cannot tell its two instants apart. Load a new ' +
  'one with `source.timeZone: +00:00`, or a new directory of Parquet, Avro or text with no delimiter options.';

export function withAmbiguityRules(
  next: RowSink,
  columns: readonly Column[],
  rules: AmbiguityRule[],
  altered: Altered,
): RowSink {
  return rules.some(Boolean) ? new AmbiguitySink(next, columns, rules, altered) : next;
}

class AmbiguitySink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly columns: readonly Column[],
    private readonly rules: AmbiguityRule[],
    private readonly altered: Altered,
  ) {
    super(next);
  }

  override dateTime(column: number, value: DateTime): void {
    const rule = value.isAmbiguous && this.rules[column];
    if (rule === 'refuse') throw new ValueError(column, TWO_KEYS, 'source.timeZone');
    if (rule) countAltered(this.altered, 'ambiguousTimes', this.columns[column]?.name);
    this.next.dateTime(column, value);
  }
}

/** Applies `format.replaceDelimiters`. */
export class ReplacingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly replacer: DelimiterReplacer,
    private readonly altered: Altered,
    private readonly columns: readonly Column[] = [],
  ) {
    super(next);
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    if (!this.replacer.replace(bytes, start, end)) {
      this.next.text(column, bytes, start, end);
      return;
    }
    countAltered(this.altered, 'delimiters', this.columns[column]?.name);
    this.next.text(column, this.replacer.result.bytes, 0, this.replacer.result.length);
  }
}
