import type { Layout, StoredType } from '../../job/layout';

export const AVRO_MAGIC = Buffer.from('Obj\x01');
export const SYNC_BYTES = 16;
export const SCHEMA_KEY = 'avro.schema';
export const CODEC_KEY = 'avro.codec';
/** Without this key, Hive reads old dates as Julian. */
export const PROLEPTIC_AVRO_KEY = 'writer.proleptic';
export const AVRO_CODECS = { none: 'null', deflate: 'deflate', snappy: 'snappy', zstd: 'zstandard', bzip2: 'bzip2' };
export type BlockCodec = keyof typeof AVRO_CODECS;

/** Every field is a union with null first, and knows its column's name, as in Sqoop's files. */
export function toAvroSchema({ name, fields }: Layout): object {
  return {
    type: 'record',
    name,
    fields: fields.map((field) => ({
      name: field.name,
      type: ['null', typeOf(field.stored)],
      default: null,
      columnName: field.columnName ?? field.name,
    })),
  };
}

function typeOf(stored: StoredType): string | object {
  switch (stored.type) {
    case 'binary':
      return 'bytes';
    case 'integer':
      return stored.bits === 64 ? 'long' : 'int';
    case 'decimal':
      return { type: 'bytes', logicalType: 'decimal', precision: stored.precision, scale: stored.scale };
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'time':
      return { type: stored.unit === 'millis' ? 'int' : 'long', logicalType: `time-${stored.unit}` };
    case 'timestamp':
      return { type: 'long', logicalType: `${stored.instant ? '' : 'local-'}timestamp-${stored.unit}` };
    default:
      return stored.type;
  }
}
