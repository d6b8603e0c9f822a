// Reads a statement's rows by binary COPY, which costs the server least and carries every value whole.
import type { FieldDef } from 'pg';
import { UTC } from '../../bytes/zone-clock';
import { DecantError } from '../../job/errors';
import type { RowSink } from '../../job/row-sink';
import type { PreparedSelect, RowGate, RowStream } from '../database';
import { columnsChanged, RowFaults } from '../shared/row-summary';
import { markAsCopying } from '../shared/statements';
import type { ReadMore } from '../shared/watched-session';
import { lookUpFields, type PostgresField } from './columns';
import { CopyDecoder } from './copy-decoder';
import { CopyReader } from './copy-reader';
import { hasState } from './errors';
import type { PostgresSession } from './session';
import { WireType } from './wire-type';
import { readSessionZone } from './zone-rules';

/** What to select for a column, and how that arrives. */
interface Selected {
  expression: string;
  type: WireType;
}

const DECODED = new Map<string, WireType>([
  ['bool', WireType.Boolean],
  ['int2', WireType.Int16],
  ['int4', WireType.Int32],
  ['oid', WireType.UInt32],
  ['int8', WireType.Int64],
  ['float4', WireType.Float],
  ['float8', WireType.Double],
  ['numeric', WireType.Numeric],
  ['date', WireType.Date],
  ['time', WireType.Time],
  ['timestamp', WireType.DateTime],
  ['timestamptz', WireType.Timestamp],
  ['bytea', WireType.Binary],
]);
const SENT_AS_TEXT = ['text', 'varchar', 'bpchar', 'name'];
export const NOT_CONVERTIBLE = ['22021', '22P05'];

export async function prepareCopy(session: PostgresSession, sql: string, gate?: RowGate): Promise<PreparedSelect> {
  const described = (await session.describe(sql)).fields;
  const fields = await lookUpFields(session, sql, gate ? described.slice(0, -1) : described);
  const zone = fields.some(showsZone) ? await readSessionZone(session) : UTC;
  const storesAnyBytes = await isSqlAscii(session);
  const named = fields.map(({ column: { name }, isInPrimaryKey }) => ({ name, isInPrimaryKey }));

  return {
    columns: fields.map((field) => (showsZone(field) ? { ...field.column, zone } : field.column)),
    key: fields.flatMap(({ isInPrimaryKey }, index) => (isInPrimaryKey ? index : [])),
    start(sink: RowSink): RowStream {
      const names = described.map((_, index) => `c${index}`);
      const selected = selectFields(fields, sink, storesAnyBytes);
      const list = names.map((name, index) => selected[index]?.expression ?? name);
      // The planner keeps the order of a derived table that is only projected.
      const select = `SELECT ${list.join(', ')} FROM (${sql}\n) AS decant_rows (${names.join(', ')})`;
      const types = selected.map(({ type }) => type);
      const reader = new CopyReader(new CopyDecoder(types, zone), sink, new RowFaults(named, sink), gate);
      const isUnchanged = async (): Promise<boolean> =>
        typesOf((await session.describe(sql)).fields) === typesOf(described);
      return streamOf(session, `COPY (${select}) TO STDOUT (FORMAT binary)`, reader, isUnchanged);
    },
  };
}

export async function isSqlAscii(session: PostgresSession): Promise<boolean> {
  return (await session.query('SHOW server_encoding'))[0]?.server_encoding === 'SQL_ASCII';
}

/** The expressions call the fields c0, c1 and so on. */
export function selectFields(fields: PostgresField[], sink: RowSink, storesAnyBytes: boolean): Selected[] {
  return fields.map((field, index) => {
    const name = `c${index}`;
    return (!sink.takesAsPrinted?.[index] && asDecoded(name, field)) || asPrinted(name, field, storesAnyBytes);
  });
}

/** An instant, or a range or array of them. */
function showsZone({ type }: PostgresField): boolean {
  return /^_?(timestamptz|tstz)/.test(type.name);
}

function asDecoded(name: string, { column, type }: PostgresField): Selected | undefined {
  if (type.name === 'money') return { expression: `${name}::numeric`, type: WireType.Money };
  if (type.name === 'bit' && column.kind === 'boolean') return { expression: `${name}::int4`, type: WireType.Int32 };
  const decoded = DECODED.get(type.name);
  return decoded === undefined ? undefined : { expression: name, type: decoded };
}

function asPrinted(name: string, { type, hasTextCast }: PostgresField, storesAnyBytes: boolean): Selected {
  // A cast would add /32 to an inet and strip the padding of a char(n). `concat` prints, but makes NULL empty.
  const text = hasTextCast ? `CASE WHEN num_nulls(${name}) = 0 THEN concat(${name}) END` : `${name}::text`;
  // The server would refuse bytes that are not UTF-8 without saying which row has them.
  if (storesAnyBytes) return { expression: `convert_to(${text}, 'SQL_ASCII')`, type: WireType.UncheckedText };
  return { expression: SENT_AS_TEXT.includes(type.name) ? name : text, type: WireType.Text };
}

function typesOf(fields: FieldDef[]): string {
  return fields.map(({ name, dataTypeID, dataTypeModifier }) => [name, dataTypeID, dataTypeModifier]).join();
}

function streamOf(
  session: PostgresSession,
  copy: string,
  reader: CopyReader,
  isUnchanged: () => Promise<boolean>,
): RowStream {
  const ownsTransaction = !session.isInTransaction;
  let receive: ReadMore | undefined;

  /** Binary COPY names no types. Describing the statement in its transaction locks its tables, so that they hold. */
  async function send(): Promise<ReadMore> {
    if (ownsTransaction) await session.begin();
    if (!(await isUnchanged())) throw columnsChanged();
    return session.queryRaw(markAsCopying(copy), (chunk) => reader.push(chunk));
  }

  return {
    get rows(): number {
      return reader.rows;
    },
    get heldBytes(): number {
      return reader.heldBytes;
    },
    get warning(): string | undefined {
      return reader.warning;
    },
    async read(enough: () => boolean): Promise<boolean> {
      receive ??= await send();
      if (await receive(enough)) return true;
      if (ownsTransaction) await (reader.error ? session.rollBack() : session.commit());
      if (reader.error) throw explain(reader.error, reader.rows);
      return false;
    },
  };
}

function explain(error: DecantError, rowsBefore: number): DecantError {
  if (!hasState(error, ...NOT_CONVERTIBLE)) return error;
  const advice = 'Correct the value, or select its bytes with convert_to in `source.query`.';
  return new DecantError('BadValue', `Row ${rowsBefore + 1} of its split: ${error.fields.message}. ${advice}`);
}
