// The ledger is a table beside an export's target. It says which run holds the target, how far that run has come and how
// it ended. Each entry commits together with the rows that it describes.
import { randomBytes } from 'node:crypto';
import { LEDGER, OLD_SUFFIX, sha256Prefix, tableExists, workPrefix } from '../../databases/shared/work-tables';
import type { TableWriter, WriterSession } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { ThreadAddress } from '../../job/export-steps';
import { targetName } from '../../job/export-target';
import type { Owner } from '../../job/owner';

const FORMAT = 1;
/** Far below any server's limit for a statement. */
const STATEMENT_CHARACTERS = 256 * 1024;

/**
 * One run's rows in the ledger, each a piece of JSON under the name of an item. With no owner, it is the rows of the
 * target itself.
 */
export class Ledger {
  readonly session: WriterSession;
  readonly target: string;
  readonly run: string;
  /** The ledger's own name, as SQL. */
  readonly table: string;
  readonly #key: [target: string, run: string];

  constructor(
    readonly writer: TableWriter,
    readonly owner?: Owner,
  ) {
    this.session = writer.session;
    this.target = targetName(writer.destination);
    this.run = owner ? sha256Prefix(`${owner.workflowId}\n${owner.runId}`, 16) : '';
    this.table = writer.sql.quoteTable(LEDGER);
    this.#key = [this.#text(this.target.toLowerCase()), this.#text(this.run)];
  }

  /** Starts the name of every table that this run makes. */
  get tablePrefix(): string {
    return workPrefix(this.target) + this.run;
  }

  /** Where a swap leaves the replaced table. That it exists is the proof of the swap. */
  get oldTable(): string {
    return this.tablePrefix + OLD_SUFFIX;
  }

  /** No other attempt has the same. */
  newTableName(): string {
    return `${this.tablePrefix}_${randomBytes(4).toString('hex')}`;
  }

  of(owner?: Owner): Ledger {
    return new Ledger(this.writer, owner);
  }

  exists(): Promise<boolean> {
    return tableExists(this.writer, LEDGER);
  }

  async read<T>(item: string, lock?: 'FOR UPDATE'): Promise<T | undefined> {
    return (await this.#select<T>(`item = ${this.#text(item)} ${lock ?? ''}`)).get(item);
  }

  readAll<T>(prefix: string): Promise<Map<string, T>> {
    return this.#select(`item LIKE ${this.#text(`${prefix}%`)}`);
  }

  /** The target of another run whose `item` holds `data`, if there is one. */
  async findOther(item: string, data: unknown): Promise<string | undefined> {
    const [row] = await this.session.query(
      `SELECT target FROM ${this.table} WHERE item = '${item}' AND run <> '${this.run}' AND data = ${this.#json(data)}`,
    );
    return row?.target ?? undefined;
  }

  /** An item that is there already stays as it is. Returns how many were new. */
  async add(items: Record<string, unknown>): Promise<number> {
    const rows = Object.entries(items).map(([item, data]) => this.#row(item, data));
    let added = 0;
    for (let next = 0; next < rows.length; ) {
      let values = rows[next++] as string;
      while (next < rows.length && values.length < STATEMENT_CHARACTERS) values += `, ${rows[next++]}`;
      added += await this.session.write(this.writer.sql.insertIntoLedger(values));
    }
    return added;
  }

  async put(item: string, data: unknown): Promise<void> {
    await this.session.write(this.writer.sql.insertIntoLedger(this.#row(item, data), this.#json(data)));
  }

  /** False if the item no longer holds `expected`. */
  async compareAndSwap(item: string, expected: unknown, data: unknown): Promise<boolean> {
    const where = `${this.#mine} AND item = ${this.#text(item)} AND data = ${this.#json(expected)}`;
    return (await this.session.write(`UPDATE ${this.table} SET data = ${this.#json(data)} WHERE ${where}`)) === 1;
  }

  /** One at a time, since a range can also lock its neighbours, which are other runs' rows. */
  async remove(items: Iterable<string>): Promise<void> {
    for (const item of items)
      await this.session.write(`DELETE FROM ${this.table} WHERE ${this.#mine} AND item = ${this.#text(item)}`);
  }

  /**
   * Runs an attempt at one of the run's tasks. A frozen or killed attempt can hold locks for hours, so each records
   * its connection, and ends those of the attempts before it.
   */
  async attempt<T>(task: string, work: () => Promise<T>): Promise<T> {
    const item = `thread/${task}/${randomBytes(4).toString('hex')}`;
    await this.endAttempts(`${task}/`);
    await this.add({ [item]: this.session.address });
    const result = await work();
    await this.remove([item]);
    return result;
  }

  async endAttempts(task = ''): Promise<void> {
    const addresses = await this.readAll<ThreadAddress>(`thread/${task}`);
    if (addresses.size > 0) await this.session.endOthers([...addresses.values()]);
  }

  get #mine(): string {
    return `target = ${this.#key[0]} AND run = ${this.#key[1]}`;
  }

  #row(item: string, data: unknown): string {
    return `(${this.#key}, ${this.#text(item)}, ${FORMAT}, ${this.#json(data)}, ${this.writer.sql.now})`;
  }

  #text(text: string): string {
    return this.writer.sql.ledgerText(text);
  }

  #json(data: unknown): string {
    return this.#text(JSON.stringify(data));
  }

  async #select<T>(condition: string): Promise<Map<string, T>> {
    const rows = await this.session.query(
      `SELECT item, format, data FROM ${this.table} WHERE ${this.#mine} AND ${condition}`,
    );
    if (rows.some(({ format }) => Number(format) > FORMAT)) {
      throw new DecantError('DamagedJournal', `A newer Decant has written to ${LEDGER}. Upgrade this one.`);
    }
    return new Map(rows.map(({ item, data }) => [item as string, JSON.parse(data as string) as T]));
  }
}

export function superseded({ target }: Ledger): DecantError {
  return new DecantError('Superseded', `Another run has taken ${target} over, and this one has changed nothing.`);
}
