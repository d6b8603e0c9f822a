import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { DecantError, messageOf } from '../../job/errors';

export type HadoopConfig = Record<string, string>;

interface ConfigurationElement {
  property?: { name?: unknown; value?: unknown }[];
  include?: { href?: string; fallback?: unknown }[];
}

export const UMASK = 'fs.permissions.umask-mode';

const REFERENCE = /\$\{([^${}\s]+)\}/g;
const SITE_FILES = ['core-site.xml', 'hdfs-site.xml'];
/** Hadoop's own bound, which also ends a reference that leads back to itself. */
const MAX_SUBSTITUTIONS = 20;

const parser = new XMLParser({
  parseTagValue: false,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  removeNSPrefix: true,
  // Without this, numeric references such as &#47; stay undecoded.
  htmlEntities: true,
  isArray: (name) => name === 'property' || name === 'include',
});

/** The site files in `HADOOP_CONF_DIR`, or nothing when that is not set. */
export function loadHadoopConfig(): HadoopConfig {
  const dir = process.env.HADOOP_CONF_DIR;
  if (!dir) return {};
  // Carrying on would send paths that were meant for the cluster to the local disk.
  if (!existsSync(dir) || !statSync(dir).isDirectory()) {
    throw new DecantError('NotAllowed', `HADOOP_CONF_DIR names ${dir}, which is not a directory. Correct or unset it.`);
  }
  const files = SITE_FILES.map((name) => join(dir, name)).filter((file) => existsSync(file));
  return expand(files.flatMap((file) => readProperties(file)));
}

export function readHadoopXml(file: string): HadoopConfig {
  return expand(readProperties(file));
}

function readProperties(file: string, includers: string[] = []): [string, string][] {
  if (includers.includes(file)) throw unusable(file, 'it includes itself');
  const { include = [], property = [] } = parseFile(file);
  const included = include.flatMap(({ href = '', fallback }) => {
    const target = resolve(dirname(file), href);
    return fallback !== undefined && !existsSync(target) ? [] : readProperties(target, [...includers, file]);
  });
  const own = property.flatMap(({ name, value }): [string, string][] =>
    typeof name === 'string' && typeof value === 'string' && value !== '' ? [[name, value]] : [],
  );
  return [...included, ...own];
}

function parseFile(file: string): ConfigurationElement {
  const xml = readText(file);
  const verdict = XMLValidator.validate(xml);
  // The validator's own words quote the file, which may hold secrets.
  if (verdict !== true) throw unusable(file, `it is not well-formed XML (line ${verdict.err.line})`);
  let configuration: ConfigurationElement | undefined;
  try {
    configuration = parser.parse(xml).configuration;
  } catch {
    throw unusable(file, 'it uses XML that Decant cannot read, such as an external entity');
  }
  if (configuration === undefined) throw unusable(file, 'it has no <configuration> element');
  return configuration;
}

function readText(file: string): string {
  try {
    return readFileSync(file, 'utf8').trimStart();
  } catch (error) {
    throw unusable(file, messageOf(error));
  }
}

/** Replaces `${key}` and `${env.NAME}`. A reference to nothing stays as written. */
function expand(properties: [string, string][]): HadoopConfig {
  const values = new Map(properties);
  const lookUp = (key: string): string | undefined =>
    key.startsWith('env.') ? process.env[key.slice(4)] : values.get(key);
  const expandValue = (value: string): string => {
    let text = value;
    for (let count = 0; count < MAX_SUBSTITUTIONS; count++) {
      const [reference, key] = [...text.matchAll(REFERENCE)].find(([, name = '']) => lookUp(name) !== undefined) ?? [];
      if (!reference || !key) break;
      text = text.replace(reference, () => lookUp(key) ?? reference);
    }
    return text;
  };
  return Object.fromEntries([...values].map(([name, value]) => [name, expandValue(value)]));
}

function unusable(file: string, reason: string): DecantError {
  return new DecantError('NotAllowed', `Cannot use the Hadoop configuration ${file}: ${reason}. Correct the file.`);
}

/** The permission bits that new files and directories lack. It is octal, or says what they keep, as in `u=rwx,g=rx,o=`. */
export function readUmask(hadoop: HadoopConfig): number {
  const text = (hadoop[UMASK] ?? '022').trim();
  if (/^\+?0*[0-7]{3}$/.test(text)) return Number.parseInt(text, 8);
  const clauses = text.split(/\s*,\s*/).map((clause) => /^([ugoa]*)([+=-])([rwx]*)$/.exec(clause));
  if (clauses.includes(null)) {
    throw new DecantError('NotAllowed', `${UMASK} is "${text}". Give three octal digits, such as 027.`);
  }
  // As in Hadoop, the last clause for the user, the group or others decides alone.
  const denied = [/[ua]|^$/, /[ga]|^$/, /[oa]|^$/].flatMap((who) => {
    const [, , sign, kept = ''] = clauses.findLast((clause) => who.test(clause?.[1] as string)) ?? [];
    return [...'rwx'].map((right) => Number(sign === '-' || !kept.includes(right)));
  });
  return Number.parseInt(denied.join(''), 2);
}

/** Another default file system is another cluster, and does not inherit the HTTP address of the site's NameNode. */
export function overlayHadoopConfig(site: HadoopConfig, overrides: HadoopConfig): HadoopConfig {
  const keepsAddresses = !Object.keys(overrides).some((key) => /^dfs\.namenode\.https?-address$/.test(key));
  const nameNode = /^hdfs:\/\/([^/]+)/i.exec(site['fs.defaultFS'] ?? site['fs.default.name'] ?? '')?.[1];
  const pinned = 'fs.defaultFS' in overrides && keepsAddresses && nameNode;
  return { ...(pinned && { 'dfs.namenode.rpc-address': nameNode }), ...site, ...overrides };
}
