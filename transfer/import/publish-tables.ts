// No destination commits with another, so the first table's commit decides for all the tables of a snapshot.
import { fingerprint } from '../../databases/shared/statements';
import { DecantError, inTable, isLasting, unless } from '../../job/errors';
import { EXPLAINED, type TableOutcome } from '../../job/import-all-steps';
import type { FinishedPage, PublishedFiles } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import { isSameOwner } from '../../job/owner';
import type { ClaimedTable, PreparedTables, RunTable, SnapshotRun } from '../../job/snapshot-steps';
import type { Access } from '../../lake/access';
import { openTarget } from '../../lake/registry';
import { sourceDigest } from '../incremental/recorded-cursors';
import { sourceDatabase } from '../source';
import { abortImport, isRepeatable, isStillThere, publishImport, ReceiptFile } from './publish';
import { jobOf, loadState } from './table-state';

const NAMED_TABLES = 10;

export async function publishFirstTable(
  access: Access,
  run: SnapshotRun,
  tables: ClaimedTable[],
  signal: AbortSignal,
): Promise<void> {
  await mapConcurrent(tables, async (table) => {
    const { journal } = await openTarget(access, jobOf(run, table), table.claim, signal);
    await journal.checkHeld(table.claim.number);
  });
  const first = tables[0] as ClaimedTable;
  await inTable(first.table, publish(access, run, first, signal));
}

async function publish(
  access: Access,
  run: SnapshotRun,
  table: ClaimedTable,
  signal: AbortSignal,
): Promise<PublishedFiles> {
  const { probe, lastPage, merged } = await loadState(access, run, table);
  const { claim, rows, bytes } = table;
  const own = { ...run, job: jobOf(run, table), claim, result: { rows, bytes, warnings: [] } };
  const publication = { lastPage: lastPage as FinishedPage, columns: probe.columns, shape: probe.shape, merged };
  return publishImport(access, own, publication, signal);
}

export async function settleTables(
  access: Access,
  run: SnapshotRun,
  tables: RunTable[],
  signal: AbortSignal,
): Promise<TableOutcome[] | null> {
  /** Null unless the table had committed. */
  const abort = (table: RunTable): Promise<PublishedFiles | null> =>
    abortImport(access, { ...run, job: jobOf(run, table) }, table.claim, signal);
  const first = tables[0] as RunTable;
  if (!first.claim || !(await inTable(first.table, abort(first)))) {
    // A claim that cannot be given up is taken over by the next run.
    await mapConcurrent(tables, (table) => abort(table).catch(() => undefined));
    return null;
  }

  async function settle(table: ClaimedTable): Promise<TableOutcome> {
    try {
      const { badRowsFile } = await publish(access, run, table, signal).catch(async (error: unknown) => {
        // An earlier attempt may have committed, which only the abort can tell.
        const published = isLasting(error) && (await abort(table));
        if (!published) throw error;
        return published;
      });
      const { rows, bytes, badRows } = table;
      return { table: table.table, rows, bytes, ...(badRows && { badRows, badRowsFile }) };
    } catch (error) {
      if (!isLasting(error)) throw error;
      return { table: table.table, error: error.message.slice(0, EXPLAINED.characters) };
    }
  }
  return mapConcurrent(tables as ClaimedTable[], settle, { limit: run.job.parallelism });
}

/**
 * For a run that holds every claim. Rows that an earlier try added to only some tables can be neither added again nor
 * completed. Its receipts are found by the source and the destination, so that a changed flag does not hide them.
 */
export async function judgeEarlierTry(
  access: Access,
  run: SnapshotRun,
  tables: RunTable[],
): Promise<Pick<PreparedTables, 'receiptKey' | 'earlier'>> {
  const job = jobOf(run, { table: 'table' });
  if (job.destination.ifExists !== 'append' || isRepeatable(job)) return {};
  const { dir, hive, iceberg } = job.destination;
  const place = hive ? [hive.database, hive.partition] : iceberg ? iceberg.table : dir;
  const receiptKey = `snapshot-${fingerprint([sourceDigest(job, sourceDatabase(access, job).login), place])}`;
  const found = await mapConcurrent(tables, async (table) => {
    const target = await openTarget(access, jobOf(run, table), table.claim);
    const file = new ReceiptFile(target.journal, receiptKey);
    return { table: table.table, target, file, receipt: await file.read() };
  });
  const owner = found.find(({ receipt }) => receipt)?.receipt?.owner;
  if (!owner) return { receiptKey };

  const verdicts = await mapConcurrent(found, async ({ target, receipt }) => {
    // The removal of the receipts may have been cut short.
    const { journal } = target;
    const commit = await (receipt ? unless('OutcomeUnknown', journal.commitOf(receipt.claim)) : journal.lastCommit());
    if (!commit || !isSameOwner(commit.writer, owner)) return false;
    return receipt?.result.rows === 0 || isStillThere(target, commit).catch(keepDoubt);
  });
  if (verdicts.every((isThere) => isThere === true)) return { receiptKey, earlier: true };
  const added = found.filter(({ receipt }, index) => verdicts[index] === true && receipt?.result.rows !== 0);
  if (added.length > 0) {
    const names = added.slice(0, NAMED_TABLES).map(({ table }) => table);
    if (added.length > NAMED_TABLES) names.push('and more');
    const message = `An earlier try added its snapshot to only some tables: ${names.join(', ')}. That snapshot is gone, so this run has added nothing. Remove those rows, or replace every table. To accept them, first run with only those tables in \`source.tables\`.`;
    throw new DecantError('Refused', message);
  }
  await mapConcurrent(found, ({ file }) => file.remove());
  const doubt = verdicts.find((verdict) => verdict instanceof DecantError);
  // The user has now been told, and decides.
  if (doubt) throw doubt;
  return { receiptKey };
}

function keepDoubt(error: unknown): DecantError {
  if (error instanceof DecantError && error.code === 'OutcomeUnknown') return error;
  throw error;
}
