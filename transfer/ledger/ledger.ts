// The ledger is a table beside an export's target. It says which run holds the target, how far that run has come and how
// it ended. Each entry commits together with the rows that it describes.
import { randomBytes } from 'node:crypto';
import type { Row } from '../../databases/database';
import {
  LEDGER,
  LEDGER_FORMAT,
  OLD_SUFFIX,
  SHORT_NAME_BYTES,
  sha256Prefix,
  tableExists,
  workPrefix,
} from '../../databases/shared/work-tables';
import type { LedgerKey, TableWriter, WriterSession } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { ThreadAddress } from '../../job/export-steps';
import { targetName } from '../../job/export-target';
import type { Owner } from '../../job/owner';

/** Of a run's 16 digits, where a table's name has no room for all. */
const SHORT_RUN = 6;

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
  readonly #key: LedgerKey;

  constructor(
    readonly writer: TableWriter,
    readonly owner?: Owner,
  ) {
    this.session = writer.session;
    this.target = targetName(writer.destination);
    this.run = owner ? sha256Prefix(`${owner.workflowId}\n${owner.runId}`, 16) : '';
    this.table = writer.sql.quoteTable(LEDGER);
    this.#key = { target: this.target.toLowerCase(), run: this.run };
  }

  /** Starts the name of every table that this run makes. */
  get tablePrefix(): string {
    return workPrefix(this.target) + (this.writer.sql.hasShortNames ? this.run.slice(0, SHORT_RUN) : this.run);
  }

  /** Where a swap leaves the replaced table. That it exists is the proof of the swap. */
  get oldTable(): string {
    return this.tablePrefix + OLD_SUFFIX;
  }

  /** No other attempt has the same. */
  newTableName(): string {
    const own = randomBytes(4).toString('hex');
    return this.writer.sql.hasShortNames
      ? (this.tablePrefix + own).slice(0, SHORT_NAME_BYTES)
      : `${this.tablePrefix}_${own}`;
  }

  of(owner?: Owner): Ledger {
    return new Ledger(this.writer, owner);
  }

  exists(): Promise<boolean> {
    return tableExists(this.writer, LEDGER);
  }

  async read<T>(item: string, lock?: 'FOR UPDATE'): Promise<T | undefined> {
    return parse<T>(await this.writer.ledger.read(this.#key, item, lock !== undefined)).get(item);
  }

  async readAll<T>(prefix: string): Promise<Map<string, T>> {
    return parse(await this.writer.ledger.readAll(this.#key, prefix));
  }

  findOther(item: string, data: unknown): Promise<string | undefined> {
    return this.writer.ledger.findOther(this.run, item, JSON.stringify(data));
  }

  /** An item that is there already stays as it is. Returns how many were new. */
  add(items: Record<string, unknown>): Promise<number> {
    return this.writer.ledger.add(
      this.#key,
      Object.entries(items).map(([item, data]) => [item, JSON.stringify(data)]),
    );
  }

  put(item: string, data: unknown): Promise<void> {
    return this.writer.ledger.put(this.#key, item, JSON.stringify(data));
  }

  /** False if the item no longer holds `expected`. */
  compareAndSwap(item: string, expected: unknown, data: unknown): Promise<boolean> {
    return this.writer.ledger.compareAndSwap(this.#key, item, JSON.stringify(expected), JSON.stringify(data));
  }

  /** One at a time, since a range can also lock its neighbours, which are other runs' rows. */
  async remove(items: Iterable<string>): Promise<void> {
    for (const item of items) await this.writer.ledger.remove(this.#key, item);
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

  /** The connections of those that have begun and not succeeded. */
  async findAttempts(task: string): Promise<ThreadAddress[]> {
    return [...(await this.readAll<ThreadAddress>(`thread/${task}`)).values()];
  }

  async endAttempts(task = ''): Promise<void> {
    const addresses = await this.findAttempts(task);
    if (addresses.length > 0) await this.session.endOthers(addresses);
  }
}

function parse<T>(rows: Row[]): Map<string, T> {
  if (rows.some(({ format }) => Number(format) > LEDGER_FORMAT)) {
    throw new DecantError('DamagedJournal', `A newer Decant has written to ${LEDGER}. Upgrade this one.`);
  }
  return new Map(rows.map(({ item, data }) => [item as string, JSON.parse(data as string) as T]));
}

export function superseded({ target }: Ledger): DecantError {
  return new DecantError('Superseded', `Another run has taken ${target} over, and this one has changed nothing.`);
}
