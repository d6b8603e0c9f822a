import type { RowChanges } from '../../../../job/export-result';
import { type ExportDestination, NO_CHANGES, type TargetTable, writtenNames } from '../../../../job/export-steps';
import { Rejection } from '../../../bad-rows';
import type { StagedClauses, StagedRows } from '../../../staged-rows';
import { blame, parenthesise } from '../../../statements';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { writeExactly } from '../faults';
import { LOGGED_AS_ROWS } from '../writer-sql';
import { References } from './references';

/** Inserts all the rows and returns how many. It calls `check`, if given, with the count after each statement. */
type Insert = (check?: (inserted: number) => Promise<void>) => Promise<number>;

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

  // In parts, a parent must come first. To check the keys afterwards would scan and lock the whole table for each part.
  const inserted = await (destination.commitEvery ? insert() : references.whileInserting(insertSlice));
  await references.check(staged);
  return { ...NO_CHANGES, inserted, deleted };
}

export function insertStatement(target: TargetTable, into: string, { table, condition, order }: StagedClauses): string {
  const names = writtenNames(target).map(quoteName);
  const values = names.map((name) => `s.${name}`);
  return `INSERT INTO ${quoteName(into)} (${names}) SELECT ${values} FROM ${table} WHERE ${condition} AND ${LOGGED_AS_ROWS} ${order}`;
}

export function inserter(session: Session, staged: StagedRows, count: number, into = staged.target.name): Insert {
  return async (check) => {
    await staged.apply(count, async (chunk) => {
      await writeExactly(session, insertStatement(staged.target, into, chunk), chunk.rows);
      await check?.(chunk.end);
    });
    return count;
  };
}
