// The steps of an export that look at its source before any row is read.

import type { TableWriter } from '../../databases/table-writer';
import { createDecoder } from '../../formats/create-decoder';
import { type CheckedExportJob, parseExportJob } from '../../job/export-job';
import type { ExportRun } from '../../job/export-steps';
import type { TargetProbe } from '../../job/export-target';
import type { Selection } from '../../job/hive';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { sourceOf } from '../../lake/registry';
import type { ExportInput, Snapshots, Survey } from '../../lake/source';
import { stepContext } from '../step-context';
import { checkSize } from './check-size';
import { destinationDatabase, withDestination } from './destination';
import { targetProbe, withZones } from './probe-target';

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkExport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedExportJob> {
  const job = expandRunDate(parseExportJob(input), nominalTime);
  createDecoder(job.format);
  destinationDatabase(access, job);
  const { service } = sourceOf(job);
  if (service) access.login(service, `source.${service.section}`);
  if (job.source.dir) await access.place(job.source.dir, 'source.dir');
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
  const target = await withZones(writer, found.target);
  await checkSize(access, run.job, writer, target, splits.flat(), signal);
  return { ...found, splits, target };
}

/** The three steps for a source that is read from a snapshot. */
export function selectSnapshot(
  access: Access,
  run: Pick<ExportRun, 'job' | 'hasBegun'>,
  signal: AbortSignal,
): ReturnType<Snapshots['select']> {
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

export function releaseSnapshot(
  access: Access,
  run: ExportRun,
  selection: Selection,
  signal: AbortSignal,
): Promise<void> {
  return snapshotsOf(run.job).release(access, run, selection, signal);
}

function snapshotsOf(job: CheckedExportJob): Snapshots {
  return sourceOf(job).snapshots as Snapshots;
}
