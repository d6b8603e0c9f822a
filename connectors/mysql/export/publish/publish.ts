import { DecantError } from '../../../../job/errors';
import { type Destination, type LoadPlan, NO_CHANGES, type Published, type Target } from '../../../../job/export-steps';
import { NOT_KNOWN } from '../../../../job/receipts';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { partlyCalled, reasonOf, writeExactly } from '../faults';
import { checkHeld } from '../ledger/claim';
import type { Ledger } from '../ledger/ledger';
import { recordCommit, SWAP } from '../ledger/outcome';
import { Splits } from '../ledger/splits';
import { keepingInstants } from '../load/input-zone';
import { previousTableOf } from '../names';
import { createCopy, POSITION } from '../staging';
import { findTies } from '../target/method';
import { carryCounter, countRows, readTable } from '../target/table';
import { inTransaction, type LockWait, patiently, writeExclusively } from '../transactions';
import { refuseEmpty } from './add-rows';
import { applyStaged, inserter, insertStatement } from './apply-staged';
import { type Locate, StagedRows } from './staged-rows';

/** Written with the first call, so that it lasts only if the procedure commits by itself. */
const CALLING = 'calling';

/** Makes the staged rows the target's, all at once. */
export async function publish(
  ledger: Ledger,
  destination: Destination,
  plan: LoadPlan,
  locate: Locate,
  signal: AbortSignal,
  wait: LockWait,
): Promise<Published> {
  const { session } = ledger;
  const staged = new StagedRows(session, plan.target, plan.staging, locate);
  if (plan.target.method === 'swap') return swap(ledger, destination, plan, staged, signal, wait);

  const count = await new Splits(ledger, plan).countStaged();
  refuseEmpty(destination, count);
  // Once a procedure has ended the transaction, each later call would otherwise commit by itself.
  if (destination.mode === 'call') await session.write('SET autocommit = 0');
  return patiently(session, signal, wait, () =>
    inTransaction(session, async () => {
      await checkHeld(ledger);
      if (destination.mode !== 'call') await checkUnchanged(session, plan.target);
      else if ((await ledger.add({ [CALLING]: true })) === 0) throw halfCalled(plan.target);
      const published = { changes: await applyStaged(staged, destination, count) };
      if (destination.mode === 'call' && !(await ledger.read(CALLING))) throw rolledBack(plan.target);
      await recordCommit(ledger, published);
      return published;
    }).catch(async (error: unknown) => {
      const isBadLine = error instanceof DecantError && error.code === 'BadValue';
      throw isBadLine && (await ledger.read(CALLING)) ? partlyCalled(plan.target.name, error) : error;
    }),
  );
}

async function swap(
  ledger: Ledger,
  destination: Destination,
  plan: LoadPlan,
  staged: StagedRows,
  signal: AbortSignal,
  wait: LockWait,
): Promise<Published> {
  const { session } = ledger;
  const { target, staging } = plan;
  const copy = staging.kind === 'copy' ? staging.table : ledger.newTableName();
  if (copy !== staging.table) await createCopy(session, target, copy);
  // An abort removes the cursors and then drops the tables, so a copy that passes this check is one that it will drop.
  const inserted = await new Splits(ledger, plan).countStaged();
  refuseEmpty(destination, inserted);
  if (copy !== staging.table) await keepingInstants(session, target, () => fillCopy(staged, inserted, copy));

  const published: Published = {
    changes: {
      ...NO_CHANGES,
      inserted,
      deleted: await patiently(session, signal, wait, () => countRows(session, target.name)),
    },
    previousTable: destination.keepPrevious ? previousTableOf(target.name) : undefined,
  };
  await ledger.add({ [SWAP]: published });

  await patiently(session, signal, wait, async () => {
    await checkUnchanged(session, target);
    await carryCounter(session, target.name, copy);
    const [table, old, fresh] = [target.name, ledger.oldTable, copy].map(quoteName);
    await writeExclusively(session, `RENAME TABLE ${table} TO ${old}, ${fresh} TO ${table}`);
  });
  return published;
}

async function fillCopy(staged: StagedRows, count: number, copy: string): Promise<void> {
  const { session, target, table, numbered } = staged;
  if (target.transactional) return void (await inTransaction(session, inserter(staged, count, copy)));

  const all = { table: `${table} s`, condition: 'TRUE', order: numbered ? `ORDER BY ${POSITION}` : '' };
  const reason = await writeExactly(session, insertStatement(target, copy, all), count).then(() => undefined, reasonOf);
  if (reason === undefined) return;
  // With no rollback, the rows before the bad one are still there to be counted.
  const before = await countRows(session, copy);
  throw numbered && before < count ? await staged.blameRow(before, reason) : new DecantError('BadValue', `${reason}.`);
}

/** The rows were checked against the probed definition, and a swap would undo a newer one. */
async function checkUnchanged(session: Session, { name, digest, method }: Target): Promise<void> {
  const table = await readTable(session, name, 'destination.table');
  if (table.digest === digest && !(method === 'swap' && (await findTies(session, table)))) return;
  throw new DecantError('Refused', `The definition of ${name} changed during the run. Run the export again.`);
}

function halfCalled({ name }: Target): DecantError {
  return new DecantError(
    'OutcomeUnknown',
    `The calls were interrupted, and ${name} commits by itself, so some have taken effect. They are not repeated. ` +
      `${NOT_KNOWN}: check what the procedure wrote before running the export again.`,
  );
}

function rolledBack({ name }: Target): DecantError {
  return new DecantError(
    'Refused',
    `${name} rolled the export's transaction back without raising an error, which undid the calls before it. Have ` +
      'its handler RESIGNAL, and run again.',
  );
}
