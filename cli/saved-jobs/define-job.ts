import type { ScheduleOptions, ScheduleSpec } from '@temporalio/client';
import type { ExportAllJob } from '../../job/export-all-job';
import type { ExportJob } from '../../job/export-job';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportJob } from '../../job/import-job';
import { isZone, templatedFields, ZONE_ADVICE } from '../../job/run-date';
import { isOnS3 } from '../../stores/location';
import { parseDuration } from '../parser/arguments';
import { CommandLine } from '../parser/command-line';
import {
  readHadoopArguments,
  refuseUnsavedProperties,
  refuseUnsentProperties,
  refuseUnsentUmask,
} from '../parser/hadoop-arguments';
import { readBridge } from '../translate/bridge';
import { parseExportAllLine } from '../translate/export-all-line';
import { parseExportLine } from '../translate/export-line';
import { parseImportAllLine, parseImportLine } from '../translate/import-line';
import { type Flags, givenFlags, toArguments, withFixedPaths, without, withoutSecrets } from '../translate/job-flags';
import { readRunOptions } from '../translate/shared-flags';
import type { TransferLine } from '../translate/transfer-line';
import { flagError } from '../usage-error';
import type { JobLine, Trigger } from './job-line';

export type Job = (ImportJob | ImportAllJob | ExportJob | ExportAllJob) & Pick<ImportJob, 'incremental'>;

/** A parsed import or export. */
export type Line = TransferLine<Job>;

export type SavableName = 'import' | 'import-all-tables' | 'export' | 'export-all-tables';

export const SAVABLE: Record<SavableName, { workflowType: string; parse(args: string[]): Line }> = {
  import: { workflowType: 'ImportWorkflow', parse: parseImportLine },
  'import-all-tables': { workflowType: 'ImportAllWorkflow', parse: parseImportAllLine },
  export: { workflowType: 'ExportWorkflow', parse: parseExportLine },
  'export-all-tables': { workflowType: 'ExportAllWorkflow', parse: parseExportAllLine },
};

export function toolOfWorkflow(workflowType: string | undefined): SavableName | undefined {
  return (Object.keys(SAVABLE) as SavableName[]).find((tool) => SAVABLE[tool].workflowType === workflowType);
}

export interface JobDefinition {
  name: string;
  tool: SavableName;
  job: Job;
  flags: Flags;
  taskQueue: string;
  timing: Timing;
  overdueSeconds?: number;
  printOnly: boolean;
  warnings: string[];
  ignored: Line['ignored'];
}

/** Turns a `--create` line into what is stored. It connects to nothing. */
export function defineJob({ name, tool: word = '', args, trigger, overdueAfter }: JobLine): JobDefinition {
  if (!Object.hasOwn(SAVABLE, word)) throw flagError('--create', 'needs "-- import" or "-- export", with the space.');
  const tool = word as SavableName;
  const timing = readTrigger(trigger);
  const overdueSeconds = overdueAfter === undefined ? undefined : parseDuration(overdueAfter, '--overdue-after');
  if (overdueSeconds === 0) throw flagError('--overdue-after', 'must be at least 1s.');
  const recurs = trigger.cron !== undefined || trigger.every !== undefined;

  const typed = new CommandLine(tool, args);
  const idle = (['dry-run', 'detach', 'workflow-id', 'full-refresh'] as const).find((flag) => typed.has(flag));
  if (idle) throw flagError(`--${idle}`, `cannot be saved. Give it to --exec.`);
  if (recurs && typed.has('run-date')) throw flagError('--run-date', 'would give every scheduled run the same date.');
  const { hadoop, warnings, ignored } = SAVABLE[tool].parse(args);

  const given = givenFlags(typed);
  const isIceberg = given['iceberg-table'] || given['iceberg-namespace'];
  const isTable = isIceberg || given['hive-import'] || given['hcatalog-table'] || given['hbase-table'];
  const homeDir = tool !== 'export' && !isTable && !given['target-dir'] && { 'warehouse-dir': ['.'] };
  const flags = withFixedPaths({ ...homeDir, ...without(given, ['task-queue']) }, hadoop);
  const { job } = SAVABLE[tool].parse(toArguments(flags, tool));
  if (job.incremental) job.incremental = { ...job.incremental, oneOff: false, name };
  // A manual run of a recurring job takes the date that a scheduled one would, on whichever machine.
  job.runDateZone ??= trigger.zone ?? (recurs ? 'UTC' : undefined);

  if (recurs) refuseUnsentUmask(typed, readHadoopArguments(typed));
  const stored = withoutSecrets(flags);
  const dirs = ['target-dir', 'warehouse-dir', 'export-dir', 'external-table-dir', 'bad-rows-dir'].flatMap(
    (name) => flags[name] ?? [],
  );
  // Only its catalog knows whether an Iceberg table is on S3.
  if (isIceberg || dirs.some(isOnS3)) {
    if (recurs) refuseUnsentProperties(readHadoopArguments(typed));
    refuseUnsavedProperties(flags.D, stored.D);
  }
  if (stored.P && !flags.P) {
    warnings.push('The password is not saved, so --exec will ask for it. A --password-file is saved by its path.');
  }
  if (flags.libjars && readBridge(typed)) {
    warnings.push('-libjars is not saved. Give it to --exec, or keep the jars in $SQOOP_HOME/lib or HADOOP_CLASSPATH.');
  }
  const { taskQueue = 'decant', printJob } = readRunOptions(typed);
  return { name, tool, job, flags: stored, taskQueue, timing, overdueSeconds, printOnly: printJob, warnings, ignored };
}

export interface Timing {
  spec: ScheduleSpec;
  /** As it was typed, since Temporal keeps only what it compiles from it. */
  description?: string;
}

export const CRON_ADVICE = "Give minute, hour, day, month and weekday in one quoted argument, as in '0 2 * * *'.";

export function readTrigger({ cron, every, zone }: Trigger): Timing {
  if (zone !== undefined && !isZone(zone)) throw flagError('--schedule-time-zone', `${ZONE_ADVICE}.`);
  if (cron !== undefined) {
    if (every !== undefined) throw flagError('--cron', 'cannot be combined with --every. Remove one of them.');
    return { spec: { cronExpressions: readCron(cron), timezone: zone }, description: `cron ${cron.trim()}` };
  }
  if (every === undefined) return { spec: {} };
  const seconds = parseDuration(every, '--every');
  if (seconds === 0) throw flagError('--every', 'must be at least 1s.');
  return { spec: { intervals: [{ every: seconds * 1000 }], timezone: zone }, description: `every ${every.trim()}` };
}

/** Temporal would read more fields, or a zone, in ways that few expect. It checks the values. */
function readCron(cron: string): string[] {
  const fields = cron.trim().split(/\s+/);
  if (fields.length === 1 && cron.trim().startsWith('@')) return fields;
  if (fields.length !== 5 || /[=#@]/.test(cron)) throw flagError('--cron', `is not a cron expression. ${CRON_ADVICE}`);
  // Given a day and a weekday, cron runs on either, and Temporal only when both match.
  const either = !fields[2]?.startsWith('*') && !fields[4]?.startsWith('*');
  return (either ? [fields.with(2, '*'), fields.with(4, '*')] : [fields]).map((each) => each.join(' '));
}

/**
 * A job with {{date}} reads other rows on each date, so every delayed run is queued. With any other job, one run does
 * the work of all those that were missed, so only one is queued.
 */
export function policiesFor(job: Job): ScheduleOptions['policies'] {
  const eachMatters = templatedFields(job).some((field) => !job.incremental || field !== 'destination.dir');
  return { overlap: eachMatters ? 'BUFFER_ALL' : 'BUFFER_ONE', catchupWindow: '365 days' };
}
