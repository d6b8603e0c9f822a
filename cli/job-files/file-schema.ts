// The file that `decant job --apply` reads.
import { z } from 'zod';
import { text } from '../../job/fields';
import { runDateFields } from '../../job/run-date';
import { KIND_FIELDS, stepListSchema, UNCHECKED_KIND_FIELDS } from '../../job/steps-job';
import { isTimeout } from '../../job/time-limits';
import { parseDuration } from '../parser/arguments';

const DURATION = /^(?!0+\D)\d{1,6}[smhd]$/;
const DURATION_ADVICE = 'must be a duration with a unit, such as 90s, 15m, 2h or 1d';
const duration = z.string(DURATION_ADVICE).regex(DURATION, DURATION_ADVICE);

const settings = z
  .strictObject({
    cron: text.describe('When it runs: five fields, such as "0 2 * * *", or a name such as "@daily".'),
    every: duration.describe('How often it runs, counted from midnight UTC on 1 January 1970.'),
    keepTimes: z.boolean().describe("Leave the times that Temporal's own tools have given the Schedule."),
    timeZone: runDateFields.runDateZone.unwrap().describe('The zone of `cron` and of {{date}}. UTC by default.'),
    taskQueue: text.describe('The queue whose workers run it: decant by default.'),
    paused: z.boolean().describe('It runs only by hand.'),
    overdueAfter: duration.describe('How long it may go without a success before `decant status` fails.'),
    timeout: duration
      .refine((given) => !DURATION.test(given) || isTimeout(parseDuration(given, 'timeout')), 'must be at most a year')
      .describe('A run that takes longer fails.'),
  })
  .partial();

export type Settings = z.output<typeof settings>;

export const SETTING_NAMES = Object.keys(settings.shape);

const owner = z
  .string()
  .regex(/^[\w.-]{1,100}$/, 'must have 1 to 100 letters, digits, dots, dashes or underscores')
  .optional()
  .describe("A name for this file's jobs. Only a file with the same owner changes or prunes them.");

/** One job with its defaults. Each import or export in it is left to its own schema. */
export const entrySchema = settings.extend({
  ...UNCHECKED_KIND_FIELDS,
  steps: stepListSchema(UNCHECKED_KIND_FIELDS).optional(),
});

const NO_JOBS = 'must be a mapping from names to jobs. For a file with no job, write jobs: {}';

/** The file around its jobs. */
export const outlineSchema = z.strictObject({
  owner,
  defaults: settings.extend(UNCHECKED_KIND_FIELDS).optional(),
  jobs: z.record(z.string(), z.unknown(), NO_JOBS),
});

/** For editors. Since `defaults` may give any field and `null` may take it back, no field of a job is required. */
export function jobFileJsonSchema(): object {
  const schema = z.strictObject({
    owner,
    defaults: settings.extend(KIND_FIELDS).optional().describe('What each job has unless it says otherwise.'),
    jobs: z.record(z.string(), settings.extend({ ...KIND_FIELDS, steps: stepListSchema(KIND_FIELDS).optional() })),
  });
  const json = z.toJSONSchema(schema, {
    io: 'input',
    reused: 'ref',
    override({ jsonSchema, zodSchema }) {
      const { properties } = jsonSchema;
      if (!properties || zodSchema === schema) return;
      delete jsonSchema.required;
      const nullable = Object.entries(properties).map(([name, each]) => [name, { anyOf: [each, { type: 'null' }] }]);
      jsonSchema.properties = Object.fromEntries(nullable);
    },
  });
  return { ...json, patternProperties: { '^x-': { description: 'Ignored, and so a place for YAML anchors.' } } };
}
