import { OutputBuffer } from '../bytes/output-buffer';
import { takeAll } from '../bytes/spare-buffers';
import { repeatsTimes } from '../bytes/zone-clock';
import { type Column, columnNamed } from '../job/columns';
import type { Format } from '../job/format';
import type { Cast } from '../job/import-job';
import type { Layout } from '../job/layout';
import type { Altered } from '../job/result';
import type { RowSink } from '../job/row-sink';
import { AvroWriter } from './avro/avro-writer';
import type { FileShape } from './checksum/file-values';
import { loadCodec } from './compression/blocks';
import { compress, SUFFIXES } from './compression/compress';
import { ParquetWriter } from './parquet/parquet-writer';
import { planCasts } from './rules/cast-plan';
import { CastSink, countLosses } from './rules/cast-sink';
import { withExactKey } from './rules/exact-key';
import { type AmbiguityRule, withAmbiguityRules, withZeroDateRule } from './rules/value-rules';
import { addsOffsets } from './text/dialect';
import { TextSink } from './text/text-sink';
import { chooseLayout } from './typed/choose-layout';
import { keepsInstants, withSourceZone } from './typed/typed-file';
import { createTypedSink } from './typed/typed-sink';

/** Turns the rows of one split into the bytes of one file. Text comes out uncompressed: see `compressFile`. */
export interface Encoder {
  readonly sink: RowSink;
  /** How many bytes `take` would hand over. */
  readonly pendingBytes: number;
  readonly altered: Altered;
  /** Hands over the bytes so far, for the caller to keep. Called only between rows. */
  take(): Buffer;
  /** The same bytes, in as many chunks as keep a row group from being in memory twice. */
  takeAll(): Iterable<Buffer>;
  /** After the last row: makes the rest of the file pending. */
  finish(): void;
  /** What a table's own writer tells the code that stores its bytes. Nobody else looks at it. */
  readonly handover?: unknown;
}

/** A format's half of an encoder, without the rules that apply to every format. */
export interface FileWriter extends Pick<Encoder, 'handover'> {
  values: RowSink;
  openBlocks?: RowSink['openBlocks'];
  file: { pending: Pick<OutputBuffer, 'length' | 'take'>; finish?(): void };
}

/** Wraps a format's sink, and so sees each value after the casts, the rule for zero dates and a table's own rules. */
export type Tap = (file: RowSink) => RowSink;

export interface EncoderOptions {
  format: Format;
  columns: Column[];
  columnTypes: Record<string, Cast>;
  /** For Parquet and Avro: one field for each column, in order. By default, what `chooseLayout` gives. */
  layout?: Layout;
  table?: TableEncoding;
  /** The columns by which the rows will be merged. */
  mergeKey?: string[];
  /** Whether rows that differ in those must still differ as they are written. */
  isKeyExact?: boolean;
  tap?: Tap;
}

/** For a destination that is not plain files, and encodes rows in its own way. */
export interface TableEncoding {
  /** Of what it writes, in place of the job's. */
  format: Format;
  /** The columns by which it tells rows apart. */
  key?: string[];
  /** If it stores each column in one field, in order. */
  layout?: Layout;
  writer(columns: Column[], altered: Altered, tap?: Tap): FileWriter;
  /** How to read its files back. Fails if they cannot be. */
  shape?(columns: Column[]): FileShape;
}

/** Fails at once for a format, a cast or a codec that cannot work with these columns on this machine. */
export async function openEncoder(options: EncoderOptions): Promise<Encoder> {
  await loadCodec((options.table ?? options).format.compression);
  return createEncoder(options);
}

/** As `openEncoder`, for a codec that has been loaded or needs no loading. */
export function createEncoder(options: EncoderOptions): Encoder {
  const { format, columns, columnTypes, table, tap } = options;
  const altered: Altered = {};
  const { casts, columns: written } = planCasts(columns, columnTypes, table ? undefined : format);
  const layout = table || format.type === 'text' ? undefined : (options.layout ?? chooseLayout(format, written));
  const { file, values, handover, openBlocks } =
    table?.writer(written, altered, tap) ?? fileWriter(format, written, layout, altered);

  // mysqldump keeps zero dates as they are.
  const isMysqldump = format.type === 'text' && format.spelling === 'mysqldump';
  const rule = columns[0]?.zeroDates ?? (isMysqldump ? undefined : 'null');
  let sink = withZeroDateRule(tap && !table ? tap(values) : values, written, rule, altered);
  if (casts.some((cast) => cast !== undefined)) {
    // The rule applies on both sides, since a cast can turn a zero date into text, or text into a zero date.
    sink = withZeroDateRule(new CastSink(sink, columns, casts, countLosses(altered, columns)), columns, rule, altered);
  }
  const hasOffsets = !table && format.type === 'text' && addsOffsets(format);
  const key = (table?.key ?? options.mergeKey)?.map((name) => columnNamed(columns, name));
  if (key && options.isKeyExact) {
    const asked = planCasts(columns, columnTypes).casts;
    sink = withExactKey(sink, { columns, key, casts: asked, roundsFloats: !table && isMysqldump }, altered);
  }
  const ambiguities = columns.map((column, index): AmbiguityRule => {
    const isKept =
      !casts[index] && (hasOffsets || keepsInstants((table?.layout ?? layout)?.fields[index]?.stored, column));
    if (isKept || !column.zone || !repeatsTimes(column.zone)) return undefined;
    return key?.includes(column) ? 'refuse' : 'count';
  });
  const shortcuts = {
    losses: altered,
    takesAsPrinted: casts.map((cast) => cast === 'text'),
    // A cast, a tap and an exact key must see each value. No block has a zero date or an ambiguous time.
    openBlocks: tap || casts.some(Boolean) || (key && options.isKeyExact) ? undefined : openBlocks,
  };
  return {
    sink: Object.assign(withAmbiguityRules(sink, columns, ambiguities, altered), shortcuts),
    altered,
    handover,
    get pendingBytes(): number {
      return file.pending.length;
    },
    take: (): Buffer => file.pending.take(),
    takeAll: (): Iterable<Buffer> => takeAll(file.pending),
    finish: (): void => file.finish?.(),
  };
}

/** Compresses what an encoder hands over, unless its format has done so inside the file. */
export function compressFile(chunks: AsyncIterable<Buffer>, format: Format): AsyncIterable<Buffer> {
  return format.type === 'text' ? compress(chunks, format.compression, format.delimiters?.record) : chunks;
}

export function fileSuffix(format: Format): string {
  return format.type === 'text' ? SUFFIXES[format.compression] : `.${format.type}`;
}

function fileWriter(format: Format, columns: Column[], given: Layout | undefined, altered: Altered): FileWriter {
  if (format.type === 'text') {
    const out = new OutputBuffer();
    const values = new TextSink(out, format, columns, altered);
    return { file: { pending: out }, values, openBlocks: values.blockWriter };
  }
  const layout = { ...withSourceZone(given as Layout, columns), zone: given?.zone ?? format.epochZone };
  const file =
    format.type === 'parquet'
      ? new ParquetWriter(layout, format.compression)
      : new AvroWriter(layout, format.compression);
  const openBlocks = file instanceof ParquetWriter ? file.page.blocksOf(columns, layout) : file.blocksOf(columns);
  return { file, openBlocks, values: createTypedSink(file, columns, layout, altered) };
}

/** Of the files that an encoder with these options writes. Fails for those that the decoder could not read back. */
export function shapeOf({ format, columns, columnTypes, layout, table }: EncoderOptions): FileShape {
  const cast = planCasts(columns, columnTypes, table ? undefined : format).columns;
  return table?.shape?.(cast) ?? { format, columns: cast, layout };
}
