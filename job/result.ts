import type { Column } from './columns';
import type { MirrorResult } from './mirror';
import type { Snapshot, Tally } from './proof';

/** How many values each rule changed. A rule that changed nothing is absent. */
export interface Altered {
  /** Zero dates written as NULL, or rounded to the year 1. */
  zeroDates?: number;
  /** Values whose line breaks or delimiters were dropped or replaced. */
  delimiters?: number;
  /** Values that lost digits or their time of day to `columnTypes`. */
  casts?: number;
  /** Times that were cut to whole milliseconds to fit Sqoop's types. */
  microseconds?: number;
  /** TIMESTAMP values in an hour that the clocks repeat, written or read with nothing to tell the two instants apart. */
  ambiguousTimes?: number;
  /** Times that had an offset of their own, and were written as the same instant in the job's zone. */
  offsets?: number;
  /** Numbers with more digits than their FLOAT or DOUBLE column keeps. */
  floatDigits?: number;
  /** Numbers and times that `destination.round` rounded to their column's scale. */
  rounded?: number;
  /** Values whose trailing spaces a CHAR column does not keep. */
  trailingSpaces?: number;
  /** Empty values that became NULL, in a database that knows no difference. */
  emptyStrings?: number;
  /** HBase row keys whose underscores were escaped, so that they can be read in only one way. */
  escapedKeys?: number;
  /** Rows whose key was stored in cells too, since they had no other value and HBase would have dropped them. */
  keyCells?: number;
}

/** The first few columns in which each rule changed a value. In a run of several tables, each is `table.column`. */
export type AlteredColumns = Partial<Record<keyof Altered, string[]>>;
export const MAX_ALTERED_COLUMNS = 10;

/** Beside the counts and not among them, since results and ledgers hold the counts as they are. */
const columnsOfCounts = new WeakMap<Altered, AlteredColumns>();

export function countAltered(altered: Altered, rule: keyof Altered, column?: string): void {
  altered[rule] = (altered[rule] ?? 0) + 1;
  if (column === undefined) return;
  if (!columnsOfCounts.has(altered)) columnsOfCounts.set(altered, {});
  addColumn(columnsOfCounts.get(altered) as AlteredColumns, rule, column);
}

function addColumn(columns: AlteredColumns, rule: keyof Altered, column: string): void {
  columns[rule] ??= [];
  if (columns[rule].length < MAX_ALTERED_COLUMNS && !columns[rule].includes(column)) columns[rule].push(column);
}

/** Gives new counts, which are in the columns that `counted` has seen. */
export function inColumnsOf(counted: Altered): Altered {
  const altered: Altered = {};
  const columns = columnsOfCounts.get(counted);
  if (columns) columnsOfCounts.set(altered, columns);
  return altered;
}

/** Counts with their columns, as plain data that can leave the thread which counted them. */
export function withColumns(altered: Altered): Pick<Totals, 'altered' | 'alteredColumns'> {
  const alteredColumns = columnsOfCounts.get(altered);
  return alteredColumns ? { altered, alteredColumns } : { altered };
}

/** One table's totals, for a sum with those of other tables. */
export function totalsOfTable(table: string | undefined, totals: Totals): Totals {
  const sum = sumTotals([totals]);
  for (const columns of Object.values((table && sum.alteredColumns) || {})) {
    for (const [index, column] of columns.entries()) columns[index] = `${table}.${column}`;
  }
  return sum;
}

export function addAltered(one: Altered, other: Altered, into: Altered = {}): Altered {
  const sum = sumTotals([one, other].map((each) => ({ rows: 0, bytes: 0, ...withColumns(each) })));
  if (sum.alteredColumns) columnsOfCounts.set(into, sum.alteredColumns);
  return Object.assign(into, sum.altered);
}

export interface Totals {
  rows: number;
  /** As stored, after compression. */
  bytes: number;
  altered: Altered;
  /** Absent if no value was changed. */
  alteredColumns?: AlteredColumns;
  /** Those that were set aside, and are not among `rows`. Absent unless the job allows any. */
  badRows?: number;
}

export interface ImportResult extends Totals {
  workflowId: string;
  /** The published directory, as a URL, or `hbase:` and a table's name. */
  dir: string;
  /** The table of Hive or Iceberg that was loaded, as `database.table`. */
  table?: string;
  files: number;
  /** The URL of the file of the rows that were set aside, if any were. */
  badRowsFile?: string;
  /** Of an incremental load: the cursor, which the next run may be given. Absent while the source is empty. */
  lastValue?: string;
  /** Of a merge: the old rows that gave way to a new one. */
  replaced?: number;
  /** With `incremental.deleteMissing`: the old rows whose keys the source no longer has. */
  removed?: number;
  mirror?: MirrorResult;
  /** The columns that the source has gained since the last load. Unless the load merges, earlier rows lack them. */
  addedColumns?: string[];
  /** What the source gave and the staged files gave back. */
  validated?: Tally;
  snapshot?: Snapshot;
  columns: Column[];
  warnings: string[];
}

/** What an import would do. */
export interface ImportPlan {
  dir: string;
  /** The table of Hive or Iceberg to load, with the column that each of `columns` fills. */
  table?: {
    name: string;
    isNew: boolean;
    replaces: boolean;
    columns: { name: string; type: string; comment?: string }[];
    /** These two are for Iceberg. */
    location?: string;
    partitionBy?: string[];
  };
  columns: Column[];
  estimatedRows: number;
  splitCount: number;
  /** The conditions of the first splits. */
  splits: string[];
  /** A new directory by one rename, a swap of the whole directory, file by file, or as a table needs. */
  publishMethod: 'create' | 'swap' | 'files' | 'puts' | 'direct' | 'convert' | 'insert' | 'snapshot';
  warnings: string[];
}

export function sumTotals(parts: readonly Totals[]): Totals {
  const sum: Totals = { rows: 0, bytes: 0, altered: {} };
  for (const { rows, bytes, altered, alteredColumns, badRows } of parts) {
    if (badRows !== undefined) sum.badRows = (sum.badRows ?? 0) + badRows;
    sum.rows += rows;
    sum.bytes += bytes;
    for (const [rule, count] of Object.entries(altered) as [keyof Altered, number][]) {
      sum.altered[rule] = (sum.altered[rule] ?? 0) + count;
      for (const column of alteredColumns?.[rule] ?? []) {
        sum.alteredColumns ??= {};
        addColumn(sum.alteredColumns, rule, column);
      }
    }
  }
  return sum;
}
