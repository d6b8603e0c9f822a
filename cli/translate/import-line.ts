import { type ImportJob, parseImportJob } from '../../job/import-job';
import type { HBaseConfig, HiveConfig } from '../../workers/config/config';
import type { ToolName } from '../flags/tools';
import type { CommandLine } from '../parser/command-line';
import { readFileSettings, refuseOutputProperties } from '../parser/hadoop-arguments';
import { usageError } from '../usage-error';
import { readBackOff } from './back-off';
import { parseColumnTypes } from './column-types';
import { foldColumn, readColumns, readName, readTableName } from './connector';
import { usesMysqldump } from './direct';
import { readFormat } from './file-format';
import { readHBaseDestination, readHBaseLogin } from './hbase';
import { namesHiveTable, readHiveDestination } from './hive-destination';
import { readHiveLogin } from './hive-login';
import { readIncremental } from './incremental';
import { readRunDate } from './run-date';
import {
  type LineContext,
  mappersPerConnection,
  minimal,
  parseTransferLine,
  readLimits,
  type TransferLine,
} from './transfer-line';
import { readValidate } from './validation';

export interface ImportLine extends TransferLine<ImportJob> {
  /** The HiveServer2 of a job that names a table. */
  hive?: HiveConfig;
  hbase?: HBaseConfig;
}

export function parseImportLine(args: string[]): ImportLine | 'help' {
  return parseWithHive('import', args, readImport);
}

export function parseCreateHiveTableLine(args: string[]): ImportLine | 'help' {
  return parseWithHive('create-hive-table', args, (line, { database, resolveDir }) => {
    const { schema, name: table } = readTableName(line, 'table');
    if (!table) throw usageError('--table is required.');
    const destination = readHiveDestination(line, table, resolveDir);
    return checked({ source: { database, schema, table }, destination, format: readFormat(line, false) });
  });
}

function parseWithHive(tool: ToolName, args: string[], readJob: typeof readImport): ImportLine | 'help' {
  const parsed = parseTransferLine(tool, args, (line, context) => {
    const job = readJob(line, context);
    return {
      job,
      hive: job.destination.hive && readHiveLogin(line)?.config,
      hbase: job.destination.hbase && readHBaseLogin(line),
    };
  });
  return parsed === 'help' ? parsed : { ...parsed, ...parsed.job };
}

function readImport(line: CommandLine, { database, properties, resolveDir }: LineContext): ImportJob {
  refuseOutputProperties(line, properties);
  const intoHBase = readHBaseDestination(line, properties);
  line.refuseTogether('full-refresh', 'hbase-table');
  const intoHive = namesHiveTable(line);
  const direct = usesMysqldump(line);
  const source = readSource(line, database, direct);
  return checked({
    source,
    destination: intoHBase ?? {
      ...(intoHive
        ? readHiveDestination(line, source.table, resolveDir, readScratchDir(line, resolveDir))
        : { dir: resolveDir(readDir(line)), ifExists: readIfExists(line) }),
      ...readFileSettings(properties),
      fullRefresh: line.has('full-refresh') || undefined,
    },
    format: intoHBase ? undefined : readFormat(line, direct),
    columnTypes: readColumnTypes(line, direct),
    split: readSplit(line),
    incremental: readIncremental(line),
    validate: readValidate(line),
    ...readRunDate(line),
    ...readLimits(line),
    backOff: readBackOff(line, database),
  });
}

function checked(read: ImportJob): ImportJob {
  const job = minimal(read);
  parseImportJob(job);
  return job;
}

/** Sqoop stages a Hive import in the target directory. Decant needs none, and only deletes one if the line says to. */
function readScratchDir(line: CommandLine, resolveDir: LineContext['resolveDir']): string | undefined {
  const isNamed = line.has('target-dir') || (line.has('warehouse-dir') && line.has('table'));
  return isNamed && readIfExists(line) === 'replace' ? resolveDir(readDir(line)) : undefined;
}

function readSource(line: CommandLine, database: string, direct: boolean): ImportJob['source'] {
  line.refuseTogether('table', 'query');
  const { schema, name: table } = readTableName(line, 'table');
  const query = line.get('query');
  if (table === undefined && query === undefined) throw usageError('--table or --query is required.');
  if (query !== undefined && line.has('where')) {
    line.warnings.push('--where is ignored beside --query, as in Sqoop. Put the condition in the query.');
  }
  return {
    database,
    schema,
    table,
    columns: readColumns(line, 'columns'),
    where: query === undefined ? unlessBlank(line.get('where')) : undefined,
    query,
    timeZone: line.get('time-zone') ?? (direct ? '+00:00' : undefined),
    isolation: line.has('relaxed-isolation') ? 'read-uncommitted' : undefined,
    consistent: line.has('consistent') || undefined,
    ...(line.has('allow-row-security') && { allowRowSecurity: true }),
  };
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
    throw usageError(`--${target === '' ? 'target' : 'warehouse'}-dir is empty. Name a directory.`);
  }
  if (target !== undefined) return target;
  if (table === undefined) throw usageError('--query needs --target-dir, since no table gives the directory a name.');
  if (/^\.\.?$|\//.test(table)) throw usageError("This table's name cannot be a directory's. Give --target-dir.");
  return parent.endsWith('/') ? parent + table : `${parent}/${table}`;
}

function readIfExists(line: CommandLine): ImportJob['destination']['ifExists'] {
  line.refuseTogether('append', 'delete-target-dir');
  if (line.has('append')) return 'append';
  return line.has('delete-target-dir') ? 'replace' : undefined;
}

function readColumnTypes(line: CommandLine, direct: boolean): ImportJob['columnTypes'] {
  const list = line.get('map-column-java');
  if (list === undefined) return undefined;
  if (!direct) return parseColumnTypes(list);
  line.warnings.push('--map-column-java is ignored beside --direct, as in Sqoop.');
  return undefined;
}

function readSplit(line: CommandLine): ImportJob['split'] {
  const by = unlessBlank(line.get('split-by'));
  const boundaryQuery = unlessBlank(line.get('boundary-query'));
  if (boundaryQuery && line.has('query') && !by) {
    throw usageError('--boundary-query with --query needs --split-by, to say which column it bounds.');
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
