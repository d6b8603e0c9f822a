// The metrics that name saved jobs. A worker that serves no metrics makes none of these calls.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { MetricTags } from '@temporalio/common';
import type { ActivityInterceptorsFactory, Runtime } from '@temporalio/worker';
import { findRun, withDeadline } from '../../activities/liveness';
import { messageOf } from '../../job/errors';
import { endOf, type JobReference } from '../../job/job-runs';
import { timeLimit } from '../../job/time-limits';
import { type JobStatus, readStatuses } from './job-status';

const KEEP_NAME_MS = 600_000;
const DEADLINE_MS = 300_000;

const GAUGES: Record<string, [help: string, valueOf: (job: JobStatus) => number | boolean | undefined]> = {
  decant_job_failed: ['1 if its last run did not succeed.', (job) => job.failed],
  decant_job_overdue: ['1 if it is overdue.', (job) => job.overdue],
  decant_job_missing_dates: ['Its failed runs whose dates are not loaded.', (job) => job.missedAt?.length ?? 0],
  decant_job_paused: ['1 if it is paused.', (job) => job.paused],
  decant_job_waiting_for_worker: ['1 if a run has no worker.', (job) => job.openRun?.waitingForWorker ?? false],
  decant_job_overdue_after_seconds: ['How long it may go without a success.', (job) => job.overdueSeconds],
  decant_job_last_success_timestamp_seconds: [
    'When it last succeeded, or 0.',
    ({ lastSuccess }) => (lastSuccess ? endOf(lastSuccess) / 1000 : 0),
  ],
  decant_job_last_success_rows: ['The rows of its last success.', (job) => job.lastSuccess?.rows],
  decant_job_last_success_bad_rows: [
    'The rows that its last success set aside.',
    ({ lastSuccess }) => lastSuccess && (lastSuccess.badRows ?? 0),
  ],
};

/** Not imported, since an application that only starts workflows need not have the worker's package. */
export function workerRuntime(): Runtime {
  return require('@temporalio/worker').Runtime.instance();
}

export function servesMetrics(): boolean {
  return Boolean(workerRuntime().options.runtimeOptions.metricsExporter);
}

/**
 * Keeps the gauges of all the namespace's jobs up to date, until `stopped`. They are read from Temporal and not counted
 * here, so they hold after a restart, and for runs that other workers or commands have served.
 */
export async function reportJobs(client: Client, stopped: AbortSignal): Promise<void> {
  const { metricMeter: meter, logger } = workerRuntime();
  const { namespace } = client.options;
  const help = 'When this worker last read the state of the jobs.';
  const checked = meter.createGauge('decant_jobs_checked_timestamp_seconds', 'float', undefined, help);
  const gauges = Object.entries(GAUGES).map(([name, [help, valueFor]]) => ({
    gauge: meter.createGauge(name, 'float', undefined, help),
    valueFor,
    reported: new Set<string>(),
  }));

  while (!stopped.aborted) {
    try {
      const jobs = await client.withDeadline(Date.now() + DEADLINE_MS, () => readStatuses(client));
      for (const { gauge, valueFor, reported } of gauges) {
        const values = new Map(jobs.map((job) => [job.name, valueFor(job)]));
        for (const [name, value] of values) if (value !== undefined) reported.add(name);
        // The SDK cannot withdraw a series, as of a deleted job. No comparison holds for NaN, so it raises no alert.
        for (const name of reported) gauge.set(Number(values.get(name)), { namespace, job_name: name });
      }
      checked.set(Date.now() / 1000, { namespace });
    } catch (error) {
      if (!stopped.aborted) logger.warn(`The metrics of saved jobs are out of date: ${messageOf(error)}`);
    }
    await sleep(timeLimit('jobMetrics'), undefined, { signal: stopped, ref: false }).catch(() => undefined);
  }
}

const names = new Map<string, Promise<string | undefined>>();

/** Gives what Decant's steps count the label `job_name`. Prometheus keeps `job` for itself. */
export const labelWithJob: ActivityInterceptorsFactory = (context) => {
  if (!context.info.activityType.startsWith('decant') || !servesMetrics()) return {};
  let label: MetricTags = {};
  return {
    inbound: {
      async execute(input, next) {
        const name = await jobNameOf(context);
        if (name !== undefined) label = { job_name: name };
        return next(input);
      },
    },
    outbound: { getMetricTags: (tags, next) => next({ ...tags, ...label }) },
  };
};

function jobNameOf({ client, info }: Context): Promise<string | undefined> {
  const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
  if (!names.has(runId)) {
    names.set(
      runId,
      withDeadline(client, () => findJobName(client, workflowId, runId)).catch(() => undefined),
    );
    setTimeout(() => names.delete(runId), KEEP_NAME_MS).unref();
  }
  return names.get(runId) as Promise<string | undefined>;
}

async function findJobName(client: Client, workflowId: string, runId?: string): Promise<string | undefined> {
  const run = await findRun(client, workflowId, runId);
  const parent = run?.parentExecution;
  if (parent) return findJobName(client, parent.workflowId as string, parent.runId as string);
  const { savedJob } = (run?.memo?.decant ?? {}) as { savedJob?: JobReference };
  return savedJob?.name ?? (run?.searchAttributes.TemporalScheduledById?.[0] as string | undefined);
}
