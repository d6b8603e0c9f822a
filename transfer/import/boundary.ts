import { findWatchedTables } from '../../databases/mysql/source-tables';
import { planSplits, type SplitPlan } from '../../databases/mysql/splits/plan-splits';
import { statementFor } from '../../databases/statements';
import type { CheckedImportJob } from '../../job/import-job';
import type { Boundaries, ClaimedRun, Probe } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import { Pages } from '../../lake/pages';
import { openTarget } from '../../lake/registry';
import { withMySqlSource } from './source';

/** Fewer new rows than this go into one file, so that frequent runs do not litter the directory. */
const SMALL_INCREMENT_ROWS = 100_000;

export async function findBoundaries(
  access: Access,
  { job, claim }: ClaimedRun,
  probe: Probe,
  signal: AbortSignal,
): Promise<Boundaries> {
  const { conditions, ...plan } = await planImport(access, job, probe, signal);
  const watched =
    conditions.length > 1 && !job.source.consistent
      ? await withMySqlSource(access, job, signal, (session) =>
          findWatchedTables(session, statementFor(probe.statement)),
        )
      : undefined;
  const { journal } = await openTarget(access, job, claim);
  const firstPage = await new Pages(journal, claim.number).writePlan(conditions, watched);
  return { ...plan, firstPage, splitCount: conditions.length };
}

export async function planImport(
  access: Access,
  job: CheckedImportJob,
  probe: Probe,
  signal: AbortSignal,
): Promise<SplitPlan> {
  const plan = await planRows(access, job, probe, signal);
  return { ...plan, warnings: [...(probe.shape?.warnings ?? []), ...plan.warnings] };
}

async function planRows(access: Access, job: CheckedImportJob, probe: Probe, signal: AbortSignal): Promise<SplitPlan> {
  if (!probe.increment) return withMySqlSource(access, job, signal, (session) => planSplits(session, job, probe));

  const { planning, warnings, delivered } = probe.increment;
  const isSmall = delivered !== undefined && probe.estimatedRows < SMALL_INCREMENT_ROWS;
  const split = planning.isOneSplit ? { ...job.split, filesPerConnection: 1, maxKeyRange: undefined } : job.split;
  const parallelism = isSmall || planning.isOneSplit ? 1 : job.parallelism;
  const narrowed = { ...job, source: planning.source, split, parallelism };
  const plan = await withMySqlSource(access, job, signal, (session) =>
    planSplits(session, narrowed, { ...probe, statement: planning.statement }),
  );
  return { ...plan, warnings: [...warnings, ...plan.warnings] };
}
