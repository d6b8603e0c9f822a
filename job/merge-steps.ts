// What the workflows and the merge activities say to each other. All of it is stored in histories.
import type { Column } from './columns';
import type { ClaimedRun, FinishedPage, PublishedFiles } from './import-steps';
import type { CheckedMergeJob, MergePlan, MergeResult } from './merge-job';

/** The files that a merge has staged. */
export interface Merged extends Pick<MergeResult, 'rows' | 'bytes' | 'files' | 'replaced'> {
  /** Names the winning attempt's list of files, which stays in the journal so that no payload grows with it. */
  attempt: string;
}

export interface MergeActivities {
  /** Also widens the files of an import that only appends. Undefined if the new files can be published as they are. */
  decantMergeIncrement(
    run: ClaimedRun,
    lastPage: FinishedPage,
    source: { columns: Column[]; isKeyUnique?: boolean },
    parallelism: number,
  ): Promise<Merged | undefined>;
  decantCheckMerge(job: unknown): Promise<CheckedMergeJob>;
  decantPreviewMerge(job: unknown): Promise<MergePlan>;
  decantMergeDirectories(run: ClaimedRun<CheckedMergeJob>, parallelism: number): Promise<Merged>;
  decantPublishMerge(run: ClaimedRun<CheckedMergeJob>, merged: Merged): Promise<PublishedFiles>;
}
