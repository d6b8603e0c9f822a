import { ApplicationFailure, CancellationScope } from '@temporalio/workflow';
import { type ErrorCode, messageOf } from '../../job/errors';
import type { Claim, DirectoryJob, ImportActivities, ImportRun, PublishedFiles } from '../../job/import-steps';
import { NOT_KNOWN } from '../../job/receipts';
import type { Controller } from '../control/controller';
import { causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, runFailure } from '../control/steps';

export interface ClaimState {
  claim?: Claim;
  /** From here on a commit may exist. */
  isPublishing?: boolean;
}

/** Gives up the claim to a destination. Null unless the run had already committed. A failure to clean up is left to the next run. */
export function abortRun(
  { job, owner, receiptKey, wasReset }: ImportRun<DirectoryJob>,
  { claim, isPublishing }: ClaimState,
  control: Controller,
): Promise<PublishedFiles | null> {
  // Once a commit may exist, only the abort can say what the outcome is.
  const { decantAbortImport } = proxySteps<ImportActivities>(isPublishing ? PUBLISH_RETRY : QUICK_RETRY);
  control.enter('cleaning up');
  return CancellationScope.nonCancellable(() =>
    decantAbortImport({ job, owner, receiptKey }, claim).catch((error: unknown) => {
      if (!claim || !(isPublishing || wasReset)) return null;
      const cause = causeOf(error);
      const code = cause instanceof ApplicationFailure && cause.nonRetryable ? cause.type : 'OutcomeUnknown';
      const message = `${messageOf(cause)} ${NOT_KNOWN}: the rows may be committed, and the next run into ${claim.dir} then finishes publishing them.`;
      throw runFailure(code as ErrorCode, message);
    }),
  );
}
