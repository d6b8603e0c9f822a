import { afterEach, expect, test, vi } from 'vitest';
import { checkLine } from '../../../cli/commands/check';
import { readS3Settings } from '../../../stores/s3/settings';

const KEYS = { 'access.key': 'id', 'secret.key': 'hunter2' };
const IMPORT = ['--connect', 'jdbc:mysql://db/shop', '--table', 't', '--target-dir'];
const settings = (properties: Record<string, string>) =>
  readS3Settings('lake', Object.fromEntries(Object.entries(properties).map(([key, text]) => [`fs.s3a.${key}`, text])));
const refusal = (before: string[], property: string, dir = 's3a://lake/t') =>
  checkLine([...before, '-D', property, ...IMPORT, dir]).refusal;

afterEach(() => vi.unstubAllEnvs());

test.each([
  [{ endpoint: 'store:9000' }, { endpoint: 'https://store:9000/', forcePathStyle: false }],
  [{ endpoint: 'store', 'connection.ssl.enabled': 'FALSE' }, { endpoint: 'http://store/' }],
  [{ endpoint: 'store', 'path.style.access': 'true' }, { forcePathStyle: true }],
  [{ endpoint: 's3.amazonaws.com' }, { endpoint: undefined }],
  [{ endpoint: 's3.eu-west-2.amazonaws.com' }, { region: 'eu-west-2' }],
  [
    { 'endpoint.region': 'a', 'bucket.lake.endpoint.region': 'b', 'bucket.other.endpoint.region': 'c' },
    { region: 'b' },
  ],
  [
    { ...KEYS, 'session.token': 't' },
    { credentials: { accessKeyId: 'id', secretAccessKey: 'hunter2', sessionToken: 't' } },
  ],
  [
    { ...KEYS, 'aws.credentials.provider': 'com.amazonaws.auth.InstanceProfileCredentialsProvider' },
    { credentials: undefined },
  ],
  [
    {
      ...KEYS,
      'aws.credentials.provider': `org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,
        software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider,
        org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider`,
    },
    { credentials: { accessKeyId: 'id' } },
  ],
])('honours %j', (properties, client) => {
  expect(settings(properties).client).toMatchObject(client);
});

test("a bucket's own encryption comes first, under its older names too", () => {
  const properties = {
    'encryption.algorithm': 'AES256',
    'encryption.key': 'alias/common',
    'bucket.lake.server-side-encryption-algorithm': 'SSE-KMS',
    'bucket.lake.server-side-encryption.key': 'alias/lake',
  };
  expect(settings(properties).protection).toEqual({ ServerSideEncryption: 'aws:kms', SSEKMSKeyId: 'alias/lake' });
});

test.each([
  'fs.s3a.endpoint=https://id:hunter2@store',
  'fs.s3a.secret.key=hunter2',
  'fs.s3a.path.style.access=hunter2',
  'fs.s3a.encryption.algorithm=SSE-C',
  'fs.s3a.server-side-encryption-algorithm=CSE-KMS',
  'fs.s3a.aws.credentials.provider=com.example.Hunter2Provider',
  'fs.s3a.assumed.role.arn=hunter2',
  'fs.s3a.proxy.host=hunter2',
  'fs.s3a.acl.default=PublicRead',
  'fs.s3a.multipart.size=1M',
  'fs.s3n.awsSecretAccessKey=hunter2',
  'fs.s3.enableServerSideEncryption=true',
  'hadoop.security.credential.provider.path=jceks://file/hunter2',
  'fs.s3a.bucket.lake.security.credential.provider.path=jceks://file/hunter2',
])('refuses %s by name, for S3 alone', (property) => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined).stubEnv('AWS_PROFILE', undefined);
  expect(refusal(['import'], property)).toContain(property.split('=')[0]);
  expect(refusal(['import'], property)).not.toMatch(/hunter2/i);
  expect(refusal(['import'], property, 'file:///t')).toBeUndefined();
});

test.each([
  ['AWS_ENDPOINT_URL_S3', 'store:9000'],
  ['AWS_ENDPOINT_URL_S3', '127.0.0.1:9000'],
  ['AWS_REGION', 'us east'],
])('refuses %s=%s by name', (name, value) => {
  vi.stubEnv(name, value);
  expect(() => settings({})).toThrow(`${name} must be`);
});

test('refuses a property that would not reach the run, and passes over tuning', () => {
  const [handOver, save, schedule] = [
    ['import', '--task-queue', 'q'],
    ['job', '--create', 'j', '--', 'import'],
    ['job', '--create', 'j', '--every', '1h', '--', 'import'],
  ];
  const encrypt = 'fs.s3a.bucket.lake.encryption.algorithm=AES256';
  expect(refusal(handOver, encrypt)).toContain('encryption.algorithm would not reach the worker');
  expect(refusal(schedule, encrypt)).toContain('encryption.algorithm would not reach the worker');
  expect(refusal(save, encrypt)).toBeUndefined();
  expect(refusal(save, 'fs.s3a.encryption.key=alias/lake')).toContain('fs.s3a.encryption.key cannot be saved');
  expect(refusal(handOver, 'fs.s3a.fast.upload=true')).toBeUndefined();
});
