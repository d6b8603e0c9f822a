import { describe, expect, test } from 'vitest';
import { describeJob, describeJobs, jobsAsJson } from '../../../cli/output/job-status';
import {
  hasFailed,
  type JobRun,
  lastEnded,
  mergeRuns,
  missedTimes,
  runsToKeep,
  successesOf,
} from '../../../job/job-runs';
import { datesAt, endOfRunDate } from '../../../job/run-date';
import { routeOf, runMetadata } from '../../../job/run-summary';
import { webhookOf } from '../../../workers/config/webhook';
import type { JobStatus } from '../../../workers/monitoring/job-status';

const DAY = 86_400_000;
const run = (day: number, result: JobRun['result'], rest: Partial<JobRun> = {}): JobRun => ({
  workflowId: 'w',
  runId: `${day}`,
  result,
  startedAt: day * DAY,
  endedAt: result === 'running' ? undefined : day * DAY + 61_000,
  ...rest,
});
const nightly = (day: number, result: JobRun['result']) => run(day, result, { dueAt: day * DAY });
const dated = (day: number, date: number, result: JobRun['result']) =>
  run(day, result, { runDate: (date + 1) * DAY - 1 });
/** As each run's last step leaves it. */
function record(...runs: JobRun[]) {
  let known: JobRun[] = [];
  for (const each of runs) known = runsToKeep(mergeRuns(...known, each));
  return known;
}

describe("a job's runs", () => {
  const before = [nightly(9, 'succeeded'), nightly(10, 'failed')];

  test.each([
    ['a run that is still open', [nightly(11, 'running')], '10', '9'],
    ['a backfill of an old date', [dated(10.5, 3, 'succeeded')], '10', '9'],
    ['a rerun of the date that failed', [dated(10.5, 10, 'succeeded')], '10.5', '10.5'],
    ['a backfill that fails', [nightly(11, 'succeeded'), dated(11.5, 3, 'failed')], '11.5', '11'],
    [
      'one that is repeated',
      [nightly(11, 'succeeded'), dated(11.5, 3, 'failed'), dated(11.6, 3, 'succeeded')],
      '11',
      '11',
    ],
    ['a trial with other rows', [run(11.1, 'succeeded', { backfill: true })], '10', '9'],
    ['a rerun after that', [run(11.1, 'succeeded', { backfill: true }), dated(11.2, 10, 'succeeded')], '11.2', '11.2'],
    ['a missed night that fails late', [run(13, 'succeeded'), run(13.1, 'failed', { dueAt: 11 * DAY })], '13.1', '13'],
    ['runs that are always given yesterday', [dated(12, 11, 'succeeded'), dated(13, 12, 'succeeded')], '13', '13'],
  ])('are judged after %s', (_, later, judged, success) => {
    const runs = record(...before, ...later);
    expect([lastEnded(runs).runId, successesOf(runs)[0].runId]).toEqual([judged, success]);
  });

  test.each([
    ['the next night', [nightly(11, 'succeeded')], [10]],
    ['a backfill of another date', [nightly(11, 'failed'), dated(11.5, 9, 'succeeded')], [10, 11]],
    ['a trial', [run(10.5, 'succeeded', { backfill: true })], [10]],
    ['a run on the same day', [run(10.5, 'succeeded')], []],
    ['a backfill of that date', [nightly(11, 'succeeded'), dated(11.5, 10, 'succeeded')], []],
    ['a long backfill', Array.from({ length: 12 }, (_, i) => dated(20 + i, 10 - i, 'succeeded')), []],
  ])('show which dates are missing after %s', (_, later, days) => {
    const job = { source: {}, destination: { dir: '/ods/{{date-1d}}' } };
    const missed = missedTimes(record(...before, ...later), (time) => datesAt('import', job, time));
    expect(missed.map((time) => time / DAY)).toEqual(days);
  });

  test.each(['failed', 'succeeded'] as const)('keep what matters through 200 backfills that have %s', (result) => {
    const backfills = Array.from({ length: 200 }, (_, i) => dated(20 + i, 1, result));
    const runs = record(...before, ...backfills);
    expect(runs).toHaveLength(12);
    expect([successesOf(runs).map(({ runId }) => runId), hasFailed(lastEnded(runs))]).toEqual([['9'], true]);
  });

  test("take a run's end over its start, whichever is recorded first", () => {
    const [start, end] = [run(1, 'running'), run(1, 'succeeded')];
    expect([record(start, end), record(end, start)]).toEqual([[end], [end]]);
  });

  test.each([
    ['/ods/{{date}}', '2024-03-05T23:59:59.999Z'],
    ['/ods/{{date:yyyyMMddHH}}', '2024-03-05T00:00:00Z'],
    ['/ods/undated', undefined],
  ])('into %s stand for the time up to %s', (dir, end) => {
    const job = { source: {}, destination: { dir }, runDate: '2024-03-05' };
    expect(endOfRunDate(job, 'UTC')).toBe(end && Date.parse(end));
  });
});

test('decant status gives each job one line, whatever its error holds', () => {
  const idle: JobStatus = {
    name: 'new',
    kind: 'import',
    taskQueue: 'q',
    paused: false,
    failed: false,
    overdue: false,
    trend: [],
  };
  const good = run(9, 'succeeded', { rows: 1200, badRows: 3 });
  const bad = run(10, 'timed out', { error: 'Bad\n\x1b[2Jvalue.' });
  const open = { ...run(11, 'running'), taskQueue: 'q', waitingForWorker: false };
  const jobs = [
    idle,
    { ...idle, name: 'fine', lastRun: good, lastSuccess: good, trend: [1150, 0, 1, 1200], nextRunAt: 11.5 * DAY },
    { ...idle, name: 'retried', failed: true, lastRun: bad, lastFailure: bad, openRun: open },
    { ...idle, name: 'unserved', overdue: true, openRun: { ...open, waitingForWorker: true } },
    { ...idle, name: 'off', paused: true },
    { ...idle, name: 'gap', lastRun: good, missedAt: [8 * DAY] },
  ];
  expect(
    describeJobs(jobs, 11 * DAY)
      .split('\n')
      .map((line) => line.split(/ {2,}/).join('|')),
  ).toEqual([
    'JOB|STATE|LAST RUN|LAST SUCCESS|ROWS|TOOK|TREND|NEXT RUN|ERROR',
    'new|never run|-|never|-|-|-|-',
    'fine|ok|47 h ago|47 h ago|1,200 (3 bad)|1 min 1 s|█▁▂█|in 12 h',
    'retried|timed out, running|23 h ago|never|-|1 min 1 s|-|-|Bad [2Jvalue.',
    'unserved|overdue, waiting for a worker|-|never|-|-|-|-|No worker takes its run on the task queue q.',
    'off|paused|-|never|-|-|-|-',
    'gap|missing dates|47 h ago|never|-|1 min 1 s|-|-|Use --backfill for what was due at 1970-01-09T00:00:00Z.',
  ]);
  expect(describeJob(jobs[2], 11 * DAY)).toContain('Its error:     Bad [2Jvalue.\n');
  expect(JSON.parse(jobsAsJson(jobs)).jobs[1]).toMatchObject({ state: 'ok', nextRunAt: '1970-01-12T12:00:00.000Z' });
});

describe("a run's summary", () => {
  test.each([
    [{ database: 'shop', schema: 'sales', table: 'item' }, 'shop sales.item'],
    [{ database: 'shop', query: "SELECT 'hunter2'" }, 'shop (query)'],
    [{ database: 'jdbc:mysql://db:3306/shop?password=hunter2', table: 't' }, 'jdbc:mysql://db:3306/shop t'],
    [{ database: 'jdbc:mysql://etl:hunter2@db/shop' }, 'jdbc:mysql://db/shop'],
    [{ database: 'jdbc:mysql://db/shop?password=hun@ter2' }, 'jdbc:mysql://'],
    [{ database: 'jdbc:sqlserver://db;user=etl;password=hunter2' }, 'jdbc:sqlserver://db'],
    [{ database: 'jdbc:oracle:thin:etl/hunter2@db:1521/shop' }, 'jdbc:oracle:thin:db:1521/shop'],
    [{ database: 'jdbc:db2://db:50000/shop:password=hunter2;' }, 'jdbc:db2://db:50000/shop:password'],
    [{ dir: 's3a://key:hun/ter2@bucket/ods' }, 's3a://bucket/ods'],
    [{ dir: 'hdfs://prod:8020/ods/dt={{date}}' }, 'hdfs://prod:8020/ods/dt={{date}}'],
    [{ dir: '/ods/item', hive: { database: 'ods', table: 'item' } }, 'hive ods.item'],
    ['nonsense', undefined],
  ])('names %j as %s', (source, shown) => {
    expect(routeOf({ source }).source).toBe(shown);
  });

  test('is short, and is no Markdown of the job’s own', () => {
    const job = { source: { database: 'shop', table: '`[a](http://b)\n# c' }, destination: { dir: '/表'.repeat(900) } };
    const { staticSummary, staticDetails } = runMetadata(job, 'orders');
    expect(staticSummary).toMatch(/^`orders: shop \[a\]\(http:\/\/b\) # c → [^`]+…`$/);
    expect(Buffer.byteLength(staticSummary)).toBeLessThan(310);
    expect(staticDetails.split('\n').map((line) => line.replace(/`[^`]+`/, ''))).toEqual([
      '- Job: ',
      '- Source: ',
      '- Destination: ',
    ]);
    expect(runMetadata(null)).toEqual({});
  });
});

test.each([
  [{}, 'takes one of url, urlEnv and urlFile'],
  [{ url: 'https://a/hunter2', urlEnv: 'HOME' }, 'takes one of url, urlEnv and urlFile'],
  [{ urlEnv: 'DECANT_NOT_SET' }, 'is in DECANT_NOT_SET, which is not set'],
  [{ url: 'hooks.example/hunter2' }, 'an http or https URL'],
])('a worker refuses the webhook %j', (webhook, message) => {
  expect(() => webhookOf({ webhook })).toThrow(message);
  expect(() => webhookOf({ webhook })).not.toThrow('hunter2');
});
