// Loads a file into a database's batches, with and without the WebAssembly that writes plain rows.
import { expect } from 'vitest';
import { createSink, valuesLoader } from '../../../databases/mysql/export/loader';
import type { Session } from '../../../databases/mysql/session';
import { CopySink } from '../../../databases/postgres/export/copy-sink';
import type { NestedType } from '../../../databases/postgres/export/types';
import type { Loader, LoadSink } from '../../../databases/table-writer';
import type { InputFile, ReadPosition } from '../../../formats/decoder';
import type { ColumnKind, ZoneRules } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { TargetColumn, TargetTable } from '../../../job/export-steps';
import { withPlainLines } from '../../../transfer/export/plain-lines';
import { decoderFor } from './decode';

/** Gives the same draws for the same seed, and far sooner than a hash would. */
export function draws(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  function below(limit: number) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % limit;
  }
  return { below, pick: <const T>(...choices: T[]): T => choices[below(choices.length)] };
}
export type Draws = ReturnType<typeof draws>;

/** A kind, its type in MySQL, its type and modifier in PostgreSQL, and its scale. */
export const TYPES = {
  int: ['integer', 'bigint', 'int8', -1],
  oid: ['integer', 'int unsigned', 'oid', -1],
  flag: ['boolean', 'tinyint(1)', 'bool', -1],
  price: ['decimal', 'decimal(30,2)', 'numeric', (30 << 16) + 2 + 4, 2],
  whole: ['decimal', 'decimal(30,0)', 'numeric', (30 << 16) + 4, 0],
  double: ['double', 'double', 'float8', -1],
  scaled: ['double', 'double(20,3)', 'float8', -1, 3],
  float: ['float', 'float', 'float4', -1],
  date: ['date', 'date', 'date', -1],
  seconds: ['datetime', 'datetime', 'timestamp', 0, 0],
  millis: ['datetime', 'datetime(3)', 'timestamp', 3, 3],
  instant: ['timestamp', 'timestamp(6)', 'timestamptz', 6, 6],
  text: ['text', 'text', 'text', -1],
  char: ['text', 'char(9)', 'bpchar', 13],
  label: ['text', "enum('a','b c')", 'name', -1],
  bytes: ['binary', 'blob', 'bytea', -1],
} satisfies Record<string, [ColumnKind, string, string, number, number?]>;
export type TypeName = keyof typeof TYPES;

const ZONES: (ZoneRules | undefined)[] = [
  undefined,
  { changes: [], offsets: [0] },
  { changes: [], offsets: [0] },
  { changes: [], offsets: [28_800] },
  { changes: [1_711_846_800, 1_729_990_800], offsets: [3600, 7200, 3600] },
];

/** Each call of the result makes the same sink anew. */
export function drawSink(
  { below, pick }: Draws,
  types: TypeName[],
  names?: string[],
): [TargetColumn[], () => LoadSink] {
  const columns = types.map((type, index): TargetColumn => {
    const [kind, sourceType, , , scale] = TYPES[type];
    const generated = index > 0 && below(20) === 0;
    return {
      name: names?.[index] ?? `c${index}`,
      kind,
      sourceType,
      scale,
      nullable: below(20) > 0,
      unsigned: false,
      generated,
    };
  });
  const [input, session] = [pick(...ZONES), below(5) === 0 ? pick(...ZONES) : undefined];
  const target = {
    columns,
    method: pick('direct', 'staged'),
    computes: below(5) === 0,
    zones: input && { input, session },
  } as TargetTable;
  const rowEnd = { fillers: pick([], ['0', 'x']), numbered: pick(true, false) };
  const pgTypes = types.map((type) => ({ name: TYPES[type][2], modifier: TYPES[type][3] }) as NestedType);
  const create = pick<() => LoadSink>(
    () => createSink(target),
    () => valuesLoader({ backslashEscapes: true } as Session, target, async () => {}).sink,
    () => new CopySink(target, pgTypes, rowEnd),
  );
  return [columns, create];
}

export interface Load {
  file: InputFile;
  format: object;
  columns: TargetColumn[];
  createSink(): LoadSink;
  batchBytes: number;
  batchRows: number;
  from?: ReadPosition;
}

/** All that an export would send, record or report. `quickRows` are those that the sink did not end itself. */
export async function load(given: Load, isQuick: boolean) {
  const { file, format, columns, createSink, batchBytes, batchRows, from } = given;
  const sink = createSink();
  const { batch } = sink;
  const fed = isQuick ? withPlainLines({ sink, batchBytes } as Loader, 7, () => batchRows) : sink;
  const stream = decoderFor(format).open(file, { start: 0, end: file.bytes }, columns, fed, from);
  sink.origin = { piece: 7, stream };
  let quickRows = 0;
  const endRow = sink.endRow.bind(sink);
  sink.endRow = () => {
    quickRows--;
    endRow();
  };
  const outcome: object[] = [];
  try {
    for (let more = true; more; batch.clear()) {
      more = await stream.read(() => batch.length >= batchBytes || batch.rows >= batchRows);
      const rows = Array.from({ length: batch.rows }, (_, row) => `${batch.lineOf(row)}:${batch.startOf(row + 1)}`);
      const text = batch.bytes.toString('latin1', 0, batch.length);
      outcome.push({
        text,
        rows: rows.join(),
        ...stream.cursor,
        all: stream.rows,
        altered: JSON.stringify(sink.altered),
      });
      quickRows += batch.rows;
    }
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    // The rows before a fault are never sent, but they show as much as any others.
    const text = batch.bytes.toString('latin1', 0, batch.startOf(batch.rows));
    outcome.push({ text, code: error.code, message: error.message, field: error.field });
    quickRows += batch.rows;
  }
  await stream.close();
  return { outcome, quickRows };
}

/** Fails unless both ways agree on each load, and both the quick way and refusals are common. */
export async function compareLoads(seeds: number, draw: (random: Draws) => Load, leastQuickRows: number) {
  let [quickRows, refusals] = [0, 0];
  for (let seed = 0; seed < seeds; seed++) {
    const drawn = draw(draws(seed));
    const [quick, general] = [await load(drawn, true), await load(drawn, false)];
    expect(quick.outcome, `seed ${seed}`).toEqual(general.outcome);
    quickRows += quick.quickRows;
    refusals += Number('code' in (general.outcome.at(-1) as object));
  }
  expect(quickRows).toBeGreaterThan(leastQuickRows * seeds);
  expect(refusals).toBeGreaterThan(seeds / 10);
}
