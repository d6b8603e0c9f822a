// Rows go straight into the table, each in place of the one with its key. Only the cursor waits for the commit, so a
// run that fails is made good by the next.
import { createHash } from 'node:crypto';
import { DecantError } from '../../job/errors';
import type { HBaseDestination } from '../../job/hbase';
import type { CheckedImportJob } from '../../job/import-job';
import type { DirectoryJob } from '../../job/import-steps';
import { Journal } from '../../stores/journal/journal';
import type { Access } from '../access';
import type { DestinationKind, SplitInput, SplitOutput } from '../destination';
import type { ImportTarget } from '../target';
import { type CellPlan, cellEncoding, readCellRows } from './cell-sink';
import { createFamily, findMissing, Gateway, HBASE, type HBaseLogin, requireNamespace } from './client/gateway';
import { putRows } from './client/put';
import { scanRange } from './client/scan';
import { chooseKey } from './row-key';

const ROWS_AT_ONCE = 2000;
const RESPELT =
  'The time zone or mask of the row key, or the scale or width of one of its columns, has changed since the last run, so rows ' +
  'would not replace their old selves. Give the old `source.timeZone`, mask or type, or empty the table and load it all again.';

export const hbaseTable: DestinationKind = {
  service: HBASE,
  async open(access, job, _site, signal) {
    const table = job.destination.hbase as HBaseDestination;
    const gateway = new Gateway(access.login(HBASE), signal);
    return {
      ...openJournal(access, job, table),
      async plan(request) {
        const cells = await request.withSource((connection) => chooseKey(connection, request));
        const { keyForm = cells.keyForm } = (request.lastCommit ?? {}) as Partial<CellPlan>;
        if (keyForm !== cells.keyForm && (await hasRows(gateway, table))) throw new DecantError('Refused', RESPELT);
        return { cells, warnings: cells.warnings };
      },
      prepare: (isPreview) => prepareTable(gateway, table, isPreview),
      preview: async () => ({ publishMethod: 'puts' }),
      // It records no columns, since each row has its own, and this run's do not bind the next.
      planCommit: async ({ shape }) => ({
        change: { keyForm: (shape as { cells?: CellPlan })?.cells?.keyForm } as object,
      }),
    };
  },
  loginForSplits: (access) => access.login(HBASE),
  encoding: (shape, job) => cellEncoding((shape as { cells: CellPlan }).cells, job.format),
  writeSplit: putSplit,
  writesInPlace: true,
  replacesOwnRows: () => true,
};

/**
 * HBase has nowhere to keep a journal, so it is in the user's home. There is one for each set of cells, since a job
 * that continued from the cursor of a job with another cluster, key or columns would pass over rows.
 */
function openJournal(access: Access, job: DirectoryJob, { table, family, rowKey }: HBaseDestination): ImportTarget {
  const home = access.homeFolder('_hbase');
  const { columns, excludeColumns, mask } = (job.source ?? {}) as Partial<CheckedImportJob['source']>;
  const hidden = [excludeColumns, mask].filter(Boolean);
  const identity = JSON.stringify([access.login(HBASE).url, table, family, rowKey, columns, ...hidden]);
  const name = `${table.replace(':', '.').slice(0, 100)}-${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
  const location = { ...home.location, path: `${home.location.path}/${name}` };
  const url = `hbase:${table}`;
  const journal = new Journal(home.store, url, location.path);
  return { ...home, location, url, placement: 'inside', journal, isTable: true };
}

async function hasRows(gateway: Gateway, table: HBaseDestination): Promise<boolean> {
  if (await findMissing(gateway, table)) return false;
  return !(await scanRange(gateway, table, { startKey: '', endKey: '' }).next()).done;
}

/** Makes sure that the table and its family exist or, in a preview, that the run would create them. */
async function prepareTable(gateway: Gateway, table: HBaseDestination, isPreview: boolean): Promise<void> {
  const missing = await findMissing(gateway, table);
  if (!missing) return;
  if (!table.create) {
    const message = `${missing}. Give \`destination.hbase.create: true\` to create it.`;
    throw new DecantError('NotFound', message, 'destination.hbase.table');
  }
  await requireNamespace(gateway, table);
  if (!isPreview) await createFamily(gateway, table);
}

async function putSplit(split: SplitInput, { chunks, stored }: SplitOutput, signal: AbortSignal): Promise<void> {
  const gateway = new Gateway(split.destinationLogin as HBaseLogin, signal);
  const table = split.job.destination.hbase as HBaseDestination;
  for await (const chunk of chunks) {
    const rows = readCellRows(chunk);
    for (let at = 0; at < rows.length; at += ROWS_AT_ONCE)
      await putRows(gateway, table, rows.slice(at, at + ROWS_AT_ONCE));
    for (const { key, cells } of rows) {
      stored.bytes += cells.reduce((sum, [, value]) => sum + Buffer.byteLength(value ?? ''), Buffer.byteLength(key));
    }
  }
}
