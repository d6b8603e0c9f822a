// Whether the rows that a cursor describes are the rows that the source has now. A cursor keeps a sample to tell.
import { allOf } from '../../databases/statements';
import { within } from '../../databases/ticks';
import type { Cursor } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import { type Interval, intersect } from '../../job/spans';
import type { CheckedSource } from './checked-rows';
import { hasColumns } from './identity';

const SAMPLE_ROWS = 8;

type Sample = NonNullable<Cursor['sample']>;

/** The newest rows and the oldest. In a table that is in use, the newest may all be updated before the next run. */
export async function takeSample(
  rows: CheckedSource,
  upTo: bigint,
  { table, columns }: Pick<Sample, 'table' | 'columns'>,
): Promise<Sample> {
  const { connection, database, from, filter, column, scale } = rows;
  const { sql, scales } = await database.digest(columns);
  const select = `SELECT ${scale.exact(column)} AS decant_value, ${database.sampleDigest(sql)} AS decant_digest
    FROM ${from} WHERE ${allOf(filter, scale.atMost(column, upTo), `NOT ${database.isUnmarked(column)}`)} ORDER BY ${column}`;
  const newest = await connection.query(`${select} DESC LIMIT ${SAMPLE_ROWS}`);
  const oldest = newest.length < SAMPLE_ROWS ? [] : await connection.query(`${select} LIMIT ${SAMPLE_ROWS}`);
  const sampled = [...newest, ...oldest].flatMap((row) => {
    const at = scale.toTicks(row.decant_value as string);
    return at === undefined || !row.decant_digest ? [] : [{ at: String(at), digest: row.decant_digest }];
  });
  return { table, columns, scales, rows: sampled };
}

/** Within `ranges`: `found` counts the rows that have a sampled row's check value, and `equal` those with its content. */
async function compareSample(
  rows: CheckedSource,
  sample: Sample,
  ranges: Interval[],
): Promise<{ found: number; equal: number }> {
  const sampled = sample.rows.map(({ at }) => ({ after: BigInt(at) - 1n, upTo: BigInt(at) }));
  const values = intersect(sampled, ranges);
  const digests = sample.rows.map(({ digest }) => `'${digest}'`);
  if (values.length === 0 || !(await hasColumns(rows, sample.columns))) return { found: 0, equal: 0 };
  const digest = rows.database.sampleDigest((await rows.database.digest(sample.columns, sample.scales)).sql);
  const [row] = await rows.connection.query(
    `SELECT COUNT(*) AS found, COUNT(CASE WHEN ${digest} IN (${digests}) THEN 1 END) AS equal FROM ${rows.from}
     WHERE ${allOf(rows.filter, within(rows.scale, rows.column, values))}`,
  );
  return { found: Number(row?.found), equal: Number(row?.equal) };
}

/** True also for a cursor that has no sample. */
export async function hasSampledRow(rows: CheckedSource, { sample, position = '0' }: Cursor): Promise<boolean> {
  return !sample || (await compareSample(rows, sample, [{ upTo: BigInt(position) }])).equal > 0;
}

/** Stops a run that would read, in `ranges`, rows that reached the destination under another address or other SQL. */
export async function refuseOverlap(
  rows: CheckedSource,
  table: string | undefined,
  others: Cursor[],
  ranges: Interval[],
): Promise<void> {
  for (const { sample, scale, lastValue } of others) {
    if (!sample || scale !== rows.scale.name || (table && sample.table && table !== sample.table)) continue;
    if ((await compareSample(rows, sample, ranges)).equal === 0) continue;
    throw new DecantError(
      'Refused',
      "The destination already holds some of these rows, which were loaded through another server's address, filter " +
        `or query. To continue after them, give ${lastValue} as \`incremental.lastValue\`. To replace everything in ` +
        'the destination, give `destination.fullRefresh`.',
    );
  }
}

/** A rerun leaves out the ids that the destination holds. This stops it if those ids now belong to other rows. */
export async function refuseReplaced(rows: CheckedSource, { sample, position, lastValue }: Cursor): Promise<void> {
  if (!sample || sample.rows.length < SAMPLE_ROWS || position === undefined) return;
  const { found, equal } = await compareSample(rows, sample, [{ upTo: BigInt(position) }]);
  if (found < SAMPLE_ROWS || equal > 0) return;
  throw new DecantError(
    'Refused',
    `The destination has rows up to ${rows.name} ${lastValue}, but the source's rows with those values have ` +
      'all changed. If the table was emptied and filled again, load into a new destination or give ' +
      `\`destination.fullRefresh\`. If they were only updated, give ${lastValue} as \`incremental.lastValue\`.`,
  );
}

/**
 * For a table whose `highest` id is below one that has been delivered. Stops if new rows will get such ids, as they do
 * after TRUNCATE.
 */
export async function refuseReusedIds(
  rows: CheckedSource,
  { sample }: Cursor,
  highest: bigint,
  delivered: bigint,
): Promise<void> {
  const next = await rows.database.readNextId?.();
  if (next === 'hidden') {
    // The ids have started again if those of the sample now belong to other rows.
    const { found, equal } = sample ? await compareSample(rows, sample, [{ upTo: highest }]) : { found: 0, equal: 0 };
    if (found === 0 || equal > 0) return;
  } else if (next === undefined || next > delivered || next <= highest) return;
  const what =
    next === 'hidden'
      ? `ids in ${rows.from} seem to have started again`
      : `next ${rows.name} in ${rows.from} is ${next}`;
  throw new DecantError(
    'Refused',
    `The ${what}, but rows up to ${delivered} have been loaded, so new ` +
      'rows would be passed over. If the table was emptied or restored, load into a new destination from the ' +
      'beginning, or give `destination.fullRefresh`. If this server is a replica, wait until it has caught up.',
  );
}
