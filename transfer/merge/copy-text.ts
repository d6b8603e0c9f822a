import type { InputFile } from '../../formats/decoder';
import { BYTE_ORDER_MARK, resolveDialect, type TextDialect } from '../../formats/text/dialect';
import { nullFieldsOf } from '../../formats/text/field-writer';
import { Content } from '../../formats/text/read/content';
import { DelimitedDecoder } from '../../formats/text/read/delimited-decoder';
import type { FileField } from '../../formats/typed/typed-file';
import type { Column } from '../../job/columns';
import type { TextFormat } from '../../job/format';
import type { RowSink } from '../../job/row-sink';
import type { RowRange } from './superseded-rows';

const MARK = Buffer.from(BYTE_ORDER_MARK);
const RECORDS_AT_ONCE = 4096;
const NO_RANGE: RowRange = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];

export interface FileToCopy {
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
export const DISCARDING_SINK: RowSink = {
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
