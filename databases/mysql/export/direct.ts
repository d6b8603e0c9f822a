// An export with no staging table and no ledger: each batch goes straight to the target, in one transaction.
import { createHash } from 'node:crypto';
import { DecantError } from '../../../job/errors';
import type { RowChanges } from '../../../job/export-result';
import {
  type ExportDestination,
  type Key,
  NO_CHANGES,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
} from '../../../job/export-steps';
import { NOT_KNOWN, ROLLED_BACK } from '../../../job/receipts';
import {
  counterInKey,
  distinctRows,
  otherUniqueKeys,
  partlyCalled,
  RejectedRow,
  repeatedZero,
} from '../../shared/bad-rows';
import type { CommitPermit, DirectExport, Loader } from '../../table-writer';
import { ServerError, saysReadOnly, unlessErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { addRows } from './add-rows';
import { createInserter, roomAfter, valuesLoader, valuesOf } from './loader';
import { inTransaction, isLockFailure, NO_SUCH_SAVEPOINT, tryCall, writeExactly } from './writer-session';

/** No ledger names a frozen attempt's connection for another to end, so the server is told to drop it. */
const IDLE_SECONDS = 60;

const DIGEST_BYTES = 12;

export async function writeDirectly<T>(
  session: Session,
  destination: ExportDestination,
  target: TargetTable,
  permit: CommitPermit,
  signal: AbortSignal,
  work: (direct: DirectExport) => Promise<T>,
): Promise<T> {
  const calls = new DirectCalls(session, target, permit);
  const direct: DirectExport = {
    async apply({ load }) {
      if (!target.parameters && !target.match) {
        return addRows(session, destination, target, async (check) =>
          load(await createInserter(session, target), check),
        );
      }
      const changes = { ...NO_CHANGES };
      const loader = target.parameters
        ? await calls.createLoader()
        : await createRowWriter(session, target, destination.mode === 'upsert', changes);
      await load(loader);
      return changes;
    },
    get commitsItself() {
      return calls.commitsItself;
    },
  };

  await session.write(`SET wait_timeout = ${IDLE_SECONDS}`);
  const result = await inTransaction(session, () => work(direct)).catch((error: unknown) => {
    if (calls.commitsItself) throw signal.aborted ? error : partlyCalled(target.name, error);
    const isDemoted = error instanceof ServerError && saysReadOnly(error);
    throw isDemoted ? new DecantError('Unavailable', `${error.message} ${ROLLED_BACK}.`) : error;
  });
  // A commit just after a demotion never reaches the new primary, and no later step would notice.
  await session.refuseReadOnly().catch((error: unknown) => {
    if (error instanceof ServerError) throw error;
  });
  return result;
}

/** Updates row by row. It adds what it does to `changes`. */
async function createRowWriter(
  session: Session,
  target: TargetTable,
  upsert: boolean,
  changes: RowChanges,
): Promise<Loader> {
  const columns = writtenColumns(target);
  const names = columns.map(({ name }) => name);
  const table = quoteName(target.name);
  const key = target.match?.columns ?? [];
  const others = names.filter((name) => !key.includes(name));
  const insert = `INSERT INTO ${table} (${names.map(quoteName)}) VALUES `;
  // Less its values, an UPDATE is no longer than two INSERTs.
  const room = roomAfter(insert + insert, await session.readVariables('max_allowed_packet'));
  const seen = new SeenKeys(session, target, upsert);

  async function writeRow(row: string): Promise<void> {
    const values = splitValues(row, columns);
    const equals = (name: string): string => `${quoteName(name)} = ${values.get(name)}`;
    const assignments = others.length > 0 ? others.map(equals) : key.map((it) => `${quoteName(it)} = ${quoteName(it)}`);
    const where = key.map(equals).join(' AND ');
    const matched = await writeExactly(session, `UPDATE ${table} SET ${assignments} WHERE ${where}`);
    const inserted = matched === 0 && upsert ? await writeExactly(session, `${insert}(${[...values.values()]})`, 1) : 0;
    if (await seen.isRepeat(values)) changes.overridden = (changes.overridden ?? 0) + 1;
    else if (matched > 0) changes.updated += matched;
    else if (upsert) changes.inserted += inserted;
    else changes.unmatched++;
  }

  return valuesLoader(session, target, (batch, from, to) =>
    seen.attempt(async () => {
      for (let row = from; row < to; row++) await writeRow(valuesOf(batch, row, row + 1, room));
    }),
  );
}

/** The literals of one row of a VALUES list, by the names of their columns. */
function splitValues(row: string, columns: TargetColumn[]): Map<string, string> {
  const literals = row.slice(1, -1).match(/X?(?:'[^']*')+|[^,]+/g) ?? [];
  return new Map(columns.map((column, index) => [column.name, literals[index] as string]));
}

/** Calls a procedure. With no ledger, only a lost savepoint shows that the procedure has ended the transaction. */
class DirectCalls {
  /** Whether the first call ended it. Each call is then a transaction of its own. */
  commitsItself = false;
  #isFirst = true;
  #commitsBefore = '';

  constructor(
    private readonly session: Session,
    private readonly target: TargetTable,
    private readonly permit: CommitPermit,
  ) {}

  async createLoader(): Promise<Loader> {
    const { session, target } = this;
    const head = `CALL ${quoteName(target.name)}`;
    const room = roomAfter(head, await session.readVariables('max_allowed_packet'));
    return valuesLoader(session, target, (batch, from, to) =>
      this.#run(from, to, (row) => {
        const values = splitValues(valuesOf(batch, row, row + 1, room), target.columns);
        return `${head}(${target.parameters?.map((name) => values.get(name))})`;
      }),
    );
  }

  async #run(from: number, to: number, statementOf: (row: number) => string): Promise<void> {
    const callRows = async (first: number, last: number): Promise<void> => {
      for (let row = first; row < last; row++) {
        const reason = await tryCall(this.session, statementOf(row));
        if (reason !== undefined) throw new RejectedRow(row, reason);
      }
    };
    if (!this.#isFirst) return this.commitsItself ? callRows(from, to) : this.#watch(() => callRows(from, to));

    // Once a later call has ended the transaction, each one after it would otherwise commit by itself.
    await this.session.write('SET autocommit = 0');
    this.#commitsBefore = await this.#countCommits();
    await this.permit.take();
    await this.#watch(() => callRows(from, from + 1));
    this.#isFirst = false;
    await this.#run(from + 1, to, statementOf);
  }

  async #watch(calls: () => Promise<void>): Promise<void> {
    await this.session.write('SAVEPOINT decant_calls');
    const failure = await calls().catch((error: unknown) =>
      error instanceof RejectedRow || error instanceof ServerError ? error : Promise.reject(error),
    );
    const released = await unlessErrno([NO_SUCH_SAVEPOINT], this.session.write('RELEASE SAVEPOINT decant_calls'));
    const hasEnded = !released && !(await this.#endedByServer(failure));
    const isRetried = failure instanceof ServerError && failure.retryable;
    if (hasEnded && (isRetried || !this.#isFirst)) throw this.#endedPartway(failure?.message);
    if (hasEnded && !failure) {
      this.commitsItself = true;
      await this.session.write('SET autocommit = 1');
    } else if (this.#isFirst) await this.permit.giveBack();
    if (failure) throw failure;
  }

  /** The rollback after a deadlock also removes the savepoint. */
  async #endedByServer(failure: unknown): Promise<boolean> {
    return isLockFailure(failure) && (await this.#countCommits()) === this.#commitsBefore;
  }

  async #countCommits(): Promise<string> {
    const sql = "SHOW SESSION STATUS WHERE Variable_name IN ('Com_begin', 'Com_commit')";
    return JSON.stringify(await this.session.query(sql));
  }

  #endedPartway(reason?: string): DecantError {
    return new DecantError(
      'OutcomeUnknown',
      `${this.target.name} ended the export's transaction partway${reason ? ` and failed (${reason})` : ''}, which either ` +
        `kept or undid the calls before. ${NOT_KNOWN}: check what it wrote, and take out its COMMIT or ROLLBACK.`,
    );
  }
}

/** The keys of the lines so far, as digests, for an account that has no staging table in which to compare them. */
class SeenKeys {
  /** By a digest's first byte, since one Map takes no more than 2^24 entries. */
  readonly #kept = Array.from({ length: 256 }, () => new Map<string, string>());
  readonly #pending = new Map<string, string>();
  readonly #key: string[];
  readonly #otherKeys: Key[];
  readonly #counter: string | undefined;
  /** Whether the server may take two spellings for one key, such as `a` and `A`, or `1.5` and `1.50`. */
  readonly #isLoose: boolean;

  constructor(
    private readonly session: Session,
    private readonly target: TargetTable,
    upsert: boolean,
  ) {
    this.#key = target.match?.columns ?? [];
    this.#otherKeys = upsert ? otherUniqueKeys(target) : [];
    this.#counter = upsert ? counterInKey(target) : undefined;
    this.#isLoose = target.columns.some(
      ({ name, kind }) => this.#key.includes(name) && (kind === 'text' || kind === 'decimal'),
    );
  }

  /** Forgets the lines that `work` notes if it fails, since they are then rolled back and tried again. */
  async attempt(work: () => Promise<void>): Promise<void> {
    this.#pending.clear();
    await work();
    for (const [id, value] of this.#pending) this.#shardOf(id).set(id, value);
  }

  /** Notes a line that has been written, by its literals, and says whether an earlier one had its key. */
  async isRepeat(values: Map<string, string>): Promise<boolean> {
    const literalsOf = (names: string[]): string[] => names.map((name) => values.get(name) as string);
    const literals = literalsOf(this.#key);
    if (literals.includes('NULL')) return false;
    const key = (this.#isLoose && (await this.#storedKey(literals))) || literals;

    for (const other of this.#otherKeys) {
      const own = literalsOf(other.columns);
      const earlier = own.includes('NULL') ? undefined : this.#note([key, other.name], digestOf(own));
      if (earlier === undefined || earlier === digestOf(own)) continue;
      const shared = this.#key.map((name, index) => [name, literals[index]?.replace(/^'|'$/g, '')]);
      throw distinctRows(Object.fromEntries(shared), other);
    }
    const isRepeat = this.#note([key], '') !== undefined;
    if (isRepeat && this.#counter && values.get(this.#counter) === '0') throw repeatedZero(this.#counter);
    return isRepeat;
  }

  /** The key as the table spells it, if a row has it. */
  async #storedKey(literals: string[]): Promise<unknown> {
    const names = this.#key.map(quoteName);
    const [row] = await this.session.query(
      `SELECT MIN(CONCAT_WS(',', ${names.map((name) => `HEX(CAST(${name} AS BINARY))`)})) AS spelling
       FROM ${quoteName(this.target.name)} WHERE ${names.map((name, index) => `${name} = ${literals[index]}`).join(' AND ')}`,
    );
    return row?.spelling;
  }

  /** Notes a value for `subject`, and returns the one that it had before. */
  #note(subject: unknown[], value: string): string | undefined {
    const id = digestOf(subject);
    const earlier = this.#pending.get(id) ?? this.#shardOf(id).get(id);
    this.#pending.set(id, value);
    return earlier;
  }

  #shardOf(id: string): Map<string, string> {
    return this.#kept[id.charCodeAt(0)] as Map<string, string>;
  }
}

function digestOf(subject: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(subject)).digest().toString('latin1', 0, DIGEST_BYTES);
}
