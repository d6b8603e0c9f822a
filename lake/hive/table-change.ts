import { z } from 'zod';
import { DecantError } from '../../job/errors';
import { type CommitRecord, fileMovesSchema } from '../../stores/journal/records';
import { loadSchema, newTableSchema } from './table-plan';

const partitionSchema = fileMovesSchema.extend({
  /** Empty for a table with no partitions. */
  values: z.array(z.string()),
  /** A path on the journal's file system. Absent where the folder is closed to the run, and Hive moves the files. */
  target: z.string().startsWith('/').optional(),
  /** In place of that, a folder on another file system, and the path from it to a work folder there. */
  far: z
    .object({ url: z.string(), work: z.string().regex(/^(\.\.\/)?\.decant(\/(?!\.\.?(\/|$))[^/]+){2}$/) })
    .optional(),
  /** Hive may have to copy the files, since no rename crosses the border of an encryption zone. */
  isCopied: z.boolean().optional(),
  isNew: z.boolean(),
  /** What to record as its number of rows, where Hive would otherwise answer from an older one. */
  statistic: z.number().optional(),
});

/** What a commit does to a Hive table. */
const tableChangeSchema = z.object({
  load: loadSchema,
  /** Drop the table first, unless this commit made it. */
  drop: z.boolean(),
  create: newTableSchema.optional(),
  partitions: z.array(partitionSchema),
  /** Whether Hive inserts the work folder's `input` itself, in a transaction. */
  inserts: z.boolean(),
  /** Of a text table, for whoever reads its files. */
  dialect: z.object({ field: z.number(), escape: z.number().optional(), nullText: z.string() }).optional(),
  clearDir: z.string().optional(),
});

export type TableChange = z.output<typeof tableChangeSchema>;
export type PartitionChange = z.output<typeof partitionSchema>;

/** Undefined for the commit of a directory's import, which may share the table's journal. */
export function tableChangeOf(commit: CommitRecord | undefined): TableChange | undefined {
  if (!commit || !('hive' in commit)) return undefined;
  const { data } = tableChangeSchema.safeParse(commit.hive);
  if (data) return data;
  const message = `The commit record of ${commit.writer.workflowId} is damaged, or from a later version of Decant. Restore it. Or check the table by hand and delete its journal, which also forgets any cursor.`;
  throw new DecantError('DamagedJournal', message);
}
