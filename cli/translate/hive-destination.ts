import { unescape as percentDecode } from 'node:querystring';
import type { ImportJob } from '../../job/import-job';
import { type FlagName, flagsIn } from '../flags/flag-table';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { readName, readNames } from './connector';
import { readHiveLogin } from './hive-login';

type Destination = ImportJob['destination'];
type Hive = NonNullable<Destination['hive']>;

const HIVE_FLAGS = flagsIn('hive');
const HCATALOG_FLAGS = flagsIn('hcatalogImport');

/** Whether the line loads a table. Warns of the flags that Sqoop, too, would pass over. */
export function namesHiveTable(line: CommandLine): boolean {
  line.refuseTogether('hive-import', 'hcatalog-table');
  const warnOf = (flags: readonly FlagName[], reason: string): void => {
    for (const name of flags)
      if (line.has(name)) line.warnings.push(`--${name} is ignored. It has no effect ${reason}.`);
  };
  if (line.has('hcatalog-table')) {
    warnOf(['hive-table', 'hive-database', 'create-hive-table'], 'beside --hcatalog-table');
    return true;
  }
  warnOf(HCATALOG_FLAGS, 'without --hcatalog-table');
  if (line.has('hive-import')) return true;
  if (line.has('external-table-dir')) throw usageError('--external-table-dir needs --hive-import.');
  warnOf(HIVE_FLAGS, 'without --hive-import');
  return false;
}

export function readHiveDestination(
  line: CommandLine,
  sourceTable: string | undefined,
  resolveDir: (dir: string) => string,
  clearDir?: string,
): Destination {
  const isHCatalog = line.has('hcatalog-table');
  line.refuseTogether('create-hcatalog-table', 'drop-and-create-hcatalog-table');
  const mustBeNew = line.has(isHCatalog ? 'create-hcatalog-table' : 'create-hive-table');
  // Sqoop would hand Hive the whole name, in which Hive would take the schema for a database of its own.
  if (!isHCatalog && !line.has('hive-table') && line.get('table')?.includes('.') && !sourceTable?.includes('.')) {
    throw usageError('--table has a schema, so give --hive-table to say which Hive table is meant.');
  }
  const dir = line.get('external-table-dir');
  const types = line.get('map-column-hive');
  return {
    dir: dir === undefined ? undefined : resolveDir(dir),
    ifExists: mustBeNew ? 'fail' : line.has('hive-overwrite') ? 'replace' : undefined,
    hive: {
      ...(isHCatalog ? readTable(line, 'hcatalog') : readTable(line, 'hive', sourceTable)),
      ...readPartition(line, isHCatalog && line.has('hcatalog-partition-keys')),
      create:
        line.has('drop-and-create-hcatalog-table') && isHCatalog
          ? 'afresh'
          : isHCatalog && !mustBeNew
            ? 'never'
            : undefined,
      columnTypes: types === undefined ? undefined : parseHiveTypes(types),
      storage: (isHCatalog && line.get('hcatalog-storage-stanza')?.trim()) || undefined,
      addColumns: line.has('add-columns') || undefined,
      byPosition: !isHCatalog || undefined,
      clearDir,
    },
  };
}

export function readTable(
  line: CommandLine,
  family: 'hive' | 'hcatalog',
  usual?: string,
): Pick<Hive, 'database' | 'table'> {
  const typed = line.get(`${family}-table`);
  const [table = usual, qualifier, ...more] = typed?.trim().replaceAll('`', '').split('.').reverse() ?? [];
  if (table === undefined) throw usageError('--query needs --hive-table, since no table gives the Hive table a name.');
  const database = readName(line, `${family}-database`);
  if (more.length > 0 || (qualifier && database && qualifier.toLowerCase() !== database.toLowerCase())) {
    throw usageError(`--${family}-table must be a table, or db.table with the same database as --${family}-database.`);
  }
  // The job may run on a worker whose URL names another.
  const inUrl = readHiveLogin(line)?.database;
  return { database: qualifier ?? database ?? (inUrl === 'default' ? undefined : inUrl), table };
}

export function readPartition(line: CommandLine, isHCatalog: boolean): Pick<Hive, 'partition' | 'partitionBy'> {
  const [keysFlag, valuesFlag] = isHCatalog
    ? (['hcatalog-partition-keys', 'hcatalog-partition-values'] as const)
    : (['hive-partition-key', 'hive-partition-value'] as const);
  if (!isHCatalog && line.has('hcatalog-table') && line.has('hcatalog-partition-values')) {
    throw usageError('--hcatalog-partition-values needs --hcatalog-partition-keys.');
  }
  const keys = readNames(line, keysFlag) ?? [];
  const typed = line.get(valuesFlag);
  // A single key's value may hold a comma.
  const values = typed === undefined ? [] : keys.length === 1 ? [typed] : typed.split(',').map((value) => value.trim());
  if (values.length > keys.length) throw usageError(`--${valuesFlag} has more values than --${keysFlag} has keys.`);
  return {
    partition: values.length > 0 ? Object.fromEntries(values.map((value, index) => [keys[index], value])) : undefined,
    partitionBy: keys.length > values.length ? keys.slice(values.length) : undefined,
  };
}

/** Commas part the entries, except the one in `DECIMAL(10,2)`. */
function parseHiveTypes(list: string): Record<string, string> {
  const entries = list.split(/,(?!\s*\d+\s*\))/).filter((entry) => entry.trim() !== '');
  return Object.fromEntries(
    entries.map((entry) => {
      const sides = entry.split('=').map((side) => percentDecode(side.replaceAll('+', ' ')).trim());
      if (sides.length !== 2) throw usageError('--map-column-hive needs a list such as id=BIGINT,price=DECIMAL(10,2).');
      return [sides[0], sides[1]?.replace(/^(['"])(.*)\1$/, '$2')];
    }),
  );
}
