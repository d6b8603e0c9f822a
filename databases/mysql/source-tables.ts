// Which tables a statement reads, and the evidence that none was swapped or emptied between two of its splits.
import type { TableLock, WatchedTables } from '../../job/table-locks';
import type { TableName } from '../database';
import { fingerprint, statementFor } from '../statements';
import type { Session } from './session';
import { quoteText, tokenise } from './sql';
import { isTable } from './table-facts';

const MICROSECONDS = 1e6;
const CLOCK = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
/** A second, and the time by which a file's clock can lag. */
const CREATE_TIME_STEP = 1.05 * MICROSECONDS;

interface SourceTables {
  /** All that one of the statement's words names. One too many does no harm. */
  tables: (TableName & { engine: string | null; isView: boolean; keepsNoSnapshots: boolean })[];
  /** A stored function could read any table. */
  callsFunction: boolean;
}

export async function identifyServer(session: Session): Promise<number> {
  const [row] = await session.query("SELECT CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir) AS server");
  return fingerprint(row?.server);
}

export async function findTables(session: Session, sql: string): Promise<SourceTables> {
  const tokens = tokenise(sql, session.backslashEscapes).filter(({ text }) => !text.startsWith("'"));
  const words = tokens.map(({ text }) =>
    text.replace(/^([`"])(.*)\1$/s, (_, quote: string, name: string) => name.replaceAll(quote + quote, quote)),
  );
  const names = [...new Set(words)].map(quoteText).join(', ');
  const schemas = ['DATABASE()', ...new Set(words.filter((_, i) => words[i + 1] === '.').map(quoteText))];

  const tables: SourceTables['tables'] = [];
  // One at a time, since MariaDB would otherwise list every database's tables.
  for (const schema of schemas) {
    const rows = await session.query(
      `SELECT TABLE_SCHEMA AS db, TABLE_NAME AS name, TABLE_TYPE AS type, t.ENGINE AS engine, e.TRANSACTIONS AS transactions
       FROM information_schema.TABLES t LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
       WHERE TABLE_SCHEMA = ${schema} AND TABLE_NAME IN (${names})`,
    );
    for (const { db, name, type, engine = null, transactions } of rows) {
      if (tables.some((each) => each.schema === db && each.table === name)) continue;
      const facts = { engine, isView: type === 'VIEW', keepsNoSnapshots: transactions === 'NO' };
      tables.push({ schema: db as string, table: name as string, ...facts });
    }
  }
  const routines = await session.query(
    `SELECT 1 FROM information_schema.ROUTINES
     WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA IN (${schemas}) AND ROUTINE_NAME IN (${names})`,
  );
  return { tables, callsFunction: routines.length > 0 };
}

/** An account with only SELECT cannot see which tables lie behind a view or a function. */
export async function findWatchedTables(session: Session, sql: string): Promise<WatchedTables> {
  const { tables, callsFunction } = await findTables(session, sql);
  const isKnown = !callsFunction && !tables.some(({ isView }) => isView);
  return isKnown ? tables.map(({ schema, table }) => ({ schema, table })) : [];
}

/** Whether a table that the statement reads was created or altered after this time, as far as the server shows. */
export async function wasAlteredSince(session: Session, sql: string, time: string): Promise<boolean> {
  const { created, age } = await readCreation(session, await findWatchedTables(session, sql));
  return created !== undefined && age - CREATE_TIME_STEP < (Date.now() - Date.parse(time)) * 1000;
}

/**
 * Takes, until the transaction ends, the metadata lock of every table that the statement reads, even through a view.
 * RENAME, TRUNCATE and ALTER wait for it, and writers do not. The clock keeps the statement out of the query cache.
 */
export async function lockDefinitions(session: Session, statement: string[]): Promise<void> {
  await session.select(statementFor(statement, '1 = 0 AND NOW() IS NULL'));
}

/** Runs one split's `work` under the locks of its tables, and says when it held them and what they were then. */
export async function withDefinitionsLocked<T>(
  session: Session,
  statement: string[],
  watched: WatchedTables,
  work: () => Promise<T>,
): Promise<T & { lock: TableLock }> {
  // The server drops the locks of a worker that has frozen, as it ends its statement, after an hour.
  await session.query('SET wait_timeout = 3600');
  const before = await readCounters(session);
  await session.query('START TRANSACTION');
  await lockDefinitions(session, statement);
  const counters = await readCounters(session);
  const [start] = await session.query(`SELECT ${CLOCK} AS clock`);
  const server = await identifyServer(session);
  const from = Number(start?.clock);
  const { created, age, showsSwaps } = await readCreation(session, watched);

  // TRUNCATE leaves no mark on a table that SELECT can see, so the server's count of such statements has to serve.
  // One that is counted while the lock is being taken may yet be waiting for it.
  const counted = ['Com_truncate', ...(showsSwaps ? [] : ['Com_rename_table', 'Com_alter_table'])];
  const isSteady = counted.every((name) => counters[name] !== undefined && counters[name] === before[name]);
  const version = created && isSteady ? fingerprint([created, counted.map((name) => counters[name])]) : undefined;

  const result = await work();
  // A table that took this one's place within the same second would have the same CREATE_TIME.
  const settled = version !== undefined && age >= 0 ? from + CREATE_TIME_STEP - age : from;
  const [end] = await session.query(
    `SELECT ${CLOCK} AS clock, SLEEP(LEAST(2, GREATEST(0, ${settled} - ${CLOCK}) / ${MICROSECONDS})) AS slept`,
  );
  const serverStart = from - (Number(counters.Uptime ?? 0) - 1) * MICROSECONDS;
  return { ...result, lock: { server, serverStart, from, to: Number(end?.clock), version } };
}

/** Changes if one of the tables is emptied or replaced, and at times if another is. */
export async function readVersion(session: Session, watched: WatchedTables): Promise<number> {
  const { Uptime, ...counters } = await readCounters(session);
  return fingerprint([counters, (await readCreation(session, watched)).created]);
}

async function readCounters(session: Session): Promise<Record<string, string | undefined>> {
  const rows = await session.query(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_truncate', 'Com_rename_table', 'Com_alter_table', 'Uptime')",
  );
  return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
}

interface Creation {
  /** Absent unless every table has a time. */
  created?: string[];
  /** Of the newest, in microseconds. */
  age: number;
  /** MariaDB gives an InnoDB table a new time when it is renamed, though not when a partition is exchanged. */
  showsSwaps: boolean;
}

async function readCreation(session: Session, watched: WatchedTables): Promise<Creation> {
  const selects = watched.map(
    (table) => `SELECT CREATE_TIME AS created, TIMESTAMPDIFF(MICROSECOND, CREATE_TIME, NOW(6)) AS age,
       VERSION() LIKE '%MariaDB%' AND ENGINE = 'InnoDB' AND CREATE_OPTIONS NOT LIKE '%partitioned%' AS showsSwaps
     FROM information_schema.TABLES WHERE ${isTable(table)}`,
  );
  const rows = selects.length > 0 ? await session.query(selects.join(' UNION ALL ')) : [];
  const created = rows.flatMap((row) => row.created ?? []);
  return {
    created: created.length > 0 && created.length === watched.length ? created : undefined,
    age: Math.min(...rows.map(({ age }) => Number(age))),
    showsSwaps: rows.every(({ showsSwaps }) => showsSwaps === '1'),
  };
}
