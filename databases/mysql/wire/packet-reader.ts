import { messageBuffer, recycle } from '../../../bytes/spare-buffers';
import type { BlockFeeder } from '../../shared/block-feeder';

const HEADER_BYTES = 4;
/** A packet of this size is continued by the next. */
const FULL_PACKET = 0xffffff;

export interface PayloadReader {
  /** The range is valid only during the call. */
  payload(bytes: Buffer, start: number, end: number): void;
  /** Comes before each copied packet, with the size that its payload will then have, and the earlier packets. */
  expect?(payloadBytes: number, packets: Buffer[]): void;
  /** May keep a copied payload's packets, from its first, one by one. They are then never joined. */
  takesPacket?(packet: Buffer, isLast: boolean): boolean;
}

/** Cuts a socket's chunks into payloads. One that lies within a chunk, as nearly all do, is not copied. */
export class PacketReader {
  /** Takes what packets it can, before the reader sees them. */
  blocks?: BlockFeeder;
  #header = Buffer.alloc(HEADER_BYTES);
  #headerBytes = 0;
  /** Of a payload that has not all arrived. The last is being filled. */
  #packets: Buffer[] = [];
  #payloadBytes = 0;
  #missingBytes = 0;
  #continued = false;

  constructor(private readonly reader: PayloadReader) {}

  /** The size so far of a payload that has not all arrived. */
  get heldBytes(): number {
    return this.#payloadBytes;
  }

  /** The chunk is valid only during the call. */
  push(chunk: Buffer): void {
    this.blocks?.expectChunk();
    let at = 0;
    while (at < chunk.length) {
      if (this.#headerBytes === 0 && !this.#continued) at = this.#readWholePackets(chunk, at);
      if (at < chunk.length) at = this.#readPiece(chunk, at);
    }
  }

  #readWholePackets(chunk: Buffer, from: number): number {
    let at = from;
    while (at + HEADER_BYTES <= chunk.length) {
      const length = (chunk[at] as number) | ((chunk[at + 1] as number) << 8) | ((chunk[at + 2] as number) << 16);
      const end = at + HEADER_BYTES + length;
      if (end > chunk.length || length === FULL_PACKET) break;
      const fed = this.blocks?.feed(chunk, at) ?? at;
      if (fed === at) this.reader.payload(chunk, at + HEADER_BYTES, end);
      at = Math.max(fed, end);
    }
    return at;
  }

  #readPiece(chunk: Buffer, from: number): number {
    let at = from;
    if (this.#headerBytes < HEADER_BYTES) {
      const copied = chunk.copy(this.#header, this.#headerBytes, at);
      this.#headerBytes += copied;
      at += copied;
      if (this.#headerBytes < HEADER_BYTES) return at;
      this.#beginPacket(this.#header.readUIntLE(0, 3));
    }

    const packet = this.#packets.at(-1) as Buffer;
    const copied = chunk.copy(packet, packet.length - this.#missingBytes, at);
    this.#missingBytes -= copied;
    if (this.#missingBytes === 0) this.#endPacket();
    return at + copied;
  }

  #beginPacket(length: number): void {
    this.#missingBytes = length;
    this.#payloadBytes += length;
    this.#continued = length === FULL_PACKET;
    this.reader.expect?.(this.#payloadBytes, this.#packets);
    this.#packets.push(this.reader.takesPacket ? Buffer.allocUnsafe(length) : messageBuffer(length));
  }

  #endPacket(): void {
    this.#headerBytes = 0;
    const packets = this.#packets;
    const isTaken = packets.length === 1 && this.reader.takesPacket?.(packets[0] as Buffer, !this.#continued);
    if (this.#continued && !isTaken) return;
    this.#packets = [];
    this.#payloadBytes = 0;
    if (isTaken) return;
    const payload = packets.length === 1 ? (packets[0] as Buffer) : Buffer.concat(packets);
    if (!this.blocks?.feedJoined(this.#header, payload)) this.reader.payload(payload, 0, payload.length);
    recycle(payload);
  }
}
