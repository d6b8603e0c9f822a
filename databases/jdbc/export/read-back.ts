// Compares what a table holds with the rows that were sent to it. No fact about a database has to be right for that.

import { TEMPORAL_KINDS } from '../../../job/columns';
import { type Altered, countAltered } from '../../../job/result';
import { type Change, ChangedValue } from '../../shared/bad-rows';
import { Getter, Tag } from '../bridge/wire';
import { forEachRow } from '../row-stream';
import type { JdbcSession } from '../session';
import { type BoundColumn, equalsMark, holdsCharacters, isPadded } from './bound-columns';
import { type BoundRows, sizeOfValue, spellValue, trimZeros } from './bound-values';

/** SQL Server takes 2,100, and plans a long condition slowly. */
const MOST_PARAMETERS = 400;
const SHOWN_CHARACTERS = 80;
/** The coarsest time that any database has counts minutes. */
const MOST_ROUNDED_SECONDS = 60;

const ACCEPT = 'To accept that, give `destination.round`.';
const CORRECT = 'Correct the input, or change the column.';

export interface CheckedTable {
  session: JdbcSession;
  quoted: string;
  /** In the order of a row's values. */
  columns: BoundColumn[];
  /** For each, whether its values are left uncompared. */
  skips?: boolean[];
  /** The indexes of the columns by which a stored row is paired with the one that was sent. */
  key: number[];
  /** Whether the job accepts rounding. */
  round: boolean;
}

/** Some of a table's rows, as a query with its encoded parameters. */
export interface Selection {
  sql: string;
  encoded?: Buffer;
}

/** A change, unless the server finds the two values equal. If it does, `ifEqual` is the message of one that remains. */
type Doubt = Change & { ifEqual?: string };

/** One comparison of a batch's rows with a table's. */
export class ReadBack {
  /** The sent rows that no stored row has been paired with so far, by their keys. Of several with one key, the last. */
  readonly unpaired = new Map<number | string, number>();
  /** By column: the rows that the server spells in another way, which may or may not be another value. */
  readonly #doubts = new Map<number, Doubt[]>();

  constructor(
    private readonly table: CheckedTable,
    private readonly sent: BoundRows,
    rows = sent.indexes,
    /** What the server has changed, by rules that allow it. */
    readonly altered: Altered = {},
  ) {
    for (const row of rows) this.unpaired.set(this.#keyOf(sent.batch.bytes, sent.locate(row)), row);
  }

  /** Throws a `ChangedValue` if a value has changed. */
  async compare(selections: Iterable<Selection>): Promise<void> {
    const { table, unpaired } = this;
    const getters = table.columns.map(({ getter }, index) => (table.skips?.[index] ? Getter.Long : getter));
    let fault: Change | undefined;
    for (const selection of selections) {
      await forEachRow(table.session, selection, getters, (bytes, starts) => {
        const key = this.#keyOf(bytes, starts);
        const row = unpaired.get(key);
        if (row !== undefined) fault ??= this.#compareRow(row, bytes, starts);
        unpaired.delete(key);
      });
      if (fault) throw new ChangedValue(fault);
    }
    for (const [index, doubts] of this.#doubts) {
      const areEqual = await this.#areEqual(index, doubts);
      for (const doubt of doubts) {
        if (!areEqual && !(await this.#areEqual(index, [doubt]))) throw new ChangedValue(doubt);
        if (doubt.ifEqual) throw new ChangedValue({ ...doubt, message: doubt.ifEqual });
      }
    }
  }

  /** Every column of the rows that meet a condition. */
  selectWhere(condition: string): string {
    const { session, columns, quoted } = this.table;
    return `SELECT ${columns.map(({ column }) => session.sql.quoteName(column.name))} FROM ${quoted} WHERE ${condition}`;
  }

  /** The condition that a row has the same values in `indexes` as one of so many others. A NULL equals nothing. */
  matching(indexes: number[], count: number): string {
    const tests = indexes.map((index) => equalsMark(this.table.session, this.table.columns[index] as BoundColumn));
    return Array(count)
      .fill(`(${tests.join(' AND ')})`)
      .join(' OR ');
  }

  /** Statements that take these rows' values in `indexes`, a few rows at a time. */
  *bind(
    rows: number[],
    indexes: number[],
    compose: (count: number) => string,
  ): Iterable<Selection & { count: number }> {
    const most = Math.ceil(MOST_PARAMETERS / indexes.length);
    for (let first = 0; first < rows.length; first += most) {
      const some = rows.slice(first, first + most);
      yield { sql: compose(some.length), encoded: this.sent.asParameters(some, indexes), count: some.length };
    }
  }

  /** A single integer, such as a position, makes no string. */
  #keyOf(bytes: Buffer, starts: Int32Array): number | string {
    const { key, columns } = this.table;
    const at = starts[key[0] as number] as number;
    const high = key.length === 1 && bytes[at] === Tag.Integer ? bytes.readInt32BE(at + 1) : Infinity;
    if (Math.abs(high) < 2 ** 21) return high * 2 ** 32 + bytes.readUInt32BE(at + 5);
    return JSON.stringify(
      key.map((index) => spellValue(columns[index] as BoundColumn, bytes, starts[index] as number)),
    );
  }

  #compareRow(row: number, stored: Buffer, starts: Int32Array): Change | undefined {
    const { bytes } = this.sent.batch;
    const sent = this.sent.locate(row);
    for (let index = 0; index < starts.length - 1; index++) {
      const at = sent[index] as number;
      const size = (sent[index + 1] as number) - at;
      const its = starts[index] as number;
      // The tag and any length come first, so values of two sizes differ early.
      let same = 0;
      while (same < size && bytes[at + same] === stored[its + same]) same++;
      const fault = same === size || this.table.skips?.[index] ? undefined : this.#judge(row, index, at, stored, its);
      if (fault) return fault;
    }
    return undefined;
  }

  /** For two values whose bytes differ. */
  #judge(row: number, index: number, at: number, stored: Buffer, its: number): Change | undefined {
    const { bytes } = this.sent.batch;
    const bound = this.table.columns[index] as BoundColumn;
    const [given, kept] = [spellValue(bound, bytes, at), spellValue(bound, stored, its)];
    // Text that is not Unicode may be printed as what was sent.
    if (given === kept && !(stored[its] === Tag.Unreadable && bytes[at] === Tag.Text)) {
      const isCut = isPadded(bound) && stored.readInt32BE(its + 1) < bytes.readInt32BE(at + 1);
      return isCut ? this.#count('trailingSpaces', bound) : undefined;
    }
    if (given === undefined && bound.autoIncrement) return undefined;
    const isRounded = isNear(bound, sizeOfValue(bytes, at), sizeOfValue(stored, its));
    if (isRounded && this.table.round && !this.table.key.includes(index)) return this.#count('rounded', bound);

    const finding = `The server would store ${show(kept)} for ${show(given)}.`;
    const change = { row, columns: [bound.column.name], message: `${finding} ${isRounded ? ACCEPT : CORRECT}` };
    if (bytes[at] !== Tag.Text || given === undefined || kept === undefined || holdsCharacters(bound)) return change;
    // The server has taken a JSON document for a string.
    if (kept === JSON.stringify(given)) return change;
    // Without a table, the server cannot be asked.
    if (this.table.skips) return undefined;
    // The server's `=` parses text as its INSERT does, and so misses what its parser drops or guesses.
    const isReworded = bound.column.kind === 'text' && wordsOf(given) !== wordsOf(kept);
    if (isReworded && this.table.round) this.#count('rounded', bound);
    const ifEqual = isReworded && !this.table.round ? `${finding} ${ACCEPT}` : undefined;
    const doubt = { ...change, ifEqual };
    if (!this.#doubts.get(index)?.push(doubt)) this.#doubts.set(index, [doubt]);
    return undefined;
  }

  /** Has the server say whether its own spellings stand for the values that it was given. */
  async #areEqual(index: number, doubts: Change[]): Promise<boolean> {
    const { table } = this;
    const indexes = [...table.key, index];
    const compose = (count: number): string =>
      `SELECT COUNT(*) AS n FROM ${table.quoted} WHERE ${this.matching(indexes, count)}`;
    const rows = doubts.map(({ row }) => row);
    for (const { sql, encoded, count } of this.bind(rows, indexes, compose)) {
      const found = await table.session.tryQuery(sql, { encoded });
      if (Number(found?.[0]?.n ?? 0) < count) return false;
    }
    return true;
  }

  #count(rule: keyof Altered, { column }: BoundColumn): undefined {
    countAltered(this.altered, rule, column.name);
  }
}

/** Equal for two texts that differ only in spacing, punctuation, order, case, JSON's escapes and needless zeros. */
function wordsOf(text: string): string {
  // Spaces count at the end of a quoted element and after a backslash, where a server may cut them.
  const spaces = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\\ /gs)?.filter((part) => / "?$/.test(part)) ?? [];
  const padding = spaces.reduce((sum, part) => sum + part.length, 0);
  const plain = text.replace(/\\u([\da-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
  const words = plain.toLowerCase().match(/\p{L}+|\d+(?:\.\d+)?/gu) ?? [];
  return `${padding} ${words.map(trimZeros).sort()}`;
}

/** Whether rounding explains a change, which a value that the server has cut down to its range is not. */
function isNear({ column }: BoundColumn, given: number, kept: number): boolean {
  const gap = Math.abs(given - kept);
  if (TEMPORAL_KINDS.includes(column.kind)) return gap <= MOST_ROUNDED_SECONDS;
  // A number has been rounded to its column's scale already.
  return column.scale === undefined && gap <= Math.max(0.5, Math.abs(given) * 1e-6);
}

function show(text: string | undefined): string {
  if (text === undefined) return 'NULL';
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
}
