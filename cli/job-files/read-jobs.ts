// Reads a file of jobs, and notes every fault that can be found without Temporal.
import type { z } from 'zod';
import { DecantError, messageOf } from '../../job/errors';
import { withIcebergDefaults } from '../../job/iceberg';
import { type JobKind, type JobPart, partsOf, STEP_KINDS } from '../../job/job-kinds';
import { isRecord, MAX_JOB_BYTES, refuseAbove } from '../../job/payloads';
import { expandRunDate, valueAt } from '../../job/run-date';
import { STEP_SCHEMAS } from '../../job/steps-job';
import { parseUrl } from '../../stores/location';
import { parseDuration } from '../parser/arguments';
import { type Job, readTrigger } from '../saved-jobs/define-job';
import { checkName, type Trigger } from '../saved-jobs/job-line';
import type { JobSettings } from '../saved-jobs/job-store';
import { entrySchema, outlineSchema, SETTING_NAMES, type Settings } from './file-schema';
import { type Path, YamlFile } from './yaml-file';

type Fields = Record<string, unknown>;

export interface WantedJob extends JobSettings {
  /** Absent if the Schedule is to keep its times. */
  trigger?: Trigger;
}

/** What Decant keeps in `incremental` for itself, and what to do in its place. */
export const CURSOR_STATE = {
  oneOff: 'Leave it out',
  createdAt: 'Leave it out',
  reset: 'Use decant job NAME --set-last-value',
};

const DIRECTORIES = [
  'source.dir',
  'destination.dir',
  'destination.hive.clearDir',
  'incremental.journalDir',
  'badRows.dir',
];
const KINDS: JobKind[] = [...STEP_KINDS, 'steps'];
const FIELD_OF_FLAG: Record<string, string> = {
  '--cron': 'cron',
  '--every': 'every',
  '--schedule-time-zone': 'timeZone',
};

export class JobFile extends YamlFile {
  readonly owner?: string;
  /** Of every job, valid or not. */
  readonly names: string[] = [];
  /** Those that have no fault. */
  readonly jobs: WantedJob[] = [];
  readonly #defaults: Fields = {};

  constructor(path: string) {
    super(path);
    if (this.content === undefined) return;
    const fields = Object.entries(isRecord(this.content) ? this.content : {});
    const outline = Object.fromEntries(fields.filter(([key]) => !key.startsWith('x-')));
    const issues = faultsOf(outlineSchema, outline);
    for (const [at, text] of issues) this.fault(undefined, text, at);
    if (isRecord(outline.defaults)) this.#defaults = outline.defaults;
    this.owner = outline.owner as string | undefined;
    // Each job would repeat a fault of the defaults.
    const faulty = issues.flatMap(([[section, key]]) => (section === 'defaults' ? [key as string] : []));
    for (const key of faulty) delete this.#defaults[key];

    for (const [name, given] of Object.entries(isRecord(outline.jobs) ? outline.jobs : {})) {
      this.names.push(name);
      const before = this.faultCount;
      const job = this.#read(name, given);
      if (job && this.faultCount === before) this.jobs.push(job);
    }
  }

  /** Notes a fault in a job's own settings. */
  faultIn(name: string, text: string, at: Path = []): void {
    this.fault(name, text, ['jobs', name, ...at], ['defaults', ...at]);
  }

  /** Notes a fault in the job, or the step at `index`, that `part` is. */
  faultInPart(name: string, { kind, step }: JobPart, index: number, text: string, at: Path): void {
    const own = ['jobs', name, ...(step === undefined ? [] : ['steps', index]), kind, ...at];
    const inherited = (kind === 'verify' ? [kind, 'import'] : [kind]).map((each) => ['defaults', each, ...at]);
    this.fault(step === undefined ? name : `${name}, step ${step}`, text, own, ...inherited);
  }

  /** Notes an error that `--create` would give for its times, in the file's words. */
  faultInTimes(name: string, error: unknown): void {
    if (!(error instanceof DecantError)) throw error;
    const field = FIELD_OF_FLAG[/--[a-z-]+/.exec(error.message)?.[0] ?? ''];
    const text = error.message.replace(/--[a-z-]+/g, (flag) => `\`${FIELD_OF_FLAG[flag]}\``);
    this.faultIn(name, text.replace(' in one quoted argument', ''), field ? [field] : []);
  }

  #read(name: string, given: unknown): WantedJob | undefined {
    attempt(
      () => checkName(name),
      ({ message }) => this.faultIn(name, message),
    );
    const [tool, ...others] = KINDS.filter((kind) => isRecord(given) && given[kind] !== undefined);
    if (!tool || others.length > 0) this.faultIn(name, `A job needs exactly one of ${KINDS.join(', ')}.`);
    if (!isRecord(given)) return undefined;

    const entry = this.#withDefaults(given);
    const issues = faultsOf(entrySchema, entry);
    for (const [at, text] of issues) this.faultIn(name, text, at);
    const settings = Object.fromEntries(Object.entries(entry).filter(([key]) => !issues.some(([at]) => at[0] === key)));
    const {
      cron,
      every,
      timeZone,
      keepTimes,
      taskQueue = 'decant',
      paused,
      overdueAfter,
      timeout,
    } = settings as Settings;
    const trigger = { cron, every, zone: timeZone };
    // Temporal would keep it as an interval, which never reads back as this `cron`.
    if (cron?.trim().startsWith('@every')) this.faultIn(name, '`cron` cannot be an interval. Give `every`.', ['cron']);
    else
      attempt(
        () => readTrigger(trigger),
        (error) => this.faultInTimes(name, error),
      );
    if (keepTimes && (cron ?? every ?? timeZone) !== undefined)
      this.faultIn(name, '`keepTimes` cannot be combined with `cron`, `every` or `timeZone`.', ['keepTimes']);

    const body = tool && entry[tool];
    if (!tool || !(tool === 'steps' ? Array.isArray(body) : isRecord(body))) return undefined;
    const job = (tool === 'steps' ? { steps: (body as unknown[]).map((step) => step ?? {}) } : body) as Job;
    const recurs = Boolean(cron ?? every ?? keepTimes);
    for (const [index, part] of partsOf(tool, job).entries()) {
      if (isRecord(part.job)) this.#checkPart(name, part, index, recurs);
    }
    attempt(
      () => refuseAbove(MAX_JOB_BYTES, job, 'The job', 'InvalidJob'),
      ({ message }) => this.faultIn(name, message),
    );

    // A run by hand takes the date that a scheduled one would.
    job.runDateZone ??= timeZone ?? (recurs ? 'UTC' : undefined);
    if (timeout) job.timeoutSeconds ??= parseDuration(timeout, 'timeout');
    const overdueSeconds = overdueAfter === undefined ? undefined : parseDuration(overdueAfter, 'overdueAfter');
    return { name, tool, job, taskQueue, paused, overdueSeconds, trigger: keepTimes ? undefined : trigger };
  }

  #checkPart(name: string, part: JobPart, index: number, recurs: boolean): void {
    const { kind, job, step } = part;
    const { schema } = STEP_SCHEMAS[kind];
    const fault = (at: Path, text: string): void => this.faultInPart(name, part, index, text, at);
    const issues = faultsOf(schema, withIcebergDefaults(job));
    for (const issue of issues) fault(...issue);
    if (issues.length === 0)
      attempt(
        () => checkPart(part),
        ({ field, message }) => fault(field?.split('.') ?? [], message),
      );

    for (const [key, advice] of Object.entries(CURSOR_STATE)) {
      if (isRecord(job.incremental) && key in job.incremental)
        fault(['incremental', key], `\`incremental.${key}\` is not for a file. ${advice}.`);
    }
    if (recurs && job.runDate && step === undefined)
      fault(['runDate'], '`runDate` would give every run the same date.');
  }

  #withDefaults(given: Fields): Fields {
    const defaults = this.#defaults;
    const withKinds = (holder: unknown): unknown => {
      if (!isRecord(holder)) return holder;
      const kinds = STEP_KINDS.filter((kind) => isRecord(holder[kind])).map((kind) => {
        // A verify is described by the import that it checks.
        const inherited = kind === 'verify' ? merge(defaults.import, defaults.verify ?? {}) : defaults[kind];
        return [kind, merge(inherited, holder[kind])];
      });
      return { ...holder, ...Object.fromEntries(kinds) };
    };
    // A job's own way to give its times replaces the default one.
    const replaced = given.keepTimes
      ? ['cron', 'every', 'timeZone']
      : (given.cron ?? given.every)
        ? ['cron', 'every', 'keepTimes']
        : [];
    const inherited = SETTING_NAMES.filter((key) => key in defaults && !replaced.includes(key));
    const entry = withKinds(merge(Object.fromEntries(inherited.map((key) => [key, defaults[key]])), given)) as Fields;
    return Array.isArray(entry.steps) ? { ...entry, steps: entry.steps.map(withKinds) } : entry;
  }
}

/** A URL is checked here and not first by a worker, since one with a key in it must be neither saved nor printed. */
export function checkPart({ kind, job }: JobPart): void {
  STEP_SCHEMAS[kind].parse(job);
  const dated = expandRunDate(job, Date.now());
  for (const field of DIRECTORIES) {
    try {
      parseUrl(String(valueAt(dated, field) ?? ''));
    } catch (error) {
      throw new DecantError('InvalidJob', messageOf(error), field);
    }
  }
}

/** Mappings are merged at any depth, and anything else is replaced. A null takes a default back. The result shares nothing. */
function merge(defaults: unknown, own: unknown): unknown {
  if (!isRecord(defaults) || !isRecord(own)) return structuredClone(own);
  const keys = Object.keys({ ...defaults, ...own }).filter((key) => !(own[key] === null && key in defaults));
  const merged = (key: string): unknown => {
    const [inherited, given] = [defaults[key], own[key]];
    // To leave out one more column must not bring the others in the clear.
    if (key === 'excludeColumns' && Array.isArray(inherited) && Array.isArray(given))
      return [...new Set([...inherited, ...given])];
    return key in own ? merge(inherited, given) : structuredClone(inherited);
  };
  return Object.fromEntries(keys.map((key) => [key, merged(key)]));
}

function attempt(check: () => unknown, report: (error: DecantError) => void): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    report(error);
  }
}

/** Every fault, with its place. No value is quoted, since one may be a password. */
function faultsOf(schema: z.ZodType, input: unknown): [Path, string][] {
  const { error } = schema.safeParse(input, {
    error(issue) {
      if (issue.input === undefined) return 'is required';
      if (issue.input === null) return 'has no value';
      if (issue.code !== 'invalid_type') return undefined;
      if (issue.expected === 'string' && !Array.isArray(issue.input)) return 'must be text. Put it in quotes';
      return undefined;
    },
  });
  const shown = (path: Path): string => `\`${path.join('.')}\``;
  return (error?.issues ?? []).flatMap((issue): [Path, string][] => {
    if (issue.code === 'unrecognized_keys')
      return issue.keys.map((key) => [[...issue.path, key], `${shown([...issue.path, key])} is not a known field.`]);
    return [[issue.path, `${shown(issue.path)}${/^[a-z]/.test(issue.message) ? '' : ':'} ${issue.message}.`]];
  });
}
