import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decant } from '../../../support/decant';
import { written } from '../../../unit/formats/typed';
import { useExports } from './harness';

const x = useExports();
const parquet = async (select: string) => readFileSync((await written(select)).path);
const INSTANT = '1709978400.500';

test('an instant fills a TIMESTAMP as that instant, and a DATETIME in a given zone', async () => {
  const file = await parquet(`SELECT '2024-03-09 18:00:00.5+08'::TIMESTAMPTZ AS "at", "at" AS clock`);
  const table = await x.table('at timestamp(3) NULL, clock datetime(3)');
  const destination = { table, timeZone: '-03:00' };
  expect(await x.refusal(file, destination)).toMatch(/column clock: .*`format.epochZone`/);

  await x.run(file, { ...destination, columns: ['at'] }, { validate: true });
  await x.run(file, destination, { format: { epochZone: 'Asia/Tokyo' } });
  expect(await x.rows(table, 'unix_timestamp(at), clock')).toEqual([
    `${INSTANT}|2024-03-09 19:00:00.500`,
    `${INSTANT}|NULL`,
  ]);
});

test("Spark's instants are wall clocks only in a given zone", async () => {
  const file = readFileSync(join(__dirname, '../../../unit/formats/samples/spark-julian-dates.parquet'));
  const table = await x.table('at timestamp(3) NULL');
  await x.run(file, { table, timeZone: '+01:00' });
  await x.run(file, { table, timeZone: '+01:00' }, { format: { epochZone: '+02:00' } });
  expect(await x.rows(table, 'unix_timestamp(at)')).toEqual([INSTANT, '1709982000.500']);
});

const NANOS = `SELECT '2024-12-31 23:59:59.9999995'::TIMESTAMP_NS AS up,
  '1969-12-31 23:59:59.4999996'::TIMESTAMP_NS AS down, '07:08:09.0000014'::TIME_NS AS clock`;

test.each([
  ['times', NANOS],
  ["strings, as a Hive table's are", `SELECT COLUMNS(*)::VARCHAR FROM (${NANOS})`],
])('nanoseconds in %s are rounded once, and only on request', async (_, select) => {
  const file = await parquet(select);
  const table = await x.table('up datetime(6), down datetime, clock time(6)');
  expect(await x.refusal(file, { table })).toMatch(/row 1, column up: .*`destination.round/);

  const { altered } = await x.run(file, { table, round: true }, { validate: true });
  expect(altered).toEqual({ rounded: 3 });
  expect(await x.rows(table)).toEqual(['2025-01-01 00:00:00.000000|1969-12-31 23:59:59|07:08:09.000001']);
});

test('a struct fills a JSON column with every digit', async () => {
  const file = await parquet(`SELECT {'id': 9007199254740993, 'prices': [12345678901234567890.12, NULL]} AS doc`);
  const table = await x.table('doc json');
  await x.run(file, { table });
  const paths = ['id', 'prices[0]', 'prices[1]'].map((path) => `concat(json_unquote(json_extract(doc, '$.${path}')))`);
  expect(await x.rows(table, paths.join())).toEqual(['9007199254740993|12345678901234567890.12|null']);
});

test('doubles and decimals in a JSON column keep their last digit', async () => {
  const doubles = [
    924.0481741134331,
    0.9999999999999999,
    -1e-300,
    1e21,
    ...Array.from({ length: 500 }, (_, n) => Math.sin(n)),
  ];
  const decimals = [924.0481741134331, 12.345678901234, 0.1];
  const list = (values: number[], type: string) => `[${values.map((value) => `'${value}'`)}]::${type}[]`;
  const file = await parquet(`SELECT [${list(doubles, 'DOUBLE')}] AS a, [${list(decimals, 'DECIMAL(38,18)')}] AS b`);
  const table = await x.table('a json, b json');
  await x.run(file, { table });
  const [row] = await x.rows(table, 'concat(a), concat(b)');
  // One that MySQL cannot parse exactly is a string.
  expect(row.split('|').map((json) => JSON.parse(json)[0].map(Number))).toEqual([doubles, decimals]);
});

test('the command names --epoch-unit for seconds, and takes it', async () => {
  const dir = x.write(await parquet('SELECT 1709978400::BIGINT AS "at"'));
  const table = await x.table('at timestamp NULL');
  const line = [
    'export',
    '--connect',
    x.db.url,
    '--username',
    'root',
    '--table',
    table,
    '--export-dir',
    `file://${dir}`,
  ];
  expect((await decant([...line, '--epoch-zone', 'UTC'])).stderr).toContain('Give --epoch-unit as seconds');

  const { code, stderr } = await decant([...line, '--epoch-unit', 'seconds']);
  expect(code, stderr).toBe(0);
  expect(await x.rows(table, 'unix_timestamp(at)')).toEqual(['1709978400']);
});
