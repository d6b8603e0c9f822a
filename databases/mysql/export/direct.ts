// An export with no staging table and no ledger: each batch goes straight to the target, in one transaction.
import { DecantError } from '../../../job/errors';
import { type ExportDestination, NO_CHANGES, type TargetTable } from '../../../job/export-steps';
import { NOT_KNOWN, ROLLED_BACK } from '../../../job/receipts';
import { partlyCalled, RejectedRow } from '../../bad-rows';
import type { CommitPermit, DirectExport } from '../../table-writer';
import { ServerError, saysReadOnly } from '../errors';
import type { Session } from '../session';
import { NO_SUCH_SAVEPOINT, tryCall } from './faults';
import { createCaller, createInserter, createRowWriter } from './load/writers';
import { addRows } from './publish/add-rows';
import { inTransaction, isLockFailure } from './writer-session';

/** No ledger names a frozen attempt's connection for another to end, so the server is told to drop it. */
const IDLE_SECONDS = 60;

export async function writeDirectly<T>(
  session: Session,
  destination: ExportDestination,
  target: TargetTable,
  permit: CommitPermit,
  signal: AbortSignal,
  work: (direct: DirectExport) => Promise<T>,
): Promise<T> {
  const calls = new DirectCalls(session, target.name, permit);
  const direct: DirectExport = {
    async apply({ load }) {
      if (!target.parameters && !target.match) {
        return addRows(session, destination, target, async (check) =>
          load(await createInserter(session, target), check),
        );
      }
      const changes = { ...NO_CHANGES };
      const loader = target.parameters
        ? await createCaller(session, target, (...rows) => calls.run(...rows))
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
  await session
    .refuseReadOnly()
    .catch((error: unknown) => (error instanceof ServerError ? Promise.reject(error) : undefined));
  return result;
}

/** Calls a procedure. With no ledger, only a lost savepoint shows that the procedure has ended the transaction. */
class DirectCalls {
  /** Whether the first call did. Each call then stands alone. */
  commitsItself = false;
  #isFirst = true;
  #commitsBefore = '';

  constructor(
    private readonly session: Session,
    private readonly procedure: string,
    private readonly permit: CommitPermit,
  ) {}

  async run(from: number, to: number, statementOf: (row: number) => string): Promise<void> {
    const callRows = async (first: number, last: number): Promise<void> => {
      for (let row = first; row < last; row++) await this.#call(row, statementOf(row));
    };
    if (!this.#isFirst) return this.commitsItself ? callRows(from, to) : this.#watch(() => callRows(from, to));

    // Once a later call has ended the transaction, each one after it would otherwise commit by itself.
    await this.session.write('SET autocommit = 0');
    this.#commitsBefore = await this.#countCommits();
    await this.permit.take();
    await this.#watch(() => callRows(from, from + 1));
    this.#isFirst = false;
    await this.run(from + 1, to, statementOf);
  }

  async #watch(calls: () => Promise<void>): Promise<void> {
    await this.session.write('SAVEPOINT decant_calls');
    const failure = await calls().catch((error: unknown) =>
      error instanceof RejectedRow || error instanceof ServerError ? error : Promise.reject(error),
    );
    const hasEnded = !(await this.#isTransactionOpen()) && !(await this.#endedByServer(failure));
    const isRetried = failure instanceof ServerError && failure.retryable;
    if (hasEnded && (isRetried || !this.#isFirst)) throw this.#endedPartway(failure?.message);
    if (hasEnded && !failure) {
      this.commitsItself = true;
      await this.session.write('SET autocommit = 1');
    } else if (this.#isFirst) await this.permit.giveBack();
    if (failure) throw failure;
  }

  /** A deadlock takes the savepoint with it too. */
  async #endedByServer(failure: unknown): Promise<boolean> {
    return isLockFailure(failure) && (await this.#countCommits()) === this.#commitsBefore;
  }

  async #countCommits(): Promise<string> {
    return JSON.stringify(
      await this.session.query("SHOW SESSION STATUS WHERE Variable_name IN ('Com_begin', 'Com_commit')"),
    );
  }

  async #isTransactionOpen(): Promise<boolean> {
    try {
      await this.session.write('RELEASE SAVEPOINT decant_calls');
      return true;
    } catch (error) {
      if (error instanceof ServerError && error.errno === NO_SUCH_SAVEPOINT) return false;
      throw error;
    }
  }

  async #call(row: number, sql: string): Promise<void> {
    const reason = await tryCall(this.session, sql);
    if (reason !== undefined) throw new RejectedRow(row, reason);
  }

  #endedPartway(reason?: string): DecantError {
    return new DecantError(
      'OutcomeUnknown',
      `${this.procedure} ended the export's transaction partway${reason ? ` and failed (${reason})` : ''}, which either ` +
        `kept or undid the calls before. ${NOT_KNOWN}: check what it wrote, and take out its COMMIT or ROLLBACK.`,
    );
  }
}
