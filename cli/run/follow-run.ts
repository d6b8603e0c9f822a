import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ServiceError, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import { DEADLINE_MS, withDeadline } from '../../activities/liveness';
import { CONTROL, type Progress, reportGap } from '../../job/control';
import { DecantError } from '../../job/errors';
import type { Receipted } from '../../job/receipts';
import { timeLimit } from '../../job/time-limits';
import { log } from '../output/log';
import type { ProgressDisplay } from '../output/progress-display';
import { isOutage } from './failure';
import type { StartedRun } from './start-run';

const RECONNECT_MS = 500;
/** Between queries, once a run is under way. */
const QUERY_GAP_MS = 4000;

/** On a worker's connection, a call that cannot reach Temporal is tried again for longer than its deadline. */
function askBriefly<T>(client: Client, call: () => Promise<T>): Promise<T> {
  const late = sleep(DEADLINE_MS).then(() => Promise.reject(new ServiceError('Temporal has not answered.')));
  return Promise.race([withDeadline(client, call), late]);
}

/** Undefined if no worker answers. */
export function queryProgress(client: Client, handle: WorkflowHandle): Promise<Progress | undefined> {
  return askBriefly(client, () => handle.query<Progress>(CONTROL.progress)).catch(() => undefined);
}

/** Shows a run's progress until it ends, and cancels it if interrupted. Fails when there is no point in waiting on. */
export async function followRun(
  run: StartedRun,
  display: ProgressDisplay,
  interrupted: AbortSignal,
): Promise<Receipted> {
  const { client, handle, ownWorker, endsAt = Infinity } = run;
  let ended = false;
  let cancelledAt: number | undefined;

  const sendCancel = (): Promise<boolean> =>
    askBriefly(client, () => handle.cancel()).then(
      () => true,
      (error: unknown) => error instanceof WorkflowNotFoundError,
    );

  async function cancel(): Promise<void> {
    while (!ended && !(await sendCancel())) await sleep(RECONNECT_MS);
    cancelledAt = Date.now();
  }

  /** The run outlives a restart of Temporal, and so should the wait for it. */
  async function result(): Promise<Receipted> {
    for (; ; await sleep(RECONNECT_MS)) {
      try {
        return await handle.result();
      } catch (error) {
        if (ended || !isOutage(error)) throw error;
      }
    }
  }

  /** Changes with the run's history, as its progress does. Undefined if Temporal cannot be reached. */
  const readVersion = (): Promise<string | undefined> =>
    askBriefly(client, () => handle.describe()).then(
      ({ runId, historyLength }) => `${runId} ${historyLength}`,
      (error: unknown) => (isOutage(error) ? undefined : `unknown at ${Date.now()}`),
    );

  async function watch(): Promise<never> {
    const startedAt = Date.now();
    let [queriedAt, answeredAt] = [startedAt, startedAt];
    let shownVersion: string | undefined;
    let lostAt: number | undefined;
    for (;;) {
      await sleep(display.refreshMs);
      const askedAt = Date.now();
      const version = await readVersion();
      const isUp = version !== undefined;
      // Temporal Cloud bills a query, and not a description. After a cancel, an answer shows that a worker is there.
      const isDue =
        version !== shownVersion && askedAt - queriedAt >= reportGap(queriedAt - startedAt, 0, QUERY_GAP_MS);
      const mustQuery = isUp && (isDue || interrupted.aborted || (!ownWorker && askedAt > endsAt));
      if (mustQuery) queriedAt = askedAt;
      const progress = mustQuery ? await queryProgress(client, handle) : undefined;
      if (ended) throw new Error('The run has ended.');
      if (progress) {
        display.show(progress);
        answeredAt = Date.now();
        shownVersion = version;
      }
      if (!isUp && lostAt === undefined) log('WARN', 'Temporal cannot be reached. Trying again.');
      lostAt = isUp ? undefined : (lostAt ?? askedAt);

      // Only Temporal can stop the workers of a queue, whereas the command's own ends with it.
      const outageLimitMs = timeLimit(interrupted.aborted && ownWorker ? 'cancel' : 'temporalOutage');
      if (lostAt !== undefined && Date.now() - lostAt > outageLimitMs) {
        const isStillRunning = interrupted.aborted && !ownWorker && cancelledAt === undefined;
        const remedy = isStillRunning ? ` The run is not cancelled: decant cancel ${handle.workflowId}` : '';
        throw new DecantError('Unavailable', `Temporal cannot be reached.${remedy}`);
      }
      // Only a worker can end a run that is past its limit. The cancel keeps one that comes later from publishing.
      const isAbandoned = isUp && !ownWorker && Date.now() - Math.max(answeredAt, endsAt) > timeLimit('cancel');
      if (isAbandoned && (await sendCancel())) {
        const message =
          'The run is past its `job.timeoutSeconds`, and no worker answers. The next worker on the queue ends it.';
        throw new DecantError('TimedOut', message, 'timeoutSeconds');
      }
      const silentMs = Date.now() - Math.max(answeredAt, cancelledAt ?? Date.now());
      if (isUp && !ownWorker && silentMs > timeLimit('cancel')) {
        const message = 'No worker answers. Temporal has the cancel, and the next worker on the queue carries it out.';
        throw new DecantError('Cancelled', message);
      }
    }
  }

  if (interrupted.aborted) void cancel();
  interrupted.addEventListener('abort', cancel);
  try {
    return await Promise.race([result(), watch()]);
  } finally {
    ended = true;
    interrupted.removeEventListener('abort', cancel);
  }
}
