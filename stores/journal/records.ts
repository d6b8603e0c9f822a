import { z } from 'zod';
import { cursorSchema } from '../../job/cursor';
import { formatSchema } from '../../job/format';
import { deliverySchema } from './delivery';
import { tableChangeSchema } from './table-change';

/** Records outlive releases. Add only optional fields, or raise this and read both forms. */
export const FORMAT_VERSION = 1;

export const recordedColumnsSchema = z.array(z.looseObject({ name: z.string(), kind: z.string() }));

const common = {
  version: z.literal(FORMAT_VERSION),
  /** A retry cannot otherwise tell its own record from a rival's. */
  writer: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }),
  time: z.iso.datetime(),
};

const commitSchema = z.object({
  ...common,
  kind: z.literal('commit'),
  ...deliverySchema.shape,
  columns: recordedColumnsSchema,
  /** With the columns, all that a reader of text files needs to know. */
  format: formatSchema.optional(),
  /** In which TIMESTAMP values are written, unless that is the server's. */
  timeZone: z.string().optional(),
  /** Of every incremental load into this target, the writer's last. Data and cursor thus move together. */
  cursors: z.array(cursorSchema).optional(),
  /** The one source of all the target's rows, or empty if it has several. Files beyond `size` are another program's. */
  origin: z
    .object({
      source: z.string().optional(),
      name: z.string().optional(),
      size: z.object({ files: z.number(), bytes: z.number() }).optional(),
    })
    .optional(),
  /** For a job whose directory changes from run to run, and whose journal does not. */
  target: z.string().startsWith('/').optional(),
  /** For a Hive table, whose partitions each have a delivery of their own in place of the one above. */
  hive: tableChangeSchema.optional(),
});

export const recordSchema = z.discriminatedUnion('kind', [
  // The number of the newest commit is handed from claim to claim, so that it is found at once and never pruned.
  z.object({ ...common, kind: z.literal('claim'), lastCommit: z.number().optional() }),
  z.object({ ...common, kind: z.literal('abort') }),
  commitSchema,
]);

export type JournalRecord = z.output<typeof recordSchema>;
export type CommitRecord = z.output<typeof commitSchema>;
/** What a commit does to its target. */
export type Change = Omit<CommitRecord, keyof typeof common | 'kind' | 'folder'>;
