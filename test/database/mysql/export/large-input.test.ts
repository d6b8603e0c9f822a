import { afterEach, expect, test } from 'vitest';
import { dropLateIndexes } from '../../../../databases/mysql/export/late-indexes';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { withSession } from '../../../../databases/mysql/session';
import { shortLimits } from '../../../support/decant';
import { HAS_NEWER_SQL } from '../newer-sql';
import { lines, useExports } from './harness';

// A busy machine must not make an insert stage its rows.
Object.assign(process.env, shortLimits({ slowInput: 300_000 }));
const e = useExports();

afterEach(async () => expect(await e.leftovers()).toEqual([]));

/** Just enough for the ways that only a large input takes. */
const LARGE = lines(200, (n) => `${n},${-n},ab ,${'x'.repeat(45_000)}`);
const COLUMNS = 'id INT PRIMARY KEY, n INT, c CHAR(3), s TEXT';
const SUMS = 'COUNT(*), SUM(id), SUM(n), SUM(LENGTH(s))';

const definitionOf = (table: string) => e.db.query(`SHOW CREATE TABLE ${table}`);

test('a swap builds plain indexes last, keeps the definition, and names the line that repeats a unique value', async () => {
  const table = await e.table(
    `${COLUMNS}, KEY z (s(9), c DESC) COMMENT 'it''s, a\\nb', UNIQUE u (n), KEY \`a b\` (c) USING BTREE`,
    "(1, 1, '', '')",
  );
  const before = await definitionOf(table);
  expect(await e.refusal(`${LARGE}201,-7,a,b\n`, { table, mode: 'replace' }, { parallelism: 1 })).toContain(
    'line 201, column n: Duplicate',
  );
  expect(await e.run(LARGE, { table, mode: 'replace' })).toMatchObject({ publishMethod: 'swap', inserted: 200 });
  expect(await definitionOf(table)).toEqual(before);
  expect(await e.rows(table, SUMS)).toEqual(['200|20100|-20100|9000000']);
});

test.each([
  ['id INT, n INT, KEY b (n), UNIQUE (id), KEY a (id, n)', ['KEY `b` (`n`)', 'KEY `a` (`id`,`n`)']],
  ['id INT, n INT AS (id + 1) VIRTUAL, KEY (n)', []],
  // The server will not drop the counter's only index.
  ['id INT AUTO_INCREMENT, KEY (id)', undefined],
  // The index with the odd name stays, and the other would come back after it.
  ['n INT, id INT, KEY a (id), KEY `b``c` (n)', undefined],
])('of %s, these indexes wait: %j', async (definition, expected) => {
  const table = await e.table(definition);
  const login = { ...parseMySqlUrl(e.db.url), username: 'root' };
  const { signal } = new AbortController();
  expect(await withSession(login, { writable: true }, signal, (it) => dropLateIndexes(it, table))).toEqual(expected);
});

test('a swap keeps indexes that cannot wait', async () => {
  const table = await e.table(`${COLUMNS}, KEY a (n), KEY \`b\`\`c\` (c)${HAS_NEWER_SQL ? ', CHECK (id > 0)' : ''}`);
  const before = await definitionOf(table);
  await e.run(LARGE, { table, mode: 'replace' });
  expect(await definitionOf(table)).toEqual(before);
});

test('MariaDB inserts without staging, all or nothing', async () => {
  const [{ version }] = await e.db.query('SELECT VERSION() AS version');
  const table = await e.table(COLUMNS, "(0, 0, '', '')");
  expect(await e.refusal(`${LARGE}7,0,a,b\n`, { table })).toContain('line 201, column id: Duplicate');
  expect(await e.run(LARGE, { table })).toMatchObject({
    publishMethod: version.includes('MariaDB') ? 'direct' : 'transaction',
    rows: 200,
    bytes: LARGE.length,
    inserted: 200,
    altered: { trailingSpaces: 200 },
  });
  expect(await e.rows(table, SUMS)).toEqual(['201|20100|-20100|9000000']);
});

test('an insert is staged if the table has rows and a counter, or refers to itself', async () => {
  const filled = await e.table(COLUMNS.replace('KEY', 'KEY AUTO_INCREMENT'), "(999, 0, '', '')");
  expect(await e.run(LARGE, { table: filled })).toMatchObject({ publishMethod: 'transaction' });
  const table = await e.table(`${COLUMNS}, FOREIGN KEY (n) REFERENCES $self (id)`);
  const parentLast = `${LARGE.replace(/,-\d+,/g, ',0,')}0,0,a,b\n`;
  expect(await e.run(parentLast, { table })).toMatchObject({ publishMethod: 'transaction', inserted: 201 });
});

test.each(['insert', 'replace'])("a CHECK reads a TIMESTAMP in the session's zone, in a large %s", async (mode) => {
  const table = await e.table("at TIMESTAMP NULL, s TEXT, CHECK (at >= '2024-01-01')");
  const input = lines(200, () => `2024-01-01 03:00:00,${'x'.repeat(45_000)}`);
  expect(await e.run(input, { table, mode, timeZone: '+08:00' })).toMatchObject({ inserted: 200 });
});
