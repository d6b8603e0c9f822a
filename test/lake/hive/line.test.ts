import { expect, test } from 'vitest';
import { withoutSecrets } from '../../../cli/translate/job-flags';
import { DB, parse, refusal } from '../../unit/cli/lines';

test.each([
  ['--hive-import --target-dir /x', { hive: { table: 't', byPosition: true } }],
  [
    '--hive-import --hive-table ods.a --hive-overwrite --delete-target-dir --warehouse-dir hdfs://nn/w',
    { ifExists: 'replace', hive: { database: 'ods', table: 'a', byPosition: true, clearDir: 'hdfs://nn/w/t' } },
  ],
  [
    '--hive-import --create-hive-table --external-table-dir hdfs://nn/e --map-column-hive a=DECIMAL(10,2),b=decimal(5%2C1)',
    {
      dir: 'hdfs://nn/e',
      ifExists: 'fail',
      hive: { table: 't', byPosition: true, columnTypes: { a: 'DECIMAL(10,2)', b: 'decimal(5,1)' } },
    },
  ],
  [
    '--hive-import --hive-partition-key k --hive-partition-value a,b --hs2-url jdbc:hive2://h/ods;password=secret',
    { hive: { database: 'ods', table: 't', byPosition: true, partition: { k: 'a,b' } } },
  ],
  [
    '--hcatalog-table a --hcatalog-partition-keys y,m,d --hcatalog-partition-values 2024,03',
    { hive: { table: 'a', create: 'never', partition: { y: '2024', m: '03' }, partitionBy: ['d'] } },
  ],
  ['--hcatalog-table a --drop-and-create-hcatalog-table', { hive: { table: 'a', create: 'afresh' } }],
])('%s', (flags, destination) => {
  expect(parse(`--table t ${flags}`).job.destination).toEqual(destination);
});

test.each([
  ['--hive-import --hcatalog-table a', 'cannot be combined'],
  ['--hive-import --as-avrodatafile', 'cannot be avro'],
  ['--hive-import --hive-table a.b --hive-database c', 'the same database'],
  ['--hive-import --hive-partition-value v', 'more values than'],
  ['--hive-import --map-column-hive a=int)--', '--map-column-hive must be a Hive type'],
  ['--hive-import --hive-overwrite --incremental append --check-column id', "the table's history"],
  ['--hive-import --hs2-url jdbc:hive2://h/;twoWay=true', '--hs2-url has a value of twoWay'],
  ['--hive-import --hs2-url jdbc:hive2://h/;principal=hive', "--hs2-url needs the server's principal"],
  ['--hive-import --hive-table a/', '--hive-table cannot be a/'],
  ['--external-table-dir /e', 'needs --hive-import'],
])('%s is refused', (flags, message) => {
  expect(refusal(`--table t ${flags}`)).toContain(message);
});

test("a saved job keeps no password of Hive's", () => {
  const saved = withoutSecrets({ connect: [DB], 'hs2-url': ['jdbc:hive2://h/;password=secret;user=u'] });
  expect(saved['hs2-url']).toEqual(['jdbc:hive2://h/;user=u']);
});
