import { isOnS3 } from '../../stores/location';
import { CommandLine } from '../parser/command-line';
import { readHadoopArguments, refuseUnsentUmask } from '../parser/hadoop-arguments';
import { type Flags, flagsIn, toArguments, withFixedPaths, without, withoutSecrets } from '../translate/job-flags';
import type { JobLine } from '../translate/job-line';
import { readRunOptions } from '../translate/run-options';
import { refuseUnsavedProperties, refuseUnsentProperties } from '../translate/s3-properties';
import { usageError } from '../usage-error';
import { type Job, type Line, SAVABLE, type SavableName } from './tools';
import { readTrigger, type Timing } from './trigger';

export interface JobDefinition {
  name: string;
  tool: SavableName;
  job: Job;
  flags: Flags;
  taskQueue: string;
  timing: Timing;
  printOnly: boolean;
  warnings: string[];
}

/** Turns a `--create` line into what is stored. It connects to nothing. */
export function defineJob({ name, tool: word = '', args, trigger }: JobLine): JobDefinition {
  if (!Object.hasOwn(SAVABLE, word)) throw usageError('--create needs "-- import" or "-- export", with the space.');
  const tool = word as SavableName;
  const timing = readTrigger(trigger);
  const recurs = trigger.cron !== undefined || trigger.every !== undefined;

  const typed = new CommandLine(tool, args);
  const idle = (['dry-run', 'detach', 'workflow-id', 'full-refresh'] as const).find((flag) => typed.has(flag));
  if (idle) throw usageError(`--${idle} cannot be saved. Give it to --exec.`);
  if (recurs && typed.has('run-date')) throw usageError('--run-date would give every scheduled run the same date.');
  const { hadoop, warnings } = SAVABLE[tool].parse(args) as Line;

  const given = flagsIn(typed, tool);
  const isTable = given['hive-import'] || given['hcatalog-table'] || given['hbase-table'];
  const homeDir = tool !== 'export' && !isTable && !given['target-dir'] && { 'warehouse-dir': ['.'] };
  const flags = withFixedPaths({ ...homeDir, ...without(given, ['task-queue']) }, hadoop);
  const { job } = SAVABLE[tool].parse(toArguments(flags, tool)) as Line;
  if (job.incremental) job.incremental = { ...job.incremental, oneOff: false, name };
  // A manual run of a recurring job takes the date that a scheduled one would, on whichever machine.
  job.runDateZone ??= trigger.zone ?? (recurs ? 'UTC' : undefined);

  if (recurs) refuseUnsentUmask(typed, readHadoopArguments(typed));
  const stored = withoutSecrets(flags);
  if (['target-dir', 'warehouse-dir', 'export-dir', 'external-table-dir'].some((name) => flags[name]?.some(isOnS3))) {
    if (recurs) refuseUnsentProperties(readHadoopArguments(typed));
    refuseUnsavedProperties(flags.D, stored.D);
  }
  if (stored.P && !flags.P) {
    warnings.push('The password is not saved, so --exec will ask for it. A --password-file is saved by its path.');
  }
  const { taskQueue = 'decant', printJob } = readRunOptions(typed);
  return { name, tool, job, flags: stored, taskQueue, timing, printOnly: printJob, warnings };
}
