import type { HBaseDestination } from '../../job/hbase';
import { sourceDatabase, withMySqlSource } from '../../transfer/import/source';
import type { Destination } from '../destination';
import { chooseKey } from './choose-key';
import type { HBaseLogin } from './client/url';
import { HBASE } from './client/url';
import { prepareTable } from './prepare-table';
import { commitCells } from './publish';
import { putChunks } from './put-chunks';
import { openHBaseTarget } from './target';

export const hbaseTable: Destination = {
  checkAccess: (access) => access.login(HBASE),
  open: async (access, job) => openHBaseTarget(access, job),
  async shape(access, job, { source }, signal) {
    const schema = sourceDatabase(access, job).login.database as string;
    const cells = await withMySqlSource(access, job, signal, (session) => chooseKey(session, job, schema, source));
    return { cells, warnings: cells.warnings };
  },
  prepare: (access, job, isPreview, signal) =>
    prepareTable(access, job.destination.hbase as HBaseDestination, isPreview, signal),
  preview: async () => ({ publishMethod: 'puts' }),
  loginForSplits: (access) => access.login(HBASE),
  writeSplit: ({ job, destinationLogin }, { chunks, stored }, signal) =>
    putChunks(chunks, destinationLogin as HBaseLogin, job.destination.hbase as HBaseDestination, stored, signal),
  publish: commitCells,
};
