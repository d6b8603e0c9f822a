// Keeps the rows that an encoder would refuse from reaching it, whatever the database, format or table.
import { replayValue, ValueRecorder } from '../../bytes/recorded-values';
import { shortestFloat } from '../../bytes/spelling/floating';
import { RowSummary } from '../../databases/shared/row-summary';
import { createEncoder, type EncoderOptions } from '../../formats/create-encoder';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { BadRow, BadValue, ShownValues } from '../../job/bad-rows';
import { type Column, columnNamed } from '../../job/columns';
import { type RowSink, ValueError } from '../../job/row-sink';
import { NULL_KEY } from '../../lake/shared/key-sink';

/** A trial encoder keeps all that it is given, so another takes its place after this much. */
const TRIAL_BYTES = 2 ** 20;
/** How much of a bad value or a key is recorded, and of the row's other values. */
const VALUE_BYTES = 1000;
const ROW_VALUE_BYTES = 100;

/**
 * A sink that throws has taken part of the row, and no format can give that back. So each row is held, and given first
 * to a second encoder, whose output is dropped. That one sees every value, so all of a row's faults are found.
 */
export class BadRowFilter extends ValueRecorder {
  badRows = 0;
  readonly takesAsPrinted: RowSink['takesAsPrinted'];
  readonly losses = { offsets: 0 };
  readonly #faults: ValueError[] = [];
  /** By column: the values that the database's decoder has refused, as it shows them. */
  readonly #unreadable = new Map<number, string>();
  readonly #plain = new PlainValues();
  #trial: RowSink;
  #triedBytes = 0;
  #hasPassedAny = false;

  /** `options` are those of the encoder behind `next`, and `key` has the places of the primary key's columns. */
  constructor(
    private readonly next: RowSink,
    private readonly options: EncoderOptions,
    private readonly key: readonly number[] = [],
    private readonly onBadRow?: (row: BadRow) => void,
  ) {
    super(options.columns.length);
    this.takesAsPrinted = next.takesAsPrinted;
    this.#trial = openTrial(options);
  }

  refuse(fault: ValueError, shown: string): void {
    this.#faults.push(fault);
    this.#unreadable.set(fault.column, shown);
    this.null(fault.column);
  }

  endRow(): void {
    const isTrialUsed = this.#triedBytes > 0;
    this.#try();
    // A text file's first value has a rule of its own, and the bad rows before it do not count.
    if (!this.#hasPassedAny && isTrialUsed && this.#faults.length === 0) this.#tryAfresh();
    if (this.#faults.length === 0) this.#pass();
    else this.#setAside();
    // The row is tried again so that the next is not taken for a first.
    if (this.#triedBytes > TRIAL_BYTES) this.#tryAfresh();
    if (this.#faults.length > 0) {
      this.#faults.length = 0;
      this.#unreadable.clear();
    }
    this.losses.offsets = 0;
    this.out.clear();
  }

  #try(): void {
    this.#triedBytes += this.out.length;
    for (let column = 0; column < this.options.columns.length; column++) {
      if (this.#unreadable.size > 0 && this.#unreadable.has(column)) continue;
      try {
        this.#replay(column, this.#trial);
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        this.#faults.push(error);
      }
    }
  }

  #tryAfresh(): void {
    this.#trial = openTrial(this.options);
    this.#triedBytes = 0;
    this.#try();
  }

  #replay(column: number, sink: RowSink): void {
    replayValue(this.out.bytes, this.out.view, this.starts[column] as number, column, sink);
  }

  #pass(): void {
    const { next, losses } = this;
    for (let column = 0; column < this.options.columns.length; column++) this.#replay(column, next);
    next.endRow();
    if (losses.offsets > 0 && next.losses) next.losses.offsets = (next.losses.offsets ?? 0) + losses.offsets;
    this.#hasPassedAny = true;
  }

  #setAside(): void {
    this.badRows++;
    const faults = this.#faults.toSorted((a, b) => a.column - b.column);
    const [first, ...also] = faults.map(({ column, message: reason, field }): BadValue => {
      return { column: this.#nameOf(column), value: this.#show(column, VALUE_BYTES), reason, field };
    });
    const showAll = (columns: readonly number[], bytes: number): ShownValues =>
      Object.fromEntries(columns.map((column) => [this.#nameOf(column), this.#show(column, bytes)]));
    // A query may have no key, or only part of one, so the whole row is always there to find it by.
    const hasKey = this.key.length > 0 && !this.key.includes(-1);
    this.onBadRow?.({
      key: hasKey ? showAll(this.key, VALUE_BYTES) : undefined,
      ...(first as BadValue),
      also: also.length > 0 ? also : undefined,
      row: showAll([...this.options.columns.keys()], ROW_VALUE_BYTES),
    });
  }

  #nameOf(column: number): string {
    return (this.options.columns[column] as Column).name;
  }

  #show(column: number, bytes: number): string | null {
    const unreadable = this.#unreadable.get(column);
    if (unreadable !== undefined || this.isNull(column)) return unreadable ?? null;
    this.#plain.mostBytes = bytes;
    this.#replay(column, this.#plain);
    return this.#plain.values[column] as string;
  }
}

/** It is never told of a row's end, so it compresses nothing and sorts nothing into partitions. */
function openTrial(options: EncoderOptions): RowSink {
  const { columns, mergeKey = [], isKeyExact, table } = options;
  // The merge would refuse a NULL in its key, once it is too late. A table that reorders its columns does so itself.
  const key = isKeyExact || (table && !table.layout) ? [] : mergeKey.map((name) => columnNamed(columns, name));
  const isKey = columns.map((column) => key.includes(column));
  return createEncoder({ ...options, tap: key.length > 0 ? (file) => new NullKeySink(file, isKey) : undefined }).sink;
}

class NullKeySink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly isKey: boolean[],
  ) {
    super(next);
  }

  override null(column: number): void {
    if (this.isKey[column]) throw new ValueError(column, NULL_KEY);
    this.next.null(column);
  }
}

/** As a summary, but with no quotes around text, and a mark where it is cut. */
class PlainValues extends RowSummary {
  mostBytes = 0;

  override float = (column: number, value: number | bigint): void => this.double(column, shortestFloat(Number(value)));

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    const cut = Math.min(end, start + this.mostBytes);
    const text = bytes.toString('utf8', start, cut);
    this.values[column] = cut < end ? `${text.replace(/\ufffd$/, '')}…` : text;
  }

  override binary(column: number, bytes: Buffer, start: number, end: number): void {
    const cut = Math.min(end, start + this.mostBytes / 2);
    this.values[column] = `0x${bytes.toString('hex', start, cut)}${cut < end ? '…' : ''}`;
  }
}
