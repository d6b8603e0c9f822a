import type { ReadPosition, RecordStream } from '../../formats/decoder';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type TargetTable, writtenColumns } from '../../job/export-steps';
import { findColumn, type TargetProbe } from '../../job/export-target';
import type { HBaseTable } from '../../job/hbase';
import type { Access } from '../access';
import type { ExportInput, ExportSource, Piece, PieceReader, Survey } from '../source';
import { CellFeeder, describeRow, KEY_FIELD } from './cell-feeder';
import { findMissing, Gateway, HBASE, type HBaseLogin, readRegions } from './client/gateway';
import { type KeyRange, type ScannedRow, scanRange } from './client/scan';
import type { RowKeyPart } from './row-key';

const SAMPLE_ROWS = 100;

/** The ledger stores this: add only optional fields. */
interface Region extends KeyRange {
  table: HBaseTable;
  key: RowKeyPart[];
}

interface RegionPiece extends Piece {
  region: Region;
}

/** A table has no snapshot to compare with, so nothing checks that it is unchanged. Each row is read as it stands. */
export const hbaseSource: ExportSource = {
  service: HBASE,
  plan: surveyTable,
  pieceField: 'region',
  allow: async (access, piece) => ({ ...piece, login: access.login(HBASE) }),
  open: (_format, columns, signal) => (piece) => {
    const { region, login } = piece as RegionPiece & { login: HBaseLogin };
    return readRegion(new Gateway(login, signal), region, columns);
  },
};

/** Makes a split of each region. */
async function surveyTable(
  access: Access,
  { job: { source, destination } }: ExportInput,
  probe: TargetProbe,
  signal: AbortSignal,
): Promise<Survey> {
  const table = source.hbase as HBaseTable;
  const gateway = new Gateway(access.login(HBASE), signal);
  const missing = await findMissing(gateway, table);
  if (missing) throw new DecantError('NotFound', `${missing}.`, 'source.hbase.table');

  const { target, warnings } = await probe.probe();
  const key = await chooseKey(probe, table, target);
  const sample: ScannedRow[] = [];
  for await (const row of scanRange(gateway, table, { startKey: '', endKey: '' })) {
    if (sample.push(row) === SAMPLE_ROWS) break;
  }
  const qualifiers = [...new Set(sample.flatMap(({ cells }) => [...cells.keys()]))];
  if (sample.length > 0) warnings.push(...compareNames(qualifiers, key, target, destination.columns));

  const regions = await readRegions(gateway, table);
  const splits = regions.map((range, number): RegionPiece[] => [{ number, region: { ...range, table, key } }]);
  return { target, warnings, splits, files: 0, bytes: 0 };
}

async function chooseKey(probe: TargetProbe, { rowKey }: HBaseTable, target: TargetTable): Promise<RowKeyPart[]> {
  const refuse = (problem: string): DecantError =>
    new DecantError('InvalidJob', `${problem} Name the columns that the row key holds in \`${KEY_FIELD}\`.`, KEY_FIELD);
  const names = rowKey ?? target.uniqueKeys.find(({ isPrimary }) => isPrimary)?.columns;
  if (!names) throw refuse(`${target.name} has no primary key.`);
  const declared = await probe.readColumns();
  return names.map((name) => {
    const column = findColumn(declared, name)?.column;
    if (!column) throw refuse(`${target.name} has no column ${name}.`);
    return { name: column.name, isText: column.kind === 'text' };
  });
}

/** HBase has no list of its qualifiers, so the first rows stand in for one. Returns warnings. */
function compareNames(qualifiers: string[], key: RowKeyPart[], target: TargetTable, chosen?: string[]): string[] {
  const without = (names: string[], others: string[]): string[] =>
    names.filter((name) => !others.some((other) => other.toLowerCase() === name.toLowerCase()));
  const namesOf = (columns: { name: string }[]): string[] => columns.map(({ name }) => name);
  const lacking = without(namesOf(writtenColumns(target)), [...namesOf(key), ...qualifiers]);
  const extras = chosen ? [] : without(qualifiers, namesOf([...target.columns, ...key]));
  // That is how a renamed column looks, and its values would all arrive as NULL.
  if (lacking.length > 0 && extras.length > 0) {
    const message =
      `The first rows of the HBase table have no cell for ${lacking.join(', ')}, and ${target.name} has no column for ${extras.join(', ')}. ` +
      'Check the names, or list the columns to export in `destination.columns`.';
    throw new DecantError('InvalidJob', message, 'destination.columns');
  }
  const warnings: string[] = [];
  if (extras.length > 0)
    warnings.push(`These cells are no columns of ${target.name}, and are left out: ${extras.join(', ')}.`);
  if (lacking.length > 0)
    warnings.push(
      `These columns have no cell in the first rows, and are NULL wherever they have none: ${lacking.join(', ')}.`,
    );
  return warnings;
}

/** Its `offset` counts bytes, and its `line` rows. */
interface RegionCursor extends ReadPosition {
  /** The last row's key, in base64. */
  after?: string;
}

function readRegion(gateway: Gateway, region: Region, columns: Column[]): PieceReader {
  const { table } = region;
  let cursor: RegionCursor = { offset: 0, line: 0 };

  return {
    open(sink, from = cursor): RecordStream {
      cursor = from;
      const feeder = new CellFeeder(table.table, region.key, columns, sink);
      const rows = scanRange(gateway, table, region, cursor.after ? Buffer.from(cursor.after, 'base64') : undefined);
      const kept = new Map<number, ScannedRow>();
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
        async read(enough, bad): Promise<boolean> {
          for (const line of kept.keys()) if (line < (bad?.keepsFrom ?? 0)) kept.delete(line);
          do {
            const { value: row } = await rows.next();
            if (!row) return false;
            if (bad && cursor.line >= bad.keepsFrom) kept.set(cursor.line, row);
            if (!bad) feeder.feed(row);
            else if (bad.admits(cursor.line)) feeder.sift(row, cursor.line, bad);
            cursor = { offset: cursor.offset + row.bytes, line: cursor.line + 1, after: row.key.toString('base64') };
          } while (!enough());
          return true;
        },
        recall: async (line) => feeder.spell(kept.get(line) as ScannedRow),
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
    async check(): Promise<void> {},
  };
}
