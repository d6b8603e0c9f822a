import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { loginOf } from '../../../databases/drivers';
import type { ExportAllResult } from '../../../job/export-all-steps';
import { rollBack } from '../../../transfer/export/publish';
import { rollBackRelated } from '../../../transfer/export/publish-related';
import { DATABASE_KINDS, traitsOf } from '../../support/databases';
import { decant } from '../../support/decant';
import { failureOf, useExportScene } from './export-scene';

type Rows = Record<string, string>;

const REPLACE = { mode: 'replace' };
const KEEP = { ...REPLACE, keepPrevious: true };
const { signal } = new AbortController();
const OLD = { head: '1,a 2,b', line: '10,1 11,2' };
/** One key goes and one comes, and the row that stays takes a unique value from the one that goes. */
const NEW = { head: '2,a 3,b', line: '20,3 21,2 22,NULL' };

describe.each(DATABASE_KINDS)('%s', (kind) => {
  const e = useExportScene(kind);
  const { server, isBridged } = traitsOf(kind);
  const isMySql = server === 'mysql';

  /** Tables of a test's own. `$head` in its SQL is its table head, and rows are lines with spaces between. */
  async function family(sql: string, old: Rows) {
    const prefix = `t_${randomBytes(3).toString('hex')}_`;
    const query = (text: string) => e.db.query(text.replaceAll(/\$(?=[a-z])/g, prefix));
    const plain = (text: string) => text.replaceAll(prefix, '');
    await query(sql);
    for (const [name, rows] of Object.entries(old)) {
      const values = rows.split(' ').map((row) => `(${row.replace(/\b[a-z]+/g, "'$&'")})`);
      await query(`INSERT INTO $${name} VALUES ${values}`);
    }
    const write = (input: Rows) =>
      e.write(
        Object.fromEntries(
          Object.entries(input).map(([name, rows]) => [
            `${prefix}${name}/part-0`,
            rows && `${rows.replaceAll(' ', '\n').replaceAll('NULL', 'null')}\n`,
          ]),
        ),
      );
    const run = (input: Rows, destination: object = REPLACE, rest?: object) =>
      e.worker.run('ExportAllWorkflow', e.job(write(input), destination, rest)) as unknown as Promise<ExportAllResult>;
    async function read(names = Object.keys(old)): Promise<Rows> {
      const found: Rows = {};
      for (const name of names) found[name] = (await e.rows(prefix + name)).join(' ').replaceAll('|', ',');
      return found;
    }
    async function refusal(input: Rows, destination?: object, rest?: object): Promise<string> {
      const before = await read();
      const failure = await failureOf(run(input, destination, rest));
      expect([await read(), await e.leftovers()]).toEqual([before, []]);
      return plain(failure);
    }
    const back = (...names: string[]) =>
      failureOf(
        rollBackRelated(
          loginOf(e.db.config),
          { tables: names.map((name) => prefix + name) },
          signal,
          expect.unreachable,
        ),
      ).then(plain);
    return { prefix, query, plain, write, run, read, refusal, back };
  }

  const headAndLine = (rule = '') => `CREATE TABLE $head (${e.autoId}, code VARCHAR(9) UNIQUE);
    CREATE TABLE $line (id INT PRIMARY KEY, head INT, CONSTRAINT $of FOREIGN KEY (head) REFERENCES $head (id) ${rule})`;
  const keys = () =>
    e.db.query(
      `SELECT * FROM information_schema.referential_constraints WHERE constraint_schema = '${e.db.schema}' ORDER BY 3`,
    );

  if (isBridged) {
    test('is refused', async () => {
      const f = await family('CREATE TABLE $head (id INT)', {});
      expect(await f.refusal({ head: '1' })).toMatch(/^Refused: .* through a JDBC driver/);
    });
    return;
  }

  test('replaces a parent and its child, and names an orphan', async () => {
    const rule = 'ON DELETE CASCADE ON UPDATE CASCADE';
    const f = await family(`${headAndLine(rule)}; CREATE VIEW $seen AS SELECT code FROM $head`, OLD);
    const before = await keys();
    expect(await f.refusal({ ...NEW, line: '20,3 21,1' })).toMatch(/^BadValue: \S+line\/part-0, line 2, column head: /);

    const exchanged = { ...NEW, head: '1,b 2,a 3,c' };
    expect(await f.run(exchanged, REPLACE, { validate: true })).toMatchObject({
      rows: 6,
      tables: [
        { table: `${f.prefix}head`, rows: 3, inserted: 3, deleted: 2, validated: { rows: 3 } },
        { table: `${f.prefix}line`, rows: 3, inserted: 3, deleted: 2 },
      ],
    });
    expect([await f.read(), await keys(), await e.leftovers()]).toEqual([exchanged, before, []]);
    await expect(f.query('INSERT INTO $line VALUES (9, 9)')).rejects.toThrow(/foreign key/);
    await f.query("INSERT INTO $head (code) VALUES ('next')");
    expect(await f.read(['seen'])).toEqual({ seen: 'a b c next' });
  });

  test.each(['', 'ON DELETE SET NULL'])(
    'a child outside the set keeps its rows and their parents: %s',
    async (rule) => {
      const note = `CREATE TABLE $note (line INT, FOREIGN KEY (line) REFERENCES $line (id) ${rule})`;
      const f = await family(`${headAndLine(rule)}; ${note}`, { ...OLD, note: '11' });
      expect(await f.refusal(NEW)).toMatch(/^BadValue: Rows of note with line=11 would have no parent in line/);
      // The parent of line 10 goes, and no cascade may hide that.
      expect(await f.refusal({ ...NEW, line: '11,3 10,1' })).toMatch(/line\/part-0, line 2, column head: /);
      await f.run({ ...NEW, line: '11,3 12,2' });
      expect(await f.read()).toEqual({ head: NEW.head, line: '11,3 12,2', note: '11' });
    },
  );

  test('replaces a cycle that has a tree in it', async () => {
    const rule = 'ON DELETE CASCADE';
    const f = await family(
      `CREATE TABLE $shop (id INT PRIMARY KEY, boss INT);
       CREATE TABLE $staff (id INT PRIMARY KEY, shop INT NOT NULL, over_me INT,
         FOREIGN KEY (shop) REFERENCES $shop (id) ${rule}, FOREIGN KEY (over_me) REFERENCES $staff (id) ${rule});
       ALTER TABLE $shop ADD FOREIGN KEY (boss) REFERENCES $staff (id) ${rule};
       CREATE TABLE $alarm (staff INT, FOREIGN KEY (staff) REFERENCES $staff (id) ${rule})`,
      { shop: '1,NULL', staff: '1,1,NULL', alarm: '1' },
    );
    await f.query('UPDATE $shop SET boss = 1');
    const next = { shop: '2,6', staff: '5,2,6 6,2,NULL', alarm: '5' };
    expect(await f.refusal({ ...next, shop: '2,6 3,1' })).toMatch(/shop\/part-0, line 2, column boss: /);
    expect(await f.refusal({ ...next, staff: '5,2,6 6,2,1' })).toMatch(/staff\/part-0, line 2, column over_me: /);
    expect(await f.refusal(next, {})).toMatch(/^Refused: The foreign keys of shop, staff form a cycle/);
    await f.run(next);
    expect(await f.read()).toEqual(next);
  });

  test('inserts and upserts, parents first, or changes no table', async () => {
    const f = await family(headAndLine().replaceAll('$line', '$child'), { head: OLD.head, child: OLD.line });
    expect(await f.refusal({ head: '3,c', child: '12,3 10,3' }, {})).toMatch(/child\/part-0, line 2, column id: /);
    await f.run({ head: '3,c', child: '12,3' }, {});
    const { tables } = await f.run({ head: '4,d 1,x 1,y', child: '10,4 13,1' }, { mode: 'upsert' });
    expect(tables).toMatchObject([
      { inserted: 1, updated: 1, overridden: 0 },
      { inserted: 1, updated: 1, overridden: 1 },
    ]);
    expect(await f.read()).toEqual({ head: '1,y 2,b 3,c 4,d', child: '10,4 11,2 12,3 13,1' });
  });

  test('refuses an empty input, a missing table, a view, an account with no ledger and a trigger that adds rows', async () => {
    const f = await family(`${headAndLine()}; CREATE VIEW $seen AS SELECT code FROM $head`, OLD);
    expect(await f.refusal({ ...NEW, line: '' })).toMatch(/no rows.* from line.*`destination.allowEmpty`/);
    expect(await f.refusal({ ...NEW, other: '1' })).toMatch(/^NotFound: other: /);
    expect(await f.refusal({ ...NEW, seen: 'a' })).toMatch(/^Refused: seen: .* is a view/);
    expect(await f.refusal(NEW, { database: 'direct' })).toMatch(/^AccessDenied: head: .* needs staging tables/);
    await e.trigger(`${f.prefix}head`, 'AFTER INSERT', `INSERT INTO ${f.prefix}line VALUES (NEW.id, NEW.id)`);
    expect(await f.refusal(NEW)).toMatch(/^Refused: A trigger adds rows to line/);
  });

  if (!isMySql) {
    test('takes partitions, and leaves a deferred check of two tables until both are in', async () => {
      const f = await family(
        `CREATE TABLE $head (id INT PRIMARY KEY, code TEXT) PARTITION BY RANGE (id);
         CREATE TABLE $low PARTITION OF $head FOR VALUES FROM (0) TO (3); CREATE TABLE $high PARTITION OF $head DEFAULT;
         CREATE TABLE $line (id INT, head INT REFERENCES $head ON DELETE CASCADE) PARTITION BY RANGE (id);
         CREATE TABLE $rest PARTITION OF $line DEFAULT`,
        OLD,
      );
      await f.query(`CREATE FUNCTION $used() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
          IF NOT EXISTS (SELECT FROM $line WHERE head = NEW.id) THEN RAISE ''A head has no line''; END IF; RETURN NEW; END';
        CREATE CONSTRAINT TRIGGER used AFTER INSERT ON $head INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION $used()`);
      expect(await f.refusal({ ...NEW, line: '20,3' })).toMatch(/^BadValue: A head has no line/);
      expect(await f.refusal({ ...NEW, low: '2,a' })).toMatch(/^Refused: low: It shares a partition with head/);
      await f.run(NEW);
      expect(await f.read()).toEqual(NEW);
    });

    test('puts a parent first when either end of the key is a partition', async () => {
      const f = await family(
        `CREATE TABLE $head (id INT PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE $z PARTITION OF $head DEFAULT;
         CREATE TABLE $line (id INT PRIMARY KEY REFERENCES $head) PARTITION BY RANGE (id); CREATE TABLE $y PARTITION OF $line DEFAULT;
         CREATE TABLE $note (id INT) PARTITION BY RANGE (id); CREATE TABLE $x PARTITION OF $note DEFAULT;
         ALTER TABLE $x ADD FOREIGN KEY (id) REFERENCES $line`,
        {},
      );
      await f.run({ note: '1', y: '1', z: '1' }, {});
      expect(await f.read(['note'])).toEqual({ note: '1' });
    });
  }

  test('bad rows count for all tables together, and one that was a parent leaves no orphan', async () => {
    const f = await family(headAndLine(), OLD);
    const input = { head: '2,a 3,b x,c', line: '20,3 21,x' };
    const allowing = (max: number) => ({ badRows: { max, dir: `file://${e.root}/bad` } });
    const { scan } = await e.worker.run('ScanExportAllWorkflow', e.job(f.write(input), REPLACE, allowing(1)));
    const findings = ['head', 'line'].map((name) => ({ table: f.prefix + name, count: 1 }));
    expect(scan).toMatchObject({ rows: 5, badRows: 2, wouldStop: true, findings });
    expect(await f.refusal(input, REPLACE, allowing(1))).toMatch(/More rows are bad than `badRows.max: 1`/);
    const orphaning = { head: '2,a 3,toolongtofit', line: '20,3' };
    expect(await f.refusal(orphaning, REPLACE, allowing(2))).toMatch(/line\/part-0, line 1, column head: /);

    const { rows, badRows, tables } = await f.run(input, REPLACE, allowing(2));
    expect([rows, badRows, await f.read()]).toEqual([3, 2, { head: NEW.head, line: '20,3' }]);
    const setAside = tables.map(({ badRowsFile }) => JSON.parse(readFileSync(new URL(badRowsFile), 'utf8')).text);
    expect([setAside.map((text) => text.trim()), readdirSync(`${e.root}/bad`).length]).toEqual([['x,c', '21,x'], 2]);
  });

  test('the command previews, keeps the old rows, and rolls back together or not at all', async () => {
    const f = await family(headAndLine('ON DELETE CASCADE'), OLD);
    const [head, line] = [`${f.prefix}head`, `${f.prefix}line`];
    const dir = f.write({ ...NEW, junk: 'x' });
    const command = async (tool: string, ...flags: string[]) => {
      const { code, stdout, stderr } = await decant([tool, ...e.db.flags, ...flags]);
      return `${code} ${f.plain(stdout + stderr)}`;
    };
    const all = ['--warehouse-dir', `file://${dir}`, '--exclude-tables', '*junk', '--replace', '--keep-previous'];

    const alone = e.job(`${dir}/${head}`, { table: head, ...REPLACE });
    expect(await failureOf(e.worker.run('ExportWorkflow', alone))).toContain('use decant export-all-tables');
    expect(await command('export-all-tables', ...all, '--dry-run')).toMatch(/^0 Tables: 2.*\n +head .*\n +line /);
    expect(await command('export-all-tables', ...all, '--json')).toMatch(/^0 \{.*"rows":5,.*"_decant_previous_head"/);
    expect([await f.read(), await e.leftovers()]).toEqual([NEW, []]);

    // A run that fails leaves the kept rows alone. On PostgreSQL they belong to the command's account.
    if (isMySql) expect(await f.refusal({ ...NEW, line: '1,9' }, KEEP)).toMatch(/^BadValue/);
    await expect(rollBack(loginOf(e.db.config), { table: line }, signal, expect.unreachable)).rejects.toThrow(
      '--tables',
    );
    expect(await f.back('head')).toMatch(/Rows of line with head=3 would have no parent/);
    expect(await f.read()).toEqual(NEW);
    await f.query('CREATE TABLE $note (line INT, FOREIGN KEY (line) REFERENCES $line (id) ON DELETE CASCADE)');
    expect(await command('rollback', '--tables', `${line},${head}`)).toMatch(/^0 .*Rolled back line, head/);
    expect([await f.read(), await e.leftovers()]).toEqual([OLD, []]);
    await f.back('head', 'line');
    expect(await f.read()).toEqual(NEW);
    await e.trigger(line, 'AFTER INSERT', `UPDATE ${head} SET code = 'z' WHERE id = 1`);
    expect(await f.back('head', 'line')).toMatch(/a trigger changes the rows of head/);
    expect(await f.read()).toEqual(NEW);
  });

  test('a rollback never mixes kept rows of different times', async () => {
    const f = await family('CREATE TABLE $a (n INT); CREATE TABLE $b (n INT)', {});
    const refused = /Cannot roll back: one of a and b has been exported or rolled back without the other/;
    await f.run({ a: '1', b: '1' }, KEEP);
    expect([await f.back('b'), await f.back('a', 'b'), await f.back('b')]).toEqual([
      'succeeded',
      expect.stringMatching(refused),
      'succeeded',
    ]);
    await e.run('2\n', { table: `${f.prefix}b`, ...KEEP });
    expect(await f.back('a', 'b')).toMatch(refused);
    expect(await f.read(['a', 'b'])).toEqual({ a: '1', b: '2' });
  });
});
