import type { Column } from './table';

/** Gives DuckDB's query for the files in a folder, in one tool's dialect. */
export type Reader = (dir: string, columns: Column[]) => string;

function csv(files: string, columns: Column[], dialect: string): string {
  const types = columns.map(({ name, type }) => `'${name}': '${type}'`);
  return `read_csv('${files}', header = false, auto_detect = false, columns = {${types}}, ${dialect})`;
}

function select(columns: Column[], value: (column: Column, i: number) => string, from: string): string {
  return `SELECT ${columns.map((column, i) => `(${value(column, i)})::${column.type} AS ${column.name}`)} FROM ${from}`;
}

const quoted =
  (escapeCharacter: string): Reader =>
  (dir, columns) =>
    `FROM ${csv(`${dir}/part-*`, columns, `quote = '"', escape = '${escapeCharacter}', nullstr = 'null'`)}`;

/** MySQL's tools put a backslash before the line breaks and quotes that the samples hold. */
const unescaped = ({ name, type }: Column): string =>
  type === 'TEXT' ? `replace(replace(${name}, '\\n', chr(10)), '\\"', '"')` : name;

export const rfc4180 = quoted('"');
export const backslashedQuotes = quoted('\\');

export const psqlCsv: Reader = (dir, columns) => `FROM ${csv(`${dir}/*`, columns, `quote = '"', escape = '"'`)}`;

/** A row as the `mariadb` client prints it. */
export const clientLine = (values: (string | undefined)[]): string =>
  `${values.map((value) => value?.replaceAll('\n', '\\n') ?? 'NULL').join('\t')}\n`;

export const clientText: Reader = (dir, columns) =>
  select(columns, unescaped, csv(`${dir}/[!._]*`, columns, `delim = '\t', quote = '', nullstr = 'NULL'`));

/** Reads one file of an export's input. */
export const loadDataText: Reader = (file, columns) =>
  `FROM ${csv(file, columns, `delim = '\t', quote = '', nullstr = '\\N'`)}`;

export const mysqldumpValues: Reader = (dir, columns) =>
  select(columns, unescaped, csv(`${dir}/part-*`, columns, `quote = '''', escape = '''', nullstr = 'NULL'`));

/** mydumper writes each row of an INSERT on a line, which is a JSON array but for its brackets and NULL. */
export const insertStatements: Reader = (dir, columns) => {
  const lines = csv(`${dir}/*.sql`, [{ name: 'line', type: 'TEXT' }], `delim = '\x01', quote = ''`);
  const array = `'[' || replace(rtrim(substr(line, 2), '),;'), ',NULL', ',null') || ']'`;
  const rows = `(SELECT from_json(${array}, '["TEXT"]') AS fields FROM ${lines} WHERE line LIKE '(%')`;
  return select(columns, (_, i) => `fields[${i + 1}]`, rows);
};

export const snappyParquet: Reader = (dir, columns) => {
  const files = `'${dir}/*.parquet'`;
  const isSnappy = `(SELECT bool_and(compression = 'SNAPPY') FROM parquet_metadata(${files}))`;
  return select(columns, ({ name }) => name, `read_parquet(${files}) WHERE ${isSnappy}`);
};
