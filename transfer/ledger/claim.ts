// A run's claim on an export's target, from taking it to the outcome that releases it.

import { inParts } from '../../databases/shared/staged-rows';
import { dropWorkTable, OLD_SUFFIX, tableExists, workPrefix } from '../../databases/shared/work-tables';
import type { TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { PartlyPublished, PublishedRows } from '../../job/export-steps';
import { type IsAlive, isSameOwner, type Owner } from '../../job/owner';
import { type Ledger, superseded } from './ledger';
import { CURSORS } from './splits';

/** The run that is settling a dead one. */
const SUCCESSOR = 'heir';
const KEPT_DAYS = 30;
const PRUNED_AT_ONCE = 200;
const CLAIM = 'claim';
export const OUTCOME = 'outcome';
/** The name of the user's staging table, once its rows are this run's. */
const GIVEN_STAGING = 'staging';
export const RECEIPT = 'receipt';
/** What the outcome will be if the swap happens. */
export const SWAP = 'swap';
/** The table that a swap would leave holds a copy of the replaced rows instead, and is empty until the commit. */
export const KEEPING = 'keeping';
/** The target's own item, while its kept rows are from an export of related tables. */
export const TOGETHER = 'together';
/** Added and removed in the transaction that calls a procedure. It remains only if the procedure commits by itself. */
export const CALLING = 'calling';
/** How far a publish in parts has come. */
export const PARTS = 'parts';
/** The attempt to insert without staging. Under this name, a publish ends it too. */
export const DIRECT_TASK = 'publish/direct';
/** Starts the items that hold the rows which were set aside. */
export const BAD_ROWS = 'bad/';

/** Returns the live run that holds the target, if another does. A dead one is settled first: finished if it had committed, else aborted. */
export async function claim(ledger: Ledger, isAlive: IsAlive): Promise<Owner | undefined> {
  if (!(await ledger.exists())) await ledger.writer.ledger.create();
  const shared = ledger.of();
  for (;;) {
    const holder = await shared.read<Owner>(CLAIM);
    if (!holder) await shared.add({ [CLAIM]: ledger.owner });
    else if (isSameOwner(holder, ledger.owner as Owner)) break;
    else if (await isAlive(holder)) return holder;
    else {
      const successor = await takeOver(ledger.of(holder), ledger.owner as Owner, isAlive);
      if (successor) return successor;
    }
  }
  await dropStaleTables(ledger);
  await ledger.writer.ledger.prune([OUTCOME, RECEIPT], KEPT_DAYS * 86_400, PRUNED_AT_ONCE);
  return undefined;
}

export async function checkHeld(ledger: Ledger, lock?: 'FOR UPDATE'): Promise<void> {
  const holder = await ledger.of().read<Owner>(CLAIM, lock);
  if (!holder || !isSameOwner(holder, ledger.owner as Owner) || (await ledger.read(OUTCOME))) throw superseded(ledger);
}

/** From here on the rows of a user's staging table are this run's, and whoever settles the run removes them. */
export async function takeStaging(ledger: Ledger, table: string): Promise<void> {
  const { writer } = ledger;
  await emptyInParts(writer, async (empty) => {
    await checkHeld(ledger, 'FOR UPDATE');
    if ((await ledger.add({ [GIVEN_STAGING]: table })) === 0) return true;
    const rival = await ledger.findOther(GIVEN_STAGING, table);
    if (rival) {
      const message = `An unfinished export to ${rival} stages in ${table}. Finish it, or change \`destination.stagingTable\`.`;
      throw new DecantError('Refused', message, 'destination.stagingTable');
    }
    if (!writer.destination.clearStagingTable) await refuseRows(writer, table);
    else if (!(await empty(table))) {
      await ledger.remove([GIVEN_STAGING]);
      return false;
    }
    return true;
  });
}

export async function refuseRows({ session, sql }: TableWriter, table: string): Promise<void> {
  if ((await session.query(`SELECT 1 AS n FROM ${sql.quoteTable(table)}`, 1)).length === 0) return;
  const message = `The staging table ${table} is not empty. Empty it, or give \`destination.clearStagingTable\`.`;
  throw new DecantError('DestinationExists', message, 'destination.stagingTable');
}

/** Only one run settles a dead one, since several would end each other's connections. Returns that run, if it is another. */
async function takeOver(dead: Ledger, self: Owner, isAlive: IsAlive): Promise<Owner | undefined> {
  const successor = await dead.read<Owner>(SUCCESSOR);
  if (successor && !isSameOwner(successor, self) && (await isAlive(successor))) return successor;
  if (successor && isSameOwner(successor, self)) await settle(dead);
  else {
    // They may hold locks on the ledger itself.
    await dead.endAttempts();
    await (successor ? dead.compareAndSwap(SUCCESSOR, successor, self) : dead.add({ [SUCCESSOR]: self }));
  }
  return undefined;
}

/** Drops the tables that stale attempts made after their runs were settled. */
async function dropStaleTables(ledger: Ledger): Promise<void> {
  const tables = await ledger.session.listTables(workPrefix(ledger.target));
  // Checked after the listing, so that the list holds no table of a run that has taken over since.
  await checkHeld(ledger);
  for (const table of tables.filter((name) => !name.startsWith(ledger.tablePrefix) && !name.endsWith(OLD_SUFFIX))) {
    await dropWorkTable(ledger.writer, table);
  }
}

// A run has one outcome row. A commit, an abort and a takeover all try to insert it, and the first one decides.

const EMPTIED_AT_ONCE = 1_000_000;

export interface Outcome {
  published?: PublishedRows;
  partly?: PartlyPublished;
}

/** Equal for tables whose kept rows stood side by side. */
export interface KeptTogether {
  run: string;
  isRolledBack: boolean;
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
    if (outcome.published || (await ledger.read(KEEPING)))
      await retireOldTable(ledger, outcome.published?.previousTable);
    await release(ledger, outcome);
    return outcome;
  });
}

async function findSwap(ledger: Ledger): Promise<PublishedRows | undefined> {
  return (await tableExists(ledger.writer, ledger.oldTable)) ? ledger.read<PublishedRows>(SWAP) : undefined;
}

async function findParts(ledger: Ledger): Promise<PartlyPublished | undefined> {
  // The lock waits for a part that is still being committed, where its connection could not be ended.
  const parts = await ledger.read<PartlyPublished>(PARTS, 'FOR UPDATE');
  if (!parts?.rows) return undefined;
  return { rows: parts.rows, total: parts.total, changes: parts.changes, orMore: await ledger.read(CALLING) };
}

async function retireOldTable(ledger: Ledger, keepAs: string | undefined): Promise<void> {
  const { writer, oldTable } = ledger;
  if (!(await tableExists(writer, oldTable))) return;
  await (keepAs ? writer.swaps?.keep(oldTable, keepAs, ledger.newTableName()) : dropWorkTable(writer, oldTable));
}

function release(ledger: Ledger, { published }: Outcome): Promise<void> {
  const { writer } = ledger;
  const stays = (item: string): boolean => item === OUTCOME || (published !== undefined && item.startsWith(BAD_ROWS));
  const shared = ledger.of();
  const holds = (holder?: Owner): boolean => holder !== undefined && isSameOwner(holder, ledger.owner as Owner);
  return emptyInParts(writer, async (empty) => {
    // Under the claim's lock, so that a stale attempt never empties a staging table that the next run is filling.
    if (holds(await shared.read(CLAIM)) && holds(await shared.read(CLAIM, 'FOR UPDATE'))) {
      const staging = await ledger.read<string>(GIVEN_STAGING, 'FOR UPDATE');
      if (staging && (await tableExists(writer, staging)) && !(await empty(staging))) return false;
      if (published?.previousTable && (await shared.read<KeptTogether>(TOGETHER))?.run !== ledger.run)
        await shared.remove([TOGETHER]);
      await shared.remove([CLAIM]);
    }
    await ledger.remove([...(await ledger.readAll('')).keys()].filter((item) => !stays(item)));
    return true;
  });
}

/** Repeats a transaction until it returns true. `empty` deletes some of a table's rows, and says if those were all. */
async function emptyInParts(
  { session, staging }: TableWriter,
  transaction: (empty: (table: string) => Promise<boolean>) => Promise<boolean>,
): Promise<void> {
  await inParts(session, EMPTIED_AT_ONCE, async (most) => {
    const isDone = await session.transaction(() => transaction((table) => staging.deleteSome(table, most)));
    return isDone || undefined;
  });
}
