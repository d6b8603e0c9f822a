// What earlier tries of an export have published. A receipt says that a run has published and that no command has
// reported it yet. A script that repeats a command because it was killed then does not load the rows twice.
import { StagedRows } from '../../databases/shared/staged-rows';
import { sha256Prefix } from '../../databases/shared/work-tables';
import type { TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportResult, RowChanges } from '../../job/export-result';
import { type ExportRun, NO_CHANGES, type PlannedRun, type PublishedRows, writtenNames } from '../../job/export-steps';
import { describeUnreported, NOT_KNOWN, RETRY_WINDOW_MS, type Receipt } from '../../job/receipts';
import { checkHeld, OUTCOME, type Outcome, RECEIPT } from './claim';
import type { Ledger } from './ledger';

const UNFINISHED = { namespace: '', workflowId: 'unfinished', runId: '' };

/** A receipt outlasts the run that wrote it, so it is filed as if it were a run of its own. */
function rowsOf(ledger: Ledger, key: string): Ledger {
  return ledger.of({ namespace: '', workflowId: RECEIPT, runId: key });
}

export async function readReceipt(ledger: Ledger, key: string): Promise<Receipt | undefined> {
  return (await ledger.exists()) ? rowsOf(ledger, key).read(RECEIPT) : undefined;
}

export function removeReceipt(ledger: Ledger, key: string): Promise<void> {
  return rowsOf(ledger, key).remove([RECEIPT]);
}

/** In place of any earlier one. For a transaction that has locked the claim. */
export async function leaveReceipt(ledger: Ledger, { owner, receiptKey, result }: PlannedRun): Promise<void> {
  if (receiptKey === undefined || !result) return;
  await removeReceipt(ledger, receiptKey);
  await rowsOf(ledger, receiptKey).add({ [RECEIPT]: { owner, time: Date.now(), result } });
}

/** One of the tables that a commit changes. */
interface Publishing {
  ledger: Ledger;
  run: PlannedRun;
}

/** The step before a commit. If an earlier run published these very rows, gives its results. Otherwise leaves receipts. */
export async function exchangeReceipts(tables: Publishing[]): Promise<PublishedRows[] | undefined> {
  const {
    ledger: first,
    run: { receiptKey, result },
  } = tables[0] as Publishing;
  if (receiptKey === undefined || !result) return undefined;
  const found = [];
  for (const { ledger, run } of tables) {
    const receipt = await readReceipt(ledger, receiptKey);
    const published = receipt && (await ledger.of(receipt.owner).read<Outcome>(OUTCOME))?.published;
    const verdict = receipt && published ? await compareWithEarlier(ledger.writer, run, receipt) : 'load';
    found.push({ receipt, published, verdict, table: ledger.target, rows: run.result?.rows });
  }
  if (found.every(({ verdict }) => verdict === 'loaded')) {
    return found.map(({ receipt, published }) => {
      const warnings = [`${describeUnreported(receipt as Receipt)}. They were not loaded again.`];
      const { badRowsFile } = (receipt as Receipt).result as Partial<ExportResult>;
      return { ...(published as PublishedRows), warnings, earlier: true, badRowsFile };
    });
  }
  // An input with no rows can repeat none.
  const doubtful = found.find(({ verdict, rows }) => verdict === 'unclear' || (verdict === 'loaded' && rows !== 0));
  await first.session.transaction(async () => {
    for (const { ledger, run } of tables) {
      await checkHeld(ledger, 'FOR UPDATE');
      await (doubtful ? removeReceipt(ledger, receiptKey) : leaveReceipt(ledger, run));
    }
  });
  if (!doubtful) return undefined;
  throw new DecantError(
    'OutcomeUnknown',
    `${describeUnreported(doubtful.receipt as Receipt)}. This run has exported nothing, since it may repeat some of them. ` +
      `Check ${doubtful.table}. The next run exports its whole input.`,
  );
}

/** Whether the target may have rows of this input from an earlier try, which the publish will then look for. */
export async function mayHavePublished(ledger: Ledger, { receiptKey }: ExportRun): Promise<boolean> {
  if ((await ledger.of(UNFINISHED).readAll('unfinished/')).size > 0) return true;
  const receipt = receiptKey === undefined ? undefined : await readReceipt(ledger, receiptKey);
  return receipt !== undefined && (await ledger.of(receipt.owner).read<Outcome>(OUTCOME))?.published !== undefined;
}

/** The input may have changed since the earlier try, and a script may have deleted that try's rows. */
async function compareWithEarlier(
  writer: TableWriter,
  { job: { destination }, plan, result }: PlannedRun,
  earlier: Receipt,
): Promise<'load' | 'loaded' | 'unclear'> {
  if (destination.mode === 'call') {
    // What a procedure did cannot be looked up.
    const isSameSize = result?.rows === earlier.result.rows && result.bytes === earlier.result.bytes;
    return isSameSize && Date.now() - earlier.time < RETRY_WINDOW_MS ? 'loaded' : 'unclear';
  }
  // The other modes give the same table however often they run.
  if (destination.mode !== 'insert') return 'load';
  const present = await countPresent(new StagedRows(writer, plan.target, plan.staging));
  // Only the earlier run's bad rows will be in a file, so they must be this input's.
  const hasOthers =
    result?.badRows && (result.badRows !== earlier.result.badRows || result.bytes !== earlier.result.bytes);
  if (present === result?.rows) return present === earlier.result.rows && !hasOthers ? 'loaded' : 'unclear';
  if (present > 0) return 'unclear';
  return (await mayMissInserted(writer)) ? 'unclear' : 'load';
}

/** Whether rows that were inserted may be in the target and yet not be found. */
async function mayMissInserted({ target }: TableWriter): Promise<boolean> {
  return (await target.mayHideRows?.()) || target.hasBeforeTriggers('INSERT');
}

// Each part of a publish commits together with a record of the rows so far. The record outlasts the run, and goes with
// the last part, so a run that finds one is another try of an export that is partly published.

/** The first rows of an input, which are published. */
interface FirstRows {
  rows: number;
  /** The sum of their checksums, which does not depend on where files, splits or parts end. */
  checksum: string;
  changes: RowChanges;
  /** A procedure that commits by itself has been called for some more. */
  orMore?: true;
}

/** Where in its staging table a run begins. */
export interface StartingRow extends FirstRows {
  after: string;
  warnings?: string[];
}

const FROM_THE_FIRST: StartingRow = { rows: 0, checksum: '0', changes: NO_CHANGES, after: '-1' };

/** The record for a target, a source and a mode. Another try may differ in all else, such as the size of its parts. */
export class UnfinishedExport {
  readonly #ledger: Ledger;
  readonly #item: string;

  constructor(ledger: Ledger, source: CheckedExportJob['source']) {
    const { mode, key } = ledger.writer.destination;
    const names = JSON.stringify([ledger.target, mode, key]);
    const identity = (ledger.writer.sql.keepsCase ? names : names.toLowerCase()) + JSON.stringify(source);
    this.#ledger = ledger.of(UNFINISHED);
    this.#item = `unfinished/${sha256Prefix(identity, 16)}`;
  }

  read(): Promise<FirstRows | undefined> {
    return this.#ledger.read(this.#item);
  }

  write({ rows, checksum, changes, orMore }: FirstRows): Promise<void> {
    return this.#ledger.put(this.#item, { rows, checksum, changes, orMore });
  }

  remove(): Promise<void> {
    return this.#ledger.remove([this.#item]);
  }

  /** After the earlier rows, if the input still begins with them and they are still in. Fails if neither that nor starting over is safe. */
  async findStart(staged: StagedRows): Promise<StartingRow> {
    const earlier = await this.read();
    if (!earlier) return FROM_THE_FIRST;
    const published = `An earlier run published the first ${earlier.rows} rows of this input`;
    const refuse = (problem: string, remedy: string): DecantError =>
      new DecantError(
        'OutcomeUnknown',
        `${published}, and ${problem}. This run has exported nothing. ${remedy}. To have the next run export its ` +
          `whole input, run: DELETE FROM ${this.#ledger.table} WHERE item = '${this.#item}'`,
      );
    if (earlier.orMore) throw refuse('perhaps more', `${NOT_KNOWN}: check what ${staged.target.name} wrote`);
    if (!staged.numbered)
      throw refuse('a given staging table cannot tell which', 'Leave out `destination.stagingTable`');

    const { part, count, last } = await staged.first(earlier.rows);
    const isSame =
      count === earlier.rows && (await staged.writer.digests.sumChecksums(part)) === BigInt(earlier.checksum);
    const verdict = await this.#judge(isSame ? part : staged, isSame, earlier);
    if (verdict === 'go on')
      return { ...earlier, after: last, warnings: [`${published}. This run went on after them.`] };
    const change = isSame ? `${staged.target.name} no longer has them all` : 'the input no longer begins with them';
    if (verdict === 'unclear') throw refuse(change, 'Put the rows back as they were');
    return { ...FROM_THE_FIRST, warnings: [`${published}, but ${change}. This run exported every row.`] };
  }

  async #judge(staged: StagedRows, isSame: boolean, earlier: FirstRows): Promise<'go on' | 'start over' | 'unclear'> {
    const { writer, target } = staged;
    // What a procedure did cannot be looked up.
    if (writer.destination.mode === 'call') return isSame ? 'go on' : 'unclear';
    // To update again repeats no row.
    if (target.match) return isSame && !(await wasUpdateUndone(staged, earlier.changes)) ? 'go on' : 'start over';
    const present = await countInserted(staged);
    if (isSame && present === earlier.rows) return 'go on';
    return present === 0 && !(await mayMissInserted(writer)) ? 'start over' : 'unclear';
  }
}

// Whether rows that an earlier run published are still in the target. A script may delete them before it tries again.

/** How many staged rows the target has. */
async function countPresent(staged: StagedRows): Promise<number> {
  const { writer, target } = staged;
  const { sql } = writer;
  const names = writtenNames(target);
  // The server may have numbered a row that has NULL or 0 there.
  const counter = names.find((name) => name === target.counter);
  const isNumbered = counter && (await staged.countWhere(`COALESCE(${sql.quoteName(counter)}, 0) = 0`)) > 0;
  return writer.digests.countPresent(
    staged,
    names.filter((name) => !isNumbered || name !== counter),
  );
}

/** As `countPresent`, but by a unique key if the rows have one, so that a row still counts once others have updated it. */
async function countInserted(staged: StagedRows): Promise<number> {
  const { target } = staged;
  const written = writtenNames(target);
  for (const { columns } of target.uniqueKeys.filter((key) => key.columns.every((name) => written.includes(name)))) {
    if ((await staged.countWhere(`NOT (${staged.areSet(columns)})`)) === 0)
      return staged.countWhere(staged.inTarget(columns));
  }
  return countPresent(staged);
}

/** Whether an upserted row has been deleted, or no row has kept its values. Others may well have updated some. */
async function wasUpdateUndone(staged: StagedRows, { inserted, updated }: RowChanges): Promise<boolean> {
  const { writer, target } = staged;
  const key = target.match?.columns ?? [];
  const isMissing = `${staged.areSet(key)} AND NOT ${staged.inTarget(key)}`;
  if (writer.destination.mode === 'upsert' && (await staged.countWhere(isMissing)) > 0) return true;
  if (inserted + updated === 0 || (await writer.target.hasBeforeTriggers('INSERT', 'UPDATE'))) return false;
  const values = writtenNames(target).filter((name) => name !== target.counter);
  return (await staged.countWhere(staged.inTarget(key, values))) === 0;
}
