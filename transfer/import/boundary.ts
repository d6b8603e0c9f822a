import { statementFor } from '../../databases/statements';
import type { CheckedImportJob } from '../../job/import-job';
import type { Boundaries, ClaimedRun, Probe } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import { Pages } from '../../lake/pages';
import { openTarget } from '../../lake/registry';
import { planSplits, type SplitPlan } from '../splits/plan-splits';
import { withSource } from './source';

export async function findBoundaries(
  access: Access,
  { job, claim }: ClaimedRun,
  probe: Probe,
  signal: AbortSignal,
): Promise<Boundaries> {
  const { conditions, needsSnapshot, ...plan } = await planImport(access, job, probe, signal);
  const watched =
    conditions.length > 1 && !job.source.consistent && !needsSnapshot
      ? await withSource(access, job, signal, ({ reading }) => reading.findTables(statementFor(probe.statement)))
      : undefined;
  const { journal } = await openTarget(access, job, claim);
  const firstPage = await new Pages(journal, claim.number).writePlan(conditions, watched);
  return { ...plan, firstPage: { ...firstPage, needsSnapshot }, splitCount: conditions.length };
}

export async function planImport(
  access: Access,
  job: CheckedImportJob,
  probe: Probe,
  signal: AbortSignal,
): Promise<SplitPlan> {
  const plan = await withSource(access, job, signal, (connection) => planSplits(connection, job, probe));
  return { ...plan, warnings: [probe.shape, probe.increment, plan].flatMap((each) => each?.warnings ?? []) };
}
