import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { backfillDates } from '../../../cli/saved-jobs/backfill';
import { defineJob } from '../../../cli/saved-jobs/define-job';
import { type JobLine, parseJobLine } from '../../../cli/saved-jobs/job-line';
import { JobStore } from '../../../cli/saved-jobs/job-store';
import { TEMPORAL_ADDRESS } from '../../support/services';
import { jobName } from './support';

const YEAR = new Date().getUTCFullYear() + 1;

let client: Client;

beforeAll(async () => {
  client = new Client({ connection: await Connection.connect({ address: TEMPORAL_ADDRESS }) });
});

afterAll(() => client.connection.close());

async function create(name: string, cron: string, zone: string) {
  const line = ['--create', name, '--cron', cron, '--schedule-time-zone', zone, '--task-queue', name, '--', 'import'];
  const store = new JobStore(client);
  const saved = await store.create(
    defineJob(parseJobLine([...line, '--connect', 'jdbc:mysql://db/shop', '--table', 't']) as JobLine),
  );
  // An update, as of the cursor, sends the whole Schedule back.
  await store.update(saved);
  return saved;
}

test.concurrent.for([
  ['0 2 * * *', 'America/New_York', 1],
  ['30 1 * * *', 'America/New_York', 1],
  ['30 2,14 * * *', 'Australia/Adelaide', 2],
  ['@daily', 'America/Santiago', 1],
] as const)('%s in %s runs equally often on every day of a year', async ([cron, zone, each], context) => {
  const saved = await create(jobName(client, context), cron, zone);
  const dates = await backfillDates(client, saved, [`${YEAR}-01-01`, `${YEAR}-12-31`], zone);
  const counts = new Map<string, number>();
  for (const date of dates) counts.set(date.slice(0, 10), (counts.get(date.slice(0, 10)) ?? 0) + 1);
  expect(counts.size).toBe(new Date(Date.UTC(YEAR, 1, 29)).getUTCDate() === 29 ? 366 : 365);
  expect(new Set(counts.values())).toEqual(new Set([each]));
});

test('a weekday job gains no Sunday, and a backfill refuses a bad range', async (context) => {
  const zone = 'America/New_York';
  const saved = await create(jobName(client, context), '0 2 * * MON-FRI', zone);
  const dates = (from: string, to: string) => backfillDates(client, saved, [from, to], zone);
  expect(await dates('2024-03-08', '2024-03-11')).toEqual(['2024-03-08T02:00:00-05:00', '2024-03-11T02:00:00-04:00']);
  await expect(dates('2024-03-09', '2024-03-10')).rejects.toThrow('scheduled for no time');
  await expect(dates('2024-03-09', '2024-03-08')).rejects.toThrow('ends before it starts');
  await expect(dates('2024-02-30', '2024-03-08')).rejects.toThrow('must be a date');
  await expect(dates('2015-01-01', '2024-03-08')).rejects.toThrow('more than 999 runs');
});
