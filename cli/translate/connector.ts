// What Sqoop's command lines mean for each kind of database. Sqoop calls this part of itself a connector.

import { parseJdbcUrl } from '../../databases/drivers';
import type { ExportMode } from '../../job/export-job';
import { aroundTemplates } from '../../job/run-date';
import { type FlagName, GROUPS } from '../flags/flag-table';
import { flagsOf } from '../flags/tools';
import type { CommandLine } from '../parser/command-line';
import { flagError, usageError } from '../usage-error';
import { driverKeyOf, readBridge } from './bridge';

interface Connector {
  /** As messages name the database. */
  name: string;
  /** The classes that `--driver` may name. */
  drivers: RegExp;
  /** A pattern for Sqoop's own classes for this database, less `Manager`. */
  manager: string;
  /** Whether it takes `-- --schema`. */
  hasSchemas?: boolean;
  /** Whether the server reads a name that has no quotes in lower case. */
  foldsNames?: boolean;
  /** What `--direct` imitates. */
  direct?: {
    spelling: 'mysqldump' | 'postgres';
    /** Beside these flags, it has no effect on an import. */
    unlessImportHas: FlagName[];
    /** The zone of an import, if it is not the server's. */
    timeZone?: string;
    /** Whether `--connection-manager` with the direct manager's class counts as `--direct`. */
    isImpliedByManager?: boolean;
  };
}

const NOT_TEXT = ['as-parquetfile', 'as-avrodatafile', 'hcatalog-table'] as const;

/** By the database's key in databases/drivers.ts. One that is not here is reached through its JDBC driver. */
const CONNECTORS: Record<string, Connector> = {
  mysql: {
    name: 'MySQL or MariaDB',
    drivers: /^(com\.mysql\.(cj\.)?jdbc|org\.gjt\.mm\.mysql|org\.mariadb\.jdbc)\.Driver$/,
    manager: 'MySQL',
    direct: { spelling: 'mysqldump', unlessImportHas: ['columns', 'query', ...NOT_TEXT], timeZone: '+00:00' },
  },
  postgres: {
    name: 'PostgreSQL',
    drivers: /^org\.postgresql\.Driver$/,
    manager: 'Postgresql',
    hasSchemas: true,
    foldsNames: true,
    direct: { spelling: 'postgres', unlessImportHas: ['query', ...NOT_TEXT], isImpliedByManager: true },
  },
};

/** One part of a name in SQL, with quotes or without. */
const NAME_PART = '(?:"[^"]+")+|[^\\s"\'().,]+';
const SQL_NAME = new RegExp(`^\\s*(?:(${NAME_PART})\\.)?(${NAME_PART})\\s*$`);

/** Names go to the job as they were typed, since only the server knows their case. */
const BRIDGED: Connector = {
  name: 'this database',
  drivers: /^[\w.$]+$/,
  manager: '(Oracle|oracle\\.OraOopConn|SQLServer|Db2|Hsqldb|Netezza|Cubrid|MySQL|Postgresql)',
  hasSchemas: true,
};

function connectorOf(line: CommandLine): Connector {
  return CONNECTORS[driverKeyOf(line) ?? ''] ?? BRIDGED;
}

export function refuseOtherClasses(line: CommandLine): void {
  const { name, drivers, manager } = connectorOf(line);
  const managers = `^(org\\.apache|com\\.cloudera)\\.sqoop\\.manager\\.((Direct)?${manager}|GenericJdbc)Manager$`;
  for (const flag of ['driver', 'connection-manager'] as const) {
    const className = line.get(flag)?.trim();
    if (className === undefined || className.match(flag === 'driver' ? drivers : managers)) continue;
    const shown = /^[\w.]+$/.test(className) ? `${className} ` : '';
    const orJdbc = flag === 'driver' && !readBridge(line) ? ' To load it, add --use-jdbc.' : '';
    throw flagError(`--${flag}`, `${shown}is not one for ${name}. Remove the flag: Decant needs none.${orJdbc}`);
  }
}

/** Whether Sqoop would paste names into its SQL with no quotes, and the server would then change them. */
function foldsNames(line: CommandLine): boolean {
  const isGeneric = line.get('connection-manager')?.includes('GenericJdbc') ?? line.has('driver');
  return isGeneric && connectorOf(line).foldsNames === true;
}

/** A name of one or two parts, as the server reads it in SQL. Undefined for anything else. */
function parseSqlName(typed: string): { schema?: string; name: string } | undefined {
  const read = (part: string): string =>
    part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part.replace(/[A-Z]+/g, (s) => s.toLowerCase());
  // A template's pattern, such as yyyy.MM, is neither split nor folded.
  const parts = aroundTemplates(typed, (text) =>
    (SQL_NAME.exec(text) ?? []).slice(1).filter(Boolean).map(read).join('\0'),
  );
  const [name, schema] = parts.split('\0').reverse();
  return name ? { schema, name } : undefined;
}

/** The schema that `-- --schema` names. It also settles the other arguments after `--`, where there are schemas. */
export function readSchemaFlag(line: CommandLine): string | undefined {
  if (!connectorOf(line).hasSchemas) {
    line.ignore(['schema'], 'is ignored, as in Sqoop. The URL names the database, which has no schemas.');
    return undefined;
  }
  // To pass over a misspelt --schema would be to use another schema's table.
  const isBridged = readBridge(line) !== undefined;
  // Real lines have these there, and neither changes what is written.
  const harmless = isBridged ? /^--?(verbose|validate)$/ : /^--verbose$/;
  if (line.extra.some((token) => !harmless.test(token))) {
    const isForeign = (name: string): boolean => name in GROUPS[isBridged ? 'csv' : 'sqlServer'].flags;
    const known = [...flagsOf(line.tool)]
      .filter(([name, flag]) => flag.afterDashes && !isForeign(name))
      .map(([name]) => `--${name}`);
    throw usageError(
      `An argument after "--" is none of ${known.join(', ')}. Correct it, move it before the "--" or remove it.`,
    );
  }
  return line.get('schema') || undefined;
}

/** A table or procedure, and its schema. */
export function readTableName(line: CommandLine, flag: FlagName): { schema?: string; name?: string } {
  const typed = line.get(flag);
  const schema = readSchemaFlag(line);
  if (!typed || !foldsNames(line)) return { schema, name: readName(line, flag) };
  const read = parseSqlName(typed);
  if (!read) throw usageError(`With --driver, --${flag} must be a name or schema.name as in SQL. Or remove --driver.`);
  if (schema && read.schema && read.schema !== schema) {
    throw flagError(`--${flag}`, `names another schema than --schema does. Remove one of them.`);
  }
  return { schema: read.schema ?? schema, name: read.name };
}

/** A column as the server would read it. An expression stays as it is. */
export function foldColumn(line: CommandLine, typed: string): string {
  const read = foldsNames(line) ? parseSqlName(typed) : undefined;
  return read && !read.schema ? read.name : typed;
}

export function readColumnNames(line: CommandLine, flag: FlagName): string[] | undefined {
  return readNames(line, flag)?.map((name) => foldColumn(line, name));
}

export function readName(line: CommandLine, flag: FlagName): string | undefined {
  const typed = line.get(flag);
  return typed && withoutBackticks(typed);
}

export function readNames(line: CommandLine, flag: FlagName): string[] | undefined {
  const repeats = line.has(flag) && flagsOf(line.tool).get(flag)?.repeats;
  const names = (repeats ? line.all(flag).join() : line.get(flag))?.split(',');
  return names?.map((name) => withoutBackticks(name.trim())).filter((name) => name !== '');
}

/** Under --driver Sqoop adds no backticks, so people write their own. */
function withoutBackticks(name: string): string {
  return name.replace(/^`([^`]+)`$/, '$1');
}

/** Adds what to try to a message that says that the line's table is missing. */
export function withNameHint(message: string, login?: { url: string; bridge?: object }, table?: string): string {
  if (!login || login.bridge || !table || !CONNECTORS[parseJdbcUrl(login.url).driver]?.hasSchemas) return message;
  const missing = /(?:relation "|\b[Tt]able "?)(.+?)"? does not exist/.exec(message)?.[1];
  if (missing !== table && !missing?.endsWith(`.${table}`)) return message;
  const [, schema, name] = /^([^.]+)\.([^.]+)$/.exec(table) ?? [];
  const hint = schema
    ? `For a table in the schema ${schema}, give --table ${name} and end the line with -- --schema ${schema}.`
    : 'Names are matched in their exact case, which is lower case for one that was created without quotes. ' +
      'decant list-tables shows them. For a table in another schema, end the line with -- --schema NAME.';
  return `${message.replace(/\.?$/, '.')} ${hint}`;
}

/** Arguments of mysqldump that change no value, no row and nothing about security. */
const HARMLESS = [
  /^--default-character-set=utf-?8(mb[34])?$/i,
  /^--(max-allowed-packet|net-buffer-length|set-gtid-purged|column-statistics)(=\w+)?$/,
  /^--(skip-)?(add-locks|column-statistics|comments|compress|lock-tables|quick|triggers)(=\w+)?$/,
  /^(--single-transaction|--no-tablespaces|--tz-utc|--verbose|-[Cqv])$/,
];

export type Direct = Connector['direct'];

/** What `--direct` means for this import, if anything. It also settles the arguments after `--`, which are mysqldump's. */
export function readDirectImport(line: CommandLine): Direct {
  const direct = readDirect(line, [...(connectorOf(line).direct?.unlessImportHas ?? []), 'iceberg-table']);
  if (direct?.spelling === 'mysqldump') checkDumpOptions(line.extra);
  else if (line.extra.length > 0) {
    const why = readBridge(line) ? 'Other arguments after "--" are ignored, as in Sqoop.' : undefined;
    line.warnings.push(why ?? 'The arguments after "--" are ignored. Only --direct reads them.');
  }
  return direct;
}

/** Sqoop's direct export neither updates nor calls, and knows no dialect. */
export function readDirectExport(line: CommandLine, mode: ExportMode | undefined): Direct {
  if (line.extra.length > 0)
    line.warnings.push(`${readBridge(line) ? 'Other' : 'The'} arguments after "--" are ignored, as in Sqoop.`);
  return line.has('dialect') ? undefined : readDirect(line, mode === 'update' ? ['update-key'] : ['call']);
}

function readDirect(line: CommandLine, obstacles: FlagName[]): Direct {
  const { direct } = connectorOf(line);
  const hasDirectManager = line.get('connection-manager')?.includes('.Direct');
  const otherConnector = hasDirectManager ? [] : (['connection-manager', 'driver'] as const);
  const obstacle = [...otherConnector, ...obstacles].find((name) => line.has(name));
  // Sqoop's direct import from PostgreSQL writes text, whatever type of file was asked for.
  const isAsInSqoop = obstacle !== 'iceberg-table' && (direct?.spelling !== 'postgres' || !obstacle?.startsWith('as-'));
  if (!direct && driverKeyOf(line) !== 'oracle') line.ignore(['direct'], 'has no effect with this database.');
  if (direct && obstacle)
    line.ignore(['direct'], `is ignored beside --${obstacle}${isAsInSqoop ? ', as in Sqoop' : ''}.`);
  const isDirect = !obstacle && (line.has('direct') || (hasDirectManager && direct?.isImpliedByManager));
  if (!isDirect || direct?.spelling !== 'postgres') {
    line.ignore(['boolean-true-string', 'boolean-false-string'], "is ignored. Only PostgreSQL's --direct reads it.");
  }
  return isDirect ? direct : undefined;
}

function checkDumpOptions(tokens: string[]): void {
  for (const [index, token] of tokens.entries()) {
    const next = tokens[index + 1];
    if (token.startsWith('-')) checkDumpOption(next === undefined || next.startsWith('-') ? token : `${token}=${next}`);
    else if (!tokens[index - 1]?.startsWith('-')) checkDumpOption(token);
  }
}

function checkDumpOption(option: string): void {
  if (HARMLESS.some((pattern) => pattern.test(option.replaceAll('_', '-')))) return;
  const name = /^(--password|--[a-z_-]+|-[A-Za-z])/.exec(option)?.[0] ?? 'An argument';
  throw usageError(`${name} after "--" could change what mysqldump writes, and Decant does not honour it. Remove it.`);
}
