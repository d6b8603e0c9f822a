// A mirror's step after any splits: read the log, and stage what it changes as files for the merge.
import type { TableRead } from '../../databases/change-log';
import { statementFor } from '../../databases/shared/statements';
import { planCasts } from '../../formats/rules/cast-plan';
import type { Column } from '../../job/columns';
import type { LogPosition } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import { type ClaimedRun, digestColumns, type Probe, type Split } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Mirror, StagedChanges } from '../../job/mirror';
import { addAltered, sumTotals } from '../../job/result';
import { destinationOf } from '../../lake/registry';
import { withSpools } from '../../lake/shared/superseded-rows';
import { holdsRows } from '../../lake/target';
import { localStore, openStore } from '../../stores/open-store';
import { requireServer, type SplitTask } from '../import/copy-split';
import { prepareMasked } from '../personal-data';
import { SharedProgress } from '../shared-progress';
import { withConnectionTo } from '../source';
import type { Threads, WorkerContext } from '../worker-context';
import { spoolOldRows } from './keep-deleted';
import { findLastChanges, type LastChanges, planSelections } from './last-changes';
import { consumerOf } from './probe-mirror';
import { readLog } from './read-log';
import { SharedChanges } from './shared-changes';
import { runStaging, type SelectionTask } from './stage-rows';

interface ChangesTask extends SplitTask {
  mirror: Mirror;
  consumer: string;
  /** A local one, for spools. */
  folder: string;
  /** The spool of the rows that a copy keeps as deleted. */
  oldRows?: string;
  /** What the mirror of the whole database has read already. `path` is in the store of the staged files. */
  given?: { outcome: TableRead; path?: string };
}

type Found =
  { stale: string } | { position: LogPosition; columns: Column[]; changes?: LastChanges; kept?: LastChanges };

/** Each attempt reads the log to a later end. */
export function stageChanges(
  { access, threads }: WorkerContext,
  run: ClaimedRun,
  probe: Probe,
  first: Pick<Split, 'number' | 'rowsPerSecond'>,
  signal: AbortSignal,
): Promise<StagedChanges> {
  const { job, owner, sharedLog } = run;
  const { cursor, ...mirror } = probe.mirror as Mirror;
  return runStaging(access, run, probe, first, signal, async (common, target, progress, stop) => {
    const shared = mirror.copies || !sharedLog?.read ? undefined : new SharedChanges(target.journal, sharedLog.read);
    const task = {
      ...common,
      mirror: { ...mirror, cursor: { ...cursor, writer: owner } },
      consumer: sharedLog?.consumer ?? consumerOf(access, job, target),
      given: await shared?.read(cursor.log?.printed),
    };
    const keepsOldRows = mirror.copies && !mirror.isFirst && mustKeepOldRows(job) && (await holdsRows(target));
    return withSpools(async (folder) => {
      const path = `${folder}/old-rows`;
      const oldRows = keepsOldRows && (await spoolOldRows(access, job, probe.columns, path, stop)) ? path : undefined;
      return writeChanges(threads, { ...task, folder, oldRows }, progress, stop);
    });
  });
}

/** A destination that merges by itself keeps them by itself. */
function mustKeepOldRows(job: CheckedImportJob): boolean {
  const { incremental, destination } = job;
  return (
    incremental?.softDelete !== undefined && destination.ifExists !== 'replace' && !destinationOf(job).mergesItself
  );
}

async function writeChanges(
  threads: Threads,
  task: ChangesTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<StagedChanges> {
  const nothing = { ...sumTotals([]), files: [], deleted: 0 };
  const found = await threads.run('findChanges', task, progress, signal);
  if ('stale' in found) return { ...nothing, ...found };

  const { job, split, file, hadoop, destinationLogin, mirror } = task;
  const { position, columns, changes, kept } = found;
  const common = { job, file, hadoop, destinationLogin, columns };
  const selections = changes ? planSelections(changes, job.incremental?.softDelete !== undefined, job.parallelism) : [];
  const tasks = selections.map(
    (selection, index): SelectionTask => ({ ...common, selection, split: { ...split, number: split.number + index } }),
  );
  for (const selection of kept ? planSelections(kept, true, 1) : []) {
    // Stored values have been cast already.
    const cast = { job: { ...job, columnTypes: {} }, columns: planCasts(columns, job.columnTypes).columns };
    tasks.push({ ...common, ...cast, selection, split: { ...split, number: -1 } });
  }
  const files = await mapConcurrent(
    tasks,
    (each, stop) => threads.run('stageSelection', each, new SharedProgress(), stop),
    {
      limit: job.parallelism + 1,
      signal,
    },
  );
  if (!files.every((each) => each !== undefined)) {
    return { ...nothing, stale: 'a deleted row had a value that cannot be written' };
  }
  const totals = sumTotals(files.slice(0, selections.length).filter(({ keys }) => !keys));
  const altered = addAltered(totals.altered, changes?.losses ?? {});
  return { ...totals, altered, cursor: { ...mirror.cursor, log: position }, files, deleted: changes?.removals ?? 0 };
}

/** On a thread. */
export async function findChanges(task: ChangesTask, progress: SharedProgress, signal: AbortSignal): Promise<Found> {
  const { job, split, login, mirror, folder, oldRows } = task;
  const spool = `${folder}/changes`;
  const { hasChanges, ...outcome } = await fillSpool(task, spool, progress, signal);
  if ('stale' in outcome) return outcome;
  if (!hasChanges && oldRows === undefined) return { ...outcome, columns: [] };

  // A zone's rules come only with a statement that is ready to run.
  const { columns } = await withConnectionTo(split.server, login, job.source, signal, (connection) =>
    prepareMasked(connection, job.source, statementFor(split.statement)),
  );
  const changes = hasChanges ? await findLastChanges(spool, signal) : undefined;
  const isOther = changes && String(changes.columns) !== String(mirror.cursor.columns);
  if (isOther || digestColumns(columns) !== split.columnsDigest) return { stale: 'its columns changed' };
  return {
    ...outcome,
    columns,
    changes,
    kept: oldRows === undefined ? undefined : await findLastChanges(oldRows, signal),
  };
}

async function fillSpool(
  task: ChangesTask,
  spool: string,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<TableRead & { hasChanges: boolean }> {
  const { job, split, login, mirror, consumer, given, file, hadoop } = task;
  if (given) {
    const { outcome, path } = given;
    if (path !== undefined) await localStore.write(spool, openStore(file, hadoop).read(path, { signal }), { signal });
    return { ...outcome, hasChanges: path !== undefined };
  }
  const [read] = await withConnectionTo(split.server, login, job.source, signal, async (connection) => {
    // Another server's log may end before a change that a split has seen.
    if (mirror.copies) await requireServer(connection, task);
    return readLog(connection, consumer, [{ job, from: mirror.cursor.log as LogPosition, spool }], progress, signal);
  });
  const { changes, ...outcome } = read as NonNullable<typeof read>;
  return { ...outcome, hasChanges: changes > 0 };
}
