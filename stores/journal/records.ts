import { z } from 'zod';
import { cursorSchema } from '../../job/cursor';
import { formatSchema } from '../../job/format';

/** One step of a path, so that no record can name anything outside its own journal and target. */
export const nameSchema = z.string().regex(/^(?!\.\.?$)[^/]+$/);

/** How staged files reach one directory. */
export const fileMovesSchema = z.object({
  /** Inside the claim's folder. Each attempt to commit makes its own, so none can be made twice. */
  folder: nameSchema,
  /** A new directory by one rename, the same after moving the old one out, or file by file. */
  method: z.enum(['create', 'swap', 'files']),
  /** What the `files` method moves out of the target first. */
  retire: z.array(nameSchema),
  files: z.array(
    z.object({
      staged: nameSchema,
      name: nameSchema,
      bytes: z.number(),
      /** These two are unknown for a file that another program wrote. */
      rows: z.number().optional(),
      crc32: z.number().optional(),
      /** If it has just the rows of the file whose name it takes, in wider types: that file's size. */
      bytesBefore: z.number().optional(),
    }),
  ),
  successFile: z.boolean(),
});

export type FileMoves = z.output<typeof fileMovesSchema>;

/** Records outlive releases. Add only optional fields, or raise this and read both forms. */
export const FORMAT_VERSION = 1;

export const recordedColumnsSchema = z.array(z.looseObject({ name: z.string(), kind: z.string() }));

const common = {
  version: z.literal(FORMAT_VERSION),
  /** A retry cannot otherwise tell its own record from a rival's. */
  writer: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }),
  time: z.iso.datetime(),
};

/** A destination that applies its own commits adds a field of its own, which is kept as it is. */
const commitSchema = z.object({
  ...common,
  kind: z.literal('commit'),
  ...fileMovesSchema.shape,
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
  /** Names the service, if the moves above are not all that there is to do. */
  appliedBy: z.string().optional(),
});

export const recordSchema = z.discriminatedUnion('kind', [
  // The number of the newest commit is handed from claim to claim, so that it is found at once and never pruned.
  z.object({ ...common, kind: z.literal('claim'), lastCommit: z.number().optional() }),
  z.object({ ...common, kind: z.literal('abort') }),
  // The first records for a Hive table have its field, and no `appliedBy`.
  commitSchema.loose().overwrite((commit) => ('hive' in commit ? { appliedBy: 'Hive', ...commit } : commit)),
]);

export type CommitRecord = z.output<typeof commitSchema>;
export type JournalRecord = Exclude<z.output<typeof recordSchema>, { kind: 'commit' }> | CommitRecord;
/** What a commit does to its target. */
export type Change = Partial<Omit<CommitRecord, keyof typeof common | 'kind' | 'folder'>>;
