// Destinations on other servers. Each starts its service, and fetches the rows through none of Decant's readers.
import { mkdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { S3 } from '@aws-sdk/client-s3';
import { withHive } from '../../../lake/hive/client/session';
import { parseHiveUrl } from '../../../lake/hive/client/url';
import { useService } from '../services';
import { type Destination, localFolder } from './destinations';
import { ask } from './http';
import { clientLine, clientText } from './readers';
import type { Table } from './table';

/** Differs for each scale, so that a trial leaves a real run alone. */
const nameFor = (work: string): string => `decant_bench_${basename(dirname(work)).replace(/\W/g, '_')}`;

/** Adds the local folder into which the rows are fetched. */
function remote(work: string, parts: Omit<Destination, 'dir'>): Destination {
  const local = localFolder(work);
  return {
    ...parts,
    dir: local.dir,
    async clear(): Promise<void> {
      local.clear();
      mkdirSync(local.dir);
      await parts.clear();
    },
  };
}

export function hdfsFolder(work: string): Destination {
  const { port } = useService('hdfs');
  const parent = `/tmp/${nameFor(work)}`;
  // The service has WebHDFS one port below the NameNode's own.
  const webHdfs = (method: string, path: string, query: string): Promise<Response> =>
    ask(method, `http://127.0.0.1:${port - 1}/webhdfs/v1${parent}${path}?${query}&user.name=hdfs`);
  return remote(work, {
    url: `${process.env.HDFS_URL}${parent}/table`,
    async fetch(dir): Promise<void> {
      const listing = await webHdfs('GET', '/table', 'op=LISTSTATUS');
      const { FileStatuses } = (await listing.json()) as { FileStatuses: { FileStatus: { pathSuffix: string }[] } };
      for (const { pathSuffix } of FileStatuses.FileStatus) {
        const file = await webHdfs('GET', `/table/${pathSuffix}`, 'op=OPEN');
        await writeFile(join(dir, pathSuffix), file.body ?? '');
      }
    },
    clear: async () => void (await webHdfs('DELETE', '', 'op=DELETE&recursive=true')),
  });
}

export function s3Folder(work: string): Destination {
  useService('s3');
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const s3 = new S3({ region: 'us-east-1', forcePathStyle: true });
  const [Bucket, parent] = ['decant', nameFor(work)];
  const keysIn = async (Prefix: string): Promise<string[]> =>
    (await s3.listObjectsV2({ Bucket, Prefix })).Contents?.map(({ Key }) => Key as string) ?? [];
  return remote(work, {
    url: `s3://${Bucket}/${parent}/table`,
    async fetch(dir): Promise<void> {
      for (const Key of await keysIn(`${parent}/table/part-`)) {
        await writeFile(join(dir, basename(Key)), (await s3.getObject({ Bucket, Key })).Body as Readable);
      }
    },
    async clear(): Promise<void> {
      for (const Key of await keysIn(`${parent}/`)) await s3.deleteObject({ Bucket, Key });
    },
  });
}

/** A new text table on HDFS. Hive itself reads it, and writes the rows out as the `mariadb` client would. */
export function hiveTable(work: string, { columns }: Table): Destination {
  useService('hdfs');
  useService('hive');
  const [url, name] = [process.env.HIVE_URL as string, nameFor(work)];
  const run = (statement: string): Promise<void> =>
    withHive(parseHiveUrl(url, 'HIVE_URL'), new AbortController().signal, async (hive) => {
      await hive.run(statement);
    });
  const values = columns.map(({ name, type }) => (type === 'TEXT' ? `replace(${name}, '\\n', '\\\\n')` : name));
  return remote(work, {
    flags: ['--hs2-url', url, '--hive-import', '--hive-table', name],
    reader: clientText,
    fetch: (dir) =>
      run(`INSERT OVERWRITE LOCAL DIRECTORY '${dir}' ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t'
        NULL DEFINED AS 'NULL' SELECT ${values} FROM ${name}`),
    clear: () => run(`DROP TABLE IF EXISTS ${name}`),
  });
}

interface HBaseRow {
  key: string;
  Cell: { column: string; $: string }[];
}

/** An empty table of one region. The gateway's scan is written out as text. */
export function hbaseTable(work: string, { columns }: Table): Destination {
  // An HBase table's journal is on HDFS.
  useService('hdfs');
  useService('hbase');
  const [url, name] = [process.env.HBASE_URL as string, nameFor(work)];
  const decode = (text: string): string => Buffer.from(text, 'base64').toString();
  function lineOf({ key, Cell }: HBaseRow): string {
    const cells = new Map(Cell.map(({ column, $ }) => [decode(column), decode($)])).set('d:id', decode(key));
    return clientLine(columns.map(({ name }) => cells.get(`d:${name}`)));
  }
  return remote(work, {
    flags: ['--hbase-url', url, '--hbase-table', name, '--column-family', 'd'],
    reader: clientText,
    async fetch(dir): Promise<void> {
      const { Row } = (await (await ask('GET', `${url}/${name}/*`)).json()) as { Row: HBaseRow[] };
      await writeFile(join(dir, 'rows'), Row.map(lineOf).join(''));
    },
    async clear(): Promise<void> {
      await ask('DELETE', `${url}/${name}/schema`, undefined, 404);
      await ask('PUT', `${url}/${name}/schema`, { ColumnSchema: [{ name: 'd' }] });
    },
  });
}
