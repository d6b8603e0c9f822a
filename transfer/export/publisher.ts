import {
  counterInKey,
  describeValues,
  distinctRows,
  otherUniqueKeys,
  partlyCalled,
  repeatedZero,
} from '../../databases/shared/bad-rows';
import type { StagedRows } from '../../databases/shared/staged-rows';
import { DecantError } from '../../job/errors';
import type { RowChanges } from '../../job/export-result';
import type { ExportDestination, LoadPlan, TargetTable } from '../../job/export-steps';
import { NOT_KNOWN } from '../../job/receipts';
import { CALLING, checkHeld } from '../ledger/claim';
import type { Ledger } from '../ledger/ledger';
import { patiently } from './destination';

/** Runs the transactions that change a run's target. */
export class TablePublisher {
  constructor(
    readonly ledger: Ledger,
    readonly plan: LoadPlan,
    readonly staged: StagedRows,
    readonly signal: AbortSignal,
  ) {}

  patiently<T>(work: () => Promise<T>): Promise<T> {
    return patiently(this.ledger.writer, this.signal, work);
  }

  /** Commits `work`, which may be started over. */
  commit<T>(work: () => Promise<T>): Promise<T> {
    const { ledger } = this;
    return this.patiently(() =>
      ledger.session.transaction(work).catch(async (error: unknown) => {
        const isBadLine = error instanceof DecantError && error.code === 'BadValue';
        throw isBadLine && (await ledger.read(CALLING)) ? partlyCalled(ledger.target, error) : error;
      }),
    );
  }

  /** For the work of a `commit`. */
  async apply(staged: StagedRows, count: number): Promise<RowChanges> {
    const { ledger } = this;
    await checkHeld(ledger);
    if (!staged.target.parameters) {
      await guardTarget(staged);
      if (ledger.writer.destination.keepPrevious) await ledger.writer.keptCopy?.keep();
      return applyStaged(staged, count);
    }
    if ((await ledger.add({ [CALLING]: true })) === 0) throw halfCalled(staged.target);
    const changes = await applyStaged(staged, count);
    if (!(await ledger.read(CALLING))) throw rolledBack(staged.target);
    await ledger.remove([CALLING]);
    return changes;
  }
}

/** The rows were checked against the probed definition, and a swap would undo a newer one. */
export async function guardTarget({ writer, target }: Pick<StagedRows, 'writer' | 'target'>): Promise<void> {
  if (await writer.changes.guard(target)) return;
  throw new DecantError('Refused', `The definition of ${target.name} changed during the run. Run the export again.`);
}

/** Does to the target what the mode says, with `count` staged rows. For a transaction, which may use them up. */
export async function applyStaged(staged: StagedRows, count: number): Promise<RowChanges> {
  // A publish in parts has dropped the overridden lines before its first part.
  const overridden = staged.target.match && staged.range.last === undefined ? await dropOverridden(staged) : 0;
  return { ...(await staged.writer.changes.apply(staged, count - overridden)), overridden };
}

/** The last line for a key wins. For a transaction, or else it may commit for every `most` lines that it drops. */
export async function dropOverridden(staged: StagedRows, most?: number): Promise<number> {
  const { changes, destination } = staged.writer;
  if (destination.mode === 'upsert') await refuseLostRows(staged);
  if (staged.numbered) return changes.dropOverridden(staged, most);
  const twice = await changes.findRepeatedKey(staged);
  if (!twice) return 0;
  throw new DecantError(
    'BadValue',
    `More than one line has ${describeValues(twice)}, and a given staging table does not keep their order. Leave out ` +
      '`destination.stagingTable`, and the last line wins.',
    'destination.stagingTable',
  );
}

/** Refuses lines that share the upsert's key and that were meant as rows of their own. */
async function refuseLostRows(staged: StagedRows): Promise<void> {
  const { changes } = staged.writer;
  const counter = counterInKey(staged.target);
  if (counter && (await changes.findRepeatedKey(staged, { zeroIn: counter }))) throw repeatedZero(counter);
  for (const key of otherUniqueKeys(staged.target)) {
    const shared = await changes.findRepeatedKey(staged, { differIn: key.columns });
    if (shared) throw distinctRows(shared, key);
  }
}

export function refuseEmpty(destination: ExportDestination, rows: number): void {
  const refusal = refusalOfEmpty(destination, rows);
  if (refusal) throw refusal;
}

export function refusalOfEmpty({ mode, table, allowEmpty }: ExportDestination, rows: number): DecantError | undefined {
  if (rows > 0 || allowEmpty || (mode !== 'replace' && mode !== 'replace-where')) return undefined;
  return new DecantError(
    'Refused',
    `The input has no rows, so the export would only delete from ${table}. If that is meant, give \`destination.allowEmpty\`.`,
    'destination.allowEmpty',
  );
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
