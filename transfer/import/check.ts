// The steps that read no row: the check of a job, its preview, and the creation of its table.

import { DecantError } from '../../job/errors';
import { type CheckedImportJob, parseImportJob } from '../../job/import-job';
import type { ImportPlan } from '../../job/result';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { destinationOf, openTarget } from '../../lake/registry';
import { probeSource } from '../source/probe-source';
import { planImport } from './boundary';
import { probe, sourceToPlan } from './probe';
import { sourceDatabase, withSource } from './source';

const SHOWN_SPLITS = 100;

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkImport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedImportJob> {
  const job = expandRunDate(parseImportJob(input), nominalTime);
  sourceDatabase(access, job);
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
export async function previewImport(access: Access, input: unknown, signal: AbortSignal): Promise<ImportPlan> {
  const job = await checkImport(access, input);
  const target = await openTarget(access, job, undefined, signal);
  await target.check?.();
  const found = await probe(access, job, signal);
  const { conditions, needsSnapshot, ...plan } = await planImport(access, job, found, signal);
  return {
    dir: target.url,
    columns: found.columns,
    splitCount: conditions.length,
    splits: conditions.slice(0, SHOWN_SPLITS),
    ...plan,
    ...(await target.preview(found.shape ?? {})),
  };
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
