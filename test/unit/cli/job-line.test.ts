import { describe, expect, test } from 'vitest';
import { defineJob, policiesFor, readTrigger } from '../../../cli/saved-jobs/define-job';
import { type JobLine, parseJobLine } from '../../../cli/saved-jobs/job-line';
import type { SavedJob } from '../../../cli/saved-jobs/job-store';
import { lineForRun } from '../../../cli/saved-jobs/line-for-run';
import { DB, fileWith, type Line } from './lines';

const words = (line: Line) => (typeof line === 'string' ? line.split(' ').filter(Boolean) : line);
const read = (line: Line) => parseJobLine(words(line)) as JobLine;
const define = (flags: Line, url = DB) =>
  defineJob(read(['--create', 'n', '--', 'import', '--connect', url, ...words(flags)]));

function exec(savedFlags: Line, args: Line) {
  const { job, flags } = JSON.parse(JSON.stringify(define(savedFlags)));
  const saved = {
    name: 'n',
    tool: 'import',
    job,
    memo: { version: 1, flags },
    schedule: { action: { workflowId: 'job-n-000000' } },
  };
  return lineForRun(saved as SavedJob, words(args));
}

test('--mask and --exclude-columns add up, on a line and over the saved ones, and are never ignored', () => {
  const saved = '--table t --mask a=hmac --mask b=hmac --exclude-columns x --exclude-columns y';
  expect(exec(saved, '--mask c=hmac --exclude-columns z').job.source).toMatchObject({
    mask: { a: 'hmac', b: 'hmac', c: 'hmac' },
    excludeColumns: ['x', 'y', 'z'],
  });
  expect(() => define('--table t -- --mask a=hmac')).toThrow('--mask has no effect after "--"');
});

const INCREMENTAL = '--table t --incremental append --check-column id --last-value 5';

test.each([
  [
    '-create n --every 1h -- import --table t',
    { action: 'create', tool: 'import', args: ['--table', 't'], trigger: { every: '1h' } },
  ],
  ['-Da=b --create=n -- import --every 1h -m 1', { args: ['-Da=b', '-m', '1'], trigger: { every: '1h' } }],
  [
    '--exec n --meta-connect jdbc:hsqldb:x -- -m 1',
    { args: ['-m', '1'], warnings: [expect.stringContaining('ignored')] },
  ],
  ['n --set-last-value -5', { action: 'set-last-value', lastValue: '-5' }],
  ['--show n --set-last-value 5', { action: 'show', lastValue: '5' }],
  ['--backfill a b n', { action: 'backfill', range: ['a', 'b'] }],
  ['--exec n --backfill a b --task-queue q', { action: 'backfill', args: ['--task-queue', 'q'] }],
])('reads job %s', (line, expected) => {
  expect(read(line)).toMatchObject({ name: 'n', ...expected });
});

test.each([
  ['', 'Give --create'],
  ['--exec', '--exec needs a value'],
  ['--show a --delete a', 'cannot be combined'],
  ['--delete a --dry-run', 'takes no other arguments'],
  ['--delete a --username u --table t', 'takes no other arguments'],
  ['--show a --username u', 'takes no other arguments'],
  ['--exec a -- --every 1h', 'only with --create'],
  ['--set-last-value 5', 'Name the job'],
  ['a --backfill 2024-03-05', 'two dates'],
  ["--show a'b", 'no quote'],
  ['--create n -- eval --query x', 'cannot save eval'],
  ['--create n -- steps', 'Write them in a file'],
  ['--apply f --task-queue q', 'only beside --config'],
  ['--list --prune', 'takes no other arguments'],
  ['--create n --import --table t', 'with the space'],
])('refuses job %s', (line, message) => {
  expect(() => defineJob(read(line))).toThrow(message);
});

test.each([
  ['--every 0', 'at least 1s'],
  ['--every soon', '--every needs a duration'],
  ['--cron daily', 'not a cron expression'],
  ['--cron @daily --every 1h', 'cannot be combined'],
  ['--every 1h --schedule-time-zone Mars/Olympus', 'must be a time zone'],
  ['--every 1h --run-date 2024-03-05', 'the same date'],
  ['--dry-run', 'cannot be saved'],
])('refuses to save %s', (flags, message) => {
  expect(() => define(`--table t ${flags}`)).toThrow(message);
});

test('a day and a weekday mean either, as in cron', () => {
  expect(readTrigger({ cron: '0 2 1 * MON' }).spec.cronExpressions).toEqual(['0 2 * * MON', '0 2 1 * *']);
});

test.each([
  ['--table t', 'BUFFER_ONE'],
  [INCREMENTAL, 'BUFFER_ONE'],
  [`${INCREMENTAL} --target-dir /t/{{date}}`, 'BUFFER_ONE'],
  [`${INCREMENTAL} --where d='{{date}}'`, 'BUFFER_ALL'],
  ['--table t --target-dir /t/{{date}}', 'BUFFER_ALL'],
])('late runs of %s are kept by %s', (flags, overlap) => {
  expect(policiesFor(define(flags).job)?.overlap).toBe(overlap);
});

describe('a password', () => {
  test.each([
    ['--username u --password hunter2', DB],
    ['', 'jdbc:mysql://u:hunter2@db/shop'],
    ['', `${DB}?user=u&password=hunter2&trustCertificateKeyStorePassword=hunter2`],
    ['--username u --password hunter2 -D fs.s3a.secret.key=hunter2 -D other=hunter2 -- --password=hunter2', DB],
  ])('is dropped from %s %s', (flags, url) => {
    const definition = define(`--table t ${flags}`, url);
    expect(JSON.stringify(definition)).not.toContain('hunter2');
    expect(definition.flags).toMatchObject({ username: ['u'], P: [''] });
    expect(definition.warnings.join()).toContain('The password is not saved');
  });

  test('is asked for, unless the run gives one', () => {
    const saved = '--table t --password old';
    expect(exec(saved, '').login.password).toEqual({ kind: 'prompt' });
    expect(exec(saved, '--password new').login.password).toEqual({ kind: 'text', text: 'new' });
    expect(exec(saved, `--connect ${DB}?password=new`).login.password).toEqual({ kind: 'text', text: 'new' });
  });

  test('is saved by reference', () => {
    const path = fileWith('hunter2');
    expect(exec(`--table t --password-file ${path}`, '').login.password).toEqual({ kind: 'file', path });
  });
});

describe("a run's own flags", () => {
  test('replace the saved ones, and leave the rest', () => {
    const saved = [
      '--table',
      't',
      '--where',
      '""a" = "b""',
      '--null-string',
      '',
      '-m',
      '2',
      '--append',
      '-Ddfs.replication=2',
    ];
    const before = exec(saved, '').job;
    expect(before).toEqual(define(saved).job);
    expect(exec(saved, '-m 8 --delete-target-dir').job).toEqual({
      ...before,
      parallelism: 8,
      destination: { ...before.destination, ifExists: 'replace' },
    });
  });

  test('resolve paths on the saved file system', () => {
    expect(exec('-fs hdfs://nn --table t --warehouse-dir /w', '--table u').job.destination).toEqual({
      dir: 'hdfs://nn/w/u',
    });
    expect(exec('-fs hdfs://nn --table t', '--target-dir /x').job.destination).toEqual({ dir: 'hdfs://nn/x' });
  });

  test("keep the job's cursor when they move the directory", () => {
    const saved = `${INCREMENTAL} --target-dir file:///a`;
    const cursor = { mode: 'append', column: 'id', lastValue: '5', name: 'n', oneOff: false };
    expect(exec(saved, '').job.incremental).toEqual(cursor);
    expect(exec(saved, '--target-dir file:///b').job.incremental).toEqual({ ...cursor, journalDir: 'file:///a' });
    expect(exec(saved, '--last-value 9').job.incremental).toEqual({ ...cursor, lastValue: '9', oneOff: true });
  });
});

test.each(['--hive-import --delete-target-dir', '--hcatalog-table item', '--hbase-table item --column-family d'])(
  'a job with %s is given no directory that its line does not name',
  (flags) => {
    const { job, flags: saved } = define(`--table item ${flags}`);
    expect(saved).not.toHaveProperty('warehouse-dir');
    expect(job.destination).not.toHaveProperty('hive.clearDir');
  },
);
