import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { wire } from '../../../scripts/bench/contenders/wire';
import { Database } from '../../../scripts/bench/data/database';
import { expectFiles, expectTable, type FilesCheck } from '../../../scripts/bench/data/digests';
import { rfc4180 } from '../../../scripts/bench/data/readers';
import { Table } from '../../../scripts/bench/data/table';
import { decant, tempDir } from '../../support/decant';

const WRONG = /Found \d+ rows, hash \d+; expected 200 rows/;
const work = tempDir({ onTestFinished: afterAll });
let table: Table;

beforeAll(() => {
  const database = new Database(`test_${randomBytes(6).toString('hex')}`);
  database.sql(`SET @rows = 200; ${readFileSync(join(__dirname, '../../../scripts/sql/item.sql'), 'utf8')}`);
  table = new Table(database, 'item', 200);
  return () => void database.sql(`DROP DATABASE ${database.name}`);
});

describe("the benchmark's check of files", () => {
  let check: FilesCheck;
  let text: string;

  beforeAll(async () => {
    const flags = ['--connect', table.database.url, '--username', 'root', '--table', 'item', '-m', '1'];
    await decant(['import', ...flags, '--target-dir', `file://${work}/item`]);
    text = readFileSync(`${work}/item/part-m-00000`, 'utf8');
    check = await expectFiles(table, work);
  });

  function checkParts(...parts: string[]) {
    const dir = tempDir();
    for (const [i, part] of parts.entries()) writeFileSync(`${dir}/part-${i}`, part);
    return check(dir, rfc4180);
  }

  test('accepts the rows in any order and any number of files', async () => {
    const cut = text.indexOf('\n') + 1;
    await expect(checkParts(text.slice(cut), text.slice(0, cut))).resolves.toBeUndefined();
  });

  test.each([
    ['a lost row', /^1,.*\n/, ''],
    ['a repeated row', /^1,.*\n/, '$&$&'],
    ['one row in the place of another', /^(1,.*\n)2,.*\n/, '$1$1'],
    ['two rows that swap keys', /^1(,.*\n)2(,.*\n)/, '2$11$2'],
    ['a changed letter', '商品', '??'],
    ['a lost line break', 'lines,\n', 'lines, '],
    ['a rounded number', /(\.\d{6})\d+/, '$1'],
    ['a shifted time', '2019-10-01 00', '2019-10-01 08'],
    ['an empty text for NULL', ',null,', ',"",'],
  ])('catches %s', async (_, pattern, replacement) => {
    await expect(checkParts(text.replace(pattern, replacement))).rejects.toThrow(WRONG);
  });
});

test.each([
  ['DELETE FROM copy WHERE id = 7', WRONG],
  ['UPDATE copy SET min_price = min_price + 0.01 WHERE id = 7', WRONG],
  ["UPDATE copy SET slogan = '' WHERE id = 10", WRONG],
  ['DROP INDEX name ON copy', /expected copy.*KEY `name`/],
])("the benchmark's check of a table catches %s", async (change, complaint) => {
  table.database.sql('DROP TABLE IF EXISTS copy; CREATE TABLE copy (KEY (name)) SELECT * FROM item');
  const check = await expectTable(table, 'SELECT * FROM item', 'copy');
  check();
  table.database.sql(change);
  expect(check).toThrow(complaint);
});

test('the wire receives the bytes that the server counts, and its check misses none of them', async () => {
  table.database.sql('CREATE TABLE sent SELECT * FROM item');
  const { commands, inspect, check } = await wire({ table: new Table(table.database, 'sent', 200), connections: 2 });
  async function receive() {
    const outputs = commands.map(({ argv: [program, ...args] }) => execFileSync(program, args));
    await inspect(outputs.join(''), 0);
    check();
  }
  await receive();
  table.database.sql('UPDATE sent SET name = LEFT(name, CHAR_LENGTH(name) - 1) WHERE id = 200');
  await expect(receive()).rejects.toThrow(/Found 200 \d+ 20100; expected 200/);
});
