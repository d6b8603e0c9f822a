// The copy is made anew each time, within the transaction that changes the target.
import { DecantError } from '../../../job/errors';
import { type TargetTable, writtenNames } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import type { Row } from '../../database';
import {
  cannotKeep,
  cannotRollBack,
  commitRollback,
  refuseChangedColumn,
  rollbackTarget,
} from '../../shared/kept-copy';
import type { BookkeepingSql } from '../../shared/sql-bookkeeping';
import { StagedRows } from '../../shared/staged-rows';
import { blame, markAsCopying, unlessRefused } from '../../shared/statements';
import { countRows, nothingKept, olderRowsKept, spareTableOf } from '../../shared/work-tables';
import type { KeptCopy, TableWriter } from '../../table-writer';
import { hasState } from '../errors';
import { quoteName, quoteText } from '../sql';
import { definitionChanged, type Relation, readRelation } from './relation';
import type { PostgresTarget } from './target';
import { keptTableOf, type PostgresWriterSession } from './writer-session';

const HAS_DEPENDENTS = '2BP01';

type Refuse = typeof cannotKeep;

export class PostgresKeptCopy implements KeptCopy {
  readonly table: string;
  readonly #quoted: string;

  constructor(
    private readonly writer: TableWriter & {
      sql: BookkeepingSql;
      session: PostgresWriterSession;
      target: PostgresTarget;
    },
  ) {
    this.table = keptTableOf(targetName(writer.destination));
    this.#quoted = writer.sql.quoteTable(this.table);
  }

  async check(warnings: string[]): Promise<void> {
    if (this.writer.destination.keepPrevious) await this.#inspect(cannotKeep);
    else if (await this.#exists()) warnings.push(olderRowsKept(this.table));
  }

  keep(): Promise<void> {
    return this.#renew(cannotKeep, async () => undefined);
  }

  async rollBack(): Promise<void> {
    const { session, changes, target: facts } = this.writer;
    const name = targetName(facts.destination);
    const target = rollbackTarget(name, await facts.inspect());
    await commitRollback(session, name, async () => {
      if (!(await changes.guard(target))) throw definitionChanged(name);
      if (!(await this.#exists())) throw nothingKept(name);
      await this.#renew(cannotRollBack, (relation) => this.#restore(relation, target));
    });
  }

  /** For a rollback of several tables, which `restore` carries out. */
  exchange(restore: () => Promise<void>): Promise<void> {
    return this.#renew(cannotRollBack, (relation) => this.#checkColumns(relation).then(restore));
  }

  /** The copy is analysed too, since it is about to be joined. */
  async #checkColumns(relation: Relation): Promise<void> {
    const { session } = this.writer;
    const kept = await readRelation(session.server, this.#quoted, 'destination.table');
    refuseChangedColumn(relation, kept, ({ definition }) => definition);
    await session.write(`ANALYZE ${this.#quoted}`);
  }

  async #restore(relation: Relation, target: TargetTable): Promise<void> {
    const { writer, table } = this;
    const { session } = writer;
    const sql: BookkeepingSql = writer.sql;
    await this.#checkColumns(relation);
    const staged = new StagedRows(writer, target, { table, kind: 'given' });
    await writer.changes.apply(staged, await countRows(writer, table)).catch((error: unknown) => {
      if (!(error instanceof DecantError && error.code === 'BadValue')) throw error;
      throw new DecantError('BadValue', `${error.message} The input of a rollback is ${table}.`);
    });
    if (!relation.hasTriggers && !relation.hasRules) return;
    const sum = (from: string): string => `(SELECT sum(${sql.rowChecksum(writtenNames(target))}) FROM ${from})`;
    const [differs] = await session.query(`SELECT WHERE ${sum(relation.quoted)} IS DISTINCT FROM ${sum(this.#quoted)}`);
    if (!differs) return;
    throw cannotRollBack(`a trigger or rule of ${target.name} changes the rows as they come back`, 'Disable it first');
  }

  /** Copies the target's rows into a new table, which takes the kept one's place once `work` is done with that. */
  async #renew(refuse: Refuse, work: (relation: Relation) => Promise<void>): Promise<void> {
    const { session, sql } = this.writer;
    const { relation, owner } = await this.#inspect(refuse);
    // The drop needs this lock, and a wait for it at the end would waste the work.
    if (owner) await session.write(`LOCK TABLE ${this.#quoted}`);
    const copy = sql.quoteTable(spareTableOf(relation.name));
    await session.write(markAsCopying(`CREATE TABLE ${copy} AS TABLE ${relation.quoted}`));
    await this.#restrict(copy, relation);
    await work(relation);
    await session.write(`DROP TABLE IF EXISTS ${this.#quoted}`).catch((error: unknown) => {
      if (!hasState(error, HAS_DEPENDENTS)) throw error;
      throw refuse(`${error.fields.detail?.split('\n')[0]}, which has to be dropped`, 'Remove what depends on it');
    });
    await session.write(`ALTER TABLE ${copy} RENAME TO ${quoteName(this.table)}`);
    // After an administrator's rollback, the account that exports must still be able to drop it.
    const handOver = (): Promise<number> => session.write(`ALTER TABLE ${this.#quoted} OWNER TO ${owner}`);
    if (owner) await unlessRefused(session.server.atomically(handOver));
  }

  /** Of the default privileges, leaves only SELECT, and only to those who may read the target. */
  async #restrict(copy: string, { oid }: Relation): Promise<void> {
    const { session } = this.writer;
    const statements = await session.query(
      `SELECT format('REVOKE %s ON %s FROM %s', privilege_type, oid::regclass,
         CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS sql
       FROM pg_class, aclexplode(relacl) WHERE oid = ${quoteText(copy)}::regclass AND grantee <> relowner
         AND NOT (privilege_type = 'SELECT' AND has_table_privilege(grantee, ${oid}::oid, 'SELECT'))
       UNION ALL SELECT ${quoteText(`ALTER TABLE ${copy} ENABLE ROW LEVEL SECURITY`)} FROM pg_class
       WHERE oid = ${oid} AND relrowsecurity`,
    );
    for (const { sql } of statements) await session.write(sql as string);
  }

  /** Refuses a target whose rows a copy could not bring back. Gives the kept table's owner, if there is such a table. */
  async #inspect(refuse: Refuse): Promise<{ relation: Relation; owner?: string }> {
    const { session, target } = this.writer;
    const relation = await target.readRelation();
    const { name, quoted } = relation;
    if (relation.kind === 'v') throw refuse(`${name} is a view, which may not show whole rows`, 'Name its table');
    if (relation.isInherited) {
      throw refuse(`other tables inherit from ${name}, and a copy would mix their rows`, 'Name one of them');
    }
    const obstacle = await target.whyNoLedger();
    if (obstacle) throw refuse(obstacle.reason, obstacle.remedy);
    await blame('destination.table', session.query(`TABLE ${quoted} LIMIT 0`));

    const { owner, is_ours, is_trusted } = (await this.#readOwner(relation)) ?? {};
    if (!owner) return { relation };
    const belongs = `${this.table} belongs to ${owner}`;
    const remedy = 'Have an administrator drop it or make this account its owner';
    if (is_ours !== 't') throw refuse(belongs, remedy);
    // Whoever owns it reads the target's rows, and chooses those that a rollback writes.
    if (is_trusted !== 't') throw refuse(`${belongs}, who may not read and replace all of ${name}`, remedy);
    return { relation, owner };
  }

  async #readOwner({ oid }: Relation): Promise<Row | undefined> {
    const may = (privilege: string): string => `has_table_privilege(r.oid, t.oid, '${privilege}')`;
    const [row] = await this.writer.session.query(
      `SELECT r.oid::regrole AS owner, pg_has_role(r.oid, 'USAGE') AS is_ours,
         ${['SELECT', 'INSERT', 'DELETE'].map(may).join(' AND ')} AND (NOT t.relrowsecurity OR rolsuper OR rolbypassrls
           OR pg_has_role(r.oid, t.relowner, 'USAGE')) AS is_trusted
       FROM pg_class kept JOIN pg_roles r ON r.oid = kept.relowner, pg_class t
       WHERE kept.oid = to_regclass(${quoteText(this.#quoted)}) AND t.oid = ${oid}`,
    );
    return row;
  }

  async #exists(): Promise<boolean> {
    return (await this.writer.session.listTables(this.table)).includes(this.table);
  }
}
