import { stringify } from 'yaml';
import { DecantError } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { log } from '../output/log';
import type { JobStore, SavedJob } from '../saved-jobs/job-store';
import { entryOf, whyInvalid } from './entry';

/** Each job by its name, or why the Schedule of that name cannot be read as one. */
export async function findJobs(store: JobStore, names: string[]): Promise<Map<string, SavedJob | DecantError>> {
  const found = await mapConcurrent(names, (name) =>
    store.get(name).catch((error: unknown) => {
      if (!(error instanceof DecantError)) throw error;
      return error.code === 'NotFound' ? undefined : error;
    }),
  );
  return new Map(found.flatMap((each, index) => (each ? [[names[index] as string, each]] : [])));
}

/** The saved jobs as a file. Their flags are left out, and with them every login. */
export async function dumpJobs(store: JobStore): Promise<string> {
  const jobs: SavedJob[] = [];
  for (const [name, found] of await findJobs(store, await store.list())) {
    const fault = found instanceof DecantError ? found.message : whyInvalid(found);
    if (fault === undefined) jobs.push(found as SavedJob);
    else log('WARN', `${name} is left out. ${fault}`);
  }
  const [shared, ...others] = new Set(jobs.map(({ owner }) => owner));
  // An owner with a # was made up for a file that names none.
  const owner = others.length === 0 && !shared?.includes('#') ? shared : undefined;
  const file = { owner, jobs: Object.fromEntries(jobs.map((job) => [job.name, entryOf(job)])) };
  return stringify(file, { lineWidth: 0, singleQuote: false }).trimEnd();
}
