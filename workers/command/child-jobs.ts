import { isDeepStrictEqual } from 'node:util';
import { parseImportAllJob } from '../../job/import-all-job';
import { tableJob } from '../../job/import-all-steps';
import { parseImportJob } from '../../job/import-job';

/** Whether `candidate` is the import that `parent`, an import of every table, gives to one of them. */
export function isChildJob(parent: unknown, candidate: unknown): boolean {
  try {
    const [all, child] = [parseImportAllJob(parent), parseImportJob(candidate)];
    const { table } = child.source;
    if (table === undefined || all.source.exclude.includes(table)) return false;
    // A table's limits are its share of the run's, which a throttle changes.
    const limits = { parallelism: child.parallelism, rowsPerSecond: child.rowsPerSecond };
    const [expected, found] = JSON.parse(
      JSON.stringify([parseImportJob({ ...tableJob(all, table), ...limits }), child]),
    );
    return isDeepStrictEqual(expected, found);
  } catch {
    return false;
  }
}
