import { readFileSync } from 'node:fs';
import { SimplePlugin } from '@temporalio/plugin';
import type { BundleOptions, ReplayWorkerOptions, Worker, WorkerOptions } from '@temporalio/worker';
import { createActivities } from '../activities';
import { holdWasm } from '../bytes/wasm';
import { TIME_LIMITS_VARIABLE } from '../job/time-limits';
import type { HadoopConfig } from '../stores/hadoop/config';
import { withFreeSlots } from './activity-slots';
import { FAILURE_CONVERTER_PATH, WORKFLOW_BUNDLE_PATH, WORKFLOWS_PATH } from './built-files';
import { holdBundle } from './bundle';
import { ConfiguredAccess } from './config/access';
import type { DecantConfig } from './config/config';
import { reportConnections } from './config/connection-slots';
import { webhookOf } from './config/webhook';
import { labelWithJob, reportJobs, servesMetrics, workerRuntime } from './monitoring/job-metrics';
import { ThreadPool } from './threads/pool';

/**
 * Adds Decant's activities to a worker, and its workflows too unless the host has its own. A host that does re-exports
 * `temporal-decant/workflows` from its workflows file, since a worker has one bundle.
 */
export class DecantPlugin extends SimplePlugin {
  /** @param hadoop Hadoop's properties. By default, those in `HADOOP_CONF_DIR`. */
  constructor(config: DecantConfig = {}, hadoop?: HadoopConfig) {
    const threads = new ThreadPool();
    const access = new ConfiguredAccess(config, hadoop);
    let workers = 0;
    super({
      name: 'decant',
      activities: createActivities({ access, threads }, webhookOf(config)),
      async runContext(run) {
        workers++;
        holdBundle();
        holdWasm();
        const stopReporting = reportConnections(workerRuntime().metricMeter, access.connectionSlots);
        try {
          await run();
        } finally {
          stopReporting();
          if (--workers === 0) await threads.close();
        }
      },
    });
  }

  override configureWorker(options: WorkerOptions): WorkerOptions {
    const configured = withJobLabels(withFreeSlots(withWorkflows(super.configureWorker(options))));
    // A pause or cancel reaches an activity only in the reply to a heartbeat.
    return { maxHeartbeatThrottleInterval: '1 s', ...configured };
  }

  override async runWorker(worker: Worker, next: (worker: Worker) => Promise<void>): Promise<void> {
    const stopped = new AbortController();
    if (servesMetrics() && worker.client) void reportJobs(worker.client, stopped.signal);
    await super.runWorker(worker, next).finally(() => stopped.abort());
  }

  override configureReplayWorker(options: ReplayWorkerOptions): ReplayWorkerOptions {
    return withWorkflows(super.configureReplayWorker(options));
  }

  override configureBundler(options: BundleOptions): BundleOptions {
    return super.configureBundler({ ...options, workflowsPath: options.workflowsPath ?? WORKFLOWS_PATH });
  }
}

function withJobLabels(options: WorkerOptions): WorkerOptions {
  const activity = [...(options.interceptors?.activity ?? []), labelWithJob];
  return { ...options, interceptors: { ...options.interceptors, activity } };
}

function withWorkflows<Options extends ReplayWorkerOptions>(options: Options): Options {
  if (options.workflowsPath || options.workflowBundle) return options;
  const code = workflowPreamble(options) + readFileSync(WORKFLOW_BUNDLE_PATH, 'utf8');
  return { ...options, workflowBundle: { code } };
}

/** The code that gives the workflows their worker's settings. */
export function workflowPreamble({ dataConverter }: ReplayWorkerOptions): string {
  const env = { [TIME_LIMITS_VARIABLE]: process.env[TIME_LIMITS_VARIABLE] };
  const preamble = env[TIME_LIMITS_VARIABLE] ? `globalThis.process = ${JSON.stringify({ env })};` : '';
  const encodesFailures = dataConverter?.failureConverterPath === FAILURE_CONVERTER_PATH;
  return encodesFailures ? preamble : `${preamble}globalThis.decantPlainFailures = true;`;
}
