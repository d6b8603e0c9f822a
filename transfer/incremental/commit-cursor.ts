import { crc32 } from 'node:zlib';
import type { Cursor } from '../../job/cursor';
import type { Journal } from '../../stores/journal/journal';
import { digestsPath, extraPath } from './delivered-rows';
import { addLoad, recordedCursors } from './loads';
import { findCursor } from './recorded-cursors';

/** Covers a change to summer time, and clocks that disagree. */
const CLOCK_MARGIN_MS = 65 * 60_000;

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
