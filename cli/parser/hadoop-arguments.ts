import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ImportJob } from '../../job/import-job';
import { type HadoopConfig, readHadoopXml, UMASK } from '../../stores/hadoop/config';
import { bearsOnS3 } from '../../stores/open-store';
import { PROPERTIES } from '../flags/flag-table';
import { usageError } from '../usage-error';
import type { CommandLine } from './command-line';

type FileSettings = Omit<ImportJob['destination'], 'dir' | 'ifExists' | 'hive' | 'hbase'>;

const OLD_KEYS = new Map([
  ['fs.default.name', 'fs.defaultFS'],
  ['dfs.block.size', 'dfs.blocksize'],
  ['mapred.output.compress', 'mapreduce.output.fileoutputformat.compress'],
]);

/** The properties that Sqoop lays over the cluster's: sqoop-site.xml, then -conf, -fs and -D. The last value wins. */
export function readHadoopArguments(line: CommandLine): HadoopConfig {
  const files = [...siteFile(), ...line.all('conf')].flatMap((file) => Object.entries(readHadoopXml(file)));
  const fs = line.get('fs');
  const fileSystem = fs === undefined ? [] : [['fs.defaultFS', fs === 'local' ? 'file:///' : fs] as const];
  const properties = [...files, ...fileSystem, ...line.all('D').flatMap(parseDefinition)];
  return Object.fromEntries(properties.map(([key, value]) => [OLD_KEYS.get(key) ?? key, value]));
}

function siteFile(): string[] {
  const dir = process.env.SQOOP_CONF_DIR;
  return dir ? [join(dir, 'sqoop-site.xml')].filter((file) => existsSync(file)) : [];
}

/** Like Hadoop, this skips a definition with no `=`. */
function parseDefinition(definition: string): [string, string][] {
  const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(definition) ?? [];
  return key ? [[key.trim(), value.trim()]] : [];
}

/** Refuses the properties that would have changed the files that Sqoop writes. */
export function refuseOutputProperties(line: CommandLine, properties: HadoopConfig): void {
  refuse(properties, 'sqoop.bigdecimal.format.string', /^false$/i, 'Remove it: decimals are written with no exponent.');
  if (!line.has('compress', 'compression-codec')) {
    refuse(properties, 'mapreduce.output.fileoutputformat.compress', /^true$/i, 'Use --compress.');
  }
}

export function refusePasswordLoader(line: CommandLine, properties: HadoopConfig): void {
  if (!line.has('password-file')) return;
  const otherLoader = /^(?!.*\.FilePasswordLoader$)./;
  refuse(properties, 'org.apache.sqoop.credentials.loader.class', otherLoader, 'Use a plain password file.');
}

/** For a run on a worker, which would apply its own umask, and might open files that were meant to be closed. */
export function refuseUnsentUmask(line: CommandLine, properties: HadoopConfig): void {
  if (line.tool.startsWith('export') || !properties[UMASK]) return;
  throw usageError(`The property ${UMASK} would not reach the worker. Move it to the worker's core-site.xml.`);
}

function refuse(properties: HadoopConfig, key: string, value: RegExp, advice: string): void {
  if (value.test(properties[key] ?? '')) throw usageError(`The property ${key} is not supported. ${advice}`);
}

export function readFileSettings(properties: HadoopConfig): FileSettings {
  const size = ({ key }: { key: string }): number | undefined => {
    const text = properties[key];
    if (text === undefined) return undefined;
    const [, digits, unit] = /^(\d+)([kmgt])?$/.exec(text.toLowerCase()) ?? [];
    if (!digits) throw usageError(`-D ${key} needs a whole number.`);
    return Number(digits) * 1024 ** (unit ? 'kmgt'.indexOf(unit) + 1 : 0);
  };
  return {
    filePrefix: properties[PROPERTIES['destination.filePrefix'].key],
    successFile: properties[PROPERTIES['destination.successFile'].key]?.toLowerCase() === 'false' ? false : undefined,
    replication: size(PROPERTIES['destination.replication']),
    blockSize: size(PROPERTIES['destination.blockSize']),
  };
}

/** Properties are not part of a job, since they may hold keys. To drop one in silence could send data elsewhere. */
export function refuseUnsentProperties(properties: HadoopConfig): void {
  const key = Object.keys(properties).find((each) => properties[each] && bearsOnS3(each));
  if (key) throw usageError(`The property ${key} would not reach the worker. Move it to the worker's core-site.xml.`);
}

export function refuseUnsavedProperties(given: string[] = [], saved: string[] = []): void {
  const keys = given.filter((each) => !saved.includes(each)).map((each) => each.replace(/\s*=.*/s, '').trim());
  const key = keys.find(bearsOnS3);
  if (key) throw usageError(`The property ${key} cannot be saved. Move it to core-site.xml or a -conf file.`);
}
