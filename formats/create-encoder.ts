import { OutputBuffer } from '../bytes/output-buffer';
import { repeatsTimes } from '../bytes/zone-clock';
import { type Column, columnNamed } from '../job/columns';
import type { Format, TextFormat } from '../job/format';
import type { Cast } from '../job/import-job';
import type { Layout } from '../job/layout';
import type { Altered } from '../job/result';
import { AvroWriter } from './avro/avro-writer';
import type { FileShape } from './checksum/file-values';
import { loadCodec } from './compression/blocks';
import { compress, SUFFIXES } from './compression/compress';
import { bufferedFile, type Encoder, type FileWriter, type Tap } from './encoder';
import { ParquetWriter } from './parquet/parquet-writer';
import { planCasts } from './rules/cast-plan';
import { CastSink, countLosses } from './rules/cast-sink';
import { type AmbiguityRule, withAmbiguityRules, withZeroDateRule } from './rules/date-rules';
import { addsOffsets } from './text/dialect';
import { TextSink } from './text/text-sink';
import { chooseLayout } from './typed/choose-layout';
import { isSourceInstant, withSourceZone } from './typed/file-notes';
import { createTypedSink } from './typed/typed-sink';

export interface EncoderOptions {
  format: Format;
  columns: Column[];
  columnTypes: Record<string, Cast>;
  /** For Parquet and Avro: one field for each column, in order. By default, what `chooseLayout` gives. */
  layout?: Layout;
  table?: TableEncoding;
  /** The columns by which the rows will be merged. */
  mergeKey?: string[];
  tap?: Tap;
}

/** For a destination that is not plain files, and encodes rows in its own way. */
export interface TableEncoding {
  /** Of what it writes, in place of the job's. */
  format: Format;
  /** The columns by which it tells rows apart. */
  key?: string[];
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
export function createEncoder({
  format,
  columns,
  columnTypes,
  layout: given,
  table,
  mergeKey,
  tap,
}: EncoderOptions): Encoder {
  const altered: Altered = {};
  const isFile = !table;
  const plan = planCasts(columns, columnTypes, isFile ? format : undefined);
  // mysqldump keeps zero dates as they are.
  const rule =
    columns[0]?.zeroDates ?? (format.type === 'text' && format.spelling === 'mysqldump' ? undefined : 'null');
  const layout = isFile && format.type !== 'text' ? (given ?? chooseLayout(format, plan.columns)) : undefined;
  function chooseWriter(): FileWriter {
    if (table) return table.writer(plan.columns, altered, tap);
    if (format.type === 'text') return textFile(format, plan.columns, altered);
    return typedFile(format, plan.columns, layout as Layout, altered);
  }
  const { file, values, partitioned } = chooseWriter();

  let sink = withZeroDateRule(tap && !table ? tap(values) : values, plan.columns, rule, altered);
  if (plan.casts.some((cast) => cast !== undefined)) {
    // The rule stands on both sides, since a cast can turn a zero date into text, or text into a zero date.
    sink = withZeroDateRule(new CastSink(sink, columns, plan.casts, countLosses(altered)), columns, rule, altered);
  }
  const hasOffsets = isFile && format.type === 'text' && addsOffsets(format);
  const key = (table?.key ?? mergeKey)?.map((part) => columnNamed(columns, part)?.name);
  const ambiguities = columns.map(({ name, zone }, index): AmbiguityRule => {
    const isKept = !plan.casts[index] && (hasOffsets || isSourceInstant(layout?.fields[index]?.stored));
    if (isKept || !zone || !repeatsTimes(zone)) return undefined;
    return key?.includes(name) ? 'refuse' : 'count';
  });
  const takesAsPrinted = plan.casts.map((cast) => cast === 'text');
  return {
    sink: Object.assign(withAmbiguityRules(sink, ambiguities, altered), { takesAsPrinted }),
    altered,
    partitioned,
    get pendingBytes(): number {
      return file.pendingBytes;
    },
    take: (): Buffer => file.take(),
    finish: (): void => file.finish(),
  };
}

/** Compresses what an encoder hands over, unless its format has done so inside the file. */
export function compressFile(chunks: AsyncIterable<Buffer>, format: Format): AsyncIterable<Buffer> {
  return format.type === 'text' ? compress(chunks, format.compression, format.delimiters?.record) : chunks;
}

export function fileSuffix(format: Format): string {
  return format.type === 'text' ? SUFFIXES[format.compression] : `.${format.type}`;
}

function textFile(format: TextFormat, columns: Column[], altered: Altered): FileWriter {
  const out = new OutputBuffer();
  return { file: bufferedFile(out), values: new TextSink(out, format, columns, altered) };
}

function typedFile(
  format: Exclude<Format, TextFormat>,
  columns: Column[],
  given: Layout,
  altered: Altered,
): FileWriter {
  const layout = { ...withSourceZone(given, columns), zone: given.zone ?? format.epochZone };
  const file =
    format.type === 'parquet'
      ? new ParquetWriter(layout, format.compression)
      : new AvroWriter(layout, format.compression);
  return { file, values: createTypedSink(file, columns, layout, altered) };
}

/** Of the files that an encoder with these options writes. Fails for those that the decoder could not read back. */
export function shapeOf({ format, columns, columnTypes, layout, table }: EncoderOptions): FileShape {
  const cast = planCasts(columns, columnTypes, table ? undefined : format).columns;
  return table?.shape?.(cast) ?? { format, columns: cast, layout };
}
