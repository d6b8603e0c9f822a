import { LEDGER } from '../../databases/mysql/export/ledger/ledger';
import { findCommit, settle } from '../../databases/mysql/export/ledger/outcome';
import { exchangeReceipt } from '../../databases/mysql/export/ledger/receipts';
import { Splits } from '../../databases/mysql/export/ledger/splits';
import { hasBegunParts } from '../../databases/mysql/export/publish/parts';
import { publish } from '../../databases/mysql/export/publish/publish';
import { TablePublisher } from '../../databases/mysql/export/publish/publisher';
import { tableExists } from '../../databases/mysql/export/target/table';
import { patiently } from '../../databases/mysql/export/transactions';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportRun, PartlyPublished, PlannedRun, PublishedRows } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import { locationUrl, resolveLocation } from '../../stores/location';
import { BackOff } from '../back-off/back-off';
import { overloadFinder } from '../back-off/overload';
import { SharedProgress } from '../shared-progress';
import { stepContext } from '../step-context';
import { lockWait, withLedger, writerDatabase } from './destination';
import { checkInput } from './input';
import { allowPiece, type Piece, PieceReaders } from './piece-reader';

export function publishTable(access: Access, run: PlannedRun, signal: AbortSignal): Promise<PublishedRows> {
  const { job, plan } = run;
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('publish', async () => {
      const earlier = await findCommit(ledger);
      if (earlier) return earlier;

      const pieces = await new Splits<Piece>(ledger, plan).allPieces();
      // Once parts may be in, the staged rows are the ones to finish.
      if (!(await hasBegunParts(ledger))) await checkInput(access, run, pieces);
      async function locate(number: number, line: number): Promise<string> {
        const piece = pieces.find((each) => each.number === number) as Piece;
        return new PieceReaders(job.format, plan.target.columns, signal)
          .of(await allowPiece(access, piece))
          .locate(line);
      }
      const unreported = await exchangeReceipt(ledger, run);
      if (unreported) return unreported;
      const publisher = new TablePublisher(
        ledger,
        job.destination,
        signal,
        lockWait(job),
        backOffBetweenParts(access, run, signal),
      );
      return publish(publisher, { ...run, job: await inOneSpelling(access, job) }, locate);
    }),
  );
}

/** No lock is held then, so a wait may be long. Only the first is announced, since a run keeps few warnings. */
function backOffBetweenParts(access: Access, run: ExportRun, signal: AbortSignal): () => Promise<void> {
  const { job } = run;
  const database = writerDatabase(access, run);
  const findOverload = overloadFinder(access, database, true, job.backOff);
  if (!findOverload) return async () => undefined;
  let isAnnounced = false;
  const backOff = new BackOff(findOverload, new SharedProgress(), false, (before, now) => {
    stepContext().countBackOff(database.name, before, now);
    if (!now || isAnnounced) return;
    isAnnounced = true;
    void lockWait(job).announce(`Backing off between parts, since ${now.reason}.`);
  });
  return () => backOff.waitUntilClear(signal).finally(() => backOff.release());
}

/** An unfinished export is known by its source. Links stay, since one may have been moved to a corrected input. */
async function inOneSpelling(access: Access, job: CheckedExportJob): Promise<CheckedExportJob> {
  const { dir } = job.source;
  if (!dir) return job;
  const { hadoop } = await access.place(dir, 'source.dir');
  return { ...job, source: { dir: locationUrl(resolveLocation(dir, hadoop)) } };
}

export function settleExport(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): Promise<PublishedRows | PartlyPublished | null> {
  return withLedger(access, run, signal, async (ledger) => {
    if (!(await tableExists(ledger.session, LEDGER))) return null;
    const { published, partly } = await patiently(ledger.session, signal, lockWait(run.job), () => settle(ledger));
    return published ?? partly ?? null;
  });
}
