import { openEncoder } from '../../formats/create-encoder';
import type { RecordStream } from '../../formats/decoder';
import { openTypedFile } from '../../formats/open-typed-file';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import { chooseLayout } from '../../formats/typed/choose-layout';
import { counterparts } from '../../formats/typed/common-schema';
import { TypedDecoder } from '../../formats/typed/typed-decoder';
import { columnOfField, type FileField, requireStoredType, type TypedFile } from '../../formats/typed/typed-file';
import { Zone } from '../../formats/typed/zone';
import type { TypedFormat } from '../../job/format';
import { type DateTime, type RowSink, ValueError } from '../../job/row-sink';
import { DISCARDING_SINK, type FileToCopy } from './copy-text';

const CHUNK_BYTES = 2 ** 20;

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
      if (isFull()) yield encoder.take();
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
  yield encoder.take();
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
