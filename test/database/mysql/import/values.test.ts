import { describe, expect, test } from 'vitest';
import { connectionOf } from '../../../../databases/mysql/driver';
import { prepareSelect } from '../../../../databases/mysql/row-stream';
import { executePacket } from '../../../../databases/mysql/wire/protocol';
import { ResultReader } from '../../../../databases/mysql/wire/result-reader';
import { statementFor } from '../../../../databases/shared/statements';
import { createEncoder } from '../../../../formats/create-encoder';
import { formatSchema } from '../../../../job/format';
import { probeSource } from '../../../../transfer/source';
import { HAS_NEWER_SQL, inNewerSql } from '../newer-sql';
import { inSession, useSource } from './source';

const db = useSource();
const MIB = 2 ** 20;

function textOf(sql: string, format = {}): Promise<string> {
  return inSession(db, async (session) => {
    const select = await prepareSelect(session, sql);
    const encoder = createEncoder({ format: formatSchema.parse(format), columns: select.columns, columnTypes: {} });
    await select.start(encoder.sink).read(() => false);
    return encoder.take().toString();
  });
}

const TYPES: [type: string, literal: string, text: string][] = [
  ['TINYINT', '-128', '-128'],
  ['TINYINT UNSIGNED', '255', '255'],
  ['BOOLEAN', '1', 'true'],
  ['SMALLINT', '-32768', '-32768'],
  ['SMALLINT UNSIGNED', '65535', '65535'],
  ['MEDIUMINT', '-8388608', '-8388608'],
  ['INT', '-2147483648', '-2147483648'],
  ['INT UNSIGNED', '4294967295', '4294967295'],
  ['BIGINT', '-9223372036854775808', '-9223372036854775808'],
  ['BIGINT', '-9007199254740993', '-9007199254740993'],
  ['BIGINT', '-1', '-1'],
  ['BIGINT UNSIGNED', '18446744073709551615', '18446744073709551615'],
  ['DECIMAL(40,20)', '-0.00000000000000000001', '-0.00000000000000000001'],
  ['DECIMAL(6,2)', '3.5', '3.50'],
  ['DECIMAL(6,2) ZEROFILL', '3.5', '3.50'],
  ['FLOAT', '16777216', '1.6777216E7'],
  ['DOUBLE', '0.1e0 + 0.2e0', '0.30000000000000004'],
  ['BIT(1)', '0', 'false'],
  ['BIT(1)', '1', 'true'],
  ['BIT(8)', '200', '200'],
  ['BIT(12)', '2049', '2049'],
  ['BIT(64)', '18446744073709551615', '18446744073709551615'],
  ['YEAR', '2024', '2024'],
  ['DATE', "'2024-02-29'", '2024-02-29'],
  ['DATE', "'0000-00-00'", 'null'],
  ['DATETIME', "'2024-03-10 02:30:00'", '2024-03-10 02:30:00.0'],
  ['DATETIME(6)', "'2024-03-05 01:02:03.120000'", '2024-03-05 01:02:03.12'],
  ['TIMESTAMP(6) NULL', "'2038-01-19 03:14:07.000001'", '2038-01-19 03:14:07.000001'],
  ['TIME', "'24:30:00'", '24:30:00'],
  ['TIME', "'00:00:00'", '00:00:00'],
  ['TIME(1)', "'-838:59:58.5'", '-838:59:58.5'],
  ['CHAR(5)', "'ab'", 'ab'],
  ['VARCHAR(9) COLLATE utf8mb4_bin', "'東😀'", '東😀'],
  ['VARCHAR(9) CHARSET latin1', "'é€'", 'é€'],
  ['VARCHAR(9) CHARSET utf16', "'null'", '"null"'],
  ['TEXT', "REPEAT('x', 251)", 'x'.repeat(251)],
  ['LONGTEXT', "'a,\\nb'", '"a,\nb"'],
  ["ENUM('b', 'a')", "'a'", 'a'],
  ["SET('b', 'a')", "'a,b'", '"b,a"'],
  ['JSON', `'["é"]'`, '["é"]'],
  ['BINARY(3)', "'H'", '48 00 00'],
  ['VARBINARY(3)', "''", ''],
  ['BLOB', "X'00ff'", '00 ff'],
  ['POINT', 'POINT(0, 0)', `00 00 00 00 01 01${' 00'.repeat(19)}`],
];

describe('every type', () => {
  // A temporary table or an aggregate can change how a column is sent.
  test.each(TYPES)('%s %s, from a table, a view, a union, a group and an aggregate', async (type, literal, text) => {
    await db.query(`DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, v ${type});
      INSERT INTO t VALUES (1, ${literal}), (2, NULL); CREATE OR REPLACE VIEW seen AS SELECT * FROM t`);
    const sources = ['t', 'seen', '(SELECT DISTINCT id, v FROM t) AS d', '(SELECT * FROM t LIMIT 2) AS d'];
    const queries = sources.map((from) => `SELECT v FROM ${from} ORDER BY id`);
    // The servers themselves widen these.
    if (!/BOOLEAN|BIT\(1\)|POINT/.test(type)) {
      queries.push(
        'SELECT v FROM t WHERE id = 1 UNION SELECT v FROM t WHERE id = 2',
        'SELECT MAX(v) FROM t GROUP BY id ORDER BY id',
        'SELECT * FROM (SELECT MAX(v) FROM t GROUP BY id ORDER BY id LIMIT 2) AS d',
        'SELECT (SELECT v FROM t WHERE id = o.id) FROM t AS o ORDER BY id',
        'SELECT COALESCE(v, v) FROM t ORDER BY id',
        ...inNewerSql('SELECT FIRST_VALUE(v) OVER (PARTITION BY id) FROM t ORDER BY id'),
      );
      expect.soft(await textOf('SELECT MAX(v) FROM t')).toBe(`${text}\n`);
    }
    for (const sql of queries) expect.soft(await textOf(sql), sql).toBe(`${text}\nnull\n`);
  });

  test('in enough rows to come in blocks', async () => {
    await db.query(`CREATE TABLE many (${TYPES.map(([type], i) => `c${i} ${type}`)});
      INSERT INTO many VALUES (${TYPES.map(([, literal]) => literal)}), (${TYPES.map(() => 'NULL')});
      CREATE TABLE copies (n INT); INSERT INTO copies VALUES ${Array.from({ length: 2500 }, (_, n) => `(${n})`)}`);
    for (const [index, [type, , text]] of TYPES.entries()) {
      const found = await textOf(`SELECT c${index} FROM many JOIN copies ORDER BY n, c0 IS NULL`);
      expect.soft(found === `${text}\nnull\n`.repeat(2500), type).toBe(true);
    }
  });

  test("in one row, wherever the socket's chunks end", async () => {
    await db.query(`CREATE TABLE wide (${TYPES.map(([type], i) => `c${i} ${type}`)});
      INSERT INTO wide VALUES (${TYPES.map(([, literal]) => literal)}), (${TYPES.map(() => 'NULL')})`);
    const expected = `${TYPES.map(([, , text]) => text)}\n${TYPES.map(() => 'null')}\n`;

    await inSession(db, async (session) => {
      const { columns } = await prepareSelect(session, 'SELECT * FROM wide');
      const { id, columns: fields } = await session.prepare('SELECT * FROM wide');
      function open() {
        const encoder = createEncoder({ format: formatSchema.parse({}), columns, columnTypes: {} });
        return { encoder, reader: new ResultReader(fields, encoder.sink) };
      }
      const chunks: Buffer[] = [];
      const live = open();
      await session.sendRaw(
        executePacket(id),
        (chunk) => chunks.push(Buffer.from(chunk)) > 0 && live.reader.push(chunk),
      )(() => false);

      const reply = Buffer.concat(chunks);
      const cuttings = [...reply.keys()].map((at) => [reply.subarray(0, at), reply.subarray(at)]);
      for (const pieces of [...cuttings, [...reply].map((byte) => Buffer.of(byte))]) {
        const { encoder, reader } = open();
        expect(pieces.map((piece) => reader.push(piece)).indexOf(true)).toBe(pieces.length - 1);
        expect(encoder.take().toString()).toBe(expected);
      }
    });
  });

  test("in mysqldump's spelling, as the driver's text protocol gives it", async () => {
    const plain = TYPES.filter(
      ([type]) => /INT\b|DECIMAL|DOUBLE|DATE|TIME|YEAR/.test(type) && !/POINT|ZERO/.test(type),
    );
    await db.query(`CREATE TABLE plain (${plain.map(([type], i) => `c${i} ${type}`)});
      INSERT INTO plain VALUES (${plain.map(([, literal]) => literal)})`);
    const [row] = await db.query('SELECT * FROM plain');
    expect(await textOf('SELECT * FROM plain', { spelling: 'mysqldump' })).toBe(`${Object.values(row ?? {})}\n`);
  });
});

test('a value that cannot arrive names its row, its column and the remedy', async () => {
  await db.query('CREATE TABLE flags (id INT PRIMARY KEY, flag BOOLEAN); INSERT INTO flags VALUES (7, 5)');
  await expect(textOf('SELECT * FROM flags')).rejects.toThrow(/^Row id=7, column flag: .*tinyInt1isBit=false/);
});

test('a date that is partly zero, or impossible, is written as it is stored', async () => {
  await db.query("CREATE TABLE odd (day DATE); INSERT INTO odd VALUES ('2024-00-10'), ('2023-02-31')");
  expect(await textOf('SELECT * FROM odd')).toBe('2024-00-10\n2023-02-31\n');
});

test('a BIT that looks like a digit is read from a table, and refused where it could be one', async () => {
  await db.query('CREATE TABLE bits (id INT, v BIT(8), flag BIT(1)); INSERT INTO bits VALUES (1, 49, 1), (2, 1, 0)');
  expect(await textOf('SELECT v, COALESCE(flag, flag) FROM bits')).toBe('49,true\n1,false\n');
  await expect(textOf('SELECT id, COALESCE(v, v) AS v FROM bits')).rejects.toThrow(/id=2.*column v: .*CAST/);
});

test('a BIT that a view computes has its value, and a query of the view is refused rather than misread', async () => {
  await db.query(`CREATE TABLE masks (id INT, v BIT(8), w BIT(16)); INSERT INTO masks VALUES (1, 1, 12), (2, 49, 12594), (3, 200, 0);
    CREATE VIEW computed AS SELECT COALESCE(v, v) a, IF(id, v, NULL) b, GREATEST(v, v) c, IFNULL(w, w) d, v FROM masks`);
  const { statement } = await inSession(db, (session) =>
    probeSource(connectionOf(session), { table: 'computed' } as never),
  );
  expect(await textOf(statementFor(statement))).toBe('1,1,1,12,1\n49,49,49,12594,49\n200,200,200,0,200\n');
  await expect(textOf('SELECT a FROM computed')).rejects.toThrow(/column a: .*CAST/);
});

test('a BIT that the server garbles is refused', async () => {
  await db.query('CREATE TABLE high (id INT, v BIT(8)); INSERT INTO high VALUES (1, 200)');
  const outcome = await textOf('SELECT IF(id, v, NULL) FROM high').catch(String);
  expect(outcome).toMatch(db.isMariaDb || !HAS_NEWER_SQL ? /^200\n$/ : /CAST/);
});

test('an error after the first rows is not taken for the end', async () => {
  const sql = 'SELECT (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE n > 1) FROM (SELECT 1 AS n UNION SELECT 2) AS d';
  await expect(textOf(sql)).rejects.toThrow('MySQL error 1242');
});

test('GROUP_CONCAT is not cut short', async () => {
  const sql = "SELECT LENGTH(GROUP_CONCAT(REPEAT('x', n))) FROM (SELECT 2000000 AS n) AS d";
  expect(await textOf(sql)).toBe('2000000\n');
});

describe('a large row', () => {
  const twoRows = (bytes: number) =>
    `SELECT REPEAT('x', n) AS body FROM (SELECT ${bytes} AS n UNION ALL SELECT 1) AS d`;

  // A packet holds 16 MiB - 1, of which this row's own framing takes 6 bytes.
  test.each([16 * MIB - 8, 16 * MIB - 7, 16 * MIB - 1, 16 * MIB, 64 * MIB])('of %i bytes arrives', async (bytes) => {
    expect((await textOf(twoRows(bytes))) === `${'x'.repeat(bytes)}\nx\n`).toBe(true);
  });

  test.each([64 * MIB + 1, 90 * MIB])('of %i bytes is refused by name', async (bytes) => {
    await expect(textOf(`SELECT 7 AS id, REPEAT('x', ${bytes}) AS body`)).rejects.toThrow(
      /id=7.* more than 64 MiB.* largest column is body/,
    );
  });
});
