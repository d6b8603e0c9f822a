import { createHash } from 'node:crypto';
import type { HBaseDestination } from '../../job/hbase';
import type { DirectoryJob } from '../../job/import-steps';
import { Journal } from '../../stores/journal/journal';
import type { Access } from '../access';
import type { ImportTarget } from '../target';
import { HBASE } from './client/url';

/**
 * HBase has nowhere to keep a journal, so it is in the user's home. There is one for each set of cells, since a job
 * that continued from the cursor of a job with another cluster, key or columns would pass over rows.
 */
export function openHBaseTarget(access: Access, job: DirectoryJob): ImportTarget {
  const { table, family, rowKey } = job.destination.hbase as HBaseDestination;
  const [login, records] = [access.login(HBASE), access.homeFolder('_hbase')];
  const identity = JSON.stringify([login.url, table, family, rowKey, job.source?.columns]);
  const name = `${table.replace(':', '.').slice(0, 100)}-${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`;
  const folder = `${records.location.path}/${name}`;
  // Never created: it stands for the table in the journal, whose commits move no file.
  const location = { ...records.location, path: `${folder}/table` };
  const journal = new Journal(records.store, location.path, folder);
  return { ...records, location, url: `hbase:${table}`, placement: 'inside', journal, hasSharedJournal: false };
}
