import type { MetricMeter } from '@temporalio/common';
import type { ConnectionSlots } from './connection-slots';

const INTERVAL_MS = 1000;

/** Keeps each database's gauges up to date, until the returned function is called. */
export function reportConnections(meter: MetricMeter, slots: Map<string, ConnectionSlots>): () => void {
  const inUse = meter.createGauge('decant_connections', 'int', undefined, 'Connections that steps hold.');
  const waiting = meter.createGauge('decant_connection_waiters', 'int', undefined, 'Steps that wait for one.');
  const timer = setInterval(() => {
    for (const [database, each] of slots) {
      inUse.set(each.inUse, { database });
      waiting.set(each.waiting, { database });
    }
  }, INTERVAL_MS);
  return () => clearInterval(timer);
}
