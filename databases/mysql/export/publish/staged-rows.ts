import type { DecantError } from '../../../../job/errors';
import { type Staging, type TargetTable, writtenColumns } from '../../../../job/export-steps';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { applyOrTrace, badRow } from '../faults';
import { inParts } from '../size-limit';
import { LINES_PER_PIECE, POSITION } from '../staging';

/** Enough to make a statement's own cost vanish, and few enough to search for a bad one quickly. */
const CHUNK_ROWS = 100_000;
const NO_LIMIT = '18446744073709551615';
const SHOWN_VALUES = 3;

/** Some staged rows, as the parts of a statement in which they go by the alias `s`. */
export interface Part {
  table: string;
  condition: string;
  order: string;
  rows: number;
  /** How many staged rows come before them and are among them. */
  end: number;
}

/** Names a file and a line. */
export type Locate = (piece: number, line: number) => Promise<string>;

/** The rows of a staging table in their order, so that what goes wrong with one can be traced to it. */
export class StagedRows {
  readonly table: string;
  readonly numbered: boolean;

  constructor(
    readonly session: Session,
    readonly target: TargetTable,
    private readonly staging: Staging,
    /** Only a numbered table has positions to locate. */
    private readonly locate?: Locate,
    /** Narrows a numbered table to the rows after one position, and up to another. */
    readonly range: { after: string; last?: string } = { after: '-1' },
  ) {
    this.table = quoteName(staging.table);
    this.numbered = staging.kind === 'numbered';
  }

  /** Picks these rows from the table, under the alias `s`. */
  get condition(): string {
    const { after, last = NO_LIMIT } = this.range;
    return this.numbered ? this.#between(after, last).condition : 'TRUE';
  }

  after(position: string): StagedRows {
    return new StagedRows(this.session, this.target, this.staging, this.locate, { after: position });
  }

  /** Up to `most` rows of a numbered table, with their count and the last one's position. */
  async first(most: number): Promise<{ part: StagedRows; count: number; last: string }> {
    const { after } = this.range;
    const [row] = await this.session.query(
      `SELECT COUNT(*) AS n, MAX(p) AS last FROM (
         SELECT ${POSITION} AS p FROM ${this.table} s WHERE ${this.condition} ORDER BY p LIMIT ${most}) part`,
    );
    const last = row?.last ?? after;
    const part = new StagedRows(this.session, this.target, this.staging, this.locate, { after, last });
    return { part, count: Number(row?.n), last };
  }

  /** Has `commit` run a transaction for each `most` rows of a numbered table, or for as many as the server takes. */
  async forEachPart(most: number, commit: (part: StagedRows, count: number) => Promise<unknown>): Promise<void> {
    let { after } = this.range;
    await inParts(most, async (rows) => {
      const { part, count, last } = await this.after(after).first(rows);
      if (count === 0) return true;
      await commit(part, count);
      after = last;
      return undefined;
    });
  }

  /** Applies all `count` rows, inside a transaction. `atOnce` is for a statement that costs a scan of the target. */
  async apply(count: number, statement: (part: Part) => Promise<unknown>, atOnce = false): Promise<void> {
    const size = this.numbered && !atOnce ? CHUNK_ROWS : count;
    let { after } = this.range;
    for (let done = 0; done < count; done += size) {
      const rows = Math.min(size, count - done);
      const start = after;
      const bounds = new Map([[0, start]]);
      const boundAt = async (offset: number): Promise<string> => {
        if (!bounds.has(offset)) bounds.set(offset, await this.#positionAt(start, offset - 1));
        return bounds.get(offset) as string;
      };
      const partOf = async (from: number, to: number): Promise<Part> => ({
        ...(this.numbered ? this.#between(await boundAt(from), await boundAt(to)) : this.#slice(from, to, count)),
        rows: to - from,
        end: done + to,
      });
      await applyOrTrace(
        this.session,
        rows,
        async (from, to) => void (await statement(await partOf(from, to))),
        (index, reason) => this.blameRow(done + index, reason),
      );
      if (this.numbered) after = await boundAt(rows);
    }
  }

  async blameRow(index: number, reason: string): Promise<DecantError> {
    if (this.numbered) return this.blamePosition(await this.#positionAt(this.range.after, index), reason);
    const [row] = await this.session.query(
      `SELECT ${this.#namingColumns().map(quoteName)} FROM ${this.#slice(index, index + 1).table}`,
    );
    return badRow(this.target, `The row with ${describeValues(row ?? {})}`, reason);
  }

  async blamePosition(position: string, reason: string): Promise<DecantError> {
    const place = await (this.locate as Locate)(
      Math.floor(Number(position) / LINES_PER_PIECE),
      Number(position) % LINES_PER_PIECE,
    );
    return badRow(this.target, place, reason);
  }

  async #positionAt(after: string, offset: number): Promise<string> {
    const [row] = await this.session.query(
      `SELECT ${POSITION} AS p FROM ${this.table} WHERE ${POSITION} > ${after} ORDER BY ${POSITION} LIMIT ${offset}, 1`,
    );
    return row?.p as string;
  }

  #between(after: string, last: string): Omit<Part, 'rows' | 'end'> {
    const condition = `s.${POSITION} > ${after} AND s.${POSITION} <= ${last}`;
    return { table: `${this.table} s`, condition, order: `ORDER BY s.${POSITION}` };
  }

  /** A LIMIT has the server copy the rows aside, where it can also index them for a join. */
  #slice(from: number, to: number, count?: number): Omit<Part, 'rows' | 'end'> {
    const names = writtenColumns(this.target).map(({ name }) => name);
    const order = [...new Set([...this.#namingColumns(), ...names])].map(quoteName);
    const limit = to - from === count ? `LIMIT ${NO_LIMIT}` : `ORDER BY ${order} LIMIT ${from}, ${to - from}`;
    const isPlain = to - from === count && this.target.match?.indexed !== false;
    const table = isPlain ? this.table : `(SELECT ${names.map(quoteName)} FROM ${this.table} ${limit})`;
    return { table: `${table} s`, condition: 'TRUE', order: '' };
  }

  #namingColumns(): string[] {
    const names = writtenColumns(this.target).map(({ name }) => name);
    const key = this.target.uniqueKeys.find(({ columns }) => columns.every((name) => names.includes(name)));
    return this.target.match?.columns ?? key?.columns ?? names.slice(0, SHOWN_VALUES);
  }
}

/** `day=2024-03-05, shop=7` */
export function describeValues(row: Record<string, string | null>): string {
  return Object.entries(row)
    .map(([name, value]) => `${name}=${value?.slice(0, 80) ?? 'NULL'}`)
    .join(', ');
}
