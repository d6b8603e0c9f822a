import { DecantError } from '../../../../job/errors';
import { NOT_KNOWN } from '../../../../job/receipts';
import { ServerError } from '../../errors';
import type { Session } from '../../session';
import { NO_SUCH_SAVEPOINT, partlyCalled, RejectedRow, tryCall } from '../faults';
import { isLockFailure } from '../transactions';

/** An attempt that is lost while it has leave to commit is not tried again. */
export interface Leave {
  take(): Promise<void>;
  giveBack(): Promise<void>;
}

/** Calls a procedure for an account with no ledger, where only a lost savepoint shows that it has ended the transaction. */
export class DirectCalls {
  /** Whether the first call did. Each call then stands alone. */
  commitsItself = false;
  #isFirst = true;
  #commitsBefore = '';

  constructor(
    private readonly session: Session,
    private readonly procedure: string,
    private readonly leave: Leave,
  ) {}

  async run(from: number, to: number, statementOf: (row: number) => string): Promise<void> {
    const callRows = async (first: number, last: number): Promise<void> => {
      for (let row = first; row < last; row++) await this.#call(row, statementOf(row));
    };
    if (!this.#isFirst) return this.commitsItself ? callRows(from, to) : this.#watch(() => callRows(from, to));

    // Once a later call has ended the transaction, each one after it would otherwise commit by itself.
    await this.session.write('SET autocommit = 0');
    this.#commitsBefore = await this.#countCommits();
    await this.leave.take();
    await this.#watch(() => callRows(from, from + 1));
    this.#isFirst = false;
    await this.run(from + 1, to, statementOf);
  }

  /** What to report of a failure, now that a rollback may not undo the calls. */
  explain(error: unknown): unknown {
    return this.commitsItself ? partlyCalled(this.procedure, error) : error;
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
    } else if (this.#isFirst) await this.leave.giveBack();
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
