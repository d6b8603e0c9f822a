// Random tables of every type go out to files and back, and the server says whether they are the same.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tempDir } from '../../support/decant';
import { type Dice, dice } from '../../support/dice';
import { createPostgresDatabase, type PostgresDatabase, sinceRelease } from '../../support/postgres';
import { startWorker, type TestWorker } from '../../support/worker';

const SEED = Number(process.env.ROUND_TRIP_SEED ?? 1);
const ROWS = 150;

/** A type, how to draw a value's text, and the values that only the server's own text can hold. */
type Type = [declared: string, draw: () => string, unheld?: string[]];

function typesOf({ below, pick }: Dice): Type[] {
  const many = (most: number, draw: () => string | number) => Array.from({ length: below(most + 1) }, draw);
  const digits = (most: number) => many(most, () => pick(0, 9, below(10))).join('');
  const bytes = (count: number) => Buffer.from(Array.from({ length: count }, () => below(256)));
  const signed = (text: string) => pick('', '-') + text;
  const decimal = (whole: number, scale: number) => signed(`0${digits(whole)}.${digits(scale)}`);
  const piece = () => pick(...',"\'\\\n\r\t\x01 {}()é😀\uFEFFa', 'null', 'NULL', '\\N', '\\.');
  const text = () => many(4, piece).join('');
  const quoted = () => `"${text().replace(/["\\]/g, '\\$&')}"`;
  const year = () => String(pick(2, 1582, 1969, 2024, 9998, 2 + below(9997))).padStart(4, '0');
  const date = () => `${year()}-${1 + below(12)}-${1 + below(28)}`;
  const clock = () => `${below(24)}:${below(60)}:${below(60)}.0${digits(5)}`;
  const repeatedHour = () => `2024-10-27 0${below(3)}:${below(60)}`;
  const json = () => JSON.stringify({ [text()]: [text(), below(1e9) / 1e3, null, {}] });
  const edge = () => pick('NaN', 'Infinity', '-Infinity', '-0', '0.1', '1e15');
  const far = ['infinity', '-infinity', '0044-03-15 BC', '12345-06-07'];
  const [whole, scale, places] = [1 + below(30), below(12), below(7)];
  return [
    ['boolean', () => pick('t', 'f')],
    ['bit(1)', () => pick('0', '1')],
    ['bit(9)', () => below(512).toString(2).padStart(9, '0')],
    ['varbit', () => many(20, () => below(2)).join('')],
    ['int2', () => String(bytes(2).readInt16BE())],
    ['int4', () => String(bytes(4).readInt32BE())],
    ['int8', () => String(bytes(8).readBigInt64BE() >> BigInt(below(64)))],
    ['oid', () => String(bytes(4).readUInt32BE())],
    [`numeric(${whole + scale},${scale})`, () => decimal(whole, scale), ['NaN']],
    ...sinceRelease(15, ['numeric(4,-3)', () => signed(`${below(10_000)}000`)]),
    ...sinceRelease(15, ['numeric(2,5)', () => signed(`0.000${digits(2)}`)]),
    ['numeric', () => decimal(60, 60), ['NaN', ...sinceRelease(14, 'Infinity', '-Infinity')]],
    ['money', () => decimal(16, 2)],
    ['float4', () => pick(edge(), String(bytes(4).readFloatBE()))],
    ['float8', () => pick(edge(), String(bytes(8).readDoubleBE()), decimal(7, 17))],
    ['date', date, far],
    [`time(${places})`, () => pick(clock(), clock(), '24:00')],
    ['timetz', () => `${clock()}${pick('+', '-')}${below(15)}:${below(60)}`],
    [`timestamp(${places})`, () => pick(`${date()} ${clock()}`, '2024-03-31 02:30', repeatedHour()), far],
    ['timestamptz', () => `${pick(`${date()} ${clock()}`, repeatedHour())}+00`, far],
    ['interval', () => `${signed(`${below(99)} mons`)} ${signed(`${below(99)} days`)} ${signed(clock())}`],
    ['bytea', () => `\\x${bytes(below(6)).toString('hex')}`],
    ['text', text],
    ['varchar(16)', text],
    ['char(16)', text],
    ['uuid', () => bytes(16).toString('hex')],
    ['json', json],
    ['jsonb', json],
    ['xml', () => `<a n="${below(9)}">é\n</a>`],
    ['inet', () => `10.${below(256)}.0.1/${pick(8, 32)}`],
    ['macaddr', () => bytes(6).toString('hex')],
    ['point', () => `(${decimal(3, 17)},${decimal(3, 17)})`],
    ['tsvector', () => `a:${1 + below(9)} b`],
    ['mood', () => pick('', 'null', 'so, so')],
    ['price', () => decimal(3, 3)],
    ['pair', () => `(${pick('', below(9))},${quoted()})`],
    ['text[]', () => `{${many(3, () => pick('NULL', quoted()))}}`],
    ['float8[]', () => `{{${edge()}},{${decimal(3, 17)}}}`],
    ['timestamptz[]', () => `{"${repeatedHour()}+00",infinity}`],
    ['numrange', () => pick('empty', `[-1${digits(4)}.50,)`)],
  ];
}

const root = tempDir({ onTestFinished: afterAll });
let db: PostgresDatabase;
let worker: TestWorker;

beforeAll(async () => {
  db = await createPostgresDatabase();
  await db.query(`CREATE TYPE mood AS ENUM ('', 'null', 'so, so'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(6,3)`);
  worker = await startWorker({ databases: { db: { url: db.url, username: 'postgres' } }, stores: [`file://${root}`] });
});
afterAll(async () => {
  await worker?.stop();
  await db.drop();
});

const FORMATS = [{ type: 'text' }, { type: 'text', spelling: 'postgres' }, { type: 'parquet' }, { type: 'avro' }];

test.each(FORMATS.map((format, index) => [format, SEED * 10 + index] as const))(
  'a table survives %j, with seed %i',
  async (format, seed) => {
    const { below, pick } = dice(seed);
    const columns = typesOf({ below, pick })
      .map(([declared, draw, unheld], index) => {
        const isMapped = unheld !== undefined && below(2) === 0;
        const extras = isMapped || format.spelling ? (unheld ?? []) : [];
        return {
          name: `c${index}`,
          declared,
          isMapped,
          place: below(1000),
          draw: () => pick(null, ...extras, ...[0, 0, 0, 0].map(draw)),
        };
      })
      .sort((a, b) => a.place - b.place);
    const [table, copy] = [`original_${seed}`, `copy_${seed}`];
    await db.query(`CREATE TABLE ${table} (${columns.map(({ name, declared }) => `${name} ${declared}`)});
      CREATE TABLE ${copy} (LIKE ${table})`);
    const rows = Array.from(
      { length: ROWS },
      (_, row) => `(${columns.map((_, at) => `$${row * columns.length + at + 1}`)})`,
    );
    await db.query(
      `INSERT INTO ${table} VALUES ${rows}`,
      rows.flatMap(() => columns.map(({ draw }) => draw())),
    );

    const dir = `file://${root}/${table}`;
    const timeZone = pick('Europe/Berlin', 'Europe/Amsterdam', 'Europe/Lisbon');
    const columnTypes = Object.fromEntries(columns.flatMap(({ name, isMapped }) => (isMapped ? [[name, 'text']] : [])));
    const source = { database: 'db', table, timeZone };
    const imported = await worker.run('ImportWorkflow', {
      source,
      destination: { dir },
      format,
      columnTypes,
      validate: true,
    });
    const destination = { database: 'db', table: copy, timeZone };
    if (format.spelling) {
      // Its empty fields would load as empty text.
      await expect(worker.run('ExportWorkflow', { source: { dir }, destination })).rejects.toThrow(/format\.spelling/);
    }
    const exported = await worker.run('ExportWorkflow', {
      source: { dir },
      destination,
      format: { spelling: format.spelling },
      validate: true,
    });
    expect([imported.altered, exported.altered]).toEqual([{}, {}]);

    // The sum of each column says where a difference is, and that of the rows sees values that have changed places.
    const sums = ['t', ...columns.map(({ name }) => name)].map(
      (name) => `sum(hashtextextended(ROW(${name})::text, 0)) AS ${name}`,
    );
    const checksums = (name: string) => db.query(`SELECT count(*), ${sums} FROM ${name} t`);
    expect(await checksums(copy)).toEqual(await checksums(table));
  },
);
