import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
// Threads inherit the memory by which they take turns, so it must be there before the first one starts.
import '../../bytes/large-rows';
import { endTurnOf } from '../../bytes/large-rows';
import { lendJvm } from '../../databases/drivers';
import { DecantError, type ErrorCode, messageOf } from '../../job/errors';
import type { SharedProgress } from '../../transfer/shared-progress';
import type { Threads, ThreadTasks } from '../../transfer/worker-context';
import { builtFile } from '../built-files';

export type ToThread =
  { id: number; task: keyof ThreadTasks; input: unknown; progress: SharedArrayBuffer } | { id: number; abort: true };

/** An error loses its class and its own fields between threads, so they travel beside it. */
export type FromThread =
  { id: number; result: unknown } | { id: number; error: unknown; code?: ErrorCode; field?: string };

interface Thread {
  worker: Worker;
  tasks: Map<number, (reply: FromThread) => void>;
}

/**
 * Up to one thread for each core. A task spends much of its time waiting on sockets, so a thread runs several at once
 * and none queues. Stopping a task leaves its thread alive, so that it can end its statement on the server.
 */
export class ThreadPool implements Threads {
  readonly #threads = new Set<Thread>();
  #lastId = 0;

  warmUp(count: number, driver: string): void {
    while (this.#threads.size < Math.min(count, availableParallelism())) this.#start(driver);
  }

  async run<Name extends keyof ThreadTasks>(
    task: Name,
    input: unknown,
    progress: SharedProgress,
    signal: AbortSignal,
  ): Promise<Awaited<ReturnType<ThreadTasks[Name]>>> {
    signal.throwIfAborted();
    const { worker, tasks } = this.#leastBusy();
    const id = ++this.#lastId;
    const send = (message: ToThread): void => worker.postMessage(message);
    const abort = (): void => send({ id, abort: true });

    signal.addEventListener('abort', abort);
    const reply = await new Promise<FromThread>((resolve) => {
      tasks.set(id, resolve);
      send({ id, task, input, progress: progress.memory });
    });
    signal.removeEventListener('abort', abort);
    tasks.delete(id);

    if ('result' in reply) return reply.result as Awaited<ReturnType<ThreadTasks[Name]>>;
    throw reply.code ? new DecantError(reply.code, messageOf(reply.error), reply.field) : reply.error;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#threads].map(({ worker }) => worker.terminate()));
  }

  #leastBusy(): Thread {
    const [idlest] = [...this.#threads].sort((a, b) => a.tasks.size - b.tasks.size);
    return idlest && (idlest.tasks.size === 0 || this.#threads.size >= availableParallelism()) ? idlest : this.#start();
  }

  #start(driver?: string): Thread {
    const jvm = lendJvm();
    const worker = new Worker(builtFile('bundles/serve-tasks.js'), {
      workerData: { jvm, driver },
      transferList: [jvm],
    });
    const thread: Thread = { worker, tasks: new Map() };
    const { threadId } = thread.worker;
    const onExit = (error: unknown): void => {
      endTurnOf(threadId);
      this.#threads.delete(thread);
      for (const [id, settle] of thread.tasks) settle({ id, error });
    };
    thread.worker
      .on('message', (reply: FromThread) => thread.tasks.get(reply.id)?.(reply))
      .on('error', onExit)
      .on('exit', () => onExit(new Error("A worker's thread has ended.")));
    this.#threads.add(thread);
    return thread;
  }
}
