// The three ways to publish staged rows: in one transaction, by a swap of tables, and in parts.

import type { Login } from '../../databases/database';
import { keptWithOthers } from '../../databases/shared/kept-copy';
import { inParts, StagedRows } from '../../databases/shared/staged-rows';
import { unlessRefused } from '../../databases/shared/statements';
import { countRows, previousTableOf } from '../../databases/shared/work-tables';
import type { TableSwaps } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { RowChanges } from '../../job/export-result';
import {
  type ExportRun,
  NO_CHANGES,
  type PartlyPublished,
  type PlannedRun,
  type PublishedRows,
} from '../../job/export-steps';
import type { Access } from '../../lake/access';
import type { Piece } from '../../lake/source';
import { locationUrl, resolveLocation } from '../../stores/location';
import { BackOff } from '../back-off/back-off';
import { overloadFinder } from '../back-off/overload';
import { findPublished, PARTS, recordCommit, SWAP, settle, TOGETHER } from '../ledger/claim';
import { exchangeReceipts, type StartingRow, UnfinishedExport } from '../ledger/earlier-runs';
import { Ledger, superseded } from '../ledger/ledger';
import { noteBadRowsFile, writeBadRowsFiles } from '../ledger/set-aside';
import { Splits } from '../ledger/splits';
import { stepContext } from '../step-context';
import { refusalOfBadRows } from './bad-rows';
import { type Announce, patiently, pointToRelated, withLedger, withWriter, writerDatabase } from './destination';
import { checkInput, PieceReaders } from './piece-reader';
import { dropOverridden, guardTarget, refuseEmpty, TablePublisher } from './publisher';

/** How many lines were staged, before any was dropped. */
const LINES = 'lines';
/** The rows have passed the check of constraints, so parts may be in. */
const CHECKED = 'checked';

export function publishTable(access: Access, run: PlannedRun, signal: AbortSignal): Promise<PublishedRows> {
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('publish', async () => {
      const earlier = await findPublished(ledger);
      if (earlier) return earlier;

      const { job, plan } = run;
      const pieces = await new Splits<Piece>(ledger, plan).allPieces();
      // Once parts may be in, the staged rows are the ones to finish.
      if (!(await hasBegunParts(ledger))) await checkInput(access, run, pieces);
      await checkBadRows(ledger, run);
      const locate = new PieceReaders(job.format, plan.target.columns, signal).locator(access, pieces);
      const staged = new StagedRows(ledger.writer, plan.target, plan.staging, locate);
      const publisher = new TablePublisher(ledger, plan, staged, signal);
      return (
        (await exchangeReceipts([{ ledger, run }]))?.[0] ?? publish(access, run, publisher).catch(explainBadRow(run))
      );
    }),
  );
}

/** A split counts the others' bad rows after its own commit, and may have been stopped between the two. Gives how many. */
export async function checkBadRows(ledger: Ledger, { job, plan }: PlannedRun): Promise<number> {
  if (!job.badRows?.max) return 0;
  const totals = await new Splits(ledger, plan).totals();
  if (!totals.badRows) return 0;
  const refusal = refusalOfBadRows(job, totals);
  if (refusal) throw refusal;
  await noteBadRowsFile(ledger, plan);
  return totals.badRows;
}

export function explainBadRow({ job }: PlannedRun): (error: unknown) => never {
  return (error) => {
    if (job.badRows?.max && error instanceof DecantError && error.code === 'BadValue')
      error.message += ' This shows only as the rows are published, when `badRows.max` can no longer set one aside.';
    throw error;
  };
}

/** Makes the staged rows the target's: all at once, unless the job or an earlier run of it has asked for parts. */
async function publish(access: Access, run: PlannedRun, publisher: TablePublisher): Promise<PublishedRows> {
  const { job } = run;
  const { ledger, plan, staged, signal } = publisher;
  if (plan.target.method === 'swap') return publishBySwap(publisher);
  const unfinished = new UnfinishedExport(ledger, await inOneSpelling(access, job.source));
  if (job.destination.commitEvery || (await unfinished.read())) {
    return publishInParts(publisher, unfinished, backOffBetweenParts(access, run, signal));
  }

  const count = await new Splits(ledger, plan).countStaged();
  refuseEmpty(job.destination, count);
  const previousTable = job.destination.keepPrevious ? ledger.writer.keptCopy?.table : undefined;
  if (previousTable) await ledger.writer.keptCopy?.prepare?.();
  return publisher.commit(async () => {
    const published = { changes: await publisher.apply(staged, count), previousTable };
    await recordCommit(ledger, published);
    return published;
  });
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
    const warnings = await writeBadRowsFiles(access, ledger, run.job.badRows);
    if (!published || warnings.length === 0) return published ?? partly ?? null;
    return { ...published, warnings: [...(published.warnings ?? []), ...warnings] };
  });
}

/** A replace, where the database can swap two tables. */
async function publishBySwap(publisher: TablePublisher): Promise<PublishedRows> {
  const { ledger, plan, staged } = publisher;
  const { writer } = ledger;
  const { target, staging } = plan;
  const swaps = writer.swaps as TableSwaps;
  const copy = staging.kind === 'copy' ? staging.table : ledger.newTableName();
  if (copy !== staging.table) await swaps.createCopy(copy);
  // An abort removes the cursors and then drops the tables, so a copy that passes this check is one that it will drop.
  const inserted = await new Splits(ledger, plan).countStaged();
  refuseEmpty(writer.destination, inserted);
  if (copy !== staging.table) await swaps.fillCopy(copy, staged, inserted);
  await swaps.finishCopy(copy, staged);

  const deleted = await publisher.patiently(() => countRows(writer, target.name));
  const previousTable = writer.destination.keepPrevious ? previousTableOf(target.name) : undefined;
  const published = { changes: { ...NO_CHANGES, inserted, deleted }, previousTable };
  await ledger.add({ [SWAP]: published });
  await publisher.patiently(async () => {
    await guardTarget(staged);
    await swaps.swap(copy, ledger.oldTable);
  });
  return published;
}

/** Exchanges a table's rows with those that a replace kept. Doing it twice restores the newer. */
export function rollBack(
  login: Login,
  target: { schema?: string; table: string },
  signal: AbortSignal,
  announce: Announce,
  onConnected?: () => void,
): Promise<void> {
  const flags = { clearStagingTable: false, allowEmpty: false, keepPrevious: true };
  return withWriter(login, { database: '', mode: 'replace', ...target, ...flags }, signal, async (writer) => {
    onConnected?.();
    const ledger = new Ledger(writer);
    if ((await ledger.exists()) && (await unlessRefused(ledger.read(TOGETHER)))) throw keptWithOthers(target.table);
    const kept = writer.keptCopy ?? (writer.swaps as TableSwaps);
    return patiently(writer, signal, () => kept.rollBack(), announce).catch((error: unknown) => {
      throw pointToRelated(writer, error, 'rollback --tables');
    });
  });
}

interface PartsProgress extends StartingRow {
  total: number;
}

async function hasBegunParts(ledger: Ledger): Promise<boolean> {
  return (await ledger.read(CHECKED)) !== undefined;
}

/**
 * Publishes the rows that are not yet in, a transaction for each part. Any attempt may repeat this from any point. With
 * no `commitEvery`, the rest of an unfinished export is one part.
 */
async function publishInParts(
  publisher: TablePublisher,
  unfinished: UnfinishedExport,
  backOff: () => Promise<void>,
): Promise<PublishedRows> {
  const { ledger, staged } = publisher;
  const { commitEvery } = ledger.writer.destination;
  const progress = (await ledger.read<PartsProgress>(PARTS)) ?? (await begin(publisher, unfinished));
  const most = Math.min(commitEvery ?? Infinity, progress.total - progress.rows);
  if (commitEvery && !(await hasBegunParts(ledger))) {
    // A later part cannot roll the first ones back, so what the target would refuse must be found now.
    const trial = { most, table: ledger.newTableName(), patiently: publisher.patiently.bind(publisher) };
    await ledger.writer.changes.checkConstraints(staged.after(progress.after), trial);
    await ledger.add({ [CHECKED]: true });
  }
  async function next(rows: number): Promise<PublishedRows | undefined> {
    await backOff();
    return publisher.commit(() => publishPart(publisher, unfinished, rows));
  }
  return commitEvery ? inParts(ledger.session, most, next) : ((await next(most)) as PublishedRows);
}

async function begin({ ledger, plan, staged }: TablePublisher, unfinished: UnfinishedExport): Promise<PartsProgress> {
  const { writer, target } = staged;
  const lines = (await ledger.read<number>(LINES)) ?? (await new Splits(ledger, plan).countStaged());
  await ledger.add({ [LINES]: lines });
  if (target.match) await dropOverridden(staged, writer.destination.commitEvery);
  const total = await countRows(writer, plan.staging.table);
  const start = await unfinished.findStart(staged);
  const progress = { ...start, total, changes: { ...start.changes, overridden: lines - total } };
  await ledger.add({ [PARTS]: progress });
  return progress;
}

/** For a transaction. Gives the result if the part was the last. */
async function publishPart(
  publisher: TablePublisher,
  unfinished: UnfinishedExport,
  most: number,
): Promise<PublishedRows | undefined> {
  const { ledger, staged } = publisher;
  // The lock waits for an earlier attempt that may still be committing a part.
  const before = await ledger.read<PartsProgress>(PARTS, 'FOR UPDATE');
  if (!before) throw superseded(ledger);
  const { part, count, last } = await staged.after(before.after).first(most);
  const checksum = String(BigInt(before.checksum) + (await ledger.writer.digests.sumChecksums(part)));
  if (staged.target.parameters) await unfinished.write({ ...before, orMore: true });
  const changes = sumChanges(before.changes, await publisher.apply(part, count));

  const progress: PartsProgress = { ...before, rows: before.rows + count, checksum, changes, after: last };
  await ledger.put(PARTS, progress);
  if (progress.rows < progress.total) {
    if (count === 0)
      throw new DecantError('Refused', `Something else has deleted rows that were staged for ${ledger.target}.`);
    await unfinished.write(progress);
    return undefined;
  }
  const published = { changes, warnings: progress.warnings };
  await unfinished.remove();
  await recordCommit(ledger, published);
  return published;
}

function sumChanges(before: RowChanges, part: RowChanges): RowChanges {
  const sum = (count: 'inserted' | 'updated' | 'unmatched'): number => before[count] + part[count];
  return { ...before, inserted: sum('inserted'), updated: sum('updated'), unmatched: sum('unmatched') };
}
