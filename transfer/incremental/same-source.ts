// Whether the rows that a cursor describes are the rows that the source has now.

import { hasFlag } from '../../databases/mysql/columns';
import type { Session } from '../../databases/mysql/session';
import { quoteName } from '../../databases/mysql/sql';
import { FieldFlag } from '../../databases/mysql/wire/protocol';
import { allOf } from '../../databases/statements';
import type { Cursor } from '../../job/cursor';
import { DecantError, unless } from '../../job/errors';
import { type Interval, intersect, within } from '../../job/spans';
import type { CheckedRows } from './checked-rows';
import { digestSql, hasColumns, keepScales } from './identity';
import { isUnmarked } from './unmarked';

const SAMPLE_ROWS = 8;

type Sample = NonNullable<Cursor['sample']>;

/** Equal rows in another database are a shard's own, so its name is part of the digest. */
async function sampleDigest(
  session: Session,
  rows: CheckedRows,
  { columns, scales }: Omit<Sample, 'rows'>,
): Promise<string> {
  return `UPPER(LEFT(SHA2(CONCAT(HEX(DATABASE()), HEX(${await digestSql(session, rows, columns, scales)})), 256), 16))`;
}

/** The newest rows and the oldest. In a table that is in use, the newest may all be updated before the next run. */
export async function takeSample(
  session: Session,
  rows: CheckedRows,
  upTo: bigint,
  { table, columns }: Pick<Sample, 'table' | 'columns'>,
): Promise<Sample> {
  const shape = { table, columns, scales: await keepScales(session, rows, columns) };
  const { from, filter, column, scale } = rows;
  const select = `SELECT ${scale.exact(column)} AS decant_value, ${await sampleDigest(session, rows, shape)} AS decant_digest
    FROM ${from} WHERE ${allOf(filter, scale.atMost(column, upTo), `NOT ${isUnmarked(rows, column)}`)} ORDER BY ${column}`;
  const newest = await session.query(`${select} DESC LIMIT ${SAMPLE_ROWS}`);
  const oldest = newest.length < SAMPLE_ROWS ? [] : await session.query(`${select} LIMIT ${SAMPLE_ROWS}`);
  const sampled = [...newest, ...oldest].flatMap((row) => {
    const at = scale.toTicks(row.decant_value as string);
    return at === undefined || !row.decant_digest ? [] : [{ at: String(at), digest: row.decant_digest }];
  });
  return { ...shape, rows: sampled };
}

/** Counts the rows that have a sampled check value inside `ranges`, and those of them that are sampled rows. */
async function compareSample(
  session: Session,
  rows: CheckedRows,
  sample: Sample,
  ranges: Interval[],
): Promise<{ found: number; equal: number }> {
  const sampled = sample.rows.map(({ at }) => ({ after: BigInt(at) - 1n, upTo: BigInt(at) }));
  const values = intersect(sampled, ranges);
  const digests = sample.rows.map(({ digest }) => `'${digest}'`);
  if (values.length === 0 || !(await hasColumns(session, rows, sample.columns))) return { found: 0, equal: 0 };
  const digest = await sampleDigest(session, rows, sample);
  const [row] = await session.query(
    `SELECT COUNT(*) AS found, SUM(${digest} IN (${digests.join(', ')})) AS equal FROM ${rows.from}
     WHERE ${allOf(rows.filter, within(rows.scale, rows.column, values))}`,
  );
  return { found: Number(row?.found), equal: Number(row?.equal) };
}

/** True also for a cursor that has no sample. */
export async function hasSampledRow(
  session: Session,
  rows: CheckedRows,
  { sample, position = '0' }: Cursor,
): Promise<boolean> {
  return !sample || (await compareSample(session, rows, sample, [{ upTo: BigInt(position) }])).equal > 0;
}

/** Stops a run that would read, in `ranges`, rows that reached the destination under another address or other SQL. */
export async function refuseOverlap(
  session: Session,
  rows: CheckedRows,
  table: string | undefined,
  others: Cursor[],
  ranges: Interval[],
): Promise<void> {
  for (const { sample, scale, lastValue } of others) {
    if (!sample || scale !== rows.scale.name || (table && sample.table && table !== sample.table)) continue;
    if ((await compareSample(session, rows, sample, ranges)).equal === 0) continue;
    throw new DecantError(
      'Refused',
      "The destination already holds some of these rows, which were loaded through another server's address, filter " +
        `or query. To continue after them, give ${lastValue} as \`incremental.lastValue\`. To replace everything in ` +
        'the destination, give `destination.fullRefresh`.',
    );
  }
}

/** Stops a run that was told to go back if other rows seem to have taken the place of the delivered ones. */
export async function refuseReplaced(
  session: Session,
  rows: CheckedRows,
  { sample, position, lastValue }: Cursor,
): Promise<void> {
  if (!sample || sample.rows.length < SAMPLE_ROWS || position === undefined) return;
  const { found, equal } = await compareSample(session, rows, sample, [{ upTo: BigInt(position) }]);
  if (found < SAMPLE_ROWS || equal > 0) return;
  throw new DecantError(
    'Refused',
    `The destination has rows up to ${rows.field.name} ${lastValue}, but the source's rows with those values have ` +
      'all changed. If the table was emptied and filled again, load into a new destination or give ' +
      `\`destination.fullRefresh\`. If they were only updated, give ${lastValue} as \`incremental.lastValue\`.`,
  );
}

/** Stops if the table will give new rows the ids of rows that have been delivered, as it does after TRUNCATE. */
export async function refuseReusedIds(
  session: Session,
  { from, field }: CheckedRows,
  delivered: bigint,
): Promise<void> {
  if (!hasFlag(field, FieldFlag.autoIncrement) || from.startsWith('(')) return;
  // information_schema gives a stale counter on MySQL 8.
  const [row] = (await unless('AccessDenied', session.query(`SHOW CREATE TABLE ${from}`))) ?? [];
  const options = /^\) ENGINE=\S+(?: AUTO_INCREMENT=(\d+))?/m.exec(row?.['Create Table'] ?? '');
  if (!options || BigInt(options[1] ?? 1) > delivered) return;
  throw new DecantError(
    'Refused',
    `The next ${field.name} in ${from} is ${options[1] ?? 1}, but rows up to ${delivered} have been loaded, so new ` +
      'rows would be passed over. If the table was emptied or restored, load into a new destination from the ' +
      'beginning, or give `destination.fullRefresh`. If this server is a replica, wait until it has caught up.',
  );
}

/** Rows were known by a key. If two in the window now share it, nothing says which of them has been delivered. */
export async function refuseSharedKeys(
  session: Session,
  rows: CheckedRows,
  key: string[],
  window: Interval[],
): Promise<void> {
  const shared = await session.query(
    `SELECT 1 FROM ${rows.from} WHERE ${allOf(rows.filter, within(rows.scale, rows.column, window))}
     GROUP BY ${key.map(quoteName)} HAVING COUNT(*) > 1 LIMIT 1`,
  );
  if (shared.length === 0) return;
  throw new DecantError(
    'SourceChanged',
    `Earlier runs told rows apart by ${key.join(', ')}, which two rows now share, so Decant cannot tell which it has ` +
      'loaded. Give `destination.fullRefresh` to load the source again.',
  );
}
