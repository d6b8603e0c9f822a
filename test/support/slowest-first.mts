import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Slowest first. Waiters alternate with files that keep a core busy, so that neither kind runs only beside its own. */
const ORDER = [
  'faults/simulation/',
  'faults/export-crashes',
  'lake/hive/partitions',
  'faults/chained-runs',
  'faults/import-command',
  'lake/stores/journal',
  'faults/incremental-soak',
  'lake/hive/command',
  'faults/import-crashes',
  'lake/hive/faults',
  'faults/export-control',
  'e2e/operations/',
  'database/mysql/back-off',
  'e2e/jobs/',
  'faults/',
  'lake/hive/',
  'lake/hbase/',
  'e2e/package/',
  'e2e/',
  'lake/stores/',
  'e2e/local-server',
  'lake/merge/',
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
