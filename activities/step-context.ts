import { Context, log } from '@temporalio/activity';
import { CONTROL } from '../job/control';
import { DecantError, messageOf } from '../job/errors';
import type { ThreadAddress } from '../job/export-steps';
import type { StepContext } from '../transfer/step-context';
import { ownerJudge } from './liveness';
import { ownWorkflow } from './own-workflow';
import { RunWatcher } from './run-watcher';

/** A metric's label is a name from the worker's configuration or one of a few words, and never a job's own text. */
export const TEMPORAL_STEP_CONTEXT: StepContext = {
  notify: (notice) =>
    ownWorkflow()
      .signal<[string]>(CONTROL.notice, notice)
      .catch(() => undefined),

  ownerJudge: (asker) => ownerJudge(Context.current().client, asker),

  watchSplit: (split) => RunWatcher.current().addSplit(split),

  countSplit(database, direction, { rows, bytes }) {
    const meter = Context.current().metricMeter;
    const labels = { database, direction };
    meter.createCounter('decant_rows', undefined, 'Rows of finished splits.').add(rows, labels);
    meter.createCounter('decant_bytes', undefined, "Bytes of finished splits' files.").add(bytes, labels);
  },

  countBackOff(database, before, now) {
    const meter = Context.current().metricMeter;
    const waiting = meter.createUpDownCounter?.('decant_splits_backing_off', undefined, 'Splits backing off now.');
    if (before) waiting?.add(-1, { database, cause: before.cause });
    if (!now) return;
    log.info(`backing off, since ${now.reason}`);
    const labels = { database, cause: now.cause };
    waiting?.add(1, labels);
    meter.createCounter('decant_back_offs', undefined, 'Times that a split began to back off.').add(1, labels);
  },

  commitPermit: (attempt, thread) => ({
    take: () => takePermit(attempt, thread),
    giveBack: () => ownWorkflow().signal<[number]>(CONTROL.returnPermit, attempt),
  }),
};

async function takePermit(attempt: number, thread: ThreadAddress): Promise<void> {
  try {
    const workflow = ownWorkflow();
    await workflow.signal<[number, ThreadAddress]>(CONTROL.askPermit, attempt, thread);
    // Temporal answers a query only once the workflow has handled every earlier signal. A run that has ended answers too.
    const hasPermit = await workflow.query<boolean, [number]>(CONTROL.hasPermit, attempt);
    if (!hasPermit || (await workflow.describe()).status.name !== 'RUNNING') throw new Error('The attempt is over');
  } catch (error) {
    throw new DecantError('Unavailable', `The workflow did not permit the commit: ${messageOf(error)}.`);
  }
}
