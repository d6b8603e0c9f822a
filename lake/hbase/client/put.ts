import { DecantError, unless } from '../../../job/errors';
import type { HBaseTable } from '../../../job/hbase';
import { type CellSet, type Gateway, tablePath } from './gateway';
import { readRows, type ScannedRow, scanOnce } from './scan';

const DELETES_AT_ONCE = 8;

export interface CellRow {
  key: string;
  /** By qualifier. At least one has a value, and a null one is to be deleted. */
  cells: [string, string | null][];
}

type HeldCell = [qualifier: string, value: Buffer];

/** Makes each row's cells what it says. Sending the same rows again changes nothing. */
export async function putRows(gateway: Gateway, table: HBaseTable, rows: CellRow[]): Promise<void> {
  const body: CellSet = {
    Row: rows.map(({ key, cells }) => ({
      key: encode(key),
      Cell: cells.flatMap(([qualifier, value]) =>
        value === null ? [] : { column: encode(`${table.family}:${qualifier}`), $: encode(value) },
      ),
    })),
  };
  // The path needs a row, which the keys in the body override.
  await gateway.send('PUT', `${tablePath(table.table)}/rows`, body);

  const suspects = await mayHaveStaleCells(gateway, table, rows);
  const keys = suspects.map(({ key }) => key);
  const stored = await readRows(gateway, table, keys);
  const stale = suspects.flatMap((row, index) =>
    staleCells(row, stored[index] as ScannedRow).map((cell) => ({ key: row.key, cell })),
  );
  for (let at = 0; at < stale.length; at += DELETES_AT_ONCE) {
    const some = stale.slice(at, at + DELETES_AT_ONCE);
    await Promise.all(some.map(({ key, cell }) => deleteCell(gateway, table, key, cell)));
  }
}

/**
 * Most NULLs have no cell to delete, and one scan of keys alone shows that. A row that it does not bring stays in doubt:
 * the scan may have failed, and the gateway of HBase 1.2 refuses or misreads the filter.
 */
async function mayHaveStaleCells(gateway: Gateway, table: HBaseTable, rows: CellRow[]): Promise<CellRow[]> {
  const withNulls = rows.filter(({ cells }) => cells.some(([, value]) => value === null));
  if (withNulls.length === 0) return [];
  const keys = withNulls.map(({ key }) => Buffer.from(key)).sort(Buffer.compare);
  const names = keys.map((key) => key.toString('base64'));
  const ranges = names.map((key) => ({ startRow: key, startRowInclusive: true, stopRow: key, stopRowInclusive: true }));
  const filters = [{ type: 'MultiRowRangeFilter', ranges }, { type: 'KeyOnlyFilter' }];
  const filter = JSON.stringify({ type: 'FilterList', op: 'MUST_PASS_ALL', filters });
  const scan = { startRow: names[0] as string, filter };
  const found = await unless('Refused', scanOnce(gateway, table, scan, keys.length));
  const stored = new Map(found?.map((row) => [row.key.toString('base64'), row]));
  return withNulls.filter((row) => {
    const held = stored.get(encode(row.key));
    return !held || staleCells(row, held).length > 0;
  });
}

function staleCells({ cells }: CellRow, stored: ScannedRow): HeldCell[] {
  const nulls = cells.filter(([name, value]) => value === null && stored.cells.has(name));
  return nulls.map(([name]) => [name, stored.cells.get(name) as Buffer]);
}

/**
 * By check-and-delete, which has the key in its body. In a path, a key that ends in `*` would delete from another row.
 * It removes all versions only of a cell that it is given alone.
 */
async function deleteCell(gateway: Gateway, { table, family }: HBaseTable, key: string, cell: HeldCell): Promise<void> {
  const [qualifier, value] = cell;
  const Cell = [{ column: encode(`${family}:${qualifier}`), $: value.toString('base64') }];
  const body: CellSet = { Row: [{ key: encode(key), Cell }] };
  const { status } = await gateway.send('PUT', `${tablePath(table)}/rows?check=delete`, body, [304]);
  if (status === 304) throw new DecantError('Unavailable', `Another program changed a cell of ${table} meanwhile.`);
}

function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}
