// Where a line that runs gives something other than Sqoop would. docs/migrating-from-sqoop.md has the whole list.

import { parseJdbcUrl } from '../../databases/drivers';
import type { FlagName } from '../flags/flag-table';
import type { ToolName } from '../flags/tools';
import type { CommandLine } from '../parser/command-line';
import { DELIMITER_FLAGS } from './file-format';

type Test = (has: (...flags: FlagName[]) => boolean) => boolean;
/** One that names a database, by its key in databases/drivers.ts, is for that one alone. */
type Difference = [applies: Test, text: string, database?: string];

const always: Test = () => true;
const isTyped: Test = (has) => has('as-parquetfile', 'as-avrodatafile');
const isTextFile: Test = (has) => !isTyped(has) && !has('hive-import', 'hcatalog-table', 'hbase-table');
const isDelimited: Test = (has) => has(...DELIMITER_FLAGS, 'mysql-delimiters');

const SCHEMA: Difference = [
  (has) => has('schema') && has('driver'),
  '--schema counts beside --driver too.',
  'postgres',
];
const VALIDATION: Difference = [
  (has) => has('validate'),
  'Validation compares contents as well as counts, and before the publish. A mismatch changes nothing.',
];

// biome-ignore format: one difference to a line
const IMPORT: Difference[] = [
  [always, 'Values are exact where Sqoop rounds or clamps them: FLOAT, TIME, BIT(n) and unsigned BIGINT.', 'mysql'],
  [always, 'Values are exact where Sqoop cuts or moves them, such as time, timetz and money. Types such as uuid, json and arrays need no mapping.', 'postgres'],
  [isTextFile, 'A TINYINT(1) other than 0 or 1 stops the run, where Sqoop writes true. tinyInt1isBit=false keeps the number.', 'mysql'],
  [(has) => isTextFile(has) && !isDelimited(has) && !has('direct'), 'A value that holds a comma or a line break, starts with a quote or reads as NULL is quoted. Sqoop leaves it bare.'],
  [(has) => isTextFile(has) && isDelimited(has), 'A value that the delimiters cannot carry stops the run, where Sqoop writes a broken record.'],
  [(has) => isTextFile(has) && has('hive-drop-import-delims', 'hive-delims-replacement'), "The line's own delimiters are dropped or replaced too, where nothing protects them."],
  [(has) => isTyped(has) && !has('sqoop-types'), "Decimals, dates and times get their real types. Give --sqoop-types for Sqoop's strings and milliseconds."],
  [(has) => has('direct'), 'With --direct, binary values are hex and BIT values numbers. No mysqldump runs.', 'mysql'],
  [(has) => has('direct'), 'With --direct, --columns and -m count, carriage returns stay, and Parquet or Avro is written if asked for. No psql runs.', 'postgres'],
  SCHEMA,
  [(has) => has('delete-target-dir'), 'The old directory stays until the new data is whole. Sqoop deletes it first.'],
  VALIDATION,
  [(has) => has('incremental'), 'Rows that commit late still arrive, once. The same --last-value again adds only the rows that the destination lacks.'],
  [(has) => has('hive-import'), "A new Hive table gets exact types, and escapes so that every value survives. An existing table's own format wins over the flags."],
  [(has) => has('hbase-table') && !has('hbase-row-key'), 'The row key is the whole primary key. Sqoop takes its first column, and merges rows that share it.'],
];

// biome-ignore format: one difference to a line
const DIFFERENCES: Partial<Record<ToolName, Difference[]>> = {
  import: [
    [always, 'Splits hold equal rows, not equal key ranges, so a row may be in another file. Rows with a NULL split value are kept.'],
    [(has) => has('split-by') && !has('consistent'), 'The primary key cuts the splits, whatever --split-by names. A source with no key is read by one connection.', 'mysql'],
    [(has) => has('split-by') && !has('consistent'), 'The primary key cuts the splits, whatever --split-by names.', 'postgres'],
    ...IMPORT,
  ],
  'import-all-tables': [
    [always, 'Tables run side by side, with -m connections for all of them. A small table gets one connection and one file.'],
    [always, 'A table that fails does not stop the others. The exit code is still 1.'],
    ...IMPORT,
  ],
  export: [
    [always, 'The table gets every row or none. Sqoop leaves the rows before a failure.'],
    [always, 'A line with too few or too many fields, or a value that does not fit, stops the run. Sqoop pads, drops or rounds.'],
    VALIDATION,
    SCHEMA,
    [(has) => has('update-key'), 'The last line for a key wins, and lines that match no row are counted.'],
  ],
  merge: [[always, 'Columns and delimiters come from the files or the flags, and not from a generated class.']],
  eval: [[always, 'BIT and YEAR values are printed as numbers, zero dates as they are, and bytes that are not UTF-8 as hex.', 'mysql']],
};

export function differencesOf(tool: ToolName, line: CommandLine): string[] {
  const url = line.get('connect');
  const driver = url && parseJdbcUrl(url).driver;
  return (DIFFERENCES[tool] ?? [])
    .filter(([applies, , database = driver]) => database === driver && applies(line.has.bind(line)))
    .map(([, text]) => text);
}
