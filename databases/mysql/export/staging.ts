import { type Staging, type TargetColumn, type TargetTable, writtenColumns } from '../../../job/export-steps';
import { adoptColumns, POSITION, unfitStaging } from '../../work-tables';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { needsOwnZone } from './load/input-zone';
import { isBit, isChar, labelsOf, paddedLength } from './target/columns';
import { requireGroupKey } from './target/method';
import { readCounter, readMySqlTable } from './target/table';
import { writeExclusively } from './writer-session';

const FIELD = 'destination.stagingTable';
/** InnoDB's longest key, in characters of four bytes, less room for the parts that are not text. */
const KEY_CHARACTERS = 700;
/** A numbered table's index on the columns by which lines find their rows. */
export const KEY_INDEX = 'by_key';

export async function createStaging(session: Session, target: TargetTable, table: string): Promise<Staging> {
  // A copy that cannot roll back could not resume a load either.
  if (target.method === 'swap' && target.transactional && !needsOwnZone(target)) {
    await createCopy(session, target.name, table);
    return { table, kind: 'copy' };
  }
  const columns = writtenColumns(target);
  const parts = [`${POSITION} BIGINT NOT NULL PRIMARY KEY`, ...columns.map(definitionOf)];
  const key = columns.filter(({ name }) => target.match?.columns.includes(name));
  if (key.length > 0) parts.push(`KEY ${KEY_INDEX} (${key.map((column) => keyPartOf(column, key.length)).join(', ')})`);
  await session.write(`CREATE TABLE ${quoteName(table)} (${parts.join(', ')}) ENGINE = InnoDB`);
  return { table, kind: 'numbered' };
}

export async function createCopy(session: Session, original: string, copy: string): Promise<void> {
  await session.write(`CREATE TABLE ${quoteName(copy)} LIKE ${quoteName(original)}`);
  await carryCounter(session, original, copy);
}

/** Keeps a table that takes another's place from handing out the same ids again. */
export async function carryCounter(session: Session, from: string, to: string): Promise<void> {
  const next = await readCounter(session, from);
  if (next <= (await readCounter(session, to))) return;
  await writeExclusively(session, `ALTER TABLE ${quoteName(to)} AUTO_INCREMENT = ${next}`);
}

export async function adoptStaging(
  session: Session,
  target: TargetTable,
  table: string,
): Promise<{ target: TargetTable; staging: Staging }> {
  const given = await readMySqlTable(session, table, FIELD);
  await requireGroupKey(session, given, FIELD);
  if (!given.transactional) throw unfitStaging(table, `is a ${given.engine} table, which cannot roll back`);
  return adoptColumns(target, table, given.columns, { shapeOf, fillerOf });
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
