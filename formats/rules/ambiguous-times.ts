import type { Altered } from '../../job/result';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import { ForwardingSink } from './forwarding-sink';

/** What becomes of a column's TIMESTAMP in an hour that the clocks repeat, where only its wall clock is written. */
export type AmbiguityRule = 'count' | 'refuse' | undefined;

const TWO_KEYS =
  'the key is in an hour that the clocks repeat, and the destination cannot tell its two instants apart. Load a new ' +
  'one with `source.timeZone: +00:00`, or a new directory of Parquet, Avro or text with no delimiter options.';

export function withAmbiguityRules(next: RowSink, rules: AmbiguityRule[], altered: Altered): RowSink {
  return rules.some(Boolean) ? new AmbiguitySink(next, rules, altered) : next;
}

class AmbiguitySink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly rules: AmbiguityRule[],
    private readonly altered: Altered,
  ) {
    super(next);
  }

  override dateTime(column: number, value: DateTime): void {
    const rule = value.isAmbiguous && this.rules[column];
    if (rule === 'refuse') throw new ValueError(column, TWO_KEYS, 'source.timeZone');
    if (rule) this.altered.ambiguousTimes = (this.altered.ambiguousTimes ?? 0) + 1;
    this.next.dateTime(column, value);
  }
}
