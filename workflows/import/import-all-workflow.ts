import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import type { ErrorCode } from '../../job/errors';
import type { CheckedImportAllJob, ImportAllJob } from '../../job/import-all-job';
import type { CatalogActivities, ImportAllPlan, ImportAllResult, TableOutcome } from '../../job/import-all-steps';
import { Controller } from '../control/controller';
import { type Continued, Execution } from '../control/execution';
import { causeOf, proxySteps, QUICK_RETRY, runFailure, throwCause } from '../control/steps';
import { TableImports, type Worklist } from './import-all-children';

const { decantCheckImportAll, decantPlanTables } = proxySteps<CatalogActivities>(QUICK_RETRY);
const NAMED_FAILURES = 10;
const WAS_RESET =
  'The workflow was reset to the middle of a run, which may have imported more tables since, so it imported none. ' +
  'To import every table, start it anew or reset it to its first workflow task.';

interface Checkpoint extends Continued {
  work: Worklist;
}

/** Imports every table and view of a database, each all or nothing, by a child of its own. Callers pass only `job`. */
export async function ImportAllWorkflow(job: ImportAllJob, checkpoint?: Checkpoint): Promise<ImportAllResult> {
  const execution = new Execution(checkpoint);
  const earlier = execution.checkpoint;
  const control = new Controller(earlier?.control);
  try {
    if (!earlier) control.enter('planning');
    const checked = await decantCheckImportAll(job, await execution.begin());
    control.setDefaultLimits(checked);
    // A table that is replaced can be imported any number of times.
    if (checked.destination.ifExists === 'replace') execution.identity.receiptKey = undefined;
    const work = earlier?.work ?? (await plan(checked, execution, control));
    await new TableImports(checked, execution.identity, work, control).run();
    if (work.waiting.length > 0) return await execution.continue(checked, { work }, control);
    if (execution.isResetRun && work.outcomes.some((outcome) => 'error' in outcome))
      throw runFailure('Refused', WAS_RESET);
    const result = conclude(work.outcomes, control);
    return await execution.complete(
      checked,
      () => result,
      result.tables.map(({ table }) => table),
    );
  } catch (error) {
    throw causeOf(error);
  }
}

/** Lists on a worker the tables that would be imported, and changes nothing. */
export function PreviewImportAllWorkflow(job: ImportAllJob): Promise<ImportAllPlan> {
  return decantCheckImportAll(job).then(decantPlanTables).catch(throwCause);
}

async function plan(
  job: CheckedImportAllJob,
  execution: Execution<Checkpoint>,
  control: Controller,
): Promise<Worklist> {
  const planned = await control.step('planning', () => decantPlanTables(job, execution.identity.owner));
  const { tables, estimatedRows, warnings } = planned;
  execution.claimedBy(planned.owner);
  control.progress.begin({ unit: 'tables', splitCount: tables.length, estimatedRows });
  control.warn(...warnings);
  return { waiting: tables, outcomes: [] };
}

function conclude(outcomes: TableOutcome[], control: Controller): ImportAllResult {
  control.enter('done');
  const { finished, warnings } = control.progress.state;
  const tables = outcomes.toSorted((a, b) => (a.table < b.table ? -1 : 1));
  const result = { workflowId: workflowInfo().workflowId, ...finished, tables, warnings };
  const failed = tables.filter((outcome) => 'error' in outcome).map(({ table }) => table);
  if (failed.length === 0) return result;

  const names = [...failed.slice(0, NAMED_FAILURES), ...(failed.length > NAMED_FAILURES ? ['and more'] : [])];
  throw ApplicationFailure.nonRetryable(
    `${failed.length} of ${tables.length} tables failed: ${names.join(', ')}. Any others are whole. If the fix changes the command, import these one by one.`,
    'TablesFailed' satisfies ErrorCode,
    result,
  );
}
