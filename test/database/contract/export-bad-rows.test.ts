import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { badRowsOf } from '../../support/bad-rows';
import { DATABASE_KINDS, traitsOf } from '../../support/databases';
import { failureOf, lines, useExportScene } from './export-scene';

const TYPED = 'id INT PRIMARY KEY, s VARCHAR(5) NOT NULL, d DECIMAL(4,1), n SMALLINT';
const MIXED = {
  a: '1,one,1.25,1\nx,two,2,y\n3,"a,b",3,3\n4,null,4,4\n5,five\n6,too long,6.25,6\n7,seven,7,7\n',
  'b.gz': gzipSync('8,eight,8.25,99999\n9,"ni""e",9,9,9\n10,ten,10.25,10\n'),
};

describe.each(DATABASE_KINDS)('%s', (kind) => {
  const e = useExportScene(kind);
  let dirs = 0;

  function aside(max: number) {
    const dir = join(e.root, `bad-${dirs++}`);
    const files = () => (existsSync(dir) ? readdirSync(dir).map((name) => join(dir, name)) : []);
    const read = () => files().flatMap((file) => badRowsOf({ badRowsFile: `file://${file}` }));
    return { badRows: { max, dir: `file://${dir}` }, files, read };
  }

  test('sets each kind of bad row aside whole, and one more than allowed changes nothing', async () => {
    const table = await e.table(TYPED, "(20, 'old', 0, 0)");
    const destination = { table, mode: 'replace', round: true };
    const few = aside(5);
    expect(await e.refusal(MIXED, destination, { badRows: few.badRows })).toMatch(
      /^BadValue: More rows are bad than `badRows.max: 5`/,
    );
    expect(few.files()).toEqual([]);

    const { badRows, files, read } = aside(6);
    const result = await e.run(MIXED, destination, { badRows, validate: true });
    expect(result).toMatchObject({ rows: 4, badRows: 6, inserted: 4, deleted: 1, validated: { rows: 4 } });
    expect([result.altered, result.badRowsFile]).toEqual([{ rounded: 2 }, `file://${files()}`]);
    expect(await e.rows(table)).toEqual(['10|ten|10.3|10', '1|one|1.3|1', '3|a,b|3.0|3', '7|seven|7.0|7']);
    const found = read();
    expect(
      found.map(({ file, line, column, value, text }) => [
        file?.split('/').at(-1),
        line,
        column?.toLowerCase(),
        value,
        text,
      ]),
    ).toEqual([
      ['a', 2, 'id', 'x', 'x,two,2,y'],
      ['a', 4, 's', 'null', '4,null,4,4'],
      ['a', 5, undefined, undefined, '5,five'],
      ['a', 6, 's', 'too long', '6,too long,6.25,6'],
      ['b.gz', 1, 'n', '99999', '8,eight,8.25,99999'],
      ['b.gz', 2, undefined, undefined, '9,"ni""e",9,9,9'],
    ]);
    expect(found[0].also).toMatchObject([{ value: 'y' }]);
    expect(await e.leftovers()).toEqual([]);

    const { scan } = await e.worker.run('ScanExportWorkflow', e.job(e.write(MIXED), destination));
    expect(scan).toMatchObject({ rows: 10, badRows: 6, errors: [], wouldStop: true });
    const columns = scan.findings.map(({ column, count }) => `${column?.toLowerCase()} ${count}`);
    expect(columns.sort()).toEqual(['id 1', 'n 1', 'n 1', 's 1', 's 1', 'undefined 1', 'undefined 1']);
  });

  test('finds each row that only the server refuses, and takes back its counts', async () => {
    const types: Record<string, string> = { mysql: 'TINYTEXT', postgres: 'INET', h2: "ENUM('::1')" };
    const type = types[traitsOf(kind).server] ?? 'CHAR(3)';
    const table = await e.table(`id INT, d DECIMAL(4,1), v ${type}`);
    const { badRows, read } = aside(3);
    const input = lines(100, (n) => `${n},1.25,${[1, 50, 51].includes(n) ? 'é'.repeat(200) : '::1'}`);
    const result = await e.run(input, { table, round: true }, { badRows, validate: true });
    expect(result).toMatchObject({ rows: 97, badRows: 3, altered: { rounded: 97 }, validated: { rows: 97 } });
    expect(read().map(({ line }) => line)).toEqual([1, 50, 51]);
    expect(await e.rows(table, 'SUM(id)')).toEqual([String(5050 - 102)]);
  });

  test('a set-aside line overrides no other, in parts too', async () => {
    const table = await e.table('id INT PRIMARY KEY, s VARCHAR(5)', "(1, 'old')");
    const { badRows, read } = aside(9);
    const destination = { table, mode: 'upsert', key: ['id'], commitEvery: 2 };
    const result = await e.run(`${lines(4, (n) => `${n},new`)}1,too long\n`, destination, { badRows });
    expect(result).toMatchObject({ rows: 4, badRows: 1, inserted: 3, updated: 1, overridden: 0 });
    expect(await e.rows(table)).toEqual(['1|new', '2|new', '3|new', '4|new']);
    expect(read()).toMatchObject([{ line: 5 }]);
  });

  test('sets aside the rows that a unique or foreign key would refuse', async () => {
    const parent = await e.table('id INT PRIMARY KEY', '(1)');
    const table = await e.table(
      `id INT PRIMARY KEY, p INT, d DECIMAL(4,1), FOREIGN KEY (p) REFERENCES ${parent} (id), CHECK (d < 9)`,
      '(1, 1, 0)',
    );
    const input = { a: '1,1,1.11\n2,9,2\nx,1,1\n3,null,3.33\n', b: '2,1,2\n3,1,4.44\n' };
    const destination = { table, round: true };
    const few = aside(3);
    expect(await e.refusal(input, destination, { badRows: few.badRows })).toMatch(/More rows.*b, line 2.*earlier line/);
    const { badRows, read } = aside(4);
    expect(await e.refusal('x,1,1\n5,1,9\n', destination, { badRows })).toMatch(
      /line 2.*only as the rows are published/s,
    );

    const result = await e.run(input, destination, { badRows, validate: true });
    expect(result).toMatchObject({
      rows: 2,
      inserted: 2,
      badRows: 4,
      altered: { rounded: 1 },
      alteredColumns: { rounded: [expect.stringMatching(/^d$/i)] },
      validated: { rows: 2 },
    });
    expect(await e.rows(table)).toEqual(['1|1|0.0', '2|1|2.0', '3|NULL|3.3']);
    expect(read().map(({ text, reason }) => `${text} ${reason.slice(0, 15)}`)).toEqual([
      'x,1,1 the value "x" i',
      '2,9,2 The row has no ',
      '1,1,1.11 The table has a',
      '3,1,4.44 An earlier line',
    ]);
    expect([...few.files(), ...(await e.leftovers())]).toEqual([]);
  });

  test('a second try neither loads the rows again nor takes them for repeats', async () => {
    const table = await e.table('id INT PRIMARY KEY, n INT');
    const { badRows, files } = aside(9);
    const { client, taskQueue } = e.worker;
    const tryWith = (input: string) =>
      client.workflow.execute('ExportWorkflow', {
        taskQueue,
        workflowId: `test-${randomUUID()}`,
        memo: { decant: { receiptKey: table } },
        args: [e.job(e.write(input), { table }, { badRows })],
      });
    const { badRowsFile } = await tryWith('1,1\n2,x\n1,3\n');
    expect(await tryWith('1,1\n2,x\n1,3\n')).toMatchObject({ earlier: true, rows: 1, badRows: 2, badRowsFile });
    await expect(tryWith('1,1\n2,x\n1,3\n4,x\n')).rejects.toMatchObject({ cause: { type: 'OutcomeUnknown' } });
    expect([await e.rows(table), `file://${files()}`, await e.leftovers()]).toEqual([['1|1'], badRowsFile, []]);
  });

  test('what cannot be set aside fails the run, and writes no file', async () => {
    const table = await e.table('id INT PRIMARY KEY, s VARCHAR(5)', "(1, 'old')");
    const { badRows, files } = aside(9);
    const refusal = (input: string, more = {}) => e.refusal(input, { table, ...more }, { badRows });
    expect(await refusal('x,a\n', { mode: 'replace', allowEmpty: true })).toMatch(/Every row of the input is bad/);
    expect(await refusal('x,a\n2,"b\n3,c\n')).toMatch(/line 2.*never closed.*cannot be set aside/);
    expect(await refusal('2,a\n', { database: 'direct' })).toMatch(/^AccessDenied: `badRows.max`/);
    expect(await failureOf(e.run('', { table, stagingTable: 's' }, { badRows }))).toMatch(/^InvalidJob.*stagingTable/);
    expect(files()).toEqual([]);
  });
});
