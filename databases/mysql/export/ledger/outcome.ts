// A run has one outcome row. A commit, an abort and a takeover all try to insert it, and the first one decides.
import { DecantError } from '../../../../job/errors';
import type { PartlyPublished, PublishedRows } from '../../../../job/export-steps';
import { isSameOwner, type Owner } from '../../../../job/owner';
import { quoteName } from '../../sql';
import { emptyInParts } from '../staging';
import { listTables, tableExists } from '../target/table';
import { inTransaction, writeExclusively } from '../transactions';
import { type Ledger, superseded } from './ledger';
import { CURSORS } from './splits';

export const CLAIM = 'claim';
export const OUTCOME = 'outcome';
export const GIVEN_STAGING = 'staging';
export const RECEIPT = 'receipt';
/** What the outcome will be if the swap happens. */
export const SWAP = 'swap';
/** Stands while a transaction calls a procedure, so that it lasts only if the procedure commits by itself. */
export const CALLING = 'calling';
/** How far a publish in parts has come. */
export const PARTS = 'parts';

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
export async function findCommit(ledger: Ledger): Promise<PublishedRows | undefined> {
  const swapped = await findSwap(ledger);
  const outcome = await ledger.read<Outcome>(OUTCOME);
  if (outcome && !outcome.published) throw superseded(ledger);
  return outcome?.published ?? swapped;
}

/** Ends a run, whether it is this one or a dead one: aborts it unless it has committed, and removes all its traces. */
export async function settle(ledger: Ledger): Promise<Outcome> {
  const { session, oldTable } = ledger;
  await ledger.killThreads();
  return ledger.attempt('settle', async () => {
    // With no cursors, no batch commits and no publish starts. With no staging tables, no swap or part succeeds.
    await inTransaction(session, async () => ledger.remove((await ledger.readAll(CURSORS)).keys()));
    for (const table of await listTables(session, ledger.tablePrefix)) {
      if (table !== oldTable) await session.write(`DROP TABLE IF EXISTS ${quoteName(table)}`);
    }
    await ledger.add({ [OUTCOME]: { published: await findSwap(ledger), partly: await findParts(ledger) } });
    const outcome = (await ledger.read<Outcome>(OUTCOME)) as Outcome;
    const { published } = outcome;
    if (published && (await tableExists(session, oldTable))) await retireOldTable(ledger, published.previousTable);
    await release(ledger);
    return outcome;
  });
}

async function findSwap(ledger: Ledger): Promise<PublishedRows | undefined> {
  return (await tableExists(ledger.session, ledger.oldTable)) ? ledger.read<PublishedRows>(SWAP) : undefined;
}

async function findParts(ledger: Ledger): Promise<PartlyPublished | undefined> {
  const parts = await ledger.read<PartlyPublished>(PARTS);
  if (!parts?.rows) return undefined;
  return { rows: parts.rows, total: parts.total, changes: parts.changes, orMore: await ledger.read(CALLING) };
}

async function retireOldTable(ledger: Ledger, keepAs: string | undefined): Promise<void> {
  const { session } = ledger;
  const old = quoteName(ledger.oldTable);
  if (!keepAs) return void (await session.write(`DROP TABLE IF EXISTS ${old}`));
  // In one statement, so that a stale attempt, which finds no old table, cannot discard the one just kept.
  const discarded = quoteName(ledger.newTableName());
  const makeWay = (await tableExists(session, keepAs)) ? `${quoteName(keepAs)} TO ${discarded}, ` : '';
  await writeExclusively(session, `RENAME TABLE ${makeWay}${old} TO ${quoteName(keepAs)}`);
  await session.write(`DROP TABLE IF EXISTS ${discarded}`);
}

function release(ledger: Ledger): Promise<void> {
  const { session } = ledger;
  const shared = ledger.of();
  const holds = (holder?: Owner): boolean => holder !== undefined && isSameOwner(holder, ledger.owner as Owner);
  return emptyInParts(session, async (empty) => {
    // Under the claim's lock, so that a stale attempt never empties a staging table that the next run is filling.
    if (holds(await shared.read(CLAIM)) && holds(await shared.read(CLAIM, 'FOR UPDATE'))) {
      const staging = await ledger.read<string>(GIVEN_STAGING, 'FOR UPDATE');
      if (staging && (await tableExists(session, staging)) && !(await empty(staging))) return false;
      await shared.remove([CLAIM]);
    }
    await ledger.remove([...(await ledger.readAll('')).keys()].filter((item) => item !== OUTCOME));
    return true;
  });
}
