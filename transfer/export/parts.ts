import { inParts, type StagedRows } from '../../databases/staged-rows';
import { countRows } from '../../databases/work-tables';
import { DecantError } from '../../job/errors';
import type { RowChanges } from '../../job/export-result';
import type { LoadPlan, PublishedRows } from '../../job/export-steps';
import { type Ledger, superseded } from '../ledger/ledger';
import { PARTS, recordCommit } from '../ledger/outcome';
import { Splits } from '../ledger/splits';
import { checksumOf, type StartingRow, type UnfinishedExport } from '../ledger/unfinished';
import { dropOverridden, type TablePublisher } from './publisher';

/** How many lines were staged, before any was dropped. */
const LINES = 'lines';
/** The rows have passed the check of constraints, so parts may be in. */
const CHECKED = 'checked';

interface PartsProgress extends StartingRow {
  total: number;
}

export async function hasBegunParts(ledger: Ledger): Promise<boolean> {
  return (await ledger.read(CHECKED)) !== undefined;
}

/**
 * Publishes the rows that are not yet in, a transaction for each part. Any attempt may repeat this from any point. With
 * no `commitEvery`, the rest of an unfinished export is one part.
 */
export async function publishInParts(
  publisher: TablePublisher,
  plan: LoadPlan,
  staged: StagedRows,
  unfinished: UnfinishedExport,
  backOff: () => Promise<void>,
): Promise<PublishedRows> {
  const { ledger } = publisher;
  const { commitEvery } = ledger.writer.destination;
  const progress = (await ledger.read<PartsProgress>(PARTS)) ?? (await begin(ledger, plan, staged, unfinished));
  const most = Math.min(commitEvery ?? Infinity, progress.total - progress.rows);
  if (commitEvery && !(await hasBegunParts(ledger))) {
    // A later part cannot roll the first ones back, so what the target would refuse must be found now.
    const trial = { most, table: ledger.newTableName(), patiently: publisher.patiently.bind(publisher) };
    await ledger.writer.changes.checkConstraints(staged.after(progress.after), trial);
    await ledger.add({ [CHECKED]: true });
  }
  async function next(rows: number): Promise<PublishedRows | undefined> {
    await backOff();
    return publisher.commit(() => publishPart(publisher, staged, unfinished, rows));
  }
  return commitEvery ? inParts(ledger.session, most, next) : ((await next(most)) as PublishedRows);
}

async function begin(
  ledger: Ledger,
  plan: LoadPlan,
  staged: StagedRows,
  unfinished: UnfinishedExport,
): Promise<PartsProgress> {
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
  staged: StagedRows,
  unfinished: UnfinishedExport,
  most: number,
): Promise<PublishedRows | undefined> {
  const { ledger } = publisher;
  // The lock waits for an earlier attempt that may still be committing a part.
  const before = await ledger.read<PartsProgress>(PARTS, 'FOR UPDATE');
  if (!before) throw superseded(ledger);
  const { part, count, last } = await staged.after(before.after).first(most);
  const checksum = String(BigInt(before.checksum) + (await checksumOf(part)));
  if (staged.target.parameters) await unfinished.write({ ...before, orMore: true });
  const changes = sumChanges(before.changes, await publisher.apply(part, count));

  const progress: PartsProgress = { ...before, rows: before.rows + count, checksum, changes, after: last };
  await ledger.put(PARTS, progress);
  if (progress.rows < progress.total) {
    if (count === 0) throw lostRows(ledger);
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

function lostRows({ target }: Ledger): DecantError {
  return new DecantError('Refused', `Something else has deleted rows that were staged for ${target}.`);
}
