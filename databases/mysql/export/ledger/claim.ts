import { DecantError } from '../../../../job/errors';
import type { ExportDestination } from '../../../../job/export-steps';
import { isSameOwner, type Owner } from '../../../../job/owner';
import { quoteName, quoteText } from '../../sql';
import { OLD_SUFFIX, workPrefix } from '../names';
import { emptyInParts, refuseRows } from '../staging';
import { listTables, tableExists } from '../target/table';
import { LEDGER, type Ledger, superseded } from './ledger';
import { CLAIM, GIVEN_STAGING, OUTCOME, RECEIPT, settle } from './outcome';

const HEIR = 'heir';
const KEPT_DAYS = 30;
const PRUNED_AT_ONCE = 200;

/** Returns the live run that holds the target, if another does. A dead one is settled first: finished if it had committed, else aborted. */
export async function claim(ledger: Ledger, isAlive: (owner: Owner) => Promise<boolean>): Promise<Owner | undefined> {
  if (!(await tableExists(ledger.session, LEDGER))) await ledger.create();
  const shared = ledger.of();
  for (;;) {
    const holder = await shared.read<Owner>(CLAIM);
    if (!holder) await shared.add({ [CLAIM]: ledger.owner });
    else if (isSameOwner(holder, ledger.owner as Owner)) break;
    else if (await isAlive(holder)) return holder;
    else {
      const heir = await takeOver(ledger.of(holder), ledger.owner as Owner, isAlive);
      if (heir) return heir;
    }
  }
  await sweep(ledger);
  return undefined;
}

export async function checkHeld(ledger: Ledger, lock?: 'FOR UPDATE'): Promise<void> {
  const holder = await ledger.of().read<Owner>(CLAIM, lock);
  if (!holder || !isSameOwner(holder, ledger.owner as Owner) || (await ledger.read(OUTCOME))) throw superseded(ledger);
}

/** From here on the rows of a user's staging table are this run's, and whoever settles the run removes them. */
export async function takeStaging(ledger: Ledger, table: string, destination: ExportDestination): Promise<void> {
  const { session } = ledger;
  await emptyInParts(session, async (empty) => {
    await checkHeld(ledger, 'FOR UPDATE');
    if ((await ledger.add({ [GIVEN_STAGING]: table })) === 0) return true;
    const [rival] = await session.query(
      `SELECT target FROM ${LEDGER} WHERE item = '${GIVEN_STAGING}' AND run <> '${ledger.run}'
       AND data = CAST(${quoteText(JSON.stringify(table))} AS BINARY)`,
    );
    if (rival) {
      const message = `An unfinished export to ${rival.target} stages in ${table}. Finish it, or change \`destination.stagingTable\`.`;
      throw new DecantError('Refused', message, 'destination.stagingTable');
    }
    if (!destination.clearStagingTable) await refuseRows(session, table);
    else if (!(await empty(table))) {
      await ledger.remove([GIVEN_STAGING]);
      return false;
    }
    return true;
  });
}

/** One run settles a dead one, since several would end each other's threads. Returns that run, if it is another. */
async function takeOver(
  dead: Ledger,
  self: Owner,
  isAlive: (owner: Owner) => Promise<boolean>,
): Promise<Owner | undefined> {
  const heir = await dead.read<Owner>(HEIR);
  if (heir && !isSameOwner(heir, self) && (await isAlive(heir))) return heir;
  if (heir && isSameOwner(heir, self)) await settle(dead);
  else {
    // They may hold locks on the ledger itself.
    await dead.killThreads();
    await (heir ? dead.compareAndSwap(HEIR, heir, self) : dead.add({ [HEIR]: self }));
  }
  return undefined;
}

/** Removes what stale attempts made after their runs were settled, and outcomes that nobody will ask for. */
async function sweep(ledger: Ledger): Promise<void> {
  const { session } = ledger;
  const tables = await listTables(session, workPrefix(ledger.target));
  // Checked after the listing, which therefore holds no successor's table.
  await checkHeld(ledger);
  for (const table of tables.filter((name) => !name.startsWith(ledger.tablePrefix) && !name.endsWith(OLD_SUFFIX))) {
    await session.write(`DROP TABLE IF EXISTS ${quoteName(table)}`);
  }
  const old = await session.query(
    `SELECT HEX(target) AS target, HEX(run) AS run FROM ${LEDGER} l
     WHERE item IN ('${OUTCOME}', '${RECEIPT}') AND written < UNIX_TIMESTAMP() - ${KEPT_DAYS * 86_400}
       AND NOT EXISTS (SELECT 1 FROM ${LEDGER} c WHERE c.target = l.target AND c.run = '' AND c.written <= l.written)
     LIMIT ${PRUNED_AT_ONCE}`,
  );
  for (const { target, run } of old)
    await session.write(`DELETE FROM ${LEDGER} WHERE target = X'${target}' AND run = X'${run}'`);
}
