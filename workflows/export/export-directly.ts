import {
  ApplicationFailure,
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  sleep,
} from '@temporalio/workflow';
import { CONTROL } from '../../job/control';
import type { ExportActivities, ExportRun, PublishedRows, ThreadAddress } from '../../job/export-steps';
import { NOT_KNOWN, ROLLED_BACK } from '../../job/receipts';
import type { Totals } from '../../job/result';
import type { Controller } from '../control/controller';
import { COPY_RETRY, causeOf, proxySteps, QUICK_RETRY, runFailure } from '../control/steps';

// Retried here rather than by Temporal, which would not stop at an attempt that may have committed.
const { decantExportDirectly } = proxySteps<ExportActivities>({ ...COPY_RETRY, retry: { maximumAttempts: 1 } });
const { decantRevokeLeave } = proxySteps<ExportActivities>(QUICK_RETRY);

const askPermitSignal = defineSignal<[attempt: number, thread: ThreadAddress]>(CONTROL.askPermit);
const hasPermitQuery = defineQuery<boolean, [attempt: number]>(CONTROL.hasPermit);
const returnPermitSignal = defineSignal<[attempt: number]>(CONTROL.returnPermit);
const permitUpdate = defineUpdate<void, [attempt: number, thread: ThreadAddress]>(CONTROL.permitUpdate);

const MAX_FAILURES = 10;
const LONGEST_WAIT_MS = 30_000;

/**
 * Runs an export that has no ledger. With nothing in the database to say whether an attempt has committed, each asks
 * this workflow for a permit first, and none follows one that got it. Undefined if the run must first continue as new.
 */
export async function exportWithoutLedger(run: ExportRun, control: Controller): Promise<PublishedRows | undefined> {
  let attempt = 0;
  let running: CancellationScope | undefined;
  let committer: ThreadAddress | undefined;
  let published: PublishedRows | undefined;
  let explained: ApplicationFailure | undefined;

  const mayHavePermit = (asking: number): boolean =>
    !committer && asking === attempt && running?.consideredCancelled === false;
  function grantPermit(asking: number, thread: ThreadAddress): void {
    if (!mayHavePermit(asking)) return;
    committer = thread;
    control.enter('publishing');
  }
  function withdrawPermit(holder: number): void {
    if (holder !== attempt) return;
    committer = undefined;
    control.enter('copying');
  }
  const description = 'For the export itself.';
  // A signal and a query rather than an Update, which a server may have switched off.
  setHandler(askPermitSignal, grantPermit, { description });
  // An attempt that the workflow already counts as lost cannot give its permit back.
  setHandler(returnPermitSignal, (holder) => running && withdrawPermit(holder), { description });
  setHandler(hasPermitQuery, (asking) => committer !== undefined && asking === attempt && running !== undefined, {
    description,
  });
  setHandler(permitUpdate, grantPermit, {
    description,
    validator: (asking, _) => {
      if (!mayHavePermit(asking)) throw new Error('The attempt is over');
    },
  });

  async function tryUntilPermitted(): Promise<Totals> {
    for (let failures = 0; ; failures++) {
      try {
        running = CancellationScope.current();
        const result = await decantExportDirectly(run, ++attempt, control.rateOfEachSplit ?? 0);
        published = result;
        return result;
      } catch (error) {
        running = undefined;
        const cause = causeOf(error);
        if (cause instanceof ApplicationFailure && cause.type === 'OutcomeUnknown') explained = cause;
        if (committer && cause instanceof ApplicationFailure && cause.message.endsWith(`${ROLLED_BACK}.`)) {
          withdrawPermit(attempt);
        }
        if (committer) return { rows: 0, bytes: 0, altered: {} };
        if (failures + 1 === MAX_FAILURES || (cause instanceof ApplicationFailure && cause.nonRetryable)) throw error;
      }
      await sleep(Math.min(LONGEST_WAIT_MS, 1000 * 2 ** failures));
    }
  }

  control.progress.begin({ splitCount: 1 });
  await control.runSplits([0], tryUntilPermitted).catch((error: unknown) => {
    // Past the commit point, a cancel comes too late.
    if (!committer) throw error;
  });
  if (published || !committer) return published;
  // A frozen attempt could otherwise wake and commit after the user has looked, found nothing and run again.
  const thread = committer;
  await CancellationScope.nonCancellable(() => decantRevokeLeave(run, thread)).catch(() => undefined);
  throw explained ?? outcomeUnknown(run);
}

export function outcomeUnknown({ job: { destination }, wasReset }: ExportRun): ApplicationFailure {
  if (destination.commitEvery) {
    const advice = 'some parts may be published. Give the same export again: it goes on after them';
    return runFailure('OutcomeUnknown', `The ledger could not be read. ${NOT_KNOWN}: ${advice}.`);
  }
  const cause = wasReset ? 'The workflow was reset to the middle of a run' : 'Contact was lost during the commit';
  const message = destination.procedure
    ? `The export was interrupted once its calls may have taken effect, and they are not repeated. ${NOT_KNOWN}: check what ${destination.procedure} wrote before running it again.`
    : `${cause}. ${NOT_KNOWN}: either every row arrived or none did. Look for ` +
      `one of the input's rows in ${destination.table} before running the export again.`;
  return runFailure('OutcomeUnknown', message);
}
