import { addressOf } from '../../databases/jdbc-url';
import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import { readLagSeconds, readThreadsRunning } from '../../databases/mysql/server-load';
import type { BackOffLimits } from '../../job/back-off';
import type { Access, ConfiguredDatabase } from '../worker-context';

/** A reason to back off. */
export interface Overload {
  cause: 'threads' | 'lag' | 'replication_stopped' | 'unreachable';
  /** Such as `db:3306 is 41 s behind, and the limit is 30`. */
  reason: string;
}

/** Gives the first limit that is exceeded. */
export type FindOverload = () => Promise<Overload | undefined>;

const FRESH_MS = 1000;

/** Undefined if neither the worker nor the job sets a limit. A job can add limits, and cannot loosen the worker's. */
export function overloadFinder(
  access: Access,
  database: ConfiguredDatabase,
  writes: boolean,
  ofJob: BackOffLimits = {},
): FindOverload | undefined {
  const checks = [database.backOff, ofJob].flatMap((limits) => checksOf(access, database, writes, limits));
  if (checks.length === 0) return undefined;
  return async () => (await Promise.all(checks.map((check) => check()))).find(Boolean);
}

function checksOf(
  access: Access,
  database: ConfiguredDatabase,
  writes: boolean,
  limits: BackOffLimits,
): FindOverload[] {
  const { maxThreadsRunning, maxLagSeconds, replicas = database.backOff.replicas } = limits;
  const watched = replicas?.map((name) => access.database(name, 'backOff.replicas')) ?? [database];
  return [
    ...(maxThreadsRunning === undefined ? [] : [checkThreads(database.login, writes, maxThreadsRunning)]),
    ...(maxLagSeconds === undefined ? [] : watched.map(({ login }) => checkLag(login, maxLagSeconds))),
  ];
}

function checkThreads(login: MySqlLogin, writes: boolean, limit: number): FindOverload {
  return async () => {
    const threads = await (writes ? threadsOfWriter : threadsOfReader)(login);
    if (threads <= limit) return undefined;
    return {
      cause: 'threads',
      reason: `${addressOf(login)} has ${threads} threads running, and the limit is ${limit}`,
    };
  };
}

function checkLag(login: MySqlLogin, limit: number): FindOverload {
  return async () => {
    const seconds = await lagSeconds(login);
    if (seconds === undefined)
      return { cause: 'replication_stopped', reason: `replication is not running on ${addressOf(login)}` };
    if (seconds <= limit) return undefined;
    return { cause: 'lag', reason: `${addressOf(login)} is ${seconds} s behind, and the limit is ${limit}` };
  };
}

/** However many splits want to know, a server is asked one question at a time, and at most once a second. */
function shared<T>(read: (login: MySqlLogin) => Promise<T>): (login: MySqlLogin) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (login) => {
    const key = JSON.stringify({ ...login, database: undefined });
    const answer =
      answers.get(key) ?? read(login).finally(() => void setTimeout(() => answers.delete(key), FRESH_MS).unref());
    answers.set(key, answer);
    return answer;
  };
}

const threadsOfReader = shared((login) => readThreadsRunning(login, false));
const threadsOfWriter = shared((login) => readThreadsRunning(login, true));
const lagSeconds = shared(readLagSeconds);
