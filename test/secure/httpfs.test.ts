import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { resolveLocation } from '../../stores/location';
import { moveWithoutNesting } from '../../stores/webhdfs/httpfs';
import { WebHdfsStore } from '../../stores/webhdfs/webhdfs-store';
import { tempDir } from '../support/decant';
import { content, discard, entries, fresh, HTTPFS_URL, kinit, names } from './cluster';

// The promises of a store that HttpFS does not keep by itself.

const store = new WebHdfsStore(resolveLocation(HTTPFS_URL, {}), {});
let dir: string;
beforeEach(async (t) => {
  const cache = join(tempDir(t), 'tickets');
  await kinit(cache);
  vi.stubEnv('KRB5CCNAME', cache);
  dir = await fresh();
});
afterEach(() => discard(dir));

const put = (name: string) => store.write(`${dir}/${name}`, [Buffer.from(name)]);
const move = (from: string, to: string) => store.move(`${dir}/${from}`, `${dir}/${to}`);

test('a write replaces no file and makes no parent', async () => {
  await put('f');
  await expect(put('f')).rejects.toMatchObject({ code: 'DestinationExists' });
  await expect(put('gone/f')).rejects.toMatchObject({ code: 'NotFound' });
  await expect(put('f/g')).rejects.toThrow('a file stands where');
  expect(await names(dir)).toEqual(['f']);
});

test('a move neither replaces nor nests, and keeps the name exactly', async () => {
  await Promise.all([put('f'), put('g'), store.makeDirectory(`${dir}/d/d`)]);
  expect([await move('f', 'g'), await move('f', 'd'), await move('d', 'g')]).toEqual(['taken', 'taken', 'taken']);
  expect([await move('no', 'g'), await move('f', 'no/f')]).toEqual(['missing', 'missing']);
  expect([await move('d', 'e'), await move('f', ' a+b%41 ')]).toEqual(['moved', 'moved']);
  expect((await store.list(dir)).map(({ name }) => name)).toEqual([' a+b%41 ', 'e', 'g']);
  expect([await names(`${dir}/e`), String(await content(`${dir}/ a+b%41 `))]).toEqual([['d'], 'f']);
});

test('a move into a directory that appears at the last moment is taken back', async () => {
  await store.makeDirectory(`${dir}/new/part`);
  // biome-ignore lint/complexity/useLiteralKeys: the method is private
  const real = (await store['gateway']()) ?? expect.fail('HttpFS was not recognised');
  const rename = (from: string, to: string) => store.makeDirectory(`${dir}/out`).then(() => real.rename(from, to));
  expect(await moveWithoutNesting({ ...real, rename }, `${dir}/new`, `${dir}/out`, 'move')).toBe('taken');
  expect([await names(`${dir}/new`), await names(`${dir}/out`)]).toEqual([['part'], []]);
});

test('the umask applies through the gateway', async () => {
  const masked = new WebHdfsStore(resolveLocation(HTTPFS_URL, {}), { 'fs.permissions.umask-mode': '007' });
  await Promise.all([masked.makeDirectory(`${dir}/d`), masked.write(`${dir}/f`, [])]);
  const group = await masked.inheritance(dir);
  expect(await entries(dir)).toMatchObject([
    { permission: '770', group },
    { permission: '660', group },
  ]);
});

test('one of several rivals creates a record', async () => {
  const rivals = ['0', '1', '2'];
  const won = await Promise.all(rivals.map((rival) => store.createExclusive(`${dir}/r`, Buffer.from(rival))));
  expect(rivals.filter((_, index) => won[index])).toEqual([String(await content(`${dir}/r`))]);
  expect(await names(dir)).toEqual(['r']);
});
