import { expect, test } from 'vitest';
import { parseImportLine } from '../../../cli/translate/import-line';
import { DecantError } from '../../../job/errors';
import { BackOff, holdSeconds } from '../../../transfer/back-off/back-off';
import type { Overload } from '../../../transfer/back-off/overload';
import { SharedProgress } from '../../../transfer/shared-progress';
import { ConfiguredAccess } from '../../../workers/config/access';
import { until } from '../../support/decant';

const NEVER = new AbortController().signal;

function brakeWith(...answers: (Overload | Error | undefined)[]) {
  const progress = new SharedProgress();
  const causes: (string | undefined)[] = [];
  async function findOverload() {
    const answer = answers.shift();
    if (answer instanceof Error) throw answer;
    return answer;
  }
  return { progress, causes, brake: new BackOff(findOverload, progress, true, (_, now) => causes.push(now?.cause)) };
}

test('a short strain, or a server that briefly cannot be asked, holds a split where it is', async () => {
  const { progress, causes, brake } = brakeWith(
    { cause: 'lag', reason: 'late' },
    new DecantError('Unavailable', 'Gone.'),
  );
  const seen = await brake.over(NEVER, async (stop) => {
    await until('the hold', () => causes.length > 0);
    await progress.pace(stop);
    return [...causes];
  });
  expect(seen).toEqual(['lag', 'unreachable', undefined]);
});

test('a privilege that is revoked in mid-split stops it with the reason', async () => {
  const denied = new DecantError('AccessDenied', 'No.');
  const work = (stop: AbortSignal) =>
    until('the stop', () => stop.aborted).then(() => Promise.reject(new Error('Stopped.')));
  await expect(brakeWith(denied).brake.over(NEVER, work)).rejects.toBe(denied);
});

test('a split with more work at stake stands still for longer, within bounds', () => {
  expect([0, 20, 95.2, 600, 7200].map(holdSeconds)).toEqual([20, 20, 95, 600, 600]);
});

test('the flags become job fields, without credentials', () => {
  const line = ['--connect', 'jdbc:mysql://etl:secret@db/shop?sslMode=REQUIRED', '--table', 'item'];
  const parse = (flags: string) => parseImportLine([...line, ...flags.split(' ')]);
  expect(parse('--max-threads-running 40 --max-replica-lag 2m --replicas db2,[::1]:3307')).toHaveProperty(
    'job.backOff',
    {
      maxThreadsRunning: 40,
      maxLagSeconds: 120,
      replicas: ['jdbc:mysql://db2/shop?sslMode=REQUIRED', 'jdbc:mysql://[::1]:3307/shop?sslMode=REQUIRED'],
    },
  );
  expect(() => parse('--replicas db2')).toThrow('--replicas needs --max-replica-lag');
  expect(() => parse('--max-replica-lag 5s --replicas db2/other')).toThrow('--replicas needs hosts');
  expect(() => parse('--max-replica-lag 5')).toThrow('needs a duration with a unit');
  expect(() => parse('--max-threads-running 0')).toThrow('--max-threads-running');
});

test('a worker does not start with a replica that its configuration lacks', () => {
  const shop = { url: 'jdbc:mysql://db/shop', backOff: { replicas: ['standby'] } };
  expect(() => new ConfiguredAccess({ databases: { shop } })).toThrow("is not in this worker's configuration");
});
