import type { RowChanges } from '../../../job/export-result';
import { NO_CHANGES, type TargetTable } from '../../../job/export-steps';
import type { Row } from '../../database';
import type { StagedRows } from '../../shared/staged-rows';
import { POSITION } from '../../shared/work-tables';
import type { CommitPermit, DirectExport, ParentKey, TargetChanges } from '../../table-writer';
import { Getter, readValues } from '../bridge/wire';
import { JdbcError } from '../errors';
import { forEachRow } from '../row-stream';
import { SqlType } from '../sql-types';
import { checkAhead } from './constraints';
import { applyDirectly } from './direct';
import { readForeignKeys } from './foreign-keys';
import { replaceRows } from './replace';
import { RowWriter, TargetSql } from './row-writer';
import type { JdbcTarget } from './target';
import type { JdbcWriterSession } from './writer-session';

/** By SQLSTATE: a deferred constraint, or a conflict. */
const REFUSED_COMMIT = /^(23|4000[012]|40P01)/;
/** Their rows are held in memory. */
const CALLS_AT_ONCE = 200;
const DROPPED_AT_ONCE = 2_000_000;
const FETCHED_POSITIONS = 10_000;

export class JdbcChanges implements TargetChanges {
  readonly directlyByLine = true;

  constructor(
    private readonly session: JdbcWriterSession,
    private readonly facts: JdbcTarget,
  ) {}

  /** A replace or an upsert would miss a row that another session adds meanwhile. With no lock, counts may show that. */
  async guard(target: TargetTable): Promise<boolean> {
    if (/^(replace|upsert)/.test(this.facts.destination.mode)) await this.session.lockTable(this.facts.name);
    return !(await this.facts.hasChanged(target));
  }

  async findRepeatedKey(
    staged: StagedRows,
    { zeroIn, differIn }: { zeroIn?: string; differIn?: string[] } = {},
  ): Promise<Row | undefined> {
    const { quoteName } = this.session.server.sql;
    const key = staged.target.match?.columns ?? [];
    const all = [...new Set([...key, ...(differIn ?? [])])];
    const rows = `SELECT ${differIn ? 'DISTINCT' : ''} ${all.map(quoteName)} FROM ${staged.table} s
      WHERE ${staged.areSet(all)} ${zeroIn ? `AND ${quoteName(zeroIn)} = 0` : ''}`;
    const names = key.map(quoteName);
    const [row] = await this.session.query(`SELECT ${names} FROM (${rows}) r GROUP BY ${names} HAVING COUNT(*) > 1`, 1);
    return row && Object.fromEntries(key.map((name) => [name, row[name] ?? null]));
  }

  /** The positions pass through here, since H2 would run a subquery again for each row that it deletes. */
  async dropOverridden(staged: StagedRows): Promise<number> {
    const { server } = this.session;
    if (!server.isInTransaction) return server.transaction(() => this.dropOverridden(staged));
    const { quoteName } = server.sql;
    const { table, position } = staged;
    const key = staged.target.match?.columns ?? [];
    const names = key.map(quoteName);
    const repeated = `SELECT ${names}, MAX(${position}) AS decant_last FROM ${table} s WHERE ${staged.areSet(key)}
      GROUP BY ${names} HAVING COUNT(*) > 1`;
    // With an inner join, a server may group the rows again for each of them.
    const overridden = `SELECT ${position} FROM (${repeated}) t LEFT JOIN ${table} s
      ON ${staged.writer.sql.sameKey(staged.target, key)} AND ${position} < t.decant_last`;
    for (let dropped = 0; ; ) {
      const frames: Buffer[] = [];
      await server.execute(overridden, { most: DROPPED_AT_ONCE, fetchSize: FETCHED_POSITIONS });
      const reply = server.fetch([Getter.Long], (bytes, start, end) =>
        frames.push(Buffer.from(bytes.subarray(start, end))),
      );
      await reply.read(() => false);
      for (const positions of frames)
        await server.batch(`DELETE FROM ${table} WHERE ${quoteName(POSITION)} = ?`, [SqlType.BigInt], positions);
      dropped += reply.count;
      if (reply.count < DROPPED_AT_ONCE) return dropped;
    }
  }

  async apply(staged: StagedRows, count: number): Promise<RowChanges> {
    const { session, facts } = this;
    const { mode } = facts.destination;
    if (mode === 'call') return this.#callForEach(staged, count);
    const writer = new RowWriter(new TargetSql(session, facts, staged.target), staged, count);
    if (mode.startsWith('replace')) return { ...NO_CHANGES, deleted: await replaceRows(writer), inserted: count };
    const key = staged.target.match?.columns;
    if (!key) return { ...NO_CHANGES, inserted: await writer.insert() };

    const unmatched = await staged.countWhere(writer.isNew(key, staged.condition));
    const updated = await writer.update(key);
    // Another session may delete a row that an update has counted, and that loses no line.
    if (updated < count - unmatched && (mode === 'upsert' || (await facts.hasTriggers())))
      throw writer.sql.interference();
    if (mode === 'update') return { ...NO_CHANGES, updated, unmatched };
    if ((await writer.insert(key)) !== unmatched) throw writer.sql.interference();
    return { ...NO_CHANGES, updated, inserted: unmatched };
  }

  async checkConstraints(staged: StagedRows): Promise<void> {
    const { session, facts } = this;
    // A trigger may put a row right.
    if (staged.target.parameters || (await facts.hasBeforeTriggers())) return;
    await checkAhead(new TargetSql(session, facts, staged.target), staged);
  }

  async readParents(target: TargetTable): Promise<ParentKey[]> {
    const sql = new TargetSql(this.session, this.facts, target);
    return (await readForeignKeys(sql, 'getImportedKeys'))
      .filter(({ child, parent }) => child !== parent)
      .map(({ parent, from, to }) => ({
        columns: from,
        parent,
        hasParent: `EXISTS (SELECT 1 FROM ${parent} t WHERE ${sql.equal('t', to, 's', from)})`,
      }));
  }

  directly<T>(
    target: TargetTable,
    permit: CommitPermit,
    _signal: AbortSignal,
    work: (direct: DirectExport) => Promise<T>,
  ): Promise<T> {
    const sql = new TargetSql(this.session, this.facts, target);
    const apply = (): Promise<T> => work({ apply: (input) => applyDirectly(sql, input) });
    return target.parameters ? this.#callDirectly(permit, apply) : this.#changeDirectly(target, permit, apply);
  }

  async #changeDirectly<T>(target: TargetTable, permit: CommitPermit, work: () => Promise<T>): Promise<T> {
    let isCommitting = false;
    try {
      return await this.session.transaction(async () => {
        await this.guard(target);
        const result = await work();
        isCommitting = true;
        return result;
      });
    } catch (error) {
      if (isCommitting && error instanceof JdbcError && REFUSED_COMMIT.test(error.thrown.state))
        await permit.giveBack();
      throw error;
    }
  }

  /** The procedure may commit by itself. After a failure, only a savepoint that is still there proves that it has not. */
  async #callDirectly<T>(permit: CommitPermit, work: () => Promise<T>): Promise<T> {
    const { session } = this;
    await permit.take();
    return session.transaction(() =>
      session.server.atomically(work).catch(async (error: unknown) => {
        if (!session.server.hasFailed) await permit.giveBack();
        throw error;
      }),
    );
  }

  /** No portable statement calls for each row of a table, so the values pass through the bridge as they are. */
  async #callForEach(staged: StagedRows, count: number): Promise<RowChanges> {
    const { server } = this.session;
    const { position } = staged;
    const { call, columns } = await this.facts.readRoutine();
    const names = columns.map(({ column }) => column.name);
    const getters = [Getter.Long, ...columns.map(({ getter }) => getter)];
    const types = columns.map(({ bindAs }) => bindAs);
    await staged.apply(count, async ({ table, condition, order, rows }) => {
      let last = '-1';
      for (let done = 0; done < rows; done += CALLS_AT_ONCE) {
        const values: Buffer[] = [];
        const sql = `SELECT ${position}, ${names.map(server.sql.quoteName)} FROM ${table}
          WHERE ${condition} AND ${position} > ${last} ${order}`;
        await forEachRow(server, { sql, most: CALLS_AT_ONCE }, getters, (bytes, starts) => {
          last = String(readValues(bytes, starts[0] as number, starts[1] as number)[0]);
          values.push(Buffer.from(bytes.subarray(starts[1], starts[getters.length])));
        });
        await server.batch(call, types, Buffer.concat(values));
      }
    });
    return NO_CHANGES;
  }
}
