import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError } from '../../../job/errors';
import type { RowChanges } from '../../../job/export-result';
import { NO_CHANGES, type TargetTable, writtenColumns } from '../../../job/export-steps';
import type { Row } from '../../database';
import { Rejection } from '../../shared/bad-rows';
import type { StagedRows } from '../../shared/staged-rows';
import { unlessRefused } from '../../shared/statements';
import { POSITION } from '../../shared/work-tables';
import type { CommitPermit, DirectExport, DirectInput, ParentKey, TargetChanges, Trial } from '../../table-writer';
import { hasState, LOCK_NOT_AVAILABLE } from '../errors';
import { quoteName } from '../sql';
import { applyInOrder, asChunk, refuseByKey } from './blame';
import { callForEach } from './calls';
import { checkAhead } from './constraints';
import { readKeysFromTarget, refersTo } from './foreign-keys';
import { definitionChanged, type Relation } from './relation';
import { replaceRows } from './replace';
import { RowWriter } from './row-writer';
import { planSequences } from './sequences';
import type { PostgresStaging } from './staging';
import type { PostgresTarget } from './target';
import { type PostgresWriterSession, SHORT_LOCK_WAIT } from './writer-session';

/** No ledger names a frozen attempt's connection for another to end, so the server is told to. */
const IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '60s'";
const LONG_LOCK_WAIT = "SET LOCAL lock_timeout = '60s'";
/** Between a direct export's tries for a table's lock, behind each of which other writers queue. */
const LOCK_GAPS_MS = [1000, 2000, 4000, 8000, 16_000];

export class PostgresChanges implements TargetChanges {
  /** As `guard` found it, for the `apply` that follows. */
  #guarded?: Relation;
  /** Set in a direct export. */
  #direct?: { signal: AbortSignal; announceLockWait(): Promise<void> };

  constructor(
    private readonly session: PostgresWriterSession,
    private readonly facts: PostgresTarget,
    private readonly staging: PostgresStaging,
  ) {}

  /** Two replaces at once would each miss the other's rows. EXCLUSIVE also keeps new children away, but no reader. */
  async guard(target: TargetTable): Promise<boolean> {
    const { server } = this.session;
    if (this.facts.replaces) await this.#lock('EXCLUSIVE');
    // An account with grants on single columns may not lock the table, and its first statement does.
    else await unlessRefused(server.atomically(() => this.#lock('ROW EXCLUSIVE')));
    this.#guarded = await this.facts.readRelation();
    await this.facts.refuseHiddenRows(this.#guarded);
    return (await this.facts.digestOf(this.#guarded)) === target.digest;
  }

  async findRepeatedKey(
    staged: StagedRows,
    only: { zeroIn?: string; differIn?: string[] } = {},
  ): Promise<Row | undefined> {
    const key = staged.target.match?.columns ?? [];
    const tests = ['count(*) > 1'];
    if (only.zeroIn) tests.push(`${quoteName(only.zeroIn)} = '0'`);
    if (only.differIn) {
      tests.push(
        `count(DISTINCT (${only.differIn.map(quoteName)})) FILTER (WHERE ${staged.areSet(only.differIn)}) > 1`,
      );
    }
    const names = key.map(quoteName);
    const [row] = await this.session.query(
      `SELECT ${names} FROM ${staged.table} s WHERE ${staged.areSet(key)} GROUP BY ${names}
       HAVING ${tests.join(' AND ')} LIMIT 1`,
    );
    return row;
  }

  async dropOverridden(staged: StagedRows): Promise<number> {
    const { table, target, writer } = staged;
    const key = target.match?.columns ?? [];
    const names = key.map(quoteName);
    await this.#analyse(staged);
    return this.session.write(
      `DELETE FROM ${table} s
       USING (SELECT ${names}, max(${POSITION}) AS ${POSITION} FROM ${table} GROUP BY ${names} HAVING count(*) > 1) t
       WHERE ${writer.sql.sameKey(target, key)} AND s.${POSITION} < t.${POSITION}`,
    );
  }

  async apply(staged: StagedRows, count: number): Promise<RowChanges> {
    const { session } = this;
    let changes = NO_CHANGES;
    let advanceSequences: (() => Promise<void>) | undefined;
    if (staged.target.parameters) await callForEach(session.server, await this.facts.readRoutine(), staged);
    else {
      const begun = await this.begin(staged, count);
      advanceSequences = begun.advanceSequences;
      changes = await this.change(begun.writer);
    }
    // At the commit, no line could be named.
    const fault = await session.findFault(() => session.write('SET CONSTRAINTS ALL IMMEDIATE'));
    if (fault) await refuseByKey(session, staged, fault);
    await advanceSequences?.();
    return changes;
  }

  /** What comes before `change`. Call `advanceSequences` once nothing else can fail. */
  async begin(staged: StagedRows, count: number): Promise<{ writer: RowWriter; advanceSequences(): Promise<void> }> {
    const { session } = this;
    if (!this.#guarded && !(await this.guard(staged.target))) throw definitionChanged(staged.target.name);
    const relation = this.#guarded as Relation;
    this.#guarded = undefined;
    const unnumbered = await this.#findUnnumbered(staged);
    const advanceSequences = await planSequences(session.server, relation, staged, this.#numbersOf(staged.target));
    // The ids that the server draws must not meet the input's own.
    if (unnumbered !== undefined) await advanceSequences();
    return { writer: new RowWriter(session, relation, staged, count, unnumbered), advanceSequences };
  }

  async checkConstraints(staged: StagedRows, trial: Trial): Promise<void> {
    const { session, facts } = this;
    const { mode } = facts.destination;
    if (mode === 'call') return;
    const relation = await facts.readRelation();
    const events = ({ insert: ['INSERT'], update: ['UPDATE'] } as const)[mode as 'insert'] ?? ['INSERT', 'UPDATE'];
    // A trigger or a rule may put a row right.
    if (relation.kind === 'v' || (await facts.hasBeforeTriggers(...events))) return;
    await session.write(`ANALYZE ${staged.table}`);
    const count = await staged.countWhere('TRUE');
    const writer = new RowWriter(session, relation, staged, count, await this.#findUnnumbered(staged));
    await trial.patiently(() =>
      session.transaction(() => checkAhead(writer, staged.writer.sql.quoteTable(trial.table))),
    );
  }

  async readParents(): Promise<ParentKey[]> {
    const keys = await readKeysFromTarget(this.session.server, await this.facts.readRelation());
    return keys
      .filter(({ isReadable, isSelfReferring }) => isReadable && !isSelfReferring)
      .map((key) => ({
        columns: key.from,
        parent: key.parent,
        hasParent: `EXISTS (SELECT FROM ${key.parent} p WHERE ${refersTo(key, 's', 'p')})`,
      }));
  }

  directly<T>(
    target: TargetTable,
    _permit: CommitPermit,
    signal: AbortSignal,
    work: (direct: DirectExport) => Promise<T>,
    announceLockWait: () => Promise<void>,
  ): Promise<T> {
    this.#direct = { signal, announceLockWait };
    const apply = async (input: DirectInput): Promise<RowChanges> =>
      input.applyThrough(await this.staging.createTemporary(target));
    return this.session.transaction(async () => {
      await this.session.write(IDLE_LIMIT);
      return work({ apply });
    });
  }

  async change(writer: RowWriter): Promise<RowChanges> {
    const { relation, target, count } = writer;
    if (this.facts.replaces) return { ...NO_CHANGES, deleted: await replaceRows(writer), inserted: count };
    // Such rows are found by counting the table's.
    if (relation.reroutes) await this.#lock('SHARE ROW EXCLUSIVE');
    if (!target.match) return { ...NO_CHANGES, inserted: await writer.insert() };

    const key = target.match.columns;
    await writer.refuseNewIdentities(key);
    const isUnique = target.uniqueKeys.some(({ columns }) => columns.every((name) => key.includes(name)));
    const quick = isUnique && !relation.reroutes ? await this.#tryByUniqueKey(writer, key) : undefined;
    if (quick) return quick;
    const isUpsert = this.facts.destination.mode === 'upsert';
    // Another session could otherwise add a row with one of the keys, between the update and the insert.
    if (isUpsert) await this.#lock('SHARE ROW EXCLUSIVE');
    const isNew = `NOT ${writer.staged.inTarget(key)}`;
    // Counted first, since the line of a row that the update takes out of a view would look new afterwards.
    const unmatched = await writer.staged.countWhere(isNew);
    const updated = await updateMatches(writer, key);
    if (!isUpsert) return { ...NO_CHANGES, updated, unmatched };
    if (!writer.isPlain && (await writer.staged.countWhere(isNew)) !== unmatched) throw movedRows(relation.name);
    return { ...NO_CHANGES, updated, inserted: await writer.insert(isNew) };
  }

  /** Needs no lock on the table: if each line has changed one row, nobody has come between. Otherwise it is undone. */
  async #tryByUniqueKey(writer: RowWriter, key: string[]): Promise<RowChanges | undefined> {
    const { staged, count } = writer;
    const changes = { ...NO_CHANGES };
    const fault = await this.session.findFault(async () => {
      const all = asChunk(staged, count);
      const isNew = `NOT ${staged.inTarget(key)}`;
      changes.updated = await writer.updateChunk(all, key);
      // An index with a collation of its own may let a text match two rows, which would make up for a new line.
      const hasText = staged.target.columns.some(({ name, kind }) => kind === 'text' && key.includes(name));
      if (changes.updated === count && !hasText) return;
      if (this.facts.destination.mode === 'upsert') changes.inserted = await writer.insertChunk(all, isNew);
      else changes.unmatched = await staged.countWhere(isNew);
      if (changes.updated + changes.inserted + changes.unmatched !== count)
        throw new Rejection('A line changed no row');
    });
    return fault ? undefined : changes;
  }

  async #findUnnumbered(staged: StagedRows): Promise<string | undefined> {
    const counter = writtenColumns(staged.target).find(({ name }) => name === staged.target.counter)?.name;
    if (counter === undefined || this.facts.destination.mode === 'update') return undefined;
    return (await staged.countWhere(`s.${quoteName(counter)} IS NULL`)) > 0 ? counter : undefined;
  }

  /** The columns that may get numbers which they do not hold yet. */
  #numbersOf(target: TargetTable): string[] {
    const unchanged = this.facts.destination.mode === 'update' ? target.match?.columns : [];
    return writtenColumns(target)
      .filter(({ name, kind }) => (kind === 'integer' || kind === 'decimal') && !unchanged?.includes(name))
      .map(({ name }) => name);
  }

  /** The planner knows nothing of a table that has just been filled. */
  async #analyse({ table, target }: StagedRows): Promise<void> {
    await this.session.write(`ANALYZE ${table} (${[...(target.match?.columns ?? []).map(quoteName), POSITION]})`);
  }

  /** With a ledger, the engine tries again. A direct export would have to load its rows again, so it waits here. */
  async #lock(mode: string): Promise<void> {
    const { server } = this.session;
    const statement = `LOCK TABLE ${this.facts.quoted} IN ${mode} MODE`;
    for (const gapMs of this.#direct ? LOCK_GAPS_MS : []) {
      try {
        await server.atomically(() => server.write(`${SHORT_LOCK_WAIT} ${statement}; ${LONG_LOCK_WAIT}`));
        return;
      } catch (error) {
        if (!hasState(error, LOCK_NOT_AVAILABLE)) throw error;
      }
      if (gapMs === LOCK_GAPS_MS[0]) await this.#direct?.announceLockWait();
      await sleep(gapMs, undefined, { signal: this.#direct?.signal });
    }
    await server.write(`${this.#direct ? SHORT_LOCK_WAIT : ''} ${statement}`);
  }
}

function movedRows(table: string): DecantError {
  const message = `The updates change which keys ${table} has, through a view's condition, a trigger or a rule, so the upsert would repeat or miss rows. Export to the view's table, or export the updates and the new rows separately.`;
  return new DecantError('Refused', message, 'destination.table');
}

/** Returns how many rows the lines matched. */
async function updateMatches(writer: RowWriter, key: string[]): Promise<number> {
  const { session, relation, staged, count } = writer;
  const matches = `${relation.quoted} t, ${staged.table} s WHERE ${staged.condition} AND ${writer.sameKey(key)}`;
  const matched = writer.isPlain ? 0 : await writer.countFrom(matches);
  let updated = 0;
  await applyInOrder(session, staged, count, async (chunk) => {
    updated += await writer.updateChunk(chunk, key);
  });
  if (updated < matched) await writer.refuseSkippedUpdates(key);
  return Math.max(updated, matched);
}
