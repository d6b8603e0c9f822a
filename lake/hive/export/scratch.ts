// Hive copies the rows into a Parquet table in the source's database, and the export reads that table's files. Hive
// makes and deletes them, so the worker needs only to read there.

import { createHash, randomBytes } from 'node:crypto';
import { DecantError, unless } from '../../../job/errors';
import type { ExportRun } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import type { IsAlive } from '../../../job/owner';
import { listVisible } from '../../../stores/store';
import type { Access, Place } from '../../access';
import { createTable } from '../client/ddl';
import { type HiveSession, withHive } from '../client/session';
import { propertyList, quoteTable } from '../client/sql';
import { describeTable, listHiveTables, needsManagedTables } from '../client/table';
import { HIVE } from '../client/url';
import { displayName, type HiveColumn, type HiveTableName } from '../table-plan';

export const SOURCE_FIELD = 'source.hive.table';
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

/** The query whose rows are exported. Histories store it: add only optional fields. */
export interface HiveSelection {
  name: HiveTableName;
  /** Each has its type in the scratch table, and the expression that fills it. */
  columns: (HiveColumn & { value: string })[];
  conditions: string[];
}

/** Each attempt fills a table of its own, so that a stale one cannot touch the files that are being read. */
export function fillScratch(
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
    await session.run(
      `INSERT OVERWRITE TABLE ${quoteTable(scratch)} SELECT ${values} FROM ${quoteTable(name)}${where}`,
      FILL_SETTINGS,
    );

    if (where && (await session.run(`SELECT 1 FROM ${quoteTable(scratch)} LIMIT 1`)).length === 0) {
      warnings.push(`${displayName(name)} has no rows in that partition. Check \`source.hive.partition\`.`);
    }
    // Tez gives each branch of a UNION ALL a folder.
    const isNested = (await listVisible(store, location.path)).some(({ isDirectory }) => isDirectory);
    return { dir: isNested ? `${dir}/*` : dir, warnings };
  });
}

/** Those of all the run's attempts. */
export function dropScratchTables(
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

export async function placeScratch(access: Access, dir: string): Promise<Place> {
  return access.place(dir, SOURCE_FIELD).catch((error: unknown) => {
    if (!(error instanceof DecantError && error.code === 'NotAllowed')) throw error;
    throw new DecantError(
      error.code,
      `${error.message} Its rows are read from a scratch table in ${dir}.`,
      error.field,
    );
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
    await unless(
      'NotFound',
      session.run(`INSERT OVERWRITE TABLE ${name} SELECT * FROM ${name} LIMIT 0`, FILL_SETTINGS),
    );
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
