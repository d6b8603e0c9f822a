import type { Connection, Index } from '../../databases/database';
import { allOf, fingerprint, readKeyOffsets } from '../../databases/shared/statements';
import { planCasts } from '../../formats/rules/cast-plan';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { HBaseDestination } from '../../job/hbase';
import type { CheckedImportJob } from '../../job/import-job';
import type { SourceToPlan } from '../destination';
import type { CellPlan } from './cell-sink';

const SEPARATOR = '_';
const FIELD = 'destination.hbase.rowKey';
const SHOWN_CHARACTERS = 60;

/**
 * Joins values with `_`. Where two parts are text, an `_` inside one could be read in two ways, so such a key has a
 * backslash before each `_` and `\` of its values. It has more `_` than a plain key, so the two kinds never meet.
 */
export function joinKey(key: RowKeyPart[], values: string[]): { text: string; isEscaped: boolean } {
  const isEscaped = countText(key) > 1 && values.some((value) => value.includes(SEPARATOR));
  const parts = isEscaped ? values.map((value) => value.replace(/[_\\]/g, '\\$&')) : values;
  return { text: parts.join(SEPARATOR), isEscaped };
}

/** Undoes `joinKey`. Undefined for a key that it cannot have made. */
export function splitKey(key: RowKeyPart[], text: string): string[] | undefined {
  if (key.length === 1) return [text];
  const parts = text.split(SEPARATOR);
  const surplus = parts.length - key.length;
  if (surplus === 0) return parts;
  if (surplus < 0 || countText(key) === 0) return undefined;
  if (countText(key) === 1) {
    const at = key.findIndex(({ isText }) => isText);
    return parts.toSpliced(at, surplus + 1, parts.slice(at, at + surplus + 1).join(SEPARATOR));
  }
  const escaped = [...`${text}${SEPARATOR}`.matchAll(/((?:\\.|[^\\_])*)_/gsy)];
  const values = escaped.map(([, part = '']) => part.replace(/\\(.)/gs, '$1'));
  return values.length === key.length && joinKey(key, values).text === text ? values : undefined;
}

function countText(key: RowKeyPart[]): number {
  return key.filter(({ isText }) => isText).length;
}

/** One column of a row key. Only text can hold the separator. */
export interface RowKeyPart {
  name: string;
  isText: boolean;
}

/** Chooses the row key, and makes sure that no two rows of the source share one. */
export async function chooseKey(connection: Connection, { job, sql, columns }: SourceToPlan): Promise<CellPlan> {
  const { rowKey, keyCells } = job.destination.hbase as HBaseDestination;
  const { table, timeZone = '' } = job.source;
  const { catalog } = connection;
  const indexes = table === undefined ? [] : await catalog.readIndexes(await catalog.locate(table));
  const unique = indexes.filter((index) => index.unique);
  const warnings: string[] = [];
  const key = (rowKey ?? defaultKey(job, unique, warnings)).map((name) => keyColumn(columns, name));
  refuseCasts(job, columns, key);

  const names = key.map(({ name }) => name);
  const mayRepeatAnHour = key.some(({ kind }) => kind === 'timestamp') && !/^([+-]\d|UTC$)/i.test(timeZone);
  if (mayRepeatAnHour || !isUniqueBy(unique, names)) await refuseRepeatedKey(connection, sql, key);
  const widths = key.map((part) =>
    part.kind === 'decimal' ? part.scale : (part.padding ?? part.maskKeyId) && part.sourceType,
  );
  const keyForm = fingerprint([widths.filter(Boolean), await readKeyOffsets(connection, sql, names)]);
  return { key: key.map(({ name, kind }) => ({ name, isText: kind === 'text' })), keyCells, keyForm, warnings };
}

/** It reads every row. */
async function refuseRepeatedKey({ dialect, query }: Connection, select: string, key: Column[]): Promise<void> {
  const spelt = key.map((column) => dialect.spell(column));
  const shown = spelt.map(
    ({ text, exact }, i) => `${text === exact ? text : `MIN(LEFT(${text}, ${SHOWN_CHARACTERS}))`} AS c${i}`,
  );
  const hasKey = allOf(...key.map(({ name }) => `${dialect.quoteName(name)} IS NOT NULL`));
  const [row] = await query(
    `SELECT ${shown.join(', ')} FROM (${select}\n) decant_rows WHERE ${hasKey}
     GROUP BY ${spelt.map(({ exact }) => exact).join(', ')} HAVING COUNT(*) > 1`,
    1,
  );
  if (!row) return;
  const repeated = key
    .map(({ name, maskKeyId }, i) => `${name}=${maskKeyId ? '(masked)' : row[`c${i}`]?.slice(0, SHOWN_CHARACTERS)}`)
    .join(', ');
  throw invalid(`Several rows have ${repeated}, and HBase would keep only one of them.`, 'tell the rows apart');
}

/** The split column comes first, as in Sqoop, unless rows may share it and the primary key is a better choice. */
function defaultKey({ split }: CheckedImportJob, unique: Index[], warnings: string[]): string[] {
  const primary = unique.find(({ isPrimary }) => isPrimary)?.columns;
  const by = split.by?.replace(/[`"]/g, '').split('.').slice(-1);
  if (by && (!primary || isUniqueBy(unique, by))) return by;
  if (!primary) throw invalid('The source has no primary key to make row keys of.', 'tell its rows apart');
  if (by || primary.length > 1) {
    warnings.push(
      `The row key is the whole primary key, ${primary.join(', ')}. Sqoop's would be ${(by ?? primary)[0]}, which rows may share. \`${FIELD}\` chooses another.`,
    );
  }
  return primary;
}

function isUniqueBy(unique: Index[], names: string[]): boolean {
  const held = names.map((name) => name.toLowerCase());
  return unique.some(({ columns }) => columns.every((column) => held.includes(column.toLowerCase())));
}

function keyColumn(columns: Column[], name: string): Column {
  const column = columns.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (column) return column;
  throw invalid(`The row key needs ${name}, which is not among the imported columns.`, 'are imported');
}

/** A cast that drops digits or the time of day could give two rows one key. */
function refuseCasts({ columnTypes }: CheckedImportJob, columns: Column[], key: Column[]): void {
  const { casts } = planCasts(columns, columnTypes);
  for (const column of key) {
    const cast = casts[columns.indexOf(column)] ?? 'text';
    if (cast === 'text' || (column.kind === 'integer' && ['int32', 'int64', 'decimal'].includes(cast))) continue;
    const message = `${column.name} is part of the row key, and as ${cast} two of its values could be alike. Take it out of \`job.columnTypes\`.`;
    throw new DecantError('InvalidJob', message, 'columnTypes');
  }
}

function invalid(problem: string, quality: string): DecantError {
  return new DecantError('InvalidJob', `${problem} Give \`${FIELD}\` columns that ${quality}.`, FIELD);
}
