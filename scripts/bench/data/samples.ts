import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../folders';
import { Database } from './database';
import { Table } from './table';

// Every table is the same on every machine. CREATE TABLE ... SELECT is atomic, so one that exists is whole.

export function item(rows: number, port?: number): Table {
  const database = new Database(rows, port);
  const script = readFileSync(join(ROOT, 'scripts/sql/item.sql'), 'utf8');
  database.makeOnce('loaded', `SET @rows = ${rows}; ${script} CREATE TABLE loaded (mark INT)`);
  return new Table(database, 'item', rows);
}

function derive(database: Database, name: string, rows: number, definitions: string[], select: string): Table {
  const keys = [...definitions, 'PRIMARY KEY (id)'].join(', ');
  database.makeOnce(name, `CREATE TABLE ${name} (${keys}) CHARACTER SET utf8mb4 ${select}; ANALYZE TABLE ${name}`);
  return new Table(database, name, rows);
}

/** The rows of `item`, with the last twentieth of the keys spread up to 2^40. */
export function skewed(rows: number): Table {
  const { database, columns } = item(rows);
  const dense = Math.round(rows * 0.95);
  const id = `IF(id <= ${dense}, id, (id - ${dense}) * ${Math.floor(2 ** 40 / (rows - dense))}) AS id`;
  const others = columns.slice(1).map(({ name }) => name);
  return derive(database, 'skewed', rows, ['id BIGINT'], `SELECT ${id}, ${others} FROM item`);
}

/** Ids that a generator such as Snowflake makes are past 2^53. */
export const FIRST_LARGE_ID = 1_700_000_000_000_000_000n;

/** A year of a shop's orders. Most columns repeat a few values, and five follow the order of the rows. */
export function orders(rows: number): Table {
  const pick = (subject: string, count: number): string =>
    `(CAST(CONV(LEFT(MD5(CONCAT('${subject}', seq)), 8), 16, 10) AS SIGNED) % ${count})`;
  const [customer, product] = [pick('customer', 200_000), pick('product', 5000)];
  const [second, day] = [`((seq - 1) * 31536000 DIV ${rows})`, `((seq - 1) * 365 DIV ${rows})`];
  const [quantity, price] = [`(1 + ${pick('quantity', 5)})`, `(CRC32(${product}) % 200 + 0.99)`];
  const status = `INTERVAL(${pick('status', 100)}, 0, 80, 90, 95, 98)`;
  const columns = {
    'id BIGINT': 'seq',
    'order_number BIGINT': `${FIRST_LARGE_ID} + 4096 * seq`,
    'invoice VARCHAR(20)': "CONCAT('INV-', LPAD(seq, 9, '0'))",
    'ordered_at DATETIME': `TIMESTAMP '2024-01-01 00:00:00' + INTERVAL ${second} SECOND`,
    'shipping_fee DECIMAL(12,2)': `3 + ${day} DIV 7 * 0.05`,
    'exchange_rate DOUBLE': `1 + ${day} / 1825e0`,
    'customer_id INT': customer,
    'customer_since DATETIME': `TIMESTAMP '2015-01-01 00:00:00' + INTERVAL ${customer} * 1400 SECOND`,
    'country VARCHAR(2)': `ELT(1 + ${customer} % 8, 'US', 'US', 'US', 'DE', 'GB', 'FR', 'JP', 'BR')`,
    'city VARCHAR(40)': `CONCAT('City ', LEFT(MD5(${customer} % 400), 6))`,
    'product VARCHAR(80)': `CONCAT('Product ', LEFT(MD5(${product}), 10 + ${product} % 20))`,
    'weight DOUBLE': `${product} % 2000 / 100e0`,
    'quantity INT': quantity,
    'unit_price DECIMAL(12,2)': price,
    'total DECIMAL(12,2)': `${quantity} * ${price}`,
    'status VARCHAR(20)': `ELT(${status}, 'delivered', 'shipped', 'paid', 'cancelled', 'returned')`,
    'coupon VARCHAR(20)': `IF(${pick('coupon', 10)} = 0, CONCAT('SAVE', ${day} DIV 30), NULL)`,
    'warehouse_id BIGINT': `${FIRST_LARGE_ID} + 4096 * (CRC32(${customer}) % 40)`,
  };
  const values = Object.entries(columns).map(([definition, value]) => `${value} AS ${definition.split(' ')[0]}`);
  const select = `SELECT ${values} FROM seq_1_to_${rows}`;
  return derive(new Database(`orders_${rows}`), 'orders', rows, Object.keys(columns), select);
}

const WIDE_COLUMNS: [type: string, value: (hash: string) => string][] = [
  ['INT', (hash) => `${hash} % 1000000`],
  ['VARCHAR(20)', (hash) => `IF(${hash} % 10 = 0, NULL, CONCAT('v', HEX(${hash})))`],
  ['DECIMAL(12,2)', (hash) => `${hash} % 10000000 / 100`],
  ['DOUBLE', (hash) => `${hash} % 100000 / 64e0`],
  ['DATETIME', (hash) => `TIMESTAMP '2020-01-01 00:00:00' + INTERVAL ${hash} % 100000000 SECOND`],
];

/** 200 columns of five types, and 2.2 kB a row as text. */
export function wide(rows: number): Table {
  const columns = Array.from({ length: 199 }, (_, i) => {
    const [type, value] = WIDE_COLUMNS[i % WIDE_COLUMNS.length] as (typeof WIDE_COLUMNS)[number];
    return { definition: `c${i} ${type}`, value: `${value(`CRC32(seq * 200 + ${i})`)} AS c${i}` };
  });
  return derive(
    new Database(`wide_${rows}`),
    'wide',
    rows,
    ['id BIGINT', ...columns.map(({ definition }) => definition)],
    `SELECT seq AS id, ${columns.map(({ value }) => value)} FROM seq_1_to_${rows}`,
  );
}

/** Each row has a text of 1 MB, made of hashes so that it does not compress to nothing. */
export function largeValues(rows: number): Table {
  const body = `(SELECT GROUP_CONCAT(MD5(ids.seq * 31250 + parts.seq) SEPARATOR '') FROM seq_1_to_31250 parts)`;
  return derive(
    new Database(`large_values_${rows}`),
    'document',
    rows,
    ['id BIGINT', 'body MEDIUMTEXT'],
    `SELECT seq AS id, ${body} AS body FROM seq_1_to_${rows} ids`,
  );
}

/** A database whose tables each hold the next rows of `source`. */
export function manyTables(source: Table, count: number): Database {
  const database = new Database(`tables_${count}`);
  const statements = source.ranges(count).map(
    (range, i) => `CREATE TABLE IF NOT EXISTS t${i + 1} (PRIMARY KEY (id))
      SELECT * FROM ${source.database.name}.${source.name} WHERE ${range};`,
  );
  database.makeOnce(`t${count}`, statements.join('\n'));
  return database;
}
