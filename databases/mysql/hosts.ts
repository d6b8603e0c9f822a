// Which of a URL's hosts a connection goes to.
import { promises as dns } from 'node:dns';
import type { Connection, QueryError } from 'mysql2';
import { asInFailover, DecantError, messageOf } from '../../job/errors';
import { addressOf } from '../shared/jdbc-url';
import { connect, LoginTimeout } from './connect';
import { translateError } from './errors';
import type { MySqlLogin } from './jdbc-url';
import { socketOf } from './wire/driver-internals';

/** A connection, and a login that names only the host that it reached. */
export interface Link {
  connection: Connection;
  login: MySqlLogin;
}

interface Candidate extends Link {
  isWritable: boolean;
  /** The same for two addresses of one server, and for the members of a cluster that checks their writes against each other. */
  group: string;
  /** Undefined if the account may not see that. */
  replicates?: boolean;
}

const SILENT_HOST_MS = 60_000;
const ANSWER_TIMEOUT_MS = 10_000;
/** No SELECT, which a proxy might send to a replica. */
const SHOW_ROLE = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'innodb_read_only', 'hostname', 'port',
  'server_id', 'datadir', 'wsrep_on', 'wsrep_cluster_name', 'group_replication_group_name')`;

/** When each address last timed out. Waiting for a dead machine at every connection would slow a run to a crawl. */
const timedOut = new Map<string, number>();

/** A login for each host, in the order in which they are tried. */
export async function hostsOf({ otherHosts = [], isSrv, ...first }: MySqlLogin): Promise<MySqlLogin[]> {
  if (!isSrv) return [first, ...otherHosts.map((address) => ({ ...first, ...address }))];
  const records = await dns.resolveSrv(first.host).catch((error: unknown) => {
    throw new DecantError('Unavailable', `The SRV records of ${first.host} cannot be read: ${messageOf(error)}.`);
  });
  return records
    .toSorted((a, b) => a.priority - b.priority || b.weight - a.weight || a.name.localeCompare(b.name))
    .map(({ name, port }) => ({ ...first, host: name, port }));
}

export function isSilent(login: MySqlLogin): boolean {
  return Date.now() - (timedOut.get(addressOf(login)) ?? 0) < SILENT_HOST_MS;
}

/** The first host that answers. One that refuses the login has answered. */
export async function connectToFirst(login: MySqlLogin, signal: AbortSignal): Promise<Link> {
  const hosts = await hostsOf(login);
  const failures: DecantError[] = [];
  for (const host of hosts.toSorted((a, b) => Number(isSilent(a)) - Number(isSilent(b)))) {
    try {
      return await link(host, signal);
    } catch (error) {
      if (hosts.length === 1 || !(error as DecantError).retryable) throw error;
      failures.push(error as DecantError);
    }
  }
  const error = new DecantError('Unavailable', `No host answers. ${failures.map(messageOf).join(' ')}`);
  const mayBeFailover = failures.some((each) => each.mayBeFailover);
  throw asInFailover(error, mayBeFailover);
}

/** The one host that takes writes. An administrator's account can write to a read-only server, so each is asked. */
export async function connectToWriter(login: MySqlLogin, signal: AbortSignal): Promise<Link> {
  const hosts = await hostsOf(login);
  if (hosts.length === 1) return link(hosts[0] as MySqlLogin, signal);

  const ask = (some: MySqlLogin[]): Promise<(Candidate | DecantError)[]> =>
    Promise.all(
      some.map((host) => askRole(host, signal).catch((error: unknown) => translateError(error, addressOf(host)))),
    );
  const silent = hosts.filter(isSilent);
  const answers = await ask(hosts.filter((host) => !silent.includes(host)));
  if (!answers.some(isWriter)) answers.push(...(await ask(silent)));

  const writer = answers.find(isWriter);
  const answered = answers.filter((each) => 'connection' in each);
  const doubt = writer && findDoubt(writer, answered, answered.length < hosts.length);
  for (const each of answered) if (doubt || each !== writer) hangUp(each.connection);
  if (!writer) throw noWriter(answers);
  if (doubt) throw asInFailover(new DecantError('Unavailable', doubt));
  return writer;
}

/** Why a host that takes writes may not be the primary. */
function findDoubt(writer: Candidate, answered: Candidate[], isAnyDown: boolean): string | undefined {
  const address = addressOf(writer.login);
  const others = answered.filter(({ group }) => group !== writer.group);
  // They would not see each other's ledger in time, and a run that moved between them could publish twice.
  const rival = others.find(isWriter);
  if (rival) {
    return `Both ${address} and ${addressOf(rival.login)} take writes. Name one of them in the URL, or set read_only on the other.`;
  }
  const advice = 'If it is the primary, name it alone in the URL';
  // A primary may replicate too, from its standby or from a server that is not listed.
  if (writer.replicates && (isAnyDown || others.some(({ replicates }) => replicates === false))) {
    return `Only ${address} takes writes, and it is a replica. ${advice}. If not, set read_only on it.`;
  }
  // A run that has begun found the other hosts read-only, so one that takes writes now has been promoted.
  if (writer.replicates === undefined && isAnyDown && !writer.login.hasBegun) {
    return `A host is down, and the account cannot see whether ${address} is its replica. ${advice}, or grant REPLICATION CLIENT.`;
  }
  return undefined;
}

export function hangUp(connection: Connection): void {
  connection.end(() => undefined);
  socketOf(connection).destroySoon();
}

async function link(login: MySqlLogin, signal: AbortSignal): Promise<Link> {
  timedOut.delete(addressOf(login));
  try {
    return { connection: await connect(login, signal), login };
  } catch (error) {
    if (error instanceof LoginTimeout) timedOut.set(addressOf(login), Date.now());
    throw error;
  }
}

async function askRole(login: MySqlLogin, signal: AbortSignal): Promise<Candidate> {
  const { connection } = await link(login, signal);
  try {
    const rows = await show(connection, SHOW_ROLE);
    const facts = Object.fromEntries(rows.map(({ Variable_name, Value }) => [Variable_name, String(Value ?? '')]));
    const cluster = facts.wsrep_on === 'ON' ? facts.wsrep_cluster_name : facts.group_replication_group_name;
    const group = cluster || JSON.stringify([facts.hostname, facts.port, facts.server_id, facts.datadir]);
    const isWritable = facts.read_only === 'OFF' && facts.innodb_read_only !== 'ON';
    return { connection, login, group, isWritable, replicates: cluster ? false : await askReplicates(connection) };
  } catch (error) {
    socketOf(connection).destroy();
    throw error;
  }
}

async function askReplicates(connection: Connection): Promise<boolean | undefined> {
  // MariaDB tells any account.
  const [counter] = await show(connection, "SHOW GLOBAL STATUS LIKE 'Slaves_running'");
  if (counter) return String(counter.Value) !== '0';
  for (const word of ['Replica', 'Slave']) {
    const sources = await show(connection, `SHOW ${word} STATUS`).catch((error: QueryError) =>
      'sqlMessage' in error ? undefined : Promise.reject(error),
    );
    if (sources)
      return sources.some((row) => ['IO', 'SQL'].some((it) => String(row[`${word}_${it}_Running`]) !== 'No'));
  }
  return undefined;
}

async function show(connection: Connection, sql: string): Promise<Record<string, Buffer | null>[]> {
  const [rows] = await connection.promise().query({ sql, timeout: ANSWER_TIMEOUT_MS });
  return rows as Record<string, Buffer | null>[];
}

function isWriter(answer: Candidate | DecantError): answer is Candidate {
  return 'connection' in answer && answer.isWritable;
}

function noWriter(answers: (Candidate | DecantError)[]): DecantError {
  const refusals = answers.filter((each) => each instanceof DecantError).filter(({ retryable }) => !retryable);
  if (refusals[0] && refusals.length === answers.length) return refusals[0];
  const reasons = answers.map((each) => ('login' in each ? `${addressOf(each.login)} is read-only.` : each.message));
  const advice = 'Unless a failover is under way, add the primary to the URL.';
  const error = new DecantError('Unavailable', `No host takes writes. ${reasons.join(' ')} ${advice}`);
  const mayBeFailover = answers.some((each) => 'login' in each || each.mayBeFailover);
  return asInFailover(error, mayBeFailover);
}
