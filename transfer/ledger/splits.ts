import { countRows } from '../../databases/shared/work-tables';
import { DecantError } from '../../job/errors';
import type { LoadPlan } from '../../job/export-steps';
import { sumTotals, type Totals } from '../../job/result';
import { type Ledger, superseded } from './ledger';

export const CURSORS = 'cursor/';

/** How far a split has been loaded. Its `bytes` are those of its finished pieces. */
export interface SplitCursor<Within = unknown> extends Totals {
  piecesDone: number;
  /** Inside the next piece. */
  within?: Within;
  done?: boolean;
}

export const START: SplitCursor<never> = { ...sumTotals([]), piecesDone: 0 };

/** A plan's splits in the ledger: what each reads, and how far it has come. */
export class Splits<Piece> {
  constructor(
    private readonly ledger: Ledger,
    private readonly plan: LoadPlan,
  ) {}

  async write(splits: Piece[][]): Promise<void> {
    const items = splits.flatMap((pieces, split) => [
      [this.#pieces(split), pieces],
      [this.#cursor(split), START],
    ]);
    await this.ledger.add(Object.fromEntries(items));
  }

  piecesOf(split: number): Promise<Piece[]> {
    return this.#require(this.#pieces(split));
  }

  async allPieces(): Promise<Piece[]> {
    return (await this.#all<Piece[]>(this.#pieces(''))).flat();
  }

  cursorOf<Within>(split: number): Promise<SplitCursor<Within>> {
    return this.#require(this.#cursor(split));
  }

  /** Commits a batch together with its cursor, or neither. Of two attempts at the same rows, only one gets through. */
  advance(split: number, from: SplitCursor, to: SplitCursor, load: () => Promise<void>): Promise<void> {
    return this.ledger.session.transaction(async () => {
      const first = { ...to };
      if (await this.ledger.compareAndSwap(this.#cursor(split), from, first)) {
        await load();
        // A loader that reads its rows back may have more to count.
        if (JSON.stringify(first) !== JSON.stringify(to))
          await this.ledger.compareAndSwap(this.#cursor(split), first, to);
        return;
      }
      await this.cursorOf(split);
      throw new DecantError('Unavailable', `Another attempt is loading split ${split}.`);
    });
  }

  /** Of all splits, so far. */
  async totals(): Promise<Totals> {
    return sumTotals(await this.#all<SplitCursor>(this.#cursor('')));
  }

  /** Checks that every split is done and that the staging table holds just their rows, and returns how many. */
  async countStaged(): Promise<number> {
    const cursors = await this.#all<SplitCursor>(this.#cursor(''));
    const { rows } = sumTotals(cursors);
    const { table } = this.plan.staging;
    const found = await countRows(this.ledger.writer, table);
    if (found === rows && cursors.every(({ done }) => done)) return rows;
    const orCrash = found < rows ? ', or a crash of the server has emptied it' : '';
    const problem =
      found === rows
        ? 'lacks rows that were loaded, as when a failover loses the last commits'
        : `holds ${found} rows where ${rows} were loaded, so something else writes to it${orCrash}`;
    throw new DecantError(
      'Refused',
      `The staging table ${table} ${problem}. Nothing was published; run the export again.`,
    );
  }

  async #all<T>(prefix: string): Promise<T[]> {
    const items = await this.ledger.readAll<T>(prefix);
    if (items.size !== this.plan.splitCount) throw superseded(this.ledger);
    return [...items.values()];
  }

  async #require<T>(item: string): Promise<T> {
    const data = await this.ledger.read<T>(item);
    if (data === undefined) throw superseded(this.ledger);
    return data;
  }

  #pieces(split: number | ''): string {
    return `pieces/${this.plan.id}/${split}`;
  }

  #cursor(split: number | ''): string {
    return `${CURSORS}${this.plan.id}/${split}`;
  }
}
