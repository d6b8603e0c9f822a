// A job as a file states it. `--dump` prints this form, and `--apply` compares two of them.
import { isDeepStrictEqual } from 'node:util';
import { DecantError } from '../../job/errors';
import { incrementalParts, type JobPart, partsOf } from '../../job/job-kinds';
import { isRecord } from '../../job/payloads';
import { parseStepsOutline } from '../../job/steps-job';
import { parseDuration, spellDuration } from '../parser/arguments';
import { checkName } from '../saved-jobs/job-line';
import { CURSOR_STATE, checkPart, type WantedJob } from './read-jobs';

type Fields = Record<string, unknown>;

export interface Change {
  field: string;
  from?: unknown;
  to?: unknown;
}

export function cursorNameOf(jobName: string, { step }: JobPart): string {
  return step === undefined ? jobName : `${jobName}/${step}`;
}

/** It leaves out whatever `--apply` would fill in by itself, so two jobs that do the same have equal entries. */
export function entryOf({ name, tool, job: whole, trigger, taskQueue, paused, overdueSeconds }: WantedJob): Fields {
  const job = structuredClone(whole);
  for (const part of partsOf(tool, job)) {
    const incremental: Fields = part.job.incremental ?? {};
    for (const key of Object.keys(CURSOR_STATE)) delete incremental[key];
  }
  for (const part of incrementalParts(tool, job)) {
    if (part.job.incremental?.name === cursorNameOf(name, part)) delete part.job.incremental.name;
  }

  const recurs = !trigger || (trigger.cron ?? trigger.every) !== undefined;
  const dateZone = job.runDateZone ?? (recurs ? 'UTC' : undefined);
  const timeZone = recurs ? (trigger?.zone ?? 'UTC') : dateZone;
  job.runDateZone = dateZone === timeZone ? undefined : dateZone;
  if (tool === 'steps') {
    // A file has no place for it beside the steps.
    for (const part of partsOf(tool, job)) part.job.runDateZone ??= job.runDateZone;
    job.runDateZone = undefined;
  }
  const timeout = job.timeoutSeconds && spellDuration(job.timeoutSeconds);
  if (timeout) job.timeoutSeconds = undefined;

  const entry = {
    cron: trigger?.cron?.trim().split(/\s+/).join(' '),
    every: trigger?.every && spellDuration(parseDuration(trigger.every, 'every')),
    keepTimes: trigger ? undefined : true,
    timeZone: recurs && timeZone === 'UTC' ? undefined : timeZone,
    taskQueue: taskQueue === 'decant' ? undefined : taskQueue,
    paused: paused || undefined,
    overdueAfter: overdueSeconds && spellDuration(overdueSeconds),
    timeout,
    ...(tool === 'steps' ? job : { [tool]: job }),
  };
  return JSON.parse(JSON.stringify(entry));
}

/** A Schedule that was made by other means may hold anything, even a password. No part of such a job is printed. */
export function whyInvalid({ name, tool, job }: WantedJob): string | undefined {
  try {
    checkName(name);
    for (const part of partsOf(tool, tool === 'steps' ? parseStepsOutline(job) : job)) checkPart(part);
    return undefined;
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    return error.message;
  }
}

/** Field by field, down to single values and lists. Steps are matched by their names. */
export function changesBetween(from: unknown, to: unknown, field = ''): Change[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (field === 'steps') {
    const [before, after] = [byName(from), byName(to)];
    const order = changesBetween(from && [...before.keys()], to && [...after.keys()], 'order of steps');
    return [...order, ...changesWithin(Object.fromEntries(before), Object.fromEntries(after), field)];
  }
  const areMappings = isRecord(from ?? {}) && isRecord(to ?? {});
  const within = areMappings ? changesWithin((from ?? {}) as Fields, (to ?? {}) as Fields, field) : [];
  return within.length > 0 ? within : [{ field, from, to }];
}

function changesWithin(from: Fields, to: Fields, field: string): Change[] {
  return Object.keys({ ...from, ...to }).flatMap((key) =>
    changesBetween(from[key], to[key], field ? `${field}.${key}` : key),
  );
}

function byName(steps: unknown): Map<string, Fields> {
  return new Map(((steps ?? []) as Fields[]).map(({ name, ...step }, index) => [String(name ?? index + 1), step]));
}

export function describeChange({ field, from, to }: Change): string {
  const [before, after] = [JSON.stringify(from), JSON.stringify(to)];
  if (from === undefined) return `+ ${field}: ${after}`;
  return to === undefined ? `- ${field}: ${before}` : `~ ${field}: ${before} -> ${after}`;
}
