import { TimeConverter } from '../../databases/input-times';
import { loadsInUtc } from '../../databases/mysql/export/load/input-zone';
import { readColumns } from '../../databases/mysql/export/target/columns';
import { withWriter } from '../../databases/mysql/export/transactions';
import type { MySqlLogin } from '../../databases/mysql/jdbc-url';
import { prepareSelect } from '../../databases/mysql/row-stream';
import type { Session } from '../../databases/mysql/session';
import { quoteName } from '../../databases/mysql/sql';
import { type HashedColumn, RowHasher } from '../../formats/checksum/row-hasher';
import { RunningTally } from '../../formats/checksum/tally';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import type { PlannedRun } from '../../job/export-steps';
import { describeTally, isSameTally, type Tally } from '../../job/proof';
import type { DateTime, RowSink } from '../../job/row-sink';
import { type AllowedPiece, PieceReaders } from '../export/piece-reader';
import { withRounding } from '../export/rounding-sink';
import type { SharedProgress } from '../shared-progress';
import { mismatch } from './mismatch';
import { asStaged } from './staged-values';

interface StagingCheck {
  run: PlannedRun;
  pieces: AllowedPiece[];
  login: MySqlLogin;
}

/** Decodes the input once more, and fails unless the server gives the same rows back from the staging table. */
export async function checkStaging(
  check: StagingCheck,
  _: SharedProgress,
  signal: AbortSignal,
): Promise<{ validated: Tally; warnings: string[] }> {
  const { job, plan } = check.run;
  // The zone in which the rows were loaded.
  const timeZone = loadsInUtc(plan.target, plan.staging)
    ? '+00:00'
    : (job.destination.timeZone ?? plan.target.inputZone);
  const inSession = <T>(work: (session: Session) => Promise<T>): Promise<T> =>
    withWriter(check.login, { timeZone }, signal, work);
  const columns = plan.target.columns.map(asStaged);
  let input = await tallyInput(check, columns, signal);

  // A copy of the target's definition has already put its own ids in the place of NULL.
  const declared = await inSession((session) => readColumns(session, plan.staging.table));
  const counters = declared.filter(({ autoIncrement }) => autoIncrement).map(({ column }) => column.name);
  const filled = columns.filter(({ name }, index) => counters.includes(name) && input.hasNull[index]);
  for (const column of filled) column.ignored = true;
  if (filled.length > 0) input = await tallyInput(check, columns, signal);

  const staged = await inSession((session) => tallyTable(session, plan.staging.table, columns));
  if (!isSameTally(input.tally, staged)) {
    throw mismatch(`the input has ${describeTally(input.tally)}, and the staging table ${describeTally(staged)}`);
  }
  const unchecked = columns.filter(({ ignored }, index) => ignored && !plan.target.columns[index]?.generated);
  const warnings = unchecked.map(
    ({ name }) => `The checksum leaves out column ${name}, since the server chooses its values or their spelling.`,
  );
  return { validated: staged, warnings };
}

async function tallyInput(
  { run, pieces }: StagingCheck,
  columns: HashedColumn[],
  signal: AbortSignal,
): Promise<{ tally: Tally; hasNull: boolean[] }> {
  const tally = new RunningTally();
  const { target, staging } = run.plan;
  const times = new TimeConverter(target, loadsInUtc(target, staging), {});
  const sink = new AsLoaded(new RowHasher(columns, tally.add), times);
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

async function tallyTable(session: Session, table: string, columns: HashedColumn[]): Promise<Tally> {
  const tally = new RunningTally();
  const list = columns.map(({ name, ignored }) => (ignored ? 'NULL' : quoteName(name)));
  const select = await prepareSelect(session, `SELECT ${list.join(', ')} FROM ${quoteName(table)}`);
  await select.start(new RowHasher(columns, tally.add)).read(() => false);
  return tally.total;
}

/** Converts times as the load did, and notes which columns have a NULL. */
class AsLoaded extends ForwardingSink {
  readonly hasNull: boolean[] = [];

  constructor(
    next: RowSink,
    private readonly times: TimeConverter,
  ) {
    super(next);
  }

  override dateTime(column: number, value: DateTime): void {
    this.next.dateTime(column, this.times.convert(column, value));
  }

  override null(column: number): void {
    this.hasNull[column] = true;
    this.next.null(column);
  }
}
