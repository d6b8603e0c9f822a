// `validate`: before a run publishes, it reads back what it has staged and compares that with its source.

import { posix } from 'node:path';
import { crc32 } from 'node:zlib';
import type { StagedValues } from '../../databases/table-writer';
import { type FileShape, FileValues } from '../../formats/checksum/file-values';
import { RowHasher, RunningTally } from '../../formats/checksum/row-hasher';
import { fileSuffix, shapeOf } from '../../formats/create-encoder';
import type { InputFile } from '../../formats/decoder';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';
import { DecantError } from '../../job/errors';
import type { PlannedRun } from '../../job/export-steps';
import type { ClaimedRun, FinishedPage, Probe } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import { describeTally, isSameTally, type ProofActivities, sumTallies, type Tally } from '../../job/proof';
import { type DataFile, openDataFile } from '../../lake/data-files';
import { Pages } from '../../lake/pages';
import { encoderOptions, openTarget } from '../../lake/registry';
import type { Piece } from '../../lake/source';
import { type Location, locationUrl } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import type { Store } from '../../stores/store';
import { type StagingTask, withLedger, withStagingWriter, writerDatabase } from '../export/destination';
import { allowPieces, PieceReaders } from '../export/piece-reader';
import { withRounding } from '../export/rounding-sink';
import { readBadLines } from '../ledger/set-aside';
import { Splits } from '../ledger/splits';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';

/** Compares every staged file with what its split read from the source. */
export async function validateFiles(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  probe: Probe,
  lastPage: FinishedPage,
  parallelism: number,
  signal: AbortSignal,
): Promise<Tally> {
  const destination = await openTarget(access, job, claim);
  const { journal, location, hadoop } = destination;
  await journal.checkHeld(claim.number);
  const { staged } = journal.workFolder(claim.number);
  const splits = (await new Pages(journal, claim.number).allFiles(lastPage)).filter(({ keys }) => !keys);
  const shape = shapeOf(encoderOptions(job, probe.columns, probe.shape));
  /** The lengths of each folder's files, as their store has them. */
  const folders = new Map<string, Promise<Map<string, number>>>();

  async function locate(file: { location: Location; crc32: number }): Promise<DataFile & { crc32: number }> {
    const { dir, base } = posix.parse(file.location.path);
    const folder = locationUrl({ ...file.location, path: dir });
    if (!folders.has(folder)) folders.set(folder, lengthsIn(openStore(file.location, hadoop), dir));
    const bytes = (await folders.get(folder))?.get(base);
    const url = locationUrl(file.location);
    if (bytes === undefined) throw mismatch(`${url} is missing`);
    const suffix = fileSuffix(shape.format);
    return { ...file, hadoop, bytes, label: url.endsWith(suffix) ? url : url + suffix };
  }

  const tallies = await mapConcurrent(
    splits,
    async ({ name, rows, crc32, checksum = 'none' }, stop) => {
      const own = await locate({ location: { ...location, path: `${staged}/${name}` }, crc32 });
      const listed = await destination.listSplitFiles?.(probe.shape ?? {}, own.location.path);
      const files = listed ? await Promise.all(listed.map(locate)) : [own];
      const check = { name: own.label, files, shape, expected: { rows, checksum } };
      return threads.run('checkSplit', check, new SharedProgress(), stop);
    },
    { limit: parallelism, signal },
  );
  return sumTallies(tallies);
}

async function lengthsIn(store: Store, dir: string): Promise<Map<string, number>> {
  return new Map((await store.list(dir)).map(({ name, bytes }) => [name, bytes]));
}

interface SplitCheck {
  /** For messages. */
  name: string;
  /** One, or one for each of a table's partitions. */
  files: (DataFile & { crc32: number })[];
  shape: FileShape;
  expected: Tally;
}

/** Reads a split's staged files back from their store, and fails unless they hold the rows that the source gave. */
export async function checkSplit(check: SplitCheck, _: SharedProgress, signal: AbortSignal): Promise<Tally> {
  const { name, files, shape, expected } = check;
  const values = new FileValues(shape);
  const tally = new RunningTally();
  for (const file of files) {
    await values.read(openDataFile(file, signal), new RowHasher(values.columns, tally.add)).catch((error: unknown) => {
      const isUnreadable = error instanceof DecantError && error.code === 'BadValue';
      throw isUnreadable ? mismatch(`a file cannot be read back. ${error.message.replace(/\.$/, '')}`) : error;
    });
  }
  if (!isSameTally(tally.total, expected)) {
    throw mismatch(`the source gave ${describeTally(expected)}, and ${name} holds ${describeTally(tally.total)}`);
  }
  // Other readers trust bytes that no value depends on, such as Parquet's statistics.
  for (const file of files) {
    if ((await crcOf(openDataFile(file, signal))) !== file.crc32) {
      throw mismatch(`the bytes of ${file.label} are not those that were written`);
    }
  }
  return tally.total;
}

async function crcOf(file: InputFile): Promise<number> {
  let crc = 0;
  for await (const chunk of file.read()) crc = crc32(chunk, crc);
  return crc;
}

function mismatch(finding: string): DecantError {
  return new DecantError('Mismatch', `Validation failed: ${finding}. Nothing was published. Run the job again.`);
}

export async function validateStaging(
  { access, threads }: WorkerContext,
  run: PlannedRun,
  signal: AbortSignal,
): ReturnType<ProofActivities['decantValidateStaging']> {
  const { planned, badLines } = await withLedger(access, run, signal, async (ledger) => ({
    planned: await new Splits<Piece>(ledger, run.plan).allPieces(),
    badLines: run.job.badRows?.max ? await readBadLines(ledger, run.plan) : undefined,
  }));
  const pieces = await allowPieces(access, planned);
  const { login, withConnectionSlot } = writerDatabase(access, run);
  return withConnectionSlot(signal, () =>
    threads.run('checkStaging', { run, pieces, login, badLines }, new SharedProgress(), signal),
  );
}

interface StagingCheck extends StagingTask {
  /** By piece, the lines that were set aside. */
  badLines?: Map<number, Set<number>>;
}

/** On a thread: decodes the input once more, and fails unless the server gives the same rows back from the staging table. */
export async function checkStaging(
  check: StagingCheck,
  _: SharedProgress,
  signal: AbortSignal,
): Promise<{ validated: Tally; warnings: string[] }> {
  const { target, staging } = check.run.plan;
  // No connection is kept while the input is read, which may take longer than the server lets one idle.
  const values = await withStagingWriter(check, signal, (writer) => writer.staging.describeValues(target, staging));
  const { columns } = values;
  let input = await tallyInput(check, values, signal);
  const filled = columns.filter(({ fillsNull }, index) => fillsNull && input.hasNull[index]);
  for (const column of filled) column.ignored = true;
  if (filled.length > 0) input = await tallyInput(check, values, signal);

  const tally = new RunningTally();
  const hasher = new RowHasher(columns, tally.add);
  await withStagingWriter(check, signal, (writer) => writer.staging.readBack(target, staging, columns, hasher));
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
  { run, pieces, badLines }: StagingCheck,
  values: StagedValues,
  signal: AbortSignal,
): Promise<{ tally: Tally; hasNull: boolean[] }> {
  const tally = new RunningTally();
  const { target } = run.plan;
  const sink = new NullFinder(values.asLoaded(new RowHasher(values.columns, tally.add)));
  for (const [piece, reader] of new PieceReaders(run.job.format, target.columns, signal).each(pieces)) {
    const stream = reader.open(withRounding(sink, target));
    const lines = badLines?.get(piece.number);
    const bad = lines && { keepsFrom: Infinity, admits: (line: number) => !lines.has(line), add: foundBad };
    try {
      while (await stream.read(() => false, bad));
    } finally {
      await stream.close();
      // A file that is being rewritten explains any fault.
      await reader.check();
    }
  }
  return { tally: tally.total, hasNull: sink.hasNull };
}

function foundBad(): never {
  throw mismatch('the input has a bad row that the load did not set aside');
}

class NullFinder extends ForwardingSink {
  readonly hasNull: boolean[] = [];

  override null(column: number): void {
    this.hasNull[column] = true;
    this.next.null(column);
  }
}
