import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inNewerSql } from '../newer-sql';
import { idsBySplit, plan, range, sorted, useSource } from './source';

const db = useSource();
const RUNS = 8;

// Every arbitrary gives SQL literals.
const among = (...values: string[]) => fc.constantFrom(...values);
const quoted = (values: fc.Arbitrary<string>) => values.map((value) => `'${value}'`);
const integers = (min: bigint, max: bigint) => fc.bigInt({ min, max }).map(String);
const near = (centre: bigint) => integers(centre - 9n, centre);
const seconds = (from: string, span: number) =>
  fc.nat(span).map((n) => new Date(Date.parse(`${from}Z`) + n * 1000).toJSON().slice(0, 19).replace('T', ' '));
const withFraction = (values: fc.Arbitrary<string>) =>
  fc.tuple(values, among('', '.000001', '.5', '.999999')).map((parts) => parts.join(''));
const LETTERS = [...'aAáäbBßsScChzZ_%\'"\\ \t\0é東😀'];
const text = (prefix = '') =>
  fc
    .string({ unit: among(...LETTERS), maxLength: 4 })
    .map((value) => `_utf8mb4 X'${Buffer.from(prefix + value).toString('hex')}'`);
const bytes = fc.string({ unit: among('00', '20', '27', '5c', '61', '80', 'ff'), maxLength: 4 }).map((h) => `X'${h}'`);
const ODD_DATES = among('0000-00-00', '2023-02-31', '2024-00-10', '2024-03-00', '0000-01-01', '9999-12-31');
const days = seconds('2023-02-20T00:00:00', 4e7).map((value) => value.slice(0, 10));
const collated = (collation: string): Key => [`VARCHAR(8) COLLATE ${collation}`, text()];

type Key = [type: string, values: fc.Arbitrary<string>, splitBy?: string];

const KEYS: Key[] = [
  ['TINYINT', integers(-128n, 127n)],
  ['BOOLEAN', among('0', '1', '5')],
  ['BIGINT', fc.oneof(integers(-(2n ** 63n), 2n ** 63n - 1n), near(2n ** 63n - 1n))],
  ['BIGINT UNSIGNED', fc.oneof(near(9n), near(2n ** 63n + 4n), near(2n ** 64n - 1n))],
  ['INT(6) ZEROFILL', integers(0n, 99n)],
  ['DECIMAL(65,30)', fc.tuple(near(10n ** 34n), near(10n ** 29n + 9n)).map((parts) => parts.join('.'))],
  ['FLOAT', fc.oneof(fc.float({ noNaN: true, noDefaultInfinity: true }).map(String), near(16777219n))],
  ['FLOAT(7,2)', integers(-999n, 999n).map((n) => `${n} / 100`)],
  ['DOUBLE', fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n.toExponential())],
  ['BIT(1)', among('0', '1')],
  ['BIT(64)', fc.oneof(near(60n), near(2n ** 63n + 4n), near(2n ** 64n - 1n))],
  ['YEAR', fc.oneof(among('0'), integers(1901n, 2155n))],
  ['DATE', quoted(fc.oneof(days, ODD_DATES))],
  ['DATETIME(6)', quoted(fc.oneof(withFraction(seconds('2024-02-29T23:59:55', 9)), ODD_DATES))],
  ['TIMESTAMP(6)', quoted(fc.oneof(withFraction(seconds('1970-01-01T00:00:01', 2 ** 31 - 2)), among('0000-00-00')))],
  ['TIME(6)', quoted(withFraction(among('-838:59:58', '-24:00:00', '-00:00:00', '00:00:00', '09:00:00', '838:59:58')))],
  ["ENUM('z', 'a', '3', '1', 'it''s')", among("'z'", "'a'", "'3'", "'1'", "'it''s'", "'invalid'")],
  ["SET('z', 'a', 'm')", integers(0n, 7n)],
  ...['utf8mb4_general_ci', 'utf8mb4_unicode_ci', 'utf8mb4_bin', 'utf8mb4_czech_ci', 'utf8mb3_general_ci'].map(
    collated,
  ),
  ...['latin1_swedish_ci', 'latin1_german2_ci', 'gbk_chinese_ci', 'sjis_japanese_ci', 'utf16_general_ci'].map(collated),
  ['CHAR(6)', text()],
  ['VARCHAR(300)', text('p'.repeat(198))],
  ['TEXT', fc.oneof(text(), text('p'.repeat(2000)))],
  ['BINARY(4)', bytes],
  ['VARBINARY(4)', bytes],
  ['BLOB', bytes],
  ['INT', integers(-99n, 99n), 'k % 7'],
  ['INT', integers(-9n, 9n), '1 / k'],
  ['INT', integers(-9n, 9n), 'k > 0 OR id > 20'],
  ['VARCHAR(8)', text(), 'CRC32(k)'],
  ['VARCHAR(8)', text(), 'UPPER(k)'],
  ['DATETIME', quoted(fc.oneof(days, ODD_DATES)), 'DATE(k)'],
];

async function fill(definition: string, rows: string[]) {
  await db.query(`DROP TABLE IF EXISTS t; CREATE TABLE t (${definition})`);
  await db.query(`INSERT IGNORE INTO t VALUES ${rows.map((row, id) => `(${id}, ${row})`)}`);
}

async function checkKey([type, values, by = 'k']: Key) {
  let mostSplits = 0;
  const keys = fc.array(fc.option(values, { nil: 'NULL', freq: 8 }), { minLength: 1, maxLength: 60, size: 'max' });
  const index = `, KEY (k${/TEXT|BLOB/.test(type) ? '(2)' : ''})`;
  const shapes = among('NULL', 'NOT NULL', `NULL${index}`, `NOT NULL${index}`);
  const property = fc.asyncProperty(keys, shapes, fc.integer({ min: 1, max: 20 }), async (rows, shape, parallelism) => {
    await fill(`id INT PRIMARY KEY, k ${type} ${shape}`, rows);
    const planned = await plan(db, { table: 't', columns: ['id'], consistent: true }, parallelism, { by });
    expect(sorted(await idsBySplit(db, planned)), planned.conditions.join('\n')).toEqual(range(0, rows.length - 1));
    expect(planned.conditions.length).toBeLessThanOrEqual(parallelism);
    mostSplits = Math.max(mostSplits, planned.conditions.length);
  });
  await fc.assert(property, { seed: type.length, numRuns: RUNS, endOnFailure: true });
  expect(mostSplits).toBeGreaterThan(1);
}

test.each(KEYS.map((key) => [`${key[0]} by ${key[2] ?? 'itself'}`, key] as const))('%s', (_, key) => checkKey(key));

test("the types and collations that are the server's own", async () => {
  const own: Key[] = db.isMariaDb
    ? [
        ['UUID', quoted(fc.uuid({ version: [1, 4] }))],
        ['INET6', quoted(fc.ipV6())],
        ['INET4', quoted(fc.ipV4())],
        collated('utf8mb4_nopad_bin'),
        collated('utf8mb4_uca1400_ai_ci'),
      ]
    : inNewerSql(collated('utf8mb4_0900_ai_ci'), collated('utf8mb4_0900_as_cs'), collated('utf8mb4_0900_bin'));
  for (const key of own) await checkKey(key);
});

test('a composite primary key', async () => {
  const parts = fc.constantFrom(...KEYS.filter(([type, , by]) => !by && !/TEXT|BLOB/.test(type)));
  const tables = fc.tuple(parts, parts).chain(([[a, first], [b, second]]) =>
    fc.record({
      definition: fc.constant(`id INT, a ${a} NOT NULL, b ${b} NOT NULL, PRIMARY KEY (a, b, id)`),
      leading: fc.array(first, { minLength: 3, maxLength: 3 }),
      rest: fc.array(second, { minLength: 30, maxLength: 30 }),
    }),
  );
  const property = fc.asyncProperty(tables, fc.integer({ min: 2, max: 20 }), async (table, parallelism) => {
    await fill(
      table.definition,
      table.rest.map((b, i) => `${table.leading[i % 3]}, ${b}`),
    );
    const planned = await plan(db, { table: 't', columns: ['id'] }, parallelism);
    expect(sorted(await idsBySplit(db, planned)), planned.conditions.join('\n')).toEqual(range(0, 29));
  });
  await fc.assert(property, { seed: 1, numRuns: RUNS * 8, endOnFailure: true });
});

test.each([', KEY (k)', ''])('TIMESTAMP around the hour that repeats and the hour that is skipped%s', async (index) => {
  const changes = [Date.parse('2024-11-03T06:00Z'), Date.parse('2024-03-10T07:00Z')];
  const rows = changes.flatMap((at) => range(-30, 29).map((step) => `FROM_UNIXTIME(${at / 1000 + step * 600})`));
  await fill(`id INT PRIMARY KEY, k TIMESTAMP NULL${index}`, rows);
  const source = { table: 't', columns: ['id'], timeZone: 'America/New_York', consistent: true };
  await db.query('SET time_zone = ?', [source.timeZone]);
  try {
    for (const parallelism of range(2, 20)) {
      expect(sorted(await idsBySplit(db, await plan(db, source, parallelism, { by: 'k' })))).toEqual(range(0, 119));
    }
  } finally {
    await db.query('SET time_zone = DEFAULT');
  }
});
