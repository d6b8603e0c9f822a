import { readFileSync } from 'node:fs';
import { parse, YAMLParseError } from 'yaml';
import { z } from 'zod';
import { DIALECTS } from '../../databases/drivers';
import { backOffSchema } from '../../job/back-off';
import { DecantError, messageOf } from '../../job/errors';
import { parseWith } from '../../job/fields';
import { LOGIN_SECRETS } from '../../stores/secret-files';

const loginFields = {
  url: z.string(),
  username: z.string().optional(),
  password: z.string().optional(),
  passwordEnv: z.string().optional(),
  passwordFile: z.string().optional(),
};

/** Each may be given as it is, or by the variable or file that holds it. */
export const SECRETS = [...LOGIN_SECRETS, 'key'] as const;

const LIKE_A_KEY =
  /^(user|pass|max|conn|back|driver|dialect|jar|prop|host|port|database|schema|ware|journal|oauth|sign)/i;

/** In `{ password: a,b }` or `{ password: a, b: c }`, the rest of a secret is read as a key. Such a key is not quoted. */
function describeUnknown(key: string, server: object): string {
  const isWord = /^[a-z][\w-]{0,30}$/i.test(key) && (server as Record<string, unknown>)[key] !== null;
  const keys = Object.keys(server);
  const before = keys[keys.indexOf(key) - 1];
  const followsSecret = SECRETS.some((secret) => secret === before);
  if (isWord && (!followsSecret || LIKE_A_KEY.test(key))) return `has the unknown key ${key}`;
  return `has an unknown key${followsSecret ? ` after ${before}` : ''}, which may be part of a value that needs quotes`;
}

function serverSchema<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape);
  const known = `only ${keys.slice(0, -1).join(', ')} and ${keys.at(-1)}`;
  const error: z.core.$ZodErrorMap = (issue) =>
    issue.code === 'unrecognized_keys'
      ? `${describeUnknown(issue.keys[0] as string, issue.input as object)}. It takes ${known}`
      : undefined;
  return z.strictObject(shape, { error }).superRefine((server, context) => {
    for (const secret of SECRETS) {
      const ways = Object.entries(server).filter(([key, way]) => key.startsWith(secret) && way !== undefined);
      if (ways.length > 1) context.addIssue(`takes only one of ${secret}, ${secret}Env and ${secret}File`);
    }
  });
}

const databaseSchema = serverSchema({
  ...loginFields,
  driver: z.string().min(1).optional(),
  dialect: z.enum(DIALECTS).optional(),
  jars: z.array(z.string()).optional(),
  properties: z.record(z.string(), z.coerce.string()).optional(),
  maxConnections: z.int().positive().optional(),
  backOff: backOffSchema.optional(),
});
const serviceSchema = serverSchema(loginFields);

const setting = z.string().optional();
const icebergSchema = serverSchema({
  url: z.string(),
  // Glue's is an account's id, from which YAML would drop leading zeros.
  warehouse: z.string('must be text. Put a number in quotes').optional(),
  journalDir: z
    .string()
    .refine((dir) => !/[{@]\{/.test(dir), 'holds a template, which nothing fills in here')
    .optional(),
  token: setting,
  tokenEnv: setting,
  tokenFile: setting,
  credential: setting,
  credentialEnv: setting,
  credentialFile: setting,
  oauthUrl: setting,
  oauthScope: setting,
  signingName: setting,
  signingRegion: setting,
});

const webhookSchema = serverSchema({ url: setting, urlEnv: setting, urlFile: setting }).refine(
  (ways) => Object.values(ways).filter((way) => way !== undefined).length === 1,
  'takes one of url, urlEnv and urlFile',
);

/** Among `stores`, it stands for every bucket. */
export const ANY_BUCKET = 's3://*';
/** Every file system and bucket. */
export const ANY_STORE = ['file:///', 'hdfs://*', 'webhdfs://*', 'swebhdfs://*', ANY_BUCKET];

const configSchema = z.strictObject({
  hive: serviceSchema.nullish(),
  hbase: serviceSchema.nullish(),
  iceberg: icebergSchema.nullish(),
  mask: serverSchema({
    key: z.string('must be text. Put it in quotes').optional(),
    keyEnv: setting,
    keyFile: setting,
  }).nullish(),
  databases: z.record(z.string(), databaseSchema).nullish(),
  stores: z.array(z.string()).nullish(),
  webhook: webhookSchema.nullish(),
});

/** What a worker may reach: databases by name, the servers of Hive, HBase and Iceberg, and directories. */
export type DecantConfig = z.input<typeof configSchema>;
export type HiveConfig = z.output<typeof serviceSchema>;
export type HBaseConfig = z.output<typeof serviceSchema>;
export type IcebergConfig = z.output<typeof icebergSchema>;
export type DatabaseConfig = z.output<typeof databaseSchema>;

export function parseConfig(input: unknown): z.output<typeof configSchema> {
  return parseWith(configSchema, input ?? {}, 'worker configuration', 'NotAllowed');
}

export function readConfigFile(path: string): DecantConfig {
  let content: unknown;
  try {
    content = parse(readFileSync(path, 'utf8'), { logLevel: 'error' });
  } catch (error) {
    // The parser's own messages quote the text, which may be a password.
    const place = error instanceof YAMLParseError ? ` at line ${error.linePos?.[0].line}` : '';
    const problem = 'syscall' in (error as Error) ? messageOf(error) : `it is not valid YAML${place}`;
    throw new DecantError('NotAllowed', `The configuration ${path} cannot be read: ${problem}.`);
  }
  return parseConfig(content);
}
