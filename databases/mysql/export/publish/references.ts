import { DecantError } from '../../../../job/errors';
import { type TargetTable, writtenNames } from '../../../../job/export-steps';
import { describeValues } from '../../../bad-rows';
import type { Row } from '../../../database';
import type { StagedRows } from '../../../staged-rows';
import { POSITION } from '../../../work-tables';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { qualify } from '../../table-facts';
import { type ForeignKey, readKeysFrom, readKeysTo } from '../target/foreign-keys';
import { readPrivileges } from '../target/privileges';

/**
 * Checks foreign keys once, when all rows are in, where the server's row-by-row checks would be wrong: a parent that is
 * deleted may come back, and a row may come before its parent in the same table. No delete cascades meanwhile.
 */
export class References {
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

  async whileInserting<T>(work: () => Promise<T>): Promise<T> {
    const keys = await readKeysFrom(this.session, this.target.name);
    return this.#deferring(keys.some(({ selfReferring }) => selfReferring) ? keys : [], work);
  }

  async check(staged?: StagedRows): Promise<void> {
    for (const [key, known] of this.#orphans) {
      // A locking read sees the children that others have committed since this transaction began.
      const found = await this.#findOrphans(key, `LIMIT ${known.size + 1} LOCK IN SHARE MODE`);
      const orphan = found.find((row) => !known.has(JSON.stringify(row)));
      if (!orphan) continue;
      const position = staged && (await this.#findStaged(key, staged));
      if (position) throw await staged.blamePosition(position, noParent(key));
      throw new DecantError(
        'BadValue',
        `Rows of ${key.child.table} with ${describeValues(orphan)} would have no parent in ${key.parent.table} ` +
          `(foreign key ${key.name}), and an export never lets a delete cascade. Add the parent to the input, or ` +
          'remove those rows first.',
      );
    }
  }

  async #deferring<T>(keys: ForeignKey[], work: () => Promise<T>): Promise<T> {
    if (keys.length === 0) return work();
    for (const key of keys) {
      this.#orphans.set(key, new Set((await this.#findOrphans(key)).map((row) => JSON.stringify(row))));
    }
    return this.#unchecked(work);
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
