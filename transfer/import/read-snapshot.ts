// The connections that read one snapshot, each on a thread of its own.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '../../databases/database';
import { inTable } from '../../job/errors';
import type { Split, StagedFile } from '../../job/import-steps';
import { sumTotals } from '../../job/result';
import { SharedProgress } from '../shared-progress';
import { withConnectionTo } from '../source';
import { copyRows, requireServer, type SplitTask } from './copy-split';

const COUNTERS = [
  'connected',
  'admitted',
  'alone',
  'server',
  'exportedBytes',
  'joined',
  'started',
  'released',
  'splitsTaken',
  'rowsDone',
  'bytesDone',
] as const;
const COUNTER_BYTES = COUNTERS.length * BigInt64Array.BYTES_PER_ELEMENT;
const EXPORTED_BYTES = 256;
const POLL_MS = 5;
/** A pooler with too few connections lets the last readers in only when the first have finished. */
const MAX_JOIN_MS = 5000;

type Counter = (typeof COUNTERS)[number];

/** What a snapshot's readers share with each other and with their activity. A connection cannot leave its thread. */
export class SharedCounters {
  readonly #cells: BigInt64Array;

  constructor(readonly memory = new SharedArrayBuffer(COUNTER_BYTES + EXPORTED_BYTES)) {
    this.#cells = new BigInt64Array(memory);
  }

  get(counter: Counter): number {
    return Number(Atomics.load(this.#cells, COUNTERS.indexOf(counter)));
  }

  /** Returns the count from before. */
  add(counter: Counter, amount = 1): number {
    return Number(Atomics.add(this.#cells, COUNTERS.indexOf(counter), BigInt(amount)));
  }

  /** The first connection to ask decides on the server. A load balancer may have sent the others elsewhere. */
  isChosenServer(server: number): boolean {
    const chosen = Atomics.compareExchange(this.#cells, COUNTERS.indexOf('server'), 0n, BigInt(server));
    return chosen === 0n || chosen === BigInt(server);
  }

  async reach(counter: Counter, count: number, signal: AbortSignal, limitMs = Infinity): Promise<void> {
    const end = Date.now() + limitMs;
    while (this.get(counter) < count && Date.now() < end) await sleep(POLL_MS, undefined, { signal });
  }

  announceSnapshot(exported: string): void {
    this.add('exportedBytes', Buffer.from(this.memory, COUNTER_BYTES).write(exported));
  }

  async waitForSnapshot(signal: AbortSignal): Promise<string> {
    await this.reach('exportedBytes', 1, signal);
    return Buffer.from(this.memory, COUNTER_BYTES, this.get('exportedBytes')).toString();
  }
}

/** `file` is a folder. */
export interface TableTask extends Omit<SplitTask, 'split'> {
  /** For messages, where it is one of several. */
  table?: string;
  /** What all its splits share. */
  split: Omit<Split, 'number' | 'condition'>;
  conditions: string[];
}

interface SnapshotTask {
  /** They have one login, and the same settings for a connection. */
  tables: TableTask[];
  /** Reads from all of them. */
  statement: string[];
  /** Ends the name of each file, so that those of two snapshots are never mixed. */
  snapshotId: string;
  reader: number;
  memory: SharedArrayBuffer;
}

/** On a thread: one reader, which starts when told to and copies splits until none is left. Gives its files by table. */
export function readSnapshot(
  whole: SnapshotTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<StagedFile[][]> {
  const { tables, snapshotId, reader, memory } = whole;
  const first = tables[0] as TableTask;
  const shared = new SharedCounters(memory);
  return withConnectionTo(first.split.server, first.login, first.job.source, signal, async (connection) => {
    shared.add('connected');
    await shared.reach('admitted', 1, signal);
    if (reader >= shared.get('admitted')) return [];
    const hasJoined = await join(connection, whole, shared, signal);
    if (hasJoined) shared.add('joined');
    shared.add('started');
    await shared.reach('released', 1, signal, connection.reading.sharing && MAX_JOIN_MS);
    if (shared.get('joined') > 0 ? !hasJoined : reader > 0) return [];

    const files = tables.map((): StagedFile[] => []);
    const splits = tables.flatMap(({ conditions }, index) => conditions.map((_, number) => ({ index, number })));
    for (let next = splits[shared.add('splitsTaken')]; next; next = splits[shared.add('splitsTaken')]) {
      const { index, number } = next;
      const { table, conditions, ...task } = tables[index] as TableTask;
      const badRowsBefore = task.job.badRows && sumTotals(files[index] ?? []).badRows;
      const split = { ...task.split, number, condition: conditions[number] as string, badRowsBefore };
      const name = `${number}-${snapshotId}`;
      const file = { ...task.file, path: `${task.file.path}/${name}` };
      const copy = copyRows(connection, { ...task, split, file }, new SharedProgress(progress.memory), signal);
      const written = await inTable(table, copy);
      await connection.reading.confirm?.(split.statement);
      files[index]?.push({ ...written, split: number, name });
      progress.copied = { rows: 0, bytes: 0 };
      shared.add('rowsDone', written.rows);
      shared.add('bytesDone', written.bytes);
    }
    return files;
  });
}

/** Starts the connection's transaction, and says whether it reads what the others do. */
async function join(
  connection: Connection,
  { tables, statement, reader }: SnapshotTask,
  shared: SharedCounters,
  signal: AbortSignal,
): Promise<boolean> {
  const { reading } = connection;
  const task = tables[0] as TableTask;
  const { job, conditions } = task;
  if (reading.sharing && reader > 0) {
    const exported = await shared.waitForSnapshot(signal);
    return shared.isChosenServer(await connection.identifyServer()) && reading.sharing.join(statement, exported);
  }
  if (reading.sharing) await requireServer(connection, task);
  await reading.begin(statement, {
    isSnapshot: job.source.consistent,
    isShared: tables.length > 1 || conditions.length > 1,
    isAlone: shared.get('alone') > 0,
    condition: conditions[0],
  });
  // Asked inside the transaction, since a proxy may choose a server for each.
  const isChosen = shared.isChosenServer(await connection.identifyServer());
  if (reading.sharing) shared.announceSnapshot(await reading.sharing.export());
  return isChosen;
}
