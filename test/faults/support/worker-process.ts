import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { TestContext } from 'vitest';
import { shortLimits, until } from '../../support/decant';

export interface WorkerProcess {
  pid: number | undefined;
  /** Waits until it has frozen itself. */
  frozen(): Promise<unknown>;
  freeze(): void;
  wake(): void;
  /** kill -9. */
  kill(): Promise<unknown>;
  /** SIGTERM, on which it first lets its activities end. */
  stop(): Promise<unknown>;
}

/**
 * Starts a worker that can be killed or frozen. It freezes itself at the first step that matches `freezeAt`. A step is
 * `before` or `after`, and then an activity's name, or a store's method and its arguments: `after move /from /to`.
 */
export function startWorkerProcess(
  test: TestContext,
  taskQueue: string,
  config: object,
  freezeAt?: RegExp,
): WorkerProcess {
  const settings = JSON.stringify({ taskQueue, config, freezeAt: freezeAt?.source });
  const child = spawn(process.execPath, [join(__dirname, 'host-worker.cjs'), settings], {
    env: { ...process.env, ...shortLimits({ heartbeat: 6000, slowInput: 300_000 }) },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  let output = '';
  child.stdout.on('data', (text) => {
    output += text;
  });
  const end = (signal: NodeJS.Signals) => {
    child.kill(signal);
    return exited;
  };
  test.onTestFinished(async () => void (await end('SIGKILL')));
  return {
    pid: child.pid,
    frozen: () => until(`the worker to reach ${freezeAt}`, () => output.includes('frozen')),
    freeze: () => void child.kill('SIGSTOP'),
    wake: () => void child.kill('SIGCONT'),
    kill: () => end('SIGKILL'),
    stop: () => end('SIGTERM'),
  };
}
