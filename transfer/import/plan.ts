// The steps of an import before any row is copied: checking the job, probing its source and planning its splits.

import type { Connection } from '../../databases/database';
import { findDirtyHint } from '../../databases/reading';
import { statementFor } from '../../databases/shared/statements';
import { openEncoder, shapeOf } from '../../formats/create-encoder';
import { type Column, isSameExpression } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type CheckedImportJob, parseImportJob } from '../../job/import-job';
import type { Boundaries, Claim, ClaimedRun, Page, Probe, Shape } from '../../job/import-steps';
import type { ImportPlan } from '../../job/result';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import type { Destination, PlanRequest, SourceToPlan } from '../../lake/destination';
import { Pages } from '../../lake/pages';
import { destinationOf, encoderOptions, openTarget } from '../../lake/registry';
import { holdsRows } from '../../lake/target';
import { checkPlace } from '../bad-rows/staging';
import { probeIncrement } from '../incremental/probe-increment';
import { cursorKey, findCursor } from '../incremental/recorded-cursors';
import { addedColumns, orderColumns, recordedColumns, refuseDrift, retypedColumns } from '../incremental/schema-drift';
import { findRemasked, keyOf, masksAny, otherMasks } from '../personal-data';
import { probeSource, refuseDuplicates, sourceDatabase, withSource } from '../source';
import { planOneSplit, planSplits, type SplitPlan } from '../splits/plan-splits';
import { inspectDestination, refuseEarlierDirectory, refuseOthersRows, refuseSharedDestination } from './full-refresh';

const SHOWN_SPLITS = 100;

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkImport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedImportJob> {
  const job = expandRunDate(parseImportJob(input), nominalTime);
  const { login } = sourceDatabase(access, job);
  if (masksAny(job.source)) keyOf(login);
  await checkDestination(access, job);
  return job;
}

/** Fails if the worker is not set up for it. */
export async function checkDestination(access: Access, job: { destination: { dir?: string } }): Promise<void> {
  const { service } = destinationOf(job);
  if (service) access.login(service, `destination.${service.section}`);
  if (job.destination.dir !== undefined) await access.place(job.destination.dir, 'destination.dir');
}

/** Probes and plans, and changes nothing. */
export async function previewImport(
  access: Access,
  input: unknown,
  signal: AbortSignal,
  probeJob = probe,
): Promise<ImportPlan> {
  return (await planPreview(access, input, signal, probeJob)).plan;
}

/** A preview, with what it takes to read the splits. */
export async function planPreview(
  access: Access,
  input: unknown,
  signal: AbortSignal,
  probeJob: typeof probe,
): Promise<{ plan: ImportPlan; job: CheckedImportJob; target: Destination; probe: Probe; conditions: string[] }> {
  const job = await checkImport(access, input);
  const target = await openTarget(access, job, undefined, signal);
  await target.check?.();
  const found = await probeJob(access, job, signal);
  const { conditions, needsSnapshot, ...splits } = await planImport(access, job, found, signal);
  const plan = {
    dir: target.url,
    columns: found.columns,
    splitCount: conditions.length,
    splits: conditions.slice(0, SHOWN_SPLITS),
    ...splits,
    ...(await target.preview(found.shape ?? {})),
  };
  return { plan, job, target, probe: found, conditions };
}

export async function createImportTable(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
): Promise<{ table: string; created: boolean }> {
  const { createTable } = destinationOf(job);
  if (!createTable) throw new DecantError('InvalidJob', '`destination` names no table that can be created alone.');
  const whole = await withSource(access, job, signal, (connection) => probeSource(connection, job.source));
  return createTable(access, sourceToPlan(access, job, whole, signal), signal);
}

/** With no `claim`, as in a preview, an incremental load is judged by a cursor that may yet move. */
export async function probe(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
  claim?: Claim,
  { stale }: { stale?: string } = {},
): Promise<Probe> {
  const { login } = sourceDatabase(access, job);
  const { ifExists, fullRefresh } = job.destination;
  const destination = await openTarget(access, job, claim, signal);
  const target = job.incremental || ifExists === 'append' || destination.isTable ? destination : undefined;
  const lastCommit = await target?.journal.lastCommit();
  if (target && fullRefresh) {
    await refuseEarlierDirectory(target);
    refuseOthersRows(job, target, await inspectDestination(access, job, target));
  } else if (target && job.incremental?.deleteMissing) {
    refuseSharedDestination(target, await inspectDestination(access, job, target));
  }

  const { source, found, recorded, continues } = await withSource(access, job, signal, async (connection) => {
    const source = await probeSource(connection, job.source);
    const request = target && { access, login, job, target, lastCommit, stale };
    if (request && job.incremental) return { source, ...(await probeIncrement(connection, source, request)) };
    const recorded = target ? await recordedColumns(target, lastCommit, false) : [];
    return { source, continues: false, ...(await followColumns(connection, job, source, recorded)) };
  });
  const { columns } = found;
  const refreshed = fullRefresh && findCursor(lastCommit?.cursors, cursorKey(job, login));
  const shape = await planShape(destination, {
    ...sourceToPlan(access, job, { ...source, columns }, signal),
    claim,
    lastCommit,
    cursors: refreshed ? [refreshed] : (continues && lastCommit?.cursors) || [],
    added: addedColumns(columns, recorded),
    retyped: retypedColumns(columns, recorded),
  });
  if (lastCommit && !fullRefresh && ifExists !== 'replace' && !destinationOf(job).writesInPlace) {
    const added = shape.addedColumns?.map((name) => name.toLowerCase()) ?? [];
    const remasked = findRemasked(columns, lastCommit).filter((name) => !added.includes(name.toLowerCase()));
    if (remasked.length > 0 && (continues || (await holdsRows(destination))))
      throw otherMasks(job, remasked.join(', '));
  }
  await checkPlace(access, job, destination, shape);
  return { ...found, shape };
}

export async function planShape(destination: Destination, request: PlanRequest): Promise<Shape> {
  const { job, columns, claim } = request;
  const shape = await destination.plan(request);
  // A format that cannot hold these columns says so now, before any row is read.
  const options = encoderOptions(job, columns, shape);
  await openEncoder(options);
  if (job.validate) shapeOf(options);
  await destination.prepare?.(!claim);
  return shape;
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
  if (source.query === undefined) {
    return { found: await probeSource(connection, { ...source, columns, excludeColumns: undefined }), recorded };
  }
  if (format.type !== 'text') return { found: whole, recorded };
  const message = `\`source.query\` gives its columns in another order than the files already loaded have. Select them as ${columns.join(', ')}.`;
  throw new DecantError('Refused', message, 'source.query');
}

export function sourceToPlan(access: Access, job: CheckedImportJob, whole: Probe, signal: AbortSignal): SourceToPlan {
  // Hive, the readers of Parquet and Avro, and a cursor tell no two names apart by their case.
  const keepsCase = job.format.type === 'text' && !job.incremental && !destinationOf(job).service;
  refuseDuplicates(whole.columns, job.source, keepsCase);
  const sql = statementFor(whole.statement);
  return { job, sql, columns: whole.columns, withSource: (work) => withSource(access, job, signal, work) };
}

export async function findBoundaries(
  access: Access,
  { job, claim }: ClaimedRun,
  probe: Probe,
  signal: AbortSignal,
): Promise<Boundaries> {
  const { conditions, needsSnapshot, watched, ...plan } = await planImport(access, job, probe, signal, true);
  const { journal } = await openTarget(access, job, claim);
  const firstPage = await new Pages(journal, claim.number).writePlan(conditions, watched);
  return { ...plan, firstPage: { ...firstPage, needsSnapshot }, splitCount: conditions.length };
}

async function planImport(
  access: Access,
  job: CheckedImportJob,
  probe: Probe,
  signal: AbortSignal,
  willCopy = false,
): Promise<SplitPlan & Pick<Page, 'watched'>> {
  if (probe.mirror?.copies === false) return { conditions: [], estimatedRows: 0, warnings: [] };
  const plan =
    planOneSplit(job, probe) ??
    (await withSource(access, job, signal, async (connection) => {
      const plan = await planSplits(connection, job, probe);
      if (!willCopy || plan.conditions.length < 2 || job.source.consistent || plan.needsSnapshot) return plan;
      return { ...plan, watched: await connection.reading.findTables(statementFor(probe.statement), true) };
    }));
  const warnings = [probe.shape, probe.increment, plan].flatMap((each) => each?.warnings ?? []);
  const hint = findDirtyHint(job.source.tableHints);
  if (hint)
    warnings.push(
      `With ${hint} in \`source.tableHints\`, rows can be missed or repeated while the table is written to.`,
    );
  return { ...plan, warnings };
}
