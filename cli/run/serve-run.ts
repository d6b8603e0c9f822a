// The worker that a command runs for its own transfer.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { DecantError } from '../../job/errors';
import { createCommandWorker, installRuntime } from '../../workers/command/create-worker';
import { clientOn, type TemporalTarget } from '../../workers/command/temporal-target';
import { logRetries, logWorkerEntry } from '../output/worker-log';
import type { OwnWorker } from './own-worker';
import type { StartedRun } from './start-run';

const PREPARE_MS = 5000;

export class RunServer {
  /** For a new run. One that is picked up has its own. */
  readonly taskQueue = `decant-command-${randomUUID()}`;
  #prepared?: Worker;
  #workflowId = '';

  constructor(
    private readonly target: TemporalTarget,
    private readonly job: unknown,
    private readonly ownWorker: OwnWorker,
    verbose: boolean,
  ) {
    installRuntime(verbose ? 'DEBUG' : 'WARN', verbose ? logWorkerEntry : logRetries);
  }

  /**
   * Makes the worker before its run starts, and gives a client on the same connection. Temporal can then answer the start
   * with the first task. Undefined if that fails or is slow: a client of its own waits for Temporal, and says what is wrong.
   */
  async prepare(): Promise<Client | undefined> {
    this.#prepared = await Promise.race([
      this.#create(this.taskQueue).catch(() => undefined),
      sleep(PREPARE_MS, undefined),
    ]);
    const connection = this.#prepared?.options.connection;
    return connection && clientOn(connection, this.target);
  }

  /** The worker never finishes by itself: it only fails, or ends with the process. */
  async serve({ handle, taskQueue }: StartedRun): Promise<never> {
    this.#workflowId = handle.workflowId;
    const prepared = taskQueue === this.taskQueue ? this.#prepared : undefined;
    await (prepared ?? (await this.#create(taskQueue))).run();
    throw new DecantError('Unavailable', "The command's worker has stopped. Run the same command again to continue.");
  }

  #create(taskQueue: string): Promise<Worker> {
    const { config, hadoop, checkedJob } = this.ownWorker;
    const run = { workflowId: () => this.#workflowId, taskQueue, jobs: [this.job, checkedJob], config, hadoop };
    return createCommandWorker(this.target, run);
  }
}
