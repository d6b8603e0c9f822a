import { loadStaging } from './export/load-split';
import { writeSplitFile } from './import/write-split-file';
import { scanKeys } from './merge/scan-keys';
import { writeMergedFile } from './merge/write-merged-file';
import { readSnapshot } from './snapshot/read-snapshot';
import { checkSplit } from './verify/check-split';
import { checkStaging } from './verify/validate-staging';

/** The work that is heavy enough to starve heartbeats, and so runs on the worker's pool of threads. */
export const threadTasks = {
  writeSplitFile,
  loadStaging,
  scanKeys,
  writeMergedFile,
  checkSplit,
  checkStaging,
  readSnapshot,
};

export type ThreadTasks = typeof threadTasks;
