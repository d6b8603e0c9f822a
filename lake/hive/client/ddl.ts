import { DecantError } from '../../../job/errors';
import type { HiveColumn, HiveDialect, HiveLoad, HiveTableName, NewTable } from '../table-plan';
import type { TableDefinition } from './description';
import type { HiveSession } from './session';
import { propertyList, quoteName, quoteTable, quoteText } from './sql';

export const TEXT_SERDE = 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe';
/** Marks a table with the commit that made it. */
export const CREATED_BY = 'decant.commit';

/** Otherwise Hive records that a new table or partition is empty, and answers count(*) from that. */
export const NO_STATISTICS = { 'hive.stats.autogather': 'false' };

/** These say what kind of table it is, or what it holds, and not how its files are written. */
const NOT_OF_FILES =
  /^(external|translated|transactional|transient|last_modified|column_stats|num[A-Z]|rawDataSize|totalSize|discover|partition\.|comment|spark\.|decant\.|sortbucketcolsprefix)/i;

function columnList(columns: readonly HiveColumn[]): string {
  const each = columns.map(
    ({ name, type, comment }) => `${quoteName(name)} ${type}${comment ? ` COMMENT ${quoteText(comment)}` : ''}`,
  );
  return `(${each.join(', ')})`;
}

/** Unless it is managed or transactional, a table is external, since only then does every Hive leave its files alone. */
export function createTable(name: HiveTableName, table: NewTable, commit?: string): string {
  const { isManaged, ownsFiles, location } = table;
  const own = {
    ...(isManaged ? { transactional: 'false' } : ownsFiles && { 'external.table.purge': 'TRUE' }),
    ...(commit && { [CREATED_BY]: commit }),
  };
  const isExternal = !isManaged && (ownsFiles || location !== undefined);
  return `CREATE ${isExternal ? 'EXTERNAL ' : ''}TABLE IF NOT EXISTS ${define(name, table, own)}`;
}

/** Gone with its session, however that ends. Files at a given location stay. */
export function createTemporaryTable(name: HiveTableName, table: Omit<NewTable, 'ownsFiles'>): string {
  return `CREATE TEMPORARY ${table.location ? 'EXTERNAL ' : ''}TABLE ${define(name, table, {})}`;
}

/** Without CASCADE, an existing partition would keep the old columns. */
export function alterColumns({ name, keys, retyped = [] }: HiveLoad, added: HiveColumn[]): string[] {
  const changes = [
    ...retyped.map((column) => `CHANGE COLUMN ${quoteName(column.name)} ${quoteName(column.name)} ${column.type}`),
    ...(added.length > 0 ? [`ADD COLUMNS ${columnList(added)}`] : []),
  ];
  return changes.map((change) => `ALTER TABLE ${quoteTable(name)} ${change} ${keys.length > 0 ? 'CASCADE' : ''}`);
}

function define(name: HiveTableName, table: Omit<NewTable, 'ownsFiles'>, own: Record<string, string>): string {
  const properties = [table.properties?.trim(), propertyList(own)].filter(Boolean).join(', ');
  return [
    `${quoteTable(name)} ${columnList(table.columns)}`,
    table.comment && `COMMENT ${quoteText(table.comment)}`,
    table.keys.length > 0 && `PARTITIONED BY ${columnList(table.keys)}`,
    table.format,
    table.location && `LOCATION ${quoteText(table.location)}`,
    properties && `TBLPROPERTIES (${properties})`,
  ]
    .filter(Boolean)
    .join('\n');
}

export function textFormat({ field, escape: escaper, nullText }: HiveDialect): string {
  // The serde takes a digit for a byte's number.
  const spell = (byte: number): string => String.fromCharCode(byte).replace(/\d/, String(byte));
  const properties = {
    'field.delim': spell(field),
    'serialization.format': spell(field),
    'serialization.null.format': nullText,
    ...(escaper !== undefined && { 'escape.delim': spell(escaper), 'serialization.escape.crlf': 'true' }),
  };
  return `ROW FORMAT SERDE '${TEXT_SERDE}' WITH SERDEPROPERTIES (${propertyList(properties)}) STORED AS TEXTFILE`;
}

/** The clauses of another table whose files could be this one's. */
export function storageLike({ sd, parameters }: TableDefinition): Pick<NewTable, 'format' | 'properties'> {
  const order = sd.sortCols.map(({ col, order }) => `${quoteName(col)} ${order === 1 ? 'ASC' : 'DESC'}`).join(', ');
  const serde = propertyList(
    Object.fromEntries(Object.entries(sd.serdeInfo.parameters).filter(([key]) => key !== 'path')),
  );
  const format = [
    sd.numBuckets > 0 && `CLUSTERED BY (${sd.bucketCols.map(quoteName).join(', ')})`,
    sd.numBuckets > 0 && `${order && `SORTED BY (${order}) `}INTO ${sd.numBuckets} BUCKETS`,
    `ROW FORMAT SERDE ${quoteText(sd.serdeInfo.serializationLib ?? '')}`,
    serde && `WITH SERDEPROPERTIES (${serde})`,
    `STORED AS INPUTFORMAT ${quoteText(sd.inputFormat ?? '')} OUTPUTFORMAT ${quoteText(sd.outputFormat ?? '')}`,
  ];
  const kept = Object.entries(parameters).filter(([key]) => !NOT_OF_FILES.test(key));
  return {
    format: format.filter(Boolean).join(' '),
    // A table that states no version hashes its buckets the old way.
    properties: propertyList({ bucketing_version: '1', ...Object.fromEntries(kept) }),
  };
}

/** Otherwise the metastore accepts only a type as which it can read the old files. It lasts for the session. */
export async function allowAnyType(session: HiveSession): Promise<void> {
  const name = 'hive.metastore.disallow.incompatible.col.type.changes';
  try {
    if (!(await session.setting('hive.metastore.uris'))) await session.set(name, 'false');
    // A metastore that runs by itself has its own settings, and on Hive 2 keeps this one from its clients.
    else if (session.majorVersion > 2) await session.set(`metaconf:${name}`, 'false');
    else if ((await session.setting(name)) !== 'false') throw new DecantError('Refused', `Its ${name} is on.`);
  } catch (error) {
    if (!(error instanceof DecantError) || error.retryable) throw error;
    const message = `Hive will not give a column the unlike type that it now has in the source. Drop the table, and run the import again. ${error.message}`;
    throw new DecantError('Refused', message);
  }
}

interface StorageClauses {
  /** CLUSTERED BY, ROW FORMAT and STORED AS. */
  format: string;
  location?: string;
  /** What stands between the parentheses of TBLPROPERTIES. */
  properties?: string;
  transactional: boolean;
}

export function splitStorage(storage = ''): StorageClauses {
  const whole = storage.trim().replace(/;$/, '');
  const properties = /\bTBLPROPERTIES\s*\((.*)\)\s*$/is.exec(whole);
  const rest = whole.slice(0, properties?.index);
  const location = /\bLOCATION\s*(['"])(.*)\1\s*$/is.exec(rest);
  return {
    format: rest.slice(0, location?.index).trim(),
    location: location?.[2],
    properties: properties?.[1],
    transactional: /['"]transactional['"]\s*=\s*['"]true['"]/i.test(properties?.[1] ?? ''),
  };
}
