import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { isLive, newestLease, takeLeaseAfter } from '../../../workers/local-server/lease';

const root = mkdtempSync(join(tmpdir(), 'decant-local-server-'));
const main = join(root, 'main.js');
const patiently = { timeout: 60_000 };

// Each command is a real process, with no more of Decant in it than this.
beforeAll(() => {
  const server = JSON.stringify(resolve('dist/cli/commands/server'));
  writeFileSync(
    main,
    `require(${server}).runServer(process.argv.slice(2)).catch((error) => {
       console.error(error.name + ': ' + error.message);
       process.exitCode = 2;
     });`,
  );
});

afterAll(() => rmSync(root, { recursive: true }));

/** A user with a state folder of their own, whose server is stopped after the test. */
function newUser() {
  const stateHome = mkdtempSync(join(root, 'state with spaces '));
  const begin = (action, env = {}) => {
    let child: ChildProcess;
    // This waits for the output to close too, so it hangs if the server keeps the command's stdio.
    const done = new Promise((finish) => {
      const options = {
        env: { ...process.env, XDG_STATE_HOME: stateHome, ...env },
      };
      child = execFile(process.execPath, [main, action], options, (error, stdout, stderr) => {
        const field = (name) => stdout.match(new RegExp(`^${name}: +(.*)$`, 'm'))?.[1];
        const pid = Number(field('Process'));
        finish({ code: error?.code ?? 0, stdout, stderr, address: field('Address'), uiUrl: field('Web UI'), pid });
      });
    });
    return { child, done };
  };
  const run = (action, env = {}) => begin(action, env).done;
  onTestFinished(() => run('stop'));
  return { dir: join(stateHome, 'decant'), begin, run };
}

/** Puts a script in the place of `temporal`, to inject a fault. */
function fakeTemporal(script) {
  const bin = mkdtempSync(join(root, 'bin'));
  writeFileSync(join(bin, 'temporal'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { PATH: `${bin}${delimiter}${process.env.PATH}` };
}

function serverPids(user) {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(`--db-filename\0${user.dir}`);
      } catch {
        return false;
      }
    })
    .map(Number);
}

async function killServer(user) {
  const [pid] = serverPids(user);
  process.kill(pid, 'SIGKILL');
  await vi.waitFor(() => expect(isLive(newestLease(user.dir))).toBe(false), patiently);
}

async function withClient(address, use) {
  const connection = await Connection.connect({ address });
  try {
    return await use(new Client({ connection }));
  } finally {
    await connection.close();
  }
}

const startWorkflow = (address, workflowId) =>
  withClient(address, (client) => client.workflow.start('Idle', { workflowId, taskQueue: 'nobody' }));

const statusOfWorkflow = (address, workflowId) =>
  withClient(address, async (client) => (await client.workflow.getHandle(workflowId).describe()).status.name);

async function startMany(user) {
  const results = await Promise.all(Array.from({ length: 8 }, () => user.run('start')));
  const { address } = results[0];
  expect(results).toMatchObject(Array(8).fill({ code: 0, stderr: '', address }));
  expect(serverPids(user)).toHaveLength(1);
  return address;
}

async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

test('eight commands at once share one server, and again after it is killed and its id is reused', async () => {
  const user = newUser();
  const address = await startMany(user);
  await startWorkflow(address, 'before');

  await killServer(user);
  // As after a reboot, another process has the old id. It must be neither trusted nor signalled.
  const bystander = spawn('sleep', ['600'], { detached: true });
  onTestFinished(() => void bystander.kill());
  writeFileSync(join(newestLease(user.dir).dir, 'pid'), `${bystander.pid}`);
  expect((await user.run('status')).code).toBe(1);
  expect((await user.run('stop')).stdout).toContain('not running');
  // Neither the data nor the address depends on this file.
  rmSync(join(user.dir, 'last-ports'));

  const again = await startMany(user);
  expect(again).toBe(address);
  expect(await statusOfWorkflow(again, 'before')).toBe('RUNNING');
  await startWorkflow(again, 'after');
  expect(bystander.signalCode).toBeNull();
});

test('start, status and stop, with the data kept even if the port is lost', async () => {
  const user = newUser();
  expect(await user.run('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('not running') });
  expect(await user.run('stop')).toMatchObject({ code: 0, stdout: expect.stringContaining('not running') });

  const { address, uiUrl } = await user.run('start', { SHOP_PASSWORD: 'hunter2' });
  const status = await user.run('status');
  expect(status).toMatchObject({ code: 0, address, uiUrl, pid: serverPids(user)[0] });
  expect(address).toMatch(/^127\.0\.0\.1:\d+$/);
  expect(await (await fetch(uiUrl)).text()).toContain('<html');
  expect(statSync(user.dir).mode & 0o777).toBe(0o700);
  expect(statSync(join(user.dir, 'data/temporal.db')).mode & 0o777).toBe(0o600);
  expect(readFileSync(`/proc/${status.pid}/environ`, 'utf8')).not.toContain('hunter2');
  await startWorkflow(address, 'kept');

  expect(await user.run('stop')).toMatchObject({ code: 0, stdout: expect.stringContaining('has stopped') });
  expect(serverPids(user)).toEqual([]);

  await listen(createServer(), Number(address.split(':')[1]));
  const moved = await user.run('start');
  expect(moved.address).not.toBe(address);
  expect(await statusOfWorkflow(moved.address, 'kept')).toBe('RUNNING');
  await startWorkflow(moved.address, 'moved');
});

test('a server whose starter was killed is adopted and can be stopped, and a half-made one starts afresh', async () => {
  const user = newUser();
  const starter = user.begin('start');
  await vi.waitFor(() => expect(serverPids(user)).not.toEqual([]), { ...patiently, interval: 5 });
  starter.child.kill('SIGKILL');

  await startWorkflow(await startMany(user), 'adopted');
  // Another state folder has a server of its own. This one's first is killed while it creates its database.
  const other = newUser();
  const halfMade = fakeTemporal(`: >'${join(other.dir, 'data', 'temporal.db')}'; kill -9 $$`);
  expect((await other.run('start', halfMade)).code).toBe(2);
  const { address } = await other.run('start');
  await startWorkflow(address, 'fresh');
  await expect(statusOfWorkflow(address, 'adopted')).rejects.toThrow(/not found/);

  await user.run('stop');
  expect(serverPids(user)).toEqual([]);
});

test('a lease goes to one taker, ends with its holder, and cannot be won late', () => {
  const home = mkdtempSync(join(root, 'leases'));
  const none = newestLease(home);
  for (let round = 0; round < 4; round++) {
    const dead = newestLease(home);
    const lease = takeLeaseAfter(home, dead);
    expect(takeLeaseAfter(home, dead)).toBeUndefined();
    expect(isLive(lease)).toBe(true);
    closeSync(lease.fd);
    expect(isLive(lease)).toBe(false);
  }
  expect(readdirSync(home).sort()).toEqual(['run-3', 'run-4']);
  expect(takeLeaseAfter(home, none)).toBeUndefined();
});

test('a server that cannot start gives its reason', async () => {
  const { stderr } = await newUser().run('start', fakeTemporal('echo "disk I/O error" >&2; exit 1'));
  expect(stderr).toMatch(/^DecantError: .*exits as it starts \(disk I\/O error\).*server\.log.*\n$/);
});

test('a failed download gives one message', async () => {
  // The proxy refuses the download, so nothing leaves this machine.
  const refuse = vi.fn((_request, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  const proxy = `http://127.0.0.1:${await listen(createServer().on('connect', refuse))}`;
  const PATH = process.env.PATH.split(delimiter)
    .filter((dir) => !existsSync(join(dir, 'temporal')))
    .join(delimiter);
  const proxies = { HTTPS_PROXY: proxy, https_proxy: proxy, NO_PROXY: '', no_proxy: '' };

  const { stderr } = await newUser().run('start', { PATH, ...proxies });
  expect(refuse).toHaveBeenCalled();
  expect(stderr).toMatch(/^DecantError: No temporal program is on PATH.*failed to download.*TEMPORAL_ADDRESS.*\n$/);
});

test('a state folder that cannot be made is named', async () => {
  const { stderr } = await newUser().run('start', { XDG_STATE_HOME: main });
  expect(stderr).toMatch(/^DecantError: .*cannot keep its state in .*XDG_STATE_HOME/);
});

test('an unknown action is refused', async () => {
  expect((await newUser().run('restart')).stderr).toBe(
    'DecantError: Name one action: decant server start|status|stop|codec|approve NAME.\n',
  );
});
