import type { Client } from '@temporalio/client';
import { stopCommits } from '../../activities/activity';
import { isPolling, listPollers } from '../../activities/liveness';
import type { Receipted } from '../../job/receipts';
import { connectClient, findTemporal, type TemporalTarget } from '../../workers/command/temporal-target';
import { interruption } from '../exit';
import { log } from '../output/log';
import type { ProgressDisplay } from '../output/progress-display';
import type { RunOptions } from '../translate/shared-flags';
import { explainFailure, isReportedByWorkflow, partialResult, wasCancelled, whyOutdated } from './failure';
import { followRun } from './follow-run';
import { acknowledge, askDestination } from './outcome';
import type { OwnWorker } from './own-worker';
import { type StartedRun, startRun, type Transfer } from './start-run';

export type TransferOutcome<Result> =
  { detached: true; workflowId: string } | { detached: false; result: Result; failure?: string };

/** Runs a workflow for a command: on a worker of its own if it has one, or else on the workers of a queue. */
export async function runTransfer<Result>(
  transfer: Transfer,
  options: RunOptions,
  ownWorker: OwnWorker | undefined,
  display: ProgressDisplay,
): Promise<TransferOutcome<Result>> {
  const target = await findTemporal();
  const client = await connectClient(target);
  const interrupted = interruption(() => log('INFO', 'Cancelling. Interrupt again to leave without cleaning up.'));
  interrupted.throwIfAborted();
  // This takes effect whether or not Temporal hears of the cancel.
  interrupted.addEventListener('abort', stopCommits);
  const explain = (error: unknown): never => {
    throw new Error(explainFailure(error, transfer.workflowType));
  };

  let run = await startRun(client, transfer, options, interrupted).catch(explain);
  announce(target, client, run);
  if (!ownWorker) await warnIfUnserved(client, run.taskQueue).catch(() => undefined);
  if (options.detach) return { detached: true, workflowId: run.handle.workflowId };

  // The worker never finishes by itself: it only fails, or ends with the process.
  const serving = ownWorker ? [serve(target, run, transfer, ownWorker, options.verbose)] : [];

  /** Waits for the run. If it was picked up and has to be started over, gives the reason in place of an outcome. */
  async function finish(): Promise<TransferOutcome<Result> | string> {
    let outcome: Result & Receipted;
    try {
      const following = followRun<Result & Receipted>(client, run.handle, display, Boolean(ownWorker), interrupted);
      outcome = await Promise.race([following, ...serving]);
    } catch (error) {
      const reason = run.isBeingCancelled && wasCancelled(error) ? 'it was being cancelled' : whyOutdated(error);
      if (reason && run.pickedUp && !interrupted.aborted) return reason;
      const result = partialResult<Result>(error);
      if (result) return { detached: false, result, failure: explainFailure(error) };
      if (isReportedByWorkflow(error) || options.dryRun) explain(error);
      outcome = await askDestination(client, run, transfer, ownWorker, error, interrupted.aborted);
    }
    const { receiptKey, ...result } = outcome;
    const wasReported = receiptKey !== undefined && !(await acknowledge(client, run, transfer, ownWorker, outcome));
    // Temporal was away when the earlier command reported its success, so the run stayed open.
    if (wasReported && run.pickedUp) {
      if (interrupted.aborted) throw new Error('The run was cancelled. The destination is as it was.');
      return 'its command has already reported it';
    }
    if (interrupted.aborted) log('WARN', 'The cancel came after the commit, so the rows are published.');
    return { detached: false, result: result as Result };
  }

  for (;;) {
    const outcome = await finish();
    if (typeof outcome !== 'string') return outcome;
    const { workflowId } = run.handle;
    log('INFO', `Starting over in place of the unfinished ${workflowId}, because ${outcome}.`);
    // The command's own worker serves this id and queue alone.
    run = await startRun(client, transfer, { ...options, workflowId }, interrupted, run.taskQueue).catch(explain);
  }
}

function announce({ uiUrl }: TemporalTarget, client: Client, { handle: { workflowId } }: StartedRun): void {
  const page = `${uiUrl}/namespaces/${client.options.namespace}/workflows/${encodeURIComponent(workflowId)}`;
  log('INFO', `Workflow ${workflowId}${uiUrl ? ` is at ${page}` : ' has started.'}`);
}

async function warnIfUnserved(client: Client, taskQueue: string): Promise<void> {
  if ((await listPollers(client, taskQueue)).some(isPolling)) return;
  log('WARN', `No worker serves the task queue ${taskQueue}. The run waits for one: decant worker --task-queue ...`);
}

async function serve(
  target: TemporalTarget,
  { handle, taskQueue }: StartedRun,
  { job }: Transfer,
  { config, hadoop, checkedJob }: OwnWorker,
  verbose: boolean,
): Promise<never> {
  const { createCommandWorker, installRuntime } = await import('../../workers/command/create-worker.js');
  const { logWorkerEntry, logRetries } = await import('../output/worker-log.js');
  installRuntime(verbose ? 'DEBUG' : 'WARN', verbose ? logWorkerEntry : logRetries);

  const run = { workflowId: handle.workflowId, taskQueue, jobs: [job, checkedJob], config, hadoop };
  await (await createCommandWorker(target, run)).run();
  throw new Error("The command's worker has stopped. Run the same command again to continue.");
}
