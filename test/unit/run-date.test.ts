import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type ExportLine, parseExportLine } from '../../cli/translate/export-line';
import { withRunDate } from '../../cli/translate/shared-flags';
import { parseEvalLine } from '../../cli/translate/transfer-line';
import { parseExportJob } from '../../job/export-job';
import { parseImportAllJob } from '../../job/import-all-job';
import { type ImportJob, parseImportJob } from '../../job/import-job';
import { parseMergeJob } from '../../job/merge-job';
import { expandRunDate } from '../../job/run-date';
import { DB, parse, refusal } from './cli/lines';

const NOMINAL = Date.parse('2024-03-31T22:05:09Z');

const jobWith = (where: string, more: Partial<ImportJob> = {}) =>
  parseImportJob({ source: { database: 'shop', table: 't', where }, destination: { dir: '/t' }, ...more });
const expand = (where: string, more?: Partial<ImportJob>, at = NOMINAL) =>
  expandRunDate(jobWith(where, more), at).source.where;

test.each([
  ['{{date}}', '2024-03-31'],
  ['{{ date - 1d : yyyyMMdd }}', '20240330'],
  ['{{date+2h:yyyy-MM-dd HH:mm:ss}}', '2024-04-01 00:05:09'],
  ["{{date-15min:yy.M.d'T'H_m_s}}", '24.3.31T21_50_9'],
  ['{{date-2w}}', '2024-03-17'],
  ['{{date-1mo}} {{date-1M}}', '2024-02-29 2024-02-29'],
  ['{{date-1y+1d:yyyy/MM/01 00:00}}', '2023/04/01 00:00'],
  [
    `j = '{"a":{"date":1}}' AND s = CONCAT('{', '{name}}') AND d = '{{date}}'`,
    `j = '{"a":{"date":1}}' AND s = CONCAT('{', '{name}}') AND d = '2024-03-31'`,
  ],
])('%s', (template, expected) => {
  expect(expand(template)).toBe(expected);
});

test.each([
  [{ runDateZone: 'Asia/Shanghai' }, '2024-04-01 06'],
  [{ runDateZone: 'Asia/Shanghai', runDate: '2020-02-29' }, '2020-02-29 00'],
  [{ runDateZone: 'Asia/Shanghai', runDate: '2020-02-29T20:00Z' }, '2020-03-01 04'],
  [{ runDate: '2020-02-29 07:00:00' }, '2020-02-29 07'],
  [{ runDate: '20200229' }, '2020-02-29 00'],
])('the date of %j', (more, expected) => {
  expect(expand('{{date:yyyy-MM-dd HH}}', more)).toBe(expected);
});

test('no day or hour is skipped when the clocks go forward', () => {
  const berlin = { runDateZone: 'Europe/Berlin' };
  expect(expand('{{date-1d}}', berlin, Date.parse('2024-04-01T00:30+02:00'))).toBe('2024-03-31');
  expect(expand('{{date-1h:HH}}', berlin, Date.parse('2024-03-31T03:00+02:00'))).toBe('01');
});

test.each([
  '{{date',
  '{{date}',
  '{{Date}}',
  '{{dates}}',
  '{{date-1}}',
  '{{date-1m}}',
  '{{date:}}',
  '{{date:YYYY-MM-dd}}',
  '{{date:yyyy-MM-DD}}',
  '{{date:yyy}}',
  '{{date:MMM}}',
  '{{date:hh}}',
  "{{date:yyyy' OR '1}}",
  '{{date:yyyy--MM}}',
  '{{date:yyyy/../MM}}',
])('refuses %s', (template) => {
  expect(refusal(['--table', 't', '--where', template])).toContain(
    `--where holds ${template}, which is not a run date`,
  );
});

test.each([
  ['--run-date 2023-02-29', '--run-date must be a date'],
  ['--run-date 2024', '--run-date must be a date'],
  ['--run-date-zone Mars/Olympus', '--run-date-zone must be a time zone'],
])('refuses %s', (flags, message) => {
  expect(refusal(`--table t ${flags}`)).toContain(message);
});

test('a pattern that is accepted gives only digits and single separators', () => {
  const piece = fc.constantFrom('yyyy', 'MM', 'd', 'H', 's', '0', '-', '/', '.', ' ', "'T'", "'", ';', '\\', '*');
  let accepted = 0;
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 5 }), (pieces) => {
      let text: string | undefined;
      try {
        text = expand(`{{date:${pieces.join('')}}}`);
      } catch (error) {
        return String(error).includes('is not a run date');
      }
      accepted++;
      return /^\d+([-/. T]\d+)*$/.test(text ?? '');
    }),
    { seed: 5, numRuns: 500 },
  );
  expect(accepted).toBeGreaterThan(50);
});

test('every date of an incremental job shares one cursor, and expanding again changes nothing', () => {
  const incremental = { mode: 'append', column: 'id' } as const;
  const job = jobWith("d = '{{date}}'", { incremental, destination: { dir: '/ods/t/dt={{date:yyyy/MM}}/new/' } });
  const [march, may] = [expandRunDate(job, NOMINAL), expandRunDate(job, Date.parse('2024-05-01'))];
  expect([march.destination.dir, may.destination.dir]).toEqual(['/ods/t/dt=2024/03/new/', '/ods/t/dt=2024/05/new/']);
  expect(march.incremental).toEqual(may.incremental);
  expect(march.incremental?.journalDir).toBe('/ods/t/dt={{date%3Ayyyy%2FMM}}%2Fnew');
  expect(expandRunDate(parseImportJob(march), 0)).toEqual(march);

  const other = expandRunDate(jobWith("e = '{{date}}'", { incremental }), NOMINAL).incremental;
  expect(other?.journalDir).toBeUndefined();
  expect(other?.name).not.toBe(march.incremental?.name);
  const named = { ...job, incremental: { ...incremental, name: 'n', journalDir: '/j' } };
  expect(expandRunDate(named, NOMINAL).incremental).toEqual(named.incremental);
});

test('a printed job keeps its templates, on HDFS too, unless it has a date', () => {
  const line = '--table log_{{date:yyyyMM}} --warehouse-dir hdfs://nn/ods/./{{date:yyyy/MM}} --print-job';
  expect(withRunDate(parse(line)).job.destination.dir).toBe('hdfs://nn/ods/{{date:yyyy/MM}}/log_{{date:yyyyMM}}');
  expect(withRunDate(parse(`${line} --run-date 2024-03-05`)).job).toMatchObject({
    source: { table: 'log_202403' },
    destination: { dir: 'hdfs://nn/ods/2024/03/log_202403' },
  });
});

test("an export's directory, table and slice are dated", () => {
  const flags = [
    '--table',
    't{{date:yyyy}}',
    '--export-dir',
    'hdfs://nn/{{date:MM}}/*',
    '--replace-where',
    "d = '{{date-1d}}'",
  ];
  const line = parseExportLine(['--connect', DB, ...flags, '--run-date', '2024-03-01']) as ExportLine;
  expect(withRunDate(line).job).toMatchObject({
    source: { dir: 'hdfs://nn/03/*' },
    destination: { table: 't2024', where: "d = '2024-02-29'" },
  });
});

test('the second spelling gives the same job and the same cursor', () => {
  const flags = (template: string) => [
    ...['--table', `t_${template}`, '--target-dir', `hdfs://nn/ods/${template}`, '--where', `d = '${template}'`],
    ...['--incremental', 'append', '--check-column', 'id', '--run-date', '2024-03-01'],
  ];
  const { job } = withRunDate(parse(flags('@{ date-1d:yyyy/MM.dd}')));
  expect(job.destination.dir).toBe('hdfs://nn/ods/2024/02.29');
  expect(job).toEqual(withRunDate(parse(flags('{{ date-1d:yyyy/MM.dd}}'))).job);
  expect(expand(`j = '{"d":"@{date}"}' AND a = '{{1,2}}' AND b @> '{date}'`)).toBe(
    `j = '{"d":"2024-03-31"}' AND a = '{{1,2}}' AND b @> '{date}'`,
  );
  expect(() => expand('@{date-1}')).toThrow('is not a run date');
});

test.each([
  ['--target-dir', ['--table', 't', '--target-dir', '/ods/{{date}}/{{ macros.ds_add(ds, -1) }}']],
  ['--target-dir', ['--table', 't', '--target-dir', '/ods/@{ds}']],
  ['--target-dir', ['--table', 't', '--target-dir', '/ods/{{ ds }']],
  ['--target-dir', ['--table', 't', '--target-dir', '/ods/@{add(ds, 1)}']],
  ['--table', ['--table', 't_{{ds_nodash}}']],
  ['--where', ['--table', 't', '--where', "day = '{{ ds }}'"]],
  ['--where', ['--table', 't', '--where', "day = '@{day-1d}'"]],
  ['--where', ['--table', 't', '--where', "day > '{{date}}' AND day < '{{macros.ds_add(ds, -1)}}'"]],
  ['--query', ['--target-dir', '/t', '-m', '1', '--query', "SELECT '{{ (a - b) | ds }}' WHERE $CONDITIONS"]],
  ['--hive-', ['--table', 't', '--hive-import', '--hive-partition-key', 'd', '--hive-partition-value', '{{ ds }}']],
  ['--iceberg-table', ['--table', 't', '--iceberg-table', 'ods.{{ name }}']],
])('a template that nothing fills in is refused in %s: %j', (flag, line) => {
  expect(refusal(line)).toMatch(new RegExp(`${flag}.* holds .*, which nothing has filled in`));
});

test('so it is in the other jobs, while a glob is no template', () => {
  const merge = { source: { newer: '/a', older: '/b', key: ['id'] }, destination: { dir: '/{{date}}' } };
  expect(() => parseMergeJob(merge)).toThrow('`destination.dir` holds {{date}}, which nothing has filled in');
  const all = { source: { database: 'shop', tables: ['{{ t }}'] }, destination: { dir: '/ods' } };
  expect(() => parseImportAllJob(all)).toThrow('`source.tables` holds {{ t }}');
  const exporting = (dir: string) => parseExportJob({ source: { dir }, destination: { database: 'shop', table: 't' } });
  expect(() => exporting('/ads/{{ ds }}')).toThrow('`source.dir` holds {{ ds }}');
  for (const glob of ['/ads/{{a,b},{c,d}}', '/ads/x@{a,b}']) expect(exporting(glob).source.dir).toBe(glob);
  const evaluating = (sql: string) => () => parseEvalLine(['--connect', DB, '-e', sql]);
  expect(evaluating("DELETE FROM t WHERE day < '{{ ds }}'")).toThrow('--query holds {{ ds }}');
  expect(evaluating("DELETE FROM t WHERE day = '@{date-1d}'")).toThrow('It takes no run date');
});

test.each(['{{1,2}}', '{{a,b}}', '{{a},{b}}', '{{"a"}}', '{{-1}}', '{"a":{"b":null}}', '^a@{2}'])(
  'SQL may hold %s',
  (text) => expect(expand(`a = '${text}'`)).toBe(`a = '${text}'`),
);
