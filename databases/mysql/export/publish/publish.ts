import { DecantError } from '../../../../job/errors';
import { type LoadPlan, NO_CHANGES, type PlannedRun, type PublishedRows } from '../../../../job/export-steps';
import { quoteName } from '../../sql';
import { reasonOf, writeExactly } from '../faults';
import { recordCommit, SWAP } from '../ledger/outcome';
import { Splits } from '../ledger/splits';
import { UnfinishedExport } from '../ledger/unfinished';
import { keepingInstants } from '../load/input-zone';
import { previousTableOf } from '../names';
import { createCopy, POSITION } from '../staging';
import { carryCounter, countRows } from '../target/table';
import { inTransaction, writeExclusively } from '../transactions';
import { refuseEmpty } from './add-rows';
import { inserter, insertStatement } from './apply-staged';
import { publishInParts } from './parts';
import { checkUnchanged, type TablePublisher } from './publisher';
import { type Locate, StagedRows } from './staged-rows';

/** Makes the staged rows the target's: all at once, unless the job or an earlier run of it has asked for parts. */
export async function publish(
  publisher: TablePublisher,
  { job, plan }: PlannedRun,
  locate: Locate,
): Promise<PublishedRows> {
  const { ledger, destination } = publisher;
  const staged = new StagedRows(ledger.session, plan.target, plan.staging, locate);
  if (plan.target.method === 'swap') return swap(publisher, plan, staged);
  const unfinished = new UnfinishedExport(ledger, job);
  if (destination.commitEvery || (await unfinished.read())) return publishInParts(publisher, plan, staged, unfinished);

  const count = await new Splits(ledger, plan).countStaged();
  refuseEmpty(destination, count);
  return publisher.commit(async () => {
    const published = { changes: await publisher.apply(staged, count) };
    await recordCommit(ledger, published);
    return published;
  });
}

async function swap(publisher: TablePublisher, plan: LoadPlan, staged: StagedRows): Promise<PublishedRows> {
  const { ledger, destination } = publisher;
  const { session } = ledger;
  const { target, staging } = plan;
  const copy = staging.kind === 'copy' ? staging.table : ledger.newTableName();
  if (copy !== staging.table) await createCopy(session, target, copy);
  // An abort removes the cursors and then drops the tables, so a copy that passes this check is one that it will drop.
  const inserted = await new Splits(ledger, plan).countStaged();
  refuseEmpty(destination, inserted);
  if (copy !== staging.table) await keepingInstants(session, target, () => fillCopy(staged, inserted, copy));

  const published: PublishedRows = {
    changes: {
      ...NO_CHANGES,
      inserted,
      deleted: await publisher.patiently(() => countRows(session, target.name)),
    },
    previousTable: destination.keepPrevious ? previousTableOf(target.name) : undefined,
  };
  await ledger.add({ [SWAP]: published });

  await publisher.patiently(async () => {
    await checkUnchanged(session, target);
    await carryCounter(session, target.name, copy);
    const [table, old, fresh] = [target.name, ledger.oldTable, copy].map(quoteName);
    await writeExclusively(session, `RENAME TABLE ${table} TO ${old}, ${fresh} TO ${table}`);
  });
  return published;
}

async function fillCopy(staged: StagedRows, count: number, copy: string): Promise<void> {
  const { session, target, table, numbered } = staged;
  const fill = (part: StagedRows, rows: number): Promise<number> => inTransaction(session, inserter(part, rows, copy));
  if (target.transactional) return void (await (numbered ? staged.forEachPart(count, fill) : fill(staged, count)));

  const all = { table: `${table} s`, condition: 'TRUE', order: numbered ? `ORDER BY ${POSITION}` : '' };
  const reason = await writeExactly(session, insertStatement(target, copy, all), count).then(() => undefined, reasonOf);
  if (reason === undefined) return;
  // With no rollback, the rows before the bad one are still there to be counted.
  const before = await countRows(session, copy);
  throw numbered && before < count ? await staged.blameRow(before, reason) : new DecantError('BadValue', `${reason}.`);
}
