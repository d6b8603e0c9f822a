import type { HadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import type { DecantConfig } from '../../workers/config/config';
import type { TypedLogin } from '../translate/login';
import { readPassword } from '../translate/password';

/** A command's own worker reaches whatever its user can. It is kept to the one job by other means. */
export async function ownWorkerConfig(
  login: TypedLogin | undefined,
  paths: string[],
  hadoop: HadoopConfig,
  replicas: string[] = [],
): Promise<DecantConfig> {
  const password = login && (await readPassword(login.password, hadoop));
  const urls = login ? [['command', login.url], ...replicas.map((url, i) => [`replica ${i + 1}`, url])] : [];
  // The worker has one job, whose -m is the limit.
  const settings = { username: login?.username, password, maxConnections: Number.MAX_SAFE_INTEGER };
  return {
    databases: Object.fromEntries(urls.map(([name, url]) => [name, { url, ...settings }])),
    stores: paths.map((path) => locationUrl({ ...resolveLocation(path, hadoop), path: '/' })),
  };
}
