// Receipts for any kind of transfer. A command with a worker of its own calls these directly, since Temporal may be gone.
import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError } from '../job/errors';
import { parseExportAllJob } from '../job/export-all-job';
import { memberJob } from '../job/export-all-steps';
import { type CheckedExportJob, parseExportJob } from '../job/export-job';
import { describeParts } from '../job/export-steps';
import { parseImportAllJob } from '../job/import-all-job';
import { tableJob } from '../job/import-all-steps';
import { parseImportJob } from '../job/import-job';
import type { DirectoryJob } from '../job/import-steps';
import { parseMergeJob } from '../job/merge-job';
import { isSameOwner, type Owner } from '../job/owner';
import type { Receipt, ReceiptPlace } from '../job/receipts';
import type { Access } from '../lake/access';
import { openTarget } from '../lake/registry';
import { withLedger } from './export/destination';
import { findLedgerObstacle } from './export/plan';
import { settleExport } from './export/publish';
import { ReceiptFile, settleImport } from './import/publish';
import { DIRECT_TASK } from './ledger/claim';
import { readReceipt, removeReceipt } from './ledger/earlier-runs';

/** False if the run's receipt was gone before. A caller that Temporal does not retry gives the `waits` between tries. */
export async function removeReceipts(
  access: Access,
  place: ReceiptPlace,
  signal: AbortSignal,
  waits: number[] = [],
): Promise<boolean> {
  const { workflowType, receiptKey } = place;
  // Kept across tries, since a removal's reply may be lost. An import of all tables may never have had a receipt.
  let wasThere = workflowType === 'ImportAllWorkflow';

  async function fromLedgers(): Promise<void> {
    for (const job of exportJobs(place)) {
      await withLedger(access, { job, hasBegun: true }, signal, async (ledger) => {
        if (!(await readReceipt(ledger, receiptKey))) return;
        wasThere = true;
        await removeReceipt(ledger, receiptKey);
      });
    }
  }

  async function fromJournals(): Promise<void> {
    for (const each of directoryJobs(place)) {
      const file = new ReceiptFile((await openTarget(access, each, undefined, signal)).journal, receiptKey);
      wasThere ||= (await file.read()) !== undefined;
      await file.remove();
    }
  }

  await retried(waits, signal, workflowType.startsWith('Export') ? fromLedgers : fromJournals);
  return wasThere;
}

function retried([wait, ...later]: number[], signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  return work().catch(async (error: unknown) => {
    if (wait === undefined || !(error instanceof DecantError && error.retryable)) throw error;
    await sleep(wait, undefined, { signal });
    return retried(later, signal, work);
  });
}

/**
 * Gives the result of a run that has committed, once it is published, or else undefined. A run that has left no receipt
 * keeps its claim and its work, unless `mustAbort`.
 */
export async function settleRun(
  access: Access,
  place: ReceiptPlace,
  owner: Owner,
  mustAbort: boolean,
  signal: AbortSignal,
): Promise<Receipt['result'] | undefined> {
  const { workflowType, receiptKey } = place;
  if (workflowType !== 'ExportWorkflow') {
    const [job] = directoryJobs(place) as [DirectoryJob];
    return settleImport(access, { job, owner, receiptKey }, mustAbort, signal);
  }
  const run = { job: parseExportJob(place.job), owner };
  if (await findLedgerObstacle(access, run, signal)) {
    throw new DecantError('OutcomeUnknown', 'The account keeps no ledger. Look for the rows before you run it again.');
  }
  const ownReceipt = async (): Promise<Receipt | undefined> => {
    const receipt = await withLedger(access, run, signal, (ledger) => readReceipt(ledger, receiptKey));
    return receipt && isSameOwner(receipt.owner, owner) ? receipt : undefined;
  };
  // An insert without staging leaves its receipt only with its commit, which the server may still be carrying out.
  const mayBeInserting = (): Promise<boolean> =>
    withLedger(
      access,
      run,
      signal,
      async (ledger) => (await ledger.exists()) && (await ledger.findAttempts(DIRECT_TASK)).length > 0,
    );
  if (!mustAbort && !(await mayBeInserting()) && !(await ownReceipt())) return undefined;
  const published = await settleExport(access, run, signal);
  if (!published) return undefined;
  if ('total' in published) throw new DecantError('PartlyPublished', describeParts(published));
  const receipt = await ownReceipt();
  // An earlier command has reported them.
  if (!receipt) return undefined;
  const { changes, previousTable, warnings = [] } = published;
  const result = { ...receipt.result, ...changes, previousTable };
  return { ...result, warnings: [...result.warnings, ...warnings] };
}

function exportJobs({ workflowType, job, tables = [] }: ReceiptPlace): CheckedExportJob[] {
  if (workflowType === 'ExportWorkflow') return [parseExportJob(job)];
  return tables.map((table) => memberJob(parseExportAllJob(job), { table }));
}

function directoryJobs({ workflowType, job, tables = [] }: ReceiptPlace): DirectoryJob[] {
  if (workflowType === 'MergeWorkflow') return [parseMergeJob(job)];
  if (workflowType !== 'ImportAllWorkflow') return [parseImportJob(job)];
  const all = parseImportAllJob(job);
  return tables.map((table) => parseImportJob(tableJob(all, table)));
}
