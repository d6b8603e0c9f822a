import { formatDuration } from './units';

/** How long Decant waits before it takes something for dead or stuck, in milliseconds. */
const DEFAULTS = {
  /** A worker that has sent no heartbeat for this long is lost. */
  heartbeat: 12_000,
  /** Between checks on a statement that sends nothing. */
  linkCheck: 4000,
  /** A worker ends a JVM that has been silent for this long, and a JVM leaves a worker that has. */
  jvm: 30_000,
  /** The least that a split backs off before it gives up its connection. */
  backOffHold: 20_000,
  /** An insert that skips staging may wait for its input for this much longer than it has written. */
  slowInput: 5000,
  /** A run that has had no worker for this long can lose its destination. */
  unattended: 60_000,
  /** A command waits this long for Temporal to come back. */
  temporalOutage: 300_000,
  /** An interrupted command waits this long for a sign that its run is being cancelled. */
  cancel: 10_000,
  /** A saved job with no limit of its own is overdue once a run that was due has not begun for this long. */
  overdue: 3_600_000,
  /** Between a worker's readings of the saved jobs, for its metrics. */
  jobMetrics: 60_000,
};

/** Between the tries at a database that is down or read-only. Together they outlast a failover of 20 s. */
export const FAILOVER_WAITS_MS = [3000, 6000, 12_000];

export const MAX_TIMEOUT_SECONDS = 365 * 86_400;

/** Whether it can be a job's `timeoutSeconds`. By hand, so that the schema library stays out of the workflow bundle. */
export function isTimeout(seconds: unknown): seconds is number {
  return Number.isInteger(seconds) && (seconds as number) > 0 && (seconds as number) <= MAX_TIMEOUT_SECONDS;
}

export function describeTimeout(seconds: number): string {
  return `The run was stopped at its limit of ${formatDuration(seconds)}, which \`job.timeoutSeconds\` sets.`;
}

/** Tests shorten the limits with JSON in this variable, so that they need not wait them out. */
export const TIME_LIMITS_VARIABLE = 'DECANT_TEST_TIME_LIMITS';

export function timeLimit(name: keyof typeof DEFAULTS): number {
  // A workflow has no `process`, unless the plugin has given it this one variable.
  return JSON.parse(globalThis.process?.env[TIME_LIMITS_VARIABLE] || '{}')[name] ?? DEFAULTS[name];
}
