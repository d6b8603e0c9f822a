import type { Client } from '@temporalio/client';
import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import { expandRunDate } from '../../job/run-date';
import { loadHadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { readLastValue } from '../../transfer/incremental/read-last-value';
import { ConfiguredAccess } from '../../workers/config/access';
import { requireHive, tablePaths } from '../commands/hive-access';
import { nameFlags } from '../flags/name-flags';
import { log } from '../output/log';
import type { ImportLine } from '../translate/import-line';
import { toArguments } from '../translate/job-flags';
import { sqoopProperties } from '../translate/job-properties';
import type { SavedJob } from './job-store';
import { lastRuns, type PastRun } from './last-runs';
import { lineForRun } from './line-for-run';

const SHOWN_TIMES = 3;

/** Sqoop's layout, and then what Sqoop does not know. */
export async function showJob(client: Client, saved: SavedJob): Promise<string> {
  const { name, tool, job, memo, schedule } = saved;
  const runs = await lastRuns(client, saved);
  const properties = {
    ...sqoopProperties(job, memo?.flags ?? {}),
    'incremental.last.value': job.incremental && (await findLastValue(saved, runs)),
    'incremental.reset': job.incremental?.reset && `to ${job.incremental.reset.to} at ${job.incremental.reset.at}`,
    'schedule.trigger': memo ? (memo.trigger ?? 'none') : 'see temporal schedule describe',
    'schedule.time.zone': schedule.spec.timezone || undefined,
    'schedule.paused': schedule.state.paused || undefined,
    'schedule.task.queue': schedule.action.taskQueue,
    'run.date.zone': job.runDateZone,
  };
  const describe = ({ startTime, scheduled, workflowId, outcome }: PastRun): string =>
    `${formatTime(startTime)}  ${scheduled ? 'scheduled' : 'manual   '}  ${workflowId}  ${nameFlags(outcome, tool)}`;
  return [
    `Job: ${name}`,
    `Tool: ${tool}`,
    'Options:',
    '-'.repeat(28),
    ...Object.entries(properties).flatMap(([key, value]) => (value === undefined ? [] : [`${key} = ${value}`])),
    ...section('Saved flags', toArguments(memo?.flags ?? {}, tool)),
    ...section('Last runs', runs.map(describe)),
    ...section(
      'Next runs',
      schedule.state.paused ? [] : schedule.info.nextActionTimes.slice(0, SHOWN_TIMES).map(formatTime),
    ),
  ].join('\n');
}

export function formatTime(time: Date): string {
  return time.toISOString().replace(/\.\d+Z$/, 'Z');
}

function section(title: string, lines: string[]): string[] {
  return ['', `${title}:`, ...(lines.length > 0 ? lines : ['none']).map((line) => `  ${line}`)];
}

/** The journal has the cursor. Where it is out of reach, as on another machine's disk, the last result stands in. */
async function findLastValue(saved: SavedJob, runs: PastRun[]): Promise<string | undefined> {
  const { lastValue: seed, reset } = saved.job.incremental ?? {};
  const lastRun = runs.find(({ lastValue }) => lastValue !== undefined);
  const isResetPending = reset && !(lastRun && lastRun.startTime > new Date(reset.at));
  const fromRuns = isResetPending ? reset.to : (lastRun?.lastValue ?? seed);
  try {
    const job = expandRunDate(parseImportJob(saved.job), Date.now());
    const line: Partial<ImportLine> = saved.memo ? (lineForRun(saved, []) as ImportLine) : {};
    const { hadoop = loadHadoopConfig(), hive, hbase } = line;
    const dirs = job.destination.hive
      ? await tablePaths(job, requireHive(hive))
      : [job.destination.dir, job.incremental?.journalDir].filter((dir) => dir !== undefined);
    const stores = dirs.map((dir) => locationUrl({ ...resolveLocation(dir, hadoop), path: '/' }));
    const recorded = await readLastValue(new ConfiguredAccess({ stores, hive, hbase }, hadoop), job);
    // These are also what a machine that sees no journal gives.
    return recorded === seed || recorded === reset?.to ? fromRuns : recorded;
  } catch (error) {
    log(
      'WARN',
      `The cursor cannot be read from here, so the last run's is shown. ${nameFlags(messageOf(error), 'import')}`,
    );
    return fromRuns;
  }
}
