import { DecantError } from '../../../job/errors';
import {
  type ExportDestination,
  type Staging,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
} from '../../../job/export-steps';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { needsOwnZone } from './load/input-zone';
import { inParts } from './size-limit';
import { findColumn, isBit, isChar, labelsOf, paddedLength } from './target/columns';
import { requireGroupKey } from './target/method';
import { carryCounter, readTable } from './target/table';
import { inTransaction } from './transactions';

const FIELD = 'destination.stagingTable';
/** InnoDB's longest key, in characters of four bytes, less room for the parts that are not text. */
const KEY_CHARACTERS = 700;
const EMPTIED_AT_ONCE = 1_000_000;

/** The column that orders a numbered table's rows as the input has them. */
export const POSITION = '_decant_position';
/** A numbered table's index on the columns by which lines find their rows. */
export const KEY_INDEX = 'by_key';
/** A position is its piece's number times this, plus its line. */
export const LINES_PER_PIECE = 1e10;

export async function createStaging(session: Session, target: TargetTable, table: string): Promise<Staging> {
  // A copy that cannot roll back could not resume a load either.
  if (target.method === 'swap' && target.transactional && !needsOwnZone(target)) {
    await createCopy(session, target, table);
    return { table, kind: 'copy' };
  }
  const columns = writtenColumns(target);
  const parts = [`${POSITION} BIGINT NOT NULL PRIMARY KEY`, ...columns.map(definitionOf)];
  const key = columns.filter(({ name }) => target.match?.columns.includes(name));
  if (key.length > 0) parts.push(`KEY ${KEY_INDEX} (${key.map((column) => keyPartOf(column, key.length)).join(', ')})`);
  await session.write(`CREATE TABLE ${quoteName(table)} (${parts.join(', ')}) ENGINE = InnoDB`);
  return { table, kind: 'numbered' };
}

export async function createCopy(session: Session, target: TargetTable, table: string): Promise<void> {
  await session.write(`CREATE TABLE ${quoteName(table)} LIKE ${quoteName(target.name)}`);
  await carryCounter(session, target.name, table);
}

/** Checks that values pass through a user's staging table unchanged, and narrows the target to what it can hold. */
export async function adoptStaging(
  session: Session,
  target: TargetTable,
  table: string,
): Promise<{ target: TargetTable; staging: Staging }> {
  const given = await readTable(session, table, FIELD);
  await requireGroupKey(session, given, FIELD);
  const { columns: declared, transactional, engine } = given;
  const refuse = (problem: string): DecantError =>
    new DecantError('Refused', `The staging table ${table} ${problem}. Change it, or leave out \`${FIELD}\`.`, FIELD);
  if (!transactional) throw refuse(`is a ${engine} table, which cannot roll back`);

  const columns = target.columns.map((column) => {
    if (column.generated) return column;
    const twin = findColumn(declared, column.name);
    if (!twin || twin.column.generated) throw refuse(`has no column ${column.name} that can be written`);
    if (shapeOf(twin.column) !== shapeOf(column)) {
      throw refuse(`has ${column.name} as ${twin.column.sourceType}, where ${target.name} has ${column.sourceType}`);
    }
    // Its own counter would invent ids that are not the target's.
    return { ...column, nullable: column.nullable && twin.column.nullable && !twin.autoIncrement };
  });
  const exported = new Set(columns.map(({ name }) => findColumn(declared, name)));
  const unfilled = declared.filter((each) => each.required && !exported.has(each));
  const fillers = Object.fromEntries(unfilled.map(({ column }) => [column.name, fillerOf(column)]));
  return { target: { ...target, columns }, staging: { table, kind: 'given', fillers } };
}

/** For a transaction. */
export async function requireEmpty(
  session: Session,
  table: string,
  { clearStagingTable }: ExportDestination,
): Promise<void> {
  if (clearStagingTable) await session.write(`DELETE FROM ${quoteName(table)}`);
  else await refuseRows(session, table);
}

/** Repeats a transaction until it returns true. `empty` deletes some of a table's rows, and says if those were all. */
export async function emptyInParts(
  session: Session,
  transaction: (empty: (table: string) => Promise<boolean>) => Promise<boolean>,
): Promise<void> {
  await inParts(EMPTIED_AT_ONCE, async (most) => {
    const empty = async (table: string): Promise<boolean> =>
      (await session.write(`DELETE FROM ${quoteName(table)} LIMIT ${most}`)).rows < most;
    return (await inTransaction(session, () => transaction(empty))) || undefined;
  });
}

export async function refuseRows(session: Session, table: string): Promise<void> {
  if ((await session.query(`SELECT 1 FROM ${quoteName(table)} LIMIT 1`)).length === 0) return;
  const message = `The staging table ${table} is not empty. Empty it, or give \`destination.clearStagingTable\`.`;
  throw new DecantError('DestinationExists', message, FIELD);
}

function definitionOf(column: TargetColumn): string {
  const type = labelsOf(column)?.some((label) => label.includes('?')) ? 'text' : column.sourceType;
  return `${quoteName(column.name)} ${type}${column.collation ? ` COLLATE ${quoteName(column.collation)}` : ''} NULL`;
}

function keyPartOf({ name, sourceType }: TargetColumn, parts: number): string {
  const share = Math.min(191, Math.floor(KEY_CHARACTERS / parts));
  const length = /^\w*(text|blob)/.test(sourceType) ? Infinity : /^\w*(?:char|binary)\((\d+)/.exec(sourceType)?.[1];
  return Number(length) > share ? `${quoteName(name)}(${share})` : quoteName(name);
}

/** What decides the changes that the server makes without a warning. */
function shapeOf(column: TargetColumn): string {
  const kind = column.kind === 'boolean' ? 'integer' : column.kind;
  return String([kind, column.scale, isBit(column), isChar(column), paddedLength(column), labelsOf(column)]);
}

function fillerOf({ kind, sourceType }: TargetColumn): string {
  if (kind === 'date' || kind === 'datetime' || kind === 'timestamp') return '2000-01-01';
  return /^(bit|set)/.test(sourceType) ? '' : '0';
}
