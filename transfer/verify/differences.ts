import { RowSummary } from '../../databases/shared/row-summary';
import { type HashedColumn, RowHasher, RunningTally } from '../../formats/checksum/row-hasher';
import { TeeSink } from '../../formats/checksum/tee-sink';
import { type Comparison, type DIFFERENCES, isSameTally, sumTallies, type Tally } from '../../job/proof';
import type { RowSink } from '../../job/row-sink';

const BUCKETS = 2 ** 16;
/** Bounds the memory of the second pass. */
const MAX_KEYS = 100_000;
const SHOWN_KEYS = 10;
const SHOWN_CHARACTERS = 200;

type Kind = (typeof DIFFERENCES)[number];
type Side = 'source' | 'files';

/** For each side, what feeds all its rows to a sink, the same ones each time. */
interface Sides extends Record<Side, (sink: RowSink) => Promise<void>> {
  columns: HashedColumn[];
  key: number[];
}

interface Entry extends Record<Side, { rows: number; sum: number }> {
  label: string;
}

/**
 * Compares two sides in bounded memory. One pass tallies the rows in buckets, by the hash of their keys. Only if the
 * sides differ, a second one collects the keys of the buckets that do.
 */
export async function compareSides(sides: Sides): Promise<Comparison> {
  const source = await tallyBuckets(sides, sides.source);
  const files = await tallyBuckets(sides, sides.files);
  const unequal = [...source.keys()].filter((at) => !isSameTally(source[at] as Tally, files[at] as Tally));

  const chosen = new Set<number>();
  let keys = 0;
  for (const bucket of unequal) {
    keys += Math.max(source[bucket]?.rows ?? 0, files[bucket]?.rows ?? 0);
    if (keys > MAX_KEYS && chosen.size > 0) break;
    chosen.add(bucket);
  }
  const { entries, isFull } = await collectKeys(sides, chosen);
  return {
    matches: unequal.length === 0,
    source: sumTallies(source),
    files: sumTallies(files),
    differences: classify(entries),
    isComplete: chosen.size === unequal.length && !isFull,
  };
}

async function tallyBuckets({ columns, key }: Sides, feed: Sides[Side]): Promise<Tally[]> {
  const buckets = Array.from({ length: BUCKETS }, () => new RunningTally());
  let bucket = 0;
  const keys = new RowHasher(onlyKey(columns, key), ({ low }) => {
    bucket = low & (BUCKETS - 1);
  });
  await feed(new TeeSink(keys, new RowHasher(columns, (hash) => buckets[bucket]?.add(hash))));
  return buckets.map(({ total }) => total);
}

async function collectKeys(sides: Sides, buckets: Set<number>): Promise<{ entries: Entry[]; isFull: boolean }> {
  const { columns, key } = sides;
  const entries = new Map<string, Entry>();
  const row = new RowSummary();
  let entry: Entry | undefined;
  let isFull = false;
  const keys = new RowHasher(onlyKey(columns, key), ({ high, low }) => {
    entry = undefined;
    if (!buckets.has(low & (BUCKETS - 1))) return;
    const id = `${high} ${low}`;
    entry = entries.get(id);
    isFull ||= !entry && entries.size >= 2 * MAX_KEYS;
    if (entry || isFull) return;
    const label = key.map((index) => `${columns[index]?.name}=${row.values[index]}`).join(', ');
    // Through a buffer, since a slice would keep the whole string alive.
    const short = Buffer.from(label.slice(0, SHOWN_CHARACTERS)).toString();
    entry = { label: short, source: { rows: 0, sum: 0 }, files: { rows: 0, sum: 0 } };
    entries.set(id, entry);
  });
  for (const side of buckets.size > 0 ? (['source', 'files'] as const) : []) {
    const rows = new RowHasher(columns, ({ high }) => {
      if (entry) entry[side] = { rows: entry[side].rows + 1, sum: (entry[side].sum + high) | 0 };
    });
    await sides[side](new TeeSink(row, new TeeSink(keys, rows)));
  }
  return { entries: [...entries.values()], isFull };
}

function onlyKey(columns: HashedColumn[], key: number[]): HashedColumn[] {
  return columns.map((column, index) => ({ ...column, ignored: !key.includes(index) }));
}

function kindOf({ source, files }: Entry): Kind | undefined {
  if (files.rows < source.rows) return 'missing';
  if (files.rows > source.rows) return source.rows === 0 ? 'extra' : 'doubled';
  return files.sum === source.sum ? undefined : 'changed';
}

function classify(entries: Entry[]): Comparison['differences'] {
  const inOrder = new Intl.Collator('en', { numeric: true }).compare;
  const found = (kind: Kind): { count: number; keys: string[] } => {
    const labels = entries.filter((entry) => kindOf(entry) === kind).map(({ label }) => label);
    return { count: labels.length, keys: labels.sort(inOrder).slice(0, SHOWN_KEYS) };
  };
  return { missing: found('missing'), extra: found('extra'), doubled: found('doubled'), changed: found('changed') };
}
