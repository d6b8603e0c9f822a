// Which of a destination's cursors is a job's own. Several sources may append to one directory, as shards do.
import { createHash } from 'node:crypto';
import type { Login } from '../../databases/database';
import type { Cursor } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import type { Incremental } from '../../job/incremental';
import { bareName } from './checked-rows';

export type CursorKey = Pick<Cursor, 'name' | 'source' | 'column'>;

export function cursorKey(job: CheckedImportJob, login: Login): CursorKey {
  const { name, column } = job.incremental as Incremental;
  return { name, column, source: sourceDigest(job, login) };
}

/** It is stored, so a source with no schema must keep the digest that it has. */
export function sourceDigest({ source }: CheckedImportJob, { host, port, database, currentSchema }: Login): string {
  const schema = source.schema ?? currentSchema ?? [];
  const identity = [host.toLowerCase(), port, database, source.table, source.where, source.query].concat(schema);
  return createHash('sha256').update(JSON.stringify(identity)).digest('hex').slice(0, 32);
}

export function isOnSameColumn(cursor: Cursor, { column }: Pick<CursorKey, 'column'>): boolean {
  return bareName(cursor.column) === bareName(column);
}

/** By name first, which outlasts a move to another server, and then by source, which outlasts a new name. */
export function findCursor(
  cursors: Cursor[] | undefined,
  key: Partial<CursorKey> & Pick<CursorKey, 'column'>,
): Cursor | undefined {
  const candidates = (cursors ?? []).filter((cursor) => isOnSameColumn(cursor, key));
  return (
    candidates.find(({ name }) => name !== undefined && name === key.name) ??
    candidates.find(({ source }) => source === key.source)
  );
}
