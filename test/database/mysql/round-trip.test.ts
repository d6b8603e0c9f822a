import { randomUUID } from 'node:crypto';
import { cpSync } from 'node:fs';
import fc from 'fast-check';
import { escape as quote } from 'mysql2';
import { describe, expect, test } from 'vitest';
import { useExports } from './export/harness';

// To its sessions, the server is eight hours ahead of UTC.
const site = useExports({ sessionVariables: "time_zone='%2B08:00'" });

const AWKWARD = [...',\n\r"\'\\\0\t\x01\x1a |;.-1Né東', '\r\n', 'null', 'NULL', '\\N', '\\n', '\uFEFF', 'plain words'];
const words = (parts: string[]) => fc.array(fc.constantFrom(...parts), { maxLength: 4 }).map((each) => each.join(''));
const text = words([...AWKWARD, '😀']).map((value) => quote(value));
const bytes = fc.uint8Array({ maxLength: 6 }).map((value) => `X'${Buffer.from(value).toString('hex')}'`);
const between = (min: bigint, max: bigint) => fc.oneof(fc.constantFrom(min, max), fc.bigInt(min, max)).map(String);
const signed = (bits: number) => between(-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n);
const unsigned = (bits: number) => between(0n, 2n ** BigInt(bits) - 1n);
const decimal = (precision: number, scale: number) =>
  between(1n - 10n ** BigInt(precision), 10n ** BigInt(precision) - 1n).map((digits) =>
    digits.replace(/\d+/, (all) => all.padStart(scale + 1, '0').replace(new RegExp(`\\d{${scale}}$`), '.$&')),
  );
const micros = fc.integer({ min: 0, max: 999_999 }).map((value) => `.${String(value).padStart(6, '0')}`);
const clock = (min: string, max: string) =>
  fc
    .date({ min: new Date(`${min}Z`), max: new Date(`${max}Z`), noInvalidDate: true })
    .map((date) => date.toISOString().slice(0, 19).replace('T', ' '));
const anyClock = clock('1000-01-01T00:00:00', '9999-12-31T23:59:59');
const instant = clock('1970-01-01T00:00:01', '2038-01-19T03:14:07');
const time = fc
  .tuple(fc.constantFrom('', '-'), fc.nat(837), fc.nat(59), fc.nat(59))
  .map(([sign, ...parts]) => sign + parts.join(':'));
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((each) => `'${each.join('')}'`);
const finite = { noNaN: true, noDefaultInfinity: true };
/** Adding zero drops the sign of a zero, which MySQL does not keep reliably. */
const exponent = (value: number) => (value + 0).toExponential();

/** Each type's values, as SQL. */
const TYPES: Record<string, fc.Arbitrary<string>> = {
  BOOLEAN: unsigned(1),
  TINYINT: signed(8),
  'SMALLINT UNSIGNED': unsigned(16),
  MEDIUMINT: signed(24),
  INT: signed(32),
  'INT UNSIGNED': unsigned(32),
  BIGINT: signed(64),
  'BIGINT UNSIGNED': unsigned(64),
  'DECIMAL(9,2)': decimal(9, 2),
  'DECIMAL(38,10)': decimal(38, 10),
  'DECIMAL(65,30)': decimal(65, 30),
  FLOAT: fc.float(finite).map(exponent),
  DOUBLE: fc.double(finite).map(exponent),
  'BIT(1)': unsigned(1),
  'BIT(12)': unsigned(12),
  'BIT(64)': unsigned(64),
  YEAR: between(1901n, 2155n),
  DATE: joined(anyClock.map((value) => value.slice(0, 10))),
  DATETIME: joined(anyClock),
  'DATETIME(6)': joined(anyClock, micros),
  TIMESTAMP: joined(instant),
  'TIMESTAMP(6)': joined(instant, micros),
  TIME: joined(time),
  'TIME(6)': joined(time, micros),
  'CHAR(50)': text,
  'VARCHAR(50)': text,
  'VARCHAR(50) CHARSET latin1': words([...'é€,"\\\n ']).map((value) => quote(value)),
  TEXT: text,
  "ENUM('b', 'a,\"', '2', '', 'null')": between(1n, 5n),
  "SET('b', 'a', '1')": unsigned(3),
  JSON: fc.tuple(words(AWKWARD), fc.integer()).map(([name, n]) => quote(JSON.stringify({ [name]: [n, name, null] }))),
  'BINARY(6)': bytes,
  'VARBINARY(6)': bytes,
  BLOB: bytes,
  POINT: fc.tuple(fc.integer(), fc.integer()).map(([x, y]) => `POINT(${x}, ${y})`),
};

/** Every type, in any order, since the first and last fields of a record have dangers of their own. */
const tables = fc.shuffledSubarray(Object.keys(TYPES), { minLength: Object.keys(TYPES).length }).chain((types) => {
  const row = fc.tuple(...types.map((type) => fc.option(TYPES[type], { nil: 'NULL', freq: 8 })));
  return fc.record({ types: fc.constant(types), rows: fc.array(row, { minLength: 100, maxLength: 120 }) });
});

const MYSQL = { enclosure: "'", escape: '\\' };
/** Sqoop's dialects cannot tell the text `null` from NULL, so they need a marker that no value equals. */
const NONE = { nullText: '<none>' };
const FORMATS: Record<string, Record<string, unknown>> = {
  'the default dialect': {},
  gzip: { compression: 'gzip' },
  "MySQL's delimiters": { delimiters: MYSQL, ...NONE },
  'the direct dialect': { delimiters: MYSQL, spelling: 'mysqldump' },
  'tabs and escapes': { delimiters: { field: '\t', escape: '\\' }, ...NONE, nullOther: '\\N' },
  'quotes around everything': { delimiters: { enclosure: '"', escape: '\\', encloseAll: true }, ...NONE },
  'doubled quotes': { delimiters: { field: '|', record: ';', enclosure: '"', escape: '"' }, ...NONE },
  Parquet: { type: 'parquet' },
  Avro: { type: 'avro' },
};

const WAYS_IN = [{ mode: 'insert' }, { mode: 'replace' }, { database: 'direct' }];

async function importTable(table: string, source: object = {}, format: object = {}): Promise<string> {
  const dir = `${site.root}/${randomUUID()}`;
  await site.worker.run('ImportWorkflow', {
    source: { database: 'staged', table, ...source },
    destination: { dir: `file://${dir}` },
    format,
    parallelism: 1,
  });
  return dir;
}

describe.concurrent('a random table of every type survives import and export', () => {
  test.for(Object.keys(FORMATS).map((name, seed) => ({ name, seed })))('in $name', async ({ name, seed }, t) => {
    const { type, compression: _, ...dialect } = FORMATS[name];
    const property = fc.asyncProperty(tables, async ({ types, rows }) => {
      const definition = types.map((each, index) => `c${index} ${each} NULL`).join(', ');
      const original = await site.table(definition, rows.map((row) => `(${row})`).join(', '));
      // The server prints only six digits of a FLOAT, and HEX would round any number.
      const exact = types.map((each, index) =>
        each === 'FLOAT' ? `c${index} + 0e0` : `HEX(CAST(c${index} AS BINARY))`,
      );
      const dir = await importTable(original, {}, FORMATS[name]);
      const table = await site.table(definition);
      await site.runOn(dir, { table, ...WAYS_IN[seed % WAYS_IN.length] }, { format: type ? {} : dialect });
      t.expect(await site.rows(table, `${exact}`)).toEqual(await site.rows(original, `${exact}`));
    });
    await fc.assert(property, { seed, numRuns: 1, endOnFailure: true });
  });
});

describe("a TIMESTAMP that was imported in a zone other than the server's", () => {
  const COLUMNS = 'id INT, at TIMESTAMP NULL';
  const importIn = async (timeZone?: string) =>
    importTable(await site.table(COLUMNS, "(1, '2024-03-05 12:00:00')"), { timeZone });

  /** In UTC. */
  async function exported(dir: string, destination: object = {}): Promise<string[]> {
    const table = await site.table(COLUMNS);
    await site.runOn(dir, { table, ...destination });
    return site.rows(table, 'at');
  }

  test('comes back as it was, from the directory, a file, a glob or a merge', async () => {
    const dir = await importIn('+00:00');
    const merged = `${dir}-merged`;
    await site.worker.run('MergeWorkflow', {
      source: { newer: `file://${dir}`, older: `file://${dir}`, key: ['id'] },
      destination: { dir: `file://${merged}` },
    });
    const results = await Promise.all([
      exported(dir),
      exported(`${dir}/part-m-00000`, { mode: 'replace' }),
      exported(`${dir}/part-*`, { database: 'direct' }),
      exported(merged),
    ]);
    expect(results.flat()).toEqual(Array(4).fill('2024-03-05 12:00:00'));
  });

  test("follows the export's own zone, and the server's in a copy of the files", async () => {
    const dir = await importIn('+00:00');
    cpSync(dir, `${dir}-copy`, { recursive: true });
    expect(await exported(dir, { timeZone: '+01:00' })).toEqual(['2024-03-05 11:00:00']);
    expect(await exported(`${dir}-copy`)).toEqual(['2024-03-05 04:00:00']);
  });

  test("leaves what the server fills in, in the server's zone", async () => {
    const dir = await importIn('+00:00');
    const modes = [{ mode: 'replace' }, { database: 'direct' }, { database: 'direct', mode: 'upsert', key: ['id'] }];
    await Promise.all(
      modes.map(async (mode) => {
        const table = await site.table(`${COLUMNS}, loaded DATETIME DEFAULT NOW(), KEY (id)`);
        await site.runOn(dir, { table, columns: ['id', 'at'], ...mode });
        const hoursAhead = 'ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), loaded) / 60)';
        expect(await site.rows(table, `at, ${hoursAhead}`)).toEqual(['2024-03-05 12:00:00|8']);
      }),
    );
  });

  test('is refused beside files in another zone', async () => {
    const names = [await importIn('+00:00'), await importIn()].map((dir) => dir.split('/').at(-1));
    await expect(exported(`${site.root}/{${names}}`)).rejects.toThrow(/different zones.*`destination.timeZone`/);
  });
});
