// The schemas of `verify` and `steps`, and the check of a job of any kind.
import { z } from 'zod';
import { DecantError } from './errors';
import { exportAllJobSchema, parseExportAllJob } from './export-all-job';
import { exportJobSchema, parseExportJob } from './export-job';
import { limits, parseWith } from './fields';
import { importAllJobSchema, parseImportAllJob } from './import-all-job';
import { type CheckedImportJob, importJobSchema, parseImportJob } from './import-job';
import { partsOf, type SingleJob, STEP_KINDS, type StepKind } from './job-kinds';
import { expandRunDate, runDateFields } from './run-date';

/** A run of all of them must fit in one history. */
const MAX_STEPS = 100;

/** A verify is described by the import whose rows it compares. */
export function parseVerifyJob(input: unknown): CheckedImportJob {
  const job = parseImportJob(input);
  const table = (['hive', 'hbase'] as const).find((kind) => job.destination[kind]);
  if (!table) return job;
  const message = 'verify compares a directory or an Iceberg table, not a Hive or HBase table.';
  throw new DecantError('InvalidJob', message, `destination.${table}`);
}

export const STEP_SCHEMAS = {
  import: { schema: importJobSchema, parse: parseImportJob },
  'import-all-tables': { schema: importAllJobSchema, parse: parseImportAllJob },
  export: { schema: exportJobSchema, parse: parseExportJob },
  'export-all-tables': { schema: exportAllJobSchema, parse: parseExportAllJob },
  verify: { schema: importJobSchema, parse: parseVerifyJob },
} satisfies Record<StepKind, { schema: z.ZodType; parse(input: unknown): unknown }>;

type Schemas = { [Kind in StepKind]: z.ZodOptional<(typeof STEP_SCHEMAS)[Kind]['schema']> };

/** One optional field for each kind. */
export const KIND_FIELDS = Object.fromEntries(
  STEP_KINDS.map((kind) => [kind, STEP_SCHEMAS[kind].schema.optional()]),
) as Schemas;

/** The same fields, for a check that leaves each job to its own `parse`. */
export const UNCHECKED_KIND_FIELDS = Object.fromEntries(
  STEP_KINDS.map((kind) => [kind, z.looseObject({}).optional()]),
) as Record<StepKind, z.ZodOptional<z.ZodObject>>;

export function stepListSchema<Fields extends z.ZodRawShape>(kinds: Fields) {
  const name = z
    .string()
    .regex(
      /^(?!\d+$)[\p{L}\p{N}_.-]{1,50}$/u,
      'must have 1 to 50 letters, digits, dots, dashes or underscores, and not only digits',
    )
    .optional()
    .describe('Names the step in messages. An incremental step needs one, since it names the cursor too.');
  return z
    .array(z.strictObject({ name, ...kinds }))
    .min(1, 'must hold at least one step')
    .max(MAX_STEPS, `can hold at most ${MAX_STEPS} steps`)
    .superRefine((steps, context) => {
      const names = new Set<unknown>();
      for (const [index, step] of (steps as Record<string, Partial<SingleJob> | undefined>[]).entries()) {
        const refuse = (message: string, ...path: string[]): void =>
          context.addIssue({ code: 'custom', path: [index, ...path], message });
        const [kind = '', ...others] = STEP_KINDS.filter((each) => step[each]);
        if (!kind || others.length > 0) refuse(`needs exactly one of ${STEP_KINDS.join(', ')}`);
        if (step.name && names.has(step.name)) refuse('is the name of an earlier step', 'name');
        if (!step.name && kind !== 'verify' && step[kind]?.incremental)
          refuse('is required in an incremental step', 'name');
        if (step[kind]?.runDate) refuse('cannot be given, since all steps have one date', kind, 'runDate');
        names.add(step.name);
      }
    })
    .describe('Jobs that run one after another, with one run date. The first failure stops them.');
}

export const stepsJobSchema = z.strictObject({
  steps: stepListSchema(KIND_FIELDS),
  ...runDateFields,
  timeoutSeconds: limits.timeoutSeconds,
});

const outlineSchema = stepsJobSchema.extend({ steps: stepListSchema(UNCHECKED_KIND_FIELDS) });

export type StepsJob = z.input<typeof stepsJobSchema>;

/** Checks all but each step's own job. */
export function parseStepsOutline(input: unknown): StepsJob {
  parseWith(outlineSchema, input, 'job');
  return input as StepsJob;
}

/** Gives every step of a valid job the same date: the job's own, or else `nominalTime`. */
export function expandSteps(job: StepsJob, nominalTime: number, defaultZone?: string): StepsJob {
  const steps = partsOf('steps', job).map(({ kind, job: own }, index) => {
    const dated = { runDateZone: job.runDateZone, ...own, runDate: job.runDate };
    return { ...job.steps[index], [kind]: { ...expandRunDate(dated, nominalTime, defaultZone), runDate: undefined } };
  });
  return { ...job, steps };
}
