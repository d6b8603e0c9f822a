// PostgreSQL's values on their way from the socket into a file, with no worker between.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Connection } from '../../../databases/database';
import { postgres } from '../../../databases/postgres/driver';
import { openEncoder } from '../../../formats/create-encoder';
import { formatSchema } from '../../../job/format';
import { tempDir } from '../../support/decant';
import type { PostgresDatabase } from '../../support/postgres';
import { duck, saved } from '../../unit/formats/typed';
import { encodeRows, type FileOptions } from '../encode-rows';
import { CASES, createEveryType, EVERY_TYPE, NAMES, UNHELD } from './every-type';

let db: PostgresDatabase;

beforeAll(async () => {
  db = await createEveryType();
});
afterAll(() => db.drop());

interface Options extends FileOptions {
  timeZone?: string;
  url?: string;
}

function connected<T>({ url = db.url, timeZone = 'UTC' }: Options, work: (connection: Connection) => Promise<T>) {
  const login = { ...postgres.parseUrl(url), username: 'postgres' };
  return postgres.withConnection(login, { timeZone }, new AbortController().signal, work);
}

const read = (sql: string, options: Options = {}) =>
  connected(options, (connection) => encodeRows(connection, sql, options));
const text = async (sql: string, options?: Options) => String(await read(sql, options));

function copyOut(sql: string, options: string) {
  const env = { ...process.env, PGTZ: 'UTC', PGDATESTYLE: 'ISO', PGCLIENTENCODING: 'UTF8' };
  const commands = ['-c', 'SET extra_float_digits = 3', '-c', `COPY (${sql}) TO STDOUT (FORMAT csv${options})`];
  return String(
    execFileSync(
      `${process.env.POSTGRES_PROGRAMS}/psql`,
      [db.url.slice('jdbc:'.length), '-XqU', 'postgres', ...commands],
      { env },
    ),
  );
}

describe('every type', () => {
  test("has Sqoop's text wherever that is exact", async () => {
    const first = CASES.map(([, value, text]) => (text === '=' ? value : text));
    expect(await text(EVERY_TYPE)).toBe(`${first}\n${CASES.map(() => 'null')}\n`);
  });

  test('has the same text in enough rows to come in blocks', async () => {
    await connected({}, async (connection) => {
      for (const [index, [type, value, text]] of CASES.entries()) {
        const sql = `SELECT c${index} FROM (${EVERY_TYPE}) t, generate_series(1, 2500) n ORDER BY n, c0 IS NULL`;
        const expected = `${text === '=' ? value : text}\nnull\n`.repeat(2500);
        expect.soft(String(await encodeRows(connection, sql)) === expected, type).toBe(true);
      }
    });
  });

  test('an instant in a block has the wall clock that the server gives it', async () => {
    const from = `generate_series(timestamptz '1890-01-01', '2140-01-01', '7 days 1 hour 1 second') at`;
    const sql = `SELECT at, to_char(at, 'YYYY-MM-DD HH24:MI:SS.0') FROM ${from}`;
    const lines = (await text(sql, { timeZone: 'Europe/Amsterdam' })).trimEnd().split('\n');
    expect(lines.length).toBeGreaterThan(12_000);
    expect(lines.filter((line) => !/^(.{21})(\+[\d:]+)?,\1$/.test(line))).toEqual([]);
  });

  test('arrives in Parquet with a type of its own', async () => {
    const path = saved(join(tempDir(), 'f.parquet'), await read(EVERY_TYPE, { format: { type: 'parquet' } }));
    expect((await duck(`DESCRIBE FROM '${path}'`)).map(([, type]) => type)).toEqual(CASES.map((each) => each[3]));
    const same = CASES.map(([, value, text, type], index) => {
      const expected = type === 'BLOB' ? '\\x00\\xff\\x1a' : type !== 'VARCHAR' || /^["=]/.test(text) ? value : text;
      return `c${index} = $$${expected}$$::${type}`;
    });
    expect(await duck(`SELECT ${same} FROM '${path}'`)).toEqual([CASES.map(() => true), CASES.map(() => null)]);
  });

  test('keeps decimals and times exact on both sides of 2^53', async () => {
    const steps = 'generate_series(-40, 40) n, unnest(ARRAY[-1, 1]) sign';
    const decimals = ['18,0', '18,2', '20,5', '38,9', '38,30'].map((size, index) => {
      const scale = size.split(',')[1];
      return `(sign * (2::numeric ^ 53 + n) * 1e-${scale})::numeric(${size}) AS a${index},
        (sign * 7 * 10::numeric ^ (n / 5 - 1))::numeric(${size}) AS b${index}`;
    });
    const at = "timestamp '1970-01-01' + sign * interval '104249 days 23:47:34.740992' + n * interval '1 us'";
    const sql = `SELECT ${decimals}, ${at} AS at, (${at}) AT TIME ZONE 'UTC' AS instant,
      timestamp '2000-01-01' + sign * interval '104249 days 23:47:34.740992' + n * interval '1 us' AS late,
      date '5000-01-01' + sign * n * 45000 AS day FROM ${steps} ORDER BY n, sign`;
    const options = { format: { type: 'parquet' }, timeZone: 'America/New_York' };
    const path = saved(join(tempDir(), 'f.parquet'), await read(sql, options));
    const csv = saved(join(tempDir(), 'f.csv'), Buffer.from(copyOut(sql, '')));
    await duck(`CREATE TABLE printed AS FROM '${path}' LIMIT 0; COPY printed FROM '${csv}' (HEADER false)`);
    expect(await duck(`FROM '${path}' EXCEPT ALL FROM printed`)).toEqual([]);
    expect(await duck(`FROM printed EXCEPT ALL FROM '${path}'`)).toEqual([]);
  });

  test('reads back from Avro', () => read(EVERY_TYPE, { format: { type: 'avro' } }));

  test("mapped to String, has the server's own text", async () => {
    const sql = `SELECT *, ${UNHELD.map(([value], index) => `${value} AS u${index}`)} FROM every_type ORDER BY c0`;
    const columnTypes = Object.fromEntries([...NAMES, ...UNHELD.map((_, i) => `u${i}`)].map((name) => [name, 'text']));
    const path = saved(join(tempDir(), 'f.parquet'), await read(sql, { format: { type: 'parquet' }, columnTypes }));
    await db.query("SET TimeZone = 'UTC'; SET DateStyle = ISO; SET extra_float_digits = 3");
    expect(await duck(`FROM '${path}'`)).toEqual((await db.query(sql)).map(Object.values));
  });
});

describe("in PostgreSQL's spelling", () => {
  const OTHERS = `SELECT ${NAMES.slice(2)}, ${UNHELD.map(([value], i) => `${value} AS u${i}`)}, 'null' AS word
    FROM every_type ORDER BY c0`;

  test.each([
    [{}, ''],
    [{ nullText: 'null', delimiters: { field: '\t' } }, ", NULL 'null', DELIMITER E'\\t'"],
    [{ delimiters: { field: '-', enclosure: "'", escape: '\\' } }, ", DELIMITER '-', QUOTE '''', ESCAPE '\\'"],
    [{ nullText: '\\N', delimiters: { enclosure: '"', encloseAll: true } }, ", NULL '\\N', FORCE_QUOTE *"],
  ])('a file has the bytes of COPY, with %j', async (format, options) => {
    for (const sql of [OTHERS, "VALUES ('\\.'), (''), (NULL)"]) {
      expect(await text(sql, { format: { ...format, spelling: 'postgres' } })).toBe(copyOut(sql, options));
    }
  });

  test('booleans and single bits are words', async () => {
    const sql = 'SELECT c0, c1 FROM every_type ORDER BY c0';
    expect(await text(sql, { format: { spelling: 'postgres' } })).toBe('TRUE,FALSE\n,\n');
    const words = { spelling: 'postgres', trueText: 'no, really', falseText: 'y' };
    expect(await text(sql, { format: words })).toBe('"no, really",y\n,\n');
  });
});

test.each(UNHELD)('%s stops the run by its row, whose key comes later', async (value, shown) => {
  const sql = `SELECT CASE WHEN id = 7 THEN ${value} END AS v, id FROM keyed`;
  const message = new RegExp(`^Row id=7, column v: the value is ${shown}, .*\`job.columnTypes\``);
  for (const type of ['text', 'parquet']) {
    const failure = { code: 'BadValue', message: expect.stringMatching(message) };
    await expect(read(sql, { format: { type } })).rejects.toMatchObject(failure);
  }
});

describe('a timestamptz', () => {
  test.each(['Europe/Amsterdam', 'Australia/Lord_Howe', 'Africa/Casablanca', 'Africa/Monrovia', '-03:30'])(
    'shows the clock of %s as the server does, in any century',
    async (timeZone) => {
      const sql = `SELECT to_timestamp(n) AS at FROM generate_series(-5e9, 253e9, 99999989) n
        UNION ALL SELECT generate_series('2500-03-25'::timestamptz, '2500-04-08', '30 minutes')`;
      const lines = (await text(sql, { timeZone })).trim().split('\n');
      const expected = await connected({ timeZone }, (connection) =>
        connection.query(`SELECT at::timestamp || '.0' AS clock FROM (${sql}) instants`),
      );
      expect(lines.map((line) => line.slice(0, 21))).toEqual(expected.map(({ clock }) => clock));
    },
  );

  test('keeps its instant in the hour that repeats', async () => {
    const sql = "SELECT generate_series('2024-10-27 00:30Z'::timestamptz, '2024-10-27 02:30Z', '1 hour') AS at";
    const timeZone = 'Europe/Berlin';
    const lines = ['02:30:00.0+02:00', '02:30:00.0+01:00', '03:30:00.0'].map((clock) => `2024-10-27 ${clock}\n`);
    expect(await text(sql, { timeZone })).toBe(lines.join(''));
    const path = saved(join(tempDir(), 'f.parquet'), await read(sql, { timeZone, format: { type: 'parquet' } }));
    expect((await duck(`SELECT epoch("at") FROM '${path}'`)).flat()).toEqual([1729989000, 1729992600, 1729996200]);
  });
});

describe('a stream', () => {
  test('keeps the order of a query whose columns are cast, over many chunks', async () => {
    const sql = 'SELECT note::uuid, id, repeat(note, id % 1000 / 999 * 9000) FROM keyed ORDER BY note DESC -- last';
    const expected = (await db.query(sql)).map((row) => `${Object.values(row)}\n`);
    expect(await text(sql)).toBe(expected.join(''));
  });

  test('fails on an error that follows rows, and leaves the connection usable', () =>
    connected({}, async (connection) => {
      const select = await connection.prepareSelect('SELECT note, 1 / (4000 - id) FROM keyed');
      const { sink } = await openEncoder({ format: formatSchema.parse({}), columns: select.columns, columnTypes: {} });
      const stream = select.start(sink);
      await expect(stream.read(() => false)).rejects.toThrow('division by zero');
      expect(stream.rows).toBe(3999);
      expect(await connection.query('SELECT 1 AS one')).toEqual([{ one: '1' }]);
    }));

  test('is refused if a type has changed to another of the same width', () =>
    connected({}, async (connection) => {
      await db.query('CREATE TABLE changing AS SELECT 1 AS n');
      const select = await connection.prepareSelect('SELECT * FROM changing');
      await db.query('ALTER TABLE changing ALTER n TYPE float4');
      const { sink } = await openEncoder({ format: formatSchema.parse({}), columns: select.columns, columnTypes: {} });
      await expect(select.start(sink).read(() => false)).rejects.toMatchObject({ code: 'SourceChanged' });
    }));

  test('names a row that is too large, and its largest column', async () => {
    const sql = "SELECT id, repeat('x', 65 * 1024 * 1024) AS body FROM keyed WHERE id = 7";
    await expect(read(sql)).rejects.toThrow(/^Row id=7 holds more than 64 MiB.*largest column is body/);
  });
});

test('a column is NOT NULL only where no NULL can arrive', async () => {
  await db.query(`CREATE TABLE parent (id int NOT NULL); CREATE TABLE child () INHERITS (parent);
    CREATE VIEW joined AS SELECT k.id FROM parent LEFT JOIN keyed k USING (id)`);
  const mayBeNull = {
    'SELECT id, left(note, 1) FROM keyed': false,
    'SELECT id FROM (SELECT k.id FROM keyed k RIGHT /* all */ JOIN parent ON false) AS inner_rows': true,
    'SELECT id FROM keyed GROUP BY ROLLUP (id)': true,
    'SELECT id FROM keyed UNION ALL SELECT NULL': true,
    'SELECT id FROM joined': true,
    'SELECT id FROM parent': true,
  };
  await connected({}, async (connection) => {
    for (const [sql, nullable] of Object.entries(mayBeNull)) {
      expect((await connection.describe(sql)).fields[0].column.nullable, sql).toBe(nullable);
    }
  });
});

test.each([
  ['WIN1252', '\\x80', '\\x81', /^Row 2 of its split: .*0x81.*convert_to/],
  ['SQL_ASCII', '\\xe282ac', '\\xe9', /^Row id=2, column note: the value is not UTF-8/],
])('a %s database gives UTF-8, or names the row that cannot be', async (encoding, euro, other, message) => {
  const name = `${db.name}_${encoding.toLowerCase()}`;
  const url = db.url.replace(db.name, name);
  await db.query(`CREATE DATABASE ${name} ENCODING '${encoding}' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0`);
  try {
    const [first, second] = [euro, other].map((bytes) => `convert_from('${bytes}', '${encoding}')`);
    const create = `CREATE TABLE t (note text, id int PRIMARY KEY); INSERT INTO t VALUES (${first}, 1), (${second}, 2)`;
    execFileSync(`${process.env.POSTGRES_PROGRAMS}/psql`, [
      url.slice('jdbc:'.length),
      '-XqU',
      'postgres',
      '-c',
      create,
    ]);
    expect(await text('SELECT note, ARRAY[note] FROM t WHERE id = 1', { url })).toBe('€,{€}\n');
    await expect(read('SELECT * FROM t ORDER BY id', { url })).rejects.toThrow(message);
  } finally {
    await db.query(`DROP DATABASE ${name}`);
  }
});
