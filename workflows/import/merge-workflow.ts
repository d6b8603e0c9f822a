import type { Claim, ClaimedRun, ImportActivities } from '../../job/import-steps';
import type { CheckedMergeJob, MergeActivities, Merged, MergeJob, MergePlan, MergeResult } from '../../job/merge-job';
import type { RunIdentity } from '../../job/owner';
import { Controller } from '../control/controller';
import { Execution } from '../control/execution';
import { COPY_RETRY, causeOf, PUBLISH_RETRY, proxySteps, QUICK_RETRY, throwCause } from '../control/steps';
import { abortRun, type ClaimState } from './abort-run';

const { decantClaimDirectory } = proxySteps<ImportActivities>(QUICK_RETRY);
const { decantCheckMerge, decantPreviewMerge } = proxySteps<MergeActivities>(QUICK_RETRY);
const { decantMergeDirectories } = proxySteps<MergeActivities>(COPY_RETRY);
const { decantPublishMerge } = proxySteps<MergeActivities>(PUBLISH_RETRY);

interface State extends ClaimState {
  merged?: Merged;
}

/** Lays one directory's rows over another's, and publishes the outcome as a third, all or nothing. */
export async function MergeWorkflow(job: MergeJob): Promise<MergeResult> {
  const execution = new Execution();
  const control = new Controller();
  const state: State = {};
  let checked: CheckedMergeJob | undefined;
  try {
    await execution.begin();
    checked = await decantCheckMerge(job);
    control.setDefaultLimits(checked);
    const unclaimed = { job: checked, ...execution.identity };
    state.claim = await control.step('claiming', () => decantClaimDirectory(unclaimed));
    const run = { job: checked, ...execution.claimedBy(state.claim.owner), claim: state.claim };
    if (state.claim.unreported) return execution.complete(checked, () => state.claim?.unreported as MergeResult);
    await merge(run, state, control);
  } catch (error) {
    const published = checked && (await abortRun({ job: checked, ...execution.identity }, state, control));
    if (!published) return execution.fail(checked, causeOf(error));
  }
  control.enter('done');
  return execution.complete(checked, () => resultOf(execution.identity, state, control));
}

function resultOf({ owner: { workflowId } }: RunIdentity, state: State, control: Controller): MergeResult {
  const { attempt: _, ...counts } = state.merged as Merged;
  return {
    workflowId,
    dir: (state.claim as Claim).dir,
    ...counts,
    altered: {},
    warnings: control.progress.state.warnings,
  };
}

/** Says on a worker what a merge would do, and changes nothing. */
export function PreviewMergeWorkflow(job: MergeJob): Promise<MergePlan> {
  return decantPreviewMerge(job).catch(throwCause);
}

async function merge(run: ClaimedRun<CheckedMergeJob>, state: State, control: Controller): Promise<void> {
  state.merged = await control.step('merging', () => decantMergeDirectories(run, control.parallelism));
  await control.proceed();
  state.isPublishing = true;
  control.enter('publishing');
  await decantPublishMerge({ ...run, result: resultOf(run, state, control) }, state.merged);
}
