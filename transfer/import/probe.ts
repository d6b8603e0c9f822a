import type { Connection } from '../../databases/database';
import { statementFor } from '../../databases/statements';
import { openEncoder, shapeOf } from '../../formats/create-encoder';
import { type Column, isSameExpression } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Claim, Probe } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import type { SourceToPlan } from '../../lake/destination';
import { encoderOptions, openTarget } from '../../lake/registry';
import { probeIncrement } from '../incremental/probe-increment';
import { cursorKey, findCursor } from '../incremental/recorded-cursors';
import { addedColumns, orderColumns, recordedColumns, refuseDrift, retypedColumns } from '../incremental/schema-drift';
import { probeSource } from '../source/probe-source';
import { inspectDestination, refuseEarlierDirectory, refuseOthersRows } from './full-refresh';
import { sourceDatabase, withSource } from './source';

/** With no `claim`, as in a preview, an incremental load is judged by a cursor that may yet move. */
export async function probe(access: Access, job: CheckedImportJob, signal: AbortSignal, claim?: Claim): Promise<Probe> {
  const { login } = sourceDatabase(access, job);
  const { ifExists, fullRefresh } = job.destination;
  const destination = await openTarget(access, job, claim, signal);
  const target = job.incremental || ifExists === 'append' || destination.isTable ? destination : undefined;
  const lastCommit = await target?.journal.lastCommit();
  if (target && fullRefresh) {
    await refuseEarlierDirectory(target);
    refuseOthersRows(job, target, await inspectDestination(access, job, target));
  }

  const { source, found, recorded, continues } = await withSource(access, job, signal, async (connection) => {
    const source = await probeSource(connection, job.source);
    const request = target && { access, login, job, target, lastCommit };
    if (request && job.incremental) return { source, ...(await probeIncrement(connection, source, request)) };
    const recorded = target ? await recordedColumns(target, lastCommit, false) : [];
    return { source, continues: false, ...(await followColumns(connection, job, source, recorded)) };
  });
  const { columns } = found;
  const refreshed = fullRefresh && findCursor(lastCommit?.cursors, cursorKey(job, login));
  const shape = await destination.plan({
    ...sourceToPlan(access, job, { ...source, columns }, signal),
    claim,
    lastCommit,
    cursors: refreshed ? [refreshed] : (continues && lastCommit?.cursors) || [],
    added: addedColumns(columns, recorded),
    retyped: retypedColumns(columns, recorded),
  });
  // A format that cannot hold these columns says so now, before any row is read.
  const options = encoderOptions(job, columns, shape);
  await openEncoder(options);
  if (job.validate) shapeOf(options);
  await destination.prepare?.(!claim);
  return { ...found, shape };
}

/** Keeps each field of appended files where it was. Parquet and Avro name theirs, so a query's order can stand. */
async function followColumns(
  connection: Connection,
  job: CheckedImportJob,
  whole: Probe,
  before: Column[],
): Promise<{ found: Probe; recorded: Column[] }> {
  const { source, format } = job;
  const recorded = before.map((column, index) => {
    const name = whole.columns[index]?.name ?? '';
    return format.type === 'text' && isSameExpression(column.name, name, source.query) ? { ...column, name } : column;
  });
  refuseDrift(job, whole.columns, recorded);
  const order = orderColumns(whole.columns, recorded);
  const columns = order.map(({ name }) => name);
  if (order.every((column, index) => column === whole.columns[index])) return { found: whole, recorded };
  if (source.query === undefined) return { found: await probeSource(connection, { ...source, columns }), recorded };
  if (format.type !== 'text') return { found: whole, recorded };
  const message = `\`source.query\` gives its columns in another order than the files already loaded have. Select them as ${columns.join(', ')}.`;
  throw new DecantError('Refused', message, 'source.query');
}

export function sourceToPlan(access: Access, job: CheckedImportJob, whole: Probe, signal: AbortSignal): SourceToPlan {
  const sql = statementFor(whole.statement);
  return { job, sql, columns: whole.columns, withSource: (work) => withSource(access, job, signal, work) };
}
