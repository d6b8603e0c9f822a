import { DecantError, messageOf } from '../../../job/errors';
import type { TargetTable } from '../../../job/export-steps';
import { NOT_KNOWN } from '../../../job/receipts';
import { markAsCopying } from '../../statements';
import { ServerError } from '../errors';
import type { Session } from '../session';
import { isTooLarge } from './size-limit';

export const NO_SUCH_SAVEPOINT = 1305;
/** Unsafe for statement logging, and deprecated syntax: neither is about a value. */
const HARMLESS_WARNINGS = ['1592', '1287', '1681'];
/** Out of range, truncated, or not of the type. A procedure's other warnings are its own affair. */
const CHANGED_VALUE = /^(1264|1265|1292|1366|1406)$/;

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

/** Applies the rows from one index up to another, or throws. */
export type Apply = (from: number, to: number) => Promise<void>;

/** Runs a statement that must raise no warning, and returns how many rows it affected. */
export async function writeExactly(session: Session, sql: string, expected?: number, infile?: Buffer): Promise<number> {
  const { rows, hasWarnings } = await session.write(markAsCopying(sql), infile);
  if (hasWarnings) await refuseWarnings(session);
  if (expected !== undefined && rows !== expected) throw new Rejection(`The server took ${rows} of ${expected} rows`);
  return rows;
}

/** Runs a CALL, and returns the server's objection if it has one. A procedure keeps the `sql_mode` that it was made in. */
export async function tryCall(session: Session, sql: string): Promise<string | undefined> {
  try {
    if (!(await session.write(sql)).hasWarnings) return undefined;
  } catch (error) {
    return reasonOf(error);
  }
  return (
    (await session.query('SHOW WARNINGS')).find(({ Code }) => CHANGED_VALUE.test(Code as string))?.Message ?? undefined
  );
}

/** For a failure that a rollback has not undone. */
export function partlyCalled(procedure: string, error: unknown): DecantError {
  const message = `${messageOf(error)} But ${procedure} commits by itself, so the calls before this have taken effect. ${NOT_KNOWN}: check what it wrote, and leave those lines out first.`;
  return new DecantError('OutcomeUnknown', message);
}

async function refuseWarnings(session: Session): Promise<void> {
  const listed = await session.query('SHOW WARNINGS');
  const warning = listed.find(({ Code }) => !HARMLESS_WARNINGS.includes(Code as string));
  if (warning) throw new Rejection(warning.Message as string);
  // The list stops at max_error_count, which MySQL lets only an administrator raise.
  const [count] = Object.values((await session.query('SHOW COUNT(*) WARNINGS'))[0] ?? {});
  if (Number(count) > listed.length) throw new Rejection('The server raised a warning that max_error_count hides');
}

/** The server's words, if the error can be put down to a row. */
export function reasonOf(error: unknown): string {
  if (error instanceof Rejection) return error.message;
  if (error instanceof ServerError && error.code === 'BadSql' && !isTooLarge(error)) return error.reason;
  throw error;
}

/**
 * Applies `count` rows inside a transaction. If the server objects, this finds the first row at fault by halves, and
 * throws what `blame` makes of it. Messages cannot be trusted for that: many name no row.
 */
export async function applyOrTrace(
  session: Session,
  count: number,
  apply: Apply,
  blame: (index: number, reason: string) => Promise<DecantError>,
): Promise<void> {
  async function objection(from: number, to: number): Promise<string | undefined> {
    await session.write('SAVEPOINT decant_rows');
    const reason = await apply(from, to).then(
      () => undefined,
      async (error: unknown) => {
        if (error instanceof RejectedRow) throw await blame(error.row, error.message);
        return reasonOf(error);
      },
    );
    if (reason === undefined) return undefined;
    await session.write('ROLLBACK TO SAVEPOINT decant_rows').catch((error: unknown) => {
      if (!(error instanceof ServerError && error.errno === NO_SUCH_SAVEPOINT)) throw error;
      // No bad row ends a whole transaction.
      throw new DecantError('Unavailable', `The server rolled the transaction back: ${reason}`);
    });
    return reason;
  }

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

/** Such as `file:///in/part-0, line 17, column name: Data too long for column 'name'.` */
export function badRow(target: TargetTable, place: string, reason: string): DecantError {
  const plain = reason
    .replace(/ at row \d+$/, '')
    .replace(/_decant_[\da-f]{10}_[\da-f]+_[\da-f]+/g, () => target.name)
    .replace(/\.$/, '');
  const columns = columnsIn(plain, target);
  const where = columns.length === 0 ? place : `${place}, column${columns.length > 1 ? 's' : ''} ${columns.join(', ')}`;
  const entry = /^Duplicate entry '(.*)' for key/s.exec(plain)?.[1]?.split('-');
  const placeholder = columns.find((name, index) => name === target.counter && entry?.[index] === '0');
  const advice = placeholder ? placeholderAdvice(placeholder) : 'Correct the input or the table, and run again.';
  return new DecantError('BadValue', `${where}: ${plain}. ${advice}`);
}

export function placeholderAdvice(counter: string): string {
  return `A 0 is stored as 0. To have ${counter} generated, write NULL, or leave the column out with \`destination.columns\`.`;
}

function columnsIn(reason: string, { columns, uniqueKeys, name: table }: TargetTable): string[] {
  const key = uniqueKeys.find(({ name }) => [name, `${table}.${name}`].some((it) => reason.endsWith(` key '${it}'`)));
  if (key) return key.columns;
  const named =
    /FOREIGN KEY \((.+?)\) REFERENCES/.exec(reason) ?? /(?:.* )?(?:column|field|constraint) (['`].*)/is.exec(reason);
  const words = named?.[1]?.split(/ failed for /)[0] ?? '';
  const isNamed = (name: string): boolean =>
    words.endsWith(`.\`${name}\``) || (!words.includes('`.`') && words.split(/['`".]/).includes(name));
  return columns.map(({ name }) => name).filter(isNamed);
}
