import type { Partitioned } from '../formats/encoder';
import type { Column } from '../job/columns';
import type { Cursor } from '../job/cursor';
import type { CheckedImportJob } from '../job/import-job';
import type { Claim, ClaimedRun, DirectoryJob, Probe, Publication, Shape, Site } from '../job/import-steps';
import type { ImportPlan } from '../job/result';
import type { CommitRecord } from '../stores/journal/records';
import type { Store } from '../stores/store';
import type { SplitTask } from '../transfer/import/write-split-file';
import type { Access } from './access';
import type { HBaseLogin } from './hbase/client/url';
import type { ImportTarget } from './target';

export interface ShapeRequest {
  /** Before an incremental load narrowed it. */
  source: Probe;
  /** In the order in which they are written. */
  columns: Column[];
  /** Absent in a preview. */
  claim?: Claim;
  /** The destination's cursors, if the run continues from one of them. */
  continued?: Cursor[];
  /** Absent where the run replaces a directory or makes a new one. */
  lastCommit?: CommitRecord;
  /** The source's columns at a directory's last load, if the run adds to those files. */
  recorded: Column[];
}

/** What a merge would find where it writes, compared with the source. */
export type OldRows = 'none' | 'fewer columns' | 'all columns';

/** A split's encoded rows, and the means to store them. */
export interface SplitOutput {
  chunks: AsyncIterable<Buffer>;
  /** Where the encoder sorts rows into partitions. */
  partitioned?: Partitioned;
  store: Store;
  /** Compresses, measures and writes one staged file. */
  writeFile(path: string, chunks: AsyncIterable<Buffer>): Promise<{ bytes: number; crc32: number }>;
  /** The split's size so far. What does not pass through `writeFile` is added by hand. */
  stored: { bytes: number };
}

/** What is particular to one kind of place that rows go to. The workflow is the same for all. */
export interface Destination {
  /** Fails if the worker is not set up for it. */
  checkAccess?(access: Access): void;
  open(access: Access, job: DirectoryJob, site: Site | undefined, signal: AbortSignal): Promise<ImportTarget>;
  /** Fails if the job may not touch what is there. */
  checkTarget?(target: ImportTarget, job: DirectoryJob): Promise<unknown>;
  /** Asked before a merge. */
  oldRows?(
    access: Access,
    job: CheckedImportJob,
    target: ImportTarget,
    columns: Column[],
    signal: AbortSignal,
  ): Promise<OldRows>;
  /** Asked before a rerun leaves rows out, where files alone do not show that they are still there. */
  isEmpty?(access: Access, job: CheckedImportJob, signal: AbortSignal): Promise<boolean>;
  shape(access: Access, job: CheckedImportJob, request: ShapeRequest, signal: AbortSignal): Promise<Shape>;
  /** The last step before rows are read, once the job is known to be sound. A preview only checks. */
  prepare?(access: Access, job: CheckedImportJob, isPreview: boolean, signal: AbortSignal): Promise<void>;
  preview(
    target: ImportTarget,
    job: CheckedImportJob,
    shape: Shape,
  ): Promise<Pick<ImportPlan, 'publishMethod' | 'table'>>;
  /** What `writeSplit` needs of the worker's configuration, which a thread does not have. */
  loginForSplits?(access: Access): HBaseLogin;
  /** Runs on a thread. */
  writeSplit(task: SplitTask, output: SplitOutput, signal: AbortSignal): Promise<unknown>;
  /** Whether `incremental.mergeKey` is served by `publish`, so that no merge step is needed. */
  mergesItself?: boolean;
  /** Commits to the journal, and applies the commit. */
  publish(access: Access, run: ClaimedRun, publication: Publication, signal: AbortSignal): Promise<void>;
}
