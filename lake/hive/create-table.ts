import { readComments } from '../../databases/mysql/comments';
import { connectionOf } from '../../databases/mysql/driver';
import { planCasts } from '../../formats/rules/cast-plan';
import { displayName } from '../../job/hive-table';
import type { CheckedImportJob } from '../../job/import-job';
import { withMySqlSource } from '../../transfer/import/source';
import { probeSource } from '../../transfer/source/probe-source';
import type { Access } from '../access';
import { createTable } from './client/ddl';
import { withHive } from './client/session';
import { HIVE } from './client/url';
import { findTable, refuseExisting, TABLE_FIELD } from './locate';
import { designTable, toHiveColumns } from './new-table';

/** Creates the table that an import would, and copies no row. */
export async function createEmptyTable(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
): Promise<{ table: string; created: boolean }> {
  const { columns, comments } = await withMySqlSource(access, job, signal, async (session) => ({
    ...(await probeSource(connectionOf(session), job.source)),
    comments: await readComments(session, job.source.table),
  }));
  const login = access.login(HIVE, TABLE_FIELD);
  return withHive(login, signal, async (session) => {
    const found = await findTable(session, login, job);
    refuseExisting(job, found);
    if (!found.existing) {
      const source = toHiveColumns(job, planCasts(columns, job.columnTypes).columns, comments);
      const { create } = await designTable(session, job, found, source, comments.table);
      await session.run(createTable(found.name, create));
    }
    return { table: displayName(found.name), created: !found.existing };
  });
}
