// Runs the SELECT of a split, with the extra columns and checks that keep its values exact.
import type { FieldPacket } from 'mysql2';
import { repeatsTimes } from '../../bytes/zone-clock';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { RowSink } from '../../job/row-sink';
import type { PreparedSelect, RowGate, RowStream } from '../database';
import { canonical, findVolatile, splitAt, type Token, textOf } from '../shared/sql-tokens';
import { markAsCopying, unlessRefused } from '../shared/statements';
import { hasFlag, toColumn } from './columns';
import type { Session } from './session';
import { quoteName } from './sql';
import { executePacket, FieldFlag } from './wire/protocol';
import { ResultReader } from './wire/result-reader';
import { readZoneRules } from './zone-rules';

/** Warnings of a value that was cut (1260), made NULL for its size (1301) or given a `?` (1977), or of lost rows (1931). */
const LOSSES = [1260, 1301, 1977, 1931];

const SET_OPERATIONS = ['UNION', 'INTERSECT', 'EXCEPT', 'MINUS'];
const SELECT_WORDS =
  /^(?:SELECT|ALL|DISTINCT|DISTINCTROW|HIGH_PRIORITY|STRAIGHT_JOIN|SQL_\w+_(?:RESULT|ROWS)|SQL_(?:NO_)?CACHE)$/;

/** Every value in these has a Unicode spelling. */
const CONVERTIBLE = '^(utf|ucs2|gb18030|binary|latin1$)';

/** Reads by the binary protocol, which costs the server less than text and carries a FLOAT whole. */
export async function prepareSelect(session: Session, sql: string, gate?: RowGate): Promise<PreparedSelect> {
  const plain = await session.prepare(markAsCopying(sql));
  const fields = gate ? plain.columns.slice(0, -1) : plain.columns;
  const { zeroDates, yearAsDate, tinyIntAsBoolean } = session.login;
  const rules = { zeroDates, isPlainYear: yearAsDate === false };
  const columns = fields.map((field): Column => ({ ...toColumn(field, tinyIntAsBoolean), ...rules }));
  const indexesOf = (kind: Column['kind']): number[] => [...columns.keys()].filter((i) => columns[i]?.kind === kind);

  const timestamps = indexesOf('timestamp');
  const zone = timestamps.length > 0 ? await readZoneRules(session) : undefined;
  for (const index of timestamps) (columns[index] as Column).zone = zone;
  const instants = zone && repeatsTimes(zone) ? timestamps : [];
  const ambiguous = instants.map((index) => fields[index] as FieldPacket);
  const id = ambiguous.length > 0 ? await prepareWithInstants(session, sql, ambiguous) : plain.id;

  const texts = indexesOf('text');
  const charsets = texts.length > 0 ? await findLegacyCharsets(session, sql) : [];
  const watched = texts.filter((index) => charsets[index]);

  return {
    columns,
    key: fields.flatMap((field, index) => (hasFlag(field, FieldFlag.primaryKey) ? index : [])),
    start(sink: RowSink): RowStream {
      const result = new ResultReader(fields, sink, gate, columns, instants, watched);
      const receive = session.sendRaw(executePacket(id), (chunk) => result.push(chunk));
      let warning: string | undefined;
      return {
        get rows(): number {
          return result.rows;
        },
        get heldBytes(): number {
          return result.heldBytes;
        },
        get warning(): string | undefined {
          return warning;
        },
        async read(enough: () => boolean): Promise<boolean> {
          if (await receive(enough)) return true;
          if (result.warnings > 0) warning = await readWarning(session);
          if (result.marked.length > 0) await refuseUnconverted(session, sql, fields, charsets, result.marked, sink);
          return false;
        },
      };
    },
  };
}

async function readWarning(session: Session): Promise<string | undefined> {
  const warnings = await session.query('SHOW WARNINGS');
  const loss = warnings.find(({ Code }) => LOSSES.includes(Number(Code)));
  if (loss) {
    const advice = "Change `source.query`, or the server's limit if it names one.";
    throw new DecantError('BadValue', `MySQL sent less than the query selects: ${loss.Message}. ${advice}`);
  }
  const first = warnings.find(({ Level }) => Level !== 'Note');
  return first && `MySQL warned while reading: ${first.Message}`;
}

/**
 * The server sends a TIMESTAMP as a wall clock, which two instants can share. So this prepares `sql` with the instant
 * of each of `timestamps` after its own columns, and gives the statement's id.
 */
async function prepareWithInstants(session: Session, sql: string, timestamps: FieldPacket[]): Promise<number> {
  const prepare = async (statement: string): Promise<number> => (await session.prepare(markAsCopying(statement))).id;
  const listOf = (values: string[]): string =>
    values.map((value, i) => `, CAST(UNIX_TIMESTAMP(${value}) AS UNSIGNED) AS decant_instant_${i}`).join('');
  const tokens = session.tokenise(sql);
  const has = (...words: string[]): boolean => tokens.some(({ word, depth }) => depth === 0 && words.includes(word));

  // In the statement's own list, they leave its plan and its order as they are.
  const from = tokens.find(({ word, depth }) => word === 'FROM' && depth === 0);
  if (from && tokens[0]?.word === 'SELECT' && !has(...SET_OPERATIONS)) {
    const list = tokens.slice(
      tokens.findIndex(({ word }) => !SELECT_WORDS.test(word)),
      tokens.indexOf(from),
    );
    const values = timestamps.map((field) => sourceOf(sql, list, field));
    if (!values.some((value) => findVolatile(session.tokenise(value)))) {
      const id = await unlessRefused(prepare(`${sql.slice(0, from.start)}${listOf(values)} ${sql.slice(from.start)}`));
      if (id !== undefined) return id;
    }
  }
  // Without a LIMIT, a server may ignore a derived table's order, or work a value out anew for each use of it.
  const limit = has('LIMIT', 'FETCH') ? '' : 'LIMIT 18446744073709551615';
  const extras = listOf(timestamps.map(({ name }) => quoteName(name)));
  return prepare(`SELECT decant_rows.*${extras} FROM (${sql}\n${limit}) AS decant_rows`);
}

/** The expression behind a result column, in a form that can stand beside it in the list. */
function sourceOf(sql: string, list: Token[], { name, table }: FieldPacket): string {
  const isAlias = ({ text }: Token): boolean => text.replace(/^[`'"]|[`'"]$/g, '') === name;
  const item = splitAt(list, ({ text }) => text === ',').find(
    (tokens) => textOf(sql, tokens) === name || tokens.slice(-1).some(isAlias),
  );
  // It comes from a star.
  if (!item) return `${table ? `${quoteName(table)}.` : ''}${quoteName(name)}`;
  const before = canonical(item.slice(-2, -1));
  if (item.length === 1 || before === '.' || textOf(sql, item) === name) return textOf(sql, item);
  return textOf(sql, item.slice(0, before === 'as' ? -2 : -1));
}

/** For each column of a statement, its own character set, if that has bytes with no Unicode spelling. */
async function findLegacyCharsets(session: Session, sql: string): Promise<(string | undefined)[]> {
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

/**
 * The server sends `?`, with no warning, for bytes that are no character of a column's character set. Asking about
 * every value would double its work, so it is asked afterwards, and only about the columns `marked` by a `?`.
 */
async function refuseUnconverted(
  session: Session,
  sql: string,
  fields: FieldPacket[],
  charsets: (string | undefined)[],
  marked: number[],
  { isMasked }: RowSink,
): Promise<void> {
  const suspects = marked.map((index) => ({ name: fields[index]?.name as string, charset: charsets[index] }));
  const tests = suspects.map(({ name, charset }) => {
    // This one set gives U+FFFD where the others give a question mark.
    const mark = charset === 'tis620' ? "X'efbfbd'" : "X'3f'";
    return `LOCATE(${mark}, CAST(CONVERT(REPLACE(${quoteName(name)}, '?', ' ') USING utf8mb4) AS BINARY)) > 0`;
  });
  const primary = fields.filter((field) => hasFlag(field, FieldFlag.primaryKey));
  const key = primary.length > 0 ? primary : fields.slice(0, 1);
  const show = (field: FieldPacket): string =>
    isMasked?.[fields.indexOf(field)] ? "'(masked)'" : `LEFT(${quoteName(field.name)}, 64)`;
  const list = [...tests, ...key.map(show)];
  const { rows } = await session.select(
    markAsCopying(`SELECT ${list.join(', ')} FROM (${sql}\n) AS decant_rows WHERE ${tests.join(' OR ')} LIMIT 1`),
  );
  const values = rows[0]?.map(String) ?? [];
  const found = suspects.find((_, index) => values[index] === '1');
  if (!found) return;
  const row = key.map(({ name }, index) => `${name}=${values[tests.length + index]}`).join(', ');
  throw new DecantError(
    'BadValue',
    `Row ${row}, column ${found.name}: the value has bytes that are no character of ${found.charset}, its character ` +
      "set. Correct the value or the column's character set, or import its bytes with CAST(… AS BINARY) in " +
      '`source.query`.',
  );
}
