import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseExportAllLine } from '../../../cli/translate/export-all-line';
import { parseRollbackLine } from '../../../cli/translate/transfer-line';
import { parseExportAllJob } from '../../../job/export-all-job';
import { memberJob } from '../../../job/export-all-steps';
import { expandRunDate } from '../../../job/run-date';
import { groupByAncestors, inClaimOrder } from '../../../transfer/export/table-set';
import { isMemberJob } from '../../../workers/command/create-worker';

const DB = 'jdbc:mysql://db/shop';
const parse = (flags: string) =>
  parseExportAllLine(`--connect ${DB} --warehouse-dir file:///w ${flags}`.split(' ')).job;

test('a line becomes a job, and a job one export for each table', () => {
  expect(parse('--tables line,h* --exclude-tables hat --replace --keep-previous --header -m 2')).toEqual({
    source: { dir: 'file:///w', tables: ['line', 'h*'], exclude: ['hat'] },
    destination: { database: DB, mode: 'replace', keepPrevious: true },
    format: { header: true },
    parallelism: 2,
  });
  expect(parse('--max-bad-rows 5 --bad-rows-dir file:///bad').badRows).toEqual({ max: 5, dir: 'file:///bad' });
  const dated = { source: { dir: '/w/{{date}}/' }, destination: { database: 'shop' }, runDate: '2024-03-05' };
  expect(memberJob(expandRunDate(parseExportAllJob(dated), 0), { table: 'head' })).toMatchObject({
    source: { dir: '/w/2024-03-05/head' },
    destination: { table: 'head', mode: 'insert' },
  });
});

test.each([
  ['--replace --upsert', '--replace cannot be combined with --upsert'],
  ['--keep-previous', '--keep-previous needs --replace'],
  ['--update-key id', 'Give --upsert'],
  ['--columns a', 'export it by itself'],
  ['--commit-every 5', 'one transaction'],
  ['--tables ,', '--tables is empty'],
  ['--use-jdbc', 'JDBC driver'],
])('%s is refused', (flags, message) => {
  expect(() => parse(flags)).toThrow(message);
});

test('a rollback takes one table or several', () => {
  const roll = (flags: string) => parseRollbackLine(`--connect ${DB} ${flags}`.split(' ')).job;
  expect(roll('--tables head,line')).toMatchObject({ tables: ['head', 'line'] });
  expect(() => roll('--table head --tables line')).toThrow('cannot be combined');
});

test("a command's worker serves only the exports of the command's own tables", () => {
  const job = parse('--tables h*,.* --exclude-tables hat');
  const of = (table: string, key?: string[]) => memberJob(parseExportAllJob(job), { table, key });
  const head = of('head');
  expect(isMemberJob(job, head)).toBe(true);
  const others = [
    of('hat'),
    of('line'),
    of('head', ['id']),
    { ...head, source: { dir: 'file:///elsewhere/head' } },
    { ...head, destination: { ...head.destination, mode: 'replace' } },
    { source: { dir: 'file:///w/..' }, destination: { ...head.destination, table: '..' } },
  ];
  expect(others.filter((other) => isMemberJob(job, other))).toEqual([]);
  expect(() => of('h[1]')).toThrow('would be read as a glob');
});

test('tables are claimed in one order, whatever their case', () => {
  expect(inClaimOrder(['b', 'C', 'a', 'b'])).toEqual(['a', 'b', 'C']);
  expect(() => inClaimOrder(['a', 'b', 'A'])).toThrow('differ only in case');
});

test('every table comes once, and no earlier than its parents', () => {
  const graph = fc.array(fc.array(fc.nat(5), { maxLength: 2 }), { minLength: 6, maxLength: 6 });
  const property = fc.property(graph, (parents) => {
    const groups = groupByAncestors(new Map(parents.entries()));
    const place = (table: number) => groups.findIndex((group) => group.includes(table));
    expect(groups.flat().sort()).toEqual([0, 1, 2, 3, 4, 5]);
    expect(parents.every((own, table) => own.every((parent) => place(parent) <= place(table)))).toBe(true);
  });
  fc.assert(property);
  const cycle = new Map(Object.entries({ alarm: ['staff'], shop: ['staff'], staff: ['shop', 'staff'], city: [] }));
  expect(groupByAncestors(cycle)).toEqual([['city'], ['shop', 'staff'], ['alarm']]);
});
