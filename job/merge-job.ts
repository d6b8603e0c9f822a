import { z } from 'zod';
import type { Column } from './columns';
import { limits, parseWith, refuseStrayTemplate, text } from './fields';
import { textFormatSchema } from './format';
import { destinationSchema } from './import-job';
import type { ClaimedRun, FinishedPage, PublishedFiles, Shape } from './import-steps';
import type { ImportResult } from './result';

export const mergeJobSchema = z.strictObject({
  source: z.strictObject({
    newer: text.describe('The directory whose rows win.'),
    older: text.describe('The directory whose rows give way.'),
    key: z.array(text).min(1).describe('The columns by which rows are matched.'),
    columns: z.array(text).min(1).optional().describe('What each field is, in text files that Decant did not write.'),
  }),
  destination: destinationSchema.extend({ ifExists: z.enum(['fail', 'replace']).default('fail') }),
  format: textFormatSchema
    .pick({ delimiters: true, nullText: true, nullOther: true })
    .prefault({})
    .describe('Of text files. What is left out comes from the run that wrote them, if Decant did.'),
  parallelism: limits.parallelism.describe('Files that are read or written at once.'),
  timeoutSeconds: limits.timeoutSeconds,
});

/** A merge as people write it. */
export type MergeJob = z.input<typeof mergeJobSchema>;
export type CheckedMergeJob = z.output<typeof mergeJobSchema>;

export function parseMergeJob(input: unknown): CheckedMergeJob {
  refuseStrayTemplate(input, false);
  return parseWith(mergeJobSchema, input, 'job');
}

export interface MergeResult extends Pick<ImportResult, 'workflowId' | 'rows' | 'bytes' | 'files' | 'warnings'> {
  /** The published directory, as a URL. */
  dir: string;
  /** Empty, since a merge changes no value. */
  altered: Record<string, never>;
  /** Old rows that gave way to a new one. */
  replaced: number;
}

/** What a merge would do. */
export interface MergePlan {
  dir: string;
  format: string;
  columns: string[];
  key: string[];
  newerFiles: number;
  olderFiles: number;
  warnings: string[];
}

/** The files that a merge has staged. */
export interface Merged extends Pick<MergeResult, 'rows' | 'bytes' | 'files' | 'replaced'> {
  /** Names the winning attempt's list of files, which stays in the journal so that no payload grows with it. */
  attempt: string;
  /** Old rows that a file of keys took out, if there were any. */
  removed?: number;
  /** The keys in the first file of remaining ones that no old or new row has. */
  lacking?: number;
}

export type MergeCounts = Pick<Merged, 'replaced' | 'removed' | 'lacking'>;

/** All that these take and give is stored in histories. */
export interface MergeActivities {
  /** Also widens the files of an import that only appends. Undefined if the new files can be published as they are. */
  decantMergeIncrement(
    run: ClaimedRun,
    lastPage: FinishedPage,
    source: { columns: Column[]; isKeyUnique?: boolean; shape?: Shape },
    parallelism: number,
  ): Promise<Merged | undefined>;
  decantCheckMerge(job: unknown): Promise<CheckedMergeJob>;
  decantPreviewMerge(job: unknown): Promise<MergePlan>;
  decantMergeDirectories(run: ClaimedRun<CheckedMergeJob>, parallelism: number): Promise<Merged>;
  decantPublishMerge(run: ClaimedRun<CheckedMergeJob>, merged: Merged): Promise<PublishedFiles>;
}
