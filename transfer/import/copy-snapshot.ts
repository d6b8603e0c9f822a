import { randomUUID } from 'node:crypto';
import type { Connection } from '../../databases/database';
import type { HeldWrites, Reading } from '../../databases/reading';
import { statementFor } from '../../databases/shared/statements';
import { DecantError, tooManyBadRows } from '../../job/errors';
import { type ClaimedRun, type Probe, type StagedFile, splitOf } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { SnapshotCopy, SnapshotPlan } from '../../job/proof';
import { sumTotals, type Totals } from '../../job/result';
import { Pages } from '../../lake/pages';
import { destinationOf, openTarget } from '../../lake/registry';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import { sourceDatabase, withConnectionTo, withSource } from '../source';
import type { WorkerContext } from '../worker-context';
import { SharedCounters, type TableTask } from './read-snapshot';

const RELAY_MS = 200;
const READ_ALONE = 'give `job.parallelism: 1` in place of `source.consistent`';
const OTHER_SERVERS =
  'The address leads to several servers, so only the connections to one of them read. Connect to one server to use all.';

export interface SnapshotTable extends Pick<ClaimedRun, 'job' | 'claim'>, Pick<TableTask, 'table'> {
  probe: Probe;
  plan: Pick<SnapshotPlan, 'firstPage' | 'splitCount'>;
}

export type TableCopy = Totals & Pick<SnapshotCopy, 'lastPage'>;

export async function copySnapshot(
  context: WorkerContext,
  { job, claim }: ClaimedRun,
  probe: Probe,
  plan: SnapshotPlan,
  signal: AbortSignal,
): Promise<SnapshotCopy> {
  const { copies, ...whole } = await copyTogether(context, [{ job, claim, probe, plan }], plan, signal);
  return { ...(copies[0] as TableCopy), ...whole };
}

/**
 * Copies every split of the tables from one snapshot. A snapshot dies with its connections, so they all belong to this
 * one attempt, which returns all of its files or none. If a snapshot would hold writers back and the job asks for none,
 * the connections share only a server and the locks that keep its tables from being replaced.
 */
export async function copyTogether(
  { access, threads }: WorkerContext,
  sources: SnapshotTable[],
  limits: Pick<SnapshotPlan, 'parallelism' | 'rowsPerSecond'>,
  signal: AbortSignal,
): Promise<Pick<SnapshotCopy, 'snapshot' | 'warnings'> & { copies: TableCopy[] }> {
  const { job, probe, table: firstName } = sources[0] as SnapshotTable;
  const database = sourceDatabase(access, job);
  const { login } = database;
  const destinationLogin = destinationOf(job).loginForSplits?.(access);
  const targets = await mapConcurrent(sources, async ({ job, claim, table, probe, plan }) => {
    const { journal, location, hadoop } = await openTarget(access, job, claim);
    const pages = new Pages(journal, claim.number);
    const conditions = await pages.allConditions(plan.firstPage, plan.splitCount);
    const file = { ...location, path: journal.workFolder(claim.number).staged };
    const task: TableTask = { table, job, login, hadoop, destinationLogin, file, split: splitOf(probe), conditions };
    return { journal, claim, pages, task, files: [] as StagedFile[] };
  });
  const tables = targets.map(({ task }) => task);
  const { consistent } = job.source;
  let { statement } = probe;
  // A split's condition can read tables too, through `split.by`.
  let sql = statementFor(statement, tables[0]?.conditions[0]);
  const holdsWrites =
    consistent &&
    (await withSource(access, job, signal, (connection) => {
      if (firstName === undefined) return mustHoldWrites(connection, sql, READ_ALONE);
      const parts = sources.map(({ job, probe }) => ({
        table: job.source.table as string,
        statement: probe.statement,
      }));
      statement = requireCombine(connection)(parts);
      sql = statementFor(statement);
      return mustHoldWrites(connection, sql, 'leave it out with `source.exclude`');
    }));
  const snapshotId = randomUUID();
  const shared = new SharedCounters();
  /** A connection beside the readers, for the lock. */
  const spare = holdsWrites ? 1 : 0;
  let held: HeldWrites = { lock: 'none', warnings: [] };

  async function startReaders(readers: number, hasSpare: boolean, stop: AbortSignal): Promise<void> {
    async function start(count: number): Promise<void> {
      shared.add('admitted', count);
      await shared.reach('started', count, stop);
    }
    await shared.reach('connected', readers, stop);
    if (holdsWrites && !hasSpare) held = readAlone('the worker had only one connection to spare');
    else if (holdsWrites) {
      const outcome = await withConnectionTo(probe.server, login, {}, stop, async (connection) => {
        shared.isChosenServer(await connection.identifyServer());
        return connection.reading.holdWrites?.(sql, () => start(readers));
      });
      if (outcome) held = 'failure' in outcome ? readAlone(outcome.failure) : outcome;
    }
    if (holdsWrites && held.lock === 'none') shared.add('alone');
    if (held.lock === 'none') await start(holdsWrites ? 1 : readers);
    else if (shared.get('joined') === 0) held = readAlone('no reader reached the server that was locked');
    else if (shared.get('joined') < readers) held.warnings.push(OTHER_SERVERS);
    shared.add('released');
  }

  async function copy(stopAll: AbortSignal, whole: SharedProgress, slots: number): Promise<Totals> {
    const ofReaders = Array.from({ length: Math.max(1, slots - spare) }, () => new SharedProgress());
    const readers = ofReaders.map((progress, reader) => async (stop: AbortSignal) => {
      const task = { tables, statement, snapshotId, reader, memory: shared.memory };
      const done = await threads.run('readSnapshot', task, progress, stop);
      for (const [index, files] of done.entries()) for (const file of files) targets[index]?.files.push(file);
    });
    const tasks = [(stop: AbortSignal): Promise<void> => startReaders(ofReaders.length, slots > 1, stop), ...readers];
    const stopRelaying = relayProgress(ofReaders, shared, whole);
    const all = mapConcurrent(tasks, (run, stop) => run(stop), { limit: tasks.length, signal: stopAll });
    await all.finally(stopRelaying);
    // Each reader knows only of its own.
    const max = job.badRows?.max ?? 0;
    const over = targets.find(({ files }) => (sumTotals(files).badRows ?? 0) > max)?.task;
    if (over) throw new DecantError('BadValue', `${over.table ? `${over.table}: ` : ''}${tooManyBadRows(max)}`);
    return sumTotals(targets.flatMap(({ files }) => files));
  }

  try {
    const splitCount = tables.reduce((sum, { conditions }) => sum + conditions.length, 0);
    const connections = Math.min(limits.parallelism, splitCount) + spare;
    const running = { number: 0, direction: 'import', database, backOff: job.backOff, connections } as const;
    await runSplit(access, { ...running, rowsPerSecond: limits.rowsPerSecond }, signal, copy);
  } catch (error) {
    await mapConcurrent(targets, async ({ journal: { store }, task: { file: folder } }) => {
      const left = await store.list(folder.path).catch(() => []);
      for (const { name } of left.filter((entry) => entry.name.includes(snapshotId))) {
        await store.remove(`${folder.path}/${name}`).catch(() => undefined);
      }
    });
    await mapConcurrent(targets, ({ journal, claim }) => journal.checkHeld(claim.number));
    throw error;
  }
  const copies = await mapConcurrent(targets, async ({ pages, files }) => ({
    ...sumTotals(files),
    lastPage: await pages.writeFiles(snapshotId, files),
  }));
  const { warnings, ...snapshot } = held;
  return {
    copies,
    snapshot: consistent ? { ...snapshot, connections: shared.get('joined') || 1 } : undefined,
    warnings: [...warnings, ...new Set(targets.flatMap(({ files }) => files.flatMap(({ warning }) => warning ?? [])))],
  };
}

export function requireCombine({ reading: { combine } }: Connection): NonNullable<Reading['combine']> {
  if (combine) return combine;
  const message = 'Through JDBC, `source.consistent` applies to one table. Import each by itself.';
  throw new DecantError('Refused', message, 'source.consistent');
}

/** Fails if no snapshot can be had at all. */
async function mustHoldWrites({ reading }: Connection, sql: string, remedy: string): Promise<boolean> {
  const obstacle = await reading.whyNoSnapshot(sql);
  if (obstacle === undefined) return !reading.sharing;
  throw new DecantError('Refused', `${obstacle}, or ${remedy}.`, 'source.consistent');
}

function readAlone(reason: string): HeldWrites {
  return { lock: 'none', warnings: [`One connection reads the snapshot, with no binlog position, since ${reason}.`] };
}

/** Shows the readers to the workflow as its only split: their progress added up, and its speed limit shared out. */
function relayProgress(readers: SharedProgress[], shared: SharedCounters, whole: SharedProgress): () => void {
  function relay(): void {
    const done = { rows: shared.get('rowsDone'), bytes: shared.get('bytesDone'), altered: {} };
    whole.copied = sumTotals([done, ...readers.map(({ copied }) => ({ ...copied, altered: {} }))]);
    for (const reader of readers) {
      reader.rowsPerSecond =
        whole.rowsPerSecond / (shared.get('released') ? shared.get('joined') || 1 : readers.length);
      reader.held = whole.held;
    }
  }
  relay();
  const timer = setInterval(relay, RELAY_MS);
  return () => clearInterval(timer);
}
