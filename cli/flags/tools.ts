// Which flags each tool takes, and which of them stands for a job's field in a message.
import { basename } from 'node:path';
import { renameFields } from '../../job/errors';
import { usageError } from '../usage-error';
import { type Flag, type FlagGroup, spellFlag } from './flag';
import { type FlagName, GROUPS, type GroupName, PROPERTIES } from './flag-table';

interface Tool {
  about: string;
  usage: string;
  groups: GroupName[];
  /** The group whose meaning of a flag wins over another's. */
  overriding?: GroupName;
}

const LOGIN_GROUPS = ['connection', 'schema'] as const;
const FILE_GROUPS = ['destination', 'files', 'output', 'csv', 'input'] as const;
const LAKE_GROUPS = ['hiveServer', 'hive', 'icebergImport', 'catalog'] as const;
const TABLE_GROUPS = ['source', 'splits', 'sqlServer', ...FILE_GROUPS, ...LAKE_GROUPS] as const;
const ONE_TABLE_GROUPS = ['incremental', 'hcatalogImport', 'hbase', 'hbaseImport', 'accumulo'] as const;
const EXPORT_GROUPS = ['exportSource', 'exportDestination', 'exportInput', 'exportOutput', 'csv', 'sqlServer'] as const;
const RUN_GROUPS = ['dates', 'validation', 'badRows', 'timeLimit', 'run', 'hadoop', 'codegen'] as const;

export const TOOLS = {
  import: {
    about: 'Copies a database table, or the result of a query, into a directory, Hive, HBase or Iceberg.',
    usage: 'decant import --connect <jdbc-url> (--table <name> | --query <sql>) [flags]',
    groups: [...LOGIN_GROUPS, ...TABLE_GROUPS, ...ONE_TABLE_GROUPS, ...RUN_GROUPS],
  },
  export: {
    about: 'Copies files, or a table of Hive, HBase or Iceberg, into a database table, all or nothing.',
    usage: 'decant export --connect <jdbc-url> (--table <name> | --call <name>) --export-dir <path>',
    groups: [
      ...LOGIN_GROUPS,
      ...EXPORT_GROUPS,
      'hiveServer',
      'exportHive',
      'hbase',
      'icebergExport',
      'catalog',
      ...RUN_GROUPS,
    ],
  },
  'export-all-tables': {
    about: 'Copies a directory into each of several tables as one change, foreign keys between them included.',
    usage: 'decant export-all-tables --connect <jdbc-url> --warehouse-dir <path> [--tables <a,b>] [flags]',
    groups: [...LOGIN_GROUPS, 'exportAll', ...EXPORT_GROUPS.filter((name) => name !== 'sqlServer'), ...RUN_GROUPS],
    overriding: 'exportAll',
  },
  merge: {
    about: "Lays one directory's rows over another's, keeping the newest row for each key.",
    usage: 'decant merge --new-data <path> --onto <path> --target-dir <path> --merge-key <a,b> [flags]',
    groups: ['merge', 'exportInput', 'mergeOutput', 'timeLimit', 'run', 'hadoop'],
  },
  'create-hive-table': {
    about: 'Creates the Hive table that an import would, and copies no row.',
    usage: 'decant create-hive-table --connect <jdbc-url> --table <name> [flags]',
    groups: [...LOGIN_GROUPS, 'hiveSource', 'output', 'hadoop', 'hiveServer', 'hive'],
  },
  rollback: {
    about: 'Exchanges the rows of a table with those that its last export replaced and kept.',
    usage: 'decant rollback --connect <jdbc-url> (--table <name> | --tables <a,b>) [flags]',
    groups: [...LOGIN_GROUPS, 'rollback', 'hadoop'],
  },
  'import-all-tables': {
    about: 'Imports every table that list-tables prints, each by itself.',
    usage: 'decant import-all-tables --connect <jdbc-url> [--warehouse-dir <path>] [flags]',
    groups: [...LOGIN_GROUPS, ...TABLE_GROUPS, 'allTables', ...RUN_GROUPS],
    overriding: 'allTables',
  },
  eval: {
    about: 'Runs one SQL statement, prints any result, and commits.',
    usage: 'decant eval --connect <jdbc-url> --query <sql> [flags]',
    groups: ['connection', 'statement', 'inspection', 'hadoop'],
  },
  'list-tables': {
    about: "Prints the names of a database's tables, and with MySQL of its views.",
    usage: 'decant list-tables --connect <jdbc-url> [flags]',
    groups: [...LOGIN_GROUPS, 'inspection', 'hadoop'],
  },
  'list-databases': {
    about: "Prints the names of a server's databases.",
    usage: 'decant list-databases --connect <jdbc-url> [flags]',
    groups: ['connection', 'inspection', 'hadoop'],
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;
export type ToolFlags = ReadonlyMap<FlagName, Flag>;

export function groupsOf(tool: ToolName): FlagGroup[] {
  const { groups, overriding }: Tool = TOOLS[tool];
  return groups.map((name) => {
    const group: FlagGroup = GROUPS[name];
    if (!overriding || name === overriding) return group;
    const kept = Object.entries(group.flags).filter(([flag]) => !(flag in GROUPS[overriding].flags));
    return kept.length < Object.keys(group.flags).length ? { ...group, flags: Object.fromEntries(kept) } : group;
  });
}

export function flagsOf(tool: ToolName): ToolFlags {
  return new Map(groupsOf(tool).flatMap(({ flags }) => Object.entries(flags) as [FlagName, Flag][]));
}

/** They move no data, so they succeed, and a script that calls one goes on. */
const NEEDLESS_TOOLS = new Map([
  [
    'codegen',
    'codegen is not needed, and wrote nothing. Decant generates no Java: it reads the columns at each run and ignores ' +
      '--jar-file and --class-name. Give the delimiters of this line to the import, export or merge that used its class.',
  ],
  [
    'metastore',
    'metastore is not needed, and started nothing. Saved jobs are kept in Temporal, so every machine that reaches ' +
      'the same namespace shares them. See decant job --help.',
  ],
]);

/** Why one of Sqoop's tools is not needed, if that is so. Fails for the one that is needed and missing. */
export function explainAbsence(tool: string): string | undefined {
  if (tool !== 'import-mainframe') return NEEDLESS_TOOLS.get(tool);
  throw usageError(
    'import-mainframe is not supported. It fetches data sets by FTP, and Decant moves database tables. ' +
      'Fetch them with an FTP client and hdfs dfs -put.',
  );
}

/** The tool that a link such as `sqoop-import` stands for, as arguments. */
export function toolInName(program: string): string[] {
  return /^sqoop-([a-z-]+)$/.exec(basename(program))?.slice(1) ?? [];
}

/** Rewrites the job fields that a message names as the flags that set them. `respell` may put one flag for another. */
export function nameFlags(message: string, tool: ToolName, respell: (flag: string) => string = String): string {
  return renameFields(message, (field, value) => flagsOfField(tool, field, value)?.map(respell).join(' or '));
}

/** As `nameFlags`, except that another flag replaces the rows of an Iceberg or Hive table. */
export function nameJobFlags(message: string, tool: ToolName, { destination }: { destination: object }): string {
  // There --delete-target-dir clears only a scratch directory.
  if ('hive' in destination)
    return nameFlags(message.replaceAll('`destination.ifExists: replace`', '--hive-overwrite'), tool);
  const replacing = 'iceberg' in destination ? '--iceberg-overwrite' : '--delete-target-dir';
  return nameFlags(message, tool, (flag) => flag.replace('--delete-target-dir', replacing));
}

/** The flags that set a field, or that set it to `value`. */
export function flagsOfField(tool: ToolName, field: string, value?: string): string[] | undefined {
  const byField = flagsByField(tool);
  const flags = byField.get(field);
  // An entry of a list or map, such as `columnTypes.price`, has the flag of the whole.
  const ofAnyValue = flags ?? byField.get(field.replace(/\.[^.]+$/, ''));
  if (value === undefined) return ofAnyValue;
  return byField.get(`${field}: ${value}`) ?? (flags?.length === 1 ? [`${flags[0]} ${value}`] : ofAnyValue);
}

function flagsByField(tool: ToolName): Map<string, string[]> {
  const flags = new Map(Object.entries(PROPERTIES).map(([field, { key }]) => [field, [`-D ${key}`]]));
  flags.set('incremental.reset', ['decant job NAME --set-last-value']);
  if (tool === 'export-all-tables') flags.set('destination.table', ['--tables']);
  else flags.set('destination.mode: upsert', ['--update-key with --update-mode allowinsert']);
  for (const [name, flag] of flagsOf(tool)) {
    for (const field of flag.fields ?? []) flags.set(field, [...(flags.get(field) ?? []), spellFlag(name, flag)]);
  }
  return flags;
}
