import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import type { TestContext } from 'vitest';
import { startDecant, tempDir, until } from '../../support/decant';

/** Starts the real `decant worker`, and waits until it serves. It ends with the test. */
export async function startWorkerCommand(
  t: TestContext,
  taskQueue: string,
  config: object,
  flags: string[] = [],
  env = {},
) {
  const file = `${tempDir(t)}/${randomUUID()}.json`;
  writeFileSync(file, JSON.stringify(config));
  const worker = startDecant(['worker', '--task-queue', taskQueue, '--config', file, ...flags], env);
  t.onTestFinished(() => void worker.process.kill('SIGKILL'));
  const logged = (text: string) => until(`the worker to log "${text}"`, () => worker.output.stderr.includes(text));
  await Promise.race([logged('is serving'), worker.finished.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  return { ...worker, logged };
}
