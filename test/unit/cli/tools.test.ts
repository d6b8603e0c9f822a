import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type ImportAllLine, parseImportAllLine } from '../../../cli/translate/import-line';
import { parseImportAllJob } from '../../../job/import-all-job';
import { tableJob } from '../../../job/import-all-steps';
import { parseImportJob } from '../../../job/import-job';
import { chooseTables } from '../../../transfer/choose-tables';
import { isChildJob } from '../../../workers/command/create-worker';
import { divideBudget } from '../../../workflows/import/import-all-workflow';
import { DB, parse } from './lines';

const parseAll = (flags: string) => parseImportAllLine(`--connect ${DB} ${flags}`.split(' ')) as ImportAllLine;

test.each([
  '--warehouse-dir file:///w/ -m 2 --delete-target-dir -z --null-string \\\\N --fields-terminated-by "',
  '--warehouse-dir /w/{{date}} --as-parquetfile --validate --relaxed-isolation --split-per-map 2 -Ddfs.replication=2',
  '--hive-import --hive-database dw --hive-overwrite --hive-partition-key dt --hive-partition-value 1',
  '--warehouse-dir /w --incremental log --soft-delete gone --full-refresh',
  '--warehouse-dir /w --consistent',
  '--direct -- --single-transaction',
])('a table of import-all-tables %s gets the job that import gives it', (flags) => {
  const child = tableJob(parseImportAllJob(parseAll(flags).job), 'item');
  expect(parseImportJob(child)).toEqual(parseImportJob(parse(`--table item ${flags}`).job));
});

test('--consistent changes nothing in a mirror of all tables', () => {
  const jobOf = (more: string) => parseImportAllJob(parseAll(`--warehouse-dir /w --incremental log${more}`).job);
  expect(jobOf(' --consistent')).toEqual(jobOf(''));
});

test.each([
  ['--target-dir /d', '--warehouse-dir'],
  ['--warehouse-dir=', '--warehouse-dir is empty'],
  ['--warehouse-dir /w/{{date-1x}}', '--warehouse-dir holds'],
  ['--hive-import --hive-table t', '--hive-table cannot be used'],
  ['--hive-import --delete-target-dir', '--hive-overwrite'],
  ['--tables=,', '--tables is empty'],
  ['--split-by id', '--split-by cannot be used'],
  ['--incremental append', '--incremental must be log'],
  ['--incremental log --warehouse-dir /w/{{date}}', '--warehouse-dir cannot hold a run date'],
  ['--incremental log --delete-target-dir', 'cannot be combined'],
  ['--soft-delete gone', '--soft-delete needs --incremental log'],
  ['--full-refresh', '--full-refresh needs --incremental'],
])('import-all-tables %s is refused', (flags, message) => {
  expect(() => parseAll(flags)).toThrow(message);
});

test.each([
  ['--tables a,b*', 'a b1 b2 b[1]', ''],
  ['--tables * --exclude-tables b?,?', 'ab b[1] c* cd', ''],
  ['--tables b[12],B*,_decant_*,a. --exclude-tables b[^1],_decant_ledger,z*', 'b1', 'B* _decant_* a. z*'],
  ['--exclude-tables b[1],c*', 'a ab b1 b2 cd', ''],
  ['--tables b[1],c*', 'b[1] c*', ''],
  ['--tables b\\[*', 'b[1]', ''],
])('import-all-tables %s takes %s', (flags, taken, unknown) => {
  const names = ['a', 'ab', 'b1', 'b2', 'b[1]', 'c*', 'cd', '_decant_ledger'];
  const { chosen, unmatched } = chooseTables(names, parseImportAllJob(parseAll(flags).job).source);
  expect([...chosen].join(' ')).toBe(taken);
  expect([...unmatched.tables, ...unmatched.exclude].join(' ')).toBe(unknown);
});

test("only a table's own import is a child's job", () => {
  const { job } = parseAll('--warehouse-dir file:///w --exclude-tables secret');
  const of = (table: string) => tableJob(parseImportAllJob(job), table);
  const child = of('item');
  expect(isChildJob(job, { ...child, parallelism: 1, rowsPerSecond: 5 })).toBe(true);
  expect(isChildJob(job, parseImportJob(child))).toBe(true);
  expect(isChildJob(job, tableJob(parseImportAllJob(job), 'a"b', '"a""b"'))).toBe(true);

  expect(isChildJob(job, of('secret'))).toBe(false);
  expect(isChildJob(job, tableJob(parseImportAllJob(job), 'secret', '[secret]'))).toBe(false);
  expect(isChildJob(job, of('"secret"'))).toBe(false);
  expect(isChildJob(job, { ...child, destination: { dir: 'file:///elsewhere/item' } })).toBe(false);
  expect(isChildJob(job, { ...child, source: { ...child.source, where: 'id = 1' } })).toBe(false);
  expect(isChildJob(job, { source: { database: DB, table: '../x' }, destination: { dir: 'file:///w/../x' } })).toBe(
    false,
  );
  const few = parseAll('--warehouse-dir file:///w --tables it*').job;
  expect([isChildJob(few, child), isChildJob(few, of('other'))]).toEqual([true, false]);
  expect(isChildJob(child, child)).toBe(false);
});

test('shares never add up to more than the budget, and leave no wanted connection idle', () => {
  const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
  const wanted = fc.array(fc.integer({ min: 1, max: 8 }), { maxLength: 8 });
  const limits = fc.record({ parallelism: fc.nat(16), rowsPerSecond: fc.nat(1000) });
  const property = fc.property(wanted, limits, fc.boolean(), (connections, budget, areMoreWaiting) => {
    const shares = divideBudget(connections, budget, areMoreWaiting);
    expect(sum(shares.map((each) => each.parallelism))).toBe(Math.min(budget.parallelism, sum(connections)));
    expect(sum(shares.map((each) => each.rowsPerSecond))).toBeLessThanOrEqual(budget.rowsPerSecond + 1e-9);
    // Zero would lift the limit.
    for (const each of shares) expect(each.rowsPerSecond > 0).toBe(each.parallelism > 0 && budget.rowsPerSecond > 0);
  });
  fc.assert(property, { seed: 7 });
});
