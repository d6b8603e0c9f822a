// Staging tables: creating one, adopting a user's, and reading one back for `validate`.
import type { HashedColumn } from '../../../formats/checksum/row-hasher';
import {
  type Staging,
  type TargetColumn,
  type TargetTable,
  writtenColumns,
  writtenNames,
} from '../../../job/export-steps';
import { ConvertingSink, TimeConverter } from '../../shared/input-times';
import { adoptColumns, POSITION, unfitStaging } from '../../shared/work-tables';
import type { StagingTables } from '../../table-writer';
import { prepareSelect } from '../row-stream';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { setTimeZone } from '../zone-rules';
import {
  isBit,
  isChar,
  labelsOf,
  paddedLength,
  readCounter,
  readMySqlTable,
  showColumns,
  showCreate,
} from './definition';
import { loadsInUtc, needsOwnZone } from './instants';
import { dropLateIndexes } from './late-indexes';
import { createInserter, createSink, loadsInBulk } from './loader';
import { findTies, readPrivileges, requireGroupKey } from './target';
import { writeExclusively } from './writer-session';

const FIELD = 'destination.stagingTable';
/** InnoDB's longest key, in characters of four bytes, less room for the parts that are not text. */
const KEY_CHARACTERS = 700;
/** For less input, four more statements that alter a table cost more than they save. */
const LATE_INDEX_BYTES = 8 * 2 ** 20;
/** A numbered table's index on the columns by which lines find their rows. */
export const KEY_INDEX = 'by_key';

/** MariaDB takes these in many spellings, and gives back its own. */
const RESPELT_BY_SERVER = /^(uuid|inet[46])/;

export function stagingTables(session: Session): StagingTables {
  return {
    create: (target, table, inputBytes) => createStaging(session, target, table, inputBytes),
    canSkip: (target) => canSkipStaging(session, target),
    async adopt(target, table) {
      const given = await readMySqlTable(session, table, FIELD);
      await requireGroupKey(session, given, FIELD);
      if (!given.transactional) throw unfitStaging(table, `is a ${given.engine} table, which cannot roll back`);
      return adoptColumns(target, table, given.columns, { shapeOf, fillerOf });
    },
    createLoader: (target, staging) => createInserter(session, target, staging),
    createSink: async (target) => createSink(target),
    deleteSome: async (table, most) =>
      (await session.write(`DELETE FROM ${quoteName(table)} LIMIT ${most}`)).rows < most,
    async describeValues(target, staging) {
      // A copy of the target's definition has already put its own ids in the place of NULL.
      const declared = await showColumns(session, staging.table);
      const counter = declared.find(({ autoIncrement }) => autoIncrement)?.column.name;
      return {
        columns: target.columns.map((column) => ({ ...asStaged(column), fillsNull: column.name === counter })),
        asLoaded: (sink) => new ConvertingSink(sink, new TimeConverter(target, loadsInUtc(target, staging), {})),
      };
    },
    async readBack(target, staging, columns, sink) {
      const list = columns.map(({ name, ignored }) => (ignored ? 'NULL' : quoteName(name)));
      // Not set back: the connection serves nothing else, and could not answer if the sink failed halfway.
      if (loadsInUtc(target, staging)) await setTimeZone(session, '+00:00', 'destination.timeZone');
      const select = await prepareSelect(session, `SELECT ${list.join(', ')} FROM ${quoteName(staging.table)}`);
      await select.start(sink).read(() => false);
    },
  };
}

async function createStaging(
  session: Session,
  target: TargetTable,
  table: string,
  inputBytes: number,
): Promise<Staging> {
  // A copy that cannot roll back could not resume a load either.
  if (target.method === 'swap' && target.transactional && !target.setsAside && (await loadsAsCopy(session, target))) {
    await createCopy(session, target.name, table);
    const lateIndexes = inputBytes < LATE_INDEX_BYTES ? [] : await dropLateIndexes(session, table);
    if (lateIndexes?.length) return { table, kind: 'copy', lateIndexes };
    if (!lateIndexes) {
      await session.write(`DROP TABLE ${quoteName(table)}`);
      await createCopy(session, target.name, table);
    }
    return { table, kind: 'copy' };
  }
  const columns = writtenColumns(target);
  const parts = [`${POSITION} BIGINT NOT NULL PRIMARY KEY`, ...columns.map(definitionOf)];
  const key = columns.filter(({ name }) => target.match?.columns.includes(name));
  if (key.length > 0) parts.push(`KEY ${KEY_INDEX} (${key.map((column) => keyPartOf(column, key.length)).join(', ')})`);
  await session.write(`CREATE TABLE ${quoteName(table)} (${parts.join(', ')}) ENGINE = InnoDB`);
  return { table, kind: 'numbered' };
}

/** Whether the zone of a load would change nothing that the target computes or checks. */
async function loadsAsCopy(session: Session, target: TargetTable): Promise<boolean> {
  if (needsOwnZone(target)) return false;
  if (!loadsInUtc(target)) return true;
  const checks = (await showCreate(session, target.name)).match(/ CHECK \(.*/g) ?? [];
  return !target.columns.some(({ kind, name }) => kind === 'timestamp' && checks.some((check) => check.includes(name)));
}

async function canSkipStaging(session: Session, target: TargetTable): Promise<boolean> {
  if (!(await loadsInBulk(session, target)) || !(await loadsAsCopy(session, target))) return false;
  // Without TRIGGER, the server hides triggers.
  if ((await readPrivileges(session))(['TRIGGER']).length > 0) return false;
  const hasRows = (await session.query(`SELECT 1 FROM ${quoteName(target.name)} LIMIT 1`)).length > 0;
  // No rollback sets a counter back, so a bad value would use up ids, or move those of a table that is in use.
  if (target.counter && (hasRows || !writtenNames(target).includes(target.counter))) return false;
  return !(await findTies(session, await readMySqlTable(session, target.name, 'destination.table')));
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

/** A column's values, less the spelling that the server does not keep. */
function asStaged(column: TargetColumn): HashedColumn {
  const ignored = column.generated || RESPELT_BY_SERVER.test(column.sourceType);
  return { ...column, ignored, roundedToScale: true, respell: respellerOf(column) };
}

function respellerOf(column: TargetColumn): HashedColumn['respell'] {
  if (isChar(column)) return withoutPadding;
  if (column.sourceType.startsWith('set')) return sortLabels;
  return column.sourceType === 'json' ? sortKeys : undefined;
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text[end - 1] === ' ') end--;
  return text.slice(0, end);
}

function sortLabels(text: string): string {
  return [...new Set(text.split(','))].sort().join();
}

function sortKeys(text: string): string {
  const sorted = (_: string, value: unknown): unknown =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  try {
    return JSON.stringify(JSON.parse(text), sorted);
  } catch {
    // The server took it for JSON, so this is damage, which the comparison will find.
    return text;
  }
}
