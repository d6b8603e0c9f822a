import { createHash } from 'node:crypto';
import { EXACT_DIALECT, type HiveDialect, type TablePlan, type WriterDialect } from '../table-plan';
import { TEXT_SERDE } from './ddl';
import type { Storage, TableDefinition } from './description';

/** Settings under which a file that Decant wrote would be read differently. */
const UNUSUAL =
  /^(skip\.(header|footer)\.line\.count=0*[1-9]|serialization\.encoding=(?!utf-?8$)|timestamp\.formats=|hive\.serialization\.decode\.binary\.as\.base64=false)/i;

/** The serde's settings that bear on how a file is read. An unknown serde may heed any, but for Spark's `path`. */
const READ_SETTINGS: Record<TablePlan['storedAs'], RegExp> = {
  text: /^(?!line\.|field\.).*\.delim$|^serialization\.(?!format$)|^(timestamp|hive|skip)\./,
  parquet: /^parquet\.column\./,
  orc: /^orc\.force\./,
  avro: /^avro\./,
  other: /^(?!path$)/,
};

export function storedAs({ serdeInfo, inputFormat }: Storage): TablePlan['storedAs'] {
  if (serdeInfo.serializationLib === TEXT_SERDE) return inputFormat?.endsWith('TextInputFormat') ? 'text' : 'other';
  const name = /\.(orc|avro|parquet)\./.exec(serdeInfo.serializationLib ?? '')?.[1];
  return (name as TablePlan['storedAs'] | undefined) ?? 'other';
}

export function canWriteDirectly(table: TableDefinition): boolean {
  const isUsual = !Object.entries(serdeSettings(table)).some(([key, value]) => UNUSUAL.test(`${key}=${value}`));
  return ['text', 'parquet'].includes(storedAs(table.sd)) && table.sd.numBuckets <= 0 && isUsual;
}

export function textDialectOf(table: TableDefinition): HiveDialect {
  const settings = serdeSettings(table);
  const escaper = settings['escape.delim'];
  return {
    field: fieldOf(settings),
    escape: escaper === undefined ? undefined : (byteOf(escaper) ?? EXACT_DIALECT.escape),
    nullText: settings['serialization.null.format'] ?? EXACT_DIALECT.nullText,
  };
}

export function writerDialectOf(table: TableDefinition): WriterDialect {
  const dialect = textDialectOf(table);
  const isAsked = serdeSettings(table)['serialization.escape.crlf']?.toLowerCase() === 'true';
  return { ...dialect, escapesLineBreaks: isAsked && dialect.escape !== undefined };
}

/** Equal for a table and a partition whose files are read alike. */
export function layoutOf(storage: Storage): string {
  const { cols, inputFormat, serdeInfo, numBuckets } = storage;
  const kind = storedAs(storage);
  const settings = Object.entries(serdeInfo.parameters)
    .filter(([key]) => READ_SETTINGS[kind].test(key))
    .sort();
  const field = kind === 'text' && fieldOf(serdeInfo.parameters);
  return JSON.stringify([cols, inputFormat, serdeInfo.serializationLib, field, settings, Math.max(numBuckets, 0)]);
}

export function fingerprintOf(table: TableDefinition | undefined): string | undefined {
  if (!table) return undefined;
  const facts = [layoutOf(table.sd), table.sd.location, table.partitionKeys, textDialectOf(table), table.createTime];
  return createHash('sha256').update(JSON.stringify(facts)).digest('hex').slice(0, 16);
}

/** The serde sees the table's properties too, and they win. */
function serdeSettings({ sd, parameters }: TableDefinition): Record<string, string> {
  return { ...sd.serdeInfo.parameters, ...parameters };
}

function fieldOf(settings: Record<string, string>): number {
  return byteOf(settings['field.delim'] ?? settings['serialization.format']) ?? EXACT_DIALECT.field;
}

/** A number that fits a signed byte is that byte. Of any other text, the serde takes the first character. */
function byteOf(setting: string | undefined): number | undefined {
  if (!setting) return undefined;
  const isNumber = /^[+-]?\d+$/.test(setting) && Number(setting) >= -128 && Number(setting) < 128;
  return (isNumber ? Number(setting) : setting.charCodeAt(0)) & 0xff;
}
