import { unescape as percentDecode } from 'node:querystring';
import { type ImportAllJob, parseImportAllJob } from '../../job/import-all-job';
import { type Cast, type ImportJob, parseImportJob } from '../../job/import-job';
import { parseVerifyJob } from '../../job/steps-job';
import { parseDuration } from '../parser/arguments';
import { CommandLine } from '../parser/command-line';
import { readFileSettings, refuseOutputProperties } from '../parser/hadoop-arguments';
import { flagError, usageError } from '../usage-error';
import { readBridgedSource } from './bridge';
import {
  type Direct,
  foldColumn,
  readColumnNames,
  readDirectImport,
  readName,
  readNames,
  readTableName,
} from './connector';
import { readFormat } from './file-format';
import { readIcebergDestination, refuseBesideIceberg } from './iceberg';
import { givenFlags, toArguments, without } from './job-flags';
import { namesHiveTable, readHBaseDestination, readHiveDestination } from './lake-tables';
import { mappersPerConnection, readBadRows, readSharedFields } from './shared-flags';
import { checked, type LineContext, parseTransferLine, type TransferLine } from './transfer-line';

export type ImportLine = TransferLine<ImportJob>;
export type ImportAllLine = TransferLine<ImportAllJob>;

export function parseImportLine(args: string[]): ImportLine {
  return parseTransferLine('import', args, readImport);
}

export function parseVerifyLine(args: string[]): ImportLine {
  const line = parseTransferLine('import', args, (typed, context) =>
    checked(readImport(typed, context), parseVerifyJob),
  );
  if (line.job.incremental) line.warnings.push('All of the source is compared, whatever --last-value says.');
  return line;
}

export function parseCreateHiveTableLine(args: string[]): ImportLine {
  return parseTransferLine('create-hive-table', args, (line, { database, resolveDir }) => {
    line.required('table');
    const { schema, name: table } = readTableName(line, 'table');
    const destination = readHiveDestination(line, table, resolveDir);
    return checked({ source: { database, schema, table }, destination, format: readFormat(line) }, parseImportJob);
  });
}

/** Reads the line as the import of one table, so that a flag means the same in both tools, and takes the table out. */
export function parseImportAllLine(args: string[]): ImportAllLine {
  return parseTransferLine('import-all-tables', args, (line, context) => {
    if (line.has('hive-import') && line.has('delete-target-dir')) {
      throw flagError(
        '--delete-target-dir',
        'replaces no Hive table. Give --hive-overwrite, or leave it out to add rows.',
      );
    }
    const parent = line.get('warehouse-dir') ?? '.';
    if (parent === '') throw flagError('--warehouse-dir', 'is empty. Name a directory.');

    if ((line.get('incremental') ?? 'log') !== 'log')
      throw flagError('--incremental', 'must be log for all tables. With another mode, import each table by itself.');

    refuseBesideIceberg(line, 'iceberg-namespace');
    line.refuseWithout('iceberg-overwrite', 'iceberg-namespace');
    line.refuseWithout('iceberg-partition-by', 'iceberg-namespace');
    const namespace = line.get('iceberg-namespace')?.trim();

    const flags = without(givenFlags(line), ['tables', 'exclude-tables', 'warehouse-dir', 'iceberg-namespace']);
    if (namespace !== undefined) flags['iceberg-table'] = ['namespace.table'];
    // Sqoop only stages a Hive import there, and Decant has no need to. A catalog has a place of its own for tables.
    const hasDir = namespace === undefined ? !line.has('hive-import') : line.has('warehouse-dir');
    const dir = hasDir && { 'target-dir': [parent] };
    const ofOne = new CommandLine('import', toArguments({ ...flags, ...dir, table: ['table'] }, 'import', line.extra));
    const one = readImport(ofOne, context);
    if (one.source.consistent && !line.isOn('consistent'))
      throw usageError('The property oraoop.import.consistent.read applies to one table. Import each by itself.');
    line.warnings.push(...ofOne.warnings);
    Object.assign(line.ignored, ofOne.ignored);

    const tables = readNames(line, 'tables');
    if (tables?.length === 0)
      throw flagError('--tables', 'is empty. Name a table, or leave the flag out to import all.');
    const source = { ...one.source, table: undefined, tables, exclude: readNames(line, 'exclude-tables') };
    const { hive, iceberg } = one.destination;
    const destination = {
      ...one.destination,
      hive: hive && { ...hive, table: undefined },
      iceberg: iceberg && { ...iceberg, table: undefined, namespace },
    };
    return checked({ ...one, source, destination } as ImportAllJob, parseImportAllJob);
  });
}

function readImport(line: CommandLine, { database, properties, resolveDir }: LineContext): ImportJob {
  refuseOutputProperties(line, properties);
  const intoIceberg = readIcebergDestination(line, resolveDir);
  const intoHBase = readHBaseDestination(line, properties);
  line.refuseTogether('full-refresh', 'hbase-table');
  const intoHive = namesHiveTable(line);
  const direct = readDirectImport(line);
  const source = readSource(line, database, direct, readBridgedSource(line, properties));
  const job: ImportJob = {
    source,
    destination: intoHBase ?? {
      ...(intoIceberg ??
        (intoHive
          ? readHiveDestination(line, source.table, resolveDir, readScratchDir(line, resolveDir))
          : { dir: resolveDir(readDir(line)), ifExists: readIfExists(line) })),
      ...readFileSettings(properties),
      fullRefresh: line.isOn('full-refresh'),
    },
    format: intoHBase ? undefined : readFormat(line, direct),
    columnTypes: readColumnTypes(line, direct),
    split: readSplit(line),
    incremental: readIncremental(line),
    ...readSharedFields(line, database),
    badRows: readBadRows(line, resolveDir),
  };
  return checked(job, parseImportJob);
}

/** Sqoop stages a Hive import in the target directory. Decant needs none, and only deletes one if the line says to. */
function readScratchDir(line: CommandLine, resolveDir: LineContext['resolveDir']): string | undefined {
  const isNamed = line.has('target-dir') || (line.has('warehouse-dir') && line.has('table'));
  return isNamed && readIfExists(line) === 'replace' ? resolveDir(readDir(line)) : undefined;
}

function readSource(
  line: CommandLine,
  database: string,
  direct: Direct,
  bridged: Partial<ImportJob['source']>,
): ImportJob['source'] {
  line.refuseTogether('table', 'query');
  const { schema, name: table } = readTableName(line, 'table');
  const query = line.get('query');
  if (table === undefined && query === undefined) throw usageError('--table or --query is required.');
  if (query !== undefined)
    line.ignore(['where'], 'is ignored beside --query, as in Sqoop. Put the condition in the query.');
  return {
    database,
    schema,
    table,
    columns: readColumnNames(line, 'columns'),
    excludeColumns: readNames(line, 'exclude-columns'),
    mask: readMask(line),
    where: query === undefined ? unlessBlank(line.get('where')) : undefined,
    query,
    ...bridged,
    timeZone: bridged.timeZone ?? direct?.timeZone,
    isolation: line.has('relaxed-isolation') ? 'read-uncommitted' : undefined,
    consistent: line.isOn('consistent') ?? bridged.consistent,
    allowRowSecurity: line.isOn('allow-row-security'),
  };
}

function readMask(line: CommandLine): ImportJob['source']['mask'] {
  line.refuseWithout('mask-key-file', 'mask');
  const entries = readNames(line, 'mask')?.map((entry) => /^(.+?)\s*=\s*hmac$/i.exec(entry)?.[1]);
  if (entries?.length === 0 || entries?.includes(undefined)) {
    throw flagError('--mask', 'needs a list such as email=hmac,phone=hmac.');
  }
  return entries && Object.fromEntries(entries.map((column) => [column, 'hmac']));
}

function unlessBlank(text: string | undefined): string | undefined {
  return text?.trim() ? text : undefined;
}

/** As in Sqoop, a directory has the table's name as it was typed, with any schema. */
function readDir(line: CommandLine): string {
  const table = readName(line, 'table');
  line.refuseTogether('target-dir', 'warehouse-dir');
  const target = line.get('target-dir');
  const parent = line.get('warehouse-dir') ?? '.';
  if (target === '' || parent === '') {
    throw flagError(`--${target === '' ? 'target' : 'warehouse'}-dir`, `is empty. Name a directory.`);
  }
  if (target !== undefined) return target;
  if (table === undefined) throw flagError('--query', 'needs --target-dir, since no table gives the directory a name.');
  if (/^\.\.?$|\//.test(table)) throw usageError("This table's name cannot be a directory's. Give --target-dir.");
  return parent.endsWith('/') ? parent + table : `${parent}/${table}`;
}

function readIfExists(line: CommandLine): ImportJob['destination']['ifExists'] {
  line.refuseTogether('append', 'delete-target-dir');
  if (line.has('append')) return 'append';
  return line.has('delete-target-dir') ? 'replace' : undefined;
}

function readSplit(line: CommandLine): ImportJob['split'] {
  const by = unlessBlank(line.get('split-by'));
  const boundaryQuery = unlessBlank(line.get('boundary-query'));
  if (boundaryQuery && line.has('query') && !by) {
    throw flagError('--boundary-query', 'with --query needs --split-by, to say which column it bounds.');
  }
  const limit = line.integer('split-limit') ?? 0;
  const [files, mappers] = [line.integer('split-per-map'), mappersPerConnection(line)];
  return {
    by: by && foldColumn(line, by),
    boundaryQuery,
    maxKeyRange: limit > 0 ? limit : undefined,
    filesPerConnection: mappers > 1 ? mappers * (files ?? 1) : files,
  };
}

export const JAVA_TYPES = new Map<string, Cast>([
  ['String', 'text'],
  ['Integer', 'int32'],
  ['Long', 'int64'],
  ['Float', 'float'],
  ['Double', 'double'],
  ['Boolean', 'boolean'],
  ['java.math.BigDecimal', 'decimal'],
  ['java.sql.Date', 'date'],
  ['java.sql.Time', 'time'],
  ['java.sql.Timestamp', 'datetime'],
]);

function readColumnTypes(line: CommandLine, direct: Direct): ImportJob['columnTypes'] {
  if (direct) line.ignore(['map-column-java'], 'is ignored beside --direct, as in Sqoop.');
  const entries = direct ? undefined : line.get('map-column-java')?.split(',');
  return entries && Object.fromEntries(entries.filter((entry) => entry.trim() !== '').map(parseColumnType));
}

function parseColumnType(entry: string): [string, Cast] {
  const [column, type, ...more] = entry.split('=').map((side) => percentDecode(side.trim().replaceAll('+', ' ')));
  if (!column || !type || more.length > 0) {
    throw flagError('--map-column-java', 'needs a list such as id=Long,price=String.');
  }
  const cast = JAVA_TYPES.get(type);
  if (cast) return [column, cast];
  throw flagError('--map-column-java', `cannot map ${column} to ${type}. Use ${[...JAVA_TYPES.keys()].join(', ')}.`);
}

function readIncremental(line: CommandLine): ImportJob['incremental'] {
  const mode = line.get('incremental');
  const column = line.get('check-column')?.trim();
  if (mode === undefined) {
    if (column !== undefined) throw flagError('--check-column', 'needs --incremental append or lastmodified.');
    if (line.has('soft-delete')) throw flagError('--soft-delete', 'needs --incremental log.');
    if (line.has('delete-missing'))
      throw flagError('--delete-missing', 'needs --incremental lastmodified and --merge-key.');
    line.ignore(['last-value', 'lookback', 'merge-key'], 'is ignored. It has no effect without --incremental.');
    return undefined;
  }
  if (mode !== 'append' && mode !== 'lastmodified' && mode !== 'log')
    throw flagError('--incremental', 'must be append, lastmodified or log.');
  if (!column && mode !== 'log')
    throw flagError('--incremental', 'needs --check-column, the column whose value marks a row as new.');
  if (!line.has('full-refresh')) {
    line.refuseTogether('incremental', 'delete-target-dir');
    line.refuseTogether('incremental', 'iceberg-overwrite');
  }

  const lookback = line.get('lookback');
  return {
    mode,
    column: column && foldColumn(line, column),
    lastValue: unquoteLastValue(line.get('last-value') ?? ''),
    oneOff: true,
    lookbackSeconds: lookback === undefined ? undefined : parseDuration(lookback, '--lookback'),
    mergeKey: readMergeKey(line, mode),
    deleteMissing: line.isOn('delete-missing'),
    softDelete: line.get('soft-delete')?.trim(),
  };
}

/** Sqoop pastes the value into SQL, so people quote it. It prints `null` when there is none. */
export function unquoteLastValue(typed: string): string | undefined {
  const value = typed.replace(/^[\s']+|[\s']+$/g, '');
  return value === '' || value.toLowerCase() === 'null' ? undefined : value;
}

function readMergeKey(line: CommandLine, mode: string): string[] | undefined {
  const list = line.get('merge-key');
  if (list === undefined) return undefined;
  if (mode === 'log' || (mode === 'lastmodified' && !line.has('append', 'hbase-table')))
    return list.split(',').map((column) => column.trim());
  const beside = line.has('hbase-table')
    ? '--hbase-table, where each row replaces the one with its row key'
    : `${mode === 'append' ? '--incremental append' : '--append'}, as in Sqoop. Rows are added, and none is replaced`;
  line.ignore(['merge-key'], `is ignored beside ${beside}.`);
  return undefined;
}
