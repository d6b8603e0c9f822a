import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { useExports } from './harness';

const e = useExports({ sessionVariables: "time_zone='-03:00'" });
const HEADER = { format: { header: true } };

describe("MySQL's own files", () => {
  const COLUMNS = 'id INT, s TEXT, b BLOB, flag BIT(1), bits BIT(64), d DOUBLE, at DATETIME(3), last TEXT';
  const TEXTS = ['say "hi"', 'C:\\new\\', 'a\tb,c', 'a\r\nb\rc\n', '', null, '\\N', 'null', ' \0\x1a😀 '];
  const contents = (table: string) =>
    e.rows(table, 'id, HEX(s), HEX(b), flag + 0, CAST(bits + 0 AS CHAR), d, at, HEX(last)');

  async function source(texts = TEXTS): Promise<string> {
    const table = await e.table(COLUMNS, '(-1, NULL, NULL, NULL, NULL, NULL, NULL, NULL)');
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    for (const [id, text] of texts.entries()) {
      const bytes = id === 0 ? everyByte : text === null ? null : Buffer.from(text);
      const values = "(?, ?, ?, ?, 0xff01020300808182, 1e21, '2024-03-09 10:00:00.5', ?)";
      await e.db.query(`INSERT INTO ${table} VALUES ${values}`, [id, text, bytes, id % 2, text]);
    }
    return table;
  }

  async function outfile(table: string, clause = ''): Promise<string> {
    const dir = e.write({});
    chmodSync(e.root, 0o755);
    chmodSync(dir, 0o777);
    await e.db.query(`SELECT * FROM ${table} INTO OUTFILE '${dir}/out.txt' ${clause}`);
    return dir;
  }

  test.each([
    ['', {}],
    [`FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"'`, { field: ',', enclosure: '"' }],
    [`FIELDS ENCLOSED BY '"' LINES TERMINATED BY '\\r\\n'`, { enclosure: '"', encloseAll: true, record: '\r\n' }],
    [`LINES TERMINATED BY '\\r\\n'`, { record: '\r\n' }],
  ])('INTO OUTFILE %s', async (clause, delimiters) => {
    const [from, table] = [await source(), await e.table(COLUMNS)];
    await e.runOn(await outfile(from, clause), { table }, { format: { dialect: 'mysql', delimiters }, validate: true });
    expect(await contents(table)).toEqual(await contents(from));
  });

  test.each([
    ['BIT(15)', 0x5c4e, '\\N'],
    ['BIT(16)', 0x5c4e, '\\N'],
    ['BIT(32)', 0x4e554c4c, 'NULL'],
  ])('a %s whose bytes spell NULL is asked about', async (type, value, spelling) => {
    const [from, table] = [await e.table(`b ${type}`, `(${value})`), await e.table(`b ${type}`)];
    const text = readFileSync(`${await outfile(from)}/out.txt`, 'latin1');
    const format = { dialect: 'mysql' };
    const refusal = await e.refusal(`${spelling}\n`, { table }, { format });
    expect(refusal).toContain(`${spelling} is how MySQL writes both NULL and`);
    await e.run(text, { table }, { format: { ...format, nullOther: '\\N' } });
    // MySQL 9 escapes the backslash.
    const hex = text === '\\N\n' ? null : value.toString(16).toUpperCase();
    expect(await e.db.query(`SELECT HEX(b) AS hex FROM ${table}`)).toEqual([{ hex }]);
  });

  test('mysql --batch', async () => {
    const [from, table] = [await source(), await e.table(COLUMNS)];
    const { hostname, port } = new URL(e.db.url.slice('jdbc:'.length));
    const login = ['--no-defaults', '-h', hostname, '-P', port, '-u', 'root', '--default-character-set=utf8mb4'];
    // The client refuses the TLS of MySQL 5.7.
    const text = execFileSync('mysql', [
      ...login,
      '--loose-skip-ssl',
      '--batch',
      '-e',
      `SELECT * FROM ${from}`,
      e.db.name,
    ]);
    const format = { dialect: 'mysql', header: true };
    expect(await e.refusal(text, { table }, { format })).toMatch(/line 2, column s: .*`format.nullText: NULL`/);
    await e.run(text, { table }, { format: { ...format, nullText: 'NULL' } });
    expect(await contents(table)).toEqual(await contents(from));
  });
});

test("pandas' file loads, less its index", async () => {
  const table = await e.table('id INT, s TEXT, b BOOL, d DOUBLE, n DECIMAL(9,8), at TIMESTAMP(6) NULL, k INT');
  const text = `,id,s,b,d,n,at,k
0,7,"say ""hi""",True,1e+21,1.5,2024-03-09 10:00:00.500123+00:00,2.0
1,8,,False,,0E-8,2024-03-09 18:00:00+08:00,
`;
  const { warnings } = await e.run({ 'a.csv': text }, { table }, { format: { header: true, nullText: '' } });
  expect(String(warnings)).toContain("pandas' index");
  expect(await e.rows(table, 'id, s, b, d, n, UNIX_TIMESTAMP(at), k')).toEqual([
    '7|say "hi"|1|1e+21|1.50000000|1709978400.500123|2',
    '8|NULL|0|NULL|0.00000000|1709978400.000000|NULL',
  ]);
});

test("Hive's and pandas' nanoseconds are rounded on request", async () => {
  const table = await e.table('at DATETIME(6), t TIME(6)');
  const text = '2024-03-09 23:59:59.999999500,07:08:09.123456499\n';
  expect(await e.refusal(text, { table })).toContain('`destination.round');
  expect((await e.run(text, { table, round: true })).altered).toEqual({ rounded: 2 });
  expect(await e.rows(table)).toEqual(['2024-03-10 00:00:00.000000|07:08:09.123456']);
});

test('a delimiter at the end of a line is no value for the column that a folder fills', async () => {
  const table = await e.table('id INT, s TEXT, dt DATE');
  await e.run({ 'dt=2024-03-09/a': '1,a,\n2,,\n' }, { table });
  expect(await e.rows(table)).toEqual(['1|a|2024-03-09', '2||2024-03-09']);
});

test('a header may lack only the columns that the server fills in', async () => {
  const columns = 'id INT AUTO_INCREMENT PRIMARY KEY, n INT, note TEXT, twice INT AS (n * 2)';
  const table = await e.table(columns, "(1, 1, 'kept', DEFAULT)");
  const refusal = (text: string) => e.refusal(text, { table, mode: 'replace' }, HEADER);
  expect(await refusal('id,n\n1,2\n')).toMatch(/^InvalidJob: The input has no field for note .*`destination.columns`/);
  expect(await refusal(',n,note\n7,2,a\n')).toContain('If it holds id, name it so');
  expect(await refusal('Sales, March\nid,n,note\n')).toContain('If that is a title');
  await e.run('note,n\nnew,2\n', { table }, HEADER);
  expect(await e.rows(table)).toEqual(['1|1|kept|2', '2|2|new|4']);
});

describe('a time with an offset', () => {
  const TIMES = ['2024-03-09T10:00:00.500Z', '2024-03-09T18:00:00.5+08:00', '2024-03-09 04:30:00.5-0530'];
  const lines = (times: string[]) => `${times.join('\n')}\n`;

  test.each([
    ['', {}],
    ['', { database: 'direct' }],
    ['', { timeZone: '+05:00' }],
    [', seen DATETIME DEFAULT NOW()', { columns: ['at'], database: 'direct' }],
  ])('is that instant in a TIMESTAMP%s, with %j', async (more, destination) => {
    const table = await e.table(`at TIMESTAMP(3) NULL${more}`);
    await e.run(
      { 'part-m-00000': lines(TIMES) },
      { table, ...destination },
      { validate: !('database' in destination) },
    );
    expect(await e.rows(table, 'UNIX_TIMESTAMP(at)')).toEqual(Array(3).fill('1709978400.500'));
  });

  test('moves in a DATETIME only to a zone that the job names', async () => {
    const table = await e.table('at DATETIME(3)');
    expect(await e.refusal(lines(TIMES), { table })).toMatch(/line 1, column at: .*`destination.timeZone: \+00:00`/);
    await e.run('2024-03-09T01:00:00-03:00\n', { table });
    await e.run(lines(TIMES), { table, timeZone: '+08:00' }, { validate: true });
    expect(await e.rows(table)).toEqual(['2024-03-09 01:00:00.000', ...Array(3).fill('2024-03-09 18:00:00.500')]);
  });
});
