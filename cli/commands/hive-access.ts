import type { HiveSource } from '../../job/hive-source';
import type { CheckedImportJob } from '../../job/import-job';
import type { HiveConfig } from '../../workers/config/config';
import { usageError } from '../usage-error';

export function requireHive(hive: HiveConfig | undefined): HiveConfig {
  if (hive) return hive;
  throw usageError('Give --hs2-url or set DECANT_HIVE_URL, such as jdbc:hive2://host:10000/default.');
}

/** The paths that a load of a table reaches. Only Hive knows which file system the table is on. */
export async function tablePaths(job: CheckedImportJob, hive: HiveConfig): Promise<string[]> {
  const { toHiveLogin } = await import('../../workers/config/access.js');
  const { withHive } = await import('../../lake/hive/client/session.js');
  const { findTable, hiveOf } = await import('../../lake/hive/locate.js');
  const login = toHiveLogin(hive);
  const { dir } = await withHive(login, new AbortController().signal, (session) => findTable(session, login, job));
  return [dir, job.destination.dir, hiveOf(job).clearDir].filter((path) => path !== undefined);
}

/** The path that an export of a table reads: its database's folder, where the scratch table will be. */
export async function scratchPaths(source: HiveSource, hive: HiveConfig): Promise<string[]> {
  const { toHiveLogin } = await import('../../workers/config/access.js');
  const { withHive } = await import('../../lake/hive/client/session.js');
  const { databaseLocation } = await import('../../lake/hive/client/table.js');
  const login = toHiveLogin(hive);
  const database = source.database ?? login.database;
  return [await withHive(login, new AbortController().signal, (session) => databaseLocation(session, database))];
}
