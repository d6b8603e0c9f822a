import { expect, test } from 'vitest';
import { type ExportLine, parseExportLine } from '../../../cli/translate/export-line';

const parse = (flags: string) =>
  parseExportLine(`--connect jdbc:mysql://db/shop --table t ${flags}`.split(' ')) as ExportLine;

test.each([
  ['--hcatalog-table s --input-fields-terminated-by \\t --input-null-string \\\\N', { table: 's' }],
  [
    '--hive-table ads.s --hive-partition-key dt --hive-partition-value a,b',
    { database: 'ads', table: 's', partition: { dt: 'a,b' } },
  ],
  [
    '--hcatalog-database ads --hcatalog-table s --hcatalog-partition-keys y,m --hcatalog-partition-values 2024,03',
    { database: 'ads', table: 's', partition: { y: '2024', m: '03' } },
  ],
  ['--hcatalog-table s --hive-partition-key dt --hive-partition-value 1', { table: 's', partition: { dt: '1' } }],
])('reads %s', (flags, hive) => {
  expect(parse(flags).job).toEqual({ source: { hive }, destination: { database: 'jdbc:mysql://db/shop', table: 't' } });
});

test.each([
  ['--hcatalog-table s --export-dir /x', '--hcatalog-table cannot be combined with --export-dir'],
  ['--hcatalog-table s --hcatalog-partition-keys y,m --hcatalog-partition-values 2024', 'key m has no value'],
  ['--hive-table s --hive-partition-value 1', 'more values than'],
  ['--hive-table s --hcatalog-database ads', '--hcatalog-database needs --hcatalog-table'],
  ['--hive-table s --hive-partition-key dt --hive-partition-value {{date-1}}', 'not a run date'],
])('refuses %s', (flags, message) => {
  expect(() => parse(flags)).toThrow(message);
});
