import { isUtf8 } from 'node:buffer';
import type { ReadPosition, RecordStream } from '../../formats/decoder';
import { READERS } from '../../formats/text/read/row-feeder';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type TargetTable, writtenColumns } from '../../job/export-steps';
import { findColumn, type TargetProbe } from '../../job/export-target';
import type { HBaseTable } from '../../job/hbase';
import { type RowSink, ValueError } from '../../job/row-sink';
import type { Access } from '../access';
import type { ExportInput, ExportSource, Piece, PieceReader, Survey } from '../source';
import { findMissing, Gateway, HBASE, type HBaseLogin, readRegions } from './client/gateway';
import { type KeyRange, type ScannedRow, scanRange } from './client/scan';
import { type RowKeyPart, splitKey } from './row-key';

const KEY_FIELD = 'source.hbase.rowKey';
const SAMPLE_ROWS = 100;
const SHOWN_KEY_BYTES = 200;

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
    async check(): Promise<void> {},
  };
}

type Cells = ReadonlyMap<string, Buffer>;

/** Gives the key and cells of an HBase row to a sink, each as its column's kind. A column with no cell is NULL. */
class CellFeeder {
  constructor(
    private readonly table: string,
    private readonly key: RowKeyPart[],
    private readonly columns: Column[],
    private readonly sink: RowSink,
  ) {}

  feed(rowKey: Buffer, cells: Cells): void {
    try {
      const values = new Map([...cells, ...this.#keyValues(rowKey, cells)]);
      for (const [index, column] of this.columns.entries())
        this.#feedValue(index, column, this.#findCell(values, column.name));
      this.sink.endRow();
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      const place = `${describeRow(this.table, rowKey)}, column ${this.columns[error.column]?.name}`;
      // No marker stands for NULL here, so the advice for text files does not apply.
      throw new DecantError('BadValue', `${place}: ${error.message.replace(/ If it stands for NULL.*/, '')}`);
    }
  }

  /** The key's columns, unless the row has them all as cells. */
  #keyValues(rowKey: Buffer, cells: Cells): [string, Buffer][] {
    const held = this.key.map(({ name }) => this.#findCell(cells, name));
    if (held.every(Boolean)) return [];
    const parts = isUtf8(rowKey) ? splitKey(this.key, rowKey.toString()) : undefined;
    if (parts?.every((part, index) => part === (held[index]?.toString() ?? part))) {
      return this.key.map(({ name }, index) => [name, Buffer.from(parts[index] as string)]);
    }
    throw new DecantError(
      'BadValue',
      `${describeRow(this.table, rowKey)}: the key cannot be read, in just one way, as the text of ` +
        `${this.key.map(({ name }) => name).join(', ')}. Check \`${KEY_FIELD}\`, or store those columns as cells too.`,
      KEY_FIELD,
    );
  }

  /** A qualifier in another case will do, unless it is the very name of another column. */
  #findCell(cells: Cells, column: string): Buffer | undefined {
    if (cells.has(column)) return cells.get(column);
    const wanted = column.toLowerCase();
    for (const [qualifier, value] of cells) {
      if (qualifier.toLowerCase() === wanted && !this.columns.some(({ name }) => name === qualifier)) return value;
    }
    return undefined;
  }

  #feedValue(index: number, column: Column, value: Buffer | undefined): void {
    const read = READERS[column.kind];
    if (!value) this.sink.null(index);
    else if (!isUtf8(value))
      throw new ValueError(index, 'the cell is not UTF-8 text, which is all that an export reads.');
    else if (!read) this.sink.text(index, value, 0, value.length);
    else if (value.length === 0 && column.kind !== 'binary') {
      throw new ValueError(index, `the cell is empty, which is no ${column.sourceType}. Delete it, if it means NULL.`);
    } else read(this.sink, index, column, value, 0, value.length);
  }
}

function describeRow(table: string, key: Buffer): string {
  const shown = key.subarray(0, SHOWN_KEY_BYTES);
  return `HBase table ${table}, row ${isUtf8(key) ? JSON.stringify(shown.toString()) : `0x${shown.toString('hex')}`}`;
}
