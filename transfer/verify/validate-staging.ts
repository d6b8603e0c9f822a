import type { Login } from '../../databases/database';
import type { StagedValues, TableWriter } from '../../databases/table-writer';
import { RowHasher, RunningTally } from '../../formats/checksum/row-hasher';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { PlannedRun } from '../../job/export-steps';
import { describeTally, isSameTally, type ProofActivities, type Tally } from '../../job/proof';
import type { AllowedPiece, Piece } from '../../lake/source';
import { withLedger, withWriter, writerDatabase } from '../export/destination';
import { allowPieces, PieceReaders } from '../export/piece-reader';
import { withRounding } from '../export/rounding-sink';
import { Splits } from '../ledger/splits';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { mismatch } from './check-split';

interface StagingCheck {
  run: PlannedRun;
  pieces: AllowedPiece[];
  login: Login;
}

export async function validateStaging(
  { access, threads }: WorkerContext,
  run: PlannedRun,
  signal: AbortSignal,
): ReturnType<ProofActivities['decantValidateStaging']> {
  const planned = await withLedger(access, run, signal, (ledger) => new Splits<Piece>(ledger, run.plan).allPieces());
  const pieces = await allowPieces(access, planned);
  const { login, withConnectionSlot } = writerDatabase(access, run);
  return withConnectionSlot(signal, () =>
    threads.run('checkStaging', { run, pieces, login }, new SharedProgress(), signal),
  );
}

/** On a thread: decodes the input once more, and fails unless the server gives the same rows back from the staging table. */
export async function checkStaging(
  check: StagingCheck,
  _: SharedProgress,
  signal: AbortSignal,
): Promise<{ validated: Tally; warnings: string[] }> {
  const { job, plan } = check.run;
  const { target, staging } = plan;
  // No connection is kept while the input is read, which may take longer than the server lets one idle.
  const connected = <T>(work: (writer: TableWriter) => Promise<T>): Promise<T> =>
    withWriter(check.login, job.destination, signal, work, job.destination.timeZone ?? target.inputZone);
  const values = await connected((writer) => writer.staging.describeValues(target, staging));
  const { columns } = values;
  let input = await tallyInput(check, values, signal);
  const filled = columns.filter(({ fillsNull }, index) => fillsNull && input.hasNull[index]);
  for (const column of filled) column.ignored = true;
  if (filled.length > 0) input = await tallyInput(check, values, signal);

  const tally = new RunningTally();
  await connected((writer) => writer.staging.readBack(target, staging, columns, new RowHasher(columns, tally.add)));
  const staged = tally.total;
  if (!isSameTally(input.tally, staged)) {
    throw mismatch(`the input has ${describeTally(input.tally)}, and the staging table ${describeTally(staged)}`);
  }
  const unchecked = columns.filter(({ ignored }, index) => ignored && !target.columns[index]?.generated);
  const warnings = unchecked.map(
    ({ name }) => `The checksum leaves out column ${name}, since the server chooses its values or their spelling.`,
  );
  return { validated: staged, warnings };
}

async function tallyInput(
  { run, pieces }: StagingCheck,
  values: StagedValues,
  signal: AbortSignal,
): Promise<{ tally: Tally; hasNull: boolean[] }> {
  const tally = new RunningTally();
  const { target } = run.plan;
  const sink = new NullFinder(values.asLoaded(new RowHasher(values.columns, tally.add)));
  for (const [, reader] of new PieceReaders(run.job.format, target.columns, signal).each(pieces)) {
    const stream = reader.open(withRounding(sink, target));
    try {
      while (await stream.read(() => false));
    } finally {
      await stream.close();
      // A file that is being rewritten explains any fault.
      await reader.check();
    }
  }
  return { tally: tally.total, hasNull: sink.hasNull };
}

class NullFinder extends ForwardingSink {
  readonly hasNull: boolean[] = [];

  override null(column: number): void {
    this.hasNull[column] = true;
    this.next.null(column);
  }
}
