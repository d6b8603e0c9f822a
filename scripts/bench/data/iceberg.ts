import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, remove } from '../folders';
import { useService } from '../services';
import { type LocalDestination, localFolder } from './destinations';
import { ask } from './http';

const NAMESPACE = 'decant_bench';

export interface IcebergTable extends LocalDestination {
  name: string;
  catalogUrl: string;
}

/** A table on the local disk. Only an older DuckDB reads Iceberg here, so `fetch` has that one copy out its live rows. */
export async function icebergTable(work: string, table: string): Promise<IcebergTable> {
  useService('iceberg');
  const catalogUrl = process.env.ICEBERG_URL as string;
  const namespaces = `${catalogUrl}/v1/namespaces`;
  const folder = localFolder(join(work, table));
  const [name, url] = [`${NAMESPACE}.${table}`, `${namespaces}/${NAMESPACE}/tables/${table}`];
  const metadataFile = async (): Promise<string> =>
    JSON.parse(await (await ask('GET', url)).text())['metadata-location'];
  const drop = (): Promise<Response> => ask('DELETE', url, undefined, 404);
  await ask('POST', namespaces, { namespace: [NAMESPACE] }, 409);
  return {
    ...folder,
    dir: join(work, 'live-rows'),
    name,
    catalogUrl,
    flags: ['--iceberg-url', catalogUrl, '--iceberg-table', name, '--as-parquetfile'],
    async fetch(dir): Promise<void> {
      remove(dir);
      mkdirSync(dir);
      const script = join(ROOT, 'scripts/bench/data/read_iceberg.py');
      execFileSync(process.env.ICEBERG_PYTHON as string, [script, await metadataFile(), join(dir, 'rows.parquet')]);
    },
    async clear(): Promise<void> {
      await drop();
      await folder.clear();
    },
    async keep(copy: string): Promise<() => Promise<void>> {
      const [restore, file] = [await folder.keep(copy), await metadataFile()];
      return async () => {
        await drop();
        await restore();
        await ask('POST', `${namespaces}/${NAMESPACE}/register`, { name: table, 'metadata-location': file });
      };
    },
  };
}
