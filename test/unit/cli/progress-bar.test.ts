import { expect, test } from 'vitest';
import { progressBar } from '../../../cli/output/progress-display';
import type { Progress } from '../../../job/control';

const progress: Progress = {
  phase: 'copying',
  paused: false,
  rows: 120_000_000,
  bytes: 21_400_000_000,
  estimatedRows: 480_000_000,
  splits: { done: 12, running: 4, total: 100 },
  rowsPerSecond: 610_000,
  secondsLeft: 590,
  limits: {},
  warnings: [],
};

test.for([59, 79, 119])('rows, rate and time left fit in %i columns', (width) => {
  const line = progressBar(progress, width);
  expect(line.length).toBeLessThanOrEqual(width);
  expect(line).toMatch(/120,000,000 rows, .*610,000 rows\/s, 9 min.* left$/);
  expect(line.startsWith('████░░░░░░░░░░░░  25% ')).toBe(width >= 79);
  expect(line.includes('12 of 100 splits')).toBe(width >= 119);
});
