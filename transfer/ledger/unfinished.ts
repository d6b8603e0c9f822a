// Each part of a publish commits together with a record of the rows so far. The record outlasts the run, and goes with
// the last part, so a run that finds one is another try of an export that is partly published.
import type { StagedRows } from '../../databases/staged-rows';
import { sha256Prefix } from '../../databases/work-tables';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { RowChanges } from '../../job/export-result';
import { NO_CHANGES, writtenNames } from '../../job/export-steps';
import { NOT_KNOWN } from '../../job/receipts';
import type { Ledger } from './ledger';
import { countInserted, wasUpdateUndone } from './present-rows';

/** The first rows of an input, which are published. */
export interface FirstRows {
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
    this.#ledger = ledger.of({ namespace: '', workflowId: 'unfinished', runId: '' });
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
    const isSame = count === earlier.rows && (await checksumOf(part)) === BigInt(earlier.checksum);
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
    return present === 0 && !(await writer.target.hasBeforeTriggers('INSERT')) ? 'start over' : 'unclear';
  }
}

export async function checksumOf({ writer, target, table, condition }: StagedRows): Promise<bigint> {
  const checksum = writer.sql.rowChecksum(writtenNames(target).sort());
  const [row] = await writer.session.query(`SELECT SUM(${checksum}) AS total FROM ${table} s WHERE ${condition}`);
  return BigInt(row?.total ?? 0);
}
