// fzstd unpacks a stream but skips its checksums, so the frames are walked here, as RFC 8878 lays them out.
import { decompress as unpackNatively } from '@bokuweb/zstd-wasm';
import { Decompress } from 'fzstd';
import { createMemory, instantiate, STATIC_BYTES } from '../../bytes/wasm';
import { ChunkReader, checkLength } from '../decoder';
import { asBuffer, loadCodec } from './blocks';

const MAGIC = 0xfd2fb528;
/** Any last four bits may follow. */
const SKIPPABLE_MAGIC = 0x184d2a5;
const LONGEST_HEADER = 18;
const MOST_BLOCK_BYTES = 128 * 1024;
const REPEATED_BYTE = 1;
/** The reference library's memory never shrinks. */
const MOST_PAGE_BYTES = 32 * 2 ** 20;

interface FrameHeader {
  length: number;
  hasChecksum: boolean;
  /** Where the content's size is, at the header's end. */
  sizeBytes: number;
}

export async function* unzstd(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const reader = new ChunkReader(chunks);
  try {
    while (!(await reader.atEnd())) {
      const head = await reader.peek(8);
      if (head.length < 8) throw new Error('it is cut short');
      if (head.readUInt32LE() >>> 4 === SKIPPABLE_MAGIC) await reader.read(checkLength(8 + head.readUInt32LE(4)));
      else if (head.readUInt32LE() === MAGIC) yield* readFrame(reader, headerOf(head));
      else throw new Error('invalid zstd data');
    }
  } finally {
    await reader.close();
  }
}

/** Given its `size`, the reference library unpacks a block several times sooner, but it cannot say what is wrong with one. */
export async function unzstdBlock(block: Buffer, size?: number): Promise<Buffer> {
  if (size !== undefined && size <= MOST_PAGE_BYTES && mayHold(block, size)) {
    await loadCodec('zstd');
    try {
      return asBuffer(unpackNatively(block, { defaultHeapSize: size }));
    } catch {}
  }
  const parts: Buffer[] = [];
  let length = 0;
  for await (const part of unzstd(only(block))) {
    length = checkLength(length + part.length);
    parts.push(part);
  }
  return Buffer.concat(parts);
}

async function* only(block: Buffer): AsyncGenerator<Buffer> {
  yield block;
}

/** The library would make room for whatever size the first frame claims. */
function mayHold(block: Buffer, size: number): boolean {
  if (block.length < LONGEST_HEADER || block.readUInt32LE() !== MAGIC) return false;
  const { length, sizeBytes } = headerOf(block);
  if (sizeBytes === 0 || sizeBytes === 8) return sizeBytes === 0;
  return block.readUIntLE(length - sizeBytes, sizeBytes) + (sizeBytes === 2 ? 256 : 0) === size;
}

function headerOf(head: Buffer): FrameHeader {
  const flags = head.readUInt8(4);
  const isOneSegment = (flags >> 5) & 1;
  const sizeBytes = flags >> 6 === 0 ? isOneSegment : 1 << (flags >> 6);
  const dictionaryBytes = (1 << (flags & 3)) >> 1;
  return { length: 6 - isOneSegment + dictionaryBytes + sizeBytes, hasChecksum: (flags & 4) !== 0, sizeBytes };
}

async function* readFrame(reader: ChunkReader, { length, hasChecksum }: FrameHeader): AsyncGenerator<Buffer> {
  const hash = hasChecksum ? new XxHash() : undefined;
  const ready: Buffer[] = [];
  const zstd = new Decompress((block) => {
    hash?.add(block);
    ready.push(asBuffer(block));
  });
  for (let before = length, isLast = false; !isLast; before = 0) {
    const head = await reader.read(before + 3);
    const block = head.readUIntLE(before, 3);
    if (block >> 3 > MOST_BLOCK_BYTES) throw new Error('invalid zstd data');
    isLast = (block & 1) === 1;
    const blockBytes = ((block >> 1) & 3) === REPEATED_BYTE ? 1 : block >> 3;
    const rest = await reader.read(blockBytes + (isLast && hash ? 4 : 0));
    zstd.push(Buffer.concat([head, rest]), isLast);
    if (isLast && hash && hash.lowBits() !== rest.readUInt32LE(blockBytes)) throw new Error('it fails its checksum');
    yield* ready.splice(0);
  }
}

interface HashExports {
  start(state: number): void;
  addStripes(state: number, input: number, length: number): void;
  finish(state: number, rest: number, total: bigint): bigint;
}

const STRIPE_BYTES = 32;
const STATE = STATIC_BYTES;
const INPUT = STATE + STRIPE_BYTES;
let hasher: { exports: HashExports; bytes: Buffer } | undefined;

/** A thread's streams share one memory, so each keeps its own sums, and after them the start of its next stripe. */
class XxHash {
  readonly #kept = Buffer.alloc(2 * STRIPE_BYTES);
  #total = 0;

  add(block: Uint8Array): void {
    const { exports, bytes } = this.#restore();
    const waiting = this.#total % STRIPE_BYTES;
    this.#total += block.length;
    const whole = waiting + block.length - (this.#total % STRIPE_BYTES);
    bytes.set(block, INPUT + waiting);
    exports.addStripes(STATE, INPUT, whole);
    bytes.copyWithin(INPUT, INPUT + whole, INPUT + whole + STRIPE_BYTES);
    bytes.copy(this.#kept, 0, STATE);
  }

  lowBits(): number {
    return Number(BigInt.asUintN(32, this.#restore().exports.finish(STATE, INPUT, BigInt(this.#total))));
  }

  #restore(): NonNullable<typeof hasher> {
    if (!hasher) {
      const memory = createMemory(INPUT + 2 * MOST_BLOCK_BYTES);
      hasher = { exports: instantiate('xxhash', memory), bytes: Buffer.from(memory.buffer) };
    }
    hasher.bytes.set(this.#kept, STATE);
    if (this.#total === 0) hasher.exports.start(STATE);
    return hasher;
  }
}
