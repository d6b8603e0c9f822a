import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Slowest first. Waiters alternate with files that keep a core busy, so that neither kind runs only beside its own. */
const ORDER = [
  'simulation/',
  'faults/export-crashes',
  'hive/partitions',
  'faults/chained-runs',
  'faults/import-command',
  'journal',
  'faults/incremental-soak',
  'hive/command',
  'faults/import-crashes',
  'hive/faults',
  'faults/export-control',
  'operations/',
  'database/back-off',
  'jobs/',
  'faults/',
  'hive/',
  'hbase/',
  'package/',
  'e2e/',
  'stores/',
  'local-server',
  'merge/',
  'database/',
];

function rank({ moduleId }: TestSpecification): number {
  const index = ORDER.findIndex((start) => moduleId.includes(`/test/${start}`));
  return index === -1 ? ORDER.length : index;
}

/** A fresh clone has no timings for vitest to go by, and a long file that starts last leaves the other cores idle. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
