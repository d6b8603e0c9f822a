export type ColumnKind =
  /** A one-bit field, or a small integer that the source declares as a flag and that may hold other numbers. */
  | 'boolean'
  | 'integer'
  /** A bit field wider than one bit, delivered as an unsigned integer. */
  | 'bits'
  | 'year'
  | 'decimal'
  | 'float'
  | 'double'
  | 'date'
  /** A duration, which may be negative or longer than a day. */
  | 'time'
  /** A wall-clock time. */
  | 'datetime'
  /** An instant, delivered as the wall clock of the job's time zone, with its offset. */
  | 'timestamp'
  | 'text'
  | 'binary';

/** The kinds whose values reach a `RowSink` as `integer`. */
export const WHOLE_KINDS: readonly ColumnKind[] = ['boolean', 'integer', 'bits', 'year'];
/** Those that reach it as `dateTime`. */
export const DATED_KINDS: readonly ColumnKind[] = ['date', 'datetime', 'timestamp'];
export const TEMPORAL_KINDS: readonly ColumnKind[] = [...DATED_KINDS, 'time'];

export interface Column {
  name: string;
  kind: ColumnKind;
  /** The source's own name for the type, for people to read. */
  sourceType: string;
  nullable: boolean;
  unsigned: boolean;
  /** Digits after the point, for decimals and times, and for a float or double that declares them. */
  scale?: number;
  /** All the digits of a decimal. */
  precision?: number;
  /** The width of an integer, a bit field or a boolean. A boolean that is a bit field is `unsigned` too. */
  bits?: number;
  /** Of a timestamp, or text that holds some, whose rows are being read: the zone in which they arrive. */
  zone?: ZoneRules;
  /** What the login asks to have done with `0000-00-00`, while rows are being read. */
  zeroDates?: ZeroDates;
  /** Of a year whose rows are being read: cast to text, it is four digits and not its first day. */
  isPlainYear?: boolean;
  /** It is cast to text, unless the job gives it another type. */
  isTextByDefault?: boolean;
  /**
   * It holds values that the row model lacks. A reader of files gives NaN and the infinities of a float as numbers,
   * and those of a decimal, and infinite, BC and far dates, to `RowSink.text` as PostgreSQL prints them.
   */
  takesPrinted?: boolean;
  /** What the source ignores at the end of a value's text: the spaces of a `char(n)`, or the zeros of a fraction. */
  padding?: Padding;
  /** It is JSON that keeps each number as a double or a 64-bit integer. */
  roundsJsonNumbers?: boolean;
  /** It holds the HMAC of each value, by the key that this identifies. */
  maskKeyId?: string;
}

export const PADDINGS = ['spaces', 'zeros'] as const;
export type Padding = (typeof PADDINGS)[number];

/** Replacing a match by `$1` removes the padding, in Java as in JavaScript. */
export const PADDING_PATTERNS: Record<Padding, RegExp> = {
  spaces: /(^|[^ ]) +$(?![^ ])/,
  zeros: /[.]0*$|([.][0-9]*[1-9])0+$/,
};

export type ZeroDates = 'null' | 'fail' | 'round';

export function isBitField({ kind, bits, unsigned }: Column): boolean {
  return kind === 'bits' || (kind === 'boolean' && bits === 1 && unsigned);
}

/** Whether its times may have digits beyond the microsecond. */
export function hasNanoseconds({ kind, scale = 0 }: Column): boolean {
  return scale > 6 && TEMPORAL_KINDS.includes(kind);
}

/** A time zone, as the instants at which its clocks change and its offset before, between and after them, in seconds. */
export interface ZoneRules {
  changes: number[];
  offsets: number[];
  /** The changes are listed for every year up to 2128, and later years go on by the same rule. */
  recurs?: boolean;
}

/** The `sourceType` of a column that is known only by its name. */
export const UNKNOWN_TYPE = 'unknown';

export const MAX_ROW_BYTES = 64 * 1024 * 1024;

/** A query's column with no alias is named by its own text, which differs each day if it holds the run's date. */
export function isSameExpression(before: string, now: string, query = ''): boolean {
  const [earlier, own] = [before, now].map((name) => name.toLowerCase().replace(/\d+/g, '0'));
  const spells = (text: string): boolean => query.toLowerCase().includes(text.toLowerCase());
  const isName = /^[\p{L}_$][\p{L}\p{N}_$]*$/u.test(now) || spells(`\`${now}\``);
  return earlier === own && spells(now) && !isName;
}

/** The column that a job names, in backticks or not. One of the same case comes first. */
export function columnNamed(columns: Column[], typed: string): Column | undefined {
  const name = typed.replace(/^`(.+)`$/, '$1');
  return (
    columns.find((column) => column.name === name) ??
    columns.find((column) => column.name.toLowerCase() === name.toLowerCase())
  );
}
