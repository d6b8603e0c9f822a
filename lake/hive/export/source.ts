// Hive copies the rows into a Parquet table in the source's database, and the export reads that table's files. Hive
// makes and deletes them, so the worker needs only to read there.
import { createHash, randomBytes } from 'node:crypto';
import { matchFields } from '../../../formats/typed/names';
import { DecantError, unless } from '../../../job/errors';
import type { CheckedExportJob } from '../../../job/export-job';
import type { ExportRun, TargetColumn } from '../../../job/export-steps';
import { type ProbedTarget, type TargetProbe, targetName } from '../../../job/export-target';
import type { HiveSource } from '../../../job/hive';
import type { IsAlive } from '../../../job/owner';
import { listVisible } from '../../../stores/store';
import type { Access, Place } from '../../access';
import { NULL_PARTITION } from '../../partition-names';
import { type ExportSource, namedFields } from '../../source';
import { createTable } from '../client/ddl';
import type { TableDefinition } from '../client/description';
import { type HiveSession, withHive } from '../client/session';
import { propertyList, quoteName, quoteTable, quoteText } from '../client/sql';
import { databaseLocation, describeTable, listHiveTables, needsManagedTables } from '../client/table';
import { HIVE } from '../client/url';
import { columnNames, displayName, type HiveColumn, type HiveTableName } from '../table-plan';

const SOURCE_FIELD = 'source.hive.table';
const OWNER = 'decant.owner';
const PROPERTIES = {
  'parquet.compression': 'SNAPPY',
  // A file can be shared among connections only between row groups.
  'parquet.block.size': String(16 * 2 ** 20),
};
const FILL_SETTINGS = {
  // A view's count(*) could otherwise come from stale statistics.
  'hive.compute.query.using.stats': 'false',
  // Each of these would cost another job.
  'hive.stats.autogather': 'false',
  'hive.stats.column.autogather': 'false',
  'hive.merge.mapfiles': 'false',
};

/** `files` reads the scratch table's folder. */
export function hiveSource(files: ExportSource): ExportSource {
  return {
    ...files,
    service: HIVE,
    snapshots: { select: selectRows, take: fillScratch, release: dropScratchTables },
    plan: (access, input, target, signal) =>
      files.plan(access, { ...input, label: `Hive's ${input.job.source.hive?.table}` }, target, signal),
  };
}

async function selectRows(
  access: Access,
  job: CheckedExportJob,
  probe: TargetProbe['probe'],
  signal: AbortSignal,
): Promise<ProbedTarget & { selection: HiveSelection }> {
  const source = job.source.hive as HiveSource;
  const login = access.login(HIVE, SOURCE_FIELD);
  const name = { database: (source.database ?? login.database).toLowerCase(), table: source.table.toLowerCase() };
  const table = await withHive(login, signal, async (session) => {
    await placeScratch(access, await databaseLocation(session, name.database));
    const found = await describeTable(session, name);
    if (!found) {
      const message = `Hive has no table or view ${displayName(name)}. Check \`${SOURCE_FIELD}\`.`;
      throw new DecantError('NotFound', message, SOURCE_FIELD);
    }
    return found;
  });
  const conditions = selectPartitions(name, table, source);

  const all = [...table.columns, ...table.partitionKeys];
  const { target, warnings } = await probe(namedFields(columnNames(all), 'hive'));
  const matched = matchFields(columnNames(target.columns), all);
  const columns = target.columns.map((into, index) => selectColumn(name, table, matched[index] as HiveColumn, into));
  return { target, warnings, selection: { name, columns, conditions } };
}

const COMPLEX = /^(array|map|struct|uniontype)</;
/** Hive's Parquet writer keeps these exactly. It shifts old dates and times, which therefore travel as their text. */
const KEPT = /^(boolean|(tiny|small|big)?int|float|double|decimal\(.*|binary)$/;
const TEXTUAL = /^(string|varchar|char)\b/;

/** How a column of the table reaches the scratch table with its values unchanged. */
function selectColumn(name: HiveTableName, table: TableDefinition, column: HiveColumn, into: TargetColumn): Selected {
  const { type } = column;
  if (COMPLEX.test(type)) {
    const message =
      `Column ${column.name} of ${displayName(name)} has the type ${type}, which an export cannot carry. Export a ` +
      'view that turns it into text, or leave it out of `destination.columns`.';
    throw new DecantError('InvalidJob', message, 'destination.columns');
  }
  const own = quoteName(column.name);
  const carry = (value: string, carrier: string): Selected => ({ name: column.name, type: carrier, value });
  if (type === 'boolean' && into.kind === 'text') return carry(`lower(CAST(${own} AS string))`, 'string');
  if (KEPT.test(type)) return carry(own, type);

  const text = `CAST(${own} AS string)`;
  const value = table.partitionKeys.includes(column) ? `IF(${isNull(column)}, NULL, ${text})` : text;
  // As a string, bytes that are not UTF-8 would be replaced without a word.
  return carry(`CAST(${value} AS binary)`, 'binary');
}

/** A view has no keys as a rule, and Hive passes a condition on its columns down to those of its tables. */
function selectPartitions(name: HiveTableName, table: TableDefinition, { partition }: HiveSource): string[] {
  const keys = [...table.partitionKeys, ...(table.tableType.endsWith('VIEW') ? table.columns : [])];
  return Object.entries(partition).map(([asked, value]) => {
    const key = keys.find((each) => each.name === asked.toLowerCase());
    if (key) return value === NULL_PARTITION ? isNull(key) : `${quoteName(key.name)} = ${quoteText(value)}`;
    const known = columnNames(keys).join(', ') || 'none';
    const message = `${displayName(name)} has no partition key ${asked}. Its keys are: ${known}. Check \`source.hive.partition\`.`;
    throw new DecantError('InvalidJob', message, 'source.hive.partition');
  });
}

/** A key of text reads as the name of the NULL partition, and not as NULL. */
function isNull({ name, type }: HiveColumn): string {
  const key = quoteName(name);
  return TEXTUAL.test(type) ? `(${key} IS NULL OR ${key} = ${quoteText(NULL_PARTITION)})` : `${key} IS NULL`;
}

/** A column with its type in the scratch table, and the expression that fills it. */
type Selected = HiveColumn & { value: string };

/** The query whose rows are exported. Histories store it: add only optional fields. */
interface HiveSelection {
  name: HiveTableName;
  columns: Selected[];
  conditions: string[];
}

/** Each attempt fills a table of its own, so that a stale one cannot touch the files that are being read. */
function fillScratch(
  access: Access,
  run: ExportRun,
  { name, columns, conditions }: HiveSelection,
  isAlive: IsAlive,
  signal: AbortSignal,
): Promise<{ dir: string; warnings: string[] }> {
  const scratch = { ...name, table: `${runPrefix(access, run)}${randomBytes(4).toString('hex')}` };
  const properties = propertyList({ ...PROPERTIES, [OWNER]: JSON.stringify(run.owner) });
  const values = columns.map(({ value }) => value).join(', ');
  const where = conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';

  return withHive(access.login(HIVE, SOURCE_FIELD), signal, async (session) => {
    const warnings = await sweep(session, name.database, targetPrefix(access, run), isAlive);
    const isManaged = await needsManagedTables(session);
    const table = { columns, keys: [], format: 'STORED AS PARQUET', properties, ownsFiles: true, isManaged };
    await session.run(createTable(scratch, table));
    const dir = (await describeTable(session, scratch))?.sd.location;
    if (!dir) throw new DecantError('Unavailable', `The scratch table ${displayName(scratch)} was dropped.`);
    const { store, location } = await placeScratch(access, dir);
    const fill = `INSERT OVERWRITE TABLE ${quoteTable(scratch)} SELECT ${values} FROM ${quoteTable(name)}${where}`;
    await session.run(fill, FILL_SETTINGS);

    if (where && (await session.run(`SELECT 1 FROM ${quoteTable(scratch)} LIMIT 1`)).length === 0) {
      warnings.push(`${displayName(name)} has no rows in that partition. Check \`source.hive.partition\`.`);
    }
    // Tez gives each branch of a UNION ALL a folder.
    const isNested = (await listVisible(store, location.path)).some(({ isDirectory }) => isDirectory);
    return { dir: isNested ? `${dir}/*` : dir, warnings };
  });
}

/** Those of all the run's attempts. */
function dropScratchTables(
  access: Access,
  run: ExportRun,
  { name }: HiveSelection,
  signal: AbortSignal,
): Promise<void> {
  return withHive(access.login(HIVE, SOURCE_FIELD), signal, async (session) => {
    for (const table of await listHiveTables(session, name.database, runPrefix(access, run)))
      await drop(session, table);
  });
}

async function placeScratch(access: Access, dir: string): Promise<Place> {
  return access.place(dir, SOURCE_FIELD).catch((error: unknown) => {
    if (!(error instanceof DecantError && error.code === 'NotAllowed')) throw error;
    const message = `${error.message} Its rows are read from a scratch table in ${dir}.`;
    throw new DecantError(error.code, message, error.field);
  });
}

/** Drops what dead runs left. One that another account made may be out of reach, which earns only a warning. */
async function sweep(session: HiveSession, database: string, prefix: string, isAlive: IsAlive): Promise<string[]> {
  const warnings: string[] = [];
  for (const table of await listHiveTables(session, database, prefix)) {
    try {
      const owner = (await describeTable(session, table))?.parameters[OWNER];
      if (owner && !(await isAlive(JSON.parse(owner)))) await drop(session, table);
    } catch (error) {
      if (!(error instanceof DecantError) || error.retryable) throw error;
      warnings.push(`An earlier run left the scratch table ${displayName(table)}. Drop it. ${error.message}`);
    }
  }
  return warnings;
}

async function drop(session: HiveSession, table: HiveTableName): Promise<void> {
  const name = quoteTable(table);
  // Apache Hive 3 would leave the rows of an external table behind.
  if (session.majorVersion < 4 && !(await needsManagedTables(session))) {
    const empty = `INSERT OVERWRITE TABLE ${name} SELECT * FROM ${name} LIMIT 0`;
    await unless('NotFound', session.run(empty, FILL_SETTINGS));
  }
  await session.run(`DROP TABLE IF EXISTS ${name} PURGE`);
}

/** A run judges only the leftovers of exports to its own target, since others may belong to another Temporal. */
function targetPrefix(access: Access, { job }: ExportRun): string {
  const { host, port, database } = access.database(job.destination.database, 'destination.database').login;
  return `decant_export_${digest([host, port, database, targetName(job.destination)])}_`;
}

function runPrefix(access: Access, run: ExportRun): string {
  return `${targetPrefix(access, run)}${digest([run.owner.workflowId, run.owner.runId])}_`;
}

function digest(parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 10);
}
