import { expect, test } from 'vitest';
import { findFaults } from '../../scripts/check-imports';

const faultsOf = (...lines: string[]) =>
  findFaults(lines.map((line) => line.split(' > ')).map(([from, to]) => ({ from, to })));

test.each([
  ['lake/target.ts > transfer/import/probe.ts', 'one way'],
  ['activities/import.ts > workflows/index.ts', 'one way'],
  ['cli/main.ts > scripts/bundle.ts', 'one way'],
  ['workflows/index.ts > bytes/calendar.ts', 'sandbox'],
  ['workflows/index.ts > node:fs', 'sandbox'],
  ['job/errors.ts > node:fs', 'no I/O'],
  ['transfer/run-split.ts > @temporalio/activity', 'knows Temporal'],
  ['transfer/run-split.ts > databases/mysql/session.ts', 'only databases/drivers.ts'],
  ['databases/postgres/sql.ts > databases/mysql/sql.ts', 'only databases/drivers.ts'],
  ['cli/main.ts > lake/hive/client/url.ts', 'only lake/registry.ts'],
  ['lake/target.ts > stores/s3/client.ts', 'only stores/open-store.ts'],
])('%s is a fault', (line, rule) => {
  expect(faultsOf(line)).toEqual([expect.stringContaining(rule)]);
});

test('a circle through three sibling folders is found, although no file is in one', () => {
  const chain = ['cli/a/one.ts > cli/b/deep/one.ts', 'cli/b/two.ts > cli/c/one.ts'];
  expect(faultsOf(...chain, 'cli/c/one.ts > cli/exit.ts', 'databases/drivers.ts > databases/mysql/driver.ts')).toEqual(
    [],
  );
  expect(faultsOf(...chain, 'cli/c/two.ts > cli/a/two.ts')).toHaveLength(3);
});
