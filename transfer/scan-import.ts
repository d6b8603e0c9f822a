// `--dry-run --scan` for imports: every split is read and encoded as the run would do it, and the bytes are dropped.
import { LargeRowTurn } from '../bytes/large-rows';
import { recycle } from '../bytes/spare-buffers';
import { openEncoder } from '../formats/create-encoder';
import type { Scan, Scanned } from '../job/bad-rows';
import { isLasting } from '../job/errors';
import { type ImportAllPlan, tableJob } from '../job/import-all-steps';
import { splitOf } from '../job/import-steps';
import { mapConcurrent } from '../job/map-concurrent';
import { mirrorJob } from '../job/mirror';
import type { ImportPlan, Totals } from '../job/result';
import { encoderOptions } from '../lake/registry';
import { BadRowFilter } from './bad-rows/filter';
import { Findings, isFaultOfData, joinScans } from './bad-rows/findings';
import { encodeRows, type SplitTask, selectSplit } from './import/copy-split';
import { planPreview } from './import/plan';
import { checkImportAll } from './import/plan-tables';
import { planImportAll } from './mirror/mirror-tables';
import { probeImport } from './mirror/steps';
import { runSplit } from './run-split';
import type { SharedProgress } from './shared-progress';
import { sourceDatabase, withConnectionTo } from './source';
import { WITHOUT_WORKFLOW, withStepContext } from './step-context';
import type { WorkerContext } from './worker-context';

/** Even a mirror that would only read its log has its whole table scanned, since its next copy must succeed too. */
const WHOLE_TABLE = { stale: 'it is being scanned' };

export async function scanImport(
  { access, threads }: WorkerContext,
  input: unknown,
  signal: AbortSignal,
): Promise<Scanned<ImportPlan>> {
  const { plan, target, probe, conditions, ...asked } = await planPreview(access, input, signal, (_, job) =>
    probeImport(access, job, signal, undefined, job.incremental?.mode === 'log' ? WHOLE_TABLE : {}),
  );
  const job = probe.mirror ? mirrorJob(asked.job, probe.mirror) : asked.job;
  const database = sourceDatabase(access, job);
  const rowsPerSecond = job.rowsPerSecond && job.rowsPerSecond / Math.min(job.parallelism, conditions.length);
  const shared = splitOf(probe);

  function scanOne(condition: string, stopAll: AbortSignal, number: number): Promise<SplitScan> {
    const split = { ...shared, number, condition };
    const task = { job, split, login: database.login, file: target.location, hadoop: target.hadoop };
    const running = { number, direction: 'import', database, backOff: job.backOff, rowsPerSecond } as const;
    return runSplit(access, running, stopAll, (stop, progress) => threads.run('scanSplit', task, progress, stop));
  }
  // No workflow follows these splits, and the metrics count only rows that are moved.
  const parts = await withStepContext(WITHOUT_WORKFLOW, () =>
    mapConcurrent(conditions, scanOne, { limit: job.parallelism, signal }),
  );
  return { ...plan, scan: joinScans(parts, job.badRows?.max) };
}

/** One table at a time, so that the job's limits hold for all together. Each may have `badRows.max` bad rows. */
export async function scanImportAll(
  context: WorkerContext,
  input: unknown,
  signal: AbortSignal,
): Promise<Scanned<ImportAllPlan>> {
  const all = await checkImportAll(context.access, input);
  const plan = await planImportAll(context.access, all, signal);
  const scans: Scan[] = [];
  for (const { table, quoted, connections } of plan.tables) {
    const parallelism = Math.min(connections, all.parallelism);
    let scan: Scan;
    try {
      ({ scan } = await scanImport(context, { ...tableJob(all, table, quoted), parallelism }, signal));
    } catch (error) {
      if (!isLasting(error)) throw error;
      scan = joinScans([{ rows: 0, badRows: 0, findings: [], errors: [error.message] }]);
    }
    const findings = scan.findings.map((finding) => ({ table, ...finding }));
    scans.push({ ...scan, findings, errors: scan.errors.map((error) => `${table}: ${error}`) });
  }
  const wouldStop = scans.some((scan) => scan.wouldStop) || Boolean(plan.mirror?.refused.length);
  return { ...plan, scan: { ...joinScans(scans), wouldStop } };
}

type SplitScan = Totals & Omit<Scan, 'wouldStop'>;

/** On a thread. `task.file` only says which store has the journal. */
export async function scanSplit(task: SplitTask, progress: SharedProgress, signal: AbortSignal): Promise<SplitScan> {
  const { job, split, login } = task;
  const findings = new Findings();
  const errors: string[] = [];
  const turn = new LargeRowTurn(signal);
  let counts = (): Pick<Scan, 'rows' | 'badRows'> => ({ rows: 0, badRows: 0 });
  try {
    await withConnectionTo(split.server, login, job.source, signal, (connection) =>
      connection.reading.readSplit(split.statement, undefined, async () => {
        const { select } = await selectSplit(connection, task);
        const options = encoderOptions(job, select.columns, split.shape);
        const encoder = await openEncoder(options);
        const filter = new BadRowFilter(encoder.sink, options, select.key, (row) => findings.addRow(row));
        const stream = select.start(filter);
        counts = () => ({ rows: stream.rows, badRows: filter.badRows });
        for await (const chunk of encodeRows(stream, encoder, turn, progress, { bytes: 0 }, signal)) recycle(chunk);
        return {};
      }),
    );
  } catch (error) {
    if (!isFaultOfData(error)) throw error;
    errors.push(error.message);
  } finally {
    turn.close();
  }
  return { ...counts(), bytes: 0, altered: {}, findings: findings.list, errors };
}
