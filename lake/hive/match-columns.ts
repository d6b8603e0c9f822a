import { matchFields } from '../../formats/typed/names';
import { isSameExpression } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { HiveDestination } from '../../job/hive';
import { displayName, type HiveColumn, type HiveLoad, rowColumns } from './table-plan';

export interface ColumnMatch {
  /** For each source column, the name of the table's that it fills. */
  names: string[];
  /** The source columns that the table must gain, by number. */
  missing: number[];
  warnings: string[];
}

/** What is known of the loads before this one. */
export interface LoadHistory {
  last?: Pick<HiveLoad, 'columns' | 'source'>;
  /** Whether Decant created the table, which then has the names that its source had. */
  isOwn: boolean;
  /** Whether the source was altered after a last load that did not record the source's columns. */
  wasAltered?: boolean;
  /** The source's columns that `SELECT *` leaves out, for which whoever made the table kept no place. */
  invisible: string[];
  query?: string;
}

export function matchColumns(
  source: string[],
  table: Pick<HiveLoad, 'name' | 'columns' | 'keys'>,
  { addColumns, byPosition }: HiveDestination,
  history: LoadHistory,
  refreshes = false,
): ColumnMatch {
  const name = displayName(table.name);
  const targets = rowColumns(table);
  const fixed = table.keys.find((key) => key.value !== undefined && source.some((each) => sameName(each, key.name)));
  if (fixed) {
    const message = `${fixed.name} is both an imported column and a key in \`destination.hive.partition\`. Leave one of them out.`;
    throw new DecantError('InvalidJob', message, 'destination.hive.partition');
  }

  const matched = matchFields(source, targets);
  const missing = source.flatMap((_, index) => (matched[index] ? [] : index));
  if (missing.length > 0 && !addColumns) {
    const fits = byPosition && source.length === targets.length;
    const doubt = fits ? doubtPositions(source, targets, matched, history) : undefined;
    if (fits && !doubt) return matchByPosition(source, targets, name);
    const wentByName = history.last?.source?.every((each) => sameName(each.name, each.into)) ?? history.isOwn;
    if (!(refreshes && wentByName)) {
      const lacking = missing.map((index) => source[index]).join(', ');
      const why = doubt ? ` They are not matched by position, since ${doubt}.` : '';
      const message = `${name} has no column ${lacking}. Its columns are ${list(targets)}.${why} Give \`destination.hive.addColumns\`, or leave out or rename the source's.`;
      throw new DecantError('InvalidJob', message, 'destination.hive.addColumns');
    }
  }

  const unfilled = targets.filter((column) => !matched.includes(column));
  const keys = unfilled.filter((column) => !table.columns.includes(column));
  if (keys.length > 0) {
    const message = `${name} is partitioned by ${list(keys)}. Give the value in \`destination.hive.partition\`, or import a column of that name.`;
    throw new DecantError('InvalidJob', message, 'destination.hive.partition');
  }
  return {
    names: source.map((each, index) => matched[index]?.name ?? each.toLowerCase()),
    missing,
    warnings: unfilled.length > 0 ? [`The source has no ${list(unfilled)}, so that is NULL in ${name}.`] : [],
  };
}

/** Why the order of the columns cannot be trusted, if anything speaks against it. */
function doubtPositions(
  source: string[],
  targets: HiveColumn[],
  byName: (HiveColumn | undefined)[],
  { last, isOwn, wasAltered, invisible, query }: LoadHistory,
): string | undefined {
  const doubts = source.map((name, index) => {
    const target = targets[index] as HiveColumn;
    if (byName[index]) return byName[index] === target ? undefined : `the table has ${name} in another place`;
    const earlier = last?.source?.find(({ into }) => into === target.name);
    if (earlier) {
      const isSame = sameName(earlier.name, name) || isSameExpression(earlier.name, name, query);
      return isSame ? undefined : `the last load filled ${target.name} from ${earlier.name}`;
    }
    if (wasAltered) return 'the source has been altered since the last load';
    if (invisible.includes(name)) return `${name} is an invisible column`;
    const wasLeftEmpty = last?.source && last.columns.some((column) => column.name === target.name);
    if (wasLeftEmpty) return `the last load did not fill ${target.name}`;
    return isOwn && !last?.source ? `${target.name} was made for another column of the source` : undefined;
  });
  return doubts.find(Boolean);
}

function matchByPosition(source: string[], targets: HiveColumn[], table: string): ColumnMatch {
  const names = targets.map(({ name }) => name);
  const pairs = source.flatMap((each, index) =>
    sameName(each, names[index] as string) ? [] : `${each} into ${names[index]}`,
  );
  const warning = `The names in ${table} differ from the source's, so columns go by position: ${pairs.join(', ')}.`;
  return { names, missing: [], warnings: [warning] };
}

export function requireColumn<Named extends { name: string }>(columns: Named[], name: string, field: string): Named {
  const column = columns.find((each) => sameName(each.name, name));
  if (column) return column;
  const names = columns.map((each) => each.name).join(', ');
  throw new DecantError('InvalidJob', `\`${field}\` names ${name}, which is not among the columns: ${names}.`, field);
}

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

function list(columns: HiveColumn[]): string {
  return columns.map(({ name }) => name).join(', ');
}
