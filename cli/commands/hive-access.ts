import type { HiveSource } from '../../job/hive-source';
import type { CheckedImportJob } from '../../job/import-job';
import type { Access } from '../../lake/access';
import { findDatabasePath, findTablePaths } from '../../lake/registry';
import type { HiveConfig } from '../../workers/config/config';
import { usageError } from '../usage-error';

export function requireHive(hive: HiveConfig | undefined): HiveConfig {
  if (hive) return hive;
  throw usageError('Give --hs2-url or set DECANT_HIVE_URL, such as jdbc:hive2://host:10000/default.');
}

/** The paths that a load of a table reaches. Only Hive knows which file system the table is on. */
export async function tablePaths(job: CheckedImportJob, hive: HiveConfig): Promise<string[]> {
  return findTablePaths(await hiveAccess(hive), job);
}

/** The path that an export of a table reads: its database's folder, where the scratch table will be. */
export async function scratchPaths(source: HiveSource, hive: HiveConfig): Promise<string[]> {
  return [await findDatabasePath(await hiveAccess(hive), source)];
}

async function hiveAccess(hive: HiveConfig): Promise<Access> {
  const { ConfiguredAccess } = await import('../../workers/config/access.js');
  return new ConfiguredAccess({ hive }, {});
}
