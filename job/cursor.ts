// What an incremental load remembers between runs. docs/incremental.md explains the cursor, its window and its loads.
import { z } from 'zod';
import type { Column } from './columns';

/** A value of the check column as a whole number that orders as the values do. See databases/shared/ticks.ts. */
const ticks = z.string().regex(/^-?\d+$/);

const spanSchema = z.object({
  /** Exclusive. Absent for no lower bound. */
  after: ticks.optional(),
  upTo: ticks,
  /**
   * A span of the window is read until this time has passed, and once more after that. It is in seconds on the server's
   * clock, less `clock.stalled`.
   */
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
  /** In a load that was rebuilt from `givenValue`: that value, above which its ranges start. */
  after: z.string().optional(),
  /** Where its other rows lie, if it has any. The load of ids 13 to 20 may have brought the late id 11 too. */
  extra: spanSchema.optional(),
  /** When it started, in milliseconds. */
  at: z.number(),
  /** The size of each of its files, or of some if it has many. Absent in the load's own commit, which lists them. */
  files: z.record(z.string(), z.number()).optional(),
  /** Whether its rows went into files that are not known by name, as those of a Hive INSERT are. */
  isUnlisted: z.boolean().optional(),
});

/** A place in a database's log of changes. Only that database's folder reads `state`, which is JSON. */
export const logPositionSchema = z.object({ printed: z.string(), state: z.unknown() });

/** Part of a commit record, and so a stored format: add only optional fields. */
export const cursorSchema = z.object({
  name: z.string().optional(),
  /** A digest of the server, database, table or query, and filter. */
  source: z.string(),
  column: z.string(),
  /** The kind of its ticks, such as `fixed-0` or `timestamp`. */
  scale: z.string(),
  /** The next run's new rows are those above this. Absent until the source has had a row. */
  position: ticks.optional(),
  /** The position as it was printed. */
  lastValue: z.string().optional(),
  /** Oldest first. */
  loads: z.array(loadSchema).optional(),
  /** Older cursors have this in place of `loads`: the last value that their run was given. */
  givenValue: z.string().optional(),
  /** The highest check value that any run has seen. */
  highest: ticks.optional(),
  /**
   * A run that starts at 10:00 may deliver a row that was updated at 10:02, above its position. So the next run checks
   * the digests of rows up to this time. The probe sets it to the server's now, and the commit adds the time that has
   * passed since `plannedAt` on the worker's clock.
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
  /** What the database needs in order to follow open transactions from run to run. Only its own folder reads it. */
  openWrites: z.unknown().optional(),
  /** Where a merge key has an instant that is stored as a wall clock: the zone's offsets on a few past days. */
  keyOffsets: z.array(z.number()).optional(),
  /** With `incremental.deleteMissing`: the server whose keys were read, and what it had applied. */
  keysFrom: z.object({ server: z.number().optional(), gtids: z.string() }).optional(),
  /** The columns by which a row in the window is recognised. */
  identity: z.array(z.string()),
  /** Whether those are a key and the check value alone. */
  isKeyed: z.boolean().optional(),
  /** Whether Decant made the digests from the values, as it does through JDBC. */
  hashesValues: z.boolean().optional(),
  /** Of a job that masks: the key by which its digests are masked too. */
  maskKeyId: z.string().optional(),
  /** A file in the journal with a digest of each row that has been delivered from the window. */
  delivered: z
    .object({ file: z.string().regex(/^delivered-[\w-]+$/), crc32: z.number(), bytes: z.number().optional() })
    .optional(),
  /** Where that file can be cut: the digests before `bytes` are of rows at or below `upTo`, and go once the window is above it. */
  marks: z.array(z.object({ upTo: ticks, bytes: z.number() })).optional(),
  /** When the server was last read, and for how many seconds in all it has been a replica with nothing new. */
  clock: z.object({ at: z.number(), stalled: z.number() }).optional(),
  /** A count and a checksum of the rows whose check value is NULL or the like, where they are too many for digests. */
  unmarked: z.object({ count: z.number(), digest: z.string() }).optional(),
  /** Whether `delivered` has the digests of those rows instead. */
  watchesUnmarked: z.boolean().optional(),
  /** The run that moved it last. Set once another source's commit has copied it. */
  writer: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }).optional(),
  /** The fixed keys, such as `dt=1`, of each Hive partition that has received rows. Before its commit, a run lists only its own. */
  partitions: z.array(z.string()).optional(),
  /** Of a merged load: each column's name and type when its rows were read. */
  columns: z.array(z.string()).optional(),
  /** The digits after the point that each column had in its first digest, so that 1.50 is still known as 1.5000. */
  scales: z.record(z.string(), z.number()).optional(),
  /** Why it no longer says what its table holds, such as `was rolled back`. Another load's commit sets this. */
  broken: z.string().optional(),
  /** The time of the last `incremental.reset` that was applied. */
  resetAt: z.string().optional(),
  /** When the newest saved job to use it was created. */
  jobCreatedAt: z.string().optional(),
  /** Of a mirror, which has no check column: where its destination equals its table. */
  log: logPositionSchema.optional(),
  /** Of a mirror: a digest of whatever decides how its rows are written. */
  settings: z.string().optional(),
  /** The column in which a mirror marks its deleted rows. */
  softDelete: z.string().optional(),
});

export type Span = z.output<typeof spanSchema>;
export type Cursor = z.output<typeof cursorSchema>;

export type LogPosition = z.output<typeof logPositionSchema>;
export type Load = z.output<typeof loadSchema>;

/** A cursor's `scales`, for the columns that are printed with a fixed number of digits. */
export function digitsAfterPoint(columns: Column[]): Record<string, number> {
  const fixed = columns.filter(({ kind, scale }) => kind === 'integer' || (kind !== 'float' && scale !== undefined));
  return Object.fromEntries(fixed.map(({ name, scale = 0 }) => [name, scale]));
}

export const ROW_DIGEST_BYTES = 16;

/** A letter before each row's digest tells the split what to do with the row. */
export const RowRule = {
  /** Deliver it. */
  new: 'N',
  /** It is in the run's own ranges, but may have come early with the last run. Deliver it unless its digest is known. */
  ifUnknown: 'K',
  /** It is in the window, and may be late. Deliver it unless its digest is known. */
  extra: 'E',
  /** It was updated during the run, and now lies above the run's own ranges. Deliver it. */
  newExtra: 'A',
  /** Deliver it unless its digest is known. It has no check value, so it never leaves the window. */
  unmarked: 'U',
  /** Remember it, and do not deliver it. */
  skip: 'S',
} as const;
