/** The user's own Temporal server, for when none is configured. It outlives the command that starts it. */

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { DecantError, hasCode, messageOf } from '../../job/errors';
import { builtFile } from '../built-files';
import { type HeldLease, isLive, type Lease, newestLease, takeLeaseAfter } from './lease';
import { createFile, createKey, readJson, replaceFile, writeUnencrypted } from './state-files';

export const HOST = '127.0.0.1';

interface Ports {
  grpc: number;
  ui: number;
}

export interface LocalServer {
  address: string;
  uiUrl: string;
  dataDir: string;
}

const POLL_MS = 100;
const WATCH_MS = 500;
const START_LIMIT_MS = 180_000;
const STOP_GRACE_MS = 20_000;
/** A port that was free can be taken before the server binds it. */
const MAX_LAUNCHES = 3;
const ANY_PORTS: Ports = { grpc: 0, ui: 0 };
const DATABASE = 'temporal.db';
/** Lies beside a new database until a server has answered from it. */
const UNFINISHED = 'unfinished';

const run = promisify(execFile);

const dataDirOf = (home: string): string => join(home, 'data');
const logOf = (lease: Lease): string => join(lease.dir, 'server.log');
const readyMark = (lease: Lease): string => join(lease.dir, 'ready');
const stopMark = (lease: Lease): string => join(lease.dir, 'stopped');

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
export async function localServerStatus(): Promise<(LocalServer & { pid: number; stateDir: string }) | undefined> {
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
  // An answer shows that the database is whole, and that these ports work.
  rmSync(join(dataDirOf(home), UNFINISHED), { force: true });
  replaceFile(join(home, 'last-ports'), JSON.stringify({ grpc: ports.grpc, ui: ports.ui }));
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

function addressesOf({ grpc, ui }: Ports): Omit<LocalServer, 'dataDir'> {
  return { address: `${HOST}:${grpc}`, uiUrl: `http://${HOST}:${ui}` };
}

/** Signals the whole group, since `temporal` may be a wrapper around the real program. */
function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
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

/** The lease's server, once it has been launched. */
function processOf(lease: Lease): (Ports & { pid: number }) | undefined {
  const ports = readJson<Ports>(join(lease.dir, 'ports'));
  const pid = readJson<number>(join(lease.dir, 'pid'));
  return ports && pid ? { ...ports, pid } : undefined;
}

/** Starts the server and hands it the lease. */
async function launch(home: string, lease: HeldLease, previous: Lease): Promise<void> {
  const program = await findTemporalProgram(home);
  const lastPorts = readJson<Ports>(join(home, 'last-ports')) ?? processOf(previous);
  const data = dataDirOf(home);
  // Temporal creates its tables only in a new file, so it cannot recover from a kill during its first start.
  if (existsSync(join(data, UNFINISHED)) && existsSync(join(data, DATABASE))) {
    renameSync(data, `${data}-unfinished-${Date.now()}`);
  }
  mkdirSync(data, { recursive: true, mode: 0o700 });
  if (existsSync(join(data, DATABASE))) {
    chmodSync(join(data, DATABASE), 0o600);
  } else {
    createFile(join(data, UNFINISHED), '');
    createKey(data);
    writeUnencrypted(data, { digests: [], schedules: [] });
  }

  // On the same ports, commands that were running find the server again.
  const ports = await freePorts(lastPorts ?? ANY_PORTS);
  replaceFile(join(lease.dir, 'ports'), JSON.stringify(ports));

  const command = [
    ...[program, 'server', 'start-dev', '--db-filename', join(data, DATABASE)],
    ...['--ip', HOST, '--port', `${ports.grpc}`, '--ui-port', `${ports.ui}`, '--log-level', 'error'],
    ...['--dynamic-config-value', 'frontend.enableServerVersionCheck=false'],
    // The default of 20 polls a second makes each step of a workflow wait up to 100 ms.
    ...['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
  ];
  const log = openSync(logOf(lease), 'a');
  // The server writes its own id, since its starter may be killed before it can.
  const script = 'umask 077 && echo $$ >pid.new && mv pid.new pid && exec "$@"';
  const server = spawn('/bin/sh', ['-c', script, 'sh', ...command], {
    cwd: lease.dir,
    detached: true,
    env: { PATH: process.env.PATH, HOME: process.env.HOME },
    stdio: ['ignore', log, log, lease.fd],
  });
  closeSync(log);
  server.unref();
  await once(server, 'spawn');
}

async function freePorts(preferred: Ports): Promise<Ports> {
  const grpc = await listen(preferred.grpc).catch(() => listen(0));
  const ui = await listen(preferred.ui).catch(() => listen(0));
  return { grpc: release(grpc), ui: release(ui) };
}

async function listen(port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(port, HOST);
  await once(server, 'listening');
  return server;
}

function release(server: Server): number {
  const { port } = server.address() as AddressInfo;
  server.close();
  return port;
}

/** The `temporal` on PATH, or else the one that Temporal's SDK downloads into `home`. */
async function findTemporalProgram(home: string): Promise<string> {
  const onPath = await run('/bin/sh', ['-c', 'command -v temporal']).catch(() => undefined);
  if (onPath) return resolve(onPath.stdout.trim());

  const { version } = require('@temporalio/worker/package.json') as { version: string };
  const program = join(home, `temporal-sdk-typescript-${version}`);
  if (existsSync(program)) return program;

  // The SDK's runtime is one to a process and takes over its signals, so the download gets a process of its own.
  const script = builtFile('bundles/download.js');
  const limit = { timeout: 600_000, killSignal: 'SIGKILL' } as const;
  const { stdout } = await run(process.execPath, [script, home, version], limit).catch(() => ({ stdout: '' }));
  if (existsSync(program)) return program;

  throw new DecantError(
    'Unavailable',
    `No temporal program is on PATH, and it could not be downloaded (${stdout.trim() || 'the download broke off'}). ` +
      "Install Temporal's CLI (https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS to a running server.",
  );
}
