import type { Flag, FlagGroup } from './flag';
import { type FlagName, GROUPS, type GroupName } from './flag-table';

interface Tool {
  about: string;
  usage: string;
  groups: GroupName[];
  /** The group whose meaning of a flag wins over another's. */
  overriding?: GroupName;
}

export const TOOLS = {
  import: {
    about: 'Copies a database table, or the result of a query, into a directory, Hive or HBase.',
    usage: 'decant import --connect <jdbc-url> (--table <name> | --query <sql>) [flags]',
    groups: [
      'connection',
      'connector',
      'source',
      'splits',
      'destination',
      'files',
      'output',
      'run',
      'hadoop',
      'codegen',
      'input',
      'incremental',
      'dates',
      'validation',
      'hiveServer',
      'hive',
      'hcatalogImport',
      'hbase',
      'hbaseImport',
      'accumulo',
    ],
  },
  export: {
    about: 'Copies files, or a table of Hive or HBase, into a database table, all or nothing.',
    usage: 'decant export --connect <jdbc-url> (--table <name> | --call <name>) --export-dir <path>',
    groups: [
      'connection',
      'connector',
      'exportSource',
      'exportDestination',
      'exportInput',
      'exportOutput',
      'dates',
      'run',
      'hadoop',
      'codegen',
      'validation',
      'hiveServer',
      'exportHive',
      'hbase',
    ],
  },
  merge: {
    about: "Lays one directory's rows over another's, keeping the newest row for each key.",
    usage: 'decant merge --new-data <path> --onto <path> --target-dir <path> --merge-key <a,b> [flags]',
    groups: ['merge', 'exportInput', 'mergeOutput', 'run', 'hadoop'],
  },
  'create-hive-table': {
    about: 'Creates the Hive table that an import would, and copies no row.',
    usage: 'decant create-hive-table --connect <jdbc-url> --table <name> [flags]',
    groups: ['connection', 'connector', 'hiveSource', 'output', 'hadoop', 'hiveServer', 'hive'],
  },
  rollback: {
    about: 'Swaps a table with the one that its last export replaced and kept.',
    usage: 'decant rollback --connect <jdbc-url> --table <name> [flags]',
    groups: ['connection', 'connector', 'rollback'],
  },
  'import-all-tables': {
    about: 'Imports every table and view of a database, each by itself.',
    usage: 'decant import-all-tables --connect <jdbc-url> [--warehouse-dir <path>] [flags]',
    groups: [
      'connection',
      'connector',
      'source',
      'splits',
      'destination',
      'allTables',
      'files',
      'output',
      'run',
      'hadoop',
      'codegen',
      'input',
      'dates',
      'validation',
      'hiveServer',
      'hive',
    ],
    overriding: 'allTables',
  },
  eval: {
    about: 'Runs one SQL statement, prints any result, and commits.',
    usage: 'decant eval --connect <jdbc-url> --query <sql> [flags]',
    groups: ['connection', 'connector', 'statement', 'inspection', 'hadoop'],
  },
  'list-tables': {
    about: "Prints the names of a database's tables and views.",
    usage: 'decant list-tables --connect <jdbc-url> [flags]',
    groups: ['connection', 'connector', 'inspection', 'hadoop'],
  },
  'list-databases': {
    about: "Prints the names of a server's databases.",
    usage: 'decant list-databases --connect <jdbc-url> [flags]',
    groups: ['connection', 'connector', 'inspection', 'hadoop'],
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
