// One RENAME TABLE can move several tables at once, so a reader sees the old rows or the new.
import { DecantError } from '../../../job/errors';
import { cannotRollBack, keptWithOthers, refuseUnsettled } from '../../shared/kept-copy';
import type { StagedRows } from '../../shared/staged-rows';
import { countRows, nothingKept, POSITION, previousTableOf, spareTableOf } from '../../shared/work-tables';
import type { TableSwaps } from '../../table-writer';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inserter, insertStatement } from './add-rows';
import { hasTable, listTablesLike, readMySqlTable, showCreate } from './definition';
import { keepingInstants } from './instants';
import { addLateIndexes } from './late-indexes';
import { carryCounter, createCopy } from './staging';
import { findTies } from './target';
import { inTransaction, reasonOf, writeExactly, writeExclusively } from './writer-session';

const FIELD = 'destination.table';
/** Marks a kept table that is a copy, which lacks the target's triggers and the names of its constraints. */
export const COPY_COMMENT = "COMMENT='Rows that an export of related tables replaced'";

export function tableSwaps(session: Session, table: string): TableSwaps {
  return {
    createCopy: (copy) => createCopy(session, table, copy),
    fillCopy: (copy, staged, count) =>
      keepingInstants(session, staged.target, () => fillCopy(session, copy, staged, count)),
    addIndexes: (staging) => addLateIndexes(session, staging),
    async swap(copy, old) {
      await carryCounter(session, table, copy);
      await rename(session, [table, old], [copy, table]);
    },
    async keep(old, keepAs, spare) {
      // In one statement, so that a stale attempt, which finds no old table, cannot discard the one just kept.
      const makeWay: Move[] = (await hasTable(session, keepAs)) ? [[keepAs, spare]] : [];
      await rename(session, ...makeWay, [old, keepAs]);
      await session.write(`DROP TABLE IF EXISTS ${quoteName(spare)}`);
    },
    async rollBack() {
      const previous = previousTableOf(table);
      const ties = await findTies(session, await readMySqlTable(session, table, FIELD));
      await refuseUnsettled(table, (prefix) => listTablesLike(session, prefix));
      if (!(await hasTable(session, previous))) throw nothingKept(table);
      if ((await showCreate(session, previous)).includes(COPY_COMMENT)) throw keptWithOthers(table);
      if (ties) throw cannotRollBack(`${ties}, which a swap would leave behind`, `Copy the rows from ${previous}`);
      await carryCounter(session, table, previous);
      const spare = spareTableOf(table);
      await rename(session, [table, spare], [previous, table], [spare, previous]);
    },
  };
}

type Move = [from: string, to: string];

function rename(session: Session, ...moves: Move[]): Promise<void> {
  return writeExclusively(session, `RENAME TABLE ${moves.map((move) => move.map(quoteName).join(' TO ')).join(', ')}`);
}

async function fillCopy(session: Session, copy: string, staged: StagedRows, count: number): Promise<void> {
  const { writer, target, table, numbered } = staged;
  const fill = (part: StagedRows, rows: number): Promise<number> =>
    inTransaction(session, inserter(session, part, rows, copy));
  if (target.transactional) return void (await (numbered ? staged.forEachPart(count, fill) : fill(staged, count)));

  const all = { table: `${table} s`, condition: 'TRUE', order: numbered ? `ORDER BY ${POSITION}` : '' };
  const reason = await writeExactly(session, insertStatement(target, copy, all), count).then(() => undefined, reasonOf);
  if (reason === undefined) return;
  // With no rollback, the rows before the bad one are still there to be counted.
  const before = await countRows(writer, copy);
  throw numbered && before < count ? await staged.blameRow(before, reason) : new DecantError('BadValue', `${reason}.`);
}
