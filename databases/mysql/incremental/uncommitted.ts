import { cover, type Interval, intersect, subtract } from '../../../job/spans';
import type { Row } from '../../database';
import type { CheckedRows, OpenWriteSearch } from '../../incremental';
import { allOf } from '../../statements';
import { type Scale, within } from '../../ticks';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { asNumber } from './scale';

const GROUPS = 256;
/** So few rows are cheaper to read again than to narrow down further. */
const FEW_ROWS = 1000;
const MAX_ROUNDS = 8;

export async function findUncommitted(
  session: Session,
  rows: CheckedRows,
  scale: Scale,
  { closing, updatable, identity, isolation }: OpenWriteSearch,
): Promise<Interval[]> {
  const found = [
    ...(await compareReads(session, rows, scale, updatable, identity)),
    // Elsewhere only a new row matters, which the index of the check column shows.
    ...(await compareReads(session, rows, scale, subtract(closing, updatable), [rows.field.column.name])),
  ];
  if (closing.length > 0) await setIsolation(session, isolation);
  return found;
}

/**
 * The parts of `intervals` in which an open transaction has written a row, or changed one of `columns`.
 *
 * A read at READ UNCOMMITTED is compared with a later one of committed rows. Where they agree, whatever the first saw
 * had committed by the second, so the splits will see it. Where they differ, the search goes on in smaller groups.
 * A commit between the two reads makes a difference too, but seldom twice in one place.
 */
async function compareReads(
  session: Session,
  { from, filter, column }: CheckedRows,
  scale: Scale,
  intervals: Interval[],
  columns: string[],
): Promise<Interval[]> {
  const content = columns.map((name) => `IFNULL(CAST(${quoteName(name)} AS BINARY), 'N')`).join(', ');
  const [number, exact] = [asNumber(scale, column), scale.exact(column)];
  let suspects = intervals;
  let group = '0 + 0';
  for (let round = 0; round < MAX_ROUNDS && suspects.length > 0; round++) {
    const sql = `SELECT ${group} AS decant_group, COUNT(*) AS n, SUM(CRC32(CONCAT_WS(',', ${content}))) AS checksum,
      MIN(${exact}) AS low, MAX(${exact}) AS high, MAX(${number} + 0e0) - MIN(${number} + 0e0) AS width
      FROM ${from} WHERE ${allOf(filter, within(scale, column, cover(suspects, GROUPS)), scale.isTime ? `${column} <> 0` : undefined)}
      GROUP BY decant_group`;
    const written = await queryAt(session, 'read-uncommitted', sql);
    const committed = new Set((await queryAt(session, 'read-committed', sql)).map(summary));
    const differing = written.filter((row) => !committed.has(summary(row)));
    const spans = differing.map(({ low, high }): Interval => {
      const lowest = scale.toTicks(low as string);
      return { after: lowest === undefined ? undefined : lowest - 1n, upTo: scale.toTicks(high as string) ?? 0n };
    });
    suspects = intersect(suspects, spans);
    // Dividing so many groups would give too long a result, so the same ones are compared again.
    if (differing.length > GROUPS + 1) continue;
    if (differing.reduce((sum, { n }) => sum + Number(n), 0) <= FEW_ROWS) break;
    const width = Math.max(...differing.map((row) => Number(row.width)));
    if (!(width > 0)) break;
    group = `FLOOR(${number} / ${(width / GROUPS).toExponential()})`;
  }
  return cover(suspects, GROUPS);
}

const summary = (row: Row): string => JSON.stringify([row.decant_group, row.n, row.checksum]);

async function queryAt(session: Session, isolation: string, sql: string): Promise<Row[]> {
  await setIsolation(session, isolation);
  return session.query(sql);
}

async function setIsolation(session: Session, isolation: string): Promise<void> {
  // With autocommit off a transaction is open, and would keep its level.
  await session.query('COMMIT AND NO CHAIN NO RELEASE');
  await session.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${isolation.replace('-', ' ')}`);
}
