// Templates such as {{date-1d:yyyyMMdd}}, which stand for the date of a run. Jinja leaves @{date-1d:yyyyMMdd} alone.
import { DateTime, type DurationUnit, IANAZone } from 'luxon';
import { z } from 'zod';
import { type JobKind, partsOf } from './job-kinds';

/** The fields of a job in which templates are expanded. A field that holds a list or a map has each value expanded. */
const TEMPLATED_FIELDS = [
  'source.table',
  'source.where',
  'source.query',
  'source.dir',
  'source.hive',
  'source.iceberg',
  'split.boundaryQuery',
  'destination.dir',
  'destination.hive',
  'destination.iceberg',
  'destination.table',
  'destination.stagingTable',
  'destination.where',
];

/** Expanded too, but its date does not change which rows a run moves, or where to. */
const BAD_ROWS_DIR = 'badRows.dir';

const SQL_FIELD = /\.(where|query|boundaryQuery)$/;
/** The paths and names in which no template is expanded. */
const UNDATED_NAMES = [
  'source.schema',
  'source.tables',
  'source.exclude',
  'source.newer',
  'source.older',
  'destination.schema',
  'destination.tables',
  'destination.procedure',
];

/** Matches faulty templates too, so that a misspelling is reported and never reaches the database. */
const TEMPLATE = /\{\{\s*date[^{}]*\}{0,2}|@\{\s*date[^{}]*\}?/gi;
/** Anybody's template, even if it is cut short. A glob such as {{a,b},c} or x@{a,b} is none. */
const ANY_TEMPLATE = /\{\{(?:[^{}]*\}\}|[^{},]*(?:\}|$))|@\{[^{},]*(?:[(}]|$)/g;
/** Braces mean other things in SQL, as in the arrays '{{1}}' and '{{a,b}}'. A template starts with a name, and only a call in it has commas. */
const EXPRESSION = String.raw`-?[\s(]*[a-z_][^{},(]*(?:\([^{}]*)?`;
const TEMPLATE_IN_SQL = new RegExp(String.raw`\{\{${EXPRESSION}\}\}|@\{${EXPRESSION}\}`, 'gi');
const AS_TEXT = "If you mean the text itself, write it in two parts, as in CONCAT('{', '{name}}')";
const UNITS: Record<string, DurationUnit> = {
  min: 'minutes',
  h: 'hours',
  d: 'days',
  w: 'weeks',
  M: 'months',
  mo: 'months',
  y: 'years',
};
const OFFSET = String.raw`\s*([+-])\s*(\d{1,4})(${Object.keys(UNITS).join('|')})`;
/** Separators come singly and between digits, so that no quote, `--` or `..` can result. */
const PART = String.raw`(?:yyyy(?!y)|yy(?!y)|MM?(?!M)|dd?(?!d)|HH?(?!H)|mm?(?!m)|ss?(?!s)|\d)`;
const PATTERN = `${PART}(?:(?:[-_/.: ]|'T')?${PART})*`;
const VALID_TEMPLATE = new RegExp(
  String.raw`^\{\{\s*date(?<offsets>(?:${OFFSET})*)\s*(?::\s*(?<pattern>${PATTERN})\s*)?\}\}$`,
);
const DATE = /^(?:\d{8}|\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?)$/;

export const DATE_ADVICE = 'must be a date such as 2024-03-05, or a time such as 2024-03-05T07:00';
export const ZONE_ADVICE = 'must be a time zone such as Asia/Shanghai or UTC';

export const isZone = (zone: string): boolean => IANAZone.isValidZone(zone);

/** With no offset of its own, the text is a wall clock in `zone`. */
export function readDate(text: string, zone = 'UTC'): DateTime<true> | undefined {
  const date = DateTime.fromISO(text.replace(' ', 'T'), { zone });
  return DATE.test(text) && date.isValid ? date : undefined;
}

export const runDateFields = {
  runDate: z
    .string()
    .refine((text) => readDate(text), DATE_ADVICE)
    .optional()
    .describe("What {{date}} stands for. By default the Schedule's nominal time, or else the run's start."),
  runDateZone: z.string().refine(isZone, ZONE_ADVICE).optional().describe('The zone of that date. UTC by default.'),
};

export interface DatedJob {
  source: object;
  destination: object;
  runDate?: string;
  runDateZone?: string;
  incremental?: { name?: string; journalDir?: string };
}

export function checkTemplates(job: DatedJob, context: z.RefinementCtx): void {
  for (const field of templatedFields(job, [...TEMPLATED_FIELDS, BAD_ROWS_DIR])) {
    const faulty = templatesIn(valueAt(job, field)).find((template) => !VALID_TEMPLATE.test(inBraces(template)));
    if (faulty === undefined) continue;
    const message =
      `holds ${faulty.slice(0, 50)}, which is not a run date. Write {{date}} or, for example, {{date-1d:yyyyMMdd}}: ` +
      "an offset in min, h, d, w, mo or y, and a pattern of yyyy, MM, dd, HH, mm, ss and digits, with - _ / . : 'T' or a space between";
    context.addIssue({ code: 'custom', path: field.split('.'), message });
  }
}

/** The first template in a path, a name or SQL that nothing will fill in, with what to say of it after the field's name. */
export function findStrayTemplate(job: unknown, expands = true): { field: string; fault: string } | undefined {
  const dated = [...TEMPLATED_FIELDS, BAD_ROWS_DIR];
  for (const field of [...dated, ...UNDATED_NAMES]) {
    const isSql = SQL_FIELD.test(field);
    const takesDates = expands && dated.includes(field);
    const found = templatesIn(valueAt(job as DatedJob, field), isSql ? TEMPLATE_IN_SQL : ANY_TEMPLATE);
    // A faulty run date has a message of its own.
    const stray = found.find((template) => !takesDates || template.search(TEMPLATE) !== 0);
    if (stray === undefined) continue;
    const advice = takesDates ? 'For the run date, write {{date}} or, under Jinja, @{date}' : 'It takes no run date';
    const shown = stray.replace(/\p{C}/gu, ' ').slice(0, 50);
    return { field, fault: `holds ${shown}, which nothing has filled in. ${advice}${isSql ? `. ${AS_TEXT}` : ''}` };
  }
  return undefined;
}

/** The fields of this job that hold a template. */
export function templatedFields(job: DatedJob, among = TEMPLATED_FIELDS): string[] {
  return among.filter((field) => templatesIn(valueAt(job, field)).length > 0);
}

/** Expands a valid job, at `nominalTime` unless it has a date of its own. Doing so again changes nothing. */
export function expandRunDate<Job extends DatedJob>(job: Job, nominalTime: number, defaultZone = 'UTC'): Job {
  const fields = templatedFields(job, [...TEMPLATED_FIELDS, BAD_ROWS_DIR]);
  if (fields.length === 0) return job;
  const zone = job.runDateZone ?? defaultZone;
  const date = job.runDate ? (readDate(job.runDate, zone) as DateTime) : DateTime.fromMillis(nominalTime, { zone });

  const expanded = structuredClone(job);
  for (const field of fields) {
    const [section, key] = field.split('.') as [string, string];
    const json = JSON.stringify(valueAt(job, field), (_, value) =>
      typeof value === 'string' ? value.replace(TEMPLATE, (template) => render(template, date)) : value,
    );
    Object.assign(valueAt(expanded, section) as object, { [key]: JSON.parse(json) });
  }
  // Every date shares one cursor.
  if (expanded.incremental && templatedFields(job).length > 0) {
    expanded.incremental.name ??= digestSource(job);
    if (fields.includes('destination.dir')) {
      expanded.incremental.journalDir ??= undatedDir(valueAt(job, 'destination.dir') as string);
    }
  }
  return expanded;
}

/** Whether each date has rows of its own, which no later run brings. */
export function hasDatedRuns(kind: JobKind, job: object): boolean {
  return partsOf(kind, job).some(({ job: part }) =>
    templatedFields(part).some((field) => !part.incremental || field !== 'destination.dir'),
  );
}

/** What a job's templates become at `time`. Two runs for which this is equal are of the same date. */
export function datesAt(kind: JobKind, job: Pick<DatedJob, 'runDateZone'>, time: number): string {
  const dates = partsOf(kind, job).flatMap(({ job: part }) => {
    const date = DateTime.fromMillis(time, { zone: part.runDateZone ?? job.runDateZone ?? 'UTC' });
    return templatedFields(part).flatMap((field) =>
      templatesIn(valueAt(part, field)).map((each) => render(each, date)),
    );
  });
  return dates.join();
}

/** The last moment that a job's own date stands for, which is the end of its day unless a template shows the hour. */
export function endOfRunDate(job: DatedJob, defaultZone: string): number | undefined {
  const templates = templatedFields(job).flatMap((field) => templatesIn(valueAt(job, field)));
  const date = templates.length > 0 && job.runDate ? readDate(job.runDate, job.runDateZone ?? defaultZone) : undefined;
  return (templates.some((template) => /:.*H/.test(template)) ? date : date?.endOf('day'))?.toMillis();
}

/**
 * One directory that stands for all those of a templated path. From the first template on, the path becomes a single
 * name, so that its journal lies hidden in the last fixed directory, where no reader takes it for a partition.
 */
export function undatedDir(dir: string): string {
  const first = dir.search(TEMPLATE);
  if (first < 0) return dir;
  const cut = dir.lastIndexOf('/', first) + 1;
  return dir.slice(0, cut) + inBraces(dir.slice(cut)).replace(/\/+$/, '').replace(/[%:/]/g, encodeURIComponent);
}

/** Applies `change` to a path whose templates are out of its sight, since a pattern's `:` and `/` would mislead it. */
export function aroundTemplates(path: string, change: (path: string) => string): string {
  const templates: string[] = [];
  const masked = path.replace(TEMPLATE, (template) => `{{date${templates.push(template) - 1}}}`);
  return change(masked).replace(/\{\{date(\d+)\}\}/g, (mask, index: string) => templates[Number(index)] ?? mask);
}

/** In the first spelling. A cursor is found by it, so a job keeps its cursor when it changes to the second. */
function inBraces(text: string): string {
  return text.replace(/@(\{\s*date[^{}]*\})/g, '{$1}');
}

function render(template: string, date: DateTime): string {
  const { offsets = '', pattern = 'yyyy-MM-dd' } = VALID_TEMPLATE.exec(inBraces(template))?.groups ?? {};
  // Hours are elapsed time and days are the calendar's, so neither skips a period when the clocks change.
  const moved = [...offsets.matchAll(new RegExp(OFFSET, 'g'))].reduce(
    (at, [, sign, count, unit]) => at.plus({ [UNITS[unit as string] as string]: Number(`${sign}${count}`) }),
    date,
  );
  return moved.toFormat(pattern, { locale: 'en-US', numberingSystem: 'latn', outputCalendar: 'gregory' });
}

export function valueAt(job: DatedJob, field: string): unknown {
  return field.split('.').reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], job);
}

function templatesIn(value: unknown, pattern = TEMPLATE): string[] {
  if (typeof value === 'string') return value.match(pattern) ?? [];
  return Object.values(value ?? {}).flatMap((each) => templatesIn(each, pattern));
}

/** FNV-1a, in 64 bits. Journals hold it, so what goes into it must never change. */
function digestSource(job: DatedJob): string {
  const source = inBraces(
    JSON.stringify(['database', 'table', 'where', 'query'].map((key) => valueAt(job, `source.${key}`))),
  );
  let hash = 0xcbf29ce484222325n;
  for (let i = 0; i < source.length; i++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(source.charCodeAt(i))) * 0x100000001b3n);
  }
  return `dated-${hash.toString(16)}`;
}
