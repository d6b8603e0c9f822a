import { HIVE } from '../../lake/registry';
import type { HiveConfig } from '../../workers/config/config';
import type { CommandLine } from '../parser/command-line';

/** The HiveServer2 that the line or the environment names, with the URL's database. */
export function readHiveLogin(line: CommandLine): { config: HiveConfig; database: string } | undefined {
  const url = line.get('hs2-url') ?? process.env.DECANT_HIVE_URL;
  if (!url) return undefined;
  const { database, username, password } = HIVE.parseUrl(url, 'hive.url');
  return {
    config: { url, username: username ?? line.get('hs2-user'), password: password ?? process.env.DECANT_HIVE_PASSWORD },
    database,
  };
}
