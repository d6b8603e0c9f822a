import { DecantError } from '../../../../job/errors';
import type { RowChanges } from '../../../../job/export-result';
import { type ExportDestination, NO_CHANGES, type TargetTable } from '../../../../job/export-steps';
import { blame, parenthesise } from '../../../statements';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { Rejection } from '../faults';
import { References } from './references';
import type { StagedRows } from './staged-rows';

/** Inserts all the rows and returns how many. It calls `check`, if given, with the count after each statement. */
export type Insert = (check?: (inserted: number) => Promise<void>) => Promise<number>;

/** Inserts rows, after deleting those that they replace. For a transaction. */
export async function addRows(
  session: Session,
  destination: ExportDestination,
  target: TargetTable,
  insert: Insert,
  staged?: StagedRows,
): Promise<RowChanges> {
  const { mode, where } = destination;
  const slice = `${quoteName(target.name)}${where ? ` WHERE ${parenthesise(where)}` : ''}`;
  const references = new References(session, target);
  const remove = async (): Promise<number> =>
    (await blame(where ? 'destination.where' : 'destination.table', session.write(`DELETE FROM ${slice}`))).rows;
  const deleted = mode === 'replace' || where ? await references.whileDeleting(remove) : 0;

  // Counted in the target, since the condition may name columns that the server fills in.
  async function checkSlice(inserted: number): Promise<void> {
    const [row] = await session.query(`SELECT COUNT(*) AS n FROM ${slice} LOCK IN SHARE MODE`);
    if (Number(row?.n) !== inserted) throw new Rejection('The row does not meet `destination.where`');
  }

  async function insertSlice(): Promise<number> {
    await session.write('SAVEPOINT decant_slice');
    const rows = await insert();
    if (!where) return rows;
    await checkSlice(rows).catch(async (error: unknown) => {
      if (!(error instanceof Rejection)) throw error;
      // Each check is a scan, so the rows are only checked as they go in once one is known to be wrong.
      await session.write('ROLLBACK TO SAVEPOINT decant_slice');
      await insert(checkSlice);
      throw error;
    });
    return rows;
  }

  // In parts, a parent must come first. The later check would scan and lock the whole table for each.
  const inserted = await (destination.commitEvery ? insert() : references.whileInserting(insertSlice));
  refuseEmpty(destination, inserted);
  await references.check(staged);
  return { ...NO_CHANGES, inserted, deleted };
}

export function refuseEmpty({ mode, table, allowEmpty }: ExportDestination, rows: number): void {
  if (rows > 0 || allowEmpty || (mode !== 'replace' && mode !== 'replace-where')) return;
  throw new DecantError(
    'Refused',
    `The input has no rows, so the export would only delete from ${table}. If that is meant, give \`destination.allowEmpty\`.`,
    'destination.allowEmpty',
  );
}
