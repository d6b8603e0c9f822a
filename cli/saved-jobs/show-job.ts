import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { messageOf } from '../../job/errors';
import type { ExportJob } from '../../job/export-job';
import type { ImportAllJob } from '../../job/import-all-job';
import { type ImportJob, parseImportJob } from '../../job/import-job';
import { type JobPart, partsOf, type StepsResult } from '../../job/job-kinds';
import type { MirrorResult } from '../../job/mirror';
import type { ImportResult } from '../../job/result';
import { expandRunDate } from '../../job/run-date';
import { formatTime } from '../../job/units';
import { loadHadoopConfig } from '../../stores/hadoop/config';
import { readLastValue } from '../../transfer/incremental/choose-start';
import { nameFlags, nameJobFlags } from '../flags/tools';
import { log } from '../output/log';
import { spellDuration } from '../parser/arguments';
import { explainFailure } from '../run/failure';
import { accessOf, catalogConfig, ownWorkerConfig, tablePaths } from '../run/own-worker';
import { type Flags, toArguments } from '../translate/job-flags';
import { flagToolOf, type Line } from './define-job';
import { runIdPrefix, type SavedJob } from './job-store';
import { lineForRun } from './line-for-run';

const SHOWN_TIMES = 3;

/** The layout of `sqoop job --show`, followed by the saved flags, the last runs and the next. `invalid` hides the job. */
export async function showJob(client: Client, saved: SavedJob, invalid?: string): Promise<string> {
  const { name, tool, job, memo, schedule } = saved;
  const runs = await lastRuns(client, saved);
  const nextTimes = schedule.state.paused ? [] : schedule.info.nextActionTimes.slice(0, SHOWN_TIMES);
  const properties: Properties = { invalid };
  for (const part of invalid ? [] : partsOf(tool, job)) {
    const { kind, step, job: own } = part;
    const { incremental } = own;
    const ofPart = {
      tool: step && kind,
      ...sqoopProperties(own as ImportJob, memo?.flags ?? {}),
      'incremental.last.value': kind === 'import' && incremental ? await findLastValue(saved, part, runs) : undefined,
      'incremental.reset': incremental?.reset && `to ${incremental.reset.to} at ${incremental.reset.at}`,
    };
    for (const [key, value] of Object.entries(ofPart)) properties[step ? `step.${step}.${key}` : key] = value;
  }
  Object.assign(properties, {
    'schedule.trigger': describeTrigger(saved),
    'schedule.time.zone': schedule.spec.timezone || undefined,
    'schedule.paused': schedule.state.paused || undefined,
    'schedule.task.queue': schedule.action.taskQueue,
    'schedule.overdue.after': saved.overdueSeconds && spellDuration(saved.overdueSeconds),
    'schedule.owner': saved.owner,
    'run.date.zone': job.runDateZone,
  });
  const describe = ({ startTime, scheduled, workflowId, outcome }: PastRun): string =>
    `${formatTime(startTime)}  ${scheduled ? 'scheduled' : 'manual   '}  ${workflowId}  ${inTermsOf(saved, outcome)}`;
  return [
    `Job: ${name}`,
    `Tool: ${tool}`,
    'Options:',
    '-'.repeat(28),
    ...Object.entries(properties).flatMap(([key, value]) => (value === undefined ? [] : [`${key} = ${value}`])),
    ...section('Saved flags', toArguments(memo?.flags ?? {}, flagToolOf(tool))),
    ...section('Last runs', runs.map(describe)),
    ...section('Next runs', nextTimes.map(formatTime)),
  ].join('\n');
}

/** Names a message's job fields as flags, if the job was written as flags. */
export function inTermsOf({ memo, tool, job }: SavedJob, message: string): string {
  return memo ? nameJobFlags(message, flagToolOf(tool), job as ImportJob) : message;
}

function describeTrigger({ trigger }: SavedJob): string {
  if (!trigger) return 'see temporal schedule describe';
  return (trigger.cron && `cron ${trigger.cron}`) ?? (trigger.every && `every ${trigger.every}`) ?? 'none';
}

function section(title: string, lines: string[]): string[] {
  return ['', `${title}:`, ...(lines.length > 0 ? lines : ['none']).map((line) => `  ${line}`)];
}

/** The journal has the cursor. Where it is out of reach, as on another machine's disk, the last result stands in. */
async function findLastValue(saved: SavedJob, part: JobPart, runs: PastRun[]): Promise<string | undefined> {
  const { lastValue: seed, reset } = part.job.incremental ?? {};
  const cursorAfter = (run?: PastRun): string | undefined => run?.lastValues?.[part.step ?? ''];
  const lastRun = runs.find((run) => cursorAfter(run) !== undefined);
  const isResetPending = reset && !(lastRun && lastRun.startTime > new Date(reset.at));
  const fromRuns = isResetPending ? reset.to : (cursorAfter(lastRun) ?? seed);
  try {
    const job = expandRunDate(parseImportJob(part.job), Date.now());
    const line: Partial<Line> = saved.memo ? lineForRun(saved, []) : {};
    const { hadoop = loadHadoopConfig(), hive, hbase, iceberg } = line;
    const dirs = job.destination.hive
      ? await tablePaths(job, hive)
      : [job.destination.dir, job.incremental?.journalDir].filter((dir) => dir !== undefined);
    const { stores } = await ownWorkerConfig(undefined, dirs, hadoop);
    const catalog = job.destination.iceberg && (await catalogConfig(iceberg, hadoop));
    const recorded = await readLastValue(await accessOf({ config: { stores, hive, hbase, ...catalog }, hadoop }), job);
    // A machine that sees no journal also gets one of these two values, so the last run's is more telling.
    return recorded === seed || recorded === reset?.to ? fromRuns : recorded;
  } catch (error) {
    const reason = nameFlags(messageOf(error), 'import');
    log('WARN', `The cursor cannot be read from here, so the last run's is shown. ${reason}`);
    return fromRuns;
  }
}

const SHOWN_RUNS = 10;

interface PastRun {
  workflowId: string;
  startTime: Date;
  scheduled: boolean;
  outcome: string;
  /** By step. A job with no steps has its own under the empty name. */
  lastValues?: Record<string, string | undefined>;
  held?: MirrorResult['held'];
}

/** Newest first, as far as Temporal still retains them. */
export async function lastRuns(client: Client, saved: SavedJob): Promise<PastRun[]> {
  const { action } = saved.schedule;
  const byId = `WorkflowId STARTS_WITH '${runIdPrefix(saved)}-'`;
  const own = runIdPrefix(saved) === action.workflowId ? byId : `(${byId} OR TemporalScheduledById = '${saved.name}')`;
  const query = `${own} AND WorkflowType = '${action.workflowType}' AND ExecutionStatus != 'ContinuedAsNew'`;
  const runs: WorkflowExecutionInfo[] = [];
  for await (const run of client.workflow.list({ query, pageSize: SHOWN_RUNS })) {
    if (runs.push(run) === SHOWN_RUNS) break;
  }
  return Promise.all(runs.map((run) => describeRun(client, run)));
}

async function describeRun(client: Client, { workflowId, runId, startTime }: WorkflowExecutionInfo): Promise<PastRun> {
  const handle = client.workflow.getHandle(workflowId, runId);
  // The listing's own status may lag.
  const { status, searchAttributes, type } = await handle.describe();
  const run = { workflowId, startTime, scheduled: 'TemporalScheduledById' in searchAttributes };
  if (['RUNNING', 'CONTINUED_AS_NEW'].includes(status.name)) return { ...run, outcome: 'running' };
  try {
    const { rows, lastValue, mirror, steps }: ImportResult & Partial<StepsResult> = await handle.result();
    const lastValues = Object.fromEntries(steps?.map((step) => [step.name, step.lastValue]) ?? [['', lastValue]]);
    return { ...run, outcome: `completed, ${rows} ${rows === 1 ? 'row' : 'rows'}`, lastValues, held: mirror?.held };
  } catch (error) {
    return { ...run, outcome: `${status.name.toLowerCase().replace('_', ' ')}: ${explainFailure(error, type)}` };
  }
}

const MODES = { append: 'AppendRows', lastmodified: 'DateLastModified', log: 'Log' };

type Properties = Record<string, string | number | boolean | undefined>;

/** A job under the keys by which `sqoop job --show` prints it, which scripts look for. */
function sqoopProperties(job: ImportJob | ImportAllJob | ExportJob, flags: Flags): Properties {
  return {
    ...('database' in job.source ? importProperties(job as ImportJob) : exportProperties(job as ExportJob)),
    'db.username': flags.username?.[0],
    'db.password.file': flags['password-file']?.[0],
    'db.require.password': 'P' in flags,
    'mapreduce.num.mappers': job.parallelism ?? 4,
  };
}

function importProperties({ source, destination, split, incremental }: ImportJob): Properties {
  return {
    'db.connect.string': source.database,
    'db.table': source.table,
    'db.query': source.query,
    'db.column.list': source.columns?.join(','),
    'db.where.clause': source.where,
    'db.split.column': split?.by,
    'hbase.table': destination.hbase?.table,
    'hbase.col.family': destination.hbase?.family,
    'hbase.row.key.col': destination.hbase?.rowKey?.join(','),
    'hdfs.target.dir': destination.dir,
    'hdfs.append.dir': destination.ifExists === 'append' || incremental?.mode === 'append',
    'hdfs.delete-target.dir': destination.ifExists === 'replace',
    'hive.import': destination.hive && true,
    'hive.database.name': destination.hive?.database,
    'hive.table.name': destination.hive?.table,
    'iceberg.table': destination.iceberg?.table,
    'incremental.mode': incremental ? MODES[incremental.mode] : 'None',
    'incremental.col': incremental?.column,
    'merge.key.col': incremental?.mergeKey?.join(','),
  };
}

function exportProperties({ source, destination }: ExportJob): Properties {
  return {
    'db.connect.string': destination.database,
    'db.table': destination.table,
    'db.column.list': destination.columns?.join(','),
    'export.source.dir': source.dir,
    'hcatalog.database.name': source.hive?.database,
    'hcatalog.table.name': source.hive?.table,
    'hbase.table': source.hbase?.table,
    'hbase.col.family': source.hbase?.family,
    'iceberg.table': source.iceberg?.table,
    'export.update.col': destination.key?.join(','),
    'incremental.mode': 'None',
  };
}
