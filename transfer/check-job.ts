// Checks a job of any kind against what a worker may reach, before any of it runs.
import { inTable } from '../job/errors';
import type { CheckedImportJob } from '../job/import-job';
import { type JobPart, partsOf, type StepKind } from '../job/job-kinds';
import { expandSteps, parseStepsOutline, parseVerifyJob } from '../job/steps-job';
import type { Access } from '../lake/access';
import { checkExport } from './export/plan';
import { checkExportAll } from './export/plan-related';
import { checkImport } from './import/plan';
import { checkImportAll } from './import/plan-tables';

export async function checkVerify(access: Access, input: unknown, nominalTime?: number): Promise<CheckedImportJob> {
  return checkImport(access, parseVerifyJob(input), nominalTime);
}

export const CHECKS: Record<StepKind, (access: Access, input: unknown) => Promise<unknown>> = {
  import: checkImport,
  'import-all-tables': checkImportAll,
  export: checkExport,
  'export-all-tables': checkExportAll,
  verify: checkVerify,
};

/** A fault in the last step is found before the first has changed anything. */
export async function checkSteps(access: Access, input: unknown, nominalTime: number): Promise<JobPart[]> {
  const job = parseStepsOutline(input);
  for (const part of partsOf('steps', job)) await inTable(`Step ${part.step}`, CHECKS[part.kind](access, part.job));
  return partsOf('steps', expandSteps(job, nominalTime));
}
