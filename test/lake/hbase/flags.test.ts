import { expect, test } from 'vitest';
import { parseExportLine } from '../../../cli/translate/export-line';
import { parseImportLine } from '../../../cli/translate/import-line';

const words = (flags: string) => `--connect jdbc:mysql://db/shop --table item ${flags}`.split(' ');
const TABLE = '--hbase-table shop:item --column-family d';

test('the flags become a job that holds no address, and those for files are ignored aloud', () => {
  const line = parseImportLine(
    words(
      `${TABLE} -D sqoop.hbase.add.row.key=true --hbase-row-key a,b --hbase-create-table --hbase-bulkload --hbase-url http://etl@gateway:8080 --target-dir /x --null-string N`,
    ),
  );
  expect(line).toMatchObject({
    hbase: { url: 'http://etl@gateway:8080' },
    warnings: [expect.stringMatching(/^--target-dir is ignored/), expect.stringMatching(/^--null-string is ignored/)],
  });
  expect(line).toHaveProperty('job', {
    source: { database: 'jdbc:mysql://db/shop', table: 'item' },
    destination: { hbase: { table: 'shop:item', family: 'd', rowKey: ['a', 'b'], create: true, keyCells: true } },
  });
});

test.for([
  ['--hbase-table t', '--hbase-table needs --column-family'],
  ['--column-family d', '--column-family needs --hbase-table'],
  ['--hbase-bulkload', '--hbase-bulkload needs --hbase-table'],
  ['--hbase-table ../t --column-family d', '--hbase-table must be an HBase name'],
  ['--hbase-table t --column-family d:q', '--column-family must be the name of one column family'],
  [`${TABLE} --as-parquetfile`, 'cannot be combined with --as-parquetfile'],
  [`${TABLE} --hive-import`, 'cannot be combined with --hive-import'],
  [`${TABLE} -D sqoop.hbase.insert.put.transformer.class=a.B`, 'transformer.class is not supported'],
  [`${TABLE} --hbase-url http://etl:hunter2@gateway`, /^(?!.*hunter2)--hbase-url must not hold a password/],
  [`${TABLE} --hbase-url etl:hunter2@gateway`, /^(?!.*hunter2).*must look like http/],
] as const)('an import refuses %s', ([flags, message]) => {
  expect(() => parseImportLine(words(flags))).toThrow(message);
});

test('an export has one source', () => {
  expect(() => parseExportLine(words(`${TABLE} --export-dir /x`))).toThrow('cannot be combined with --export-dir');
});
