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

/** What one run, or several old ones together, put in the destination. Paths are relative to the journal's folder. */
const loadSchema = z.object({
  /** The directory, table or partition that the run named. */
  place: z.string(),
  /** A digest of the table or query, and the filter. */
  filter: z.string().optional(),
  /** The check values that were new to the destination. */
  ranges: z.array(spanSchema),
  /** Of a run that recorded no ranges: the last value that it was given, and so where they start. */
  after: z.string().optional(),
  /** Set if it also delivered rows outside its ranges, such as late ones. They lie in this span. */
  extra: spanSchema.optional(),
  /** When it started, in milliseconds. */
  at: z.number(),
  /** The size of each file, or of a sample. Absent in the load's own commit, which lists them. */
  files: z.record(z.string(), z.number()).optional(),
  /** Whether its rows went into files that are not known by name. */
  isUnlisted: z.boolean().optional(),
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
  /** Oldest first. */
  loads: z.array(loadSchema).optional(),
  /** Read from a cursor that has no `loads`: the last value that its run was given. */
  givenValue: z.string().optional(),
  /** The highest check value that any run has seen. */
  highest: ticks.optional(),
  /**
   * Rows that changed during the run were delivered although they lie above the position, up to this time. Until the
   * commit it is the time of planning, which the worker's clock gave as `plannedAt`.
   */
  ahead: z.object({ upTo: ticks, plannedAt: z.number().optional() }).optional(),
  /** The newest and oldest rows, by which the source is recognised. */
  sample: z
    .object({
      table: z.string().optional(),
      columns: z.array(z.string()),
      scales: z.record(z.string(), z.number()),
      rows: z.array(z.object({ at: ticks, digest: z.string().regex(/^[0-9A-F]+$/) })),
    })
    .optional(),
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
  /** The rows with no check value, as a run that had no digests of them last saw them. */
  unmarked: z.object({ count: z.number(), digest: z.string() }).optional(),
  /** Whether `delivered` has the digests of those rows instead. */
  watchesUnmarked: z.boolean().optional(),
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

export type Load = z.output<typeof loadSchema>;

export const ROW_DIGEST_BYTES = 16;

/** A letter before each row's digest tells the split what to do with the row. */
export const RowRule = {
  /** Deliver it. */
  new: 'N',
  /** Deliver it unless its digest is known. */
  ifUnknown: 'K',
  /** The same, for a row outside the run's own ranges. */
  extra: 'E',
  /** Deliver it, although it is outside the run's own ranges. */
  newExtra: 'A',
  /** Deliver it unless its digest is known. It has no check value, so it never leaves the window. */
  unmarked: 'U',
  /** Only remember it. */
  skip: 'S',
} as const;
