import { type CheckedImportJob, parseImportJob } from '../../job/import-job';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { destinationOf } from '../../lake/registry';
import { sourceDatabase } from './source';

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkImport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedImportJob> {
  const job = expandRunDate(parseImportJob(input), nominalTime);
  sourceDatabase(access, job);
  destinationOf(job).checkAccess?.(access);
  if (job.destination.dir !== undefined) await access.place(job.destination.dir, 'destination.dir');
  return job;
}
