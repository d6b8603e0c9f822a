import type { RowChanges } from '../../../job/export-result';
import { type ExportDestination, NO_CHANGES, type TargetTable, writtenNames } from '../../../job/export-steps';
import type { Row } from '../../database';
import { describeValues, OUTSIDE_SLICE, orphanedRows, Rejection } from '../../shared/bad-rows';
import type { StagedClauses, StagedRows } from '../../shared/staged-rows';
import { blame, parenthesise } from '../../shared/statements';
import { POSITION } from '../../shared/work-tables';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { qualify } from '../table-facts';
import { type ForeignKey, readKeysFrom, readKeysTo } from './definition';
import { readPrivileges } from './target';
import { writeExactly } from './writer-session';

/**
 * A condition that is always true. Under MIXED, a statement that mentions UUID() is logged as the rows that it changed.
 * So the log names no staging table, which a replica that filters tables would not have.
 */
export const LOGGED_AS_ROWS = "(TRUE OR UUID() = '')";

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
  const foreignKeys = new DeferredForeignKeys(session, target);
  const remove = async (): Promise<number> =>
    (await blame(where ? 'destination.where' : 'destination.table', session.write(`DELETE FROM ${slice}`))).rows;
  const deleted = mode === 'replace' || where ? await foreignKeys.whileDeleting(remove) : 0;

  // Counted in the target, since the condition may name columns that the server fills in.
  async function checkSlice(inserted: number): Promise<void> {
    const [row] = await session.query(`SELECT COUNT(*) AS n FROM ${slice} LOCK IN SHARE MODE`);
    if (Number(row?.n) !== inserted) throw new Rejection(OUTSIDE_SLICE);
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
  const inserted = await (destination.commitEvery ? insert() : foreignKeys.whileInserting(insertSlice));
  await foreignKeys.check(staged);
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

/**
 * Checks foreign keys once, when all rows are in, where the server's row-by-row checks would be wrong: a parent that is
 * deleted may come back, and a row may come before its parent in the same table. No delete cascades meanwhile.
 */
export class DeferredForeignKeys {
  /** For each key whose check is deferred, the values that had no parent even before. */
  readonly #orphans = new Map<ForeignKey, Set<string>>();

  constructor(
    private readonly session: Session,
    private readonly target: TargetTable,
  ) {}

  async whileDeleting<T>(work: () => Promise<T>): Promise<T> {
    const { session } = this;
    const keys = await readKeysTo(session, this.target.name);
    if (keys.length > 0 || (await readPrivileges(session))(['SELECT']).length === 0) return this.#deferring(keys, work);
    // With grants on single tables, the account may not see a child table. So the delete is first tried with the
    // server's checks on: a RESTRICT key fails it, and the rollback undoes any cascade.
    await session.write('SAVEPOINT decant_trial');
    await work();
    await session.write('ROLLBACK TO SAVEPOINT decant_trial');
    return this.#unchecked(work);
  }

  /** As `whileDeleting`, among several tables. A child that `isReplaced` checks its own keys, and is empty unless in a cycle. */
  async whileEmptying<T>(
    work: () => Promise<T>,
    isReplaced: (key: ForeignKey) => boolean,
    isInCycle: boolean,
  ): Promise<T> {
    const keys = await readKeysTo(this.session, this.target.name);
    const outside = keys.filter((key) => !isReplaced(key));
    await this.#defer(outside);
    return outside.length > 0 || isInCycle || keys.some((key) => key.selfReferring) ? this.#unchecked(work) : work();
  }

  /** In a cycle of tables, a parent may come later too. */
  async whileInserting<T>(work: () => Promise<T>, isInCycle = false): Promise<T> {
    const keys = await readKeysFrom(this.session, this.target.name);
    return this.#deferring(isInCycle || keys.some(({ selfReferring }) => selfReferring) ? keys : [], work);
  }

  async check(staged?: StagedRows): Promise<void> {
    for (const [key, known] of this.#orphans) {
      // A locking read sees the children that others have committed since this transaction began.
      const found = await this.#findOrphans(key, `LIMIT ${known.size + 1} LOCK IN SHARE MODE`);
      const orphan = found.find((row) => !known.has(JSON.stringify(row)));
      if (!orphan) continue;
      const position = staged && (await this.#findStaged(key, staged));
      if (position) throw await staged.blamePosition(position, noParent(key));
      throw orphanedRows({ name: key.name, child: key.child.table, parent: key.parent.table }, describeValues(orphan));
    }
  }

  async #deferring<T>(keys: ForeignKey[], work: () => Promise<T>): Promise<T> {
    if (keys.length === 0) return work();
    await this.#defer(keys);
    return this.#unchecked(work);
  }

  async #defer(keys: ForeignKey[]): Promise<void> {
    for (const key of keys) {
      this.#orphans.set(key, new Set((await this.#findOrphans(key)).map((row) => JSON.stringify(row))));
    }
  }

  async #unchecked<T>(work: () => Promise<T>): Promise<T> {
    await this.session.write('SET foreign_key_checks = 0');
    try {
      return await work();
    } finally {
      await this.session.write('SET foreign_key_checks = 1');
    }
  }

  #findOrphans(key: ForeignKey, tail = ''): Promise<Row[]> {
    const columns = key.pairs.map(([column]) => `c.${quoteName(column)}`);
    return this.session.query(`SELECT DISTINCT ${columns} FROM ${orphansIn(qualify(key.child), key)} ${tail}`);
  }

  async #findStaged(key: ForeignKey, staged: StagedRows): Promise<string | null | undefined> {
    const names = writtenNames(this.target);
    const isOwn = key.child.table === this.target.name && key.pairs.every(([column]) => names.includes(column));
    if (!staged.numbered || !isOwn) return undefined;
    const [row] = await this.session.query(`SELECT MIN(c.${POSITION}) AS p FROM ${orphansIn(staged.table, key)}`);
    return row?.p;
  }
}

export function noParent({ parent, pairs }: ForeignKey): string {
  const columns = pairs.map(([column]) => quoteName(column));
  return `The row has no parent in ${parent.table}, by FOREIGN KEY (${columns}) REFERENCES ${quoteName(parent.table)}`;
}

function orphansIn(child: string, { parent, pairs }: ForeignKey): string {
  const names = pairs.map(([from, to]) => [`c.${quoteName(from)}`, `p.${quoteName(to)}`]);
  return `${child} c LEFT JOIN ${qualify(parent)} p ON ${names.map((pair) => pair.join(' = ')).join(' AND ')}
    WHERE ${names.map(([from, to]) => `${from} IS NOT NULL AND ${to} IS NULL`).join(' AND ')}`;
}
