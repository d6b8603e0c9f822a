import type { FieldPacket } from 'mysql2';
import { digitsAfterPoint, ROW_DIGEST_BYTES } from '../../../job/cursor';
import { unless } from '../../../job/errors';
import type { CheckedRows, IncrementalSource, ServerClock } from '../../incremental';
import { blame } from '../../statements';
import type { Scale } from '../../ticks';
import { hasFlag, toColumn } from '../columns';
import type { Session } from '../session';
import { quoteName, quoteText } from '../sql';
import { isTable, readIndexes } from '../table-facts';
import { FieldFlag } from '../wire/protocol';
import { asNumber, mySqlScale } from './scale';
import { findUncommitted } from './uncommitted';

export async function openMySqlIncrement(session: Session, rows: CheckedRows): Promise<IncrementalSource | undefined> {
  const { from, column } = rows;
  const [field] = (await describeColumns(session, from, [rows.field.column.name])) as [FieldPacket];
  // Here a TINYINT(1) is a number, whatever the job's URL says.
  const scale = mySqlScale(toColumn(field, false));
  if (!scale) return undefined;
  const now = scale.name === 'timestamp' ? 'UNIX_TIMESTAMP()' : 'TO_SECONDS(NOW())';
  return {
    scale,
    isUnmarked: (name) => `(${name} <=> NULL${scale.isTime ? ` OR ${name} = 0` : ''})`,
    unmarkedValues: 'NULL or zero',
    readClock: () => readClock(session, scale),
    atMostNow: (seconds) => `${asNumber(scale, column)} <= ${now} + ${seconds}`,
    async firstInstantAt(wallClock) {
      const [row] = await session.query(`SELECT UNIX_TIMESTAMP('${wallClock}') AS value`);
      return scale.toTicks(row?.value ?? '0');
    },
    digest: async (names, scales) => digestOf(await describeColumns(session, from, names), names, scales),
    sampleDigest: (digest) => `UPPER(LEFT(SHA2(CONCAT(HEX(DATABASE()), HEX(${digest})), 256), 16))`,
    checksum: (digest) => `BIT_XOR(CRC32(${digest}))`,
    joinBytes: (parts) => `CONCAT(${parts.join(', ')})`,
    async findKeyColumns(sql) {
      const { columns } = await session.describe(sql);
      // The server sets these flags even in a view or a join.
      const parts = columns.filter((each) => hasFlag(each, FieldFlag.primaryKey) && hasFlag(each, FieldFlag.notNull));
      return { whole: await findWholeKey(session, columns), parts: parts.map(({ name }) => name) };
    },
    async readViewDefinition(table) {
      const [view] = await session.query(
        `SELECT VIEW_DEFINITION AS body FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ${quoteText(table)}`,
      );
      return view && (view.body ?? '');
    },
    async isSetOnUpdate() {
      const [found] = await session.query(
        `SELECT EXTRA AS extra FROM information_schema.COLUMNS
         WHERE ${isTable({ schema: field.schema ?? '', table: field.orgTable })} AND COLUMN_NAME = ${quoteText(field.orgName)}`,
      );
      return /on update/i.test(found?.extra ?? '');
    },
    readNextId: async () => (hasFlag(field, FieldFlag.autoIncrement) ? readNextId(session, from) : undefined),
    findOpenWrites: async (search) => ({ intervals: await findUncommitted(session, rows, scale, search) }),
  };
}

async function describeColumns(session: Session, from: string, names: string[]): Promise<FieldPacket[]> {
  const sql = `SELECT ${names.map(quoteName).join(', ')} FROM ${from}`;
  return (await blame('incremental.column', session.describe(sql))).columns;
}

async function readClock(session: Session, scale: Scale): Promise<ServerClock> {
  const [row] = await session.query('SELECT UNIX_TIMESTAMP(NOW(6)) AS unix, NOW(6) AS wall, @@read_only AS read_only');
  const now = (scale.name === 'timestamp' ? row?.unix : row?.wall) as string;
  return {
    at: Number(row?.unix),
    ticks: scale.isTime ? scale.toTicks(now) : undefined,
    isReplica: !['0', 'OFF'].includes(row?.read_only ?? ''),
  };
}

/** Stored digests depend on every character of this SQL. */
function digestOf(
  fields: FieldPacket[],
  names: string[],
  earlier: Record<string, number> = {},
): Awaited<ReturnType<IncrementalSource['digest']>> {
  const now = digitsAfterPoint(fields.map((field) => toColumn(field, false)));
  const parts = fields.map((field, i) => {
    const text = `CAST(${exactText(quoteName(names[i] as string), field)} AS BINARY)`;
    return `IFNULL(${withoutNewZeros(text, earlier[field.name], now[field.name])}, 'N')`;
  });
  const sql = `UNHEX(LEFT(SHA2(CONCAT_WS(',', ${parts.join(', ')}), 256), ${ROW_DIGEST_BYTES * 2}))`;
  return { sql, scales: { ...now, ...earlier } };
}

/** Widening DECIMAL(6,2) to DECIMAL(8,4) turns 1.50 into 1.5000, and the rows would otherwise all look new. */
function withoutNewZeros(text: string, before?: number, now?: number): string {
  if (before === undefined || now === undefined || now <= before) return text;
  const zeros = `${before === 0 ? '.' : ''}${'0'.repeat(now - before)}`;
  return `IF(RIGHT(${text}, ${zeros.length}) = '${zeros}', LEFT(${text}, LENGTH(${text}) - ${zeros.length}), ${text})`;
}

/** Short, free of commas, and the same in any time zone. */
function exactText(column: string, field: FieldPacket): string {
  const { kind, sourceType } = toColumn(field, false);
  if (kind === 'text' || kind === 'binary') return `SHA2(CAST(${column} AS BINARY), 256)`;
  if (kind === 'timestamp') return `UNIX_TIMESTAMP(${column})`;
  if (kind === 'float') return `${column} + 0e0`;
  return sourceType.startsWith('bit') ? `${column} + 0` : column;
}

/** The primary keys of all the tables that give the result a column, if the result holds them all. */
async function findWholeKey(session: Session, fields: FieldPacket[]): Promise<string[] | undefined> {
  const stored = fields.filter(({ schema, orgTable }) => schema && orgTable);
  const key: string[] = [];
  for (const alias of new Set(stored.map(({ table }) => table))) {
    const own = stored.filter(({ table }) => table === alias);
    const [{ schema = '', orgTable }] = own as [FieldPacket];
    const primary = (await readIndexes(session, { schema, table: orgTable })).find(({ isPrimary }) => isPrimary);
    const names = primary?.columns.map((column) => own.find(({ orgName }) => orgName === column)?.name);
    if (!names || names.includes(undefined)) return undefined;
    key.push(...(names as string[]));
  }
  return key.length > 0 ? key : undefined;
}

/** information_schema gives a stale counter on MySQL 8. */
async function readNextId(session: Session, table: string): Promise<bigint | undefined> {
  const [row] = (await unless('AccessDenied', session.query(`SHOW CREATE TABLE ${table}`))) ?? [];
  const options = /^\) ENGINE=\S+(?: AUTO_INCREMENT=(\d+))?/m.exec(row?.['Create Table'] ?? '');
  return options ? BigInt(options[1] ?? 1) : undefined;
}
