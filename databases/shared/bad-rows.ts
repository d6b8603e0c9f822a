// Rows that the server refuses, and how one is traced to its file, line and column.
import { DecantError, messageOf } from '../../job/errors';
import { type Key, type TargetTable, writtenNames } from '../../job/export-steps';
import { NOT_KNOWN } from '../../job/receipts';
import type { Row } from '../database';
import type { WriterSession } from '../table-writer';

const CORRECT_IT = 'Correct the input or the table, and run again.';

/** Halves would send and undo each row many more times, where several are bad. */
const PARTS_OF_A_REFUSAL = 8;

export const OUTSIDE_SLICE = 'The row does not meet `destination.where`';

/** The server did not take some rows exactly as they were sent. */
export class Rejection extends DecantError {
  constructor(reason: string) {
    super('BadValue', reason);
  }
}

/** The server objected to a row that is known by its index, so none needs to be tried again. */
export class RejectedRow extends Error {
  constructor(
    readonly row: number,
    reason: string,
  ) {
    super(reason);
  }
}

export interface Change {
  /** Its index in a batch. */
  row: number;
  columns: string[];
  message: string;
}

/** A loader has read a row back, and found that the server changed it without an error. */
export class ChangedValue extends Error {
  constructor(readonly change: Change) {
    super(change.message);
  }
}

/**
 * Applies `count` rows inside a transaction; `apply` takes those from one index up to another. If the server objects,
 * this finds the first row at fault by halves, and throws what `blame` makes of it. Many messages name no row.
 */
export async function applyOrTrace(
  session: WriterSession,
  count: number,
  apply: (from: number, to: number) => Promise<void>,
  blame: (index: number, reason: string) => Promise<DecantError>,
): Promise<void> {
  const objection = (from: number, to: number): Promise<string | undefined> =>
    session
      .tryRows(() => apply(from, to))
      .catch(async (error: unknown) => {
        throw error instanceof RejectedRow ? await blame(error.row, error.message) : error;
      });

  const first = await objection(0, count);
  if (first === undefined) return;
  let [low, high] = [0, count];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if ((await objection(low, middle)) === undefined) low = middle;
    else high = middle;
  }
  const reason = await objection(low, high);
  throw reason === undefined ? new DecantError('Refused', `${first}.`) : await blame(low, reason);
}

/**
 * As `applyOrTrace`, but it leaves out each row that the server refuses or changes, and applies all the others.
 * `onRefusal` may throw to end that.
 */
export async function applyAllBut(
  session: WriterSession,
  target: TargetTable,
  apply: (from: number, to: number) => Promise<void>,
  [from, to]: [number, number],
  onRefusal: (change: Change) => Promise<void>,
): Promise<void> {
  const objection = await session
    .tryRows(() => apply(from, to))
    .catch((error: unknown) => (error instanceof ChangedValue ? error.change : Promise.reject(error)));
  if (objection === undefined) return;
  if (to - from === 1) {
    return onRefusal(
      typeof objection === 'string' ? { row: from, ...explainRefusal(session, target, objection) } : objection,
    );
  }
  const step = Math.ceil((to - from) / PARTS_OF_A_REFUSAL);
  for (let first = from; first < to; first += step)
    await applyAllBut(session, target, apply, [first, Math.min(to, first + step)], onRefusal);
}

/** Such as `file:///in/part-0, line 17, column name: Data too long for column 'name'.` */
export function badRow(session: WriterSession, target: TargetTable, place: string, said: string): DecantError {
  const { columns, message } = explainRefusal(session, target, said);
  return badValue(place, columns, message);
}

function explainRefusal(session: WriterSession, target: TargetTable, said: string): Omit<Change, 'row'> {
  const plain = said.replace(/_decant_[\da-f]{10}_[\da-f]+(?:_[\da-f]+)?/g, () => target.name).replace(/\.$/, '');
  const { reason, columns, advice = CORRECT_IT } = session.explainRejection(target, plain);
  return { columns, message: `${reason}. ${advice}` };
}

export function badValue(place: string, columns: string[], message: string): DecantError {
  const where = columns.length === 0 ? place : `${place}, column${columns.length > 1 ? 's' : ''} ${columns.join(', ')}`;
  return new DecantError('BadValue', `${where}: ${message}`);
}

/** `day=2024-03-05, shop=7` */
export function describeValues(row: Row, columns = Object.keys(row)): string {
  return columns.map((name) => `${name}=${row[name]?.slice(0, 80) ?? 'NULL'}`).join(', ');
}

/** For a replace that would leave the rows of `child` that have these `values` with no parent. */
export function orphanedRows(
  { name, child, parent }: { name: string; child: string; parent: string },
  values: string,
  advice = 'Add the parent to the input, or remove those rows first',
): DecantError {
  const fault = `Rows of ${child} with ${values} would have no parent in ${parent} (foreign key ${name})`;
  return new DecantError('BadValue', `${fault}, and an export never lets a delete cascade. ${advice}.`);
}

export function rowsChangedByTrigger(table: string): DecantError {
  const message = `A trigger adds rows to ${table} or removes some, so it would not hold just the new ones. Disable the trigger, or leave ${table} out.`;
  return new DecantError('Refused', message);
}

/** For a failure that a rollback has not undone. */
export function partlyCalled(procedure: string, error: unknown): DecantError {
  const message = `${messageOf(error)} But ${procedure} commits by itself, so the calls before this have taken effect. ${NOT_KNOWN}: check what it wrote, and leave those lines out first.`;
  return new DecantError('OutcomeUnknown', message);
}

// An upsert keeps the last line for a key. What follows refuses input in which that would lose a distinct row.

/** The exported unique keys that let the table hold two rows with the same update key. */
export function otherUniqueKeys(target: TargetTable): Key[] {
  const isWithin = ({ columns }: Key, names: string[] = []): boolean => columns.every((name) => names.includes(name));
  if (target.uniqueKeys.some((key) => isWithin(key, target.match?.columns))) return [];
  return target.uniqueKeys.filter((key) => isWithin(key, writtenNames(target)));
}

/** The auto-increment column, if lines find their rows by it. */
export function counterInKey({ match, counter }: TargetTable): string | undefined {
  return match?.columns.find((name) => name === counter);
}

export function distinctRows(shared: Row, { columns }: Key): DecantError {
  return new DecantError(
    'Refused',
    `Lines with ${describeValues(shared)} differ in the unique key (${columns.join(', ')}), and an upsert would keep ` +
      `only the last of them. To keep them all, give \`destination.key: ${columns}\`.`,
    'destination.key',
  );
}

export function repeatedZero(counter: string): DecantError {
  return new DecantError(
    'BadValue',
    `More than one line has ${counter}=0, and an upsert would keep only the last of them. ${zeroAdvice(counter)}`,
  );
}

export function zeroAdvice(counter: string): string {
  return `A 0 is stored as 0. To have ${counter} generated, write NULL, or leave the column out with \`destination.columns\`.`;
}
