/**
 * Decides which process runs the local server.
 *
 * A lease is a numbered folder with a named pipe in it, and is live while some process holds that pipe open: first
 * the starter, then the server, which inherits it. The kernel keeps that fact, so no kill, reboot or reused process id
 * can make it stale. A dead lease is never removed to make room: starters compete for the next number.
 */
import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdtempSync, openSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../job/errors';

export interface Lease {
  number: number;
  dir: string;
}

export interface HeldLease extends Lease {
  /** The open pipe. The lease ends when every copy of it is closed. */
  fd: number;
}

const PIPE = 'alive';

function leaseAt(home: string, number: number): Lease {
  return { number, dir: join(home, `run-${number}`) };
}

function leaseNumbers(home: string): number[] {
  return readdirSync(home)
    .filter((name) => /^run-\d+$/.test(name))
    .map((name) => Number(name.slice('run-'.length)));
}

/** Only the newest lease counts. Before the first there is number 0, which is never live. */
export function newestLease(home: string): Lease {
  return leaseAt(home, Math.max(0, ...leaseNumbers(home)));
}

export function isLive(lease: Lease): boolean {
  try {
    closeSync(openSync(join(lease.dir, PIPE), constants.O_WRONLY | constants.O_NONBLOCK));
    return true;
  } catch (error) {
    if (hasCode(error, 'ENXIO', 'ENOENT')) return false;
    throw error;
  }
}

/** Takes the number after a dead lease, unless another process is faster. */
export function takeLeaseAfter(home: string, dead: Lease): HeldLease | undefined {
  const lease = leaseAt(home, dead.number + 1);
  const draft = mkdtempSync(join(home, 'draft-'));
  execFileSync('mkfifo', [join(draft, PIPE)]);
  const fd = openSync(join(draft, PIPE), constants.O_RDONLY | constants.O_NONBLOCK);
  // Others may have used this number and removed its folder in the meantime, so the rename alone proves nothing.
  if (!renameIfFree(draft, lease.dir) || newestLease(home).number !== lease.number) {
    closeSync(fd);
    rmSync(draft, { recursive: true, force: true });
    return undefined;
  }
  // The previous lease stays, since its log says why that server ended.
  for (const old of leaseNumbers(home).filter((number) => number < dead.number)) {
    rmSync(leaseAt(home, old).dir, { recursive: true, force: true });
  }
  return { ...lease, fd };
}

function renameIfFree(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOTEMPTY', 'EEXIST')) return false;
    throw error;
  }
}
