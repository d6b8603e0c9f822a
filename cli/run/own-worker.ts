import type { HiveSource } from '../../job/hive';
import type { CheckedImportJob } from '../../job/import-job';
import type { Access } from '../../lake/access';
import { Catalog, findDatabasePath, findTablePaths, ICEBERG } from '../../lake/registry';
import type { HadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { ANY_STORE, type DecantConfig, type HiveConfig, type IcebergConfig } from '../../workers/config/config';
import { readPassword, type TypedLogin } from '../translate/login';
import { usageError } from '../usage-error';

/** What a command's own worker needs. The password is in `config`, and goes no further. */
export interface OwnWorker {
  config: DecantConfig;
  hadoop: HadoopConfig;
  checkedJob: unknown;
}

/** For work that a command does in its own process, with no workflow. */
export async function accessOf({ config, hadoop }: Omit<OwnWorker, 'checkedJob'>): Promise<Access> {
  const { ConfiguredAccess } = await import('../../workers/config/access.js');
  return new ConfiguredAccess(config, hadoop);
}

/** Allows all of each file system that `paths` are on. The worker itself refuses any job but the command's. */
export async function ownWorkerConfig(
  login: TypedLogin | undefined,
  paths: string[],
  hadoop: HadoopConfig,
  replicas: string[] = [],
): Promise<DecantConfig> {
  const password = login && (await readPassword(login.password, hadoop));
  const urls = login ? [['command', login.url], ...replicas.map((url, i) => [`replica ${i + 1}`, url])] : [];
  // The worker has one job, whose -m is the limit.
  const settings = { ...login?.bridge, username: login?.username, password, maxConnections: Number.MAX_SAFE_INTEGER };
  // Now, so that a bad key starts no run, and a pipe is read only once.
  const mask = login?.mask && { key: (await import('../../workers/config/access.js')).readMaskKey(login.mask) };
  return {
    databases: Object.fromEntries(urls.map(([name, url]) => [name, { url, ...settings }])),
    mask,
    stores: paths.map((path) => locationUrl({ ...resolveLocation(path, hadoop), path: '/' })),
  };
}

export function requireHive(hive: HiveConfig | undefined): HiveConfig {
  if (hive) return hive;
  throw usageError('Give --hs2-url or set DECANT_HIVE_URL, such as jdbc:hive2://host:10000/default.');
}

/** The paths that a load of a table reaches. Only Hive knows which file system the table is on. */
export async function tablePaths(job: CheckedImportJob, hive?: HiveConfig): Promise<string[]> {
  return findTablePaths(await accessOf({ config: { hive: requireHive(hive) }, hadoop: {} }), job);
}

/** The path that an export of a table reads: its database's folder, where the scratch table will be. */
export async function scratchPaths(source: HiveSource, hive?: HiveConfig): Promise<string[]> {
  return [await findDatabasePath(await accessOf({ config: { hive: requireHive(hive) }, hadoop: {} }), source)];
}

/**
 * What a job with an Iceberg table adds to the configuration. Its catalog may name files on any store. The catalog is
 * asked at once, since a step would try one that is down for minutes.
 */
export async function catalogConfig(iceberg: IcebergConfig | undefined, hadoop: HadoopConfig): Promise<DecantConfig> {
  if (!iceberg) throw usageError('Give --iceberg-url or set DECANT_ICEBERG_URL, such as https://host:8181.');
  const config = { iceberg, stores: ANY_STORE };
  await new Catalog((await accessOf({ config, hadoop })).login(ICEBERG), new AbortController().signal).check();
  return config;
}
