import { hostname } from 'node:os';

/** How Temporal's SDK names a process by default, which is what the Web UI shows. */
export function processIdentity(): string {
  return `${process.pid}@${hostname()}`;
}

/** Undefined for a process on another machine. */
export function isRunningHere(identity: string): boolean | undefined {
  const [, pid, host] = /^(\d+)@(.*)$/.exec(identity) ?? [];
  if (host !== hostname()) return undefined;
  try {
    // In a container, a command can have the same id as the one that crashed before it.
    return Number(pid) !== process.pid && process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
