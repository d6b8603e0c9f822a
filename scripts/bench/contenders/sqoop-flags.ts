import type { Database } from '../data/database';
import type { ExportTask, ImportTask } from './tasks';

// The flags that Decant and Sqoop share.

export function loginFlags({ url }: Database, connections: number): string[] {
  return ['--connect', url, '--username', 'root', '-m', String(connections)];
}

export function importFlags({ table, connections, filter, destination }: ImportTask): string[] {
  const source = filter
    ? ['--query', `SELECT * FROM ${table.name} WHERE ${filter} AND $CONDITIONS`, '--split-by', 'id']
    : ['--table', table.name];
  const target = destination.url ? ['--target-dir', destination.url] : [];
  return [...loginFlags(table.database, connections), ...source, ...target];
}

export function exportFlags({ table, connections, dir }: ExportTask): string[] {
  return [
    ...loginFlags(table.database, connections),
    ...['--table', table.name, '--export-dir', `file://${dir}`, '--fields-terminated-by', '\\t'],
    ...['--input-null-string', '\\\\N', '--input-null-non-string', '\\\\N'],
  ];
}
