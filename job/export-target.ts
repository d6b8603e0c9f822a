// How the fields of an export's input find the columns of its target.
import type { Column } from './columns';
import type { ExportDestination, TargetColumn, TargetTable } from './export-steps';

/** A column of a table, or a parameter of a procedure, as the database declares it. */
export interface DeclaredColumn {
  column: TargetColumn;
  /** `SELECT *` leaves it out. */
  invisible?: boolean;
  /** It is invisible, and holds data that the server could not work out again. */
  hidesData?: boolean;
  /** The server numbers the rows that have no value for it. */
  autoIncrement?: boolean;
  /** A new row needs a value for it. */
  required: boolean;
}

/** The names that the input gives its fields. */
export interface FieldNames {
  names: string[];
  /** Every field of a header must be a column. With the other origins, extra fields are left out. */
  origin: 'header' | 'schema' | 'hive';
  /** For each column, the name of the field that holds it. */
  match(columns: string[]): (string | undefined)[];
}

/** What can be learnt of an input that does not name its fields. */
export interface FieldPositions {
  /** The columns that the import which wrote it recorded, in their order. */
  recorded?: string[];
  /** A file that another program has written since. */
  findEdited(): Promise<string | undefined>;
  /** How many of these columns its records have fields for. */
  count(columns: Column[]): Promise<number>;
}

export interface ProbedTarget {
  target: TargetTable;
  warnings: string[];
}

/** What an export's source may ask about the target. Neither method changes anything. */
export interface TargetProbe {
  readColumns(): Promise<DeclaredColumn[]>;
  /** Finds where each field goes and how the rows will be published. */
  probe(fields?: FieldNames | FieldPositions): Promise<ProbedTarget>;
}

export function targetName({ table, procedure }: ExportDestination): string {
  return (table ?? procedure) as string;
}

/** By its exact name, or else by a name that differs only in case and that no other column shares. */
export function findColumn<T extends DeclaredColumn>(declared: T[], name: string): T | undefined {
  const alike = declared.filter(({ column }) => column.name.toLowerCase() === name.toLowerCase());
  return alike.length === 1 ? alike[0] : alike.find(({ column }) => column.name === name);
}
