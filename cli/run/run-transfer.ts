import { randomUUID } from 'node:crypto';
import { WorkflowFailedError } from '@temporalio/client';
import { stopCommits } from '../../activities/activity';
import { isPolling, listPollers } from '../../activities/liveness';
import { DecantError, messageOf } from '../../job/errors';
import type { ImportAllResult } from '../../job/import-all-steps';
import { NOT_KNOWN, type Receipted, type ReceiptPlace } from '../../job/receipts';
import { FAILOVER_WAITS_MS } from '../../job/time-limits';
import { removeReceipts, settleRun } from '../../transfer/receipts';
import { connectClient, findTemporal, type TemporalTarget } from '../../workers/command/temporal-target';
import { reword, withFacts } from '../command-error';
import { interruption } from '../exit';
import { log } from '../output/log';
import type { ProgressDisplay } from '../output/progress-display';
import type { RunOptions } from '../translate/shared-flags';
import {
  commandFailure,
  endedBeforeCommit,
  explainFailure,
  isReportedByWorkflow,
  NOTHING_PUBLISHED,
  partialResult,
  wasCancelled,
  whyOutdated,
} from './failure';
import { followRun } from './follow-run';
import { accessOf } from './own-worker';
import { RunServer } from './serve-run';
import { type StartedRun, startRun, type Transfer } from './start-run';

const ACKNOWLEDGE_MS = 60_000;
/** Allowed on top of that for each table of an import of all tables. */
const TABLE_MS = 5000;
const RUN_AGAIN = 'Give the same command again: it loads no row twice.';

export type TransferOutcome<Result> =
  { detached: true; workflowId: string } | { detached: false; result: Result; failure?: DecantError };

/** Runs a workflow for a command: on a worker of its own if it has one, or else on the workers of a queue. */
export async function runTransfer<Result>(
  transfer: Transfer,
  options: RunOptions,
  display: ProgressDisplay,
): Promise<TransferOutcome<Result>> {
  const { ownWorker } = transfer;
  const target = await findTemporal();
  const server = ownWorker && new RunServer(target, transfer.job, ownWorker, options.verbose);
  const sharedClient = await server?.prepare();
  const client = sharedClient ?? (await connectClient(target));
  const interrupted = interruption(() => log('INFO', 'Cancelling. Interrupt again to leave without cleaning up.'));
  interrupted.throwIfAborted();
  // This takes effect whether or not Temporal hears of the cancel.
  interrupted.addEventListener('abort', stopCommits);
  let run: StartedRun;
  const failureOf = (error: unknown): DecantError => {
    const failure = commandFailure(error, transfer.workflowType);
    // Whoever stopped the command does not want it run again.
    return withFacts(failure, {
      ...(run && { workflowId: run.handle.workflowId }),
      ...(interrupted.aborted && { retryable: false }),
    });
  };
  const explain = (error: unknown): never => {
    throw failureOf(error);
  };

  const queue = server && { name: server.taskQueue, isEager: sharedClient !== undefined };
  run = await startRun(client, transfer, options, interrupted, queue).catch(explain);
  announce(target, run);
  if (!ownWorker) await warnIfUnserved(run).catch(() => undefined);
  if (options.detach) return { detached: true, workflowId: run.handle.workflowId };

  const serving = server ? [server.serve(run)] : [];

  /** Waits for the run. If it was picked up and has to be started over, gives the reason in place of an outcome. */
  async function finish(): Promise<TransferOutcome<Result> | string> {
    let outcome: Receipted;
    try {
      outcome = await Promise.race([followRun(run, display, interrupted), ...serving]);
    } catch (error) {
      const reason = run.isBeingCancelled && wasCancelled(error) ? 'it was being cancelled' : whyOutdated(error);
      if (reason && run.pickedUp && !interrupted.aborted) return reason;
      const result = partialResult<Result>(error);
      if (result) return { detached: false, result, failure: failureOf(error) };
      if (isReportedByWorkflow(error) || options.dryRun) throw error;
      outcome = await askDestination(run, error, interrupted.aborted);
    }
    const { receiptKey, ...result } = outcome;
    const wasReported = receiptKey !== undefined && !(await acknowledge(run, outcome));
    // Temporal was away when the earlier command reported its success, so the run stayed open.
    if (wasReported && run.pickedUp) {
      if (interrupted.aborted)
        throw new DecantError('Cancelled', 'The run was cancelled. The destination is as it was.');
      return 'its command has already reported it';
    }
    if (interrupted.aborted) log('WARN', 'The cancel came after the commit, so the rows are published.');
    return { detached: false, result: result as Result };
  }

  for (;;) {
    const outcome = await finish().catch(explain);
    if (typeof outcome !== 'string') return outcome;
    const { workflowId } = run.handle;
    log('INFO', `Starting over in place of the unfinished ${workflowId}, because ${outcome}.`);
    // The command's own worker serves this id and queue alone.
    run = await startRun(client, transfer, { ...options, workflowId }, interrupted, { name: run.taskQueue }).catch(
      explain,
    );
  }
}

function announce({ uiUrl }: TemporalTarget, { client, handle: { workflowId } }: StartedRun): void {
  const page = `${uiUrl}/namespaces/${client.options.namespace}/workflows/${encodeURIComponent(workflowId)}`;
  log('INFO', `Workflow ${workflowId}${uiUrl ? ` is at ${page}` : ' has started.'}`);
}

async function warnIfUnserved({ client, taskQueue }: StartedRun): Promise<void> {
  if ((await listPollers(client, taskQueue)).some(isPolling)) return;
  log('WARN', `No worker serves the task queue ${taskQueue}. The run waits for one: decant worker --task-queue ...`);
}

/** For a run of which Temporal gave no result: asks the journal or ledger, and fails unless the run has published. */
async function askDestination(run: StartedRun, error: unknown, isInterrupted: boolean): Promise<Receipted> {
  const { client, handle, runId, receiptKey, workflowType, job, ownWorker } = run;
  const reason = explainFailure(error, workflowType);
  const mustAbort = stopCommits() || isInterrupted;
  const unpublished = reword(commandFailure(error), `${reason} ${NOTHING_PUBLISHED}`);
  const isOver = error instanceof WorkflowFailedError || (error instanceof DecantError && error.code === 'TimedOut');
  if (isOver && (await endedBeforeCommit(handle, runId).catch(() => false))) throw unpublished;
  const notKnown = (message: string): DecantError => new DecantError('OutcomeUnknown', message);
  const unknown = `${reason} ${NOT_KNOWN}: the rows may be published.`;
  if (workflowType === 'VerifyWorkflow') throw unpublished;
  if (workflowType === 'StepsWorkflow') {
    throw notKnown(`${reason} ${NOT_KNOWN}: some steps may be published. The same command would run them all again.`);
  }
  if (receiptKey === undefined) throw notKnown(`${unknown} Check the destination before you run it again.`);
  if (workflowType === 'ImportAllWorkflow') {
    throw notKnown(`${reason} ${NOT_KNOWN}: some tables may be published. ${RUN_AGAIN}`);
  }
  // Only the workflow knew which directories an export of all tables took.
  if (!ownWorker || workflowType === 'ExportAllWorkflow') throw notKnown(`${unknown} ${RUN_AGAIN}`);

  const owner = { namespace: client.options.namespace, workflowId: handle.workflowId, runId };
  const place = { workflowType, job, receiptKey };
  const access = await accessOf(ownWorker);
  const neverAborted = new AbortController().signal;
  const result = await settleRun(access, place, owner, mustAbort, neverAborted).catch((cause: unknown) => {
    const code = cause instanceof DecantError ? cause.code : undefined;
    if (code === 'PartlyPublished') throw reword(cause, `${reason} ${messageOf(cause)}`);
    throw notKnown(`${unknown} ${messageOf(cause)}${code === 'OutcomeUnknown' ? '' : ` ${RUN_AGAIN}`}`);
  });
  if (!result) throw unpublished;
  log('WARN', `${reason} The destination's own records show that the run has published.`);
  return { ...result, receiptKey } as Receipted;
}

/**
 * Removes a run's receipts. While they stand, the same command takes itself for another try, and loads nothing.
 * False if an earlier command has removed them.
 */
async function acknowledge(run: StartedRun, result: Receipted & Partial<ImportAllResult>): Promise<boolean> {
  const { client, taskQueue, workflowType, job, ownWorker } = run;
  const tables = result.tables?.map(({ table }) => table);
  const place: ReceiptPlace = { workflowType, job, receiptKey: result.receiptKey as string, tables };
  const limitMs = ACKNOWLEDGE_MS + TABLE_MS * (tables?.length ?? 0);
  try {
    if (ownWorker) {
      return await removeReceipts(await accessOf(ownWorker), place, AbortSignal.timeout(limitMs), FAILOVER_WAITS_MS);
    }
    const options = { taskQueue, workflowId: `decant-receipts-${randomUUID()}`, workflowExecutionTimeout: limitMs };
    return await client.workflow.execute('RemoveReceiptsWorkflow', { ...options, args: [place] });
  } catch (error) {
    const message = `The rows are published, but the run could not be marked as reported. ${explainFailure(error)} Given again, the same command may load nothing.`;
    throw withFacts(reword(commandFailure(error), message), { retryable: false });
  }
}
