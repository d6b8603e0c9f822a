// The steps of an export before any row is loaded: checking the job, claiming its target and planning its splits.

import { randomBytes } from 'node:crypto';
import type { LedgerObstacle, TableWriter } from '../../databases/table-writer';
import { createDecoder } from '../../formats/create-decoder';
import { DecantError } from '../../job/errors';
import { type CheckedExportJob, parseExportJob } from '../../job/export-job';
import type { ExportPlan } from '../../job/export-result';
import type { ExportActivities, ExportRun, LoadPlan, TargetTable } from '../../job/export-steps';
import { type ProbedTarget, type TargetProbe, targetName } from '../../job/export-target';
import type { Selection } from '../../job/hive';
import type { Altered } from '../../job/result';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { sourceOf } from '../../lake/registry';
import type { ExportInput, Snapshots, Survey } from '../../lake/source';
import { checkBadRowsDir, nameBadRowsFile, refuseInside } from '../bad-rows/directory';
import { checkHeld, claim, refuseRows, takeStaging } from '../ledger/claim';
import { mayHavePublished } from '../ledger/earlier-runs';
import { Splits } from '../ledger/splits';
import { stepContext, waitForClaim } from '../step-context';
import { checkSize } from './check-size';
import { destinationDatabase, patiently, type Writing, withDestination, withLedger } from './destination';
import { suitsDirectInsert } from './insert-directly';
import type { PieceLoad } from './load-pieces';
import { tryGivenTable } from './load-split';
import { allowPieces } from './piece-reader';
import { targetProbe, withZones } from './probe-target';

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkExport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedExportJob> {
  const job = expandRunDate(parseExportJob(input), nominalTime);
  createDecoder(job.format);
  destinationDatabase(access, job);
  const { service } = sourceOf(job);
  if (service) access.login(service, `source.${service.section}`);
  if (job.source.dir) await access.place(job.source.dir, 'source.dir');
  if (job.badRows?.max) {
    await checkBadRowsDir(access, job.badRows);
    await refuseInside(access, job.badRows, job.source.dir ? [job.source.dir] : []);
  }
  return job;
}

/** Lists and cuts the input, probes the target, and checks that the rows fit in a transaction. It changes nothing. */
export async function survey(
  access: Access,
  run: ExportInput,
  writer: TableWriter,
  signal: AbortSignal,
): Promise<Survey> {
  const found = await sourceOf(run.job).plan(access, run, targetProbe(writer), signal);
  const splits = found.target.method === 'direct' ? [found.splits.flat()] : found.splits;
  const target = await withZones(writer, run.job.badRows?.max ? { ...found.target, setsAside: true } : found.target);
  await checkSize(access, run.job, writer, target, splits.flat(), signal);
  return { ...found, splits, target };
}

/** The three steps for a source that is read from a snapshot. */
export function selectSnapshot(access: Access, run: Writing, signal: AbortSignal): ReturnType<Snapshots['select']> {
  const probe: TargetProbe['probe'] = (fields) =>
    withDestination(access, run, signal, (writer) => targetProbe(writer).probe(fields));
  return snapshotsOf(run.job).select(access, run.job, probe, signal);
}

export function takeSnapshot(
  access: Access,
  run: ExportRun,
  selection: Selection,
  signal: AbortSignal,
): ReturnType<Snapshots['take']> {
  return snapshotsOf(run.job).take(access, run, selection, stepContext().ownerJudge(), signal);
}

export const releaseSnapshot: Snapshots['release'] = (access, run, selection, signal) =>
  snapshotsOf(run.job).release(access, run, selection, signal);

function snapshotsOf(job: CheckedExportJob): Snapshots {
  return sourceOf(job).snapshots as Snapshots;
}

export function findLedgerObstacle(
  access: Access,
  { job }: ExportRun,
  signal: AbortSignal,
): Promise<LedgerObstacle | undefined> {
  return withDestination(access, { job }, signal, async ({ target }) => {
    const obstacle = await target.whyNoLedger();
    // A mistyped name should leave no ledger behind.
    await target.readColumns();
    return obstacle;
  });
}

export async function claimTable(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): ReturnType<ExportActivities['decantClaimTable']> {
  const obstacle = await findLedgerObstacle(access, run, signal);
  if (obstacle && run.job.validate) {
    const message = `\`job.validate\` reads a staging table back, and there can be none, since ${obstacle.reason}. ${obstacle.remedy}, or leave it out.`;
    throw new DecantError('AccessDenied', message, 'validate');
  }
  if (obstacle && run.job.badRows?.max) throw noLedgerForBadRows(obstacle);
  if (obstacle) return { hasLedger: false, owner: run.owner };

  // No connection is kept between tries, since the holder may need its slot to finish.
  await waitForClaim(targetName(run.job.destination), run.owner, signal, (isAlive) =>
    withLedger(access, run, signal, (ledger) => patiently(ledger.writer, signal, () => claim(ledger, isAlive))),
  );
  return { hasLedger: true, owner: run.owner };
}

function noLedgerForBadRows({ reason, remedy }: LedgerObstacle): DecantError {
  const message = `\`badRows.max\` keeps bad rows in a ledger until the commit, and there can be none, since ${reason}. ${remedy}, or leave it out.`;
  return new DecantError('AccessDenied', message, 'badRows.max');
}

/** Makes the staging table, and keeps the splits in the ledger, so that no payload grows with the number of files. */
export function planExport(
  access: Access,
  run: ExportRun,
  signal: AbortSignal,
): Promise<{ plan: LoadPlan; warnings: string[] }> {
  const { stagingTable } = run.job.destination;
  return withLedger(access, run, signal, (ledger) =>
    ledger.attempt('plan', async () => {
      const { writer } = ledger;
      const { target, splits, bytes, warnings } = await survey(access, run, writer, signal);
      await checkHeld(ledger);
      const tables = stagingTable
        ? await writer.staging.adopt(target, stagingTable)
        : { target, staging: await writer.staging.create(target, ledger.newTableName(), bytes) };
      let altered: Altered | undefined;
      if (stagingTable) {
        await takeStaging(ledger, stagingTable);
        const commit: PieceLoad['commit'] = (_, __, write) => writer.session.transaction(write);
        const pieces = await allowPieces(access, splits.flat());
        altered = await tryGivenTable(writer, tables, { format: run.job.format, pieces, commit }, signal);
      }

      const { badRows } = run.job;
      const badRowsFile = badRows?.max
        ? await nameBadRowsFile(access, badRows, target.name, run.owner, Date.now())
        : undefined;
      const triesDirect =
        (await suitsDirectInsert(writer, run.job, target, bytes)) && !(await mayHavePublished(ledger, run));
      const plan = {
        ...tables,
        id: randomBytes(4).toString('hex'),
        splitCount: splits.length,
        bytes,
        altered,
        badRowsFile,
        triesDirect: triesDirect || undefined,
      };
      await new Splits(ledger, plan).write(splits);
      await checkHeld(ledger);
      return { plan, warnings };
    }),
  );
}

/** Probes and plans, and changes nothing. */
export async function previewExport(access: Access, input: unknown, signal: AbortSignal): Promise<ExportPlan> {
  return (await planPreview(access, await checkExport(access, input), signal)).plan;
}

export async function planPreview(
  access: Access,
  job: CheckedExportJob,
  signal: AbortSignal,
): Promise<{ plan: ExportPlan; target: TargetTable; splits?: Survey['splits'] }> {
  const { stagingTable, clearStagingTable } = job.destination;
  // A preview takes no snapshot, and so cannot count its pieces.
  const selected = sourceOf(job).snapshots && (await selectSnapshot(access, { job }, signal));
  return withDestination(access, { job }, signal, async (writer) => {
    const found: ProbedTarget & Partial<Survey> = selected ?? (await survey(access, { job }, writer, signal));
    const { target, splits, files, bytes, warnings } = found;
    const obstacle = job.badRows?.max && (await writer.target.whyNoLedger());
    if (obstacle) throw noLedgerForBadRows(obstacle);
    if (stagingTable) await writer.staging.adopt(target, stagingTable);
    if (stagingTable && !clearStagingTable) await refuseRows(writer, stagingTable);
    const { columns } = target;
    const publishMethod = (await suitsDirectInsert(writer, job, target, bytes)) ? 'direct' : target.method;
    return { plan: { files, bytes, warnings, columns, splitCount: splits?.length, publishMethod }, target, splits };
  });
}
