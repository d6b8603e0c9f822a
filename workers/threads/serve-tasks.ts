import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { loadClientLibrary } from '../../databases/drivers';
import { DecantError } from '../../job/errors';
import { SharedProgress } from '../../transfer/shared-progress';
import { threadTasks } from '../../transfer/worker-context';
// The bundle would leave these until the first task, which would then wait for them.
import '../../lake/registry';
import '../../transfer/worker-context';
import type { FromThread, ToThread } from './pool';

loadClientLibrary(workerData.driver);

const port = parentPort as MessagePort;
const running = new Map<number, AbortController>();

const reply = (message: FromThread): void => port.postMessage(message);

port.on('message', async (message: ToThread) => {
  const { id } = message;
  if ('abort' in message) return running.get(id)?.abort(new Error('The task was stopped.'));

  const controller = new AbortController();
  running.set(id, controller);
  try {
    const task = threadTasks[message.task];
    reply({ id, result: await task(message.input as never, new SharedProgress(message.progress), controller.signal) });
  } catch (error) {
    reply({ id, error, ...(error instanceof DecantError && { code: error.code, field: error.field }) });
  } finally {
    running.delete(id);
  }
});
