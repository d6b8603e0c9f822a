export type ErrorCode =
  /** The job or the command line is malformed. */
  | 'InvalidJob'
  /** The worker's configuration is malformed, or does not cover the job's database or path. */
  | 'NotAllowed'
  | 'AccessDenied'
  | 'NotFound'
  | 'BadSql'
  /** A value cannot arrive exactly. */
  | 'BadValue'
  | 'RowTooLarge'
  /** The source's columns or files changed during the run. */
  | 'SourceChanged'
  /** A copy, as it was read back, differs from its source. */
  | 'Mismatch'
  | 'DestinationExists'
  | 'DiskFull'
  | 'DamagedJournal'
  /** Another run took the destination over. */
  | 'Superseded'
  /** A commit was sent, and nothing can say whether it arrived. */
  | 'OutcomeUnknown'
  /** An export with `commitEvery` was stopped, and its first parts are published. */
  | 'PartlyPublished'
  /** Some tables of a whole database's import failed. The failure's detail is the result, by table. */
  | 'TablesFailed'
  /** The run took longer than its `timeoutSeconds`, or than a limit that Temporal was given. */
  | 'TimedOut'
  /** Only from a command: it was interrupted, or its run was cancelled or terminated. */
  | 'Cancelled'
  /** Only from a command: a fault that Decant did not foresee. */
  | 'Internal'
  /** A service refused the request for a reason that has no code of its own. */
  | 'Refused'
  /** A service cannot be reached, or is busy. The only code that is worth a retry. */
  | 'Unavailable';

/**
 * A failure that the user can act on.
 *
 * The message says what to do next. It names job fields in backticks, alone (`split.by`) or with a value
 * (`destination.ifExists: append`), so that the command can swap in its own flags. A top-level one is `job.validate`.
 */
export class DecantError extends Error {
  override readonly name = 'DecantError';
  /** The database is down or read-only, as it is for a while in a failover. */
  declare mayBeFailover?: boolean;

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The job field at fault, as a dotted path. */
    readonly field?: string,
  ) {
    super(message);
  }

  get retryable(): boolean {
    return this.code === 'Unavailable';
  }
}

/** The last detail of a workflow's failure. */
export interface FailureDetails {
  field?: string;
  /** Whether to run the whole job again, where the code alone would mislead, as after a part of it has been published. */
  retryable?: boolean;
}

/** Every mention has a dot, so that a column which a message quotes, such as `runDate`, is never taken for a field. */
const FIELD_MENTION =
  /`(?:job\.|(?=(?:source|destination|format|split|incremental|backOff|badRows|columnTypes|hive|iceberg)\.))([^`:\s]+)(?:: ([^`]+))?`/g;

export function mentionField(field: string): string {
  return `\`${field.includes('.') ? '' : 'job.'}${field}\``;
}

/** Puts other words in place of the job fields that a message names. */
export function renameFields(message: string, rename: (field: string, value?: string) => string | undefined): string {
  return message.replace(FIELD_MENTION, (mention, field: string, value?: string) => rename(field, value) ?? mention);
}

/** Follows the error for a value that could be set aside. */
export const BAD_VALUE_HINT = '--dry-run --scan lists every such column, and `badRows.max` sets such rows aside.';

/** `example` is the error that one of them would have given. */
export function tooManyBadRows(max: number, example?: string): string {
  const advice = 'Correct them, or raise the limit. --dry-run --scan lists them by column.';
  return `More rows are bad than \`badRows.max: ${max}\` allows. ${advice}${example ? ` One of them: ${example}` : ''}`;
}

export function asInFailover(error: DecantError, mayBeFailover = true): DecantError {
  return Object.assign(error, { mayBeFailover });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Gives undefined in place of one kind of failure. */
export function unless<T>(code: ErrorCode, outcome: Promise<T>): Promise<T | undefined> {
  return outcome.catch((error: unknown) => {
    if (error instanceof DecantError && error.code === code) return undefined;
    throw error;
  });
}

/** Whether it is a fault that no retry would mend. */
export function isLasting(error: unknown): error is DecantError {
  return error instanceof DecantError && !error.retryable;
}

/** Says which of several tables a failure is about. */
export function inTable<T>(table: string | undefined, outcome: Promise<T>): Promise<T> {
  return outcome.catch((error: unknown) => {
    if (table === undefined || !(error instanceof DecantError)) throw error;
    throw Object.assign(new DecantError(error.code, `${table}: ${error.message}`), error);
  });
}

/** Whether a system call failed with one of these codes, such as ENOENT. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}
