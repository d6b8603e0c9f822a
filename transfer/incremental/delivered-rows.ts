import { createHmac } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import type { GateLayout, RowGate } from '../../databases/database';
import { type Cursor, ROW_DIGEST_BYTES, RowRule, type Span } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { Increment } from '../../job/import-steps';
import type { Store } from '../../stores/store';

const CHUNK_BYTES = 4096 * ROW_DIGEST_BYTES;
const MAX_MARKS = 32;

/**
 * The rows that earlier runs delivered from the window, as one split meets them again. Equal rows are counted: if two
 * were delivered and the split meets three, the third is new.
 */
export class DeliveredRows implements RowGate {
  readonly #digests: Buffer;
  /** An open-addressed table of the distinct digests, by position plus one. */
  readonly #slots: Uint32Array;
  readonly #unmet: Uint32Array;
  readonly #met: Buffer[] = [];
  #room = 0;
  #hasExtra = false;

  constructor(
    digests: Buffer,
    private readonly file: Increment['delivered'],
    readonly layout: GateLayout | undefined,
    /** Anybody who could read a plain digest, and the rest of its row, could test guesses at a masked value. */
    private readonly maskKey?: string,
  ) {
    this.#digests = digests;
    const count = digests.length / ROW_DIGEST_BYTES;
    this.#slots = new Uint32Array(2 ** Math.ceil(Math.log2(count * 1.5 + 1)));
    this.#unmet = new Uint32Array(count + 1);
    for (let entry = 1; entry <= count; entry++) {
      const slot = this.#slotOf(digests, (entry - 1) * ROW_DIGEST_BYTES);
      this.#slots[slot] ||= entry;
      this.#count(this.#slots[slot] as number, 1);
    }
  }

  static async load(
    store: Store,
    { delivered: file, layout }: Pick<Increment, 'delivered' | 'layout'>,
    maskKey?: string,
  ): Promise<DeliveredRows> {
    if (!file) return new DeliveredRows(Buffer.alloc(0), file, layout, maskKey);
    const digests = (await store.stat(file.path)) && (await buffer(store.read(file.path)));
    if (digests && crc32(digests) === file.crc32) return new DeliveredRows(digests, file, layout, maskKey);
    const remedy = 'Restore it, or load everything again with `destination.fullRefresh`.';
    throw new DecantError(
      'DamagedJournal',
      `${file.path}, which lists the rows already delivered, is missing or damaged. ${remedy}`,
    );
  }

  /** Remembers a row for the next run, and says whether to deliver it. */
  admit(bytes: Buffer, start: number): boolean {
    const first = this.file?.isRekeyed ? start - ROW_DIGEST_BYTES : start;
    if (this.maskKey === undefined) return this.#admit(bytes, first, start);
    const masked = Buffer.from(bytes.subarray(first - 1, start + ROW_DIGEST_BYTES));
    for (let at = 1; at < masked.length; at += ROW_DIGEST_BYTES) {
      const digest = masked.subarray(at, at + ROW_DIGEST_BYTES);
      createHmac('sha256', this.maskKey).update(digest).digest().copy(digest);
    }
    return this.#admit(masked, 1, masked.length - ROW_DIGEST_BYTES);
  }

  /** The next run's digest is at `first`, after the rule's letter, and the last run's is at `start`. */
  #admit(bytes: Buffer, first: number, start: number): boolean {
    // In a statement from an older history there is no letter. This is then the value's length, which counts as `ifUnknown`.
    const rule = String.fromCharCode(bytes[first - 1] as number);
    const entry =
      rule === RowRule.new || rule === RowRule.newExtra ? 0 : (this.#slots[this.#slotOf(bytes, start)] as number);
    const isNew = this.#unmet[entry] === 0;
    if (!isNew) this.#count(entry, -1);
    if (isNew || rule === RowRule.unmarked || this.file?.keepFrom === undefined) this.#remember(bytes, first);
    this.#hasExtra ||= isNew && (rule === RowRule.extra || rule === RowRule.newExtra || rule === RowRule.unmarked);
    return isNew && rule !== RowRule.skip;
  }

  /** Writes this split's part of the next run's list. The first split also hands on what is kept of the old one. */
  async save(store: Store, stagedPath: string, split: number, signal: AbortSignal): Promise<void> {
    const keepFrom = split === 0 ? this.file?.keepFrom : undefined;
    const kept = keepFrom === undefined ? [] : [this.#digests.subarray(keepFrom)];
    const met = this.#met.map((chunk) =>
      chunk === this.#met.at(-1) ? chunk.subarray(0, CHUNK_BYTES - this.#room) : chunk,
    );
    await store.write(digestsPath(stagedPath), [...kept, ...met], { signal });
    if (this.#hasExtra) await store.write(extraPath(stagedPath), [], { signal });
  }

  #remember(bytes: Buffer, start: number): void {
    if (this.#room === 0) {
      this.#met.push(Buffer.allocUnsafe(CHUNK_BYTES));
      this.#room = CHUNK_BYTES;
    }
    this.#room -= bytes.copy(this.#met.at(-1) as Buffer, CHUNK_BYTES - this.#room, start, start + ROW_DIGEST_BYTES);
  }

  #count(entry: number, change: number): void {
    this.#unmet[entry] = (this.#unmet[entry] as number) + change;
  }

  /** The slot that holds the digest, or the free one where it would go. */
  #slotOf(bytes: Buffer, start: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = bytes.readUInt32LE(start) & mask; ; slot = (slot + 1) & mask) {
      const end = (this.#slots[slot] as number) * ROW_DIGEST_BYTES;
      if (end === 0 || this.#digests.compare(bytes, start, start + ROW_DIGEST_BYTES, end - ROW_DIGEST_BYTES, end) === 0)
        return slot;
    }
  }
}

/** A split keeps the digests that it met beside its staged file. */
export function digestsPath(stagedPath: string): string {
  return `${stagedPath}.digests`;
}

/** An empty file that says that the split delivered a row outside the run's own ranges. */
export function extraPath(stagedPath: string): string {
  return `${stagedPath}.extra`;
}

/**
 * An appended row with a key stays delivered even while no run can see it, as when a filter hides it or its day is
 * deleted and written again. So its digest is handed on until the window has passed the run that delivered it.
 *
 * Each run's digests follow the last run's, and a mark says where they end. This gives the offset of the first that
 * are still needed, and the marks from there on.
 */
export function keepDigests(previous: Cursor, window: Span[]): { keepFrom: number; marks: Cursor['marks'] } {
  const { position, ahead, delivered, marks: earlier = [] } = previous;
  const last = ahead?.upTo ?? position;
  const all = last === undefined ? [] : [...earlier, { upTo: last, bytes: delivered?.bytes ?? 0 }];
  const needed = all.filter(({ upTo }) =>
    window.some(({ after }) => after === undefined || BigInt(after) < BigInt(upTo)),
  );
  const keepFrom = all[all.length - needed.length - 1]?.bytes ?? 0;
  // Dropping a mark is safe: its digests are then kept until the window has passed the next mark.
  const thinned = needed.filter((_, i) => needed.length <= MAX_MARKS || i % 2 === 0);
  return { keepFrom, marks: thinned.map(({ upTo, bytes }) => ({ upTo, bytes: bytes - keepFrom })) };
}
