import { OutputBuffer } from '../../../bytes/output-buffer';
import type { FileShape } from '../../../formats/checksum/file-values';
import type { FileWriter, TableEncoding, Tap } from '../../../formats/create-encoder';
import { ParquetWriter } from '../../../formats/parquet/parquet-writer';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { createTypedSink } from '../../../formats/typed/typed-sink';
import { encodeSpool, ValueSpool } from '../../../formats/typed/value-spool';
import { type Column, TEMPORAL_KINDS } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { type Format, formatSchema, type ParquetFormat } from '../../../job/format';
import type { Layout, StoredType } from '../../../job/layout';
import type { Altered } from '../../../job/result';
import type { DateTime, RowSink, Time } from '../../../job/row-sink';
import { PartitionSorter } from '../../partition-sorter';
import { dynamicKeys, type HiveColumn, rowColumns, storedTypeOfHive, type TablePlan } from '../table-plan';
import { PartitionKeySink } from './partition-keys';
import { checksOnlyTypes, withTableRules } from './table-rules';
import { HiveTextSink } from './text-sink';

const BACKSLASH = 0x5c;

/** What the writer hands over where rows choose their partitions, and its bytes are sorted batches and no file yet. */
export interface SortedRows {
  sorter: PartitionSorter<string>;
  /** Turns the rows of one partition into the bytes of its file. */
  toFile(rows: AsyncIterable<Buffer>): AsyncIterable<Buffer>;
}

/** Whether a split writes a file for each partition that it meets. */
export function sortsRows(plan: TablePlan): boolean {
  return plan.route === 'direct' && dynamicKeys(plan).length > 0;
}

/** Hive sorts the rows that it converts, so for it the keys are columns like any other. */
function fileColumns(plan: TablePlan): HiveColumn[] {
  return sortsRows(plan) ? plan.columns : rowColumns(plan);
}

export function tableEncoding(plan: TablePlan, job: Format): TableEncoding {
  return {
    format: plan.format,
    writer: (columns, altered, tap) => tableFile(plan, job, columns, altered, tap),
    shape: (columns) => shapeOfFiles(plan, columns),
  };
}

function tableFile(plan: TablePlan, job: Format, columns: Column[], altered: Altered, tap?: Tap): FileWriter {
  const keys = new PartitionKeySink(dynamicKeys(plan));
  const written = fileColumns(plan);
  const route = (row: RowSink): RowSink =>
    withTableRules(new RouteSink(plan.slots, written.length, tap?.(row) ?? row, keys), columns, plan, job, altered);
  const text = (out: OutputBuffer): RowSink =>
    new HiveTextSink(out, {
      dialect: plan.dialect,
      columns: written,
      sources: written.map((_, slot) => plan.slots.indexOf(slot)),
      nullIsChosen: job.type === 'text' && job.nullText === plan.dialect.nullText,
    });

  const { format } = plan;
  const sorter = sortsRows(plan) ? new PartitionSorter<string>() : undefined;
  const onRow = (): void => sorter?.endRow(keys.values);
  const sorting = (toFile: SortedRows['toFile']): Pick<FileWriter, 'file' | 'handover'> | undefined =>
    sorter && { file: { pending: sorter, finish: () => sorter.finish() }, handover: { sorter, toFile } };

  if (format.type !== 'parquet') {
    const out = sorter?.out ?? new OutputBuffer();
    const row = sorter ? new EndOfRowSink(text(out), onRow) : text(out);
    return { values: route(row), file: { pending: out }, ...sorting((rows) => rows) };
  }
  const schema = parquetSchema(plan, format);
  const open = (): ParquetWriter => new ParquetWriter(schema.layout, format.compression);
  const file = open();
  const unwatched = written.map(() => undefined);
  const row = createTypedSink(
    sorter ? new ValueSpool(sorter.out, unwatched, onRow) : file,
    schema.columns,
    schema.layout,
    altered,
  );
  const values = route(row);
  const isInOrder = written.length === columns.length && plan.slots.every((slot, index) => slot === index);
  const openBlocks = isInOrder && checksOnlyTypes(values) ? file.page.blocksOf(columns, schema.layout) : undefined;
  return { values, file, openBlocks, ...sorting((rows) => encodeSpool(rows, open())) };
}

class EndOfRowSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly onRow: () => void,
  ) {
    super(next);
  }

  override endRow(): void {
    this.next.endRow();
    this.onRow();
  }
}

/** Has the table's columns in its order, since Impala matches them by position. */
function parquetSchema(plan: TablePlan, format: ParquetFormat): { layout: Layout; columns: Column[] } {
  // Hive reads a column that a file lacks as NULL, which serves for the types that Decant cannot write.
  const fields = plan.columns.map(({ name, type }, slot) => {
    const stored: StoredType | undefined = storedTypeOfHive(type);
    if (!stored) return { name: `_unused_${slot}`, stored: { type: 'boolean' } as const };
    const julian = plan.oldJavaZone !== undefined;
    if (stored.type === 'date') return { name, stored: { ...stored, julian } };
    const isInt96 = stored.type === 'timestamp' && plan.int96;
    return {
      name,
      stored: isInt96 ? { ...stored, unit: 'int96' as const, julian: plan.julianInt96 ?? julian } : stored,
    };
  });
  const layout = { name: 'hive_schema', fields, zone: format.epochZone };
  const columns = fields.map(({ name, stored: { type } }): Column => {
    return { name, kind: type === 'string' ? 'text' : type, sourceType: type, nullable: true, unsigned: false };
  });
  return { layout, columns };
}

function shapeOfFiles(table: TablePlan, cast: Column[]): FileShape {
  if (table.format.type !== 'parquet') return hiveText(table);

  const schema = parquetSchema(table, table.format);
  const withTimes = schema.columns.map((column, slot) => {
    const { kind } = cast[table.slots.indexOf(slot)] ?? column;
    // Sqoop's tables hold times as milliseconds.
    return column.kind === 'integer' && TEMPORAL_KINDS.includes(kind) ? { ...column, kind } : column;
  });
  return { format: table.format, columns: withTimes, layout: schema.layout };
}

function hiveText(table: TablePlan): FileShape {
  const { field, escape: escaper, nullText } = table.dialect;
  if (field >= 0x80 || (escaper ?? BACKSLASH) !== BACKSLASH) {
    const message =
      '`job.validate` cannot read back a text table whose delimiter is not ASCII, or whose escape is not \\.';
    throw new DecantError('Refused', message, 'validate');
  }
  const columns = fileColumns(table).map(({ name, type }): Column => {
    const stored = storedTypeOfHive(type)?.type ?? 'string';
    const kind = stored === 'string' || stored === 'binary' ? 'text' : stored;
    return { name, kind, sourceType: type, nullable: true, unsigned: false };
  });
  const delimiters = { field: String.fromCharCode(field), escape: escaper && String.fromCharCode(escaper) };
  const format = formatSchema.parse({ ...table.format, delimiters, nullText, nullOther: nullText });
  return { format, columns, hasBase64: true };
}

/** Sends each source column to its slot. Slots from `width` up are partition keys, and those with no source are NULL. */
class RouteSink implements RowSink {
  readonly #sinks: RowSink[];
  readonly #places: number[];
  readonly #unfilled: number[];

  constructor(
    slots: readonly number[],
    width: number,
    private readonly row: RowSink,
    keys: RowSink,
  ) {
    this.#sinks = slots.map((slot) => (slot < width ? row : keys));
    this.#places = slots.map((slot) => (slot < width ? slot : slot - width));
    this.#unfilled = Array.from({ length: width }, (_, slot) => slot).filter((slot) => !slots.includes(slot));
  }

  null(column: number): void {
    this.#sinks[column]?.null(this.#place(column));
  }

  integer(column: number, value: number | bigint): void {
    this.#sinks[column]?.integer(this.#place(column), value);
  }

  decimal(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.decimal(this.#place(column), bytes, start, end);
  }

  float(column: number, value: number): void {
    this.#sinks[column]?.float(this.#place(column), value);
  }

  double(column: number, value: number): void {
    this.#sinks[column]?.double(this.#place(column), value);
  }

  dateTime(column: number, value: DateTime): void {
    this.#sinks[column]?.dateTime(this.#place(column), value);
  }

  time(column: number, value: Time): void {
    this.#sinks[column]?.time(this.#place(column), value);
  }

  text(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.text(this.#place(column), bytes, start, end);
  }

  binary(column: number, bytes: Buffer, start: number, end: number): void {
    this.#sinks[column]?.binary(this.#place(column), bytes, start, end);
  }

  endRow(): void {
    for (const slot of this.#unfilled) this.row.null(slot);
    this.row.endRow();
  }

  #place(column: number): number {
    return this.#places[column] as number;
  }
}
