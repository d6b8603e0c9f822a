import { expect, test } from 'vitest';
import { judge } from '../../../scripts/bench/report/targets';
import type { Target } from '../../../scripts/bench/results';

const entry = (name: string, ...seconds: number[]) => ({
  name,
  isPeer: name !== 'Decant',
  runs: seconds.map((Seconds) => ({ Seconds, 'Peak MB': 100 * Seconds })),
});

const half: Target = { says: 'Half', of: 'Decant', figure: 'Seconds', limit: 0.5, against: ['Slow', 'Fast'] };

test.each([
  [[entry('Slow', 20), entry('Fast', 8, 12)], '0.40 times Fast', 'Yes'],
  [[entry('Slow', 20), entry('Fast', 5)], '0.80 times Fast', 'No'],
  [[entry('Slow', 20), entry('Fast')], '0.20 times Slow', 'Unknown'],
])('a time is judged by its median, against the fastest rival: %#', (rivals, measured, met) => {
  expect(judge(half, [entry('Decant', 30, 3, 4), ...rivals])).toEqual({ measured, met });
});

test('memory is judged by the worst run', () => {
  const target: Target = { says: 'Small', of: 'Decant', figure: 'Peak MB', limit: 1000 };
  expect(judge(target, [entry('Decant', 30, 3, 4)])).toEqual({ measured: '3000', met: 'No' });
});
