// A run has one outcome row. A commit, an abort and a takeover all try to insert it, and the first one decides.
import { inParts } from '../../databases/staged-rows';
import type { TableWriter } from '../../databases/table-writer';
import { dropWorkTable, tableExists } from '../../databases/work-tables';
import { DecantError } from '../../job/errors';
import type { PartlyPublished, PublishedRows } from '../../job/export-steps';
import { isSameOwner, type Owner } from '../../job/owner';
import { type Ledger, superseded } from './ledger';
import { CURSORS } from './splits';

export const CLAIM = 'claim';
export const OUTCOME = 'outcome';
/** The name of the user's staging table, once its rows are this run's. */
export const GIVEN_STAGING = 'staging';
export const RECEIPT = 'receipt';
/** What the outcome will be if the swap happens. */
export const SWAP = 'swap';
/** Added and removed in the transaction that calls a procedure. It remains only if the procedure commits by itself. */
export const CALLING = 'calling';
/** How far a publish in parts has come. */
export const PARTS = 'parts';

const EMPTIED_AT_ONCE = 1_000_000;

interface Outcome {
  published?: PublishedRows;
  partly?: PartlyPublished;
}

/** The last statement of a publish's transaction. */
export async function recordCommit(ledger: Ledger, published: PublishedRows): Promise<void> {
  if ((await ledger.add({ [OUTCOME]: { published } })) === 1) return;
  throw new DecantError('Unavailable', 'Another attempt has decided the outcome of this run.');
}

/** What an earlier attempt published, if any did. Fails if the run has been aborted. */
export async function findPublished(ledger: Ledger): Promise<PublishedRows | undefined> {
  const swapped = await findSwap(ledger);
  const outcome = await ledger.read<Outcome>(OUTCOME);
  if (outcome && !outcome.published) throw superseded(ledger);
  return outcome?.published ?? swapped;
}

/** Ends a run, whether it is this one or a dead one: aborts it unless it has committed, and removes all its traces. */
export async function settle(ledger: Ledger): Promise<Outcome> {
  const { writer, session, oldTable } = ledger;
  await ledger.endAttempts();
  return ledger.attempt('settle', async () => {
    // With no cursors, no batch commits and no publish starts. With no staging tables, no swap or part succeeds.
    await session.transaction(async () => ledger.remove((await ledger.readAll(CURSORS)).keys()));
    for (const table of await session.listTables(ledger.tablePrefix)) {
      if (table !== oldTable) await dropWorkTable(writer, table);
    }
    await ledger.add({ [OUTCOME]: { published: await findSwap(ledger), partly: await findParts(ledger) } });
    const outcome = (await ledger.read<Outcome>(OUTCOME)) as Outcome;
    if (outcome.published) await retireOldTable(ledger, outcome.published.previousTable);
    await release(ledger);
    return outcome;
  });
}

async function findSwap(ledger: Ledger): Promise<PublishedRows | undefined> {
  return (await tableExists(ledger.writer, ledger.oldTable)) ? ledger.read<PublishedRows>(SWAP) : undefined;
}

async function findParts(ledger: Ledger): Promise<PartlyPublished | undefined> {
  const parts = await ledger.read<PartlyPublished>(PARTS);
  if (!parts?.rows) return undefined;
  return { rows: parts.rows, total: parts.total, changes: parts.changes, orMore: await ledger.read(CALLING) };
}

async function retireOldTable(ledger: Ledger, keepAs: string | undefined): Promise<void> {
  const { writer, oldTable } = ledger;
  if (!(await tableExists(writer, oldTable))) return;
  await (keepAs ? writer.swaps?.keep(oldTable, keepAs, ledger.newTableName()) : dropWorkTable(writer, oldTable));
}

function release(ledger: Ledger): Promise<void> {
  const { writer } = ledger;
  const shared = ledger.of();
  const holds = (holder?: Owner): boolean => holder !== undefined && isSameOwner(holder, ledger.owner as Owner);
  return emptyInParts(writer, async (empty) => {
    // Under the claim's lock, so that a stale attempt never empties a staging table that the next run is filling.
    if (holds(await shared.read(CLAIM)) && holds(await shared.read(CLAIM, 'FOR UPDATE'))) {
      const staging = await ledger.read<string>(GIVEN_STAGING, 'FOR UPDATE');
      if (staging && (await tableExists(writer, staging)) && !(await empty(staging))) return false;
      await shared.remove([CLAIM]);
    }
    await ledger.remove([...(await ledger.readAll('')).keys()].filter((item) => item !== OUTCOME));
    return true;
  });
}

/** Repeats a transaction until it returns true. `empty` deletes some of a table's rows, and says if those were all. */
export async function emptyInParts(
  { session, staging }: TableWriter,
  transaction: (empty: (table: string) => Promise<boolean>) => Promise<boolean>,
): Promise<void> {
  await inParts(session, EMPTIED_AT_ONCE, async (most) => {
    const isDone = await session.transaction(() => transaction((table) => staging.deleteSome(table, most)));
    return isDone || undefined;
  });
}
