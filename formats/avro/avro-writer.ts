import { randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { OutputBuffer } from '../../bytes/output-buffer';
import { PendingBytes } from '../../bytes/spare-buffers';
import type { Column } from '../../job/columns';
import type { Layout, StoredType } from '../../job/layout';
import type { RowSink } from '../../job/row-sink';
import { COMPRESS_BLOCK } from '../compression/blocks';
import { cellRulesOf } from '../typed/cell-rules';
import { decimalBytes, putUnits } from '../typed/decimals';
import { notesOf } from '../typed/typed-file';
import type { FieldEncoder, ValueWriter, Whole } from '../typed/value-type';
import { type AvroRows, openBlockWriter } from './block-writer';
import {
  AVRO_CODECS,
  AVRO_MAGIC,
  type BlockCodec,
  CODEC_KEY,
  PROLEPTIC_AVRO_KEY,
  SCHEMA_KEY,
  SYNC_BYTES,
  toAvroSchema,
} from './schema';

const BLOCK_BYTES = 1024 * 1024;
/** The branches of each field's union, as Avro spells 0 and 1. */
const [NULL, PRESENT] = [0, 2];

export class AvroWriter implements ValueWriter, AvroRows {
  readonly fields: FieldEncoder[];
  readonly pending = new PendingBytes();
  readonly #block = new OutputBuffer();
  readonly #sync = randomBytes(SYNC_BYTES);
  #rows = 0;

  constructor(
    private readonly layout: Layout,
    private readonly codec: BlockCodec,
  ) {
    const widthOf = (stored: StoredType): number => (stored.type === 'decimal' ? decimalBytes(stored.precision) : 0);
    this.fields = layout.fields.map(({ stored }) => new AvroField(this.#block, widthOf(stored)));
    const metadata = {
      [SCHEMA_KEY]: JSON.stringify(toAvroSchema(layout)),
      [CODEC_KEY]: AVRO_CODECS[codec],
      [PROLEPTIC_AVRO_KEY]: 'true',
      ...notesOf(layout),
    };
    writeHeader(this.#block, metadata, this.#sync);
    this.#moveToFile();
  }

  endRow(): void {
    this.#rows++;
    if (this.room <= 0) this.#endBlock();
  }

  get room(): number {
    return BLOCK_BYTES - this.#block.length;
  }

  addRows(count: number, bytes: Buffer, start: number, end: number): void {
    this.#block.copy(bytes, start, end);
    this.#rows += count - 1;
    this.endRow();
  }

  /** For a `RowSink` that feeds it these columns. Undefined if one of them cannot arrive in blocks. */
  blocksOf(columns: Column[]): RowSink['openBlocks'] {
    const rules = cellRulesOf(columns, this.layout);
    return rules && (() => openBlockWriter(this, this.layout, rules));
  }

  finish(): void {
    if (this.#rows > 0) this.#endBlock();
  }

  #endBlock(): void {
    const raw = this.#block.bytes.subarray(0, this.#block.length);
    const packed = COMPRESS_BLOCK[this.codec](raw);
    const checksum = Buffer.alloc(this.codec === 'snappy' ? 4 : 0);
    if (checksum.length > 0) checksum.writeUInt32BE(crc32(raw));
    this.#block.clear();
    writeLong(this.#block, this.#rows);
    writeLong(this.#block, packed.length + checksum.length);
    this.#moveToFile();
    for (const part of [packed, checksum, this.#sync]) this.pending.add(part);
    this.#rows = 0;
  }

  #moveToFile(): void {
    this.pending.add(this.#block.bytes.subarray(0, this.#block.length));
    this.#block.clear();
  }
}

class AvroField implements FieldEncoder {
  constructor(
    private readonly block: OutputBuffer,
    /** Of a decimal. */
    private readonly width: number,
  ) {}

  null(): void {
    this.block.byte(NULL);
  }

  boolean(value: number): void {
    this.#present().byte(value);
  }

  int32(value: number): void {
    writeLong(this.#present(), value);
  }

  int64(value: Whole): void {
    writeLong(this.#present(), value);
  }

  int96(): void {
    throw new Error('Avro has no INT96.');
  }

  float(value: number): void {
    const out = this.#present();
    out.length = out.reserve(4).writeFloatLE(value, out.length);
  }

  double(value: number): void {
    const out = this.#present();
    out.length = out.reserve(8).writeDoubleLE(value, out.length);
  }

  decimal(units: Whole): void {
    const out = this.#present();
    const length = this.width;
    writeLong(out, length);
    putUnits(out.reserve(length), out.length, length, units);
    out.length += length;
  }

  bytes(bytes: Buffer, start: number, end: number): void {
    writeBytes(this.#present(), bytes, start, end);
  }

  #present(): OutputBuffer {
    this.block.byte(PRESENT);
    return this.block;
  }
}

export function writeHeader(out: OutputBuffer, metadata: Record<string, string>, sync: Buffer): void {
  const pairs = Object.entries(metadata);
  out.append(AVRO_MAGIC);
  writeLong(out, pairs.length);
  for (const text of pairs.flat().map((each) => Buffer.from(each))) writeBytes(out, text, 0, text.length);
  writeLong(out, 0);
  out.append(sync);
}

export function writeBytes(out: OutputBuffer, bytes: Buffer, start: number, end: number): void {
  writeLong(out, end - start);
  out.copy(bytes, start, end);
}

/** The sign in the lowest bit, then seven bits to a byte. Doubling a large number would round it, so this never does. */
export function writeLong(out: OutputBuffer, value: Whole): void {
  const bytes = out.reserve(10);
  let at = out.length;
  const sign = value < 0 ? 1 : 0;
  let group: number;
  let rest: number;
  if (typeof value === 'bigint') {
    const size = sign ? ~value : value;
    bytes[at++] = (Number(size & 63n) << 1) | sign | 0x80;
    group = Number((size >> 6n) & 127n);
    rest = Number(size >> 13n);
  } else {
    const size = sign ? -value - 1 : value;
    group = ((size & 63) << 1) | sign;
    rest = Math.floor(size / 64);
  }
  for (; rest > 0; rest = Math.floor(rest / 128)) {
    bytes[at++] = group | 0x80;
    group = rest & 127;
  }
  bytes[at++] = group;
  out.length = at;
}
