// What the server's catalog says about a table that an export writes to: its columns, keys and triggers.
import type { ColumnKind } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { TargetColumn } from '../../../job/export-steps';
import type { DeclaredColumn } from '../../../job/export-target';
import type { TableName } from '../../database';
import { blame } from '../../shared/statements';
import { sha256Prefix } from '../../shared/work-tables';
import type { TargetDefinition } from '../../table-writer';
import type { Session } from '../session';
import { quoteName, quoteText } from '../sql';
import { showIndexes } from '../table-facts';

const COUNTER = /(?<=^\).*) AUTO_INCREMENT=(\d+)/m;

export interface MySqlTable extends TargetDefinition {
  name: string;
  columns: MySqlColumn[];
  engine: string;
  /** Its CREATE TABLE, without the auto-increment counter. */
  definition: string;
}

interface MySqlColumn extends DeclaredColumn {
  /** As stored. A NULL may still be given for a value that the server fills in. */
  isNotNull?: boolean;
  isVirtual?: boolean;
}

/** By the first that matches. Every other type travels as text. */
const KINDS: [RegExp, ColumnKind][] = [
  [/^(tinyint|bit)\(1\)/, 'boolean'],
  [/^(tiny|small|medium|big)?int\b/, 'integer'],
  [/^bit\b/, 'bits'],
  [/^(var)?binary|^\w*blob|^geom|^(multi)?(point|linestring|polygon)|^vector/, 'binary'],
  ...(['year', 'decimal', 'float', 'double', 'date', 'time', 'datetime', 'timestamp'] as const).map(
    (kind): [RegExp, ColumnKind] => [new RegExp(`^${kind}\\b`), kind],
  ),
];

export interface ForeignKey {
  name: string;
  child: TableName;
  parent: TableName;
  /** Each column of the child, with the parent's that it refers to. */
  pairs: [string, string][];
  selfReferring: boolean;
}

/** `field` is the job field that names the table. */
export async function readMySqlTable(session: Session, name: string, field: string): Promise<MySqlTable> {
  const columns = await blame(field, showColumns(session, name));
  const [facts] = await session.query(
    `SELECT t.ENGINE AS engine, e.TRANSACTIONS AS transactions,
       (SELECT COUNT(*) FROM information_schema.TRIGGERS
        WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND EVENT_OBJECT_TABLE = ${quoteText(name)}) AS triggers
     FROM information_schema.TABLES t JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
     WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = ${quoteText(name)}`,
  );
  if (!facts) {
    const message = `${name} is a view, and Decant cannot tell whether it would roll back. Name its table in \`${field}\`.`;
    throw new DecantError('Refused', message, field);
  }
  const definition = (await showCreate(session, name)).replace(COUNTER, '');
  return {
    name,
    columns,
    engine: facts.engine as string,
    transactional: facts.transactions === 'YES',
    indexes: await showIndexes(session, quoteName(name), (type) => type !== 'FULLTEXT'),
    hasTriggers: facts.triggers !== '0',
    definition,
    digest: sha256Prefix(definition, 16),
  };
}

/** The next id that a table will hand out, or zero. information_schema would serve a cached value. */
export async function readCounter(session: Session, table: string): Promise<bigint> {
  return BigInt(COUNTER.exec(await showCreate(session, table))?.[1] ?? 0);
}

export async function hasBeforeTriggers(session: Session, table: string, events: string[]): Promise<boolean> {
  const triggers = await session.query(
    `SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND ACTION_TIMING = 'BEFORE'
     AND EVENT_MANIPULATION IN ('${events.join("', '")}') AND EVENT_OBJECT_TABLE = ${quoteText(table)}`,
  );
  return triggers.length > 0;
}

export async function listTablesLike(session: Session, prefix: string): Promise<string[]> {
  const rows = await session.query(
    `SELECT TABLE_NAME AS name FROM information_schema.TABLES
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE ${quoteText(`${prefix.replace(/[|%_]/g, '|$&')}%`)} ESCAPE '|'`,
  );
  return rows.map(({ name }) => name as string);
}

export async function hasTable(session: Session, table: string): Promise<boolean> {
  return (await listTablesLike(session, table)).some((name) => name.toLowerCase() === table.toLowerCase());
}

export async function showCreate(session: Session, table: string): Promise<string> {
  const [row] = await session.query(`SHOW CREATE TABLE ${quoteName(table)}`);
  return row?.['Create Table'] ?? '';
}

export async function showColumns(session: Session, table: string): Promise<MySqlColumn[]> {
  const rows = await session.query(`SHOW FULL COLUMNS FROM ${quoteName(table)}`);
  return rows.map((row) => {
    const extra = row.Extra ?? '';
    const autoIncrement = /auto_increment/i.test(extra);
    const generated = /(VIRTUAL|STORED) GENERATED/i.test(extra);
    const invisible = /INVISIBLE/i.test(extra);
    const nullable = row.Null === 'YES' || autoIncrement || generated;
    return {
      column: { ...toTargetColumn(row.Field as string, row.Type as string, row.Collation), nullable, generated },
      invisible,
      // The server works out generated columns again, and the key that MySQL gives a table that has none.
      hidesData: invisible && !generated && !(autoIncrement && row.Field === 'my_row_id'),
      autoIncrement,
      isNotNull: row.Null === 'NO',
      isVirtual: /VIRTUAL GENERATED/i.test(extra),
      required: !nullable && row.Default === null && !row.Type?.startsWith('enum'),
    };
  });
}

export async function readParameters(session: Session, procedure: string): Promise<DeclaredColumn[]> {
  const rows = await session.query(
    `SELECT PARAMETER_NAME AS name, DTD_IDENTIFIER AS type, COLLATION_NAME AS collation
     FROM information_schema.PARAMETERS
     WHERE SPECIFIC_SCHEMA = DATABASE() AND SPECIFIC_NAME = ${quoteText(procedure)} AND ROUTINE_TYPE = 'PROCEDURE'
     ORDER BY ORDINAL_POSITION`,
  );
  if (rows.length === 0) {
    const message = `This account sees no procedure ${procedure} that takes parameters. Check \`destination.procedure\`.`;
    throw new DecantError('NotFound', message, 'destination.procedure');
  }
  return rows.map((row) => ({
    column: toTargetColumn(row.name as string, row.type as string, row.collation),
    required: true,
  }));
}

export function isBit({ sourceType }: TargetColumn): boolean {
  return sourceType.startsWith('bit');
}

export function isChar({ sourceType }: TargetColumn): boolean {
  return /^char\b/.test(sourceType);
}

/** The length to which a BINARY column pads its values. */
export function paddedLength({ sourceType }: TargetColumn): number {
  return Number(/^binary\((\d+)\)/.exec(sourceType)?.[1] ?? 0);
}

/** An ENUM's or a SET's. The server shows a character beyond U+FFFF as a question mark. */
export function labelsOf({ sourceType }: TargetColumn): string[] | undefined {
  if (!/^(enum|set)\(/.test(sourceType)) return undefined;
  const escapes: Record<string, string> = { "''": "'", '\\\\': '\\', '\\n': '\n', '\\r': '\r', '\\0': '\0' };
  return [...sourceType.matchAll(/'((?:[^']|'')*)'/g)].map(([, label = '']) =>
    label.replace(/''|\\[\\nr0]/g, (escaped) => escapes[escaped] as string),
  );
}

function toTargetColumn(name: string, sourceType: string, collation: string | null | undefined): TargetColumn {
  const kind = KINDS.find(([pattern]) => pattern.test(sourceType))?.[1] ?? 'text';
  const isNumber = kind !== 'text' && kind !== 'binary';
  return {
    name,
    kind,
    sourceType,
    nullable: true,
    unsigned: isNumber && /^bit|unsigned/.test(sourceType),
    scale: scaleOf(kind, sourceType),
    bits: sourceType.startsWith('tinyint') ? 8 : Number(/^bit\((\d+)/.exec(sourceType)?.[1]) || undefined,
    roundsJsonNumbers: sourceType === 'json' || undefined,
    collation: collation ?? undefined,
  };
}

function scaleOf(kind: ColumnKind, type: string): number | undefined {
  if (kind === 'time' || kind === 'datetime' || kind === 'timestamp') return Number(/\((\d)\)/.exec(type)?.[1] ?? 0);
  const digits = /^(?:decimal|float|double)\(\d+,(\d+)\)/.exec(type)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function keyId({ child, name }: ForeignKey): string {
  return JSON.stringify([child.schema, child.table, name]);
}

/** The keys by which a table refers to its parents. */
export function readKeysFrom(session: Session, table: string): Promise<ForeignKey[]> {
  return readForeignKeys(session, `TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ${quoteText(table)}`);
}

/** The keys that refer to a table, from any table that the account can see. */
export function readKeysTo(session: Session, table: string): Promise<ForeignKey[]> {
  const condition = `REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = ${quoteText(table)}`;
  return readForeignKeys(session, condition);
}

async function readForeignKeys(session: Session, condition: string): Promise<ForeignKey[]> {
  const { rows } = await session.select(
    `SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME,
       REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME
     FROM information_schema.KEY_COLUMN_USAGE
     WHERE ${condition} AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION`,
  );
  const keys = new Map<string, ForeignKey>();
  for (const row of rows) {
    const [name = '', schema = '', table = '', column = '', toSchema = '', toTable = '', toColumn = ''] =
      row.map(String);
    const id = JSON.stringify([schema, table, name]);
    keys.set(id, {
      name,
      child: { schema, table },
      parent: { schema: toSchema, table: toTable },
      pairs: [...(keys.get(id)?.pairs ?? []), [column, toColumn]],
      selfReferring: schema === toSchema && table === toTable,
    });
  }
  return [...keys.values()];
}
