import { type Locate, StagedRows } from '../../databases/staged-rows';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportRun, PartlyPublished, PlannedRun, PublishedRows, TargetTable } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import type { Piece } from '../../lake/source';
import { locationUrl, resolveLocation } from '../../stores/location';
import { BackOff } from '../back-off/back-off';
import { overloadFinder } from '../back-off/overload';
import type { Ledger } from '../ledger/ledger';
import { findPublished, recordCommit, settle } from '../ledger/outcome';
import { exchangeReceipt } from '../ledger/receipts';
import { Splits } from '../ledger/splits';
import { UnfinishedExport } from '../ledger/unfinished';
import { stepContext } from '../step-context';
import { withLedger, writerDatabase } from './destination';
import { patiently } from './lock-waits';
import { hasBegunParts, publishInParts } from './parts';
import { allowPiece, checkInput, PieceReaders } from './piece-reader';
import { refuseEmpty, TablePublisher } from './publisher';
import { publishBySwap } from './swap';

export function publishTable(access: Access, run: PlannedRun, signal: AbortSignal): Promise<PublishedRows> {
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('publish', async () => {
      const earlier = await findPublished(ledger);
      if (earlier) return earlier;

      const pieces = await new Splits<Piece>(ledger, run.plan).allPieces();
      // Once parts may be in, the staged rows are the ones to finish.
      if (!(await hasBegunParts(ledger))) await checkInput(access, run, pieces);
      return (await exchangeReceipt(ledger, run)) ?? publish(access, run, ledger, pieces, signal);
    }),
  );
}

/** Makes the staged rows the target's: all at once, unless the job or an earlier run of it has asked for parts. */
async function publish(
  access: Access,
  run: PlannedRun,
  ledger: Ledger,
  pieces: Piece[],
  signal: AbortSignal,
): Promise<PublishedRows> {
  const { job, plan } = run;
  const publisher = new TablePublisher(ledger, signal);
  const locate = lineLocator(access, job, plan.target, pieces, signal);
  const staged = new StagedRows(ledger.writer, plan.target, plan.staging, locate);
  if (plan.target.method === 'swap') return publishBySwap(publisher, plan, staged);
  const unfinished = new UnfinishedExport(ledger, await inOneSpelling(access, job.source));
  if (job.destination.commitEvery || (await unfinished.read())) {
    return publishInParts(publisher, plan, staged, unfinished, backOffBetweenParts(access, run, signal));
  }

  const count = await new Splits(ledger, plan).countStaged();
  refuseEmpty(job.destination, count);
  return publisher.commit(async () => {
    const published = { changes: await publisher.apply(staged, count) };
    await recordCommit(ledger, published);
    return published;
  });
}

export function lineLocator(
  access: Access,
  { format }: CheckedExportJob,
  { columns }: TargetTable,
  pieces: Piece[],
  signal: AbortSignal,
): Locate {
  return async (number, line) => {
    const piece = await allowPiece(access, pieces.find((each) => each.number === number) as Piece);
    return new PieceReaders(format, columns, signal).of(piece).locate(line);
  };
}

/** No lock is held between parts, so a wait may be long. Only the first is announced, since a run keeps few warnings. */
function backOffBetweenParts(access: Access, run: ExportRun, signal: AbortSignal): () => Promise<void> {
  const database = writerDatabase(access, run);
  const findOverload = overloadFinder(access, database, true, run.job.backOff);
  if (!findOverload) return async () => undefined;
  let isAnnounced = false;
  const backOff = new BackOff(findOverload, undefined, false, (before, now) => {
    stepContext().countBackOff(database.name, before, now);
    if (!now || isAnnounced) return;
    isAnnounced = true;
    void stepContext().notify(`Backing off between parts, since ${now.reason}.`);
  });
  return () => backOff.waitUntilClear(signal).finally(() => backOff.release());
}

/**
 * An unfinished export is found by its source, so `/in` and `/in/` must be spelt alike. Links are not resolved, since
 * one may now point to a corrected input.
 */
async function inOneSpelling(access: Access, source: CheckedExportJob['source']): Promise<CheckedExportJob['source']> {
  if (!source.dir) return source;
  const { hadoop } = await access.place(source.dir, 'source.dir');
  return { dir: locationUrl(resolveLocation(source.dir, hadoop)) };
}

export function settleExport(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): Promise<PublishedRows | PartlyPublished | null> {
  return withLedger(access, run, signal, async (ledger) => {
    if (!(await ledger.exists())) return null;
    const { published, partly } = await patiently(ledger.writer, signal, () => settle(ledger));
    return published ?? partly ?? null;
  });
}
