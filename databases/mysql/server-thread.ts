import { randomBytes } from 'node:crypto';
import type { Connection, QueryError } from 'mysql2/promise';
import type { ThreadAddress } from '../../job/export-steps';
import { connect } from './connect';
import { hangUp, hostsOf } from './hosts';
import type { MySqlLogin } from './jdbc-url';
import { quoteText } from './sql';
import { socketOf } from './wire/driver-internals';

const SERVER = "CONCAT(@@hostname, ':', @@port) AS server";

const WHO_AM_I = `CONNECTION_ID() AS id, ${SERVER},
  (SELECT HOST FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID()) AS host`;

const ANSWER_TIMEOUT_MS = 4000;
const OUT_OF_CONNECTIONS = /too many connections|max_user_connections|max_connections_per_hour/i;
const WAITING_FOR_CLIENT = /^Sleep |Writing to net|Sending to client|Reading from net|Receiving from client/;
/** MariaDB's words, and MySQL's. */
const EXPLAIN_THREAD = ['SHOW EXPLAIN FOR', 'EXPLAIN FOR CONNECTION'];
const NO_SIGN_OF_THREAD = ['ER_NO_SUCH_THREAD', 'ER_PARSE_ERROR'];

const PROCESS_LIST = 'information_schema.PROCESSLIST';
const COLUMNS = ['ID', 'USER', 'HOST', 'DB', 'COMMAND', 'TIME', 'STATE', 'INFO'];
const NUMERIC_COLUMNS = ['ID', 'TIME'];
const CANNOT_CONVERT = 3854;

/**
 * The server's end of a connection, seen from a second one.
 *
 * Its id is no proof of who it is: after a restart, or behind a load balancer, the same id is somebody else's
 * connection. Inside a trigger or routine, the server lists it under the definer's name and host.
 */
export class ServerThread {
  constructor(
    private readonly login: MySqlLogin,
    readonly address: ThreadAddress,
    private readonly server?: string,
  ) {}

  /** Marks a connection as Decant's. `ask` runs a statement on it, and returns the values of the first row. */
  static async identify(login: MySqlLogin, ask: (sql: string) => Promise<unknown[]>): Promise<ServerThread> {
    const name = `decant_${randomBytes(16).toString('hex')}`;
    // Some clusters refuse named locks. A lost connection fails the next statement too.
    const [taken] = await ask(`SELECT GET_LOCK('${name}', 0) LIMIT 1`).catch(() => []);
    const [id, server, client] = await ask(`SELECT ${WHO_AM_I} LIMIT 1`);
    const lock = String(taken) === '1' ? name : undefined;
    return new ServerThread(login, { id: Number(String(id)), client: String(client), lock }, String(server));
  }

  /** False if it is gone, unreachable or waiting for the client. */
  async isWorking(): Promise<boolean> {
    try {
      return await askServer(this.login, async (connection) => {
        const listed = await this.#listing(connection);
        if (listed?.isOurs) return !WAITING_FOR_CLIENT.test(listed.doing);
        // A load balancer may have chosen another replica, which knows nothing of it.
        return (await this.#isElsewhere(connection)) || (!listed && (await this.#isHidden(connection)));
      });
    } catch (error) {
      // A server that has no connection to spare is assumed to be working.
      return OUT_OF_CONNECTIONS.test(String(error));
    }
  }

  /** Best effort: an unreachable server ends the statement by itself when it next writes. */
  async kill(): Promise<void> {
    const hosts = await hostsOf(this.login).catch(() => []);
    await Promise.allSettled(hosts.map((host) => askServer(host, (connection) => this.#killFrom(connection))));
  }

  /** Never by a bare number, which ProxySQL takes for one of its own sessions. */
  async #killFrom(connection: Connection): Promise<void> {
    const { id, client, lock } = this.address;
    if (lock) await connection.query(`KILL IS_USED_LOCK(${quoteText(lock)})`);
    // With no lock, only a TCP port tells it from another. Over a Unix socket, every client is `localhost`.
    else if (/:[1-9]\d*$/.test(client) && (await this.#listing(connection))?.isOurs)
      await connection.query(`KILL ${id} + 0`);
  }

  async #isElsewhere(connection: Connection): Promise<boolean> {
    const [rows] = await connection.query(`SELECT ${SERVER}`);
    return this.server !== undefined && String((rows as { server: Buffer }[])[0]?.server) !== this.server;
  }

  /** An account without PROCESS is not shown a definer's threads, but is refused them in other words than missing ones. */
  async #isHidden(connection: Connection): Promise<boolean> {
    for (const explain of EXPLAIN_THREAD) {
      const refusal = await connection.query(`${explain} ${this.address.id}`).then(
        () => undefined,
        (error: QueryError) => error,
      );
      if (refusal?.fatal) throw refusal;
      if (!NO_SIGN_OF_THREAD.includes(refusal?.code ?? '')) return true;
    }
    return false;
  }

  async #listing(connection: Connection): Promise<{ doing: string; isOurs: boolean } | undefined> {
    const [rows] = await withProcessList(
      `SELECT CONCAT_WS(' ', COMMAND, STATE, '') AS doing, HOST AS host
       FROM information_schema.PROCESSLIST WHERE ID = ${this.address.id}`,
      (sql) => connection.query(sql),
      ([listed]) => (listed as object[]).map(Object.values),
    );
    const [row] = rows as { doing: Buffer; host: Buffer }[];
    return row && { doing: String(row.doing), isOurs: portOf(String(row.host)) === portOf(this.address.client) };
  }
}

/** On a connection of its own. The time limit starts after the login, since one by LDAP or DNS can take seconds. */
async function askServer<T>(login: MySqlLogin, work: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = await connect(login);
  AbortSignal.timeout(ANSWER_TIMEOUT_MS).addEventListener('abort', () => socketOf(connection).destroy());
  try {
    return await work(connection.promise());
  } finally {
    hangUp(connection);
  }
}

function portOf(client: string): string {
  return client.slice(client.lastIndexOf(':') + 1);
}

/**
 * Runs a statement that may read the process list. MySQL 9 refuses that table while anybody's statement holds an emoji,
 * so the rows of SHOW PROCESSLIST then take its place.
 */
export async function withProcessList<Result>(
  sql: string,
  run: (sql: string) => Promise<Result>,
  rowsOf: (result: Result) => unknown[][],
): Promise<Result> {
  try {
    return await run(sql);
  } catch (error) {
    if ((error as { errno?: number }).errno !== CANNOT_CONVERT || !sql.includes(PROCESS_LIST)) throw error;
    const rows = rowsOf(await run('SHOW PROCESSLIST')).map(
      (row) => `SELECT ${COLUMNS.map((name, index) => `${literal(name, row[index])} AS ${name}`)}`,
    );
    return run(sql.replace(PROCESS_LIST, `(${rows.join(' UNION ALL ')}) AS PROCESSLIST`));
  }
}

function literal(column: string, value: unknown): string {
  if (value === null) return 'NULL';
  return NUMERIC_COLUMNS.includes(column) ? String(Number(String(value))) : quoteText(String(value));
}
