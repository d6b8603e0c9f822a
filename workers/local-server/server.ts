/** The user's own Temporal server, for when none is configured. It outlives the command that starts it. */
import { chmodSync, closeSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DecantError, messageOf } from '../../job/errors';
import { dataDirOf, HOST, launch, logOf, type Ports, processOf, recordWorkingPorts } from './launch';
import { isLive, type Lease, newestLease, takeLeaseAfter } from './lease';

export interface LocalServer {
  address: string;
  uiUrl: string;
  dataDir: string;
}

export interface LocalServerStatus extends LocalServer {
  pid: number;
  stateDir: string;
}

const POLL_MS = 100;
const WATCH_MS = 500;
const START_LIMIT_MS = 180_000;
const STOP_GRACE_MS = 20_000;
/** A port that was free can be taken before the server binds it. */
const MAX_LAUNCHES = 3;

/** Returns the running server, after starting it if need be. Its default namespace is ready for use. */
export async function startLocalServer(): Promise<LocalServer> {
  const home = createStateDir();
  let launches = 0;
  for (;;) {
    const lease = newestLease(home);
    if (isLive(lease)) {
      const server = await whenReady(home, lease);
      if (server) return server;
    } else if (launches === MAX_LAUNCHES) {
      throw failedToStart(lease);
    } else if (await launchAfter(home, lease)) {
      launches++;
    }
  }
}

/**
 * Starts the server again whenever it dies, for as long as this process runs. One that was stopped stays stopped.
 * Resolves, with the reason, only if the server cannot be had at `address` any more.
 */
export async function keepLocalServerAt(address: string): Promise<Error> {
  const home = stateDir();
  try {
    for (;;) {
      await sleep(WATCH_MS, undefined, { ref: false });
      const lease = newestLease(home);
      if (existsSync(stopMark(lease))) continue;
      const server = isLive(lease) ? await localServerStatus() : await startLocalServer();
      if (server && server.address !== address)
        throw new Error(`it has moved to ${server.address}. Start this command again.`);
    }
  } catch (error) {
    return new DecantError('Unavailable', `The local Temporal server is lost: ${messageOf(error)}`);
  }
}

/** Whether this is the address of the running server. */
export function isLocalServerAt(address: string): boolean {
  const [, port] = /^(?:127\.0\.0\.1|localhost):(\d+)$/.exec(address) ?? [];
  try {
    const lease = port ? liveLease(stateDir()) : undefined;
    return !!lease && processOf(lease)?.grpc === Number(port);
  } catch {
    // Whoever has a server of their own needs no state folder.
    return false;
  }
}

/** The server, if it is running and ready. */
export async function localServerStatus(): Promise<LocalServerStatus | undefined> {
  const home = stateDir();
  const lease = liveLease(home);
  const server = lease && processOf(lease);
  if (!server || !(await isReady(home, lease, server))) return undefined;
  return { ...addressesOf(server), dataDir: dataDirOf(home), pid: server.pid, stateDir: home };
}

/** Stops the server and keeps its data. Returns whether one was running. */
export async function stopLocalServer(): Promise<boolean> {
  const lease = liveLease(stateDir());
  if (!lease) return false;
  writeFileSync(stopMark(lease), '');
  rmSync(readyMark(lease), { force: true });
  const deadline = Date.now() + STOP_GRACE_MS;
  let sent: NodeJS.Signals | undefined;
  while (isLive(lease)) {
    const server = processOf(lease);
    const signal = Date.now() < deadline ? 'SIGTERM' : 'SIGKILL';
    if (server && signal !== sent) {
      signalGroup(server.pid, signal);
      sent = signal;
    }
    await sleep(POLL_MS);
  }
  return true;
}

function stateDir(): string {
  // The XDG specification says to ignore a relative path.
  const base = process.env.XDG_STATE_HOME ?? '';
  return join(isAbsolute(base) ? base : join(homedir(), '.local', 'state'), 'decant');
}

function createStateDir(): string {
  const home = stateDir();
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    chmodSync(home, 0o700);
    return home;
  } catch (error) {
    throw new DecantError(
      'AccessDenied',
      `The local Temporal server cannot keep its state in ${home} (${messageOf(error)}). ` +
        'Set XDG_STATE_HOME to a folder of your own, or TEMPORAL_ADDRESS to a running server.',
    );
  }
}

function liveLease(home: string): Lease | undefined {
  const lease = existsSync(home) ? newestLease(home) : undefined;
  return lease && isLive(lease) ? lease : undefined;
}

async function launchAfter(home: string, dead: Lease): Promise<boolean> {
  const lease = takeLeaseAfter(home, dead);
  if (!lease) return false;
  try {
    await launch(home, lease, dead);
    return true;
  } finally {
    closeSync(lease.fd);
  }
}

/** Waits for the lease's server. Returns nothing if it, or its starter, dies first. */
async function whenReady(home: string, lease: Lease): Promise<LocalServer | undefined> {
  const deadline = Date.now() + START_LIMIT_MS;
  while (isLive(lease)) {
    const server = processOf(lease);
    if (server && (await isReady(home, lease, server))) return { ...addressesOf(server), dataDir: dataDirOf(home) };
    if (Date.now() > deadline) {
      throw new DecantError(
        'Unavailable',
        `The local Temporal server is not ready after ${START_LIMIT_MS / 1000} s. ` +
          `See ${logOf(lease)}, stop the server and try again.`,
      );
    }
    await sleep(POLL_MS);
  }
  return undefined;
}

async function isReady(home: string, lease: Lease, ports: Ports): Promise<boolean> {
  if (existsSync(readyMark(lease))) return true;
  if (!(await answers(ports)) || !isLive(lease)) return false;
  recordWorkingPorts(home, ports);
  writeFileSync(readyMark(lease), '');
  return true;
}

/** The Web UI passes this request on to the server, so it proves both, and the namespace, with no gRPC client. */
async function answers(ports: Ports): Promise<boolean> {
  const url = `${addressesOf(ports).uiUrl}/api/v1/namespaces/default/workflows?pageSize=1`;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
    await response.arrayBuffer();
    return response.ok;
  } catch {
    return false;
  }
}

function readyMark(lease: Lease): string {
  return join(lease.dir, 'ready');
}

function stopMark(lease: Lease): string {
  return join(lease.dir, 'stopped');
}

function addressesOf({ grpc, ui }: Ports): Omit<LocalServer, 'dataDir'> {
  return { address: `${HOST}:${grpc}`, uiUrl: `http://${HOST}:${ui}` };
}

/** Signals the whole group, since `temporal` may be a wrapper around the real program. */
function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

function failedToStart(lease: Lease): DecantError {
  const log = logOf(lease);
  const lastLine = existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n').at(-1) : '';
  return new DecantError(
    'Unavailable',
    `The local Temporal server exits as it starts (${lastLine || 'it gives no reason'}). ` +
      `See ${log}, or set TEMPORAL_ADDRESS to a running server.`,
  );
}
