import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { DecantError } from '../../job/errors';
import { builtFile } from '../built-files';
import type { HeldLease, Lease } from './lease';
import { createFile, createKey, readJson, replaceFile, writeUnencrypted } from './state-files';

export const HOST = '127.0.0.1';

export interface Ports {
  grpc: number;
  ui: number;
}

export interface ServerProcess extends Ports {
  pid: number;
}

const ANY_PORTS: Ports = { grpc: 0, ui: 0 };
const DATABASE = 'temporal.db';
/** Lies beside a new database until a server has answered from it. */
const UNFINISHED = 'unfinished';

const run = promisify(execFile);

export function dataDirOf(home: string): string {
  return join(home, 'data');
}

export function logOf(lease: Lease): string {
  return join(lease.dir, 'server.log');
}

/** The lease's server, once it has been launched. */
export function processOf(lease: Lease): ServerProcess | undefined {
  const ports = readJson<Ports>(join(lease.dir, 'ports'));
  const pid = readJson<number>(join(lease.dir, 'pid'));
  return ports && pid ? { ...ports, pid } : undefined;
}

/** Records that a server has answered on these ports, which also shows that its database is whole. */
export function recordWorkingPorts(home: string, { grpc, ui }: Ports): void {
  rmSync(join(dataDirOf(home), UNFINISHED), { force: true });
  replaceFile(join(home, 'last-ports'), JSON.stringify({ grpc, ui }));
}

/** Starts the server and hands it the lease. */
export async function launch(home: string, lease: HeldLease, previous: Lease): Promise<void> {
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
  return onPath ? resolve(onPath.stdout.trim()) : downloadedProgram(home);
}

async function downloadedProgram(home: string): Promise<string> {
  const { version } = require('@temporalio/worker/package.json') as { version: string };
  const program = join(home, `temporal-sdk-typescript-${version}`);
  if (existsSync(program)) return program;

  // The SDK's runtime is one to a process and takes over its signals, so the download gets a process of its own.
  const script = builtFile('workers/local-server/download.js');
  const { stdout } = await run(process.execPath, [script, home, version], {
    timeout: 600_000,
    killSignal: 'SIGKILL',
  }).catch(() => ({ stdout: '' }));
  if (existsSync(program)) return program;

  throw new DecantError(
    'Unavailable',
    `No temporal program is on PATH, and it could not be downloaded (${stdout.trim() || 'the download broke off'}). ` +
      "Install Temporal's CLI (https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS to a running server.",
  );
}
