import { type PlainValues, Region, type Workspace } from './workspace';

/** Twice what Java's writer and Arrow's allow, which leaves room for 262,144 longs. */
const MOST_BYTES = 2 * 2 ** 20;
/** Fewer values than this do not show whether a dictionary will pay. */
const TRIAL_VALUES = 1024;

/** The different values of one column in one row group, in the order of their first rows. */
export class Dictionary {
  #count = 0;
  #bytes = 0;
  /** Of the values that it has been given. */
  #seen = 0;
  readonly #entries: Region;
  readonly #offsets: Region;
  readonly #slots: Region;

  /** `width` is 0 for values that start with their lengths. */
  constructor(
    private readonly space: Workspace,
    private readonly width: number,
  ) {
    this.#entries = new Region(space.wasm);
    this.#offsets = new Region(space.wasm);
    this.#slots = new Region(space.wasm);
  }

  get entries(): PlainValues {
    const start = this.#entries.address;
    return { start, end: start + this.#bytes, count: this.#count };
  }

  get heldBytes(): number {
    return this.#bytes + this.#offsets.size + this.#slots.size;
  }

  /**
   * Leaves the place of each value in the workspace's `numbers`. False if the dictionary has grown too large or does not
   * pay: it then has the entries that it had before, and takes no more.
   */
  add(values: PlainValues): boolean {
    if (values.count === 0) return true;
    this.#makeRoom(values);
    const count = this.#lookUp(values, this.#count);
    const seen = this.#seen + values.count;
    const endsTrial = this.#seen < TRIAL_VALUES && seen >= TRIAL_VALUES;
    if (count < 0 || (endsTrial && !willPay(seen, count, (values.end - values.start) / values.count))) {
      this.#slots.release();
      this.#offsets.release();
      if (this.#count === 0) this.#entries.release();
      return false;
    }
    this.#seen = seen;
    this.#count = count;
    this.#bytes = this.width
      ? count * this.width
      : this.space.wasm.bytes.readUInt32LE(this.#offsets.address + 4 * count);
    return true;
  }

  release(): void {
    for (const region of [this.#entries, this.#offsets, this.#slots]) region.release();
  }

  /** For the worst case, in which every value is new. */
  #makeRoom({ start, end, count }: PlainValues): void {
    const most = this.#count + count;
    this.#entries.reserve(Math.min(this.#bytes + end - start, MOST_BYTES), this.#bytes);
    if (!this.width) {
      const offsets = this.#offsets.reserve(4 * most + 4, 4 * this.#count);
      this.space.wasm.bytes.writeUInt32LE(this.#bytes, offsets + 4 * this.#count);
    }
    // The table is never more than half full.
    if (8 * most <= this.#slots.size) return;
    const slots = this.#slots.reserve(8 * most);
    this.space.wasm.bytes.fill(0, slots, slots + this.#slots.size);
    this.#lookUp(this.entries, 0);
  }

  #lookUp({ start, end, count }: PlainValues, known: number): number {
    const { wasm, numbers } = this.space;
    const slots = this.#slots;
    return wasm.exports.lookUp(
      start,
      end,
      this.width,
      numbers.reserve(4 * count),
      slots.address,
      Math.log2(slots.size / 4),
      this.#offsets.address,
      this.#entries.address,
      MOST_BYTES,
      known,
    );
  }
}

/**
 * If one in k of a column's first n values repeats another, it has about k * n / 2 different ones. A row group has some
 * tens of times n rows, so even a few repeats promise many, and the longer the values the more each one saves.
 */
function willPay(seen: number, different: number, valueBytes: number): boolean {
  return seen - different >= seen / (4 * Math.min(valueBytes, 8));
}
