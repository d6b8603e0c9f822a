import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type HiveSession, withHive } from '../../../lake/hive/client/session';
import { quoteName, quoteTable, quoteText } from '../../../lake/hive/client/sql';
import { describeTable } from '../../../lake/hive/client/table';
import { parseHiveUrl } from '../../../lake/hive/client/url';
import { HIVE_URL } from '../../support/services';
import { startProxy } from '../../support/tcp-proxy';

const login = parseHiveUrl(HIVE_URL, 'hive.url');
const never = new AbortController().signal;
const database = `decant_test_${randomBytes(6).toString('hex')}`;
const inHive = <T>(work: (session: HiveSession) => Promise<T>) => withHive(login, never, work);

beforeAll(() => inHive((hive) => hive.run(`CREATE DATABASE ${database}`)));
afterAll(() => inHive((hive) => hive.run(`DROP DATABASE ${database} CASCADE`)));

test('text stays text, and numbers keep their digits', async () => {
  const text = `'"\\ \${hiveconf:hive.execution.engine}; -- x\n\t\\u0041 %_ 中😀`;
  const rows = await inHive((hive) => hive.run(`SELECT ${quoteText(text)}, 9223372036854775807, 1.10BD, NULL`));
  expect(rows).toEqual([[text, '9223372036854775807', expect.stringMatching(/^1\.10?$/), null]]);
});

test('a definition is read exactly, and a missing table is no error', async () => {
  const name = { database, table: 'select' };
  await inHive(async (hive) => {
    expect(await describeTable(hive, name)).toBeUndefined();
    await hive.run(`CREATE TABLE ${quoteTable(name)} (${quoteName('a `b')} decimal(10,2)) PARTITIONED BY (d date)
      ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' NULL DEFINED AS ' '`);
    expect(await describeTable(hive, name)).toMatchObject({
      columns: [{ name: 'a `b', type: 'decimal(10,2)' }],
      partitionKeys: [{ name: 'd', type: 'date' }],
      sd: { serdeInfo: { parameters: { 'field.delim': '\t', 'serialization.null.format': ' ' } } },
    });
    await expect(hive.run('SELEC 1')).rejects.toMatchObject({ code: 'BadSql' });
  });
});

test('a lost connection fails the call, and a signal ends one that gets no reply', async ({ onTestFinished }) => {
  const proxy = await startProxy(login.host, login.port);
  onTestFinished(() => proxy.close());
  const proxied = { ...login, port: proxy.port };

  const cut = withHive(proxied, never, (hive) => Promise.all([hive.run('SELECT 1'), proxy.cut()]));
  await expect(cut).rejects.toMatchObject({ code: 'Unavailable' });

  const cancel = new AbortController();
  const silent = withHive(proxied, cancel.signal, (hive) => {
    proxy.silence();
    return Promise.all([hive.run('SELECT 1'), cancel.abort(new Error('Cancelled'))]);
  });
  await expect(silent).rejects.toThrow('Cancelled');

  await proxy.close();
  await expect(withHive(proxied, never, async () => {})).rejects.toThrow(/cannot be reached: .*ECONNREFUSED/);
});
