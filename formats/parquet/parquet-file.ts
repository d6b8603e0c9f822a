import { parquetMetadataAsync, parquetSchema } from 'hyparquet/src/metadata.js';
import type { ColumnMetaData, RowGroup } from 'hyparquet/src/types.js';
import { checkLength, type FileRange, type InputFile, readRange } from '../decoder';
import { PackedValues } from '../typed/packed-values';
import type { ColumnBatch, FileField, TypedFile } from '../typed/typed-file';
import { type FieldPlan, type FieldReader, openField } from './field-reader';
import { type Leaf, PageReader, type Values } from './page-reader';
import { readParquetSchema } from './read-schema';

/** Shared among a row group's columns. A group that is no larger costs the store one request. */
const READ_AHEAD_BYTES = 32 * 1024 * 1024;
const FOOTER_GUESS_BYTES = 64 * 1024;

interface Group {
  start: number;
  rows: number;
  chunks: ColumnMetaData[];
}

export async function openParquet(file: InputFile): Promise<TypedFile> {
  const slice = async (start: number, end = file.bytes): Promise<ArrayBuffer> =>
    (await readRange(file, start, start + checkLength(end - start))).buffer;
  const options = { initialFetchSize: FOOTER_GUESS_BYTES, geoparquet: false };
  const metadata = await parquetMetadataAsync({ byteLength: file.bytes, slice }, options);
  const root = parquetSchema(metadata);
  const { schema, types, bySpark, plans } = readParquetSchema(root, metadata);
  const groups = metadata.row_groups.filter((group) => group.num_rows > 0).map(toGroup);

  return {
    schema,
    types,
    ids: root.children.map(({ element }) => element.field_id),
    bySpark,

    async cutPoints(count: number): Promise<number[]> {
      const points: number[] = [];
      let before = 0;
      for (const { start, rows } of groups.toSorted((a, b) => a.start - b.start)) {
        // A group goes to the range in which its middle falls.
        const range = Math.floor(((before + rows / 2) * count) / Number(metadata.num_rows));
        if (before > 0 && range > points.length) points.push(start);
        before += rows;
      }
      return points;
    },

    rowsBefore: async (offset) => groups.reduce((sum, { start, rows }) => (start < offset ? sum + rows : sum), 0),

    async *batches(range: FileRange, fields: FileField[], skip: number, mayPack = false): AsyncGenerator<ColumnBatch> {
      const wanted = fields.map((field) => plans[schema.fields.indexOf(field)] as FieldPlan);
      let toSkip = skip;
      for (const group of groups.filter(({ start }) => start >= range.start && start < range.end)) {
        if (toSkip < group.rows) yield* readGroup(await openFields(file, group, wanted, mayPack), group.rows, toSkip);
        toSkip = Math.max(0, toSkip - group.rows);
        await file.hold?.(0);
      }
    },
  };
}

function toGroup({ columns, num_rows }: RowGroup): Group {
  const chunks = columns.map(({ meta_data, file_path }) => {
    if (!meta_data || file_path) throw new Error('its columns are encrypted, or kept in other files');
    return meta_data;
  });
  return { start: spanOf(chunks).start, rows: Number(num_rows), chunks };
}

function spanOf(chunks: ColumnMetaData[]): FileRange {
  // Some writers give a dictionary that is not there the offset 0.
  const starts = chunks.map((chunk) => Number(chunk.dictionary_page_offset || chunk.data_page_offset));
  const ends = chunks.map((chunk, index) => (starts[index] as number) + Number(chunk.total_compressed_size));
  return { start: Math.min(...starts), end: Math.max(...ends) };
}

async function openFields(file: InputFile, group: Group, plans: FieldPlan[], mayPack: boolean): Promise<FieldReader[]> {
  const chunkOf = ({ index, element }: Leaf): ColumnMetaData => {
    const chunk = group.chunks[index];
    if (chunk?.path_in_schema.at(-1) !== element.name) throw new Error(`a row group lacks column ${element.name}`);
    return chunk;
  };
  const chunks = plans.flatMap(({ leaves }) => leaves.map(chunkOf));
  const span = spanOf(chunks);
  const whole = span.end - span.start <= READ_AHEAD_BYTES ? await readRange(file, span.start, span.end) : undefined;
  const step = Math.ceil(READ_AHEAD_BYTES / chunks.length);

  // Each read ends before the next starts, or a wide table would hold a connection for every column.
  async function* bytesOf({ start, end }: FileRange): AsyncGenerator<Buffer> {
    if (whole) yield whole.subarray(start - span.start, end - span.start);
    else for (let at = start; at < end; at += step) yield await readRange(file, at, Math.min(end, at + step));
  }

  // Only an unusually large page waits for memory. A column's dictionary stays in memory until the group ends.
  const beforePage = (bytes: number): Promise<void> | undefined =>
    bytes > READ_AHEAD_BYTES ? file.hold?.(bytes) : undefined;
  const openLeaf = (leaf: Leaf): PageReader =>
    new PageReader(bytesOf(spanOf([chunkOf(leaf)])), chunkOf(leaf).codec, leaf, beforePage);
  return plans.map((plan) => openField(plan, plan.leaves.map(openLeaf), mayPack));
}

async function* readGroup(readers: FieldReader[], groupRows: number, skip: number): AsyncGenerator<ColumnBatch> {
  for (let done = 0; done < groupRows; ) {
    let rows = (done < skip ? skip : groupRows) - done;
    for (const reader of readers) rows = Math.min(rows, await reader.available());
    const columns = readers.map((reader) => reader.take(rows));
    if (done >= skip) yield toBatch(rows, columns);
    done += rows;
  }
}

function toBatch(rows: number, taken: (Values | PackedValues)[]): ColumnBatch {
  const columns = taken.map((values) => (values instanceof PackedValues ? [] : values));
  const packed = taken.map((values) => (values instanceof PackedValues ? values : undefined));
  return packed.some(Boolean) ? { rows, columns, packed } : { rows, columns };
}
