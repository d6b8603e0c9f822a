// `--dry-run --scan` for exports: every piece is read and spelt for the server as the run would do it, and none is sent.
import type { Login } from '../../databases/database';
import type { Scan, Scanned } from '../../job/bad-rows';
import { DecantError } from '../../job/errors';
import type { ExportAllPlan } from '../../job/export-all-steps';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportPlan } from '../../job/export-result';
import type { TargetTable } from '../../job/export-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import { sourceOf } from '../../lake/registry';
import type { AllowedPiece } from '../../lake/source';
import { Findings, isFaultOfData, joinScans } from '../bad-rows/findings';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { BatchSifter, describeBadRow, readBadRow, refusalOfBadRows } from './bad-rows';
import { withWriter, writerDatabase } from './destination';
import { LimitSink } from './limit-sink';
import { allowPieces, PieceReaders } from './piece-reader';
import { checkExport, planPreview } from './plan';
import { checkExportAll, previewEach } from './plan-related';
import { refusalOfEmpty } from './publisher';
import { withRounding } from './rounding-sink';

const BATCH_BYTES = 2 ** 20;
const UNKNOWN =
  'A scan writes nothing, so it cannot know what only the server judges: keys, CHECK constraints, triggers, character ' +
  'sets, zero dates, and types that the server parses, such as JSON.';

export async function scanExport(
  context: WorkerContext,
  input: unknown,
  signal: AbortSignal,
): Promise<Scanned<ExportPlan>> {
  return scanTable(context, await checkExport(context.access, input), signal);
}

export async function scanExportAll(
  context: WorkerContext,
  input: unknown,
  signal: AbortSignal,
): Promise<Scanned<ExportAllPlan>> {
  const all = await checkExportAll(context.access, input);
  const scans: Scan[] = [];
  const plan = await previewEach(context.access, all, signal, async (job, table) => {
    const { scan, warnings, ...own } = await scanTable(context, job, signal);
    scans.push({ ...scan, findings: scan.findings.map((finding) => ({ ...finding, table })) });
    return { ...own, warnings: warnings.filter((warning) => warning !== UNKNOWN) };
  });
  return { ...plan, warnings: [...plan.warnings, UNKNOWN], scan: joinScans(scans, all.badRows?.max) };
}

async function scanTable(
  { access, threads }: WorkerContext,
  job: CheckedExportJob,
  signal: AbortSignal,
): Promise<Scanned<ExportPlan>> {
  if (sourceOf(job).snapshots) {
    const message =
      'A scan writes nothing, and Hive gives the rows of `source.hive.table` only by writing a copy. Scan the ' +
      "table's files with `source.dir`, or export with `badRows.max`.";
    throw new DecantError('Refused', message, 'source.hive.table');
  }
  const { plan, target, splits = [] } = await planPreview(access, job, signal);
  const { login, withConnectionSlot } = writerDatabase(access, { job });
  const parts = await mapConcurrent(
    splits,
    async (split, stop) => {
      const task = { job, target, login, pieces: await allowPieces(access, split) };
      return withConnectionSlot(stop, () => threads.run('scanPieces', task, new SharedProgress(), stop));
    },
    { limit: job.parallelism, signal },
  );
  const scan = joinScans(parts, job.badRows?.max);
  const good = { rows: scan.rows - scan.badRows, badRows: scan.badRows };
  const refusal = scan.wouldStop
    ? undefined
    : (refusalOfBadRows(job, good) ?? refusalOfEmpty(job.destination, good.rows));
  const warnings = [...plan.warnings, UNKNOWN];
  return { ...plan, warnings, scan: refusal ? { ...scan, errors: [refusal.message], wouldStop: true } : scan };
}

interface ScanTask {
  job: CheckedExportJob;
  target: TargetTable;
  login: Login;
  pieces: AllowedPiece[];
}

/** On a thread. */
export async function scanPieces(
  { job, target, login, pieces }: ScanTask,
  _: SharedProgress,
  signal: AbortSignal,
): Promise<Omit<Scan, 'wouldStop'>> {
  const sink = await withWriter(login, job.destination, signal, ({ staging }) => staging.createSink(target));
  const sifter = new BatchSifter(sink);
  const findings = new Findings();
  /** The first of each kind. */
  const errors = new Map<string, string>();
  const totals = { rows: 0, badRows: 0 };

  async function countBatch(): Promise<void> {
    const { records } = sifter.take();
    totals.rows += sink.batch.rows + records.length;
    totals.badRows += records.length;
    sink.batch.clear();
    for (const record of records) {
      const bad = await readBadRow(record, target.columns);
      findings.addRow(bad.row, bad.place);
      if (bad.doubt && !errors.has(bad.doubt)) errors.set(bad.doubt, describeBadRow(bad));
    }
  }

  for (const [piece, reader] of new PieceReaders(job.format, target.columns, signal).each(pieces)) {
    const stream = reader.open(withRounding(new LimitSink(sink, target.columns), target));
    const bad = sifter.watch(piece.number, stream);
    try {
      while (await stream.read(() => sifter.isFull || sink.batch.length >= BATCH_BYTES, bad)) {
        signal.throwIfAborted();
        await countBatch();
        bad.keepsFrom = stream.cursor.line;
      }
    } catch (error) {
      if (!isFaultOfData(error)) throw error;
      errors.set(error.message, `${error.message} The scan could not read on from there.`);
    } finally {
      await stream.close();
    }
    await countBatch();
  }
  return { ...totals, findings: findings.list, errors: [...errors.values()] };
}
