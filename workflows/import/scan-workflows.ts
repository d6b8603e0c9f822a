import type { ScanActivities, Scanned } from '../../job/bad-rows';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportAllPlan } from '../../job/import-all-steps';
import type { ImportJob } from '../../job/import-job';
import type { ImportPlan } from '../../job/result';
import { proxySteps, QUICK_RETRY, throwCause } from '../control/steps';
import { withTimeLimit } from '../control/time-limit';

const { decantScanImport, decantScanImportAll } = proxySteps<ScanActivities>(QUICK_RETRY);

/** Plans an import on a worker and reads all its rows, to find the values that would stop it. It changes nothing. */
export function ScanImportWorkflow(job: ImportJob): Promise<Scanned<ImportPlan>> {
  return withTimeLimit(job, undefined, () => decantScanImport(job).catch(throwCause));
}

/** The same for every table of a database. */
export function ScanImportAllWorkflow(job: ImportAllJob): Promise<Scanned<ImportAllPlan>> {
  return withTimeLimit(job, undefined, () => decantScanImportAll(job).catch(throwCause));
}
