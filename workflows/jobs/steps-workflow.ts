import {
  ApplicationFailure,
  CancellationScope,
  condition,
  isCancellation,
  rootCause,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { reportGap } from '../../job/control';
import { type ErrorCode, type FailureDetails, messageOf } from '../../job/errors';
import { type CatalogActivities, runSuffix } from '../../job/import-all-steps';
import { type JobKindActivities, type JobPart, STEP_WORKFLOWS, type StepsResult } from '../../job/job-kinds';
import { type Totals, totalsOfTable } from '../../job/result';
import { runMetadata } from '../../job/run-summary';
import type { StepsJob } from '../../job/steps-job';
import { Controller } from '../control/controller';
import { Execution, type StarterMemo, throwIfCancelled } from '../control/execution';
import { ownJobName, reportRun } from '../control/report-run';
import { proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';

const { decantCheckSteps } = proxySteps<JobKindActivities>(QUICK_RETRY);
const { decantReadTableProgress } = proxySteps<CatalogActivities>({
  startToCloseTimeout: '10 s',
  retry: { maximumAttempts: 1 },
});

/** Each look at a step's progress adds about ten events to a history that is never continued as new. */
const POLL_MS = { least: 2000, steady: 30_000 };
const NO_RETRY =
  'A job with steps cannot have a retry policy, since a retry would repeat the steps that have finished.';

type Outcome = Totals & { lastValue?: string };

/** Runs jobs one after another, each by a child of its own, with one run date. The first failure stops it. */
export function StepsWorkflow(job: StepsJob): Promise<StepsResult> {
  const left = 'Steps that had finished stay, and no later one has run.';
  return reportRun(job, () => withTimeLimit(job, undefined, () => runSteps(job), left));
}

async function runSteps(job: StepsJob): Promise<StepsResult> {
  const control = new Controller();
  const { workflowId, firstExecutionRunId, retryPolicy } = workflowInfo();
  if (retryPolicy && retryPolicy.maximumAttempts !== 1) throw runFailure('InvalidJob', NO_RETRY);
  control.enter('planning');
  const parts = await decantCheckSteps(job, await new Execution().begin()).catch(throwCause);
  control.progress.begin({ unit: 'steps', splitCount: parts.length });

  const steps: StepsResult['steps'] = [];
  for (const [index, part] of parts.entries()) {
    control.enter('copying');
    await control.proceed();
    await throwIfCancelled();
    const name = part.step as string;
    // The children of a terminated run of the same id may still be closing.
    const childId = `${workflowId}/${runSuffix(firstExecutionRunId)}/${name}`;
    const { rows, bytes, lastValue } = await control.progress
      .measure(index, () => runStep(part, index, childId, control))
      .catch((error: unknown) => {
        throw stepFailure(error, parts, index);
      });
    steps.push({ name, kind: part.kind, workflowId: childId, rows, bytes, lastValue });
  }
  control.enter('done');
  const { finished, warnings } = control.progress.state;
  return { workflowId, ...finished, steps, warnings };
}

async function runStep(part: JobPart, index: number, workflowId: string, control: Controller): Promise<Outcome> {
  const { rowsPerSecond = part.job.rowsPerSecond, parallelism = part.job.parallelism } = control.state.limits;
  const job = { ...part.job, parallelism, rowsPerSecond: rowsPerSecond || undefined };
  const memo = { decant: { omitsColumns: true } satisfies StarterMemo };
  const starting = startChild(STEP_WORKFLOWS[part.kind], {
    workflowId,
    args: [job],
    memo,
    ...runMetadata(job, ownJobName()),
  });
  control.passSignalsTo(starting);
  let hasEnded = false;
  const ending: Promise<Partial<Outcome> & { warnings: string[] }> = starting
    .then((child) => child.result())
    .finally(() => {
      hasEnded = true;
    });
  // A cancellation ends the polling. The child must still be waited for, as it cleans up.
  const polling = pollProgress(index, workflowId, control, () => hasEnded).catch(() => undefined);
  const [result] = await Promise.all([ending, polling]);
  control.warn(...result.warnings.map((warning) => `Step ${part.step}: ${warning}`));
  const { rows = 0, bytes = 0, altered = {} } = result;
  const { source, destination } = part.job as { source: { table?: string }; destination: { table?: string } };
  const table = source.table ?? destination.table;
  // A verify moves no rows.
  return part.kind === 'verify'
    ? { rows: 0, bytes: 0, altered: {} }
    : { ...result, ...totalsOfTable(table, { ...result, rows, bytes, altered }) };
}

async function pollProgress(index: number, id: string, control: Controller, hasEnded: () => boolean): Promise<void> {
  const { runStartTime } = workflowInfo();
  for (const stepStart = Date.now(); ; ) {
    const gap = reportGap(Date.now() - runStartTime.getTime(), Date.now() - stepStart, POLL_MS.steady);
    if (await condition(hasEnded, Math.max(POLL_MS.least, gap))) return;
    if (control.state.paused || workflowInfo().continueAsNewSuggested) continue;
    for (const report of await decantReadTableProgress(undefined, [[index, id]]).catch(() => [])) {
      control.progress.report(report);
    }
    control.enter('copying');
  }
}

/** Keeps the code of the step's own failure. */
function stepFailure(error: unknown, parts: JobPart[], index: number): unknown {
  if (isCancellation(error) && CancellationScope.current().consideredCancelled) return error;
  const { cause } = error as Error;
  const own = cause instanceof ApplicationFailure ? cause : undefined;
  const details = (own?.details ?? []) as FailureDetails[];
  const reason = isCancellation(error) ? 'It was cancelled.' : (own?.message ?? rootCause(error) ?? messageOf(error));
  const names = (some: JobPart[]): string => some.map(({ step }) => step).join(', ');
  const message = [
    `Step ${parts[index]?.step} failed: ${reason.replace(/\.?$/, '.')}`,
    index > 0 && `These steps have finished, and stay: ${names(parts.slice(0, index))}.`,
    index < parts.length - 1 && `These have not run: ${names(parts.slice(index + 1))}.`,
  ];
  // A second run would repeat the steps before this one, and the finished tables of an import of all.
  const retryable = index === 0 && own?.type === 'Unavailable' && parts[index]?.kind !== 'import-all-tables';
  const code = (details.length > 0 ? own?.type : 'Refused') as ErrorCode;
  const failure = ApplicationFailure.nonRetryable(message.filter(Boolean).join(' '), code, {
    field: details[0]?.field,
    retryable,
  } satisfies FailureDetails);
  failure.stack = '';
  return failure;
}
