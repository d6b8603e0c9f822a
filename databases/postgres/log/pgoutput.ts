// The messages of pgoutput, in version 1 of its protocol. It sends only committed transactions, whole and in order.

import { DAY_SECONDS } from '../../../bytes/calendar';
import { MAX_ROW_BYTES } from '../../../job/columns';
import { ValueError } from '../../../job/row-sink';
import type { TableToRead } from '../../change-log';
import { markAsCopying } from '../../shared/statements';
import { CopyMessages } from '../copy-reader';
import { logOffset, quoteText } from '../sql';
import { SERVER_EPOCH_DAY } from '../wire-type';
import type { PrintedValues } from './printed-values';
import { leavesOf, type TableFacts } from './table-facts';

const code = (letter: string): number => letter.charCodeAt(0);
const BEGIN = code('B');
const RELATION = code('R');
const INSERT = code('I');
const UPDATE = code('U');
const DELETE = code('D');
const TRUNCATE = code('T');
/** Decant's own, in place of a change that is too large to hold. */
const TOO_LARGE = code('!');
/** Before an image: the new row, or the whole old one. Any other is the old row's replica identity. */
const NEW_ROW = code('N');
const OLD_ROW = code('O');
/** Before a value: it is printed, or is large and unchanged. Any other is NULL. */
const PRINTED = code('t');
const UNCHANGED = code('u');
const MAX_COLUMNS = 1600;
const LEFT_OUT = 'a change left a large value out of the log';

/** Leaves the slot where it is. */
export function peekStatement(name: string, end: string): string {
  const options = `'proto_version', '1', 'publication_names', ${quoteText(name)}`;
  return markAsCopying(
    `COPY (SELECT CASE WHEN length(data) > ${MAX_ROW_BYTES} THEN '!'::bytea || substr(data, 2, 4) ELSE data END
     FROM pg_logical_slot_peek_binary_changes(${quoteText(name)}, ${quoteText(end)}, NULL, ${options})) TO STDOUT (FORMAT binary)`,
  );
}

/** Where the values of a row lie in its message. */
class Image {
  readonly kinds = new Uint8Array(MAX_COLUMNS);
  readonly starts = new Int32Array(MAX_COLUMNS);
  readonly ends = new Int32Array(MAX_COLUMNS);
  /** Its letter, or 0 if the message has none. */
  role = 0;

  /** Gives the place after it. */
  read(view: DataView, start: number): number {
    this.role = view.getUint8(start);
    const count = view.getUint16(start + 1);
    let at = start + 3;
    for (let column = 0; column < count; column++) {
      const kind = view.getUint8(at++);
      this.kinds[column] = kind;
      if (kind !== PRINTED) continue;
      this.starts[column] = at + 4;
      at += 4 + view.getInt32(at);
      this.ends[column] = at;
    }
    return at;
  }
}

interface LoggedColumn {
  name: string;
  type: number;
  modifier: number;
  isInIdentity: boolean;
}

/** One table's part in a read. */
export class LoggedTable {
  stale?: string;
  readonly from: bigint;

  constructor(
    readonly table: TableToRead,
    readonly facts: TableFacts,
    readonly values: PrintedValues,
  ) {
    this.from = logOffset(table.from.printed);
  }
}

/** Feeds a table the changes of one relation: itself, or one of its partitions, whose columns may be in another order. */
class Route {
  /** The place in an image of each selected column, and of each of the key's. */
  #places: number[] = [];
  #key: number[] = [];
  #isKey: boolean[] = [];
  #fits = false;

  constructor(
    readonly target: LoggedTable,
    private readonly order: string[],
  ) {}

  /** A description that does not fit may be from before the table's position, so it is judged only at a change. */
  describe(logged: LoggedColumn[]): void {
    const { table, facts } = this.target;
    const placeOf = (name: string): number => {
      const own = facts.columns.find((column) => column.name === name);
      return logged.findIndex(
        (each) => each.name === name && each.type === own?.type && each.modifier === own.modifier,
      );
    };
    this.#places = table.columns.map(({ name }) => placeOf(name));
    this.#key = facts.key?.columns.map(placeOf) ?? [];
    this.#isKey = this.#places.map((place) => this.#key.includes(place));
    // Two columns of one type may have swapped names for a while.
    const ranks = logged.map(({ name }) => this.order.indexOf(name));
    const isInOrder = ranks.every((rank, place) => rank > (ranks[place - 1] ?? -1));
    this.#fits = isInOrder && !this.#places.includes(-1) && this.#key.every((place) => logged[place]?.isInIdentity);
  }

  /** Gives a reason if the log does not tell the change. */
  apply(bytes: Buffer, old: Image, now: Image, at: number): string | undefined {
    if (!this.#fits) return 'its columns or its replica identity were altered';
    const { sink, keepsDeleted } = this.target.table;
    if (old.role !== 0 && (now.role === 0 || this.#changesKey(bytes, old, now))) {
      if (keepsDeleted && old.role !== OLD_ROW) return 'a row was deleted while its replica identity was not FULL';
      sink.remove(at);
      if (!this.#send(bytes, old, old, keepsDeleted)) return LEFT_OUT;
    }
    if (now.role === 0) return undefined;
    sink.upsert();
    return this.#send(bytes, now, old, true) ? undefined : LEFT_OUT;
  }

  #changesKey(bytes: Buffer, old: Image, now: Image): boolean {
    for (const place of this.#key) {
      if (now.kinds[place] === UNCHANGED) continue;
      const start = old.starts[place] as number;
      const length = (old.ends[place] as number) - start;
      const other = now.starts[place] as number;
      if ((now.ends[place] as number) - other !== length) return true;
      for (let index = 0; index < length; index++) if (bytes[start + index] !== bytes[other + index]) return true;
    }
    return false;
  }

  /** False if neither image has one of the values. */
  #send(bytes: Buffer, image: Image, old: Image, isWhole: boolean): boolean {
    const { table, values } = this.target;
    const places = this.#places;
    for (let column = 0; column < places.length; column++) {
      const place = places[column] as number;
      const isUnchanged = image.kinds[place] === UNCHANGED;
      const { role, kinds, starts, ends } = isUnchanged ? old : image;
      if (role !== 0 && kinds[place] === PRINTED && (isWhole || this.#isKey[column])) {
        values.send(column, bytes, starts[place] as number, ends[place] as number);
      } else if (isUnchanged) return false;
      else table.sink.null(column);
    }
    table.sink.endRow();
    return true;
  }
}

const NO_ROUTES: Route[] = [];

/** Takes the reply to `peekStatement`, in which each row is one message. */
export class PgoutputReader extends CopyMessages {
  /** A partition may be mirrored both alone and with its parent. */
  readonly #routes = new Map<number, Route[]>();
  readonly #old = new Image();
  readonly #new = new Image();
  /** Of the current transaction's commit. */
  #place = 0n;
  #time = 0;

  constructor(
    tables: LoggedTable[],
    private readonly end: bigint,
  ) {
    super();
    for (const table of tables) {
      for (const { id, order } of leavesOf(table.facts)) {
        this.#routes.set(id, [...this.#routesOf(id), new Route(table, order)]);
      }
    }
  }

  protected readRow(bytes: Buffer, view: DataView, start: number): void {
    const type = view.getUint8(start + 4);
    const at = start + 5;
    if (type === INSERT || type === UPDATE || type === DELETE) this.#readChange(type, bytes, view, at);
    else if (type === BEGIN) {
      this.#place = view.getBigUint64(at);
      this.#time = view.getInt32(at + 8) * 2 ** 32 + view.getUint32(at + 12) + SERVER_EPOCH_DAY * DAY_SECONDS * 1e6;
    } else if (type === RELATION) this.#readRelation(bytes, at);
    else if (type === TOO_LARGE) this.#markStale(view.getUint32(at), 'a change was too large to read from the log');
    else if (type === TRUNCATE) {
      const count = view.getUint32(at);
      for (let index = 0; index < count; index++)
        this.#markStale(view.getUint32(at + 5 + 4 * index), 'it was truncated');
    }
  }

  #readChange(type: number, bytes: Buffer, view: DataView, start: number): void {
    const routes = this.#routesOf(view.getUint32(start));
    let at = start + 4;
    this.#old.role = this.#new.role = 0;
    if (view.getUint8(at) !== NEW_ROW) at = this.#old.read(view, at);
    if (type !== DELETE) this.#new.read(view, at);
    for (const route of routes) {
      const { target } = route;
      if (!this.#concerns(target)) continue;
      try {
        target.stale = route.apply(bytes, this.#old, this.#new, this.#time);
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        // The row may have been corrected since. If not, the copy names it.
        target.stale = `a value of its column ${target.table.columns[error.column]?.name} in the log ${error.message}`;
      }
    }
  }

  /** Its id, schema, name and kind of replica identity, and then its columns. */
  #readRelation(bytes: Buffer, start: number): void {
    let at = bytes.indexOf(0, bytes.indexOf(0, start + 4) + 1) + 4;
    const columns = Array.from({ length: bytes.readUInt16BE(at - 2) }, (): LoggedColumn => {
      const isInIdentity = ((bytes[at] as number) & 1) === 1;
      const end = bytes.indexOf(0, at + 1);
      const name = bytes.toString('utf8', at + 1, end);
      at = end + 9;
      return { name, type: bytes.readUInt32BE(end + 1), modifier: bytes.readInt32BE(end + 5), isInIdentity };
    });
    for (const route of this.#routesOf(bytes.readUInt32BE(start))) route.describe(columns);
  }

  #markStale(relation: number, reason: string): void {
    for (const { target } of this.#routesOf(relation)) if (this.#concerns(target)) target.stale = reason;
  }

  #routesOf(relation: number): Route[] {
    return this.#routes.get(relation) ?? NO_ROUTES;
  }

  #concerns({ stale, from }: LoggedTable): boolean {
    return stale === undefined && this.#place >= from && this.#place < this.end;
  }
}
