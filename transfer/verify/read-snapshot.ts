import { identifyServer, withSessionOn } from '../../databases/mysql/same-server';
import { startReading } from '../../databases/mysql/snapshot';
import type { Split, StagedFile } from '../../job/import-steps';
import { type SplitTask, writeSplitFile } from '../import/write-split-file';
import { SharedProgress } from '../shared-progress';
import { Rendezvous } from './rendezvous';

interface SnapshotTask extends Omit<SplitTask, 'split'> {
  /** What all splits share. */
  split: Omit<Split, 'number' | 'condition'>;
  conditions: string[];
  /** Ends the name of each file, so that those of two snapshots are never mixed. */
  snapshotId: string;
  reader: number;
  memory: SharedArrayBuffer;
}

/** One connection of a snapshot: it starts when told to, and copies splits until none is left. `file` is a folder. */
export function readSnapshot(
  { conditions, snapshotId, reader, memory, ...task }: SnapshotTask,
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<StagedFile[]> {
  const shared = new Rendezvous(memory);
  return withSessionOn(task.split.server, task.login, task.job.source, signal, async (session) => {
    shared.add('connected');
    await shared.reach('admitted', 1, signal);
    if (reader >= shared.get('admitted')) return [];
    await startReading(session, task.job.source.consistent, conditions.length > 1 ? task.split.statement : undefined);
    // Asked inside the transaction, since a proxy may choose a server for each.
    const hasJoined = shared.isChosenServer(await identifyServer(session));
    if (hasJoined) shared.add('joined');
    shared.add('started');
    await shared.reach('released', 1, signal);
    if (shared.get('joined') > 0 ? !hasJoined : reader > 0) return [];

    const files: StagedFile[] = [];
    for (let number = shared.add('splitsTaken'); number < conditions.length; number = shared.add('splitsTaken')) {
      const split = { ...task.split, number, condition: conditions[number] as string };
      const name = `${number}-${snapshotId}`;
      const file = { ...task.file, path: `${task.file.path}/${name}` };
      const written = await writeSplitFile(
        { ...task, split, file },
        new SharedProgress(progress.memory),
        signal,
        session,
      );
      files.push({ ...written, split: number, name });
      progress.copied = { rows: 0, bytes: 0 };
      shared.add('rowsDone', written.rows);
      shared.add('bytesDone', written.bytes);
    }
    return files;
  });
}
