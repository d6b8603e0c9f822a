import type { ScheduleOptions, ScheduleSpec } from '@temporalio/client';
import type { ExportAllJob } from '../../job/export-all-job';
import type { ExportJob } from '../../job/export-job';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportJob } from '../../job/import-job';
import type { JobKind } from '../../job/job-kinds';
import { hasDatedRuns, isZone, ZONE_ADVICE } from '../../job/run-date';
import type { StepsJob } from '../../job/steps-job';
import { isOnS3 } from '../../stores/location';
import { TOOLS, type ToolName } from '../flags/tools';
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
import { parseImportAllLine, parseImportLine, parseVerifyLine } from '../translate/import-line';
import { type Flags, givenFlags, toArguments, withFixedPaths, without, withoutSecrets } from '../translate/job-flags';
import { readRunOptions } from '../translate/shared-flags';
import type { FileLine, TransferLine } from '../translate/transfer-line';
import { flagError } from '../usage-error';
import type { JobLine, Trigger } from './job-line';

export type Job = (ImportJob | ImportAllJob | ExportJob | ExportAllJob | StepsJob) & Pick<ImportJob, 'incremental'>;

/** A job that is ready to run. One with no login is for the workers of a queue. */
export type Line = FileLine<Job> & Partial<TransferLine<Job>>;

/** The kinds of job that have a command line. */
export type SavableName = Exclude<JobKind, 'steps'>;

export const SAVABLE: Record<SavableName, { parse(args: string[]): Line }> = {
  import: { parse: parseImportLine },
  'import-all-tables': { parse: parseImportAllLine },
  export: { parse: parseExportLine },
  'export-all-tables': { parse: parseExportAllLine },
  verify: { parse: parseVerifyLine },
};

/** The tool whose flags a job of this kind takes. */
export function flagToolOf(kind: JobKind): ToolName {
  return kind === 'verify' || kind === 'steps' ? 'import' : kind;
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
  if (!Object.hasOwn(SAVABLE, word)) throw refuseTool(word);
  const tool = word as SavableName;
  const timing = readTrigger(trigger);
  const overdueSeconds = overdueAfter === undefined ? undefined : parseDuration(overdueAfter, '--overdue-after');
  if (overdueSeconds === 0) throw flagError('--overdue-after', 'must be at least 1s.');
  const recurs = trigger.cron !== undefined || trigger.every !== undefined;

  const typed = new CommandLine(flagToolOf(tool), args);
  const idle = (['dry-run', 'detach', 'workflow-id', 'full-refresh'] as const).find((flag) => typed.has(flag));
  if (idle) throw flagError(`--${idle}`, `cannot be saved. Give it to --exec.`);
  if (recurs && typed.has('run-date')) throw flagError('--run-date', 'would give every scheduled run the same date.');
  const { hadoop, warnings, ignored } = SAVABLE[tool].parse(args);

  const given = givenFlags(typed);
  const isIceberg = given['iceberg-table'] || given['iceberg-namespace'];
  const isTable = isIceberg || given['hive-import'] || given['hcatalog-table'] || given['hbase-table'];
  const homeDir = tool !== 'export' && !isTable && !given['target-dir'] && { 'warehouse-dir': ['.'] };
  const flags = withFixedPaths({ ...homeDir, ...without(given, ['task-queue']) }, hadoop);
  const { job } = SAVABLE[tool].parse(toArguments(flags, typed.tool));
  if (job.incremental && tool !== 'verify') job.incremental = { ...job.incremental, oneOff: false, name };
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
  if (recurs && flags['mask-key-file'])
    warnings.push(
      "--mask-key-file is only for --exec. A scheduled run masks with its worker's key, so give it the same one.",
    );
  if (flags.libjars && readBridge(typed)) {
    warnings.push('-libjars is not saved. Give it to --exec, or keep the jars in $SQOOP_HOME/lib or HADOOP_CLASSPATH.');
  }
  const { taskQueue = 'decant', printJob } = readRunOptions(typed);
  return { name, tool, job, flags: stored, taskQueue, timing, overdueSeconds, printOnly: printJob, warnings, ignored };
}

function refuseTool(word: string): Error {
  const kinds = Object.keys(SAVABLE).join(', ');
  if (word === 'steps')
    return flagError('--create', 'cannot save steps. Write them in a file, for decant job --apply.');
  // Any other word may be a misplaced password.
  if (Object.hasOwn(TOOLS, word) || /^(codegen|import-mainframe|metastore|job|check)$/.test(word))
    return flagError('--create', `cannot save ${word}. A job is one of: ${kinds}. Run ${word} from a script.`);
  return flagError('--create', `needs a tool after "--", as in "-- import", with the space. It is one of: ${kinds}.`);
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

const CRON_LIMITS = [59, 23, 31, 12, 7];

/** Temporal would read more fields, or a zone, in ways that few expect. It checks the rest. */
function readCron(cron: string): string[] {
  const fields = cron.trim().split(/\s+/);
  if (fields.length === 1 && cron.trim().startsWith('@')) return fields;
  const isTooHigh = (field: string, index: number): boolean =>
    (field.match(/(?<![/\d])\d+/g) ?? []).some((value) => Number(value) > (CRON_LIMITS[index] as number));
  if (fields.length !== 5 || /[=#@]/.test(cron) || fields.some(isTooHigh))
    throw flagError('--cron', `is not a cron expression. ${CRON_ADVICE}`);
  // Given a day and a weekday, cron runs on either, and Temporal only when both match.
  const either = !fields[2]?.startsWith('*') && !fields[4]?.startsWith('*');
  return (either ? [fields.with(2, '*'), fields.with(4, '*')] : [fields]).map((each) => each.join(' '));
}

/** Every delayed run of a date is queued. With any other job, one run does the work of all that were missed. */
export function policiesFor(job: Job, kind: JobKind = 'import'): ScheduleOptions['policies'] {
  return { overlap: hasDatedRuns(kind, job) ? 'BUFFER_ALL' : 'BUFFER_ONE', catchupWindow: '365 days' };
}
