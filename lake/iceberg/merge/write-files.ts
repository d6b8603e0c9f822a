// The files that take the place of a data file's rows: a copy of those that stay, or a list of those that do not.
import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { takeAll } from '../../../bytes/spare-buffers';
import { asBuffer, loadCodec } from '../../../formats/compression/blocks';
import { readUnits, type Units } from '../../../formats/typed/decimals';
import { type FieldEncoder, narrow, type Present, type Raw } from '../../../formats/typed/value-type';
import type { StoredType } from '../../../job/layout';
import { openStore } from '../../../stores/open-store';
import type { DataFile } from '../../data-files';
import { PATH_FIELD, POSITION_FIELD } from '../read/delete-file';
import { onlyTargetOf, type ReadTask } from '../read/deletes';
import { openTableFile, withoutRows } from '../read/table-file';
import type { LiveFile, TableFile } from '../table/files';
import { currentSchema, type Field, type TableMetadata } from '../table/metadata';
import type { TableStore } from '../table/table-store';
import { storedTypeOf } from '../table/types';
import { type Compression, compressionOf, FileEncoder } from '../write/file-encoder';

/** On the worker's main thread, heartbeats get through between runs of so many values. */
const VALUES_AT_ONCE = 50_000;

/** A file that is yet to be written. Its `label` is its path in the manifest. */
export interface NewFile extends Pick<TableFile, 'specId' | 'partition'> {
  file: DataFile;
  compression: Compression;
}

/** A data file, and the positions of its rows that are left out, ascending. */
export interface RowSource {
  read: ReadTask;
  dead: ArrayLike<number>;
}

/** In the spec and partition of another file. */
export async function planNewFile(
  store: TableStore,
  table: TableMetadata,
  folder: string,
  { specId, partition }: TableFile,
): Promise<NewFile> {
  const file = await store.dataFile({ path: `${folder}/${randomUUID()}.parquet`, bytes: 0 });
  return { file, specId, partition, compression: compressionOf(table) };
}

/** A copy of a file would lose this column. */
export function findUnwritable(table: TableMetadata): Field | undefined {
  return currentSchema(table).fields.find(({ type }) => !storedTypeOf(type));
}

/** The paths of the delete files that are about one of these data files alone. */
export function deletesOnlyOf(paths: Set<string>, files: LiveFile[]): string[] {
  return files
    .filter((file) => file.content === 'position deletes' && paths.has(onlyTargetOf(file) ?? ''))
    .map(({ path }) => path);
}

/** Copies values as they are stored, so that none is changed or refused for being out of some range. */
export async function copyRows(
  sources: RowSource[] | AsyncIterable<RowSource>,
  fields: Field[],
  target: NewFile,
  signal: AbortSignal,
): Promise<TableFile> {
  await loadCodec(target.compression);
  const encoder = new FileEncoder(fields, target.compression);
  const outs = encoder.fields;
  const puts = fields.map(({ type }, at) => putterOf(storedTypeOf(type) as StoredType, outs[at] as FieldEncoder));
  const rowsAtOnce = Math.ceil(VALUES_AT_ONCE / fields.length);

  function putRows(columns: ArrayLike<Raw>[], start: number, end: number): void {
    for (let row = start; row < end; row++) {
      for (let at = 0; at < puts.length; at++) {
        const value = (columns[at] as ArrayLike<Raw>)[row] as Raw;
        if (value === null) (outs[at] as FieldEncoder).null();
        else (puts[at] as Put)(value);
      }
      encoder.endRow();
    }
  }

  async function* fill(): AsyncGenerator<void> {
    for await (const { read, dead } of sources) {
      const typed = withoutRows(await openTableFile(read, fields, signal), dead);
      for await (const { rows, columns } of typed.batches({ start: 0, end: read.file.bytes }, typed.schema.fields, 0)) {
        for (let start = 0; start < rows; start += rowsAtOnce) {
          yield putRows(columns, start, Math.min(rows, start + rowsAtOnce));
        }
      }
    }
  }
  return { content: 'data', ...(await writeFile(target, encoder, fill(), signal)) };
}

type Put = (value: Present) => void;

function putterOf(stored: StoredType, out: FieldEncoder): Put {
  switch (stored.type) {
    case 'boolean':
      return (value) => out.boolean(Number(value));
    case 'float':
      return (value) => out.float(value as number);
    case 'double':
      return (value) => out.double(value as number);
    case 'decimal':
      return (value) => out.decimal(narrow(BigInt(readUnits(value as Units))));
    case 'string':
    case 'binary':
      return (value) => out.bytes(asBuffer(value as Uint8Array), 0, (value as Uint8Array).length);
    default:
      if (stored.type === 'date' || (stored.type === 'integer' && stored.bits < 64))
        return (value) => out.int32(Number(value));
      return (value) => out.int64(narrow(BigInt(value as bigint)));
  }
}

/** Readers find the one data file that it is about by its bounds, so those are whole. */
export async function writeDeletes(
  { read, dead }: RowSource,
  target: NewFile,
  signal: AbortSignal,
): Promise<TableFile> {
  await loadCodec(target.compression);
  const encoder = new FileEncoder([PATH_FIELD, POSITION_FIELD], target.compression, { wholeBounds: true });
  const [paths, positions] = encoder.fields as [FieldEncoder, FieldEncoder];
  const path = Buffer.from(read.file.label);
  function* fill(): Generator<void> {
    for (let at = 0; at < dead.length; at++) {
      paths.bytes(path, 0, path.length);
      positions.int64(dead[at] as number);
      encoder.endRow();
      if (at % VALUES_AT_ONCE === 0) yield;
    }
  }
  const written = await writeFile(target, encoder, fill(), signal);
  return { content: 'position deletes', ...written, referencedFile: read.file.label };
}

/** Each of the `steps` gives the encoder some rows. A failure leaves no file. */
async function writeFile(
  { file, specId, partition }: NewFile,
  encoder: FileEncoder,
  steps: Iterable<void> | AsyncIterable<void>,
  signal: AbortSignal,
): Promise<Omit<TableFile, 'content'>> {
  async function* chunks(): AsyncGenerator<Buffer> {
    for await (const _ of steps) {
      yield* takeAll(encoder.pending);
      await setImmediate();
      signal.throwIfAborted();
    }
    encoder.finish();
    yield* takeAll(encoder.pending);
  }
  const store = openStore(file.location, file.hadoop);
  try {
    await store.write(file.location.path, chunks(), { signal });
  } catch (error) {
    await store.remove(file.location.path).catch(() => undefined);
    throw error;
  }
  return { path: file.label, format: 'PARQUET', specId, partition, ...encoder.describe() };
}
