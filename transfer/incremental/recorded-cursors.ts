// Finds a job's own cursor among a destination's, and commits its next. Several sources, such as shards, may each have one.
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Login } from '../../databases/database';
import type { Cursor } from '../../job/cursor';
import type { CheckedImportJob } from '../../job/import-job';
import type { Incremental } from '../../job/incremental';
import type { Journal } from '../../stores/journal/journal';
import { bareName } from './checked-rows';
import { digestsPath, extraPath } from './delivered-rows';
import { addLoad, recordedCursors } from './loads';

/** Covers a change to summer time, and clocks that disagree. */
const CLOCK_MARGIN_MS = 65 * 60_000;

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

/** The cursors for a commit: those of other sources as they were, and this run's with the digests of its splits. */
export async function cursorsToCommit(
  journal: Journal,
  claim: number,
  stagedNames: string[],
  next?: Cursor,
): Promise<Cursor[] | undefined> {
  const recorded = recordedCursors(journal, await journal.lastCommit());
  if (!next) return recorded;

  const { staged } = journal.workFolder(claim);
  const delivered = { file: journal.newDeliveredFile(claim), crc32: 0, bytes: 0 };
  async function* digests(): AsyncIterable<Buffer> {
    for (const name of stagedNames) {
      for await (const chunk of journal.store.read(digestsPath(`${staged}/${name}`))) {
        delivered.crc32 = crc32(chunk, delivered.crc32);
        delivered.bytes += chunk.length;
        yield chunk;
      }
    }
  }
  await journal.store.write(`${journal.folder}/${delivered.file}`, digests());

  const previous = findCursor(recorded, next);
  // A rerun from an older value may leave some partitions alone, so the earlier ones stay listed.
  const partitions = next.partitions
    ? [...new Set([...(previous?.partitions ?? []), ...next.partitions])]
    : previous?.partitions;
  const names = new Set((await journal.store.list(staged)).map(({ name }) => name));
  const hasExtra = stagedNames.some((name) => names.has(extraPath(name)));
  const [load] = next.loads ?? [];
  const ahead = next.ahead && { upTo: endOfReading(next.ahead) };
  const extra = hasExtra && load?.extra ? { ...load.extra, ...ahead } : undefined;
  const loads = load ? addLoad(previous?.loads ?? [], { ...load, extra }) : next.loads;
  const others = (recorded ?? []).filter((cursor) => cursor !== previous);
  return [...others, { ...next, partitions, delivered, loads, ahead }];
}

/** The latest time that the splits can have met on the server's clock. */
function endOfReading({ upTo, plannedAt = 0 }: NonNullable<Cursor['ahead']>): string {
  return String(BigInt(upTo) + BigInt(Math.max(0, Date.now() - plannedAt) + CLOCK_MARGIN_MS) * 1000n);
}
