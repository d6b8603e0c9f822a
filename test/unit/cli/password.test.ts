import { randomUUID } from 'node:crypto';
import { PassThrough } from 'node:stream';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { readPassword } from '../../../cli/translate/login';
import { loadHadoopConfig } from '../../../stores/hadoop/config';
import { resolveLocation } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import { HDFS_URL } from '../../support/services';
import { fileWith } from './lines';

afterEach(() => {
  vi.restoreAllMocks();
});

test.each([
  ['pw', 'pw'],
  [' p w \n', ' p w '],
  ['\ufeffpé\r\n', 'pé'],
  ['pw\n\n', 'pw\n'],
])('a file of %j holds %j', async (content, password) => {
  const path = fileWith(content);
  expect(await readPassword({ kind: 'file', path }, {})).toBe(password);
  expect(await readPassword({ kind: 'file', path: `file://${path}` }, {})).toBe(password);
});

test('a plain path is tried on the local disk, then on the default file system', async () => {
  const hadoop = loadHadoopConfig();
  expect(await readPassword({ kind: 'file', path: fileWith('local') }, hadoop)).toBe('local');

  const dir = `/tmp/${randomUUID()}`;
  const location = resolveLocation(dir, hadoop);
  expect(`${location.scheme}://${location.authority}`).toBe(HDFS_URL);
  const store = openStore(location, hadoop);
  await store.makeDirectory(dir);
  onTestFinished(() => store.remove(dir));
  await store.write(`${dir}/pw`, [Buffer.from('remote\n')]);
  expect(await readPassword({ kind: 'file', path: `${dir}/pw` }, hadoop)).toBe('remote');
});

test('a missing or huge file is refused', async () => {
  const read = (path: string) => readPassword({ kind: 'file', path }, {});
  await expect(read('/no/such')).rejects.toThrow('--password-file. There is no file:///no/such');
  await expect(read(fileWith('x'.repeat(70_000)))).rejects.toThrow('64 KiB');
});

function pipeIn(text: string) {
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(new PassThrough().end(text) as never);
}

test.each(['p w', 'p w\n', 'p w\r\nmore\n'])('-P takes the first line of %j from a pipe', async (text) => {
  pipeIn(text);
  expect(await readPassword({ kind: 'prompt' }, {})).toBe('p w');
});

test('-P refuses an empty pipe', async () => {
  pipeIn('');
  await expect(readPassword({ kind: 'prompt' }, {})).rejects.toThrow('-P got no password');
});
