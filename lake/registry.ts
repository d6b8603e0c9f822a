import type { DirectoryJob, Site } from '../job/import-steps';
import { isObjectStore } from '../stores/store';
import { withRefresh } from '../transfer/import/full-refresh';
import { addedColumns, retypedColumns } from '../transfer/incremental/schema-drift';
import type { Access, Service } from './access';
import type { Destination } from './destination';
import { findOldRows } from './directory/changed-columns';
import { planLayout } from './directory/layout';
import { publishDirectory } from './directory/publish-directory';
import { HBASE } from './hbase/client/url';
import { hbaseTable } from './hbase/destination';
import { HIVE } from './hive/client/url';
import { hiveTable } from './hive/destination';
import { chooseApproach, type ImportTarget, openDirectory } from './target';

export const SERVICES: Service[] = [HIVE, HBASE];

const directory: Destination = {
  open: openDirectory,
  checkTarget: (target, job) => chooseApproach(target, withRefresh(job)),
  oldRows: (_access, job, target, columns, signal) => findOldRows(job, target, columns, signal),
  async shape(access, job, { columns, recorded }, signal) {
    const added = addedColumns(columns, recorded).map(({ name }) => name);
    return {
      ...(await planLayout(access, withRefresh(job), columns, signal, retypedColumns(columns, recorded))),
      addedColumns: added.length > 0 ? added : undefined,
    };
  },
  async preview(target, job) {
    const { method } = await chooseApproach(target, withRefresh(job));
    // An object store has no rename.
    return { publishMethod: isObjectStore(target.store) ? 'files' : method };
  },
  writeSplit: ({ file }, { chunks, writeFile }) => writeFile(file.path, chunks),
  publish: publishDirectory,
};

export function destinationOf({ destination }: DirectoryJob): Destination {
  if (destination.hive) return hiveTable;
  return destination.hbase ? hbaseTable : directory;
}

/** A run chooses its `site` once, and passes it from then on. `signal` stops what a table's journal asks of Hive. */
export function openTarget(
  access: Access,
  job: DirectoryJob,
  site?: Site,
  signal: AbortSignal = new AbortController().signal,
): Promise<ImportTarget> {
  return destinationOf(job).open(access, job, site, signal);
}

export { withoutHiveSecrets } from './hive/client/url';
export { findDatabasePath, findTablePaths } from './hive/locate';
export { HBASE, HIVE };
