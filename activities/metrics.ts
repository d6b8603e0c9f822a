import { Context, log, metricMeter } from '@temporalio/activity';
import type { Totals } from '../job/result';
import type { Overload } from '../transfer/back-off/overload';

// A label is a name from the worker's configuration or one of a few words, and never a job's own text.

export function countSplit(database: string, direction: string, { rows, bytes }: Totals): void {
  const labels = { database, direction };
  metricMeter.createCounter('decant_rows', undefined, 'Rows of finished splits.').add(rows, labels);
  metricMeter.createCounter('decant_bytes', undefined, "Bytes of finished splits' files.").add(bytes, labels);
}

export function reportBackOff(database: string, before: Overload | undefined, now: Overload | undefined): void {
  // The package's own `metricMeter` lacks this kind.
  const meter = Context.current().metricMeter;
  const waiting = meter.createUpDownCounter?.('decant_splits_backing_off', undefined, 'Splits backing off now.');
  if (before) waiting?.add(-1, { database, cause: before.cause });
  if (!now) return;
  log.info(`backing off, since ${now.reason}`);
  const labels = { database, cause: now.cause };
  waiting?.add(1, labels);
  meter.createCounter('decant_back_offs', undefined, 'Times that a split began to back off.').add(1, labels);
}
