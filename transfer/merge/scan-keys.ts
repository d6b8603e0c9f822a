import type { InputFile, RecordStream } from '../../formats/decoder';
import { openTypedFile } from '../../formats/open-typed-file';
import { DelimitedDecoder } from '../../formats/text/read/delimited-decoder';
import { matchFields } from '../../formats/typed/names';
import { TypedDecoder } from '../../formats/typed/typed-decoder';
import type { FileSchema } from '../../formats/typed/typed-file';
import { Zone } from '../../formats/typed/zone';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type DataFile, openDataFile } from '../../lake/data-files';
import { localStore } from '../../stores/open-store';
import type { SharedProgress } from '../shared-progress';
import { KeySink } from './key-sink';
import type { MergeRules } from './rules';

const HASH_BITS = 27;
const SPOOL_CHARACTERS = 2 ** 19;

interface ScanTask {
  rules: MergeRules;
  file: DataFile;
  number: number;
  isNew: boolean;
  filter: SharedArrayBuffer;
  /** A local file. */
  spool: string;
}

export interface ScannedFile {
  rows: number;
  /** Of Parquet or Avro. */
  schema?: FileSchema;
  /** How many of the columns a text file has. */
  width?: number;
}

/**
 * Spools a line `key,rank,file,start,end` for each new row, and for each old row whose key may be among the new.
 * The start and end count bytes of text, or rows of Parquet and Avro.
 */
export async function scanKeys(task: ScanTask, _: SharedProgress, signal: AbortSignal): Promise<ScannedFile> {
  const { rules, number, isNew } = task;
  const filter = new KeyFilter(task.filter);
  const sink = new KeySink(rules.key, rules.otherNull === undefined ? undefined : Buffer.from(rules.otherNull));
  const wanted = isNew && rules.rank ? [...rules.key, rules.rank] : rules.key;
  const { stream, ...contents } = await openKeys(openDataFile(task.file, signal), rules, wanted, sink);
  let lines = '';
  let start = 0;

  function afterRow(): boolean {
    const end = stream.cursor.offset;
    const { bytes, length } = sink.key;
    if (isNew) filter.add(bytes, length);
    if (isNew || filter.mayHold(bytes, length)) lines += `${sink.spell()},${number},${start},${end}\n`;
    sink.clear();
    start = end;
    return lines.length >= SPOOL_CHARACTERS;
  }

  async function* spooled(): AsyncIterable<Buffer> {
    try {
      for (let more = true; more; lines = '') {
        more = await stream.read(afterRow);
        yield Buffer.from(lines, 'latin1');
      }
    } finally {
      await stream.close();
    }
  }

  await localStore.write(task.spool, spooled(), { signal });
  return { rows: stream.rows, ...contents };
}

async function openKeys(
  file: InputFile,
  { format, columns }: MergeRules,
  wanted: Column[],
  sink: KeySink,
): Promise<{ stream: RecordStream } & Omit<ScannedFile, 'rows'>> {
  const typed = await openTypedFile(file);
  const type = typed?.type ?? 'text';
  if (type !== format.type && file.bytes > 0) {
    throw new DecantError('Refused', `${file.name} holds ${type}, and cannot be merged with ${format.type} files.`);
  }
  if (typed && format.type !== 'text') {
    const names = wanted.map(({ name }) => name);
    const fields = matchFields(names, typed.schema.fields);
    refuseMissing(file, wanted[fields.indexOf(undefined)]);
    const decoder = new TypedDecoder(typed, new Zone(format.epochZone));
    const stream = decoder.open(file, { start: 0, end: file.bytes }, wanted, sink);
    return { stream, schema: typed.schema };
  }

  const decoder = DelimitedDecoder.forRecorded(format.type === 'text' ? format : { spelling: 'jdbc' });
  const held = await decoder.columnsHeld(file, columns);
  const missing = wanted.find(({ name }) => !held.some((column) => column.name === name));
  refuseMissing(file, missing);
  return { stream: decoder.openSome(file, held, wanted, sink), width: held.length };
}

function refuseMissing(file: InputFile, column: Column | undefined): void {
  if (!column) return;
  const message = `${file.name} has no column ${column.name}, so its rows cannot be matched. Merge by a key that all files have.`;
  throw new DecantError('BadValue', message);
}

/**
 * One bit for each hash of a new key, shared between threads, so that most old rows need not go to DuckDB.
 * Its size is fixed: more keys only let more rows through.
 */
export class KeyFilter {
  readonly #words: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(2 ** HASH_BITS / 8)) {
    this.#words = new Int32Array(memory);
  }

  add(bytes: Buffer, length: number): void {
    const bit = hash(bytes, length);
    Atomics.or(this.#words, bit >>> 5, 1 << (bit & 31));
  }

  mayHold(bytes: Buffer, length: number): boolean {
    const bit = hash(bytes, length);
    return ((this.#words[bit >>> 5] as number) & (1 << (bit & 31))) !== 0;
  }
}

/** FNV-1a. */
function hash(bytes: Buffer, length: number): number {
  let value = 0x811c9dc5;
  for (let at = 0; at < length; at++) value = Math.imul(value ^ (bytes[at] as number), 0x01000193);
  return value >>> (32 - HASH_BITS);
}
