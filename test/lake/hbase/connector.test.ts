import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Gateway } from '../../../lake/hbase/client/gateway';
import { putRows } from '../../../lake/hbase/client/put';
import { scanRange } from '../../../lake/hbase/client/scan';
import { joinKey, splitKey } from '../../../lake/hbase/row-key';
import { HBASE_URL } from '../../support/services';
import { asHBase12, isScannerRead, put, readTable, rest, startProxy, Tables } from './support';

const WHOLE = { startKey: '', endKey: '' };
const tables = new Tables();
const gatewayAt = (url: string) => new Gateway({ url }, new AbortController().signal);
const gateway = gatewayAt(HBASE_URL);
const keys = Array.from({ length: 300 }, (_, i) => Buffer.from([0xf0 + (i >> 8), i & 0xff]));
const textKeys = Array.from({ length: 300 }, (_, i) => Buffer.from(`雪 +&%\0${1000 + i}`));
let table: string;

beforeAll(async () => {
  table = await tables.create('cells', [
    { name: 'd', VERSIONS: '3' },
    { name: 'e' },
    { name: 'empty' },
    { name: 'doomed' },
    { name: 'text' },
    { name: 'many' },
  ]);
  await put(
    table,
    textKeys.map((key) => [key, { 'text:v': 'new' }]),
  );
  for (const value of ['old', 'new'])
    await put(
      table,
      keys.map((key) => [key, { 'd:v': value, 'doomed:v': value }]),
    );
});
afterAll(() => tables.drop());

async function scan(through: Gateway, family: string, range = WHOLE, after?: Buffer) {
  const rows = [];
  for await (const { key, cells } of scanRange(through, { table, family }, range, after))
    rows.push([key, `${cells.get('v')}`]);
  return rows;
}

test('a row key can be read back, so no two rows share one', () => {
  const part = fc.oneof(
    fc.record({
      isText: fc.constant(true),
      value: fc.string({ unit: fc.constantFrom('_', '\\', 'a', '\n'), maxLength: 4 }),
    }),
    fc.record({ isText: fc.constant(false), value: fc.integer().map(String) }),
  );
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const key = parts.map(({ isText }) => ({ name: 'c', isText }));
    const values = parts.map(({ value }) => value);
    const { text, isEscaped } = joinKey(key, values);
    expect(splitKey(key, text)).toEqual(values);
    expect(text === values.join('_')).toBe(!isEscaped);
  });
  fc.assert(property, { seed: 29, numRuns: 2000 });
});

test('a NULL deletes the cell of its own row, whatever the key', async () => {
  const names = ['a', 'a*', '.', '..', 'a/b,c%2A', 'schema', 'scanner', '雪 +?#', 'long'.repeat(1000)];
  const into = { table, family: 'e' };
  const rows = (value: (key: string) => string | null) =>
    names.map((key) => ({
      key,
      cells: [
        ['kept', ''],
        ['a,b/c', value(key)],
        ['empty', value(key) && ''],
      ] as [string, string | null][],
    }));
  await putRows(
    gateway,
    into,
    rows(() => 'x'),
  );
  await putRows(
    gateway,
    into,
    rows((key) => (key === 'a' ? 'x' : null)),
  );
  const stored = await readTable(table);
  expect(names.map((key) => stored[key])).toEqual([
    { 'e:kept': '', 'e:a,b/c': 'x', 'e:empty': '' },
    ...names.slice(1).map(() => ({ 'e:kept': '' })),
  ]);
});

test('a NULL deletes every version of its cell, also where the filter that finds such cells is refused', async (t) => {
  const into = { table: await tables.create('versions', [{ name: 'd', VERSIONS: '3' }]), family: 'd' };
  const proxy = await startProxy();
  t.onTestFinished(() => void proxy.close());
  proxy.fault = ({ url }) => (url?.endsWith('/scanner') ? 400 : undefined);
  const ids = Array.from({ length: 400 }, (_, id) => id);
  const write = (value: (id: number) => string | null) =>
    putRows(
      gatewayAt(proxy.url),
      into,
      ids.map((id) => ({
        key: `row ${id}`,
        cells: [
          ['id', `${id}`],
          ['v', value(id)],
        ],
      })),
    );
  await write((id) => (id % 10 === 1 ? 'first' : null));
  await write((id) => (id % 10 === 1 ? 'second' : null));
  await write((id) => (id % 20 === 1 ? 'third' : null));
  const expected = ids.map((id) => [`row ${id}`, { 'd:id': `${id}`, ...(id % 20 === 1 && { 'd:v': 'third' }) }]);
  expect(await readTable(into.table)).toEqual(Object.fromEntries(expected));
});

describe('a scan', () => {
  test('gives the newest version of each row in a range of binary keys', async () => {
    const range = { startKey: keys[10].toString('base64'), endKey: keys[250].toString('base64') };
    const expected = keys.map((key) => [key, 'new']);
    expect(await scan(gateway, 'd')).toEqual(expected);
    expect(await scan(gateway, 'd', range)).toEqual(expected.slice(10, 250));
    expect(await scan(gateway, 'd', range, keys[99])).toEqual(expected.slice(100, 250));
    expect(await scan(gateway, 'empty')).toEqual([]);
  });

  test.for([204, 404, 410])('does not take %i from a lost scanner for the end', async (status, { onTestFinished }) => {
    const proxy = await startProxy();
    onTestFinished(() => void proxy.close());
    const failing = (isLost: (read: number) => boolean) => {
      let reads = 0;
      proxy.fault = (request) => (isScannerRead(request) && isLost(++reads) ? status : undefined);
      return scan(gatewayAt(proxy.url), 'd');
    };
    expect(await failing((read) => read === 2)).toHaveLength(keys.length);
    await expect(failing((read) => read >= 2)).rejects.toMatchObject({ code: 'Unavailable' });
    await expect(failing(() => true)).rejects.toMatchObject({ code: 'Unavailable' });
  });

  test.for(['binary', 'text'])('through a gateway that ignores `reversed` gives all %s keys', async (kind, t) => {
    const proxy = await startProxy();
    t.onTestFinished(() => void proxy.close());
    const family = kind === 'text' ? 'text' : 'd';
    const failing = (isLost: (read: number) => boolean) => {
      let reads = 0;
      proxy.fault = (request) => {
        asHBase12(request);
        return isScannerRead(request) && isLost(++reads) ? 204 : undefined;
      };
      return scan(gatewayAt(proxy.url), family);
    };
    const expected = (kind === 'text' ? textKeys : keys).map((key) => [key, 'new']);
    expect(await failing(() => false)).toEqual(expected);
    expect(await failing((read) => read === 2)).toEqual(expected);
    await expect(failing((read) => read >= 2)).rejects.toThrow(/stopped short/);
  });

  test('through that gateway stops where too many binary keys hide the end', async (t) => {
    const proxy = await startProxy();
    t.onTestFinished(() => void proxy.close());
    const many = Array.from({ length: 10_002 }, (_, i) => Buffer.from([0xff, i >> 8, i & 0xff]));
    await put(
      table,
      many.map((key) => [key, { 'many:v': '' }]),
    );
    proxy.fault = (request) => {
      asHBase12(request);
      return isScannerRead(request) ? 204 : undefined;
    };
    await expect(scan(gatewayAt(proxy.url), 'many', WHOLE, many.at(-2))).rejects.toThrow('cannot scan backwards');
  });

  test('fails when HBase itself fails it, which the gateway reports as the end', async () => {
    const rows = scanRange(gateway, { table, family: 'doomed' }, WHOLE);
    await rows.next();
    await rest('PUT', `${table}/schema`, { ColumnSchema: [{ name: 'd' }] });
    await expect(async () => {
      for await (const _ of rows);
    }).rejects.toMatchObject({ code: 'Unavailable' });
  });
});
