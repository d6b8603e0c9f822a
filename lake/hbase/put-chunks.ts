import { readCellRows } from '../../formats/hbase/cell-sink';
import type { HBaseTable } from '../../job/hbase';
import { Gateway } from './client/gateway';
import { putRows } from './client/put';
import type { HBaseLogin } from './client/url';

const ROWS_AT_ONCE = 2000;

/** Puts what a `cellWriter` hands over, and counts its bytes in `stored`. */
export async function putChunks(
  chunks: AsyncIterable<Buffer>,
  login: HBaseLogin,
  table: HBaseTable,
  stored: { bytes: number },
  signal: AbortSignal,
): Promise<void> {
  const gateway = new Gateway(login, signal);
  for await (const chunk of chunks) {
    const rows = readCellRows(chunk);
    for (let at = 0; at < rows.length; at += ROWS_AT_ONCE)
      await putRows(gateway, table, rows.slice(at, at + ROWS_AT_ONCE));
    for (const { key, cells } of rows) {
      stored.bytes += cells.reduce((sum, [, value]) => sum + Buffer.byteLength(value ?? ''), Buffer.byteLength(key));
    }
  }
}
