import { Context } from '@temporalio/activity';
import { CONTROL, type Progress, type SplitReport } from '../job/control';
import type { CatalogActivities } from '../job/import-all-steps';
import { checkImportAll, planTables } from '../transfer/import/plan-tables';
import { wasImported } from '../transfer/import/was-imported';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';

const QUERY_DEADLINE_MS = 3000;

export function createCatalogActivities({ access }: WorkerContext): CatalogActivities {
  return {
    decantCheckImportAll: activity((_, job, nominalTime) => checkImportAll(access, job, nominalTime)),
    decantPlanTables: openingActivity(async (signal, job, owner) => ({
      ...(await planTables(access, job, signal)),
      owner,
    })),
    decantWasImported: activity((signal, job, earlier) => wasImported(access, job, earlier, signal)),
    decantReadTableProgress: activity((_, _job, children) => readProgress(children)),
  };
}

/** A workflow cannot query another. */
async function readProgress(children: [number, string][]): Promise<SplitReport[]> {
  const { client } = Context.current();
  const answers = await client.withDeadline(Date.now() + QUERY_DEADLINE_MS, () =>
    Promise.allSettled(
      children.map(async ([split, workflowId]) => {
        const { rows, bytes, backingOff } = await client.workflow
          .getHandle(workflowId)
          .query<Progress>(CONTROL.progress);
        return { split, rows, bytes, backingOff };
      }),
    ),
  );
  return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
}
