// What MySQL says when it refuses a row or changes a value, and how that is read.
import { DecantError } from '../../../job/errors';
import type { TargetTable } from '../../../job/export-steps';
import { Rejection, zeroAdvice } from '../../bad-rows';
import { markAsCopying } from '../../statements';
import type { WriterSession } from '../../table-writer';
import { ServerError } from '../errors';
import type { Session } from '../session';
import { isTooLarge } from './size-limit';

export const NO_SUCH_SAVEPOINT = 1305;
/** Unsafe for statement logging, and deprecated syntax: neither is about a value. */
const HARMLESS_WARNINGS = ['1592', '1287', '1681'];
/** Out of range, truncated, or not of the type. A procedure's other warnings are its own affair. */
const CHANGED_VALUE = /^(1264|1265|1292|1366|1406)$/;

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

export async function tryRows(session: Session, work: () => Promise<void>): Promise<string | undefined> {
  await session.write('SAVEPOINT decant_rows');
  const reason = await work().then(() => undefined, reasonOf);
  if (reason === undefined) return undefined;
  await session.write('ROLLBACK TO SAVEPOINT decant_rows').catch((error: unknown) => {
    if (!(error instanceof ServerError && error.errno === NO_SUCH_SAVEPOINT)) throw error;
    // No bad row ends a whole transaction.
    throw new DecantError('Unavailable', `The server rolled the transaction back: ${reason}`);
  });
  return reason;
}

export function explainRejection(target: TargetTable, said: string): ReturnType<WriterSession['explainRejection']> {
  const reason = said.replace(/ at row \d+$/, '');
  const columns = columnsIn(reason, target);
  const entry = /^Duplicate entry '(.*)' for key/s.exec(reason)?.[1]?.split('-');
  const zero = columns.find((name, index) => name === target.counter && entry?.[index] === '0');
  return { reason, columns, advice: zero && zeroAdvice(zero) };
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
