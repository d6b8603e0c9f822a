import { chmod, mkdir, mkdtemp, readdir, realpath, rm, symlink, truncate, writeFile } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { diskError } from '../../../stores/local/errors';
import { LocalStore } from '../../../stores/local/local-store';
import { failureOf, MIB } from './sources';

const NOBODY = 65534;
const store = new LocalStore();
let dir: string;
const at = (name: string) => join(dir, name);

beforeEach(async () => {
  dir = await realpath(await mkdtemp(join(tmpdir(), 'decant-local-')));
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(dir, { recursive: true });
});

test('realPath follows links, including those whose target is missing', async () => {
  await mkdir(at('real/deep'), { recursive: true });
  await symlink('real/deep', at('link'));
  await symlink('link/../absent', at('dangling'));
  expect(await store.realPath(at('link/new/f'))).toBe(at('real/deep/new/f'));
  expect(await store.realPath(at('dangling/f'))).toBe(at('real/absent/f'));
});

test.each(['loop', 'absent/../loop'])('realPath refuses a loop through %s', async (target) => {
  await symlink(target, at('loop'));
  await expect(store.realPath(at('loop/f'))).rejects.toMatchObject({ code: 'Refused' });
});

test('a link takes up its name, and removing it spares its target', async () => {
  await mkdir(at('real'));
  await writeFile(at('real/f'), '');
  await symlink('real', at('link'));
  await symlink('absent', at('dangling'));
  expect(await store.stat(at('link'))).toMatchObject({ isDirectory: true });
  expect(await store.stat(at('dangling'))).toMatchObject({ isDirectory: false });
  expect(await store.move(at('real/f'), at('dangling'))).toBe('taken');
  await store.remove(at('link'));
  expect(await readdir(at('real'))).toEqual(['f']);
});

test('knows roots and homes, under any of their names', async () => {
  await mkdir(at('disk/me'), { recursive: true });
  await symlink('disk', at('people'));
  await symlink('disk/me', at('shortcut'));
  vi.stubEnv('HOME', `${at('people/me')}/`);
  const own = ['people/me', 'people', 'disk/me', 'disk', 'shortcut'].map(at);
  for (const path of ['/', '/home', '/home/x', '/root', '/Users', '/Users/x', dir, ...own]) {
    expect(await store.isRootOrHome(path), path).toBe(true);
  }
  for (const path of ['/home/x/item', '/homework', '/data', at('people/me/item'), at('disk/m')]) {
    expect(await store.isRootOrHome(path), path).toBe(false);
  }
});

test('a file that shrinks during a read is not taken for whole', async () => {
  await writeFile(at('f'), Buffer.alloc(3 * MIB));
  const reader = store.read(at('f'))[Symbol.asyncIterator]();
  await reader.next();
  await truncate(at('f'), 5);
  await expect(reader.next()).rejects.toMatchObject({ code: 'SourceChanged' });
});

test('a closed directory is AccessDenied', async () => {
  await chmod(dir, 0o555);
  // Permissions do not bind root.
  const isRoot = process.geteuid?.() === 0;
  if (isRoot) process.seteuid?.(NOBODY);
  try {
    const calls = [
      store.write(at('f'), []),
      store.makeDirectory(at('a/b')),
      store.createExclusive(at('r'), Buffer.of()),
    ];
    for (const error of await Promise.all(calls.map(failureOf))) {
      expect(error).toMatchObject({ code: 'AccessDenied', message: expect.stringContaining(dir) });
    }
  } finally {
    if (isRoot) process.seteuid?.(0);
  }
});

test.each([
  ['ENOSPC', 'ENOSPC', 'DiskFull'],
  ['EDQUOT', 'Unknown system error -122', 'DiskFull'],
  ['EROFS', 'EROFS', 'AccessDenied'],
  ['EMFILE', 'EMFILE', 'Unavailable'],
  ['EIO', 'EIO', 'Refused'],
] as const)('classifies %s', (name, code, expected) => {
  expect(diskError('write f', { errno: -constants.errno[name], code })).toMatchObject({ code: expected });
});
