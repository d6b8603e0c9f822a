import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { formatSchema } from '../../job/format';
import type { Merged } from '../../job/merge-job';
import { sumTotals } from '../../job/result';
import { refuseChanges } from '../../lake/data-files';
import type { ImportTarget } from '../../lake/target';
import { nameSchema, recordedColumnsSchema } from '../../stores/journal/records';
import { readJsonFile, toJsonFile } from '../../stores/json-file';

const outcomeSchema = z.object({
  files: z.array(
    z.object({
      name: nameSchema,
      rows: z.number(),
      bytes: z.number(),
      crc32: z.number(),
      /** The name in the target of the file whose rows it has, and which it keeps. */
      inTarget: nameSchema.optional(),
    }),
  ),
  retire: z.array(nameSchema),
  /** The target's files as the merge found them, if it was merged onto. */
  found: z
    .array(z.object({ name: z.string(), bytes: z.number(), modified: z.number(), version: z.string().optional() }))
    .optional(),
  /** What the files hold, where the job does not say. */
  contents: z
    .object({ format: formatSchema, columns: recordedColumnsSchema, timeZone: z.string().optional() })
    .optional(),
});

export type MergeOutcome = z.output<typeof outcomeSchema>;
/** In the run's folder of staged files. */
export type MergedFile = MergeOutcome['files'][number];

export async function saveOutcome(
  target: ImportTarget,
  claim: number,
  { replaced, ...outcome }: MergeOutcome & Pick<Merged, 'replaced'>,
): Promise<Merged> {
  const attempt = randomUUID();
  await target.store.write(pathOf(target, claim, attempt), [toJsonFile(outcome)]);
  const { rows, bytes } = sumTotals(outcome.files.map((file) => ({ ...file, altered: {} })));
  return { attempt, rows, bytes, files: outcome.files.length, replaced };
}

/** Fails if the target is no longer as the merge found it. */
export async function loadOutcome(target: ImportTarget, claim: number, { attempt }: Merged): Promise<MergeOutcome> {
  const outcome = await readJsonFile(target.store, pathOf(target, claim, attempt), outcomeSchema, 'Run it again.');
  if (outcome.found) await refuseChanges(target, outcome.found);
  return outcome;
}

function pathOf({ journal }: ImportTarget, claim: number, attempt: string): string {
  return `${journal.workFolder(claim).staged}/${nameSchema.parse(`${attempt}.json`)}`;
}
