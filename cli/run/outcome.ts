import { randomUUID } from 'node:crypto';
import { type Client, WorkflowFailedError } from '@temporalio/client';
import { stopCommits } from '../../activities/activity';
import { DecantError, messageOf } from '../../job/errors';
import type { ImportAllResult } from '../../job/import-all-steps';
import { NOT_KNOWN, type Receipted, type ReceiptPlace } from '../../job/receipts';
import { FAILOVER_WAITS_MS } from '../../job/time-limits';
import { log } from '../output/log';
import { endedBeforeCommit, explainFailure, NOTHING_PUBLISHED } from './failure';
import { accessOf, type OwnWorker } from './own-worker';
import type { StartedRun, Transfer } from './start-run';

const ACKNOWLEDGE_MS = 60_000;
/** Allowed on top of that for each table of an import of all tables. */
const TABLE_MS = 5000;
const RUN_AGAIN = 'Give the same command again: it loads no row twice.';

/** For a run of which Temporal gave no result: asks the journal or ledger, and fails unless the run has published. */
export async function askDestination<Result>(
  client: Client,
  { handle, runId, receiptKey }: StartedRun,
  { workflowType, job }: Transfer,
  ownWorker: OwnWorker | undefined,
  error: unknown,
  isInterrupted: boolean,
): Promise<Result & Receipted> {
  const reason = explainFailure(error, workflowType);
  const mustAbort = stopCommits() || isInterrupted;
  if (error instanceof WorkflowFailedError && (await endedBeforeCommit(handle, runId).catch(() => false))) {
    throw new Error(`${reason} ${NOTHING_PUBLISHED}`);
  }
  const unknown = `${reason} ${NOT_KNOWN}: the rows may be published.`;
  if (receiptKey === undefined) throw new Error(`${unknown} Check the destination before you run it again.`);
  if (workflowType === 'ImportAllWorkflow') {
    throw new Error(`${reason} ${NOT_KNOWN}: some tables may be published. ${RUN_AGAIN}`);
  }
  if (!ownWorker) throw new Error(`${unknown} ${RUN_AGAIN}`);

  const { settleRun } = await import('../../transfer/receipts.js');
  const owner = { namespace: client.options.namespace, workflowId: handle.workflowId, runId };
  const place = { workflowType, job, receiptKey };
  const result = await settleRun(
    await accessOf(ownWorker),
    place,
    owner,
    mustAbort,
    new AbortController().signal,
  ).catch((cause: unknown) => {
    if (cause instanceof DecantError && cause.code === 'PartlyPublished') throw new Error(`${reason} ${cause.message}`);
    const isFinal = cause instanceof DecantError && cause.code === 'OutcomeUnknown';
    throw new Error(`${unknown} ${messageOf(cause)}${isFinal ? '' : ` ${RUN_AGAIN}`}`);
  });
  if (!result) throw new Error(`${reason} ${NOTHING_PUBLISHED}`);
  log('WARN', `${reason} The destination's own records show that the run has published.`);
  return { ...result, receiptKey } as Receipted as Result & Receipted;
}

/**
 * Removes a run's receipts. While they stand, the same command takes itself for another try, and loads nothing.
 * False if an earlier command has removed them.
 */
export async function acknowledge(
  client: Client,
  { taskQueue }: StartedRun,
  { workflowType, job }: Transfer,
  ownWorker: OwnWorker | undefined,
  result: Receipted & Partial<Pick<ImportAllResult, 'tables'>>,
): Promise<boolean> {
  const tables = result.tables?.map(({ table }) => table);
  const place: ReceiptPlace = { workflowType, job, receiptKey: result.receiptKey as string, tables };
  const limitMs = ACKNOWLEDGE_MS + TABLE_MS * (tables?.length ?? 0);
  try {
    if (ownWorker) {
      const { removeReceipts } = await import('../../transfer/receipts.js');
      return await removeReceipts(await accessOf(ownWorker), place, AbortSignal.timeout(limitMs), FAILOVER_WAITS_MS);
    }
    const options = { taskQueue, workflowId: `decant-receipts-${randomUUID()}`, workflowExecutionTimeout: limitMs };
    return await client.workflow.execute('RemoveReceiptsWorkflow', { ...options, args: [place] });
  } catch (error) {
    throw new Error(
      `The rows are published, but the run could not be marked as reported. ${explainFailure(error)} Given again, the same command may load nothing.`,
    );
  }
}
