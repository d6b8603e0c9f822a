import { z } from 'zod';

/** A value of the check column as a whole number that orders as the values do. See `Scale`. */
const ticks = z.string().regex(/^-?\d+$/);

const spanSchema = z.object({
  /** Exclusive. Absent for no lower bound. */
  after: ticks.optional(),
  upTo: ticks,
  /** In seconds on the server's clock, less `clock.stalled`. The first run to start later is the last to read the span. */
  until: z.number().optional(),
});

/** Part of a commit record, and so a stored format: add only optional fields. */
export const cursorSchema = z.object({
  name: z.string().optional(),
  /** A digest of the server, database, table or query, and filter. */
  source: z.string(),
  column: z.string(),
  scale: z.string(),
  /** Absent until the source has had a row. */
  position: ticks.optional(),
  /** The position as it was printed. */
  lastValue: z.string().optional(),
  /** The last value that a one-off run was given. */
  givenValue: z.string().optional(),
  /** Where a row may still commit, at or below the position. */
  window: z.array(spanSchema),
  /** The columns by which a row in the window is recognised. */
  identity: z.array(z.string()),
  /** Whether those are a key and the check value alone. */
  isKeyed: z.boolean().optional(),
  /** A file in the journal with a digest of each row that has been delivered from the window. */
  delivered: z
    .object({ file: z.string().regex(/^delivered-[\w-]+$/), crc32: z.number(), bytes: z.number().optional() })
    .optional(),
  /** In a keyed cursor's file, the digests before `bytes` are of rows at or below `upTo`. */
  marks: z.array(z.object({ upTo: ticks, bytes: z.number() })).optional(),
  /** When the server was last read, and for how many seconds in all it has been a replica with nothing new. */
  clock: z.object({ at: z.number(), stalled: z.number() }).optional(),
  /** The rows with no check value that the first load delivered. */
  unmarked: z.object({ count: z.number(), digest: z.string() }).optional(),
  /** The run that committed it, once a later commit has carried it on. */
  writer: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }).optional(),
  /** The fixed keys, such as `dt=1`, of each Hive partition that has received rows. A run's own has only its own. */
  partitions: z.array(z.string()).optional(),
  /** Of a merged load: each column's name and type when its rows were read. */
  columns: z.array(z.string()).optional(),
  /** The digits after the point with which columns enter a digest, however they are widened later. */
  scales: z.record(z.string(), z.number()).optional(),
  resetAt: z.string().optional(),
  /** When the newest saved job to use it was created. */
  jobCreatedAt: z.string().optional(),
});

export type Span = z.output<typeof spanSchema>;
export type Cursor = z.output<typeof cursorSchema>;

export const ROW_DIGEST_BYTES = 16;
