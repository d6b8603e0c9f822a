import { BLOCK_AREA_BYTES, BLOCK_BYTES, CELL_BYTES } from '../../bytes/cells';
import { createMemory, instantiate, STATIC_BYTES } from '../../bytes/wasm';
import type { Layout, StoredType } from '../../job/layout';
import type { BlockSink } from '../../job/row-sink';
import type { CellRule } from '../typed/cell-rules';
import { decimalBytes } from '../typed/decimals';

/** Those of avro-rows.as.ts. */
interface Exports {
  setRule(rules: number, column: number, ...rule: [number, number, bigint, bigint, number, boolean]): void;
  write(rules: number, columns: number, cells: number, rows: number, out: number, full: number): number;
  endOfWritten(): number;
}

/** Where encoded rows go. */
export interface AvroRows {
  /** How many bytes would end the file's own block. */
  readonly room: number;
  addRows(count: number, bytes: Buffer, start: number, end: number): void;
}

const AREA = STATIC_BYTES;
const OUT = AREA + BLOCK_AREA_BYTES;
/** A cell of 16 bytes takes at most 18, besides any text. */
const RULES = OUT + 4 * BLOCK_BYTES;
const RULE_BYTES = 32;
const WIDTHS: Partial<Record<StoredType['type'], number>> = { boolean: 1, float: 4, double: 8 };

export function openBlockWriter(file: AvroRows, { fields }: Layout, rules: CellRule[]): BlockSink {
  const memory = createMemory(RULES + fields.length * RULE_BYTES);
  const wasm = instantiate<Exports>('avro-rows', memory);
  const bytes = Buffer.from(memory.buffer);
  for (const [column, { stored }] of fields.entries()) {
    const { reading, given, min, max } = rules[column] as CellRule;
    const width = stored.type === 'decimal' ? decimalBytes(stored.precision) : (WIDTHS[stored.type] ?? 0);
    wasm.setRule(RULES, column, reading, given, min, max, width, stored.type === 'decimal');
  }
  function take(cells: number, rows: number): number {
    const count = wasm.write(RULES, fields.length, cells, rows, OUT, OUT + file.room);
    if (count === 0) return 0;
    file.addRows(count, bytes, OUT, wasm.endOfWritten());
    return count + take(cells + count * fields.length * CELL_BYTES, rows - count);
  }
  return { memory, area: AREA, take };
}
