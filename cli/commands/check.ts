import { DecantError } from '../../job/errors';
import { withFacts } from '../command-error';
import { type Disposition, spellFlag } from '../flags/flag';
import type { FlagName } from '../flags/flag-table';
import { explainAbsence, flagsOf, type ToolName, toolInName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import { defineJob, flagToolOf, SAVABLE, type SavableName } from '../saved-jobs/define-job';
import { type JobLine, parseJobLine } from '../saved-jobs/job-line';
import { driverKeyOf, readBridge } from '../translate/bridge';
import { parseExportAllLine } from '../translate/export-all-line';
import { parseExportLine } from '../translate/export-line';
import { DELIMITER_FLAGS } from '../translate/file-format';
import {
  parseCreateHiveTableLine,
  parseImportAllLine,
  parseImportLine,
  parseVerifyLine,
} from '../translate/import-line';
import {
  type FileLine,
  parseEvalLine,
  parseListingLine,
  parseMergeLine,
  parseRollbackLine,
} from '../translate/transfer-line';
import { UsageError, usageError } from '../usage-error';

const USAGE = 'Usage: decant check [--json] -- TOOL [flags]';
const HELP = `${USAGE}\n\nSays whether a Sqoop command line can run, and how it would differ. It connects to nothing.`;

/** It holds no value from the line, since any may be a password. */
export interface LineCheck {
  flags: { flag: string; status: Disposition; reason?: string }[];
  differences: string[];
  notes: string[];
  /** Absent if the line can run. */
  refusal?: string;
}

type Warnings = Pick<FileLine<unknown>, 'warnings' | 'ignored'>;
type Parse = (args: string[]) => Warnings | undefined;

/** The parsers that the tools themselves use, none of which connects or reads a password. */
const PARSERS: Partial<Record<ToolName, Parse>> = {
  import: parseImportLine,
  'import-all-tables': parseImportAllLine,
  export: parseExportLine,
  'export-all-tables': parseExportAllLine,
  'create-hive-table': parseCreateHiveTableLine,
  merge: parseMergeLine,
  rollback: parseRollbackLine,
  eval: parseEvalLine,
  'list-tables': (args) => parseListingLine('list-tables', args),
  'list-databases': (args) => parseListingLine('list-databases', args),
};

/** Sqoop finds these services through Hadoop's configuration. `needs` holds flags and tools. */
const ADDRESSES = [
  { needs: ['hive-import', 'hcatalog-table', 'create-hive-table'], flag: 'hs2-url', variable: 'DECANT_HIVE_URL' },
  { needs: ['hbase-table'], flag: 'hbase-url', variable: 'DECANT_HBASE_URL' },
  { needs: ['iceberg-table', 'iceberg-namespace'], flag: 'iceberg-url', variable: 'DECANT_ICEBERG_URL' },
] as const;

/** Judges a Sqoop command line, from its tool's name on. */
export function checkLine([tool = '', ...args]: string[]): LineCheck {
  const result: LineCheck = { flags: [], differences: [], notes: [] };
  try {
    const absence = explainAbsence(tool);
    if (absence) result.notes.push(absence);
    else if (tool === 'job') checkJob(args, result);
    else if (tool === 'verify') checkTool('import', args, parseVerifyLine, result);
    else if (Object.hasOwn(PARSERS, tool))
      checkTool(tool as ToolName, args, PARSERS[tool as ToolName] as Parse, result);
    else if (tool !== 'help' && tool !== 'version') {
      throw usageError(`${/^[a-z][a-z-]*$/.test(tool) ? tool : 'The first argument'} is not one of Sqoop's tools.`);
    }
    return result;
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    // A flag that is honoured as a rule may be refused for its value, or for the flags beside it.
    const culprit = error instanceof UsageError ? error.flag : undefined;
    const flags = result.flags.map((each) =>
      each.flag === culprit && each.status !== 'refused' ? { flag: each.flag, status: 'refused' as const } : each,
    );
    return { ...result, flags, refusal: error.message };
  }
}

function checkTool(tool: ToolName, args: string[], parse: Parse, result: LineCheck): void {
  const line = new CommandLine(tool, args);
  for (const [name, flag] of flagsOf(tool)) {
    if (!line.has(name)) continue;
    const isOverridden = line.has(flag.unless as FlagName);
    const status = isOverridden ? 'ignored' : flag.disposition;
    const reason = isOverridden ? `--${flag.unless} overrides it.` : flag.about;
    result.flags.push({ flag: spellFlag(name, flag), status, ...(status !== 'honoured' && { reason }) });
  }
  const parsed = line.has('help') ? undefined : parse(args);
  if (!parsed) return;
  result.differences.push(...differencesOf(tool, line));
  addWarnings(parsed, result);
  if (readBridge(line)) {
    result.notes.push(
      "Where the line runs, it needs a JDK and the driver's jar: in -libjars, $SQOOP_HOME/lib or HADOOP_CLASSPATH.",
    );
  }
  for (const { needs, flag, variable } of ADDRESSES) {
    const isNeeded = needs.some((name) => name === tool || line.has(name as FlagName));
    if (isNeeded && !line.has(flag) && !process.env[variable]) {
      result.notes.push(`Where the line runs, it needs --${flag}, ${variable} or a worker that has the address.`);
    }
  }
}

/** A flag that is honoured as a rule may have no effect on this line. */
function addWarnings({ warnings, ignored }: Warnings, { flags, notes }: LineCheck): void {
  for (const each of flags) {
    const reason = ignored[each.flag];
    if (reason && each.status === 'honoured') Object.assign(each, { status: 'ignored', reason });
  }
  notes.push(...warnings.filter((warning) => !Object.values(ignored).includes(warning)));
}

function checkJob(args: string[], result: LineCheck): void {
  const line = parseJobLine(args);
  if (line === 'help') return;
  result.flags.push(...line.flags.map((name) => ({ flag: `--${name}`, status: 'honoured' as const })));
  for (const each of result.flags.filter(({ flag }) => flag.startsWith('--meta-'))) {
    Object.assign(each, { status: 'ignored', reason: 'Saved jobs are kept in Temporal.' });
  }
  if (line.action === 'create') {
    if (Object.hasOwn(SAVABLE, line.tool ?? ''))
      checkTool(flagToolOf(line.tool as SavableName), line.args, () => defineJob(line), result);
    else defineJob(line);
  } else if (line.apply) {
    result.notes.push('The file is not compared with the saved jobs. For that, run decant job --apply with --dry-run.');
  } else if (line.name) {
    result.notes.push("The saved job is not looked up. One from Sqoop's metastore must be created again in Decant.");
    checkOverrides(line, result);
  }
}

/** The job's tool is not known from here, so these flags pass if any tool that can be saved takes them. */
function checkOverrides({ action, args }: JobLine, result: LineCheck): void {
  if (action !== 'exec' && action !== 'backfill') return;
  const takes = (tool: ToolName): boolean => {
    try {
      new CommandLine(tool, args).applyDispositions();
      return true;
    } catch {
      return false;
    }
  };
  const tool = (Object.keys(SAVABLE) as SavableName[]).map(flagToolOf).find(takes) ?? 'import';
  checkTool(tool, args, () => void new CommandLine(tool, args).applyDispositions(), result);
}

/** As `checkLine`, and checks the file of a `job --apply` too. */
export async function checkWithFiles(words: string[]): Promise<LineCheck> {
  // A relative path needs some user's home. Any will do here, so a check needs no Kerberos ticket.
  process.env.HADOOP_USER_NAME ||= 'anybody';
  const result = checkLine(words);
  const line = words[0] === 'job' && !result.refusal ? parseJobLine(words.slice(1)) : 'help';
  if (line === 'help' || !line.apply) return result;
  try {
    await (await import('../job-files/apply.js')).readJobFile(line.apply);
    return result;
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    return { ...result, refusal: error.message };
  }
}

export async function runCheck(args: string[]): Promise<void> {
  const start = args.findIndex((token) => !['--json', '--help', '--'].includes(token));
  const own = start < 0 ? args : args.slice(0, start);
  if (own.includes('--help')) return console.log(HELP);
  if (start < 0) throw usageError(`Give a command line to check. ${USAGE}`);

  const result = await checkWithFiles(withoutProgram(args.slice(start)));
  if (!own.includes('--json')) console.log(describeCheck(result));
  else if (!result.refusal) console.log(JSON.stringify(result));
  const flag = result.flags.find(({ status }) => status === 'refused')?.flag;
  if (result.refusal) throw withFacts(usageError(`The line cannot run. ${result.refusal}`), { flag, result });
}

/** A line may be pasted whole, from `sqoop` or `/usr/bin/sqoop-import` on. */
function withoutProgram([first = '', ...rest]: string[]): string[] {
  const tool = toolInName(first);
  return tool.length > 0 || /(^|\/)(sqoop|decant)$/.test(first) ? [...tool, ...rest] : [first, ...rest];
}

export function describeCheck({ flags, differences, notes, refusal }: LineCheck): string {
  const width = Math.max(0, ...flags.map(({ flag }) => flag.length));
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [[`${title}:`, ...lines].join('\n  ')] : [];
  const row = ({ flag, status, reason = '' }: LineCheck['flags'][number]): string =>
    `${flag.padEnd(width)}  ${status.padEnd(8)}  ${reason}`.trimEnd();
  return [
    ...section('Flags', flags.map(row)),
    ...section('Differences from Sqoop', differences),
    ...section('Notes', notes),
    ...(refusal ? [] : ['The line can run.']),
  ].join('\n\n');
}

// Where a line that runs gives something other than Sqoop would. docs/migrating-from-sqoop.md has the whole list.
type Test = (has: (...flags: FlagName[]) => boolean) => boolean;
/** One that names a database, by its key in databases/drivers.ts, is for that one alone. */
type Difference = [applies: Test, text: string, database?: string];

const always: Test = () => true;
const isIceberg: Test = (has) => has('iceberg-table', 'iceberg-namespace');
const isTyped: Test = (has) => isIceberg(has) || has('as-parquetfile', 'as-avrodatafile');
const hasTrueTypes: Test = (has) => isTyped(has) && !isIceberg(has) && !has('sqoop-types');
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
  [hasTrueTypes, 'A TINYINT(1) keeps its number, where Sqoop writes a boolean.', 'mysql'],
  [(has) => !isIceberg(has) && !hasTrueTypes(has) && !(isTextFile(has) && has('direct')), 'A TINYINT(1) other than 0 or 1 stops the run, where Sqoop writes true. tinyInt1isBit=false keeps the number.', 'mysql'],
  [(has) => isTextFile(has) && !isDelimited(has) && !has('direct'), 'A value that holds a comma or a line break, starts with a quote or reads as NULL is quoted. Sqoop leaves it bare.'],
  [(has) => isTextFile(has) && isDelimited(has), 'A value that the delimiters cannot carry stops the run, where Sqoop writes a broken record.'],
  [(has) => isTextFile(has) && has('hive-drop-import-delims', 'hive-delims-replacement'), "The line's own delimiters are dropped or replaced too, where nothing protects them."],
  [hasTrueTypes, "Decimals, dates and times get their real types. Give --sqoop-types for Sqoop's strings and milliseconds."],
  [(has) => has('direct') && !isIceberg(has), 'With --direct, binary values are hex and BIT values numbers. No mysqldump runs.', 'mysql'],
  [(has) => has('direct') && !isIceberg(has), 'With --direct, --columns and -m count, carriage returns stay, and Parquet or Avro is written if asked for. No psql runs.', 'postgres'],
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
    [always, 'A table that fails does not stop the others. The command still fails.'],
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

function differencesOf(tool: ToolName, line: CommandLine): string[] {
  const driver = driverKeyOf(line);
  return (DIFFERENCES[tool] ?? [])
    .filter(([applies, , database = driver]) => database === driver && applies(line.has.bind(line)))
    .map(([, text]) => text);
}
