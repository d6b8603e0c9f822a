import { type Column, TEMPORAL_KINDS } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { formatSchema } from '../../job/format';
import { storedTypeOf, type TablePlan } from '../../job/hive-table';
import type { EncoderOptions } from '../create-encoder';
import { parquetSchema, writtenColumns } from '../hive/table-files';
import { planCasts } from '../rules/cast-plan';
import type { FileShape } from './file-values';

const BACKSLASH = 0x5c;

/** Of the files that an encoder with these options writes. Fails for those that the decoder could not read back. */
export function shapeOf({ format, columns, columnTypes, layout, table }: EncoderOptions): FileShape {
  const cast = planCasts(columns, columnTypes, table ? undefined : format).columns;
  if (!table) return { format, columns: cast, layout };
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
    const message = '`validate` cannot read back a text table whose delimiter is not ASCII, or whose escape is not \\.';
    throw new DecantError('Refused', message, 'validate');
  }
  const columns = writtenColumns(table).map(({ name, type }): Column => {
    const stored = storedTypeOf(type)?.type ?? 'string';
    const kind = stored === 'string' || stored === 'binary' ? 'text' : stored;
    return { name, kind, sourceType: type, nullable: true, unsigned: false };
  });
  const delimiters = { field: String.fromCharCode(field), escape: escaper && String.fromCharCode(escaper) };
  const format = formatSchema.parse({ ...table.format, delimiters, nullText, nullOther: nullText });
  return { format, columns, hasBase64: true };
}
