import { randomUUID } from 'node:crypto';
import type { Connection } from '../../databases/database';
import type { HeldWrites } from '../../databases/reading';
import { statementFor } from '../../databases/statements';
import { DecantError } from '../../job/errors';
import { type ClaimedRun, type Probe, type StagedFile, splitOf } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { SnapshotCopy, SnapshotPlan } from '../../job/proof';
import { sumTotals, type Totals } from '../../job/result';
import { Pages } from '../../lake/pages';
import { destinationOf, openTarget } from '../../lake/registry';
import { sourceDatabase, withConnectionTo, withSource } from '../import/source';
import { runSplit } from '../run-split';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { SharedCounters } from './read-snapshot';

const RELAY_MS = 200;
const OTHER_SERVERS =
  'The address leads to several servers, so only the connections to one of them read. Connect to one server to use all.';

/**
 * Copies every split from one snapshot. A snapshot dies with its connections, so they all belong to this one attempt,
 * which returns all of its files or none. If a snapshot would hold writers back and the job asks for none, the
 * connections share only a server and the locks that keep its tables from being replaced.
 */
export async function copySnapshot(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  probe: Probe,
  plan: SnapshotPlan,
  signal: AbortSignal,
): Promise<SnapshotCopy> {
  const database = sourceDatabase(access, job);
  const { login } = database;
  const { journal, store, location, hadoop } = await openTarget(access, job, claim);
  const pages = new Pages(journal, claim.number);
  const conditions = await pages.allConditions(plan.firstPage, plan.splitCount);
  // A split's condition can read tables too, through `split.by`.
  const sql = statementFor(probe.statement, conditions[0]);
  const { consistent } = job.source;
  const holdsWrites = consistent && (await withSource(access, job, signal, (each) => mustHoldWrites(each, sql)));
  const snapshotId = randomUUID();
  const folder = { ...location, path: journal.workFolder(claim.number).staged };
  const shared = new SharedCounters();
  const destinationLogin = destinationOf(job).loginForSplits?.(access);
  const task = { job, login, hadoop, destinationLogin, file: folder, split: splitOf(probe), conditions, snapshotId };
  const files: StagedFile[] = [];
  const whole = new SharedProgress();
  whole.rowsPerSecond = plan.rowsPerSecond ?? 0;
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
    if (held.lock === 'none') await start(holdsWrites ? 1 : readers);
    else if (shared.get('joined') === 0) held = readAlone('no reader reached the server that was locked');
    else if (shared.get('joined') < readers) held.warnings.push(OTHER_SERVERS);
    shared.add('released');
  }

  async function copy(stopAll: AbortSignal, slots: number): Promise<Totals> {
    const ofReaders = Array.from({ length: Math.max(1, slots - spare) }, () => new SharedProgress());
    const readers = ofReaders.map((progress, reader) => async (stop: AbortSignal) => {
      const done = await threads.run('readSnapshot', { ...task, reader, memory: shared.memory }, progress, stop);
      for (const file of done) files.push(file);
    });
    const tasks = [(stop: AbortSignal): Promise<void> => startReaders(ofReaders.length, slots > 1, stop), ...readers];
    const work = (): Promise<unknown> =>
      mapConcurrent(tasks, (run, stop) => run(stop), { limit: tasks.length, signal: stopAll });
    await asOneSplit(ofReaders, shared, whole, work);
    return sumTotals(files);
  }

  try {
    const connections = Math.min(plan.parallelism, conditions.length) + spare;
    const running = { number: 0, direction: 'import', database, backOff: job.backOff, progress: whole } as const;
    await runSplit(access, { ...running, connections }, signal, copy);
  } catch (error) {
    const left = await store.list(folder.path).catch(() => []);
    for (const { name } of left.filter((entry) => entry.name.includes(snapshotId))) {
      await store.remove(`${folder.path}/${name}`).catch(() => undefined);
    }
    await journal.checkHeld(claim.number);
    throw error;
  }
  const lastPage = await pages.writeFiles(snapshotId, files);
  const { warnings, ...snapshot } = held;
  return {
    ...sumTotals(files),
    lastPage,
    snapshot: consistent ? { ...snapshot, connections: shared.get('joined') || 1 } : undefined,
    warnings: [...warnings, ...new Set(files.flatMap(({ warning }) => warning ?? []))],
  };
}

/** Fails if no snapshot can be had at all. */
async function mustHoldWrites({ reading }: Connection, sql: string): Promise<boolean> {
  const obstacle = await reading.whyNoSnapshot(sql);
  if (obstacle === undefined) return !reading.sharing;
  const message = `${obstacle}, or give \`parallelism: 1\` in place of \`source.consistent\`.`;
  throw new DecantError('Refused', message, 'source.consistent');
}

function readAlone(reason: string): HeldWrites {
  return { lock: 'none', warnings: [`One connection reads the snapshot, with no binlog position, since ${reason}.`] };
}

/** Shows the readers to the workflow as its only split: their progress added up, and its speed limit shared out. */
async function asOneSplit(
  readers: SharedProgress[],
  shared: SharedCounters,
  whole: SharedProgress,
  work: () => Promise<unknown>,
): Promise<void> {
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
  await work().finally(() => clearInterval(timer));
}
