import type { Login, ServerLoad } from '../../databases/database';
import { driverOf, withConnection } from '../../databases/drivers';
import { addressOf } from '../../databases/shared/jdbc-url';
import type { BackOffLimits } from '../../job/back-off';
import { DecantError } from '../../job/errors';
import type { Access, ConfiguredDatabase } from '../../lake/access';

/** A reason to back off. */
export interface Overload {
  cause: 'threads' | 'lag' | 'replication_stopped' | 'unreachable';
  /** Such as `db:3306 is 41 s behind, and the limit is 30`. */
  reason: string;
}

/** Gives the first limit that is exceeded. */
export type FindOverload = () => Promise<Overload | undefined>;

const FRESH_MS = 1000;
const LOOK_TIMEOUT_MS = 15_000;

/** Undefined if neither the worker nor the job sets a limit. A job can add limits, and cannot loosen the worker's. */
export function overloadFinder(
  access: Access,
  database: ConfiguredDatabase,
  writes: boolean,
  ofJob: BackOffLimits = {},
): FindOverload | undefined {
  function checksOf(limits: BackOffLimits): FindOverload[] {
    const { maxThreadsRunning, maxLagSeconds, replicas = database.backOff.replicas } = limits;
    const watched = replicas?.map((name) => access.database(name, 'backOff.replicas')) ?? [database];
    return [
      ...(maxThreadsRunning === undefined ? [] : [checkThreads(database.login, writes, maxThreadsRunning)]),
      ...(maxLagSeconds === undefined ? [] : watched.map(({ login }) => checkLag(login, maxLagSeconds))),
    ];
  }
  const checks = [database.backOff, ofJob].flatMap(checksOf);
  if (checks.length === 0) return undefined;
  return async () => (await Promise.all(checks.map((check) => check()))).find(Boolean);
}

function checkThreads(login: Login, writes: boolean, limit: number): FindOverload {
  return async () => {
    const threads = await (writes ? threadsOfWriter : threadsOfReader)(login);
    if (threads <= limit) return undefined;
    const reason = `${addressOf(login)} has ${threads} threads running, and the limit is ${limit}`;
    return { cause: 'threads', reason };
  };
}

function checkLag(login: Login, limit: number): FindOverload {
  return async () => {
    const seconds = await lagSeconds(login);
    if (seconds === 'not a replica') {
      const message = `${nameOf(login)} is not a replica, so it has no lag to limit. Name the replicas to watch in \`backOff.replicas\`.`;
      throw new DecantError('InvalidJob', message, 'backOff.replicas');
    }
    if (seconds === 'stopped')
      return { cause: 'replication_stopped', reason: `replication is not running on ${addressOf(login)}` };
    if (seconds <= limit) return undefined;
    return { cause: 'lag', reason: `${addressOf(login)} is ${seconds} s behind, and the limit is ${limit}` };
  };
}

/** However many splits want to know, a server is asked one question at a time, and at most once a second. */
function shared<T>(writable: boolean, read: (load: ServerLoad) => Promise<T>): (login: Login) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (login) => {
    const key = JSON.stringify({ ...login, database: undefined });
    const answer =
      answers.get(key) ??
      look(login, writable, read).finally(() => void setTimeout(() => answers.delete(key), FRESH_MS).unref());
    answers.set(key, answer);
    return answer;
  };
}

/** `writable` chooses the host as an export does. */
async function look<T>(login: Login, writable: boolean, read: (load: ServerLoad) => Promise<T>): Promise<T> {
  const deadline = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  try {
    return await withConnection(login, { writable, isMonitor: true }, deadline, ({ load }) => read(load));
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw new DecantError('Unavailable', `${nameOf(login)} is too slow to say how busy it is.`);
  }
}

const nameOf = (login: Login): string => `${driverOf(login).name} at ${addressOf(login)}`;
const threadsOfReader = shared(false, (load) => load.countRunning());
const threadsOfWriter = shared(true, (load) => load.countRunning());
const lagSeconds = shared(false, (load) => load.readLag());
