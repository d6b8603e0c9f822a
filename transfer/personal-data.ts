// `source.excludeColumns` and `source.mask`. Values are masked as they leave the driver, before any file or spool.
import { createHmac } from 'node:crypto';
import type { ChangeSink } from '../databases/change-log';
import type { Connection, PreparedSelect, ResultField, RowGate } from '../databases/database';
import { describeSelect, statementFor } from '../databases/shared/statements';
import type { SplitKey } from '../databases/splitting';
import { MASKABLE_KINDS, MaskSink } from '../formats/rules/mask-sink';
import { type Column, columnNamed } from '../job/columns';
import { DecantError } from '../job/errors';
import type { CheckedImportJob } from '../job/import-job';
import type { CommitRecord } from '../stores/journal/records';

type Source = Pick<CheckedImportJob['source'], 'excludeColumns' | 'mask'>;

export function masksAny({ mask = {} }: Source): boolean {
  return Object.keys(mask).length > 0;
}

export function hiddenNames({ excludeColumns = [], mask = {} }: Source): string[] {
  return [...excludeColumns, ...Object.keys(mask)];
}

/** A server quotes a value that it cannot convert, as for `phone > 0`, and does not say which column it is from. */
export function withoutQuoted(source: Source, said: string): string {
  return hiddenNames(source).length > 0 ? said.replace(/(?<=: .*)["'].*["']/s, '(hidden)') : said;
}

/** Without the excluded columns. */
export function keptFields(fields: ResultField[], { excludeColumns = [] }: Source): ResultField[] {
  const columns = fields.map(({ column }) => column);
  const excluded = findColumns(columns, excludeColumns, 'source.excludeColumns');
  const kept = fields.filter(({ column }) => !excluded.includes(column));
  if (kept.length > 0) return kept;
  throw new DecantError('InvalidJob', '`source.excludeColumns` leaves no column to import.', 'source.excludeColumns');
}

/** An incremental load stores digests of its rows' keys, against which a guess could be tested. With a mask's key, those are masked. */
export function refuseExcludedKey(source: Source, key: string[]): void {
  const excluded = key.find((name) => isNamed(name, source.excludeColumns ?? []));
  if (excluded === undefined || masksAny(source)) return;
  const message = `An incremental load knows its rows by ${excluded}, so that cannot be in \`source.excludeColumns\`. Give it in \`source.mask\`, or list the other columns in \`source.columns\` if it is not personal.`;
  throw new DecantError('InvalidJob', message, 'source.excludeColumns');
}

/** All the source's columns, as they are once masked. A name that matches none is refused, since a column may have been renamed. */
export function maskColumns(connection: Connection, source: Source, columns: Column[]): Column[] {
  const masked = findColumns(columns, Object.keys(source.mask ?? {}), 'source.mask');
  return columns.map((column) => (masked.includes(column) ? afterMask(column, keyOf(connection)) : column));
}

/** For a statement that gives some or all of the source's columns. */
export async function prepareMasked(
  connection: Connection,
  source: Source,
  sql: string,
  gate?: RowGate,
): Promise<PreparedSelect> {
  const select = await connection.prepareSelect(sql, gate);
  const isMasked = select.columns.map(({ name }) => isNamed(name, Object.keys(source.mask ?? {})));
  if (!isMasked.includes(true)) return select;
  const key = keyOf(connection);
  return {
    columns: select.columns.map((column, index) => (isMasked[index] ? afterMask(column, key) : column)),
    key: select.key,
    start: (sink) => select.start(new MaskSink(sink, select.columns, isMasked, key)),
  };
}

/** For the changes of the table that `probe` selects. */
export async function maskChanges(
  connection: Connection,
  probe: { statement: string[]; columns: Column[] },
  next: ChangeSink,
): Promise<ChangeSink> {
  const isMasked = probe.columns.map(({ maskKeyId }) => maskKeyId !== undefined);
  if (!isMasked.includes(true)) return next;
  const fields = await describeSelect(connection, statementFor(probe.statement), 'source.table');
  const columns = fields.map(({ column }) => column);
  return new MaskedChanges(next, columns, isMasked, keyOf(connection));
}

class MaskedChanges extends MaskSink implements ChangeSink {
  declare protected readonly next: ChangeSink;

  get count(): number {
    return this.next.count;
  }

  upsert(): void {
    this.next.upsert();
  }

  remove(at: number): void {
    this.next.remove(at);
  }

  discard(start: number, end: number): void {
    this.next.discard(start, end);
  }
}

/** The part of a split key that is an excluded or masked column, if any is. */
export async function findHiddenPart(
  connection: Connection,
  source: Source,
  statement: string[],
  key: SplitKey,
): Promise<string | undefined> {
  const names = hiddenNames(source);
  if (names.length === 0) return undefined;
  // A query may give the column another name.
  const fields = await describeSelect(connection, statementFor(statement), 'source.table');
  const origins = fields.flatMap(({ column, origin }) => (origin && isNamed(column.name, names) ? origin.column : []));
  const hidden = [...names, ...origins];
  const words = key.parts.flatMap(({ written }) => connection.dialect.tokenise(written));
  return words.map(({ text }) => text.replace(/^[`"[]|[`"\]]$/g, '')).find((word) => isNamed(word, hidden));
}

export function maskKeyIdOf(columns: Column[]): string | undefined {
  return columns.find(({ maskKeyId }) => maskKeyId)?.maskKeyId;
}

/** For a commit's record. */
export function masksOf(columns: Column[]): CommitRecord['masks'] {
  const masks = columns.flatMap(({ name, maskKeyId }) => (maskKeyId ? [[name.toLowerCase(), maskKeyId]] : []));
  return masks.length > 0 ? Object.fromEntries(masks) : undefined;
}

/** The names of those columns that are masked otherwise than at the `last` commit. */
export function findRemasked(columns: Column[], last: CommitRecord): string[] {
  return columns.filter(({ name, maskKeyId }) => maskAt(last, name) !== maskKeyId).map(({ name }) => name);
}

/** The id of the key with which a commit masked a column. */
export function maskAt(commit: CommitRecord | undefined, name: string): string | undefined {
  return Object.entries(commit?.masks ?? {}).find(([each]) => each === name.toLowerCase())?.[1];
}

export function otherMasks({ incremental }: CheckedImportJob, what: string): DecantError {
  const reload = incremental ? '`destination.fullRefresh`' : '`destination.ifExists: replace`';
  const message = `Earlier loads had another key or other masks for ${what}, so their rows would not join the new ones. Give the same \`source.mask\` and key, or load everything again with ${reload}.`;
  return new DecantError('Refused', message, 'source.mask');
}

export function keyOf({ maskKey }: Pick<Connection, 'maskKey'>): string {
  if (maskKey !== undefined) return maskKey;
  const message =
    '`source.mask` needs a key, which `openssl rand -hex 32` can make. Give a command --mask-key-file or ' +
    'DECANT_MASK_KEY, and a worker mask.keyFile or mask.keyEnv in its configuration.';
  throw new DecantError('NotAllowed', message, 'source.mask');
}

function afterMask({ name, kind, sourceType, nullable, zeroDates }: Column, key: string): Column {
  if (!MASKABLE_KINDS.includes(kind)) {
    const message = `\`source.mask\` takes text, bytes, exact numbers and dates, and ${name} is ${sourceType}. Leave it out with \`source.excludeColumns\`, or convert it in \`source.query\`.`;
    throw new DecantError('InvalidJob', message, 'source.mask');
  }
  const maskKeyId = createHmac('sha256', key).update('decant key id').digest('hex').slice(0, 8);
  return { name, kind: 'text', sourceType: `hmac(key ${maskKeyId})`, nullable, unsigned: false, zeroDates, maskKeyId };
}

/** A name stands for each column that differs from it only in case, so that none slips through. */
function findColumns(columns: Column[], names: string[], field: string): Column[] {
  const missing = names.find((name) => !columnNamed(columns, name));
  if (missing === undefined) return columns.filter(({ name }) => isNamed(name, names));
  const present = columns.map(({ name }) => name).join(', ');
  throw new DecantError(
    'NotFound',
    `\`${field}\` names ${missing}, which is not among these columns: ${present}.`,
    field,
  );
}

function isNamed(name: string, names: string[]): boolean {
  return names.some((each) => each.replace(/^`(.+)`$/, '$1').toLowerCase() === name.toLowerCase());
}
