// What a command records of a saved job's run, for the ends that the run cannot report itself.

import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { withDeadline } from '../../activities/liveness';
import { recordRun } from '../../activities/run-record';
import { type JobReference, type JobRun, outcomeOfFailure } from '../../job/job-runs';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { factsOf } from '../command-error';

/** A run that is terminated takes no last step, and no Schedule remembers one that a command started. */
export function recordStart(client: Client, job: JobReference, workflowId: string, runId: string): Promise<void> {
  return record(client, job, { workflowId, runId, result: 'running' }).catch(() => undefined);
}

/** For a command that fails before it has a workflow, as when its password's file is gone. */
export async function recordFailedStart(job: JobReference, error: unknown): Promise<void> {
  const run = { ...outcomeOfFailure(error), code: factsOf(error).code, workflowId: '', runId: randomUUID() };
  await findTemporal()
    .then(connectClient)
    .then((client) => record(client, job, run))
    .catch(() => undefined);
}

function record(client: Client, { name, id, ...marks }: JobReference, run: Omit<JobRun, 'startedAt'>): Promise<void> {
  return withDeadline(client, () => recordRun(client, name, { ...run, startedAt: Date.now(), ...marks }, id));
}
