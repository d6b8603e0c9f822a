import { DecantError } from '../../../job/errors';
import type { HBaseTable } from '../../../job/hbase';
import { type CellSet, type Gateway, tablePath } from './gateway';

const FIRST_PAGE_ROWS = 100;
const MAX_PAGE_ROWS = 5000;
const PAGE_BYTES = 2 * 2 ** 20;
/** A key in a URL, where the gateway takes only a few kilobytes. */
const MAX_URL_KEY_BYTES = 1000;
const MAX_QUERY_CHARACTERS = 3000;
const MAX_CHECKED_KEYS = 10_000;

export interface ScannedRow {
  key: Buffer;
  /** The newest value of each qualifier. */
  cells: Map<string, Buffer>;
  bytes: number;
}

/**
 * Up to `count` whole rows, through a scanner that is used once. A scanner that fails answers exactly as one that has
 * finished, so the rows that come are right, and the rows that do not come prove nothing.
 */
export async function scanOnce(
  gateway: Gateway,
  { table, family }: HBaseTable,
  scan: { startRow: string; filter?: string },
  count: number,
): Promise<ScannedRow[]> {
  const scanners = `${tablePath(table)}/scanner`;
  const settings = { ...scan, column: [Buffer.from(family).toString('base64')], maxVersions: 1, caching: count + 1 };
  const { location } = await gateway.send('PUT', scanners, settings);
  // Only the id is taken, since a gateway behind a proxy gives an address that is not the one to use.
  const scanner = `${scanners}/${location?.split('/').at(-1)}`;
  try {
    const { body } = await gateway.send<CellSet>('GET', `${scanner}?n=${count}`, undefined, [404, 410]);
    return (body?.Row ?? []).map(toScannedRow);
  } finally {
    await gateway.send('DELETE', scanner).catch(() => undefined);
  }
}

/**
 * The rows of a range, in order, or those of them `after` a key. It ends only on proof: a row beyond the range, or
 * that the table has no more. Each page has a new scanner, so none is held while the reader is busy.
 */
export async function* scanRange(
  gateway: Gateway,
  table: HBaseTable,
  { startKey, endKey }: KeyRange,
  after?: Buffer,
): AsyncGenerator<ScannedRow, void> {
  const start = Buffer.from(startKey, 'base64');
  const end = endKey ? Buffer.from(endKey, 'base64') : undefined;
  let reached = after;
  const isNew = (key: Buffer): boolean => (reached ? key.compare(reached) > 0 : key.compare(start) >= 0);

  for (let count = FIRST_PAGE_ROWS, wasDry = false; ; ) {
    const page = await scanOnce(gateway, table, { startRow: (reached ?? start).toString('base64') }, count);
    const rows = page.filter(({ key }) => isNew(key));
    for (const row of rows) {
      if (end && row.key.compare(end) >= 0) return;
      reached = row.key;
      yield row;
    }
    if (rows.length > 0) count = nextPageRows(rows);
    else {
      if (!(await hasNewRow(gateway, table, reached ?? start, isNew))) return;
      // The first time, that row may just have been written.
      if (wasDry) throw scanFailed(table);
    }
    wasDry = rows.length === 0;
  }
}

/** The rows with these keys, in that order. They are known to exist, so a missing one means a failed read. */
export async function readRows(gateway: Gateway, table: HBaseTable, keys: string[]): Promise<ScannedRow[]> {
  const rows: ScannedRow[] = [];
  while (rows.length < keys.length) {
    const specs = rowSpecs(table, keys.slice(rows.length));
    if (specs.length > 0) {
      const path = `${tablePath(table.table)}/multiget?v=1${specs.join('')}`;
      const { body } = await gateway.send<CellSet>('GET', path, undefined, [404]);
      // Only their order tells them apart, since HBase 1.2 gives the request's words in place of each key.
      if (body?.Row.length !== specs.length) throw scanFailed(table);
      rows.push(...body.Row.map(toScannedRow));
    } else {
      const key = Buffer.from(keys[rows.length] as string);
      const [row] = await scanOnce(gateway, table, { startRow: key.toString('base64') }, 1);
      if (!row?.key.equals(key)) throw scanFailed(table);
      rows.push(row);
    }
  }
  return rows;
}

/** For as many of the first keys as one URL can name. The gateway decodes them twice, and takes a final `*` for a glob. */
function rowSpecs({ family }: HBaseTable, keys: string[]): string[] {
  const specs: string[] = [];
  let room = MAX_QUERY_CHARACTERS;
  for (const key of keys) {
    const spec = `&row=${encodeURIComponent([key, family].map(encodeURIComponent).join('/'))}`;
    room -= spec.length;
    if (room < 0 || key.endsWith('*')) break;
    specs.push(spec);
  }
  return specs;
}

function scanFailed({ table }: HBaseTable): DecantError {
  return new DecantError('Unavailable', `A scan of the HBase table ${table} stopped short. Check its region servers.`);
}

/** Whether any row from the key `from` on is new. */
async function hasNewRow(
  gateway: Gateway,
  table: HBaseTable,
  from: Buffer,
  isNew: (key: Buffer) => boolean,
): Promise<boolean> {
  const [last, previous] = await readKeys(gateway, table, { reversed: 'true', limit: '2' });
  if (!last) return false;
  if (!previous || previous.compare(last) < 0) return isNew(last);

  // This gateway ignores `reversed`, as that of HBase 1.2 does. So go forward, from as much of the key as is text.
  const [startrow = ''] = from.toString('utf8', 0, MAX_URL_KEY_BYTES).split('\uFFFD');
  const limit = from.equals(Buffer.from(startrow)) ? 2 : MAX_CHECKED_KEYS;
  const keys = await readKeys(gateway, table, { startrow, limit: String(limit) });
  if (keys.some(isNew)) return true;
  if (keys.length < limit) return false;
  throw new DecantError(
    'Refused',
    `The HBase table ${table.table} has binary row keys and its gateway cannot scan backwards, so nothing shows that ` +
      'every row has been read. Use the gateway of HBase 2.',
  );
}

/** By the gateway's other kind of scan, which reports its failures, and cannot start at a binary key. */
async function readKeys(gateway: Gateway, table: HBaseTable, scan: Record<string, string>): Promise<Buffer[]> {
  const query = new URLSearchParams({ ...scan, column: table.family, filter: 'KeyOnlyFilter()' });
  const { body } = await gateway.send<CellSet>('GET', `${tablePath(table.table)}/*?${query}`, undefined, [500]);
  if (!body?.Row) throw scanFailed(table);
  return body.Row.map(({ key }) => Buffer.from(key, 'base64'));
}

/** At least two, since each page starts with the row that ended the one before. */
function nextPageRows(rows: ScannedRow[]): number {
  const rowBytes = rows.reduce((sum, { bytes }) => sum + bytes, 0) / rows.length;
  return Math.min(MAX_PAGE_ROWS, 1 + Math.ceil(PAGE_BYTES / rowBytes));
}

function toScannedRow({ key, Cell }: CellSet['Row'][number]): ScannedRow {
  const bytes = Buffer.byteLength(key, 'base64');
  const row: ScannedRow = { key: Buffer.from(key, 'base64'), cells: new Map(), bytes };
  for (const { column, $ } of Cell) {
    const name = Buffer.from(column, 'base64').toString();
    const value = Buffer.from($ ?? '', 'base64');
    row.cells.set(name.slice(name.indexOf(':') + 1), value);
    row.bytes += value.length;
  }
  return row;
}

/** The rows from one key up to another, both in base64. An empty one is an open end. */
export interface KeyRange {
  startKey: string;
  endKey: string;
}
