import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { InputFile } from '../../../formats/decoder';
import { chooseLayout } from '../../../formats/typed/choose-layout';
import { formatSchema, type TypedFormat } from '../../../job/format';
import { fileOf } from './decode';
import { compareLoads, type Draws, drawSink, draws, load, TYPES, type TypeName } from './lines';
import { column, encodeFile, written } from './typed';

const ROWS = 300;
const NUMBERS: TypeName[] = ['int', 'price', 'whole', 'flag', 'oid'];
const TIMES: TypeName[] = ['seconds', 'millis', 'instant', 'instant'];
const h = (limit: number | string) => `(hash(i) % ${limit})::BIGINT`;
const SECONDS = `to_seconds(${h(4e9)} - 1000000000)`;
const FAR_TIMES = "'1600-02-29 23:59:59'|'1600-03-01'|'1500-03-01'|'9998-12-31 23:59:59'|'9999-12-31 23:59:59'";
const FINE_TIMES =
  "'1969-12-31 23:59:59.5'|'2000-02-29 00:00:00.001'|'2100-03-01 00:00:00.000001'|'2024-10-27 01:30:00'";

/** For each field: its type, its usual values, its rare ones, and the columns that suit it. */
const FIELDS: Record<string, [string, string, string, TypeName[]]> = {
  bool: ['BOOLEAN', 'i % 3 = 0', 'true', NUMBERS],
  tiny: ['TINYINT', 'i % 2', '-128|2|127', NUMBERS],
  uint: ['UINTEGER', h(1000), '2147483648|4294967295', NUMBERS],
  long: [
    'BIGINT',
    `${h('1000000000000000000')} // (i * i + 1)`,
    '-9223372036854775808|9223372036854775807|-1',
    NUMBERS,
  ],
  ulong: ['UBIGINT', 'i', '9223372036854775808|18446744073709551615', NUMBERS],
  small: ['DECIMAL(4,1)', `${h(1000)} / 10 - 50`, '0|-0.1|999.9', ['price']],
  cents: ['DECIMAL(18,2)', `${h(1e12)} / 100`, '-0.01|-9999999999999999.99', ['price', 'whole']],
  wide: ['DECIMAL(38,2)', `${h(1e6)} / 100 - 5000`, "'92233720368547758.08'|'-92233720368547758.09'|1e30", ['price']],
  units: ['DECIMAL(38,0)', h(300), "'9223372036854775807'|'18446744073709551616'|-128", NUMBERS],
  real: [
    'DOUBLE',
    `(${h(2e9)} - 1e9) / 977 * 10 ^ (i % 20 - 10)`,
    "0|'-0.0'|0.5|0.001|2 ^ 52|1e21|-1e300|5e-324|100|'-inf'",
    ['double'],
  ],
  single: ['FLOAT', 'i / 8', '0.1', ['float', 'double']],
  days: ['DATE', `DATE '1600-01-01' + ${h(3e6)}::INT`, `${FAR_TIMES}|'2000-02-29'|'10000-01-01'`, ['date']],
  micros: ['TIMESTAMP', `TIMESTAMP '1970-01-01' + ${SECONDS}`, `${FAR_TIMES}|${FINE_TIMES}`, TIMES],
  millis: ['TIMESTAMP_MS', `TIMESTAMP '1970-01-01' + ${SECONDS}`, FINE_TIMES, TIMES],
  nanos: [
    'TIMESTAMP_NS',
    `TIMESTAMP '1970-01-01' + ${SECONDS}`,
    `${FINE_TIMES}|'2020-01-01 00:00:00.000000001'`,
    TIMES,
  ],
  zoned: ['TIMESTAMPTZ', `TIMESTAMP '1970-01-01' + ${SECONDS}`, FINE_TIMES, TIMES],
  words: ['VARCHAR', "repeat('é', i % 5) || i", "''|'a '|chr(9)|chr(0)|'\\'|''''|chr(13)|'broken'", ['text', 'char']],
  few: ['VARCHAR', "['a', 'b c'][i % 2 + 1]", "'null'", ['text', 'label']],
  digits: ['VARCHAR', 'i % 2', "''|' 1'|'1.50'|'007'|'true'|'-0'", [...NUMBERS, 'double']],
  clock: ['VARCHAR', "'2024-03-05 07:08:09.0'", "'2024-03-05'|'2024-02-30 07:08:09'", TIMES],
  list: ['INT[]', '[i]', '[]', ['text']],
};

type Sample = [file: InputFile, fields: [name: string, suits: TypeName[]][]];

async function byDuckdb(options: string): Promise<Sample> {
  const values = Object.entries(FIELDS).map(([name, [type, usual, rare]]) => {
    const cases = ['NULL', ...rare.split('|')].map((value, index) => `WHEN ${index * 20} THEN (${value})::${type}`);
    return `CASE (i + ${name.charCodeAt(1)}) % ${ROWS} ${cases.join(' ')} ELSE (${usual})::${type} END AS "${name}"`;
  });
  const { path } = await written(`SELECT ${values} FROM range(${ROWS}) t(i)`, `COMPRESSION uncompressed, ${options}`);
  const bytes = readFileSync(path);
  if (bytes.includes('broken')) bytes[bytes.indexOf('broken') + 5] = 0xc3;
  return [fileOf(bytes), Object.entries(FIELDS).map(([name, [, , , suits]]) => [name, suits])];
}

async function byDecant(given: object, isInt96 = false): Promise<Sample> {
  const { below, pick } = draws(0);
  const columns = [
    column('price', 'decimal', { precision: 12, scale: 2 }),
    column('day', 'date'),
    column('at', 'datetime'),
    column('moment', 'timestamp'),
  ];
  const day = () => `${1960 + below(99)}-0${1 + below(9)}-1${below(9)}`;
  const time = () => `${day()} 1${below(9)}:0${below(9)}:00${below(40) ? '' : pick('.500000', '.001000')}`;
  const rows = Array.from({ length: ROWS }, () => [(below(1e9) / 100 - 5e6).toFixed(2), day(), time(), time()]);
  const format = { type: 'parquet', ...given };
  const layout = chooseLayout(formatSchema.parse(format) as TypedFormat, columns);
  if (isInt96) layout.fields[2].stored = { type: 'timestamp', unit: 'int96' };
  const { bytes } = await encodeFile(format, columns, rows, { layout });
  const suits: TypeName[][] = [['price'], ['date'], TIMES, TIMES];
  return [fileOf(bytes), columns.map(({ name }, index) => [name, suits[index]])];
}

test('packed columns give the batches, cursors, counts and errors that decoded values give', async () => {
  const theirs = [await byDuckdb('DICTIONARY_SIZE_LIMIT 1000'), await byDuckdb("PARQUET_VERSION 'V2'")];
  const ours = [await byDecant({}, true), await byDecant({}), await byDecant({ types: 'sqoop', epochZone: '+08:00' })];
  function drawLoad(random: Draws) {
    const { below, pick } = random;
    const [file, all] = below(3) ? pick(...theirs) : pick(...ours);
    const fields = [...new Set([pick(...all), pick(...all)])];
    const types = fields.map(([, suits]) => pick(...(below(10) ? suits : (Object.keys(TYPES) as TypeName[]))));
    const [columns, createSink] = drawSink(
      random,
      types,
      fields.map(([name]) => name),
    );
    const format = { epochZone: pick(undefined, 'UTC', '-03:30', '-03:30', 'Europe/Berlin') };
    // Most faults end a load, so each starts somewhere else.
    const line = below(ROWS);
    const sizes = { batchBytes: pick(1e6, 900), batchRows: pick(Infinity, 70.5) };
    return { file, format, columns, createSink, from: { offset: line, line }, ...sizes };
  }
  await compareLoads(500, drawLoad, 50);
});

test('two files of many pages that are read in turn do not disturb each other', async () => {
  const loads = [];
  for (const seed of [1, 2]) {
    const select = `SELECT i * ${seed} AS c0, repeat('x', ${h(9)} + (i % 500 = 0)::INT * i * 9) AS c1, (i - 9000) / 7 * 2 ^ (i % 150 - 80) AS c2`;
    const { path } = await written(`${select} FROM range(20000) t(i)`, 'ROW_GROUP_SIZE 2048');
    const [columns, createSink] = drawSink(draws(seed), ['int', 'text', 'double']);
    const file = fileOf(readFileSync(path));
    loads.push({ file, format: {}, columns, createSink, batchBytes: 100_000, batchRows: Infinity });
  }
  const quick = await Promise.all(loads.map((each) => load(each, true)));
  for (const [index, each] of loads.entries()) {
    expect(quick[index].outcome).toEqual((await load(each, false)).outcome);
    expect(quick[index].quickRows).toBe(20_000);
  }
});
