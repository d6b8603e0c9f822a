import { readFileSync } from 'node:fs';
import { parse, YAMLParseError } from 'yaml';
import { z } from 'zod';
import { DIALECTS } from '../../databases/drivers';
import { backOffSchema } from '../../job/back-off';
import { DecantError, messageOf } from '../../job/errors';
import { parseWith } from '../../job/fields';

const loginFields = {
  url: z.string(),
  username: z.string().optional(),
  password: z.string().optional(),
  passwordEnv: z.string().optional(),
  passwordFile: z.string().optional(),
};

/** Each may be given as it is, or by the variable or file that holds it. */
export const SECRETS = ['password', 'token', 'credential', 'key'] as const;

function serverSchema<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape);
  // An unknown key is not quoted, since it may be the rest of a password with a comma in it.
  const known = `takes only ${keys.slice(0, -1).join(', ')} and ${keys.at(-1)}`;
  return z
    .strictObject(shape, { error: ({ code }) => (code === 'unrecognized_keys' ? known : undefined) })
    .superRefine((server, context) => {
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
  journalDir: setting,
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
