import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { type EncoderOptions, openEncoder } from '../../../formats/create-encoder';
import type { FileRange, InputFile, ReadPosition } from '../../../formats/decoder';
import type { Column, ColumnKind } from '../../../job/columns';
import { formatSchema } from '../../../job/format';
import { tempDir } from '../../support/decant';
import { collector, decoderFor, fileOf } from './decode';
import { feed, type Value } from './encode';

export function column(name: string, kind: ColumnKind, details: Partial<Column> = {}): Column {
  return { name, kind, sourceType: kind, nullable: true, unsigned: false, ...details };
}

export async function encodeFile(
  format: object,
  columns: Column[],
  rows: Iterable<Value[]>,
  options: Partial<EncoderOptions> = {},
) {
  const encoder = await openEncoder({ format: formatSchema.parse(format), columns, columnTypes: {}, ...options });
  for (const row of rows) {
    for (const [index, value] of row.entries()) feed(encoder.sink, index, columns[index].kind, value);
    encoder.sink.endRow();
  }
  encoder.finish();
  return { bytes: encoder.take(), altered: encoder.altered };
}

/** Arrives in pieces that end anywhere. */
export function inputFile(content: Buffer | string, name = 'data', piece = 4099): InputFile {
  return fileOf(typeof content === 'string' ? readFileSync(content) : content, { name, chunks: [piece] });
}

export async function decodeFile(
  file: InputFile,
  columns: Column[],
  format: object = {},
  range?: FileRange,
  from?: ReadPosition,
  limit = Number.POSITIVE_INFINITY,
) {
  const { rows, sink } = collector(columns);
  const stream = decoderFor(format).open(file, range ?? { start: 0, end: file.bytes }, columns, sink, from);
  try {
    await stream.read(() => rows.length >= limit);
    return { rows, cursor: stream.cursor };
  } finally {
    await stream.close();
  }
}

export const UTC = { epochZone: 'UTC' };

/** Reads every range of a cut, opening it anew from its cursor after each `step` rows. */
export async function decodeInSteps(file: InputFile, columns: Column[], count: number, step: number) {
  const ranges = await decoderFor().cut(file, count);
  const all: Value[][] = [];
  for (const range of ranges) {
    for (let from: ReadPosition | undefined, more = true; more; ) {
      const { rows, cursor } = await decodeFile(file, columns, UTC, range, from, step);
      all.push(...rows);
      from = cursor;
      more = rows.length === step;
    }
  }
  return { ranges, rows: all };
}

let database: Promise<DuckDBInstance> | undefined;

export async function duck(sql: string) {
  database ??= DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' });
  const connection = await (await database).connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowsJson();
  } finally {
    connection.closeSync();
  }
}

/** A Parquet file by DuckDB. */
export async function written(select: string, options = '') {
  const path = join(tempDir(), 'theirs');
  await duck(`COPY (${select}) TO '${path}' (FORMAT parquet${options && `, ${options}`})`);
  return Object.assign(inputFile(path), { path });
}

export function saved(path: string, bytes: Buffer) {
  writeFileSync(path, bytes);
  return path;
}

/** A column of every type, with its stored type as DuckDB names it and values at its edges. */
export const EDGES: [Column, string, Value[]][] = [
  [column('flag', 'boolean', { bits: 1 }), 'BOOLEAN', [1, 0, 1]],
  [column('tiny flag', 'boolean', { bits: 8 }), 'TINYINT', [2, -128, 127]],
  [column('u8', 'integer', { bits: 8, unsigned: true }), 'SMALLINT', [0, 128, 255]],
  [column('u32', 'integer', { bits: 32, unsigned: true }), 'BIGINT', [0, 2 ** 31, 2 ** 32 - 1]],
  [column('i64', 'integer', { bits: 64 }), 'BIGINT', [-(2n ** 63n), 1 - 2 ** 53, 2n ** 63n - 1n]],
  [column('u64', 'integer', { bits: 64, unsigned: true }), 'DECIMAL(20,0)', [0, 2n ** 63n, 2n ** 64n - 1n]],
  [column('year', 'year'), 'INTEGER', [0, 1901, 2155]],
  [column('price', 'decimal', { precision: 4, scale: 2 }), 'DECIMAL(4,2)', ['-99.99', '0.00', '99.99']],
  [
    column('wide', 'decimal', { precision: 38, scale: 1 }),
    'DECIMAL(38,1)',
    [`-${'9'.repeat(37)}.9`, '900719925474099.3', '0.1'],
  ],
  [
    column('wider', 'decimal', { precision: 65, scale: 30 }),
    'VARCHAR',
    [`${'9'.repeat(35)}.${'9'.repeat(30)}`, '-0.5', '0'],
  ],
  [column('f', 'float'), 'FLOAT', [1.25, -0.5, 0]],
  [column('d', 'double'), 'DOUBLE', [0.1, -1.5, 123456.789]],
  [column('day', 'date'), 'DATE', ['1000-01-01', '1582-10-10', '9999-12-31']],
  [
    column('at', 'datetime'),
    'TIMESTAMP',
    ['1000-01-01 00:00:00.000001', '1969-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999'],
  ],
  [column('span', 'time'), 'VARCHAR', ['-838:59:59', '24:30:00.000001', '00:00:00']],
  [column('名', 'text'), 'VARCHAR', ['', 'a,b\n\t😀', 'x'.repeat(300)]],
  [column('字', 'binary'), 'BLOB', [Buffer.alloc(0), Buffer.of(0, 255), Buffer.from('a')]],
];
export const EDGE_COLUMNS = EDGES.map(([each]) => each);
export const EDGE_ROWS = [0, 1, 3, 2].map((row) => EDGES.map(([, , values]) => values[row] ?? null));
