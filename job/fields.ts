// What the schemas of the jobs share.

import { z } from 'zod';
import { MAX_PARALLELISM } from './control';
import { DecantError, type ErrorCode, mentionField } from './errors';
import { MAX_JOB_BYTES, refuseAbove } from './payloads';
import { findStrayTemplate } from './run-date';
import { MAX_TIMEOUT_SECONDS } from './time-limits';

export const text = z.string().min(1, 'must not be empty');

export const database = text
  .refine(
    (name) =>
      !/[?&;(,:/][^=&]*(password\d*\s*=|(pwd|secret|token)\s*=(?!(true|false|yes|no|on|off)\b))|\/\/[^/?;]*:[^/?;]*@|^jdbc:[\w:]*:[^/@:]+\/[^@]+@/i.test(
        name,
      ),
    "must not hold a password, which belongs in the worker's configuration",
  )
  .describe("A key under `databases` in the worker's configuration, or a JDBC URL that matches one.");

export const schema = text
  .optional()
  .describe("The table's schema, in a database that has schemas. By default the account's own, or its search path.");

export const tableHints = text
  .regex(
    /^(?:[\w\s,=]|\[[\w ]+\]|\((?:[\w\s,]|\[[\w ]+\]|\([\w\s,]+\))+\))+$/,
    'must be a list such as NOLOCK or INDEX(name), TABLOCK',
  )
  .optional()
  .describe("SQL Server's hints for the table, such as TABLOCK.");

export const validate = z
  .boolean()
  .optional()
  .describe('Read the copy back before the publish, and compare its count and checksum with the source.');

export const limits = {
  parallelism: z.int().min(1).max(MAX_PARALLELISM).default(4).describe('Connections that work at once.'),
  rowsPerSecond: z.number().positive().optional().describe('A limit for the whole run.'),
  timeoutSeconds: z
    .int()
    .positive()
    .max(MAX_TIMEOUT_SECONDS, 'must be at most a year')
    .optional()
    .describe('Stop and fail a run that has not committed this long after its start.'),
};

/** An unrendered {{ ds }} would otherwise become the name of a folder or a table, or a condition that no row meets. */
export function refuseStrayTemplate(job: unknown, expandsDates = true): void {
  const stray = findStrayTemplate(job, expandsDates);
  if (stray)
    throw new DecantError('InvalidJob', `Invalid job: ${mentionField(stray.field)} ${stray.fault}.`, stray.field);
}

/** Checks `input`, and reports its first fault by field. No value is quoted, since one may be a password. */
export function parseWith<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  subject: string,
  code: ErrorCode = 'InvalidJob',
): z.output<Schema> {
  if (code === 'InvalidJob') refuseAbove(MAX_JOB_BYTES, input, `The ${subject}`, code);
  if (subject === 'job') refuseStrayTemplate(input);
  // The schema would drop such a key with no word, and with it a column's mask.
  if (code === 'InvalidJob' && JSON.stringify(input)?.includes('"__proto__":'))
    throw new DecantError(code, `Invalid ${subject}: nothing in it can be named __proto__. Rename that in a query.`);
  const parsed = schema.safeParse(input, { error: (issue) => (issue.input === undefined ? 'is required' : undefined) });
  if (parsed.success) return parsed.data;

  const { issues } = parsed.error;
  // A misspelt key also makes a required one go missing, and the misspelling is the better hint.
  const issue = issues.find((each) => each.code === 'unrecognized_keys') ?? (issues[0] as z.core.$ZodIssue);
  const field = issue.path.join('.');
  const shown = subject === 'job' ? mentionField(field) : `\`${field}\``;
  const fault = field ? `${shown}${/^[a-z]/.test(issue.message) ? '' : ':'} ${issue.message}` : issue.message;
  throw new DecantError(code, `Invalid ${subject}: ${fault}.`, field || undefined);
}
