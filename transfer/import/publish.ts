// An import claims its destination first, and gives the claim up by publishing or aborting.

import { z } from 'zod';
import { RowSummary } from '../../databases/shared/row-summary';
import { unlessRefused } from '../../databases/shared/statements';
import type { Cursor } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Claim, ClaimedRun, DirectoryJob, ImportRun, Publication, PublishedFiles } from '../../job/import-steps';
import { isSameOwner } from '../../job/owner';
import { describeUnreported, RETRY_WINDOW_MS, type Receipt, type Receipted } from '../../job/receipts';
import type { Access } from '../../lake/access';
import type { Destination } from '../../lake/destination';
import { Pages } from '../../lake/pages';
import { destinationOf, listWritten, openTarget } from '../../lake/registry';
import type { Journal } from '../../stores/journal/journal';
import type { Change, CommitRecord } from '../../stores/journal/records';
import { readJsonFile, toJsonFile } from '../../stores/json-file';
import { stageBadRowsFile } from '../bad-rows/staging';
import { cursorsToCommit } from '../incremental/recorded-cursors';
import { loadOutcome } from '../merge/merge-files';
import { masksOf } from '../personal-data';
import { probeSource, withSource } from '../source';
import { wholeStatement } from '../splits/plan-splits';
import { stepContext, waitForClaim } from '../step-context';
import { commitOrigin, inspectDestination, refuseOthersRows } from './full-refresh';

export async function claimDirectory(
  access: Access,
  run: ImportRun<DirectoryJob>,
  signal: AbortSignal,
): Promise<Claim> {
  const { job, owner } = run;
  const target = await openTarget(access, job, undefined, signal, true);
  const { journal, journalDir, placement, store } = target;
  // With no journal there is no run to wait for, and a refusal should not leave one behind.
  if (!(await store.stat(journal.folder))) await target.check?.();

  const number = await waitForClaim(target.url, owner, signal, (isAlive) => journal.claim(owner, isAlive));
  const unreported = await findUnreported(access, target, run, signal);
  await (unreported ? journal.abort(owner, number) : target.check?.());
  return { number, placement, dir: target.url, journalDir, owner, unreported };
}

export async function publishImport(
  access: Access,
  run: ClaimedRun,
  publication: Publication,
  signal: AbortSignal,
): Promise<PublishedFiles> {
  await leaveReceipt(access, run, signal);
  const { job, owner, claim } = run;
  const destination = await openTarget(access, job, claim, signal);
  const { journal } = destination;
  await journal.commit(owner, claim.number, () => planCommit(access, destination, run, publication));
  for (const warning of destination.warnings ?? []) await stepContext().notify(warning);
  return describeCommit(journal, await journal.commitOf(claim.number));
}

/** The destination's change, with the cursors that move with it and the source that its rows are from. */
async function planCommit(
  access: Access,
  destination: Destination,
  run: ClaimedRun,
  { lastPage, columns, shape, cursor, merged, isKeyUnique }: Publication,
): Promise<Change> {
  const { job, claim } = run;
  const { journal } = destination;
  const files = await new Pages(journal, claim.number).allFiles(lastPage);
  const merge = merged && !destination.merge ? await loadOutcome(destination, claim.number, merged) : undefined;
  const work = journal.workFolder(claim.number);
  const planned = await destination.planCommit({ job, work, columns, shape, files, merge, merged, isKeyUnique });
  const before = await inspectDestination(access, job, destination);
  refuseOthersRows(job, destination, before);

  const splits = files.flatMap(({ name, keys }) => (keys ? [] : name));
  const own = cursor && { ...cursor, partitions: planned.partitions ?? cursor.partitions };
  const cursors = await cursorsToCommit(journal, claim.number, splits, own);
  // A source whose rows a full refresh deletes starts again.
  const deletesOthers = job.destination.fullRefresh && !before.isOwn;
  const isOwn = before.isOwn || planned.replacesAll === true;
  // The run's own cursor is the last.
  const isMoved = (each: Cursor): boolean => own !== undefined && each === cursors?.at(-1);
  return {
    ...planned.change,
    masks: masksOf(columns),
    badRows: await stageBadRowsFile(access, journal, run, files),
    cursors: cursors
      ?.filter((each) => !deletesOthers || isMoved(each) || planned.keepsRowsOf?.(each))
      .map((each) => (isMoved(each) ? each : { ...each, broken: each.broken ?? planned.breaks?.(each) })),
    origin: isOwn ? commitOrigin(access, job, planned.filesAfter?.(before.entries)) : {},
  };
}

export async function abortImport(
  access: Access,
  { job, owner, receiptKey }: ImportRun<DirectoryJob>,
  claim: Claim | undefined,
  signal: AbortSignal,
): Promise<PublishedFiles | null> {
  const { journal } = await openTarget(access, job, claim, signal);
  const hasCommitted = await journal.abort(owner, claim?.number);
  if (hasCommitted && claim) return describeCommit(journal, await journal.commitOf(claim.number));
  const file = receiptKey === undefined ? undefined : new ReceiptFile(journal, receiptKey);
  if (file && claim && (await file.read())?.claim === claim.number) await file.remove();
  return null;
}

const receiptSchema = z.object({
  owner: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }),
  time: z.number(),
  result: z.looseObject({ rows: z.number(), bytes: z.number(), warnings: z.array(z.string()) }),
  claim: z.number(),
});

type JournalReceipt = Receipt & { claim: number };

/** A receipt in a journal's folder. Only the run that holds the claim writes one. */
export class ReceiptFile {
  readonly #path: string;

  constructor(
    private readonly journal: Journal,
    key: string,
  ) {
    this.#path = `${journal.folder}/receipt-${encodeURIComponent(key)}.json`;
  }

  async read(): Promise<JournalReceipt | undefined> {
    if (!(await this.journal.store.stat(this.#path))) return undefined;
    return readJsonFile(this.journal.store, this.#path, receiptSchema, 'Check the destination by hand, and delete it.');
  }

  async write(receipt: JournalReceipt): Promise<void> {
    await this.journal.store.createExclusive(this.#path, toJsonFile(receipt));
  }

  remove(): Promise<void> {
    return this.journal.store.remove(this.#path);
  }
}

/** The step before a commit. */
export async function leaveReceipt(access: Access, run: ClaimedRun<DirectoryJob>, signal: AbortSignal): Promise<void> {
  const { job, owner, claim, receiptKey, result } = run;
  if (receiptKey === undefined || !result) return;
  const { journal } = await openTarget(access, job, claim, signal);
  // A stale attempt must not bring back a receipt that has been removed.
  if (!(await journal.isHeld(claim.number))) return;
  await new ReceiptFile(journal, receiptKey).write({ owner, time: Date.now(), result, claim: claim.number });
}

/** For the run that has just claimed the target: the result of an earlier try, if loading again would repeat its rows. */
async function findUnreported(
  access: Access,
  target: Destination,
  { job, receiptKey }: ImportRun<DirectoryJob>,
  signal: AbortSignal,
): Promise<(Receipt['result'] & Receipted) | undefined> {
  const file = receiptKey === undefined ? undefined : new ReceiptFile(target.journal, receiptKey);
  const receipt = await file?.read();
  if (!file || !receipt) return undefined;
  try {
    const commit = isRepeatable(job) ? undefined : await target.journal.commitOf(receipt.claim);
    if (!commit || !isSameOwner(commit.writer, receipt.owner) || !(await isStillThere(target, commit))) {
      return void (await file.remove());
    }
    if (!(await isSameLoad(access, job, receipt, signal))) {
      const message = `${describeUnreported(receipt)}. This run has added nothing, since it may be meant as another try. To load rows beside those, run it again.`;
      throw new DecantError('OutcomeUnknown', message);
    }
    const warnings = [...receipt.result.warnings, `${describeUnreported(receipt)}. They were not loaded again.`];
    return { ...receipt.result, ...describeCommit(target.journal, commit), warnings, earlier: true };
  } catch (error) {
    // The user has now been told, and decides.
    if (error instanceof DecantError && error.code === 'OutcomeUnknown') await file.remove();
    throw error;
  }
}

/** The same command may also be the next load of a table that is refilled, or of a query that reads the clock. */
async function isSameLoad(access: Access, job: DirectoryJob, receipt: Receipt, signal: AbortSignal): Promise<boolean> {
  if (Date.now() - receipt.time > RETRY_WINDOW_MS) return false;
  if (!readsDatabase(job)) return true;
  const rows = receipt.result.rows + (receipt.result.badRows ?? 0);
  return withSource(access, job, signal, async (connection) => {
    const sql = await wholeStatement(connection, job, await probeSource(connection, job.source));
    const [row] =
      (await unlessRefused(connection.query(`SELECT COUNT(*) AS total FROM (${sql}\n) decant_source`))) ?? [];
    if (row) return Number(row.total) === rows;
    // SQL Server takes no WITH or ORDER BY in a derived table.
    const stream = (await connection.prepareSelect(sql)).start(new RowSummary());
    await stream.read(() => false);
    return stream.rows === rows;
  });
}

function readsDatabase(job: DirectoryJob): job is CheckedImportJob {
  return job.source !== undefined && 'database' in job.source;
}

/** Ends a run without Temporal, and gives its result if it had committed. */
export async function settleImport(
  access: Access,
  { job, owner, receiptKey = '' }: ImportRun<DirectoryJob>,
  mustAbort: boolean,
  signal: AbortSignal,
): Promise<Receipt['result'] | undefined> {
  const { journal } = await openTarget(access, job, undefined, signal);
  if (mustAbort) await journal.abort(owner);
  const file = new ReceiptFile(journal, receiptKey);
  const receipt = await file.read();
  if (!receipt || !isSameOwner(receipt.owner, owner)) return undefined;
  if (!(await journal.abort(owner, receipt.claim))) return void (await file.remove());
  return { ...receipt.result, ...describeCommit(journal, await journal.commitOf(receipt.claim)) };
}

function describeCommit(journal: Journal, commit: CommitRecord | undefined): PublishedFiles {
  const { folders = [], fileCount, table } = commit ? listWritten(journal, commit) : {};
  return { files: fileCount ?? folders.flatMap(({ files }) => files).length, table, badRowsFile: commit?.badRows?.url };
}

/** A script may clear the destination before each try. */
export async function isStillThere(destination: Destination, commit: CommitRecord): Promise<boolean> {
  const [first] = listWritten(destination.journal, commit).folders.flatMap(({ target, files }) =>
    target === undefined ? [] : files.map(({ name, bytes }) => ({ path: `${target}/${name}`, bytes })),
  );
  if (first && (await destination.store.stat(first.path))?.bytes !== first.bytes) return false;
  return (await destination.stillHolds?.(commit)) ?? true;
}

/** Whether a second run leaves the destination as right as the first did. A cursor sees to that for an increment. */
export function isRepeatable(job: DirectoryJob): boolean {
  const replaces = job.destination.ifExists === 'replace' || destinationOf(job).replacesOwnRows?.(job);
  return replaces || job.incremental !== undefined;
}
