import { afterEach, describe, expect, test } from 'vitest';
import { HAS_NEWER_SQL } from '../newer-sql';
import { useExports } from './harness';

const e = useExports();
const quoting = useExports({ sessionVariables: "sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES'" });
// MariaDB skips the comment, and has no such setting for one session.
const keyed = useExports({ asRoot: true, sessionVariables: 'sql_notes=0/*!80013 ,sql_require_primary_key=1*/' });

afterEach(async () => expect(await e.leftovers()).toEqual([]));

const EVERY_TYPE = `id INT PRIMARY KEY, flag TINYINT(1), uflag TINYINT(1) UNSIGNED, one BIT(1), bits BIT(64), big BIGINT UNSIGNED, y YEAR,
  d DECIMAL(65,30), f FLOAT, fm FLOAT(7,2), x DOUBLE, xm DOUBLE(12,2), day DATE, t TIME(3), dt DATETIME(6), ts TIMESTAMP(2) NULL,
  c CHAR(3), s TEXT, latin VARCHAR(5) CHARACTER SET latin1, e ENUM('2', '1', 'it''s', 'a\\\\b', '😀'), st SET('a', 'b'),
  j JSON, bin BINARY(2), bl BLOB, g GEOMETRY, virt INT AS (id + 1), kept INT AS (id * 2) STORED`;

const EVERY_VALUE = `(1, 1, 1, 1, 18446744073709551615, 9223372036854775808, 0, '-${'9'.repeat(35)}.${'1'.repeat(30)}', 3.4028234e38,
  -12345.67, 5e-324, -0.01, '0001-01-01', '-838:59:58.999', '9999-12-31 23:59:59.999999', '2024-03-10 02:30:00.25', ' a',
  'tab\\t, "quote" ''s\\\\N\\r\\nnul\\0, 東😀', 'é', '1', 'a,b', '{"a": [1, "é"]}', X'00ff', '', POINT(1, 2), DEFAULT, DEFAULT),
  (2, 0, 0, 0, 5, 0, 2155, 0, 16777215, 0, 0.1e0 + 0.2e0, 1.14, '2024-02-29', '24:30:00', '2024-01-01', NULL, '', 'null', 'NULL',
  'a\\\\b', '', NULL, 'ab', X'5c4e0a09', NULL, DEFAULT, DEFAULT),
  (3, ${'NULL, '.repeat(18)} '😀', ${'NULL, '.repeat(5)} DEFAULT, DEFAULT)`;

describe.each([
  ['a swap', e, { mode: 'replace' }],
  ['a staged insert', e, {}],
  ['a direct upsert', e, { database: 'direct', mode: 'upsert', key: ['id'] }],
  ['a lax server with other quoting rules', quoting, { mode: 'upsert', key: ['id'] }],
])('%s', (_, at, destination) => {
  test('brings back exactly what an import wrote, of every type', async () => {
    const [source, table] = [await at.table(EVERY_TYPE, EVERY_VALUE), await at.table(EVERY_TYPE)];
    const dir = `${at.root}/${source}`;
    await at.worker.run('ImportWorkflow', {
      source: { database: 'staged', table: source },
      destination: { dir: `file://${dir}` },
      parallelism: 1,
    });
    const result = await at.runOn(dir, { table, ...destination });
    const exactly = '*, f + 0e0 AS wide, HEX(bits) AS hex, HEX(bl) AS blob_hex, HEX(g) AS shape, e + 0 AS label';
    const read = (name: string) => at.db.query(`SELECT ${exactly} FROM ${name} ORDER BY id`);
    expect(await read(table)).toEqual(await read(source));
    expect(result).toMatchObject({ rows: 3 });
    expect(result.altered).toEqual({});
  });
});

test('digits lost to a float, and spaces lost to a CHAR, are counted', async () => {
  const table = await e.table('f FLOAT, x DOUBLE, c CHAR(3), d DECIMAL(6,2)');
  const { altered } = await e.run(
    '0.1,0.1,a,1.500\n16777217,9007199254740993,ab    ,1.5E+2\n0.123456789,1e22,,-25E-2\n',
    { table },
  );
  expect(altered).toEqual({ floatDigits: 3, trailingSpaces: 1 });
  expect(await e.rows(table, 'c, d')).toEqual(['ab|150.00', 'a|1.50', '|-0.25']);
});

test('auto-increment keeps a zero, fills a NULL and never reuses an id; defaults and invisible columns fill in', async () => {
  const table = await e.table(
    `id INT AUTO_INCREMENT PRIMARY KEY, s TEXT, hidden INT DEFAULT 7 ${HAS_NEWER_SQL ? 'INVISIBLE' : ''}`,
  );
  await e.db.query(`INSERT INTO ${table} (id, s) VALUES (40, 'old')`);
  await e.run('0,zero\nnull,next\n', { table, mode: 'replace', columns: HAS_NEWER_SQL ? undefined : ['id', 's'] });
  await e.run('named,8\n', { table, columns: ['s', 'hidden'] });
  expect(await e.rows(table, 'id > 40, id = 0, s, hidden')).toEqual(['0|1|zero|7', '1|0|named|8', '1|0|next|7']);
  expect(await e.rows(table, 'COUNT(DISTINCT id)')).toEqual(['3']);
});

test('a swap keeps the definition: partitions, indexes and checks, under a long or reserved name', async () => {
  for (const table of ['order', `a-${'é'.repeat(40)}${'x'.repeat(22)}`]) {
    const check = table === 'order' ? ', CHECK (`key` > 0)' : '';
    await e.db.query(
      `CREATE TABLE \`${table}\` (\`key\` INT, \`a b\` INT, KEY (\`a b\`)${check}) ${check && 'PARTITION BY HASH (`key`) PARTITIONS 3'}`,
    );
    const definition = () => e.db.query(`SHOW CREATE TABLE \`${table}\``);
    const before = await definition();
    expect(await e.run('1,2\n', { table, mode: 'replace', keepPrevious: true })).toMatchObject({
      publishMethod: 'swap',
    });
    await e.run('1,3\n', { table, mode: 'update', key: ['key'] });
    expect(await e.rows(table)).toEqual(['1|3']);
    expect(await definition()).toEqual(before);
  }
});

test('a table with triggers is replaced in a transaction, which fires them and keeps them', async () => {
  const [table, log] = [await e.table('id INT', '(1)'), await e.table('id INT')];
  await e.db.query(
    `CREATE TRIGGER on_${table} AFTER INSERT ON ${table} FOR EACH ROW INSERT INTO ${log} VALUES (NEW.id)`,
  );
  expect(await e.run('2\n', { table, mode: 'replace' })).toMatchObject({ publishMethod: 'transaction', deleted: 1 });
  await e.db.query(`INSERT INTO ${table} VALUES (3)`);
  expect(await e.rows(log)).toEqual(['2', '3']);
  expect(await e.refusal('4\n', { table, mode: 'replace', keepPrevious: true })).toMatch(/keepPrevious.* has triggers/);
});

describe.each(['staged', 'direct'])('foreign keys, %s', (database) => {
  test.each(['RESTRICT', 'CASCADE', 'SET NULL'])(
    'a parent with ON DELETE %s children is replaced only if their keys come back',
    async (rule) => {
      const table = await e.table('id INT PRIMARY KEY, s TEXT', "(1, 'old'), (2, 'old'), (3, 'old')");
      const child = await e.table(
        `p INT, FOREIGN KEY (p) REFERENCES ${table} (id) ON DELETE ${rule}`,
        '(1), (2), (NULL)',
      );
      await e.db.query(`SET foreign_key_checks = 0; INSERT INTO ${child} VALUES (0); SET foreign_key_checks = 1`);
      const destination = { database, table, mode: 'replace' };
      expect(await e.refusal('1,new\n', destination)).toContain(`Rows of ${child} with p=2 would have no parent`);
      await e.run('2,new\n1,new\n', destination);
      expect(await e.rows(table)).toEqual(['1|new', '2|new']);
      expect(await e.rows(child)).toEqual(['0', '1', '2', 'NULL']);
    },
  );

  test('a row may come before its parent in the same table, which must come', async () => {
    const table = await e.table(
      'id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES $self (id)',
      '(8, NULL), (9, 8)',
    );
    await e.run('1,2\n2,null\n', { database, table, mode: 'replace' });
    expect(await e.rows(table)).toEqual(['1|2', '2|NULL']);
    expect(await e.refusal('3,1\n4,5\n', { database, table })).toContain(
      database === 'staged' ? 'line 2, column boss' : 'boss=5',
    );
  });
});

test('a keyless table is served where new tables need a primary key', async () => {
  const table = await keyed.table('n INT', '(1)');
  await keyed.run('2\n2\n', { table, mode: 'replace' });
  expect(await keyed.rows(table)).toEqual(['2', '2']);
});

test('MyISAM is served by a swap alone', async () => {
  const table = await e.table('id INT PRIMARY KEY', '(1)', 'ENGINE = MyISAM');
  expect(await e.refusal('2\n', { table })).toContain('cannot roll back');
  expect(await e.refusal('2\n', { table, database: 'direct', mode: 'replace' })).toContain('A swap cannot serve');
  expect(await e.refusal('2\n3\n2\n4\n', { table, mode: 'replace' })).toContain('line 3, column id: Duplicate');
  await e.run('2\n3\n', { table, mode: 'replace' });
  expect(await e.rows(table)).toEqual(['2', '3']);
  expect(await e.db.query(`SHOW TABLE STATUS LIKE '${table}'`)).toMatchObject([{ Engine: 'MyISAM' }]);
});

test('TIMESTAMP values are read in the given zone', async () => {
  const table = await e.table('ts TIMESTAMP NULL');
  await e.run('1970-01-02 08:00:00\n', { table, timeZone: '+08:00' });
  expect(await e.rows(table, 'UNIX_TIMESTAMP(ts)')).toEqual(['86400']);
});

test('a view is refused', async () => {
  const table = await e.table('id INT');
  await e.db.query(`CREATE VIEW v_${table} AS SELECT * FROM ${table}`);
  expect(await e.refusal('1\n', { table: `v_${table}` })).toContain('is a view');
});
