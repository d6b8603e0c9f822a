import { compressFile, openEncoder } from '../../formats/create-encoder';
import type { InputFile, RecordStream } from '../../formats/decoder';
import { openTypedFile } from '../../formats/open-typed-file';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import { BYTE_ORDER_MARK, resolveDialect, type TextDialect } from '../../formats/text/dialect';
import { nullFieldsOf } from '../../formats/text/field-writer';
import { Content } from '../../formats/text/read/content';
import { DelimitedDecoder } from '../../formats/text/read/delimited-decoder';
import { chooseLayout } from '../../formats/typed/choose-layout';
import { counterparts } from '../../formats/typed/common-schema';
import { TypedDecoder } from '../../formats/typed/typed-decoder';
import { columnOfField, type FileField, requireStoredType, type TypedFile } from '../../formats/typed/typed-file';
import { Zone } from '../../formats/typed/zone';
import type { Column } from '../../job/columns';
import type { Format, TextFormat, TypedFormat } from '../../job/format';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import { type DataFile, openDataFile } from '../../lake/data-files';
import type { RowSet } from '../../lake/shared/match-keys';
import { type RowRange, readSuperseded } from '../../lake/shared/superseded-rows';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { Location } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import type { WriteOptions } from '../../stores/store';
import { type Measured, measured, type SharedProgress } from '../shared-progress';

const MARK = Buffer.from(BYTE_ORDER_MARK);
const RECORDS_AT_ONCE = 4096;
const NO_RANGE: RowRange = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
const CHUNK_BYTES = 2 ** 20;

export interface MergeSource extends Pick<FileToCopy, 'change'> {
  file: DataFile;
  /** The rows to leave out, and the local file that says where they are. */
  lost?: RowSet;
  spool?: string;
}

interface WriteTask {
  format: Format;
  sources: MergeSource[];
  file: Location;
  hadoop: HadoopConfig;
  options: Omit<WriteOptions, 'signal'>;
}

/** Writes the surviving rows of some files into one. */
export async function writeMergedFile(task: WriteTask, _: SharedProgress, signal: AbortSignal): Promise<Measured> {
  const { format, sources, file, hadoop, options } = task;
  const parts = sources.map(({ file: source, change, ...rows }) => ({
    file: openDataFile(source, signal),
    superseded: readSuperseded(rows),
    change,
  }));
  const content = format.type === 'text' ? copyText(parts, format) : copyTyped(parts, format);
  const stored = { bytes: 0, crc32: 0 };
  const chunks = measured(compressFile(content, format), stored);
  await openStore(file, hadoop).write(file.path, chunks, { ...options, signal });
  return stored;
}

interface FileToCopy {
  file: InputFile;
  superseded: AsyncGenerator<RowRange>;
  /** The fields that a Parquet or Avro file is to have, or the columns that text gains. New ones are NULL. */
  change?: { fields: FileField[] } | Padding;
}

interface Padding {
  held: Column[];
  added: Column[];
}

const ignore = (): void => undefined;
const DISCARDING_SINK: RowSink = {
  null: ignore,
  integer: ignore,
  decimal: ignore,
  float: ignore,
  double: ignore,
  dateTime: ignore,
  time: ignore,
  text: ignore,
  binary: ignore,
  endRow: ignore,
};

/** Joins the files' records as the bytes that they are, less the superseded ones. */
export async function* copyText(parts: FileToCopy[], format: TextFormat): AsyncGenerator<Buffer> {
  const recordDelimiter = resolveDialect(format).record;
  const delimiter = Buffer.from(recordDelimiter);
  let isFirst = true;
  for (const part of parts) {
    let tail = delimiter;
    const { change } = part;
    const isPadded = change !== undefined && 'added' in change;
    for await (const chunk of isPadded ? paddedRecords(part, change, format) : survivingBytes(part, recordDelimiter)) {
      // Readers drop U+FEFF at the start of a file, so a first value that starts with it needs another in front.
      if (isFirst && startsWithMark(chunk)) yield MARK;
      isFirst = false;
      tail = Buffer.concat([tail, chunk.subarray(-delimiter.length)]).subarray(-delimiter.length);
      yield chunk;
    }
    if (!tail.equals(delimiter)) yield delimiter;
  }
}

async function* survivingBytes({ file, superseded }: FileToCopy, recordDelimiter: string): AsyncGenerator<Buffer> {
  try {
    let [start, end] = (await superseded.next()).value ?? NO_RANGE;
    let offset = 0;
    for await (const chunk of new Content(file, 'utf-8', recordDelimiter).read(0, file.bytes)) {
      const kept: Buffer[] = [];
      let at = offset === 0 && startsWithMark(chunk) ? MARK.length : 0;
      while (at < chunk.length && start - offset < chunk.length) {
        kept.push(chunk.subarray(at, Math.max(at, start - offset)));
        at = end - offset;
        if (at <= chunk.length) [start, end] = (await superseded.next()).value ?? NO_RANGE;
      }
      const bytes = kept.length === 0 ? chunk.subarray(at) : Buffer.concat([...kept, chunk.subarray(at)]);
      offset += chunk.length;
      if (bytes.length > 0) yield bytes;
    }
  } finally {
    await superseded.return(undefined);
  }
}

/** Reads the file twice side by side: with the parser, for where each record ends, and as the bytes to copy. */
async function* paddedRecords(
  { file, superseded }: FileToCopy,
  { held, added }: Padding,
  format: TextFormat,
): AsyncGenerator<Buffer> {
  const dialect = resolveDialect(format);
  const nulls = nullFieldsOf(dialect, added).flatMap((marker) => [Buffer.from(dialect.field), marker]);
  const ending = Buffer.concat([...nulls, Buffer.from(dialect.record)]);
  const records = DelimitedDecoder.forRecorded(format).openSome(file, held, [], DISCARDING_SINK);
  const chunks = new Content(file, 'utf-8', dialect.record).read(0, file.bytes);
  let unread: Buffer = Buffer.alloc(0);
  let offset = 0;
  try {
    let [skipStart, skipEnd] = (await superseded.next()).value ?? NO_RANGE;
    for (let more = true; more; ) {
      const ends: number[] = [];
      more = await records.read(() => ends.push(records.cursor.offset) >= RECORDS_AT_ONCE);
      const kept: Buffer[] = [];
      for (const end of ends) {
        while (unread.length < end - offset) unread = Buffer.concat([unread, (await chunks.next()).value]);
        const start = offset === 0 && startsWithMark(unread) ? MARK.length : 0;
        if (end <= skipStart) kept.push(withoutDelimiter(unread.subarray(start, end - offset), dialect), ending);
        if (end >= skipEnd) [skipStart, skipEnd] = (await superseded.next()).value ?? NO_RANGE;
        unread = unread.subarray(end - offset);
        offset = end;
      }
      if (kept.length > 0) yield Buffer.concat(kept);
    }
  } finally {
    await Promise.all([superseded.return(undefined), chunks.return(undefined), records.close()]);
  }
}

/** A file's last record may have none, and a line may end in CR LF. */
function withoutDelimiter(record: Buffer, { record: delimiter, escape: escaper, enclosure }: TextDialect): Buffer {
  const endsWith = (text: string, end: number): boolean =>
    record.subarray(Math.max(0, end - Buffer.byteLength(text)), end).toString() === text;
  const strip = (text: string, end: number): number => {
    if (!endsWith(text, end)) return end;
    const start = end - Buffer.byteLength(text);
    let escapes = 0;
    if (escaper !== undefined && escaper !== enclosure) {
      while (endsWith(escaper, start - escapes * Buffer.byteLength(escaper))) escapes++;
    }
    return escapes % 2 === 0 ? start : end;
  };
  const end = strip(delimiter, record.length);
  return record.subarray(0, delimiter === '\n' && end < record.length ? strip('\r', end) : end);
}

function startsWithMark(bytes: Buffer): boolean {
  return MARK.equals(bytes.subarray(0, MARK.length));
}

/** Sends rows to the encoder, or nowhere while superseded ones pass. */
class SwitchingSink extends ForwardingSink {
  declare next: RowSink;

  override dateTime(column: number, value: DateTime): void {
    if (value.isAmbiguous && value.offset === undefined && this.next !== DISCARDING_SINK) {
      throw new ValueError(
        column,
        'the value is in an hour that the clocks repeat, and the other files hold only wall clocks. Import those again.',
      );
    }
    this.next.dateTime(column, value);
  }
}

/** Joins Parquet or Avro files that are to have one schema, less the superseded rows. The job's own types do not apply. */
export async function* copyTyped(parts: FileToCopy[], jobFormat: TypedFormat): AsyncGenerator<Buffer> {
  const [first] = parts as [FileToCopy];
  const { schema } = (await openTypedFile(first.file)) as TypedFile;
  const wanted = first.change && 'fields' in first.change ? first.change.fields : schema.fields;
  const fields = wanted.map((field) => ({ ...field, stored: requireStoredType(field, first.file.name) }));
  const columns = fields.map((field) => columnOfField(field, field.stored));
  const existing = { ...schema, fields };
  // In UTC, no two instants share a wall clock.
  const format = { ...jobFormat, epochZone: undefined };
  const layout = chooseLayout(format, columns, { existing });
  const encoder = await openEncoder({ format, columns, columnTypes: {}, layout });
  const switching = new SwitchingSink(encoder.sink);
  const isFull = (): boolean => encoder.pendingBytes >= CHUNK_BYTES;

  async function* feed(stream: RecordStream, sink: RowSink, upTo: number): AsyncGenerator<Buffer> {
    switching.next = sink;
    while (stream.rows < upTo && (await stream.read(() => stream.rows >= upTo || isFull()))) {
      if (isFull()) yield* encoder.takeAll();
    }
  }

  for (const { file, superseded } of parts) {
    const decoder = new TypedDecoder(withFields((await openTypedFile(file)) as TypedFile, fields), new Zone('UTC'));
    const stream = decoder.open(file, { start: 0, end: file.bytes }, columns, switching);
    try {
      for await (const [start, end] of superseded) {
        yield* feed(stream, encoder.sink, start);
        yield* feed(stream, DISCARDING_SINK, end);
      }
      yield* feed(stream, encoder.sink, Number.POSITIVE_INFINITY);
    } finally {
      await stream.close();
    }
  }
  encoder.finish();
  yield* encoder.takeAll();
}

/** Lets a file be read as if it had these fields. Those that it lacks are NULL. */
function withFields(file: TypedFile, fields: FileField[]): TypedFile {
  const own = counterparts(fields, file.schema.fields);
  // A float is passed on as the double that it is. Converted like other types, it would go by its shortest digits.
  const shown = fields.map((field, index) => (own[index]?.stored?.type === 'float' ? field : (own[index] ?? field)));
  return {
    ...file,
    schema: { ...file.schema, fields: shown },
    async *batches(range, asked, skip) {
      const sources = asked.map((field) => own[shown.indexOf(field)]);
      const held = sources.filter((field) => field !== undefined);
      for await (const { rows, columns } of file.batches(range, held, skip)) {
        const nulls = Array<null>(rows).fill(null);
        yield { rows, columns: sources.map((field) => (field && columns[held.indexOf(field)]) ?? nulls) };
      }
    },
  };
}
