// Once every row is staged: sets aside those that a unique or foreign key would refuse at the publish.
import { StagedRows } from '../../databases/shared/staged-rows';
import { unlessRefused } from '../../databases/shared/statements';
import { LINES_PER_PIECE, POSITION } from '../../databases/shared/work-tables';
import type { LoadSink } from '../../databases/table-writer';
import type { BadRecords } from '../../formats/bad-records';
import { DecantError } from '../../job/errors';
import type { PlannedRun } from '../../job/export-steps';
import { type Altered, addAltered, type Totals } from '../../job/result';
import type { AllowedPiece, Piece } from '../../lake/source';
import { mayHavePublished } from '../ledger/earlier-runs';
import { Ledger } from '../ledger/ledger';
import { recordBadRows } from '../ledger/set-aside';
import { Splits } from '../ledger/splits';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { type BadRowAt, faultIn, overLimit, readBadRow } from './bad-rows';
import { type StagingTask, withLedger, withStagingWriter, writerDatabase } from './destination';
import { type KeyCheck, planKeyChecks } from './key-checks';
import { allowPieces, PieceReaders } from './piece-reader';
import { withRounding } from './rounding-sink';

/** Oracle takes no longer list. */
const POSITIONS_AT_ONCE = 1000;

/** Gives the run's totals as they then are. */
export async function screenKeys(
  { access, threads }: WorkerContext,
  run: PlannedRun,
  signal: AbortSignal,
): Promise<Totals> {
  const planned = await withLedger(access, run, signal, (ledger) => new Splits<Piece>(ledger, run.plan).allPieces());
  const pieces = await allowPieces(access, planned);
  const { login, withConnectionSlot } = writerDatabase(access, run);
  return withConnectionSlot(signal, () =>
    threads.run('screenStaging', { run, pieces, login }, new SharedProgress(), signal),
  );
}

/** On a thread. Rows leave the staging table as they enter the ledger, so another attempt finds only the rest. */
export function screenStaging(task: StagingTask, _: SharedProgress, signal: AbortSignal): Promise<Totals> {
  const { run } = task;
  return withStagingWriter(task, signal, (writer) => {
    const ledger = new Ledger(writer, run.owner);
    return ledger.attempt('screen', async () => {
      const staged = new StagedRows(writer, run.plan.target, run.plan.staging);
      const splits = new Splits(ledger, run.plan);
      // A row of HBase cannot be found again by its place, since the table may have changed.
      const checks = run.job.source.hbase ? [] : await planKeyChecks(staged, await mayHavePublished(ledger, run));
      for (const check of checks) await setAside(task, ledger, staged, check, signal);
      const totals = await splits.totals();
      return {
        ...totals,
        altered: Object.fromEntries(Object.entries(totals.altered).filter(([, count]) => count > 0)),
      };
    });
  });
}

async function setAside(
  task: StagingTask,
  ledger: Ledger,
  staged: StagedRows,
  check: KeyCheck,
  signal: AbortSignal,
): Promise<void> {
  const { job, plan } = task.run;
  const { session, sql, staging } = ledger.writer;
  const splits = new Splits(ledger, plan);
  const max = job.badRows?.max ?? 0;
  const room = max - ((await splits.totals()).badRows ?? 0);
  if (room < 0) throw overLimit(max);
  // The publish judges a key that the account may not read, or that this SQL cannot compare.
  const found = await unlessRefused(
    session.query(`SELECT ${staged.position} AS p FROM ${check.rows} ORDER BY p`, room + 1),
  );
  if (!found?.length) return;

  const byPiece = new Map<number, number[]>();
  for (const position of found.slice(0, found.length > room ? 1 : room).map(({ p }) => Number(p))) {
    const piece = Math.floor(position / LINES_PER_PIECE);
    if (!byPiece.has(piece)) byPiece.set(piece, []);
    byPiece.get(piece)?.push(position % LINES_PER_PIECE);
  }
  for (const piece of task.pieces) {
    const lines = byPiece.get(piece.number);
    if (!lines) continue;
    const sink = await staging.createSink(plan.target);
    const rows = await reread(task.run, piece, lines, check, sink, signal);
    if (found.length > room) throw overLimit(max, rows[0]);

    // The totals are the sum of the cursors, so any one of them can take the difference.
    const from = await splits.cursorOf(0);
    const before = from.badRows ?? 0;
    const lost: Altered = Object.fromEntries(Object.entries(sink.altered).map(([rule, count]) => [rule, -count]));
    const to = {
      ...from,
      rows: from.rows - rows.length,
      badRows: before + rows.length,
      altered: addAltered(from.altered, lost),
    };
    await splits.advance(0, from, to, async () => {
      let deleted = 0;
      for (let at = 0; at < lines.length; at += POSITIONS_AT_ONCE) {
        const positions = lines.slice(at, at + POSITIONS_AT_ONCE).map((line) => piece.number * LINES_PER_PIECE + line);
        deleted += await session.write(
          `DELETE FROM ${staged.table} WHERE ${sql.quoteName(POSITION)} IN (${positions})`,
        );
      }
      if (deleted < lines.length)
        throw new DecantError('Unavailable', 'Another attempt is setting the same rows aside.');
      await recordBadRows(ledger, task.run, plan.splitCount, before, rows);
    });
  }
}

/** Reads some lines of a piece again, which ascend. Only they reach `sink`, whose counts are then theirs. */
async function reread(
  { job, plan: { target } }: PlannedRun,
  piece: AllowedPiece,
  lines: number[],
  { columns, reason }: KeyCheck,
  sink: LoadSink,
  signal: AbortSignal,
): Promise<BadRowAt[]> {
  const reader = new PieceReaders(job.format, target.columns, signal).of(piece);
  const stream = reader.open(withRounding(sink, target, sink.altered));
  const faults = [faultIn(target, columns, reason)];
  const rows: BadRowAt[] = [];
  let reached = 0;
  const bad: BadRecords = {
    keepsFrom: 0,
    admits(line) {
      reached = line;
      return line === bad.keepsFrom;
    },
    // The line has passed once, so the file has changed, which the check below finds.
    add: () => undefined,
  };
  try {
    for (const line of lines) {
      bad.keepsFrom = line;
      while (reached < line && (await stream.read(() => reached >= line, bad)));
      const record = { piece: piece.number, stream, line, faults };
      rows.push({ ...record, ...(await readBadRow(record, target.columns)) });
      sink.batch.clear();
    }
  } finally {
    await stream.close();
    await reader.check();
  }
  return rows;
}
