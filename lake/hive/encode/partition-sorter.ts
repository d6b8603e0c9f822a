import { OutputBuffer } from '../../../bytes/output-buffer';
import { writeDate } from '../../../bytes/spelling/temporal';
import type { SortedPartition } from '../../../formats/create-encoder';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { DecantError } from '../../../job/errors';
import type { DateTime, RowSink } from '../../../job/row-sink';
import { NULL_PARTITION } from '../../partition-names';
import { type HiveColumn, MAX_PARTITIONS } from '../table-plan';

/** Rows gather until either limit is passed, which bounds a split's memory whatever the number of partitions. */
const BATCH_BYTES = 16 * 2 ** 20;
const BATCH_ROWS = 500_000;
/** A value of any other type has several spellings, and so no one folder. */
const KEY_TYPES = /^(string|varchar.*|(tiny|small|big)?int|date|boolean)$/;

export function tooManyPartitions(): DecantError {
  const message = `The rows belong to more than ${MAX_PARTITIONS} partitions. Check the partition columns, or load them in several runs.`;
  return new DecantError('Refused', message);
}

/** Hands over, in batches, the rows that `next` writes to `out`, with those of each partition side by side. */
export class PartitionSorter extends ForwardingSink {
  readonly #partitions = new Map<string, SortedPartition>();
  /** For each partition of this batch, the start and end of each of its rows. */
  readonly #batch = new Map<SortedPartition, number[]>();
  #batchRows = 0;
  #rowStart = 0;
  #taken = 0;
  #isFinished = false;

  constructor(
    next: RowSink,
    private readonly out: OutputBuffer,
    private readonly keys: PartitionKeySink,
  ) {
    super(next);
  }

  get partitions(): SortedPartition[] {
    return [...this.#partitions.values()];
  }

  /** How many bytes `take` would hand over. */
  get length(): number {
    const isDue = this.#isFinished || this.out.length >= BATCH_BYTES || this.#batchRows >= BATCH_ROWS;
    return isDue ? this.out.length : 0;
  }

  override endRow(): void {
    this.next.endRow();
    const partition = this.#partitionOf(this.keys.values);
    partition.rows++;
    if (!this.#batch.has(partition)) this.#batch.set(partition, []);
    this.#batch.get(partition)?.push(this.#rowStart, this.out.length);
    this.#rowStart = this.out.length;
    this.#batchRows++;
  }

  take(): Buffer {
    const sorted = Buffer.allocUnsafe(this.out.length);
    let at = 0;
    for (const [partition, bounds] of this.#batch) {
      const start = at;
      for (let index = 0; index < bounds.length; index += 2) {
        at += this.out.bytes.copy(sorted, at, bounds[index], bounds[index + 1]);
      }
      partition.ranges.push([this.#taken + start, at - start]);
    }
    this.#taken += at;
    this.#batch.clear();
    this.#batchRows = 0;
    this.#rowStart = 0;
    this.out.length = 0;
    return sorted;
  }

  finish(): void {
    this.#isFinished = true;
  }

  #partitionOf(values: string[]): SortedPartition {
    const id = JSON.stringify(values);
    const known = this.#partitions.get(id);
    if (known) return known;
    if (this.#partitions.size === MAX_PARTITIONS) throw tooManyPartitions();
    const partition = { values: [...values], rows: 0, ranges: [] };
    this.#partitions.set(id, partition);
    return partition;
  }
}

/** Spells a row's partition values as Hive does. */
export class PartitionKeySink implements RowSink {
  readonly values: string[];
  readonly #spelt = new OutputBuffer();

  constructor(private readonly keys: readonly HiveColumn[]) {
    const odd = keys.find(({ type }) => !KEY_TYPES.test(type));
    if (odd) {
      const message = `The partition key ${odd.name} is ${odd.type}. Partition by a string, integer, date or boolean.`;
      throw new DecantError('InvalidJob', message);
    }
    this.values = keys.map(() => NULL_PARTITION);
  }

  null(column: number): void {
    this.values[column] = NULL_PARTITION;
  }

  integer(column: number, value: number | bigint): void {
    this.values[column] = String(this.keys[column]?.type === 'boolean' ? value === 1 : value);
  }

  dateTime(column: number, value: DateTime): void {
    this.#spelt.clear();
    writeDate(this.#spelt, value);
    this.text(column, this.#spelt.bytes, 0, this.#spelt.length);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.values[column] = bytes.toString('utf8', start, end);
  }

  readonly decimal = notAKey;
  readonly float = notAKey;
  readonly double = notAKey;
  readonly time = notAKey;
  readonly binary = notAKey;

  endRow(): void {}
}

function notAKey(): never {
  throw new Error('No partition key has this type.');
}
