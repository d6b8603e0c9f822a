// What `decant status` prints for saved jobs.

import { endOf, hasFailed, type JobRun } from '../../job/job-runs';
import { cutAfter, formatCount, formatDuration, formatTime } from '../../job/units';
import type { JobStatus } from '../../workers/monitoring/job-status';

const HEADINGS = ['JOB', 'STATE', 'LAST RUN', 'LAST SUCCESS', 'ROWS', 'TOOK', 'TREND', 'NEXT RUN', 'ERROR'];
const BARS = '▁▂▃▄▅▆▇█';
const NONE = '-';
/** `decant status NAME` and `--json` give all of it. */
const SHOWN_ERROR = 120;

/** A line for each job. */
export function describeJobs(jobs: JobStatus[], now = Date.now()): string {
  const rows = [HEADINGS, ...jobs.map((job) => cellsOf(job, now).map(asOneLine))];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((cells) => cells[column]?.length ?? 0)));
  const lineOf = (cells: string[]): string => cells.map((cell, i) => cell.padEnd(widths[i] as number)).join('  ');
  return rows.map((cells) => lineOf(cells).trimEnd()).join('\n');
}

/** All that is known of one job. */
export function describeJob(job: JobStatus, now = Date.now()): string {
  const { lastRun, lastSuccess, lastFailure, openRun, nextRunAt, overdueSeconds, trend } = job;
  const when = (time: number): string => `${formatTime(new Date(time))} (${fromNow(time, now)})`;
  const describe = (run: JobRun): string =>
    [when(endOf(run)), run.result, rowsOf(run, ' rows'), durationOf(run), run.workflowId].filter(Boolean).join(', ');
  const facts = {
    Job: job.name,
    State: stateOf(job),
    'Open run': openRun && `${openRun.workflowId}, started ${when(openRun.startedAt)}`,
    'Last run': lastRun && describe(lastRun),
    'Last success': lastSuccess ? describe(lastSuccess) : 'never',
    'Last failure': lastFailure && describe(lastFailure),
    'Its error': lastFailure?.error,
    'Missing dates': missedOf(job),
    Trend: trend.length > 0 ? `${barsOf(trend)}  ${trend.map(formatCount).join('  ')}` : undefined,
    'Next run': nextRunAt && when(nextRunAt),
    'Overdue after': overdueSeconds && formatDuration(overdueSeconds),
    'Task queue': openRun?.taskQueue ?? job.taskQueue,
  };
  return Object.entries(facts)
    .flatMap(([label, fact]) => (fact ? [`${`${label}:`.padEnd(15)}${asOneLine(fact)}`] : []))
    .join('\n');
}

/** With times in ISO 8601. */
export function jobsAsJson(jobs: JobStatus | JobStatus[]): string {
  const withState = (job: JobStatus): object => ({ name: job.name, state: stateOf(job), ...(job as object) });
  const asDate = (value: unknown): unknown => (typeof value === 'number' ? new Date(value).toISOString() : value);
  return JSON.stringify(Array.isArray(jobs) ? { jobs: jobs.map(withState) } : withState(jobs), (key, value) =>
    key === 'missedAt' ? value?.map(asDate) : /At$|^runDate$/.test(key) ? asDate(value) : value,
  );
}

function cellsOf(job: JobStatus, now: number): string[] {
  const { lastRun, lastSuccess, nextRunAt, openRun } = job;
  const noWorker = openRun?.waitingForWorker ? `No worker takes its run on the task queue ${openRun.taskQueue}.` : '';
  const error = (job.failed && lastRun?.error) || noWorker || missedOf(job) || '';
  return [
    job.name,
    stateOf(job),
    lastRun ? fromNow(endOf(lastRun), now) : NONE,
    lastSuccess ? fromNow(endOf(lastSuccess), now) : 'never',
    (lastSuccess && rowsOf(lastSuccess)) || NONE,
    (lastRun && durationOf(lastRun)) || NONE,
    barsOf(job.trend) || NONE,
    nextRunAt === undefined ? NONE : fromNow(nextRunAt, now),
    cutAfter(error, SHOWN_ERROR),
  ];
}

/** `ok` only if there is nothing else to say, but for a run that is under way. */
function stateOf({ lastRun, failed, missedAt, overdue, paused, openRun }: JobStatus): string {
  const troubles = [
    lastRun && hasFailed(lastRun) && lastRun.result,
    missedAt && !failed && 'missing dates',
    overdue && 'overdue',
    paused && 'paused',
    openRun?.waitingForWorker && 'waiting for a worker',
    openRun?.paused && 'run paused',
  ].filter(Boolean);
  const isRunning = openRun && !openRun.waitingForWorker && !openRun.paused;
  const words = troubles.length > 0 ? troubles : [lastRun ? 'ok' : !isRunning && 'never run'];
  return [...words, isRunning && 'running'].filter(Boolean).join(', ');
}

function missedOf({ missedAt }: JobStatus): string | undefined {
  return (
    missedAt && `Use --backfill for what was due at ${missedAt.map((time) => formatTime(new Date(time))).join(', ')}.`
  );
}

function rowsOf({ rows, badRows }: JobRun, unit = ''): string | undefined {
  if (rows === undefined) return undefined;
  return `${formatCount(rows)}${unit}${badRows ? ` (${formatCount(badRows)} bad)` : ''}`;
}

function durationOf({ startedAt, endedAt }: JobRun): string | undefined {
  return endedAt === undefined ? undefined : formatDuration(Math.max(0, Math.round((endedAt - startedAt) / 1000)));
}

/** Scaled from zero, so that a small change looks small. Only a run with no rows has the lowest bar. */
function barsOf(counts: number[]): string {
  const most = Math.max(1, ...counts);
  return counts.map((count) => BARS[Math.ceil((count / most) * (BARS.length - 1))]).join('');
}

function fromNow(time: number, now: number): string {
  const seconds = Math.abs(time - now) / 1000;
  if (seconds < 1) return 'now';
  const units = [
    [86_400, 'd'],
    [3600, 'h'],
    [60, 'min'],
  ] as const;
  const [size, unit] = units.find(([each]) => seconds >= 2 * each) ?? [1, 's'];
  const span = `${Math.floor(seconds / size)} ${unit}`;
  return time > now ? `in ${span}` : `${span} ago`;
}

/** An error may quote a row's value, which must not steer the terminal. */
function asOneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, ' ');
}
