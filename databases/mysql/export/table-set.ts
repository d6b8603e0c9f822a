// Changes several tables in one transaction. No swap can serve, since a foreign key follows its table through a RENAME.
import type { RowChanges } from '../../../job/export-result';
import { type ExportDestination, NO_CHANGES } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import { rowsChangedByTrigger } from '../../shared/bad-rows';
import { cannotKeep, refuseChangedColumn } from '../../shared/kept-copy';
import { blame } from '../../shared/statements';
import { previousTableOf, spareTableOf } from '../../shared/work-tables';
import type { KeptRows, SetMember, TableLoad, TableSet } from '../../table-set';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { DeferredForeignKeys, inserter } from './add-rows';
import { hasTable, keyId, readKeysFrom, readKeysTo, readMySqlTable, showColumns } from './definition';
import { keepingInstants, withZeroDates } from './instants';
import { createCopy } from './staging';
import { COPY_COMMENT } from './swaps';
import { readPrivileges, requireRollback } from './target';
import { openMySqlWriter } from './writer';
import { writeExactly } from './writer-session';

const FIELD = 'destination.table';

export async function openMySqlSet(session: Session, destinations: ExportDestination[]): Promise<TableSet> {
  const members: SetMember[] = [];
  for (const destination of destinations) {
    const name = targetName(destination);
    members.push({
      writer: await openMySqlWriter(session, destination),
      async check() {
        requireRollback(await readMySqlTable(session, name, FIELD), 'Several tables change in one transaction');
        if (destination.keepPrevious && (await readPrivileges(session))(['ALTER']).length > 0)
          throw cannotKeep('the account lacks ALTER on the database', 'Grant it');
      },
      readLinks: async () => ({
        ids: (await readKeysTo(session, name)).map(keyId),
        parents: (await readKeysFrom(session, name)).map(keyId),
      }),
      kept: keptRows(session, name),
    });
  }
  return {
    members,
    async apply(groups) {
      if (destinations[0]?.mode === 'replace') return replaceAll(session, groups);
      const changes = new Map<SetMember, RowChanges>();
      for (const { member, staged, count } of groups.flat())
        changes.set(member, await member.writer.changes.apply(staged, count));
      return changes;
    },
  };
}

/** The server checks each new row whose parents are already in. The other keys are checked once, at the end. */
async function replaceAll(session: Session, groups: TableLoad[][]): Promise<Map<SetMember, RowChanges>> {
  const loads = groups.flatMap((group) =>
    group.map((load) => ({
      ...load,
      table: quoteName(load.staged.target.name),
      isInCycle: group.length > 1,
      keys: new DeferredForeignKeys(session, load.staged.target),
    })),
  );
  const ownKeys = new Set<string>();
  for (const { staged } of loads)
    for (const key of await readKeysFrom(session, staged.target.name)) ownKeys.add(keyId(key));

  const changes = new Map<SetMember, RowChanges>();
  for (const { member, table, count, keys, isInCycle } of loads.toReversed()) {
    const remove = (): Promise<{ rows: number }> => blame(FIELD, session.write(`DELETE FROM ${table}`));
    const { rows: deleted } = await keys.whileEmptying(remove, (key) => ownKeys.has(keyId(key)), isInCycle);
    changes.set(member, { ...NO_CHANGES, inserted: count, deleted });
  }
  for (const { staged, count, keys, isInCycle } of loads) {
    await keepingInstants(session, staged.target, () =>
      keys.whileInserting(inserter(session, staged, count), isInCycle),
    );
  }
  for (const { staged, table, count, keys } of loads) {
    await keys.check(staged);
    const [row] = await session.query(`SELECT COUNT(*) AS n FROM ${table} LOCK IN SHARE MODE`);
    if (Number(row?.n) !== count) throw rowsChangedByTrigger(staged.target.name);
  }
  return changes;
}

function keptRows(session: Session, name: string): KeptRows {
  const table = previousTableOf(name);
  async function copyRows(from: string, to: string): Promise<void> {
    const columns = (await showColumns(session, name)).flatMap(({ column }) => (column.generated ? [] : column.name));
    const list = columns.map(quoteName);
    await writeExactly(
      session,
      `INSERT INTO ${quoteName(to)} (${list}) SELECT ${list} FROM ${quoteName(from)} FOR UPDATE`,
    );
  }
  // Stored rows may have zero dates. The mode that allows them also has a TIMESTAMP copied as the instant that it is.
  return {
    table,
    async prepare(copy, checkWanted) {
      if (await hasTable(session, copy)) return;
      // Under a name that any later export drops, in case the run has been settled.
      const spare = spareTableOf(name);
      await withZeroDates(session, () => createCopy(session, name, spare));
      await session.write(`ALTER TABLE ${quoteName(spare)} ${COPY_COMMENT}`);
      await checkWanted?.();
      await session.write(`RENAME TABLE ${quoteName(spare)} TO ${quoteName(copy)}`);
    },
    keep: (copy) => withZeroDates(session, () => copyRows(name, copy)),
    exchange: (copy, restore) =>
      withZeroDates(session, async () => {
        await copyRows(name, copy);
        // Against another rollback, whose commit this transaction's snapshot would not show.
        await session.query(`SELECT COUNT(*) FROM ${quoteName(table)} FOR UPDATE`);
        const [now, before] = [await showColumns(session, name), await showColumns(session, table)];
        refuseChangedColumn({ name, columns: now }, { name: table, columns: before }, ({ column }) =>
          [column.sourceType, column.collation].filter(Boolean).join(' COLLATE '),
        );
        await restore();
        await session.write(`DELETE FROM ${quoteName(table)}`);
        await copyRows(copy, table);
      }),
  };
}
