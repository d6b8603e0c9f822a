import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  type LogEntry,
  type LogLevel,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { toFailure } from '../../activities/activity';
import { DecantError, messageOf } from '../../job/errors';
import { FAILURE_CONVERTER_PATH } from '../built-files';
import type { RunGuard } from '../local-server/guard';
import { processIdentity, reach, type TemporalTarget } from './temporal-target';

/** Call once, before any worker is made. The caller decides what a signal does. */
export function installRuntime(level: LogLevel, write: (entry: LogEntry) => void, metricsAddress?: string): void {
  const logging = { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} };
  const conventions = { countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true };
  const metrics = metricsAddress ? { prometheus: { bindAddress: metricsAddress, ...conventions } } : undefined;
  try {
    Runtime.install({
      logger: new DefaultLogger(level, write),
      telemetryOptions: { logging, metrics },
      shutdownSignals: [],
    });
  } catch (error) {
    if (!metrics) throw error;
    throw new DecantError(
      'Refused',
      `Metrics cannot be served at ${metricsAddress}: ${messageOf(error).split('\n')[0]}`,
    );
  }
}

export async function createWorker(target: TemporalTarget, options: WorkerOptions): Promise<Worker> {
  const { codec, local } = target;
  return Worker.create({
    connection: await reach(target, NativeConnection.connect(target.connectionOptions)),
    namespace: target.namespace,
    identity: processIdentity(),
    // A run waits this long for a worker that has died before another may take it.
    stickyQueueScheduleToStartTimeout: '3 s',
    // Each poll that a frozen worker has left open costs a step one of its few attempts. The SDK's default is ten, and
    // it ignores `maxConcurrentActivityTaskPolls`.
    activityTaskPollerBehavior: { type: 'simple-maximum', maximum: 2 },
    ...(codec && { dataConverter: { payloadCodecs: [codec], failureConverterPath: FAILURE_CONVERTER_PATH } }),
    ...options,
    interceptors: {
      ...options.interceptors,
      activity: [...(local ? [onlyApprovedRuns(local.guard)] : []), ...(options.interceptors?.activity ?? [])],
    },
  });
}

function onlyApprovedRuns(guard: RunGuard): ActivityInterceptorsFactory {
  return (context) => ({
    inbound: {
      async execute(input, next) {
        const { workflowExecution, taskQueue } = context.info;
        const run = { workflowId: '', runId: '', ...workflowExecution, taskQueue };
        await guard.checkRun(context.client, run).catch((error: unknown) => {
          throw error instanceof DecantError ? toFailure(error) : error;
        });
        return next(input);
      },
    },
  });
}
