// One pass over a database's log, into a spool for each table.
import type { ChangeLog, MirroredTable, TableRead, TableToRead } from '../../databases/change-log';
import type { Connection } from '../../databases/database';
import { planCasts } from '../../formats/rules/cast-plan';
import { type Column, columnNamed } from '../../job/columns';
import type { LogPosition } from '../../job/cursor';
import { DecantError, messageOf } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { HeldLog } from '../../job/mirror';
import type { Access } from '../../lake/access';
import { describeColumn } from '../incremental/schema-drift';
import { maskChanges } from '../personal-data';
import type { SharedProgress } from '../shared-progress';
import { probeSource, type ReadingJob, withSource } from '../source';
import { stepContext } from '../step-context';
import { ChangeSpool } from './change-spool';

/** For the unwritten changes of all tables together. */
const HELD_BYTES = 32 * 2 ** 20;

export interface TableToSpool {
  job: CheckedImportJob;
  from: LogPosition;
  /** A local path. No file is made for a table that has no change. */
  spool: string;
}

export function openLog(connection: Connection, consumer: string): ChangeLog {
  if (connection.openLog) return connection.openLog(consumer);
  const message =
    "`incremental.mode: log` needs Decant's own driver for MySQL, MariaDB or PostgreSQL. For this database, use " +
    '`incremental.mode: lastmodified` with `incremental.mergeKey` and `incremental.deleteMissing`.';
  throw new DecantError('Refused', message, 'incremental.mode');
}

/** Refuses a table that cannot be mirrored. `key` has the places of the primary key among `columns`. */
export async function checkTable(
  log: ChangeLog,
  { source, incremental }: CheckedImportJob,
  columns: Column[],
): Promise<MirroredTable & { key: number[] }> {
  const softDelete = incremental?.softDelete;
  if (softDelete !== undefined && columnNamed(columns, softDelete)) {
    const message = `\`incremental.softDelete\` adds a column, and the table already has ${softDelete}. Choose another name.`;
    throw new DecantError('InvalidJob', message, 'incremental.softDelete');
  }
  const table = { table: source.table as string, columns, keepsDeleted: softDelete !== undefined };
  const key = (await log.check(table)).map((name) => {
    const column = columnNamed(columns, name);
    if (column) return columns.indexOf(column);
    const remedy = source.excludeColumns
      ? `Take ${name} out of \`source.excludeColumns\`, and mask it`
      : `Add ${name} to \`source.columns\``;
    const message = `A mirror matches rows by their primary key. ${remedy}.`;
    throw new DecantError('InvalidJob', message, 'source.columns');
  });
  return { ...table, key };
}

/** The connection may be of no further use afterwards. */
export async function readLog(
  connection: Connection,
  consumer: string,
  tables: TableToSpool[],
  progress: SharedProgress,
  signal: AbortSignal,
): Promise<(TableRead & { changes: number })[]> {
  const log = openLog(connection, consumer);
  const heldBytes = Math.min(2 ** 20, HELD_BYTES / tables.length);
  const opened: (TableToRead & { spool: ChangeSpool })[] = [];
  for (const { job, from, spool: path } of tables) {
    const probe = await probeSource(connection, job.source);
    const { columns } = probe;
    const { key, ...table } = await checkTable(log, job, columns);
    const takesAsPrinted = planCasts(columns, castsOf(job, columns)).casts.map((cast) => cast === 'text');
    const layout = { columns: columns.map(describeColumn), key, takesAsPrinted };
    const spool = new ChangeSpool(path, layout, heldBytes);
    opened.push({ ...table, from, spool, sink: await maskChanges(connection, probe, spool) });
  }

  const outcomes = await log.read(opened, () => {
    progress.copied = { rows: opened.reduce((sum, { sink }) => sum + sink.count, 0), bytes: 0 };
    return progress.pace(signal);
  });
  return opened.map(({ spool }, index) => {
    spool.close();
    return { ...(outcomes[index] as TableRead), changes: spool.count };
  });
}

/** The rows are published by now, so a failure is only reported. The next run releases the log instead. */
export async function releaseLog(
  access: Access,
  job: ReadingJob,
  consumer: string,
  positions: LogPosition[],
  tables: string[],
  signal: AbortSignal,
): Promise<HeldLog | undefined> {
  try {
    return await withSource(access, job, signal, async (each) => openLog(each, consumer).release?.(positions, tables));
  } catch (error) {
    await stepContext().notify(`The server may keep its log until the next run. ${messageOf(error)}`);
    return undefined;
  }
}

/** Those of the job's casts that name one of these columns. */
export function castsOf({ columnTypes }: CheckedImportJob, columns: Column[]): CheckedImportJob['columnTypes'] {
  return Object.fromEntries(Object.entries(columnTypes).filter(([name]) => columnNamed(columns, name)));
}
