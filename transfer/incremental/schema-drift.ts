import { type Column, columnNamed, UNKNOWN_TYPE } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { type ImportTarget, listTargetFiles } from '../../lake/target';
import type { CommitRecord } from '../../stores/journal/records';

/** The source's columns at the directory's last load, if new files have to agree with them. */
export async function recordedColumns(
  target: ImportTarget,
  commit: CommitRecord | undefined,
  continuesCursor: boolean,
): Promise<Column[]> {
  if (!commit?.columns.length) return [];
  const columns = commit.columns as unknown as Column[];
  if (continuesCursor) return columns;
  const entries = await listTargetFiles(target);
  const own = new Set(commit.files.map(({ name }) => name));
  // The record says nothing of a directory that another program has emptied and filled since.
  const isRefilled =
    own.size > 0 && entries.every(({ name, modified }) => !own.has(name) && modified > Date.parse(commit.time));
  return entries.length === 0 || (isRefilled && commit.target === undefined) ? [] : columns;
}

export function typeOf({ sourceType, unsigned, precision, scale }: Column): string {
  const digits = precision === undefined ? scale || undefined : `${precision},${scale}`;
  return `${sourceType}${digits === undefined || sourceType.includes('(') ? '' : `(${digits})`}${unsigned ? ' unsigned' : ''}`;
}

/** As a cursor lists it. */
export function describeColumn(column: Column): string {
  return `${column.name.toLowerCase()} ${typeOf(column)}`;
}

/** The order in which to write `current`: as before, with new columns last, so that no older field shifts. */
export function orderColumns(current: Column[], recorded: Pick<Column, 'name'>[]): Column[] {
  const kept = recorded.flatMap(({ name }) => columnNamed(current, name) ?? []);
  return [...kept, ...current.filter((column) => !kept.includes(column))];
}

export function addedColumns(current: Column[], recorded: Column[]): Column[] {
  return recorded.length === 0 ? [] : current.filter(({ name }) => !columnNamed(recorded, name));
}

export function retypedColumns(current: Column[], recorded: Column[]): Column[] {
  return current.filter((now) => {
    const before = columnNamed(recorded, now.name);
    return before !== undefined && typeOf(before) !== typeOf(now);
  });
}

/** Whether the change of type left each value as it was, so that one type can hold the old rows and the new. */
function keepsValues(before: Column, now: Column): boolean {
  if (before.sourceType === UNKNOWN_TYPE || typeOf(before) === typeOf(now)) return true;
  const isWidened = ['integer decimal', 'float double'].includes(`${before.kind} ${now.kind}`);
  // A float, or PostgreSQL's plain `numeric`, has no last digit.
  const scaleOf = ({ kind, scale }: Column): number =>
    scale ?? (['float', 'double', 'decimal'].includes(kind) ? Number.POSITIVE_INFINITY : 0);
  return (before.kind === now.kind || isWidened) && scaleOf(now) >= scaleOf(before);
}

/** Fails for a change after which new files could not be read together with the old. */
export function refuseDrift(
  { incremental, destination }: CheckedImportJob,
  current: Column[],
  recorded: Column[],
): void {
  const differences = recorded.flatMap((before) => {
    const now = columnNamed(current, before.name);
    if (!now) return [`${before.name} is gone`];
    // As a double, a float has other digits, and as text, a char(n) loses its spaces. Neither would match its old self.
    const isRespelt = before.kind === 'float' ? now.kind !== 'float' : before.padding === 'spaces' && !now.padding;
    const changesKey = isRespelt && incremental?.mergeKey?.some((key) => columnNamed([now], key));
    return keepsValues(before, now) && !changesKey
      ? []
      : [`${before.name} was ${typeOf(before)} and is ${typeOf(now)}`];
  });
  if (differences.length === 0) return;
  const reload = incremental ? '`destination.fullRefresh`' : '`destination.ifExists: replace`';
  throw new DecantError(
    'Refused',
    `The source's columns no longer match the files already loaded: ${differences.join('; ')}. Replace those files ` +
      `with ${reload}, load into a new ${destination.iceberg ? 'table' : '`destination.dir`'}, or select the old columns and types with \`source.query\`.`,
  );
}
