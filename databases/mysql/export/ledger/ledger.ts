import { randomBytes } from 'node:crypto';
import { DecantError } from '../../../../job/errors';
import type { ThreadAddress } from '../../../../job/export-steps';
import type { Owner } from '../../../../job/owner';
import type { MySqlLogin } from '../../jdbc-url';
import { ServerThread } from '../../server-thread';
import type { Session } from '../../session';
import { digest, OLD_SUFFIX, workPrefix } from '../names';

export const LEDGER = '_decant_ledger';
const FORMAT = 1;
/** Far below any `max_allowed_packet`. */
const STATEMENT_CHARACTERS = 256 * 1024;

const DEFINITION = `(
  target VARBINARY(256) NOT NULL,
  run VARBINARY(16) NOT NULL,
  item VARBINARY(64) NOT NULL,
  format SMALLINT NOT NULL,
  data LONGBLOB NOT NULL,
  written BIGINT NOT NULL,
  PRIMARY KEY (target, run, item)
) ENGINE = InnoDB COMMENT = 'Claims, progress and outcomes of exports by Decant'`;

/**
 * One run's rows in the ledger, each a piece of JSON under the name of an item. With no owner, it is the rows of the
 * target itself.
 */
export class Ledger {
  readonly run: string;
  readonly #key: [target: string, run: string];

  constructor(
    readonly session: Session,
    readonly login: MySqlLogin,
    readonly target: string,
    readonly owner?: Owner,
  ) {
    this.run = owner ? digest(`${owner.workflowId}\n${owner.runId}`, 16) : '';
    this.#key = [bytes(target.toLowerCase()), bytes(this.run)];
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
    return new Ledger(this.session, this.login, this.target, owner);
  }

  async create(): Promise<void> {
    await this.session.write(`CREATE TABLE IF NOT EXISTS ${LEDGER} ${DEFINITION}`);
  }

  async read<T>(item: string, lock?: 'FOR UPDATE'): Promise<T | undefined> {
    return (await this.#select<T>(`item = ${bytes(item)} ${lock ?? ''}`)).get(item);
  }

  readAll<T>(prefix: string): Promise<Map<string, T>> {
    return this.#select(`item LIKE ${bytes(`${prefix}%`)}`);
  }

  /** An item that is there already stays as it is. Returns how many were new. */
  async add(items: Record<string, unknown>): Promise<number> {
    const rows = Object.entries(items).map(([item, data]) => this.#row(item, data));
    let added = 0;
    for (let next = 0; next < rows.length; ) {
      let values = rows[next++] as string;
      while (next < rows.length && values.length < STATEMENT_CHARACTERS) values += `, ${rows[next++]}`;
      added += (await this.session.write(`INSERT IGNORE INTO ${LEDGER} VALUES ${values}`)).rows;
    }
    return added;
  }

  async put(item: string, data: unknown): Promise<void> {
    await this.session.write(
      `INSERT INTO ${LEDGER} VALUES ${this.#row(item, data)} ON DUPLICATE KEY UPDATE data = ${json(data)}`,
    );
  }

  /** False if the item no longer holds `expected`. */
  async compareAndSwap(item: string, expected: unknown, data: unknown): Promise<boolean> {
    const { rows } = await this.session.write(
      `UPDATE ${LEDGER} SET data = ${json(data)} WHERE ${this.#mine} AND item = ${bytes(item)} AND data = ${json(expected)}`,
    );
    return rows === 1;
  }

  /** One at a time, since a range would also lock its neighbours, which are other runs' rows. */
  async remove(items: Iterable<string>): Promise<void> {
    for (const item of items)
      await this.session.write(`DELETE FROM ${LEDGER} WHERE ${this.#mine} AND item = ${bytes(item)}`);
  }

  /**
   * Runs an attempt at one of the run's tasks. A frozen or killed attempt can hold locks for hours, so each records
   * its server thread, and ends those of the attempts before it.
   */
  async attempt<T>(task: string, work: () => Promise<T>): Promise<T> {
    const item = `thread/${task}/${randomBytes(4).toString('hex')}`;
    await this.killThreads(`${task}/`);
    await this.add({ [item]: this.session.thread.address });
    const result = await work();
    await this.remove([item]);
    return result;
  }

  async killThreads(task = ''): Promise<void> {
    const threads = await this.readAll<ThreadAddress>(`thread/${task}`);
    if (threads.size === 0) return;
    const others = await this.session.query(
      'SELECT ID FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID()',
    );
    for (const thread of threads.values()) {
      if (others.some(({ ID }) => Number(ID) === thread.id)) await new ServerThread(this.login, thread).kill();
    }
  }

  get #mine(): string {
    return `target = ${this.#key[0]} AND run = ${this.#key[1]}`;
  }

  #row(item: string, data: unknown): string {
    return `(${this.#key}, ${bytes(item)}, ${FORMAT}, ${json(data)}, UNIX_TIMESTAMP())`;
  }

  async #select<T>(condition: string): Promise<Map<string, T>> {
    const rows = await this.session.query(
      `SELECT item, format, data FROM ${LEDGER} WHERE ${this.#mine} AND ${condition}`,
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

function bytes(text: string): string {
  return `X'${Buffer.from(text).toString('hex')}'`;
}

function json(data: unknown): string {
  return bytes(JSON.stringify(data));
}
