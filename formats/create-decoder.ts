import type { InputFormat } from '../job/format';
import type { Decoder, InputFile, ReadPosition, RecordStream } from './decoder';
import { openTypedFile } from './open-typed-file';
import { DelimitedDecoder } from './text/read/delimited-decoder';
import { TypedDecoder } from './typed/typed-decoder';
import { Zone } from './typed/zone';

/**
 * Reads each file as what its content shows it to be. Throws `InvalidJob` at once for a format that cannot work.
 * `checkText` may refuse a file that is neither Parquet nor Avro.
 */
export function createDecoder(
  format: InputFormat,
  hiveNull?: string,
  checkText?: (file: InputFile) => Promise<void>,
): Decoder {
  const text = new DelimitedDecoder(format, hiveNull);
  const zone = format.epochZone === undefined ? undefined : new Zone(format.epochZone);
  const known = new WeakMap<InputFile, Decoder>();

  async function decoderFor(file: InputFile): Promise<Decoder> {
    if (!known.has(file)) {
      const typed = await openTypedFile(file);
      if (!typed) await checkText?.(file);
      known.set(file, typed ? new TypedDecoder(typed, zone, format) : text);
    }
    return known.get(file) as Decoder;
  }

  return {
    fieldNames: async (file) => (await decoderFor(file)).fieldNames(file),
    cut: async (file, count) => (await decoderFor(file)).cut(file, count),
    describe: async (file, range, line) => (await decoderFor(file)).describe(file, range, line),
    open: (file, range, columns, sink, from) =>
      new DeferredStream(async () => (await decoderFor(file)).open(file, range, columns, sink, from), from),
  };
}

/** Opens at the first read, since choosing a decoder means reading the file. */
class DeferredStream implements RecordStream {
  #stream: RecordStream | undefined;

  constructor(
    private readonly open: () => Promise<RecordStream>,
    private readonly from: ReadPosition = { offset: 0, line: 0 },
  ) {}

  get rows(): number {
    return this.#stream?.rows ?? 0;
  }

  get line(): number {
    return this.#stream?.line ?? 0;
  }

  get cursor(): ReadPosition {
    return this.#stream?.cursor ?? this.from;
  }

  async read(enough: () => boolean): Promise<boolean> {
    this.#stream ??= await this.open();
    return this.#stream.read(enough);
  }

  async close(): Promise<void> {
    await this.#stream?.close();
  }
}
