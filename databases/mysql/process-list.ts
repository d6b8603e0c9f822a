import { quoteText } from './sql';

const TABLE = 'information_schema.PROCESSLIST';
const COLUMNS = ['ID', 'USER', 'HOST', 'DB', 'COMMAND', 'TIME', 'STATE', 'INFO'];
const NUMBERS = ['ID', 'TIME'];
const CANNOT_CONVERT = 3854;

/**
 * Runs a statement that may read the process list. MySQL 9 refuses that table while anybody's statement holds an emoji,
 * so the rows of SHOW PROCESSLIST then take its place.
 */
export async function withProcessList<Result>(
  sql: string,
  run: (sql: string) => Promise<Result>,
  rowsOf: (result: Result) => unknown[][],
): Promise<Result> {
  try {
    return await run(sql);
  } catch (error) {
    if ((error as { errno?: number }).errno !== CANNOT_CONVERT || !sql.includes(TABLE)) throw error;
    const rows = rowsOf(await run('SHOW PROCESSLIST')).map(
      (row) => `SELECT ${COLUMNS.map((name, index) => `${literal(name, row[index])} AS ${name}`)}`,
    );
    return run(sql.replace(TABLE, `(${rows.join(' UNION ALL ')}) AS PROCESSLIST`));
  }
}

function literal(column: string, value: unknown): string {
  if (value === null) return 'NULL';
  return NUMBERS.includes(column) ? String(Number(String(value))) : quoteText(String(value));
}
