import type { Column } from '../job/columns';
import { DecantError } from '../job/errors';
import type { Layout } from '../job/layout';
import { openAvro } from './avro/avro-file';
import { AVRO_MAGIC } from './avro/schema';
import { DamageReporter, type InputFile, readRange } from './decoder';
import { PARQUET_MAGIC } from './parquet/schema';
import { columnOfField, requireStoredType, type TypedFile } from './typed/typed-file';

const AVRO_KEYS_WITHIN = 4096;
const SEQUENCE_MAGIC = Buffer.from('SEQ\x06');
/** Starts a Thrift structure whose first field is a number, as Parquet's pages and footer do. No text has it. */
const THRIFT_START = 0x15;

interface OpenedFile extends TypedFile {
  type: 'parquet' | 'avro';
}

/** Goes by the file's content, and gives undefined for text. */
export async function openTypedFile(file: InputFile): Promise<OpenedFile | undefined> {
  const type = await typeOf(file);
  if (type === undefined) return undefined;
  const reporter = new DamageReporter(file, type === 'avro' ? 'Avro' : 'Parquet');
  const fail = (error: unknown): Promise<never> => Promise.reject(reporter.explain(error));
  // Parquet's libraries take a while to load, and most runs need none of them.
  const open = type === 'avro' ? openAvro : (await import('./parquet/parquet-file.js')).openParquet;
  const typed = await open(reporter.file).catch(fail);
  return {
    type,
    ...typed,
    cutPoints: (count) => typed.cutPoints(count).catch(fail),
    rowsBefore: (offset) => typed.rowsBefore(offset).catch(fail),
    async *batches(range, fields, skip, mayPack) {
      try {
        yield* typed.batches(range, fields, skip, mayPack);
      } catch (error) {
        throw reporter.explain(error);
      } finally {
        await file.hold?.(0);
      }
    },
  };
}

interface FileContents {
  type: OpenedFile['type'];
  /** Decoding a file as these, and encoding them with `layout`, changes no value and no type. */
  columns: Column[];
  layout: Layout;
}

/** What a Parquet or Avro file holds, or undefined for text. A nested field is an error. */
export async function readTypedContents(file: InputFile): Promise<FileContents | undefined> {
  const typed = await openTypedFile(file);
  if (typed === undefined) return undefined;
  const fields = typed.schema.fields.map((field) => ({ ...field, stored: requireStoredType(field, file.name) }));
  const columns = fields.map((field) => columnOfField(field, field.stored));
  return { type: typed.type, columns, layout: { ...typed.schema, fields } };
}

/** A magic number alone could be the start of a text such as `PAR1,...`, so what follows it must agree. */
async function typeOf(file: InputFile): Promise<OpenedFile['type'] | undefined> {
  const reporter = new DamageReporter(file, 'data');
  const first = (count: number): Promise<Buffer> =>
    readRange(reporter.file, 0, count).catch((error) => Promise.reject(reporter.explain(error)));
  const head = await first(5);
  const magic = head.subarray(0, 4);
  if (magic.equals(PARQUET_MAGIC) && (head[4] === THRIFT_START || file.name.endsWith('.parquet'))) return 'parquet';
  if (magic.equals(AVRO_MAGIC) && (file.name.endsWith('.avro') || (await first(AVRO_KEYS_WITHIN)).includes('avro.')))
    return 'avro';
  if (magic.equals(SEQUENCE_MAGIC)) {
    const message = `${file.name} is a SequenceFile, which only the Java classes that wrote it can read. Write the data as Avro, Parquet or text.`;
    throw new DecantError('BadValue', message);
  }
  return undefined;
}
