// The server sends `?`, with no warning, for bytes that are no character of a column's character set. Asking about
// every value would double its work, so it is asked afterwards, and only about the columns in which a `?` arrived.
import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../job/errors';
import { markAsCopying } from '../statements';
import { hasFlag } from './columns';
import type { Session } from './session';
import { quoteName } from './sql';
import { FieldFlag } from './wire/protocol';

/** Every value in these has a Unicode spelling. */
const CONVERTIBLE = '^(utf|ucs2|gb18030|binary|latin1$)';

/** For each column of a statement, its own character set, if that has bytes with no Unicode spelling. */
export async function findLegacyCharsets(session: Session, sql: string): Promise<(string | undefined)[]> {
  // The server names a column's own set only while it converts nothing.
  await session.query('SET character_set_results = NULL');
  const { columns } = await session.describe(sql);
  await session.query('SET character_set_results = utf8mb4');
  const legacy = await session.query(
    `SELECT ID AS id, CHARACTER_SET_NAME AS name FROM information_schema.COLLATIONS
     WHERE ID IN (${columns.map(({ characterSet }) => characterSet)}) AND CHARACTER_SET_NAME NOT REGEXP '${CONVERTIBLE}'`,
  );
  return columns.map(({ characterSet }) => legacy.find(({ id }) => Number(id) === characterSet)?.name ?? undefined);
}

/** Fails if one of the statement's `suspects` columns has a value that the server cannot convert. */
export async function refuseUnconverted(
  session: Session,
  sql: string,
  fields: FieldPacket[],
  suspects: { name: string; charset: string }[],
): Promise<void> {
  const tests = suspects.map(({ name, charset }) => {
    // This one set gives U+FFFD where the others give a question mark.
    const mark = charset === 'tis620' ? "X'efbfbd'" : "X'3f'";
    return `LOCATE(${mark}, CAST(CONVERT(REPLACE(${quoteName(name)}, '?', ' ') USING utf8mb4) AS BINARY)) > 0`;
  });
  const primary = fields.filter((field) => hasFlag(field, FieldFlag.primaryKey));
  const key = (primary.length > 0 ? primary : fields.slice(0, 1)).map(({ name }) => name);
  const list = [...tests, ...key.map((name) => `LEFT(${quoteName(name)}, 64)`)];
  const { rows } = await session.select(
    markAsCopying(`SELECT ${list.join(', ')} FROM (${sql}\n) AS decant_rows WHERE ${tests.join(' OR ')} LIMIT 1`),
  );
  const values = rows[0]?.map(String) ?? [];
  const found = suspects.find((_, index) => values[index] === '1');
  if (!found) return;
  const row = key.map((name, index) => `${name}=${values[tests.length + index]}`).join(', ');
  throw new DecantError(
    'BadValue',
    `Row ${row}, column ${found.name}: the value has bytes that are no character of ${found.charset}, its character ` +
      "set. Correct the value or the column's character set, or import its bytes with CAST(… AS BINARY) in " +
      '`source.query`.',
  );
}
