// A receipt says that a run has published and that no command has reported it yet. A script that runs the same command
// again, because the first was killed, then does not load the rows twice.
import { StagedRows } from '../../databases/staged-rows';
import type { TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { PlannedRun, PublishedRows } from '../../job/export-steps';
import { describeUnreported, RETRY_WINDOW_MS, type Receipt } from '../../job/receipts';
import { checkHeld } from './claim';
import type { Ledger } from './ledger';
import { OUTCOME, RECEIPT } from './outcome';
import { countPresent } from './present-rows';

/** A receipt outlasts the run that wrote it, so it is filed as if it were a run of its own. */
function rowsOf(ledger: Ledger, key: string): Ledger {
  return ledger.of({ namespace: '', workflowId: RECEIPT, runId: key });
}

export async function readReceipt(ledger: Ledger, key: string): Promise<Receipt | undefined> {
  return (await ledger.exists()) ? rowsOf(ledger, key).read(RECEIPT) : undefined;
}

export function removeReceipt(ledger: Ledger, key: string): Promise<void> {
  return rowsOf(ledger, key).remove([RECEIPT]);
}

/** The step before a commit. If an earlier run published these very rows, gives its result. Otherwise leaves a receipt. */
export async function exchangeReceipt(ledger: Ledger, run: PlannedRun): Promise<PublishedRows | undefined> {
  const { owner, receiptKey, result } = run;
  if (receiptKey === undefined || !result) return undefined;
  const receipt = await readReceipt(ledger, receiptKey);
  const { published } =
    (receipt && (await ledger.of(receipt.owner).read<{ published?: PublishedRows }>(OUTCOME))) ?? {};
  const verdict = receipt && published ? await compareWithEarlier(ledger.writer, run, receipt) : 'load';
  if (verdict === 'loaded') {
    const warnings = [`${describeUnreported(receipt as Receipt)}. They were not loaded again.`];
    return { ...(published as PublishedRows), warnings, earlier: true };
  }
  await ledger.session.transaction(async () => {
    await checkHeld(ledger, 'FOR UPDATE');
    await removeReceipt(ledger, receiptKey);
    if (verdict === 'load') await rowsOf(ledger, receiptKey).add({ [RECEIPT]: { owner, time: Date.now(), result } });
  });
  if (verdict === 'load') return undefined;
  throw new DecantError(
    'OutcomeUnknown',
    `${describeUnreported(receipt as Receipt)}. This run has exported nothing, since it may repeat some of them. ` +
      `Check ${ledger.target}. The next run exports its whole input.`,
  );
}

/** The input may have changed since the earlier try, and a script may have deleted that try's rows. */
async function compareWithEarlier(
  writer: TableWriter,
  { job: { destination }, plan, result }: PlannedRun,
  earlier: Receipt,
): Promise<'load' | 'loaded' | 'unclear'> {
  if (destination.mode === 'call') {
    // What a procedure did cannot be looked up.
    const isSameSize = result?.rows === earlier.result.rows && result.bytes === earlier.result.bytes;
    return isSameSize && Date.now() - earlier.time < RETRY_WINDOW_MS ? 'loaded' : 'unclear';
  }
  // The other modes give the same table however often they run.
  if (destination.mode !== 'insert') return 'load';
  const present = await countPresent(new StagedRows(writer, plan.target, plan.staging));
  if (present === result?.rows) return present === earlier.result.rows ? 'loaded' : 'unclear';
  if (present > 0) return 'unclear';
  return (await writer.target.hasBeforeTriggers('INSERT')) ? 'unclear' : 'load';
}
