// The steps that stage all tables from one snapshot. Each does for every table what an import does for one.
import { DecantError, inTable } from '../../job/errors';
import type { CheckedImportAllJob } from '../../job/import-all-job';
import type { PlannedTable } from '../../job/import-all-steps';
import type { Claim, FinishedPage } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { SnapshotPlan } from '../../job/proof';
import { sumTotals, totalsOfTable } from '../../job/result';
import {
  type ClaimedTable,
  type CopiedTables,
  MAX_SNAPSHOT_TABLES,
  type PreparedTables,
  type SnapshotRun,
} from '../../job/snapshot-steps';
import type { Access } from '../../lake/access';
import { mergeIncrement } from '../merge/steps';
import { withSource } from '../source';
import { validateFiles } from '../verify/validate';
import type { WorkerContext } from '../worker-context';
import { copyTogether, requireCombine, type SnapshotTable, type TableCopy } from './copy-snapshot';
import { findBoundaries, probe } from './plan';
import { claimDirectory } from './publish';
import { judgeEarlierTry } from './publish-tables';
import { jobOf, loadState, saveState } from './table-state';

/** Leaves room among a run's warnings for those of the snapshot. */
const MAX_WARNINGS = 15;

export async function checkSnapshot(
  access: Access,
  job: CheckedImportAllJob,
  tables: number,
  signal: AbortSignal,
): Promise<void> {
  await withSource(access, job, signal, async (connection) => requireCombine(connection));
  if (tables <= MAX_SNAPSHOT_TABLES) return;
  const message = `\`source.consistent\` takes at most ${MAX_SNAPSHOT_TABLES} tables, and this run has ${tables}. Choose some with \`source.tables\`.`;
  throw new DecantError('Refused', message, 'source.consistent');
}

/** Claims, probes and plans. */
export async function prepareTables(
  access: Access,
  run: SnapshotRun,
  planned: PlannedTable[],
  signal: AbortSignal,
): Promise<PreparedTables> {
  const { owner, job: all } = run;
  const claimed = await claimTables(access, run, planned, signal);
  const earlierTry = await judgeEarlierTry(access, run, claimed);

  async function prepare({ connections, ...table }: Claimed, stop: AbortSignal): Promise<PreparedTables> {
    const job = { ...jobOf(run, table), parallelism: Math.min(connections, all.parallelism) };
    const found = await probe(access, job, stop, table.claim);
    const { warnings, ...plan } = await findBoundaries(access, { job, owner, claim: table.claim }, found, stop);
    const saved = await saveState(access, run, { ...table, rows: 0, bytes: 0 }, { probe: found, plan });
    return { ...plan, tables: [saved], warnings: warnings.map((warning) => `${table.table}: ${warning}`) };
  }
  const options = { limit: all.parallelism, signal };
  const parts = await mapConcurrent(claimed, (table, stop) => inTable(table.table, prepare(table, stop)), options);
  return {
    ...earlierTry,
    tables: parts.flatMap(({ tables }) => tables),
    splitCount: parts.reduce((sum, { splitCount }) => sum + splitCount, 0),
    estimatedRows: parts.reduce((sum, { estimatedRows }) => sum + estimatedRows, 0),
    warnings: parts.flatMap(({ warnings }) => warnings).slice(0, MAX_WARNINGS),
  };
}

type Claimed = PlannedTable & { claim: Claim };

async function claimTables(
  access: Access,
  run: SnapshotRun,
  tables: PlannedTable[],
  signal: AbortSignal,
): Promise<Claimed[]> {
  const claims = new Map<PlannedTable, Claim>();
  const names = new Map<string, string>();
  async function claimOne(table: PlannedTable): Promise<void> {
    const { owner: _, ...claim } = await claimDirectory(access, { job: jobOf(run, table), owner: run.owner }, signal);
    // Both would be given one claim, which has one commit.
    const place = claim.journalDir ?? claim.dir;
    if (names.has(place)) {
      const message = `It has the same destination as ${names.get(place)}. Leave one out with \`source.exclude\`.`;
      throw new DecantError('Refused', message, 'source.exclude');
    }
    names.set(place, table.table);
    claims.set(table, claim);
  }
  // One at a time and by name, so that two runs never wait for each other.
  for (const table of tables.toSorted((a, b) => (a.table < b.table ? -1 : 1)))
    await inTable(table.table, claimOne(table));
  return tables.map((table) => ({ ...table, claim: claims.get(table) as Claim }));
}

export async function copyTables(
  context: WorkerContext,
  run: SnapshotRun,
  claimed: ClaimedTable[],
  limits: Pick<SnapshotPlan, 'parallelism' | 'rowsPerSecond'>,
  signal: AbortSignal,
): Promise<CopiedTables> {
  const { access } = context;
  const sources = await mapConcurrent(claimed, async (table) => ({
    ...table,
    ...(await loadState(access, run, table)),
    job: jobOf(run, table),
  }));
  const { copies, ...whole } = await copyTogether(context, sources, limits, signal);
  const tables = await mapConcurrent(claimed, (table, _, index) => {
    const { probe, plan } = sources[index] as SnapshotTable;
    const { rows, bytes, badRows, lastPage } = copies[index] as TableCopy;
    return saveState(access, run, { ...table, rows, bytes, badRows }, { probe, plan, lastPage });
  });
  return {
    ...sumTotals(tables.map(({ table }, index) => totalsOfTable(table, copies[index] as TableCopy))),
    ...whole,
    tables,
  };
}

/** Also converts the older files whose types a table has outgrown. */
export function validateTables(
  context: WorkerContext,
  run: SnapshotRun,
  tables: ClaimedTable[],
  parallelism: number,
  signal: AbortSignal,
): Promise<ClaimedTable[]> {
  async function validate(table: ClaimedTable): Promise<ClaimedTable> {
    const own = { job: jobOf(run, table), owner: run.owner, claim: table.claim };
    const state = await loadState(context.access, run, table);
    const [found, lastPage] = [state.probe, state.lastPage as FinishedPage];
    if (own.job.validate) await validateFiles(context, own, found, lastPage, parallelism, signal);
    if (!found.shape?.widensFiles) return table;
    const source = { columns: found.columns, shape: found.shape };
    const merged = await mergeIncrement(context, own, lastPage, source, parallelism, signal);
    return saveState(context.access, run, table, { ...state, merged });
  }
  return mapConcurrent(tables, (table) => inTable(table.table, validate(table)), { limit: 1 });
}
