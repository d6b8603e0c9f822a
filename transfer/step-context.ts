// All that the engine asks of the workflow for which it works. `activities/` answers with Temporal.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CommitPermit } from '../databases/table-writer';
import type { ThreadAddress } from '../job/export-steps';
import type { IsAlive, Owner } from '../job/owner';
import type { Totals } from '../job/result';
import type { Overload } from './back-off/overload';
import type { SharedProgress } from './shared-progress';

const CLAIM_RECHECK_MS = 1000;

export interface WatchedSplit {
  number: number;
  progress: SharedProgress;
  whyBackingOff(): string | undefined;
}

export interface StepContext {
  /** Tells the user something while the step runs. It never fails, since the work matters more than the notice. */
  notify(notice: string): Promise<void>;
  /** Gives the test of whether the run that holds a claim is still going. */
  ownerJudge(asker?: Owner): IsAlive;
  /** Reports the split's progress and keeps its speed limit up to date, until the returned function is called. */
  watchSplit(split: WatchedSplit): () => void;
  countSplit(database: string, direction: 'import' | 'export', totals: Totals): void;
  countBackOff(database: string, before: Overload | undefined, now: Overload | undefined): void;
  /** `thread` is the attempt's connection, which the workflow has ended if the attempt is lost. */
  commitPermit(attempt: number, thread: ThreadAddress): CommitPermit;
}

/** For a command that calls the engine itself: nobody listens, nothing is retried, and no claim is taken over. */
export const WITHOUT_WORKFLOW: StepContext = {
  notify: async () => undefined,
  ownerJudge: () => async () => true,
  watchSplit: () => () => undefined,
  countSplit: () => undefined,
  countBackOff: () => undefined,
  commitPermit: () => ({ take: async () => undefined, giveBack: async () => undefined }),
};

const current = new AsyncLocalStorage<StepContext>();

export function withStepContext<T>(context: StepContext, step: () => T): T {
  return current.run(context, step);
}

export function stepContext(): StepContext {
  return current.getStore() ?? WITHOUT_WORKFLOW;
}

/** Tries to claim a destination for as long as `tryClaim` gives another run that holds it. */
export async function waitForClaim<Claimed extends number | undefined>(
  destination: string,
  asker: Owner,
  signal: AbortSignal,
  tryClaim: (isAlive: IsAlive) => Promise<Claimed | Owner>,
): Promise<Claimed> {
  const { ownerJudge, notify } = stepContext();
  const isAlive = ownerJudge(asker);
  let announced: string | undefined;
  for (;;) {
    const outcome = await tryClaim(isAlive);
    if (typeof outcome !== 'object') return outcome;
    const notice = `${outcome.workflowId} has ${destination}, so this run waits until that one ends or has no worker for a minute.`;
    if (outcome.runId !== announced) await notify(notice);
    announced = outcome.runId;
    await sleep(CLAIM_RECHECK_MS, undefined, { signal });
  }
}
