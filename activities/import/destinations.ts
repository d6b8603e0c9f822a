import { isObjectStore } from '../../connectors/stores/store';
import type { DirectoryJob, Site } from '../../job/import-steps';
import { hbaseTable } from '../hbase/destination';
import { hiveTable } from '../hive/destination';
import { addedColumns, retypedColumns } from '../incremental/schema-drift';
import type { Access } from '../worker-context';
import { findOldRows } from './changed-columns';
import type { Destination } from './destination';
import { withRefresh } from './full-refresh';
import { planLayout } from './layout';
import { publishDirectory } from './publish-directory';
import { chooseApproach, openDirectory, type Target } from './target';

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
): Promise<Target> {
  return destinationOf(job).open(access, job, site, signal);
}
