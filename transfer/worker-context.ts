import type { Access } from '../lake/access';
import { destinationOf } from '../lake/registry';
import { type MatchTask, matchKeys } from '../lake/shared/match-keys';
import { loadStaging } from './export/load-split';
import { scanPieces } from './export/scan';
import { screenStaging } from './export/screen-keys';
import { writeSplitFile } from './import/copy-split';
import { readSnapshot } from './import/read-snapshot';
import { scanKeys } from './merge/scan-keys';
import { writeMergedFile } from './merge/write-merged-file';
import { readSharedLog } from './mirror/plan-round';
import { writeKeys } from './mirror/remaining-keys';
import { findChanges } from './mirror/stage-changes';
import { stageSelection } from './mirror/stage-rows';
import { scanSplit } from './scan-import';
import type { SharedProgress } from './shared-progress';
import { checkSplit, checkStaging } from './verify/validate';

/** The work that is heavy enough to starve heartbeats, and so runs on the worker's pool of threads. */
export const threadTasks = {
  writeSplitFile,
  scanSplit,
  loadStaging,
  scanPieces,
  screenStaging,
  scanKeys,
  matchKeys: (task: MatchTask, _: SharedProgress, signal: AbortSignal) => matchKeys(task, signal),
  writeMergedFile,
  runMergeTask: async (input: { destination: object; task: unknown }, _: SharedProgress, signal: AbortSignal) =>
    destinationOf(input).runMergeTask?.(input.task, signal),
  checkSplit,
  checkStaging,
  readSnapshot,
  findChanges,
  stageSelection,
  readSharedLog,
  writeKeys,
};

export type ThreadTasks = typeof threadTasks;

export interface Threads {
  /** Starts threads for tasks that are soon to come, so that they load their code meanwhile. */
  warmUp(count: number, driver: string): void;
  run<Name extends keyof ThreadTasks>(
    name: Name,
    input: Parameters<ThreadTasks[Name]>[0],
    progress: SharedProgress,
    signal: AbortSignal,
  ): Promise<Awaited<ReturnType<ThreadTasks[Name]>>>;
}

export interface WorkerContext {
  access: Access;
  threads: Threads;
}
