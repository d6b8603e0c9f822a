// Which of Hadoop's properties bear on S3. Those that only tune its own client are ignored.
import { DecantError } from '../../job/errors';
import type { HadoopConfig } from '../hadoop/config';

const HONOURED = [
  'endpoint',
  'endpoint.region',
  'connection.ssl.enabled',
  'path.style.access',
  'aws.credentials.provider',
  'access.key',
  'secret.key',
  'session.token',
  'encryption.algorithm',
  'encryption.key',
  'acl.default',
  'multipart.size',
  'decant.unfenced.deletes',
] as const;
const OLDER_NAMES: Partial<Record<Property, string>> = {
  'encryption.algorithm': 'server-side-encryption-algorithm',
  'encryption.key': 'server-side-encryption.key',
};

/** Each would change who writes, by what route, or what is stored. */
const REFUSED = {
  'assumed.role.arn': 'Name the role in an AWS profile',
  'delegation.token.binding': 'Give keys, or use an AWS profile',
  'accesspoint.arn': "Use the access point's alias as the bucket",
  'proxy.host': 'Run Decant where it can reach S3 directly',
  'endpoint.fips': 'Set AWS_USE_FIPS_ENDPOINT=true',
  'signing-algorithm': 'Requests are signed with Signature Version 4, so remove it',
  'requester.pays.enabled': "Use the credentials of the bucket's owner",
  'encryption.context': 'Remove it',
  'create.storage.class': 'Set the class by a lifecycle rule',
};
/** Those of EMR's file system and of Hadoop's older ones. */
const FOREIGN = /^fs\.s3n?\.(awsAccessKeyId|awsSecretAccessKey|endpoint|enableServerSideEncryption|cse\.enabled)$/;
const KEY_STORE = 'security.credential.provider.path';

export type Property = (typeof HONOURED)[number] | keyof typeof REFUSED;
export type Lookup = (name: Property) => string | undefined;

/** Looks below `fs.s3a.`, where a bucket's own properties come first, whichever of its names each has. */
export function propertiesOf(bucket: string, hadoop: HadoopConfig): Lookup {
  return (name) => {
    const names = [name, OLDER_NAMES[name] ?? name];
    const keys = [`fs.s3a.bucket.${bucket}.`, 'fs.s3a.'].flatMap((prefix) => names.map((each) => prefix + each));
    return keys.map((key) => hadoop[key]).find(Boolean);
  };
}

/** Whether Decant honours or refuses a property. */
export function bearsOnS3(key: string): boolean {
  const names = [...HONOURED, ...Object.values(OLDER_NAMES), ...Object.keys(REFUSED)];
  const isNamed = (name: string): boolean =>
    key === `fs.s3a.${name}` || (key.startsWith('fs.s3a.bucket.') && key.endsWith(`.${name}`));
  return names.some(isNamed) || FOREIGN.test(key);
}

export function refuseUnsupported(bucket: string, hadoop: HadoopConfig, hasKeys: boolean): void {
  const get = propertiesOf(bucket, hadoop);
  const isOn = (value?: string): boolean => Boolean(value) && value?.toLowerCase() !== 'false';
  for (const [name, advice] of Object.entries(REFUSED)) {
    if (isOn(get(name as keyof typeof REFUSED))) throw unusable(name as Property, `is not supported. ${advice}`);
  }
  const foreign = Object.keys(hadoop).find((key) => FOREIGN.test(key) && isOn(hadoop[key]));
  if (foreign) throw notSupported(foreign, 'Use the fs.s3a property in its place');

  const keyStore = ['hadoop', 'fs.s3a', `fs.s3a.bucket.${bucket}`]
    .map((prefix) => `${prefix}.${KEY_STORE}`)
    .find((key) => hadoop[key]);
  if (keyStore && !hasKeys && !process.env.AWS_ACCESS_KEY_ID && !process.env.AWS_PROFILE) {
    throw notSupported(keyStore, `Give S3's keys in another way, or -D ${keyStore}= if they are not in that store`);
  }
}

export function unusable(name: Property, problem: string): DecantError {
  const older = OLDER_NAMES[name] ? ` (or fs.s3a.${OLDER_NAMES[name]})` : '';
  return new DecantError('NotAllowed', `The property fs.s3a.${name}${older} ${problem}.`);
}

function notSupported(key: string, advice: string): DecantError {
  return new DecantError('NotAllowed', `The property ${key} is not supported. ${advice}.`);
}
