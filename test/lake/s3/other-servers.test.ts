// Each server here is a stand-in, written from its documentation, in front of the real one.
import { writeFileSync } from 'node:fs';
import { afterEach, type TestContext, test, vi } from 'vitest';
import { tempDir } from '../../support/decant';
import { Bucket, freshS3Dir, s3 } from '../../support/s3';
import { dead, NEW, newOwner, OLD, setUp } from '../stores/journal-scene';
import { type Call, faultyStore } from './proxy';

const WHOLE = { ...NEW, _SUCCESS: '' };
const keyOf = ({ url }: Call) => decodeURIComponent(url.slice(`/${Bucket}/`.length).replace(/\?.*/, ''));
const signedRegion = ({ headers }: Call) => headers.authorization?.split('/')[2];
const refusal = (status: number, code: string, headers = {}) => ({
  status,
  headers,
  body: `<Error><Code>${code}</Code></Error>`,
});

afterEach(() => void vi.unstubAllEnvs());

function aliyun(t: TestContext, { hasVersioning = false, properties = {} } = {}) {
  const refuse = (status: number, code: string) => refusal(status, code, { 'x-oss-request-id': '1' });
  const exists = (Key: string) => s3.headObject({ Bucket, Key }).then(Boolean, () => false);
  return faultyStore(
    t,
    async (call, forward) => {
      const { method, headers } = call;
      if (method !== 'GET' && (headers['if-none-match'] || headers['if-match'])) return refuse(400, 'NotImplemented');
      const isForbidden = headers['x-oss-forbid-overwrite'] === 'true' && !hasVersioning;
      if (isForbidden && (await exists(keyOf(call)))) return refuse(409, 'FileAlreadyExists');
      const reply = await forward(call);
      return String(reply.body).includes('BadDigest') ? refuse(400, 'InvalidDigest') : reply;
    },
    properties,
  );
}

test('Aliyun OSS takes a new directory, and gives each record to one writer', async (t) => {
  const { disk, journalOn, stage } = await setUp(t, 's3', 'beside', {});
  const { store, calls } = await aliyun(t);
  t.expect(await store.canWrite(disk.root)).toBe(true);
  t.expect(await journalOn(store).claim(newOwner(), dead)).toBe(1);
  await (await stage(NEW)).commit(store);
  t.expect(await disk.files('out')).toEqual(WHOLE);
  t.expect(await store.createExclusive(`${disk.root}/out/a`, Buffer.from('rival'))).toBe(false);
  t.expect(calls.filter(({ headers }) => headers['if-none-match'])).toHaveLength(1);
});

test('Aliyun OSS replaces files only if the user accepts unfenced deletes, and takes none with versioning', async (t) => {
  const { disk, journalOn, stage } = await setUp(t, 's3');
  const claim = async (options?: object) => journalOn((await aliyun(t, options)).store).claim(newOwner(), dead);
  await t.expect(claim({ hasVersioning: true })).rejects.toThrow(/ignores If-None-Match.*Google Cloud.*versioning/);
  await t.expect(claim()).rejects.toThrow('fs.s3a.decant.unfenced.deletes=true');
  const { store } = await aliyun(t, { properties: { 'fs.s3a.decant.unfenced.deletes': 'true' } });
  await (await stage(NEW)).commit(store);
  t.expect(await disk.files('out')).toEqual(WHOLE);
});

test('files that arrive in an empty directory after the claim are not removed by unfenced deletes', async (t) => {
  const { disk, stage } = await setUp(t, 's3', 'beside', {});
  const staged = await stage(NEW);
  for (const [name, content] of Object.entries(OLD)) await disk.put(`out/${name}`, content);
  await t.expect(staged.commit((await aliyun(t)).store)).rejects.toThrow('ignores If-Match');
  t.expect(await staged.abort()).toBe(false);
  t.expect(await disk.files('out')).toEqual(OLD);
});

test("starts in a profile's region, and follows AWS's redirect only once", async (t) => {
  const config = `${tempDir(t)}/config`;
  writeFileSync(config, '[default]\nregion = us-west-1\n[profile etl]\nregion = eu-west-2\n');
  vi.stubEnv('AWS_CONFIG_FILE', config).stubEnv('AWS_SHARED_CREDENTIALS_FILE', `${config}.absent`);
  vi.stubEnv('AWS_PROFILE', 'etl').stubEnv('AWS_REGION', undefined).stubEnv('AWS_DEFAULT_REGION', undefined);
  const moved = refusal(301, 'PermanentRedirect', { 'x-amz-bucket-region': 'ap-east-1' });
  const { store, calls } = await faultyStore(
    t,
    async (call) => (signedRegion(call) === 'ap-east-1' ? { status: 404 } : moved),
    { 'fs.s3a.access.key': 'id', 'fs.s3a.secret.key': 'secret' },
  );
  for (const name of ['a', 'b']) t.expect(await store.readMark(`${freshS3Dir()}/${name}`)).toBeUndefined();
  t.expect(calls.map(signedRegion)).toEqual(['eu-west-2', 'ap-east-1', 'ap-east-1']);
});
