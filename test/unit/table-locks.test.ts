import { expect, test } from 'vitest';
import { joinLocks, type TableLock } from '../../job/table-locks';

const lock = (from: number, to: number, version?: number, rest = {}): TableLock => ({
  server: 1,
  serverStart: 0,
  from,
  to,
  version,
  ...rest,
});

test.each([
  ['overlap', [lock(10, 30), lock(20, 40)], true],
  ['are bridged by a long one that ends last', [lock(11, 12), lock(30, 40), lock(10, 35)], true],
  ['find one version', [lock(10, 20, 7), lock(30, 40, 7)], true],
  ['find a new version under an overlap, and then again', [lock(10, 25, 7), lock(20, 30, 8), lock(40, 50, 8)], true],
  ['only touch', [lock(10, 20), lock(20, 40)], false],
  ['find two versions', [lock(10, 20, 7), lock(30, 40, 8)], false],
  ['find one version across a restart', [lock(10, 20, 7), lock(30, 40, 7, { serverStart: 25 })], false],
  ['are on two servers', [lock(10, 30, 7), lock(20, 40, 7, { server: 2 })], false],
])('locks that %s', (_, locks, isOneVersion) => {
  expect(joinLocks(locks) !== undefined).toBe(isOneVersion);
});
