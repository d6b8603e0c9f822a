// One RENAME TABLE can move several tables at once, so a reader sees the old rows or the new.
import { DecantError } from '../../../job/errors';
import { cannotRollBack, keptWithOthers, refuseUnsettled } from '../../shared/kept-copy';
import type { StagedRows } from '../../shared/staged-rows';
import { markAsCopying, unlessRefused } from '../../shared/statements';
import { countRows, nothingKept, POSITION, previousTableOf, spareTableOf } from '../../shared/work-tables';
import type { TableSwaps } from '../../table-writer';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inserter, insertStatement } from './add-rows';
import { hasTable, listTablesLike, readMySqlTable, showCreate } from './definition';
import { keepingInstants } from './instants';
import { findMissingIndexes } from './late-indexes';
import { isInCluster } from './size-limit';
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
    finishCopy: (copy, staged) => finishCopy(session, copy, staged),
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

/**
 * A snapshot from the middle of the load would show part of the copy's rows after the swap. Once the table is rebuilt,
 * the server refuses that read. In a cluster, a rebuild would hold up all other writes.
 */
async function finishCopy(session: Session, copy: string, { target, staging }: StagedRows): Promise<void> {
  const clauses = await findMissingIndexes(session, staging);
  if (target.transactional && (await mayHaveSnapshots(session, copy)) && !(await isInCluster(session)))
    clauses.push('FORCE');
  if (clauses.length === 0) return;
  const sql = markAsCopying(`ALTER TABLE ${quoteName(copy)} ${clauses.join(', ')}`);
  await keepingInstants(session, target, () => session.write(sql));
}

/** Whether another transaction may have a snapshot. The server caches the list, which is new if it has this one. */
async function mayHaveSnapshots(session: Session, table: string): Promise<boolean> {
  const open = await inTransaction(session, async () => {
    await session.query(`SELECT 1 FROM ${quoteName(table)} LIMIT 1`);
    return unlessRefused(
      session.query(
        `SELECT trx_mysql_thread_id = CONNECTION_ID() AS own FROM information_schema.INNODB_TRX
         WHERE trx_mysql_thread_id = CONNECTION_ID() OR trx_mysql_thread_id > 0 AND trx_isolation_level = 'REPEATABLE READ'`,
      ),
    );
  });
  return open?.length !== 1 || open[0]?.own !== '1';
}
