import { BLOCK_AREA_BYTES, BLOCK_BYTES } from '../../bytes/cells';
import type { OutputBuffer } from '../../bytes/output-buffer';
import { createMemory, instantiate, STATIC_BYTES } from '../../bytes/wasm';
import type { BlockSink, RowSink } from '../../job/row-sink';
import * as Plan from './block-plan';
import type { TextRules } from './field-writer';

/** How a text file spells a block's values. */
export interface BlockSpelling extends TextRules {
  field: string;
  record: string;
  isLikeMysql: boolean;
  /** The fields for false and true. */
  booleans: Buffer[];
  columns: { style: Plan.Style; nullField: Buffer; leastFractionDigits: number; isEnclosed: boolean }[];
}

interface Speller {
  write(plan: number, columns: number, cells: number, rows: number, out: number): number;
  writtenEnd(): number;
}

const AREA = STATIC_BYTES;
const OUT = AREA + BLOCK_AREA_BYTES;
/** A byte takes at most three, in hex, and a cell of 16 bytes fewer than 48 besides. */
const OUT_BYTES = 8 * BLOCK_BYTES;
const PLAN = OUT + OUT_BYTES;

/** Undefined for a dialect with delimiters outside ASCII, or with very long words. */
export function blockWriterFor(out: OutputBuffer, spelling: BlockSpelling): RowSink['openBlocks'] {
  const { field, record, enclosure = '', specials, markers, booleans, columns } = spelling;
  const characters = [field, record, enclosure, ...specials.map(({ text }) => text)];
  const words = [...markers, ...booleans, ...columns.map(({ nullField }) => nullField)];
  const fits =
    characters.every((text) => Buffer.byteLength(text) <= 1) && words.every(({ length }) => length < Plan.WORD_BYTES);
  return fits ? () => openBlocks(out, spelling) : undefined;
}

function openBlocks(out: OutputBuffer, spelling: BlockSpelling): BlockSink {
  const { length } = spelling.columns;
  const memory = createMemory(PLAN + Plan.COLUMNS + length * Plan.COLUMN_BYTES);
  const speller = instantiate<Speller>('text-rows', memory);
  const bytes = Buffer.from(memory.buffer);
  writePlan(bytes.subarray(PLAN), spelling);
  return {
    memory,
    area: AREA,
    take(cells: number, rows: number): number {
      const taken = speller.write(PLAN, length, cells, rows, OUT);
      out.copy(bytes, OUT, speller.writtenEnd());
      return taken;
    },
  };
}

function writePlan(plan: Buffer, spelling: BlockSpelling): void {
  const { specials, markers, booleans, columns } = spelling;
  const codeOf = (text?: string): number => text?.charCodeAt(0) ?? Plan.NONE;
  function put(text: Buffer | undefined, at: number, size = Plan.WORD_BYTES): void {
    plan.fill(0, at, at + size);
    if (text) plan[at + size - 1] = text.copy(plan, at);
  }

  // Of two rules for a character, the first holds.
  for (const { text, bare, enclosed } of specials.toReversed()) {
    const code = codeOf(text);
    (plan[Plan.SPECIALS + (code & 15)] as number) |= 1 << (code >> 4);
    put(bare, Plan.BARE + 4 * code, 4);
    put(enclosed, Plan.ENCLOSED + 4 * code, 4);
  }
  plan[Plan.ENCLOSURE] = codeOf(spelling.enclosure);
  plan[Plan.ENCLOSED_START] = codeOf(spelling.enclosedStart);
  plan[Plan.ENCLOSES_MARKERS] = Number(spelling.enclosesMarkers);
  plan[Plan.IS_LIKE_MYSQL] = Number(spelling.isLikeMysql);
  plan.writeInt32LE(
    markers.reduce((lengths, { length }) => lengths | (1 << length), 0),
    Plan.MARKER_LENGTHS,
  );
  plan.fill(Plan.NONE, Plan.MARKERS, Plan.FALSE_WORD);
  for (const [index, marker] of markers.entries()) put(marker, Plan.MARKERS + index * Plan.WORD_BYTES);
  put(booleans[0], Plan.FALSE_WORD);
  put(booleans[1], Plan.TRUE_WORD);

  for (const [index, { style, nullField, leastFractionDigits, isEnclosed }] of columns.entries()) {
    const at = Plan.COLUMNS + index * Plan.COLUMN_BYTES;
    put(nullField, at);
    plan[at + Plan.STYLE] = style;
    plan[at + Plan.LEAST_FRACTION_DIGITS] = leastFractionDigits;
    plan[at + Plan.IS_ENCLOSED] = Number(isEnclosed);
    plan[at + Plan.DELIMITER] = codeOf(index === columns.length - 1 ? spelling.record : spelling.field);
  }
}
