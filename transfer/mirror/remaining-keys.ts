// `incremental.deleteMissing`: stages all the source's keys, so that the merge can remove the rows whose keys have gone.
import type { Connection } from '../../databases/database';
import { statementFor } from '../../databases/shared/statements';
import type { ClaimedRun, KeysPlan, Probe, Split, StagedKeys } from '../../job/import-steps';
import { sumTotals } from '../../job/result';
import { requireNewestRow, requireServer, type SplitTask } from '../import/copy-split';
import { prepareMasked } from '../personal-data';
import type { SharedProgress } from '../shared-progress';
import { withConnectionTo } from '../source';
import type { WorkerContext } from '../worker-context';
import { runStaging, stageKeys } from './stage-rows';

type KeysTask = SplitTask & { keys: KeysPlan };

export function stageRemainingKeys(
  { access, threads }: WorkerContext,
  run: ClaimedRun,
  probe: Probe,
  first: Pick<Split, 'number' | 'rowsPerSecond'>,
  signal: AbortSignal,
): Promise<StagedKeys> {
  const keys = probe.increment?.keys as KeysPlan;
  return runStaging(access, run, probe, first, signal, (task, _, progress, stop) =>
    threads.run('writeKeys', { ...task, keys }, progress, stop),
  );
}

/**
 * On a thread. The older rows come first: where there is no snapshot, an update can only move a row to those that are
 * still to be read.
 */
export function writeKeys(task: KeysTask, progress: SharedProgress, signal: AbortSignal): Promise<StagedKeys> {
  const { job, split, login } = task;
  const { statement, conditions, places } = task.keys;

  async function read(connection: Connection): Promise<StagedKeys> {
    await requireServer(connection, task);
    await requireNewestRow(connection, split);
    const files: StagedKeys['files'] = [];
    for (const condition of conditions) {
      const select = await prepareMasked(connection, job.source, statementFor(statement, condition));
      const own = { ...task, split: { ...split, number: split.number + files.length } };
      files.push(
        await stageKeys(own, 'remaining', select.columns, places, (sink) => select.start(sink), progress, signal),
      );
    }
    return { ...sumTotals([]), files };
  }

  return withConnectionTo(split.server, login, job.source, signal, async (connection) => {
    const { reading } = connection;
    await requireServer(connection, task);
    // There a split has a snapshot of its own, wherever that holds no writer back.
    if (reading.sharing) return reading.readSplit(statement, undefined, () => read(connection));
    await reading.begin(statement, { isSnapshot: true, isShared: true });
    return read(connection);
  });
}
