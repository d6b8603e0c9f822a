// One connection of a snapshot, on a thread of its own, and the memory through which it keeps in step with the others.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '../../databases/database';
import type { Split, StagedFile } from '../../job/import-steps';
import { withConnectionTo } from '../import/source';
import { copyRows, requireServer, type SplitTask } from '../import/write-split-file';
import { SharedProgress } from '../shared-progress';

const COUNTERS = [
  'connected',
  'admitted',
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

interface SnapshotTask extends Omit<SplitTask, 'split'> {
  /** What all splits share. */
  split: Omit<Split, 'number' | 'condition'>;
  conditions: string[];
  /** Ends the name of each file, so that those of two snapshots are never mixed. */
  snapshotId: string;
  reader: number;
  memory: SharedArrayBuffer;
}

/** Starts when told to, and copies splits until none is left. `file` is a folder. */
export function readSnapshot(
  whole: SnapshotTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<StagedFile[]> {
  const { conditions, snapshotId, reader, memory, ...task } = whole;
  const shared = new SharedCounters(memory);
  return withConnectionTo(task.split.server, task.login, task.job.source, signal, async (connection) => {
    shared.add('connected');
    await shared.reach('admitted', 1, signal);
    if (reader >= shared.get('admitted')) return [];
    const hasJoined = await join(connection, whole, shared, signal);
    if (hasJoined) shared.add('joined');
    shared.add('started');
    await shared.reach('released', 1, signal, connection.reading.sharing && MAX_JOIN_MS);
    if (shared.get('joined') > 0 ? !hasJoined : reader > 0) return [];

    const files: StagedFile[] = [];
    for (let number = shared.add('splitsTaken'); number < conditions.length; number = shared.add('splitsTaken')) {
      const split = { ...task.split, number, condition: conditions[number] as string };
      const name = `${number}-${snapshotId}`;
      const file = { ...task.file, path: `${task.file.path}/${name}` };
      const written = await copyRows(connection, { ...task, split, file }, new SharedProgress(progress.memory), signal);
      await connection.reading.confirm?.(split.statement);
      files.push({ ...written, split: number, name });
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
  task: SnapshotTask,
  shared: SharedCounters,
  signal: AbortSignal,
): Promise<boolean> {
  const { reading } = connection;
  const { job, split, conditions, reader } = task;
  if (reading.sharing && reader > 0) {
    const exported = await shared.waitForSnapshot(signal);
    return shared.isChosenServer(await connection.identifyServer()) && reading.sharing.join(split.statement, exported);
  }
  if (reading.sharing) await requireServer(connection, task);
  await reading.begin(split.statement, { isSnapshot: job.source.consistent, isShared: conditions.length > 1 });
  // Asked inside the transaction, since a proxy may choose a server for each.
  const isChosen = shared.isChosenServer(await connection.identifyServer());
  if (reading.sharing) shared.announceSnapshot(await reading.sharing.export());
  return isChosen;
}
