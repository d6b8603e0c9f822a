import type { ReadPosition, RecordStream } from '../../formats/decoder';
import { CellFeeder, describeRow } from '../../formats/hbase/cell-feeder';
import type { Column } from '../../job/columns';
import type { Region } from '../../job/hbase';
import type { PieceReader } from '../../transfer/export/piece-reader';
import { Gateway, type HBaseLogin } from './client/gateway';
import { scanRange } from './client/scan';

/** Its `offset` counts bytes, and its `line` rows. */
interface RegionCursor extends ReadPosition {
  /** The last row's key, in base64. */
  after?: string;
}

export function readRegion(region: Region, login: HBaseLogin, columns: Column[], signal: AbortSignal): PieceReader {
  const gateway = new Gateway(login, signal);
  const { table } = region;
  let cursor: RegionCursor = { offset: 0, line: 0 };

  return {
    open(sink, from = cursor): RecordStream {
      cursor = from;
      const feeder = new CellFeeder(table.table, region.key, columns, sink);
      const rows = scanRange(gateway, table, region, cursor.after ? Buffer.from(cursor.after, 'base64') : undefined);
      return {
        get rows(): number {
          return cursor.line - from.line;
        },
        get line(): number {
          return cursor.line;
        },
        get cursor(): ReadPosition {
          return cursor;
        },
        async read(enough): Promise<boolean> {
          do {
            const { value: row } = await rows.next();
            if (!row) return false;
            feeder.feed(row.key, row.cells);
            cursor = { offset: cursor.offset + row.bytes, line: cursor.line + 1, after: row.key.toString('base64') };
          } while (!enough());
          return true;
        },
        async close(): Promise<void> {
          await rows.return();
        },
      };
    },
    bytesRead: () => cursor.offset,
    async locate(line): Promise<string> {
      let passed = 0;
      for await (const { key } of scanRange(gateway, table, region)) {
        if (passed++ === line) return describeRow(table.table, key);
      }
      return `HBase table ${table.table}, a row that has since been deleted`;
    },
    // A table has no snapshot to compare with: each row is read as it stands.
    async check(): Promise<void> {},
  };
}
