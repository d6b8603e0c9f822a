// Works out what `--apply` would do. It changes no job, and notes what stands in the way as faults of the file.
import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Client, ScheduleSpec } from '@temporalio/client';
import { DecantError, messageOf } from '../../job/errors';
import { partsOf } from '../../job/job-kinds';
import { readTrigger } from '../saved-jobs/define-job';
import type { ApplyOptions, Trigger } from '../saved-jobs/job-line';
import type { JobSettings, JobStore, SavedJob } from '../saved-jobs/job-store';
import { type CompiledTiming, compileTiming } from '../saved-jobs/times';
import { carryCursors, loadsOf } from './cursors';
import { whyDatesBreak } from './dates';
import { findJobs } from './dump';
import { type Change, changesBetween, entryOf, whyInvalid } from './entry';
import { SETTING_NAMES } from './file-schema';
import type { JobFile, WantedJob } from './read-jobs';

export interface PlannedJob {
  settings: JobSettings;
  /** Absent for a new job. */
  old?: SavedJob;
  /** Absent if its times stay. */
  spec?: ScheduleSpec;
  changes: Change[];
}

export interface Plan {
  /** Those that are new or changed. */
  jobs: PlannedJob[];
  /** This file's own jobs that it no longer names. */
  left: SavedJob[];
  warnings: string[];
}

const TIME_FIELDS = ['cron', 'every', 'timeZone', 'keepTimes'];
const FORCE = 'If you mean that, apply with --force.';

export async function planApply(client: Client, store: JobStore, file: JobFile, options: ApplyOptions): Promise<Plan> {
  const found = await findJobs(store, [...new Set([...file.names, ...(await store.list())])]);
  const saved = [...found.values()].filter((each): each is SavedJob => !(each instanceof DecantError));
  const owners = ownersOf(file, saved);
  const left = saved.filter(({ name, owner }) => owners.includes(owner as string) && !file.names.includes(name));
  const plan: Plan = { jobs: [], left, warnings: [] };

  const risk = (name: string, text: string, ...at: string[]): void => {
    if (options.force) plan.warnings.push(`${name}: ${text}`);
    else file.faultIn(name, `${text} ${FORCE}`, at);
  };

  const replaced = [...saved.filter(({ name }) => file.names.includes(name)), ...left];
  const savedLoads = replaced.filter((each) => !whyInvalid(each)).flatMap(loadsOf);
  for (const { load, field, text, isRisk } of carryCursors(file.jobs, savedLoads)) {
    if (isRisk && !options.force)
      file.faultInPart(load.jobName, load, load.index, `${text} ${FORCE}`, field.split('.'));
    else plan.warnings.push(`${load.jobName}${load.step ? `, step ${load.step}` : ''}: ${text}`);
  }

  const specs = new Map<string, Promise<CompiledTiming>>();
  const compile = (trigger: Trigger): Promise<CompiledTiming> => {
    const key = JSON.stringify(trigger);
    if (!specs.has(key)) specs.set(key, compileTiming(client, readTrigger(trigger)));
    return specs.get(key) as Promise<CompiledTiming>;
  };
  // A plain apply of what --dump has printed must change nothing, not even who owns a job.
  const claimsUnchanged = options.prune || options.force || file.owner !== undefined;
  for (const wanted of file.jobs) {
    const { name, trigger } = wanted;
    const old = found.get(name);
    if (old instanceof DecantError) {
      file.faultIn(name, old.message);
      continue;
    }
    const planned = planJob(wanted, old, owners[0], claimsUnchanged);
    if (!planned) continue;
    plan.jobs.push(planned);
    if (old?.owner !== undefined && !owners.includes(old.owner) && !options.force)
      file.faultIn(
        name,
        `It belongs to another file, whose owner is ${old.owner}. To take it over, apply with --force.`,
      );
    if (old?.memo && planned.settings.isFromFile)
      plan.warnings.push(
        `${name}: Its saved flags no longer apply. From now on, --exec hands it to its queue's workers.`,
      );
    if (old) {
      await store.checkApproved(name).catch((error: unknown) => {
        if (!(error instanceof DecantError)) throw error;
        file.faultIn(name, messageOf(error));
      });
    }
    if (!trigger && !old)
      file.faultIn(name, 'It is new, so it has no times to keep. Give `cron` or `every`.', ['keepTimes']);
    const retimed = planned.changes.find(({ field }) => TIME_FIELDS.includes(field));
    if (!trigger || (old && !retimed)) continue;
    const timing = await compile(trigger).catch((error: unknown) => void file.faultInTimes(name, error));
    planned.spec = timing?.spec;
    const broken = old && whyDatesBreak(old, wanted, timing?.firstAt);
    if (broken) risk(name, broken, retimed?.field as string);
  }

  const staying = saved
    .filter((job) => !file.names.includes(job.name) && !(options.prune && left.includes(job)))
    .filter((job) => !job.paused && job.schedule.info.nextActionTimes.length > 0 && !whyInvalid(job));
  for (const { settings, old } of plan.jobs) {
    const twin = staying.find((other) => isTwin(settings, other) && !(old && !whyInvalid(old) && isTwin(old, other)));
    if (!twin) continue;
    const remedy = left.includes(twin) ? 'apply with --prune' : `run decant job --delete ${twin.name}`;
    risk(settings.name, `${twin.name} would go on moving the same rows. If this job replaces it, ${remedy}.`);
  }

  if (options.prune) guardPrune(file, saved, plan, options.force);
  return plan;
}

/** Whether two jobs copy one source to one destination, as after a renaming that has left the old job behind. */
function isTwin(job: JobSettings, other: JobSettings): boolean {
  const routesOf = ({ tool, job }: JobSettings): unknown[] =>
    partsOf(tool, job).flatMap(({ kind, job }) => (kind === 'verify' ? [] : [[job.source, job.destination]]));
  return routesOf(job).some((route) => routesOf(other).some((each) => isDeepStrictEqual(route, each)));
}

/** Undefined if the job is as the file wants it. */
function planJob(wanted: WantedJob, old: SavedJob | undefined, owner: string, claims: boolean): PlannedJob | undefined {
  const entry = entryOf(wanted);
  if (!old) return { settings: { ...wanted, owner, isFromFile: true }, changes: changesBetween({}, entry) };

  const hidden = { [old.tool]: '(invalid, and so not shown)' };
  const before = whyInvalid(old) ? hidden : entryOf(wanted.trigger ? old : { ...old, trigger: undefined });
  const changes = changesBetween(before, entry);
  if (changes.length === 0 && (!claims || old.owner === owner)) return undefined;
  // The saved flags of --create stay for as long as they describe the job.
  const isFromFile = old.isFromFile || changes.some(({ field }) => !SETTING_NAMES.includes(field));
  return {
    settings: { ...wanted, owner, isFromFile },
    old,
    changes: [...changes, ...changesBetween(old.owner, owner, 'owner')],
  };
}

/**
 * The owners that are this file, with the one to record first. Two teams may both call their files jobs.yml. So one that
 * names no owner is given a random one, which it finds again on its jobs.
 */
function ownersOf({ path, owner, names }: JobFile, saved: SavedJob[]): [string, ...string[]] {
  const prefix = `${basename(path)}#`;
  const inFile = saved.filter((job) => names.includes(job.name) && job.owner?.startsWith(prefix));
  const countOf = ({ owner: each }: SavedJob): number => inFile.filter((job) => job.owner === each).length;
  const earlier = inFile.toSorted((a, b) => countOf(b) - countOf(a))[0]?.owner;
  if (owner === undefined) return [earlier ?? prefix + randomBytes(3).toString('hex')];
  const hasAll = earlier !== undefined && saved.every((job) => job.owner !== earlier || names.includes(job.name));
  return hasAll ? [owner, earlier] : [owner];
}

/** A file that was cut short is still valid YAML, and only the count of its jobs shows it. */
function guardPrune(file: JobFile, saved: SavedJob[], { left, warnings }: Plan, force: boolean): void {
  const namesOf = (jobs: SavedJob[]): string => jobs.map(({ name }) => name).join(', ');
  const kept = saved.filter(({ name }) => file.names.includes(name));
  if (left.length > file.names.length && !force) {
    const text = `--prune would delete most of this file's jobs, as if it had been cut short: ${namesOf(left)}.`;
    file.fault(undefined, `${text} ${FORCE}`, ['jobs']);
  }
  const namesakes = saved.filter(({ owner }) => owner?.startsWith(`${basename(file.path)}#`));
  if (file.owner === undefined && namesakes.length > 0 && !namesakes.some((job) => kept.includes(job))) {
    const why = 'since their file had this name but none of these jobs. If they are yours, use --delete';
    warnings.push(`These jobs are not pruned, ${why}: ${namesOf(namesakes)}.`);
  }
}
