import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { WorkflowHandle } from '@temporalio/client';
import { expect, test } from 'vitest';
import type { Progress } from '../../../../job/control';
import { lines, useExports } from './harness';

const e = useExports();
const WAIT = { timeout: 60_000, interval: 100 };

const progress = (run: WorkflowHandle) => run.query<Progress>('progress');
const underWay = (run: WorkflowHandle) => expect.poll(async () => (await progress(run)).rows, WAIT).toBeGreaterThan(0);
const failureOf = (run: WorkflowHandle) => run.result().catch((error) => error.cause);

test('a directory, a file and a glob are read, and hidden names are not', async () => {
  const dir = e.write({
    'd=1/part-0': '1\n',
    'd=1/part-1.gz': Buffer.concat([gzipSync('2\n'), gzipSync('3\n')]),
    'd=1/_SUCCESS': '90\n',
    'd=1/.part-0.crc': '91\n',
    'd=2/part-0': '4',
    'd=3/part-0': '5\n',
    '_logs/part-0': '92\n',
  });
  const table = await e.table('n INT');
  const read = async (path: string) => {
    await e.runOn(dir + path, { table, mode: 'replace' });
    return (await e.rows(table)).join();
  };
  expect(await read('/d=1')).toBe('1,2,3');
  expect(await read('/d=2/part-0')).toBe('4');
  expect(await read('/*')).toBe('1,2,3,4,5');
  expect(await read('/{d=[^1]/part-?,d={3,4}}')).toBe('4,5');
  expect(await read('')).toBe('1,2,3,4,5');
  mkdirSync(`${dir}/old`);
  await expect(read('')).rejects.toThrow(`${dir}/* reads the directories' files too`);
  await expect(read('/e*')).rejects.toThrow('Nothing is at');
});

test("a link that leads out of the worker's stores is refused", async () => {
  const table = await e.table('s TEXT');
  const dir = e.write('a\n');
  symlinkSync(__filename, `${dir}/part-1`);
  await expect(e.runOn(dir, { table })).rejects.toThrow("outside this worker's stores");
});

test('a header maps columns by name, and a name that is no column is refused', async () => {
  const table = await e.table("id INT, s TEXT, note CHAR(4) DEFAULT 'none'");
  const format = { format: { header: true } };
  const files = { a: '\ufeffS,id\r\nPARIS,1\r\n\r\n', b: 'id,s\n2,a\0\n', c: '' };
  await e.run(files, { table, columns: ['id', 's'] }, format);
  expect(await e.rows(table)).toEqual(['1|PARIS|none', '2|a\0|none']);
  expect(await e.refusal({ a: 'id\n3\n', b: 'id,nite\n4,x\n' }, { table }, format)).toContain('nite');
});

test('many small files share splits', async () => {
  const table = await e.table('n INT PRIMARY KEY');
  const files = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`part-${n}`, `${n}\n`]));
  const run = await e.start(e.write(files), { table });
  expect(await run.result()).toMatchObject({ inserted: 300 });
  expect((await progress(run)).splits.total).toBeLessThan(6);
  expect(await e.rows(table, 'COUNT(*), SUM(n)')).toEqual(['300|44850']);
});

test.each(['staged', 'direct'])(
  'a %s export pauses inside a split, resumes, and takes a new speed limit',
  async (database) => {
    const table = await e.table('n INT');
    const run = await e.start(e.write(lines(20_000, String)), { database, table }, { rowsPerSecond: 20 });
    await underWay(run);
    await run.signal('pause');
    await expect.poll(async () => (await progress(run)).splits.running, WAIT).toBe(0);
    expect(await e.rows(table)).toEqual([]);
    await run.signal('resume');
    await underWay(run);
    await run.signal('throttle', { rowsPerSecond: 0 });
    expect(await run.result()).toMatchObject({ rows: 20_000, inserted: 20_000 });
    expect(await e.rows(table, 'COUNT(*), COUNT(DISTINCT n)')).toEqual(['20000|20000']);
  },
);

test.each(['staged', 'direct'])('a file that changes under a %s export fails it', async (database) => {
  const table = await e.table('n INT');
  const dir = e.write({ a: '0\n', b: lines(20_000, String) });
  const run = await e.start(dir, { database, table }, { rowsPerSecond: 20, parallelism: 1 });
  await expect.poll(async () => (await progress(run)).rows, WAIT).toBeGreaterThan(1);
  appendFileSync(`${dir}/a`, '1\n');
  await run.signal('throttle', { rowsPerSecond: 0 });
  expect(await failureOf(run)).toMatchObject({ type: 'SourceChanged' });
  expect(await e.rows(table)).toEqual([]);
  expect(await e.leftovers()).toEqual([]);
});

test('a second export waits for the first, and takes over once that is terminated', async () => {
  const table = await e.table('n INT', '(0)');
  const first = await e.start(e.write(lines(20_000, String)), { table, mode: 'replace' }, { rowsPerSecond: 20 });
  await underWay(first);
  const second = await e.start(e.write('7\n'), { table });
  await expect.poll(async () => String((await progress(second)).warnings), WAIT).toContain(first.workflowId);
  await first.terminate();
  await second.result();
  expect(await e.rows(table)).toEqual(['0', '7']);
  expect(await e.leftovers()).toEqual([]);
});

test('a cancel leaves the table as it was', async () => {
  const table = await e.table('n INT', '(0)');
  const dir = e.write(lines(20_000, String));
  const cancelled = await e.start(dir, { table, mode: 'replace' }, { rowsPerSecond: 20 });
  await underWay(cancelled);
  await cancelled.signal('cancel');
  expect(await failureOf(cancelled)).toMatchObject({ name: 'CancelledFailure' });
  expect(await e.rows(table)).toEqual(['0']);
  expect(await e.leftovers()).toEqual([]);
});

test.each(['staged', 'direct'])('a file that appears during a %s export fails it', async (database) => {
  const table = await e.table('n INT', '(0)');
  const dir = e.write(lines(20_000, String));
  const run = await e.start(dir, { database, table, mode: 'replace' }, { rowsPerSecond: 20 });
  await underWay(run);
  writeFileSync(`${dir}/part-1`, '-1\n');
  await run.signal('throttle', { rowsPerSecond: 0 });
  expect(await failureOf(run)).toMatchObject({ type: 'SourceChanged', message: expect.stringContaining('part-1') });
  expect(await e.rows(table)).toEqual(['0']);
});

test('an input that Hadoop is still writing is refused', async () => {
  const table = await e.table('n INT', '(0)');
  const replace = (dir: string) => e.runOn(dir, { table, mode: 'replace' });
  const job = e.write({ 'part-0': '1\n', '_temporary/0/part-1': '2\n' });
  const partitions = e.write({ 'd=1/part-0': '3\n', 'd=2/part-0': '4\n', '_temporary/0/d=2/part-1': '5\n' });
  const copy = e.write({ a: '6\n', 'b._COPYING_': '7\n' });
  for (const dir of [job, `${job}/part-*`, `${partitions}/*`, `${partitions}/*/part-*`, copy]) {
    await expect(replace(dir)).rejects.toThrow('still being written');
  }
  expect(await e.rows(table)).toEqual(['0']);

  await replace(`${partitions}/*1`);
  expect(await e.rows(table)).toEqual(['3']);
  writeFileSync(`${job}/_SUCCESS`, '');
  await replace(job);
  expect(await e.rows(table)).toEqual(['1']);
});
