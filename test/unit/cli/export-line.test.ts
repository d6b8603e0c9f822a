import { expect, test } from 'vitest';
import { z } from 'zod';
import { toolHelp } from '../../../cli/output/help';
import { type ExportLine, nameExportFlags, parseExportLine } from '../../../cli/translate/export-line';
import { mentionField } from '../../../job/errors';
import { exportJobSchema } from '../../../job/export-job';
import { DB } from './lines';

const parse = (flags: string) =>
  parseExportLine(['--connect', DB, '--export-dir', 'file:///in/part-*', ...flags.split(' ')]) as ExportLine;

test('a plain line gives the smallest job, and keeps the password out of it', () => {
  const { job, login } = parse('--table t --username etl --password secret');
  expect(job).toEqual({ source: { dir: 'file:///in/part-*' }, destination: { database: DB, table: 't' } });
  expect(login.password).toEqual({ kind: 'text', text: 'secret' });
});

test.each([
  ['--table t --update-key a,`b`', { table: 't', mode: 'update', key: ['a', 'b'] }],
  ['--table t --round', { table: 't', round: true }],
  ['--table t --update-key a --update-mode allowinsert', { table: 't', mode: 'upsert', key: ['a'] }],
  ['--table t --replace --no-swap', { table: 't', mode: 'replace', noSwap: true }],
  ['--table t --commit-every 500', { table: 't', commitEvery: 500 }],
  ['--table t --replace --keep-previous', { table: 't', mode: 'replace', keepPrevious: true }],
  [
    '--table t --replace-where d=1 --allow-empty',
    { table: 't', mode: 'replace-where', where: 'd=1', allowEmpty: true },
  ],
  ['--call p --columns b,a', { procedure: 'p', mode: 'call', columns: ['b', 'a'] }],
  ['--table t --staging-table s --clear-staging-table', { table: 't', stagingTable: 's', clearStagingTable: true }],
  ['--table t --time-zone +08:00', { table: 't', timeZone: '+08:00' }],
])('%s', (flags, destination) => {
  expect(parse(flags).job.destination).toEqual({ database: DB, ...destination });
});

test.each([
  ['--fields-terminated-by \\t', { delimiters: { field: '\t' } }],
  ['--fields-terminated-by \\t --input-fields-terminated-by \\001', { delimiters: { field: '\x01' } }],
  ['--escaped-by \\ --input-escaped-by \\0', { delimiters: { escape: '\\' } }],
  ['--mysql-delimiters --input-lines-terminated-by ;', { delimiters: { record: ';', enclosure: "'", escape: '\\' } }],
  ['--enclosed-by " --input-optionally-enclosed-by \'', { delimiters: { enclosure: "'" } }],
  ['--input-optionally-enclosed-by \' --input-enclosed-by "', { delimiters: { enclosure: '"', encloseAll: true } }],
  ['--input-null-string \\\\N --input-null-non-string \\N', { nullText: '\\N', nullOther: '\\N' }],
  ['--null-string \\\\N --null-non-string -1', { doubtfulNullText: '\\N', doubtfulNullOther: '-1' }],
  ['--null-string x --input-null-string y', { nullText: 'y' }],
  ['--dialect spark --input-fields-terminated-by ;', { dialect: 'spark', delimiters: { field: ';' } }],
  ['--dialect mysql --direct --input-lines-terminated-by \\r\\n', { dialect: 'mysql', delimiters: { record: '\r\n' } }],
  ['--header --encoding gbk', { header: true, encoding: 'gbk' }],
  ['--direct --fields-terminated-by |', { delimiters: { field: '|' }, spelling: 'mysqldump' }],
])('%s', (flags, format) => {
  const { job, warnings } = parse(`--table t ${flags}`);
  expect(job.format).toEqual(format);
  expect(warnings).toEqual([]);
});

test.each([
  ['--update-mode allowinsert', undefined, 'ignored without --update-key'],
  ['--direct --input-fields-terminated-by |', { spelling: 'mysqldump' }, 'Use --fields-terminated-by'],
  ['--direct --update-key a --input-escaped-by \\', { delimiters: { escape: '\\' } }, 'ignored beside --update-key'],
  ['-- --default-character-set=latin1', undefined, 'after "--" are ignored'],
])('%s earns a warning', (flags, format, warning) => {
  const { job, warnings } = parse(`--table t ${flags}`);
  expect(job.format).toEqual(format);
  expect(warnings).toEqual([expect.stringContaining(warning)]);
});

test('flags with no effect on the data change nothing', () => {
  const idle =
    '--batch --map-column-java a=String -D sqoop.export.records.per.statement=1 -D mapred.output.compress=true';
  expect(parse(`--table t ${idle}`)).toMatchObject({ job: parse('--table t').job, warnings: [] });
});

test.each([
  ['-m 1', '--table or --call is required'],
  ['--table t --dialect excel', '--dialect must be spark, hive, mysql or postgres'],
  ['--table t --call p', '--call cannot be combined with --table'],
  ['--call p --update-key a', '--call cannot be combined with --update-key'],
  ['--call p --staging-table s', '--call cannot be combined with --staging-table'],
  ['--table t --replace --update-key a', '--update-key cannot be combined with --replace'],
  ['--table t --replace --replace-where 1', '--replace cannot be combined with --replace-where'],
  ['--table t --replace-where=', '--replace-where must not be empty'],
  ['--table t --update-key=,', '--update-key'],
  ['--table t --update-mode upsert', 'updateonly or allowinsert'],
  ['--table t --allow-empty', '--allow-empty needs --replace or --replace-where'],
  ['--table t --no-swap', '--no-swap needs --replace'],
  ['--table t --replace --no-swap --keep-previous', '--no-swap rules out --keep-previous'],
  ['--table t --commit-every 0', '--commit-every'],
  ['--table t --replace --commit-every 5', '--commit-every cannot go with --replace,'],
  ['--table t --replace-where 1 --commit-every 5', '--commit-every cannot go with --replace-where,'],
  ['--table t --staging-table s --commit-every 5', '--commit-every cannot go with --staging-table'],
  ['--table t --replace-where 1 --keep-previous', '--keep-previous needs --replace'],
  ['--table t --clear-staging-table', 'needs --staging-table'],
  ['--table t --staging-table T', '--staging-table must differ from --table'],
  ['--table t --hcatalog-table h', '--hcatalog-table cannot be combined with --export-dir'],
  ['--table t --validate --validator my.Own', '--validator cannot be used'],
  ['--table t --where 1', 'Unknown flag --where'],
])('%s is refused', (flags, message) => {
  expect(() => parse(flags)).toThrow(message);
});

test('every field of a job has a flag, and with --direct it is one that is read', () => {
  type Schema = { properties?: Record<string, Schema> };
  const fields = ({ properties }: Schema, path: string[]): string[] =>
    properties ? Object.entries(properties).flatMap(([key, each]) => fields(each, [...path, key])) : [path.join('.')];
  const all = fields(z.toJSONSchema(exportJobSchema, { io: 'input' }) as Schema, []);
  const name = (field: string, flags = '') => nameExportFlags(mentionField(field), parse(`--table t ${flags}`).job);
  expect(all.filter((field) => !name(field).startsWith('--'))).toEqual(['destination.mode', 'format.type']);
  expect(name('format.delimiters.field')).toBe('--input-fields-terminated-by');
  expect(name('format.delimiters.field', '--direct')).toBe('--fields-terminated-by');
  expect(name('format.nullOther', '--direct')).toBe('--input-null-non-string');
});

test.each(['export', 'rollback'] as const)('the help of %s fits 100 columns', (tool) => {
  expect(toolHelp(tool)).toContain('--table <name>');
  expect(toolHelp(tool)).not.toMatch(/.{101}/);
});
