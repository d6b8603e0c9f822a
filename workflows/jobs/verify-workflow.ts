import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import type { ErrorCode } from '../../job/errors';
import type { ImportJob } from '../../job/import-job';
import type { JobKindActivities, VerifyResult } from '../../job/job-kinds';
import { describeMismatch } from '../../job/proof';
import { Controller } from '../control/controller';
import { Execution } from '../control/execution';
import { reportRun } from '../control/report-run';
import { COPY_RETRY, causeOf, proxySteps, QUICK_RETRY } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';

const { decantCheckVerify } = proxySteps<JobKindActivities>(QUICK_RETRY);
const { decantVerify } = proxySteps<JobKindActivities>(COPY_RETRY);

/** Compares what an import has written with its source. If they differ it fails with `Mismatch`, whose detail is the result. */
export function VerifyWorkflow(job: ImportJob): Promise<VerifyResult> {
  return reportRun(job, () => withTimeLimit(job, undefined, () => verify(job)));
}

async function verify(job: ImportJob): Promise<VerifyResult> {
  const control = new Controller();
  try {
    const checked = await decantCheckVerify(job, await new Execution().begin());
    const verdict = await control.step('validating', () => decantVerify(checked));
    control.enter('done');
    const { workflowId } = workflowInfo();
    const result = { workflowId, rows: verdict.source.rows, ...verdict, warnings: control.progress.state.warnings };
    if (verdict.matches) return result;
    throw ApplicationFailure.nonRetryable(describeMismatch(verdict), 'Mismatch' satisfies ErrorCode, result);
  } catch (error) {
    throw causeOf(error);
  }
}
