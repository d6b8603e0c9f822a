// A command line in the form in which a saved job keeps it.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { ParsedUrl } from '../../databases/database';
import { parseJdbcUrl } from '../../databases/drivers';
import { aroundTemplates } from '../../job/run-date';
import { withoutHiveSecrets } from '../../lake/registry';
import type { HadoopConfig } from '../../stores/hadoop/config';
import { isOnS3, locationUrl, resolveLocation } from '../../stores/location';
import type { Flag } from '../flags/flag';
import { GROUPS } from '../flags/flag-table';
import { flagsOf, type ToolName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import { flagError } from '../usage-error';
import { readBridge } from './bridge';

/** Each flag's values, by its long name. A switch has one empty value. */
export type Flags = Record<string, string[]>;

const PASSWORD_FLAGS = ['password', 'P', 'password-file'];
/** Giving one of a group replaces whichever of the group was saved. */
const ALTERNATIVES = [
  PASSWORD_FLAGS,
  ['table', 'query', 'call'],
  ['replace', 'replace-where', 'update-key', 'upsert'],
  ['target-dir', 'warehouse-dir'],
  ['append', 'delete-target-dir', 'iceberg-overwrite'],
  ['as-textfile', 'as-avrodatafile', 'as-parquetfile'],
];
/** These add to the saved ones. To hide one more column must not bring the others in the clear. */
const REPEATABLE = ['D', 'conf', 'mask', 'exclude-columns'];

/** Ignored flags are left out: they have no effect, and any may hold a secret. */
export function givenFlags(line: CommandLine): Flags {
  const given = [...flagsOf(line.tool)].filter(([name, flag]) => line.has(name) && flag.disposition !== 'ignored');
  return Object.fromEntries(given.map(([name]) => [name, line.all(name)]));
}

export function toArguments(flags: Flags, tool: ToolName, extra: string[] = []): string[] {
  const known: ReadonlyMap<string, Flag> = flagsOf(tool);
  const [before, after]: [string[], string[]] = [[], []];
  for (const [name, values] of Object.entries(flags)) {
    const flag = known.get(name);
    // Parsing takes one pair of double quotes off a value.
    const words = values.map((value) => (flag && !flag.value ? `--${name}` : `--${name}="${value}"`));
    (flag?.afterDashes ? after : before).push(...words);
  }
  return after.length + extra.length > 0 ? [...before, '--', ...after, ...extra] : before;
}

export function overrideFlags(saved: Flags, given: Flags): Flags {
  const replaced = ALTERNATIVES.filter((group) => group.some((name) => name in given)).flat();
  if (given.connect?.[0] && parseUrl({ ...saved, ...given }).password !== undefined) replaced.push(...PASSWORD_FLAGS);
  const repeated = REPEATABLE.map((name) => [name, [...(saved[name] ?? []), ...(given[name] ?? [])]]);
  return { ...without(saved, [...replaced, 'libjars']), ...given, ...Object.fromEntries(repeated) };
}

function parseUrl(flags: Flags): ParsedUrl {
  const connection = Object.entries(flags).filter(([name]) => name in GROUPS.connection.flags);
  const line = new CommandLine('eval', toArguments(Object.fromEntries(connection), 'eval'));
  return parseJdbcUrl(line.get('connect') ?? '', undefined, readBridge(line));
}

/** The flags that a saved job may store, which name no code to load. `-P` takes the place of a literal password, so that a run asks for it. */
export function withoutSecrets(flags: Flags): Flags {
  const url = parseUrl(flags);
  if (url.withheld?.length) {
    // Any other word may be the end of a password.
    const names = url.withheld.filter((name) => /^[\w.$-]+$/.test(name)).join(', ') || 'a parameter';
    throw flagError(
      '--connect',
      `has ${names}, which may hold a secret and cannot be saved. Use a --connection-param-file.`,
    );
  }
  const asks = !flags['password-file'] && Boolean(flags.password?.[0] ?? url.password);
  // The other properties have had their effect on the job, or have none.
  const properties = flags.D?.filter((each) =>
    /^(d?fs|hadoop)\.(?![^=]*(secret|passw|token|credential|key))/i.test(each),
  );
  return {
    ...without(flags, ['password', 'libjars', ...Object.keys(GROUPS.run.flags)]),
    connect: [url.withoutCredentials],
    ...(!flags.username && url.username !== undefined && { username: [url.username] }),
    ...(flags['hs2-url'] && { 'hs2-url': flags['hs2-url'].map((hive) => withoutHiveSecrets(hive, 'hive.url')) }),
    ...(asks && { P: [''] }),
    ...(properties && { D: properties }),
  };
}

/** Makes the line mean the same in any working directory, and under any default file system. */
export function withFixedPaths(flags: Flags, hadoop: HadoopConfig): Flags {
  const onStore = (path: string): string => aroundTemplates(path, (each) => locationUrl(resolveLocation(each, hadoop)));
  const fixers: Record<string, (path: string) => string> = {
    'target-dir': onStore,
    'warehouse-dir': onStore,
    'export-dir': onStore,
    'bad-rows-dir': onStore,
    'iceberg-journal-dir': onStore,
    // Hive is to get S3's scheme as it was typed.
    'external-table-dir': (path) => (isOnS3(path) ? path : onStore(path)),
    conf: (path) => resolve(path),
    'mask-key-file': (path) => resolve(path),
    'connection-param-file': (path) => resolve(path),
    'password-file': (path) => (existsSync(path) || path.startsWith('/') ? resolve(path) : onStore(path)),
  };
  const fixed = Object.entries(flags).map(([name, values]) => [name, values.map(fixers[name] ?? String)]);
  return { ...Object.fromEntries(fixed), fs: [hadoop['fs.defaultFS'] ?? hadoop['fs.default.name'] ?? 'local'] };
}

export function without(flags: Flags, names: string[]): Flags {
  return Object.fromEntries(Object.entries(flags).filter(([name]) => !names.includes(name)));
}
