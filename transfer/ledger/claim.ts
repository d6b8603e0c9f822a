import type { TableWriter } from '../../databases/table-writer';
import { dropWorkTable, OLD_SUFFIX, workPrefix } from '../../databases/work-tables';
import { DecantError } from '../../job/errors';
import { type IsAlive, isSameOwner, type Owner } from '../../job/owner';
import { type Ledger, superseded } from './ledger';
import { CLAIM, emptyInParts, GIVEN_STAGING, OUTCOME, RECEIPT, settle } from './outcome';

/** The run that is settling a dead one. */
const SUCCESSOR = 'heir';
const KEPT_DAYS = 30;
const PRUNED_AT_ONCE = 200;

/** Returns the live run that holds the target, if another does. A dead one is settled first: finished if it had committed, else aborted. */
export async function claim(ledger: Ledger, isAlive: IsAlive): Promise<Owner | undefined> {
  if (!(await ledger.exists())) await ledger.session.write(ledger.writer.sql.createLedger);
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
  await prune(ledger);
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
  if ((await session.query(`SELECT 1 FROM ${sql.quoteTable(table)} LIMIT 1`)).length === 0) return;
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

/** Removes old outcomes and receipts, unless their target has a claim that is as old and may still ask for them. */
async function prune({ session, table, writer: { sql } }: Ledger): Promise<void> {
  const old = await session.query(
    `SELECT target, run FROM ${table} l
     WHERE item IN ('${OUTCOME}', '${RECEIPT}') AND written < ${sql.now} - ${KEPT_DAYS * 86_400}
       AND NOT EXISTS (SELECT 1 FROM ${table} c WHERE c.target = l.target AND c.run = '' AND c.written <= l.written)
     LIMIT ${PRUNED_AT_ONCE}`,
  );
  for (const row of old) {
    const [target, run] = [row.target, row.run].map((text) => sql.ledgerText(text as string));
    await session.write(`DELETE FROM ${table} WHERE target = ${target} AND run = ${run}`);
  }
}
