import { DecantError } from '../../../../job/errors';
import type { RowChanges } from '../../../../job/export-result';
import type { ExportDestination, TargetTable } from '../../../../job/export-steps';
import { NOT_KNOWN } from '../../../../job/receipts';
import type { Session } from '../../session';
import { partlyCalled } from '../faults';
import { checkHeld } from '../ledger/claim';
import type { Ledger } from '../ledger/ledger';
import { CALLING } from '../ledger/outcome';
import { findTies } from '../target/method';
import { readTable } from '../target/table';
import { inTransaction, type LockWait, patiently } from '../transactions';
import { applyStaged } from './apply-staged';
import type { StagedRows } from './staged-rows';

/** Runs the transactions that change a run's target. */
export class TablePublisher {
  constructor(
    readonly ledger: Ledger,
    readonly destination: ExportDestination,
    private readonly signal: AbortSignal,
    private readonly wait: LockWait,
    /** Returns once the database can take another part. */
    readonly backOff: () => Promise<void>,
  ) {}

  patiently<T>(work: () => Promise<T>): Promise<T> {
    return patiently(this.ledger.session, this.signal, this.wait, work);
  }

  /** Commits `work`, which may be started over. */
  async commit<T>(work: () => Promise<T>): Promise<T> {
    const { ledger } = this;
    // Once a procedure has ended the transaction, each later call would otherwise commit by itself.
    if (this.destination.mode === 'call') await ledger.session.write('SET autocommit = 0');
    return this.patiently(() =>
      inTransaction(ledger.session, work).catch(async (error: unknown) => {
        const isBadLine = error instanceof DecantError && error.code === 'BadValue';
        throw isBadLine && (await ledger.read(CALLING)) ? partlyCalled(ledger.target, error) : error;
      }),
    );
  }

  /** For the work of a `commit`. */
  async apply(staged: StagedRows, count: number): Promise<RowChanges> {
    const { ledger, destination } = this;
    await checkHeld(ledger);
    if (destination.mode !== 'call') {
      await checkUnchanged(ledger.session, staged.target);
      return applyStaged(staged, destination, count);
    }
    if ((await ledger.add({ [CALLING]: true })) === 0) throw halfCalled(staged.target);
    const changes = await applyStaged(staged, destination, count);
    if (!(await ledger.read(CALLING))) throw rolledBack(staged.target);
    await ledger.remove([CALLING]);
    return changes;
  }
}

/** The rows were checked against the probed definition, and a swap would undo a newer one. */
export async function checkUnchanged(session: Session, { name, digest, method }: TargetTable): Promise<void> {
  const table = await readTable(session, name, 'destination.table');
  if (table.digest === digest && !(method === 'swap' && (await findTies(session, table)))) return;
  throw new DecantError('Refused', `The definition of ${name} changed during the run. Run the export again.`);
}

function halfCalled({ name }: TargetTable): DecantError {
  return new DecantError(
    'OutcomeUnknown',
    `The calls were interrupted, and ${name} commits by itself, so some have taken effect. They are not repeated. ` +
      `${NOT_KNOWN}: check what the procedure wrote before running the export again.`,
  );
}

function rolledBack({ name }: TargetTable): DecantError {
  return new DecantError(
    'Refused',
    `${name} rolled the export's transaction back without raising an error, which undid the calls before it. Have ` +
      'its handler RESIGNAL, and run again.',
  );
}
