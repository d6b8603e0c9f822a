// A replace by a swap of tables, where the database offers one, and the way back from it.
import type { Login } from '../../databases/database';
import { driverOf } from '../../databases/drivers';
import type { StagedRows } from '../../databases/staged-rows';
import type { TableSwaps } from '../../databases/table-writer';
import { countRows, previousTableOf } from '../../databases/work-tables';
import { DecantError } from '../../job/errors';
import { type LoadPlan, NO_CHANGES, type PublishedRows } from '../../job/export-steps';
import { SWAP } from '../ledger/outcome';
import { Splits } from '../ledger/splits';
import { withWriter } from './destination';
import { type Announce, patiently } from './lock-waits';
import { guardTarget, refuseEmpty, type TablePublisher } from './publisher';

export async function publishBySwap(
  publisher: TablePublisher,
  plan: LoadPlan,
  staged: StagedRows,
): Promise<PublishedRows> {
  const { ledger } = publisher;
  const { writer } = ledger;
  const { target, staging } = plan;
  const swaps = writer.swaps as TableSwaps;
  const copy = staging.kind === 'copy' ? staging.table : ledger.newTableName();
  if (copy !== staging.table) await swaps.createCopy(copy);
  // An abort removes the cursors and then drops the tables, so a copy that passes this check is one that it will drop.
  const inserted = await new Splits(ledger, plan).countStaged();
  refuseEmpty(writer.destination, inserted);
  if (copy !== staging.table) await swaps.fillCopy(copy, staged, inserted);

  const deleted = await publisher.patiently(() => countRows(writer, target.name));
  const previousTable = writer.destination.keepPrevious ? previousTableOf(target.name) : undefined;
  const published = { changes: { ...NO_CHANGES, inserted, deleted }, previousTable };
  await ledger.add({ [SWAP]: published });
  await publisher.patiently(async () => {
    await guardTarget(staged);
    await swaps.swap(copy, ledger.oldTable);
  });
  return published;
}

/** Swaps a table with the one that a replace kept. Doing it twice restores the newer. */
export function rollBack(
  login: Login,
  target: { schema?: string; table: string },
  signal: AbortSignal,
  announce: Announce,
): Promise<void> {
  const flags = { clearStagingTable: false, allowEmpty: false, keepPrevious: true };
  return withWriter(login, { database: '', mode: 'replace', ...target, ...flags }, signal, (writer) => {
    const { swaps } = writer;
    if (swaps) return patiently(writer, signal, () => swaps.rollBack(), announce);
    const message = `An export to ${driverOf(login).name} keeps no earlier rows. Export the old files again.`;
    throw new DecantError('Refused', message);
  });
}
