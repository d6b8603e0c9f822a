import { describe, expect, test } from 'vitest';
import { parseJdbcUrl } from '../../../databases/drivers';
import { rollBack } from '../../../transfer/export/publish';
import { WITHOUT_WORKFLOW, withStepContext } from '../../../transfer/step-context';
import { startPgBouncer, startPrivatePostgres } from '../../faults/support/private-postgres';
import { until } from '../../support/decant';
import { useExportSteps } from './export-steps';

const { db, run, rows, refusal, roleFor } = useExportSteps();
const REPLACE = { mode: 'replace' };
const UPSERT = { mode: 'upsert', key: ['id'] };

async function trigger(table: string, when: string, body: string) {
  const name = `${table}_${when.replace(/\W/g, '_')}`;
  await db.query(`CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ${body}; END$$;
    CREATE TRIGGER ${name} ${when} ON ${table} FOR EACH ROW EXECUTE FUNCTION ${name}()`);
}

const waitsForLock = () =>
  until('a wait for a lock', async () => {
    const waiting = await db.query(
      `SELECT FROM pg_stat_activity WHERE datname = '${db.name}' AND wait_event_type = 'Lock'`,
    );
    return waiting.length > 0;
  });

describe('a replace', () => {
  test('keeps the table, and a reader with an older snapshot keeps the old rows', async () => {
    await db.query(`CREATE TABLE kept (id serial PRIMARY KEY, s text); INSERT INTO kept (s) VALUES ('old');
      CREATE VIEW kept_view AS TABLE kept; CREATE TABLE kept_log (id int)`);
    await trigger('kept', 'AFTER INSERT', 'INSERT INTO kept_log VALUES (NEW.id); RETURN NULL');
    const reader = await db.connect();
    await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    expect(await run('1,new\n7,new\n', { table: 'kept', ...REPLACE })).toMatchObject({ deleted: 1, inserted: 2 });
    expect(await reader.query('SELECT s FROM kept')).toEqual([{ s: 'old' }]);
    await reader.query('COMMIT');
    await db.query("INSERT INTO kept (s) VALUES ('next')");
    expect(await rows('kept_view')).toEqual(['1|new', '7|new', '8|next']);
    expect(await rows('kept_log')).toEqual(['1', '7', '8']);
  });

  test('beside another leaves one set of rows', async () => {
    await db.query('CREATE TABLE twice (n int); INSERT INTO twice VALUES (0)');
    const [role, holder] = [await roleFor('twice'), await db.connect()];
    await holder.query('BEGIN; SELECT FROM twice FOR UPDATE');
    const both = Promise.all(['1\n', '2\n'].map((input) => run(input, { table: 'twice', ...REPLACE }, role)));
    await waitsForLock();
    await holder.query('COMMIT');
    await both;
    expect(await rows('twice')).toHaveLength(1);
  });

  test.each(['', 'UNLOGGED'])('says whom it waits for, and holds up no reader: %s', async (kind) => {
    await db.query(`DROP TABLE IF EXISTS busy; CREATE ${kind} TABLE busy (n int)`);
    const holder = await db.connect();
    const [{ pid }] = await holder.query('BEGIN; INSERT INTO busy VALUES (0); SELECT pg_backend_pid() AS pid');
    const notices: string[] = [];
    const notify = async (notice: string) => void notices.push(notice);
    const running = withStepContext({ ...WITHOUT_WORKFLOW, notify }, () => run('1\n', { table: 'busy', ...REPLACE }));
    await waitsForLock();
    expect(await db.query('BEGIN; LOCK busy IN ACCESS SHARE MODE NOWAIT; COMMIT; TABLE busy')).toEqual([]);
    expect(await until('a notice', () => notices[0])).toContain(`process ${pid} (postgres`);
    await holder.query('COMMIT');
    await running;
    expect(await rows('busy')).toEqual(['1']);
  });

  test.each(['NO ACTION', 'RESTRICT', 'CASCADE', 'SET NULL'])('leaves children alone under %s', async (action) => {
    const table = `parent_${action.replace(' ', '_').toLowerCase()}`;
    await db.query(`CREATE TABLE ${table} (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code text UNIQUE,
        n int CHECK (n > 0), note text DEFAULT 'fresh');
      INSERT INTO ${table} (code, n, note) VALUES ('a', 1, 'old'), ('b', 1, 'old'), ('c', 1, 'old');
      CREATE TABLE of_${table} (id int REFERENCES ${table} ON DELETE ${action},
        code text REFERENCES ${table} (code) ON DELETE ${action} ON UPDATE ${action});
      INSERT INTO of_${table} VALUES (1, NULL), (NULL, 'b')`);
    const destination = { table, ...REPLACE, columns: ['id', 'code', 'n'] };
    expect(await refusal('2,b,1\n', destination)).toMatch(/with id=1 would have no parent/);
    expect(await refusal('1,a,1\n2,x,1\n', destination)).toMatch(/with code=b would have no parent/);
    expect(await refusal('1,a,1\n2,b,-1\n', destination)).toMatch(/line 2, column n: .*check constraint/);
    expect(await refusal('1,a,1\n2,b,1\n1,a,2\n', destination)).toMatch(/line 3, column (id|code): duplicate/);
    expect(await run('9,c,2\n1,a,2\n2,b,2\n', destination)).toMatchObject({ deleted: 3, inserted: 3 });
    expect(await rows(table)).toEqual(['1|a|2|fresh', '2|b|2|fresh', '9|c|2|fresh']);
    // This account cannot see whether there are children.
    expect(await refusal('2,b,1\n9,c,1\n', destination, await roleFor(table))).toMatch(
      /^BadValue: .*(id\)?=\(?1|code=a)/,
    );
    expect(await rows(`of_${table}`)).toEqual(['1|null', 'null|b']);
  });

  test.each([
    ['char(5)', 'text', 'a', 'a    '],
    ['apart.citext', 'apart.citext', 'a', 'A'],
    ['letter', 'letter', 'a', 'a'],
    ['int8[]', 'int8[]', '{1}', '{1}'],
  ])('finds the children of a %s key as the server does', async (parentType, childType, key, reference) => {
    await db.query(`DROP SCHEMA IF EXISTS apart CASCADE; DROP TABLE IF EXISTS typed, of_typed; DROP TYPE IF EXISTS letter;
      CREATE SCHEMA apart; CREATE EXTENSION citext SCHEMA apart; CREATE TYPE letter AS ENUM ('a');
      CREATE TABLE typed (k ${parentType} PRIMARY KEY); INSERT INTO typed VALUES ('${key}');
      CREATE TABLE of_typed (k ${childType} REFERENCES typed ON DELETE CASCADE); INSERT INTO of_typed VALUES ('${reference}')`);
    expect(await refusal('', { table: 'typed', ...REPLACE, allowEmpty: true })).toContain('would have no parent');
    await run(`${key}\n`, { table: 'typed', ...REPLACE });
    expect(await rows('of_typed')).toEqual([reference]);
  });

  test('of a tree whose ids are left out does not let the server clear the new references', async () => {
    await db.query(`CREATE TABLE renumbered (id serial PRIMARY KEY, up int REFERENCES renumbered ON DELETE SET NULL);
      INSERT INTO renumbered DEFAULT VALUES`);
    const destination = { table: 'renumbered', ...REPLACE, columns: ['up'] };
    expect(await refusal('null\n1\n', destination)).toMatch(/line 2, column up: .*no parent/);
  });

  test("gives an equal key the input's spelling, unless that would change its children", async () => {
    await db.query(`CREATE TABLE spelt (k numeric PRIMARY KEY, code numeric UNIQUE); INSERT INTO spelt VALUES (1.0, 2.0);
      CREATE TABLE of_spelt (k numeric REFERENCES spelt ON DELETE CASCADE, code numeric REFERENCES spelt (code) ON UPDATE SET NULL);
      INSERT INTO of_spelt TABLE spelt`);
    expect(await refusal('1.0,2.00\n', { table: 'spelt', ...REPLACE })).toContain('with code=2.0 would have no parent');
    await run('1.00,2.0\n', { table: 'spelt', ...REPLACE });
    expect([await rows('spelt'), await rows('of_spelt')]).toEqual([['1.00|2.0'], ['1.0|2.0']]);
  });

  test('of a tree takes rows in any order, and cascades to none', async () => {
    await db.query(`CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE, day int);
      INSERT INTO tree VALUES (1, NULL, 1), (2, 1, 1), (3, 2, 2)`);
    const slice = { table: 'tree', mode: 'replace-where', where: 'tree.day = 1' };
    expect(await refusal('1,null,1\n', slice)).toMatch(/with up=2 would have no parent/);
    expect(await refusal('4,null,1\n2,1,1\n', slice)).toMatch(/line 2, column up: .*no parent/);
    expect(await refusal('2,null,1\n4,null,2\n', { ...slice, where: 'day = 1' })).toMatch(
      /line 2: .*destination.where/,
    );
    await run('2,4,1\n4,null,1\n', slice);
    expect(await rows('tree')).toEqual(['2|4|1', '3|2|2', '4|null|1']);
    await run('5,6,1\n6,null,1\n', { table: 'tree' });
    expect(await refusal('7,8,1\n9,null,x\n8,null,1\n', { table: 'tree' })).toMatch(/line 2, column day/);
    expect(await refusal('7,8,1\n2,null,1\n8,null,1\n', { table: 'tree' })).toMatch(/line 2, column id: duplicate/);
  });
});

describe('a short result is refused', () => {
  test('under row security, on a table or under a view', async () => {
    await db.query(`CREATE TABLE hidden (id int PRIMARY KEY, n int); INSERT INTO hidden VALUES (1, 1), (2, -1);
      ALTER TABLE hidden ENABLE ROW LEVEL SECURITY; CREATE POLICY positive ON hidden USING (n > 0);
      CREATE VIEW hidden_view AS TABLE hidden`);
    const role = await roleFor('hidden');
    await db.query(`ALTER VIEW hidden_view OWNER TO ${role.role}`);
    for (const destination of [REPLACE, UPSERT, { ...REPLACE, table: 'hidden_view' }]) {
      expect(await refusal('3,3\n', { table: 'hidden', ...destination }, role)).toContain('Row security on hidden');
    }
    expect(await refusal('3,3\n4,-4\n', { table: 'hidden' }, role)).toMatch(/line 2: .*row-level security/);
    await run('3,3\n', { table: 'hidden' }, role);
    expect(await rows('hidden')).toEqual(['1|1', '2|-1', '3|3']);
  });

  test('where a trigger or a rule drops a row', async () => {
    await db.query(`CREATE TABLE picky (id int PRIMARY KEY, n int); INSERT INTO picky VALUES (1, 1), (2, 2);
      CREATE TABLE ruled (LIKE picky); CREATE RULE no_zero AS ON INSERT TO ruled WHERE NEW.n = 0 DO INSTEAD NOTHING;
      CREATE TRIGGER same BEFORE UPDATE ON picky FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`);
    expect(await run('1,1\n3,3\n', { table: 'picky', ...UPSERT })).toMatchObject({ updated: 1, inserted: 1 });
    await trigger('picky', 'BEFORE INSERT OR UPDATE', 'RETURN CASE WHEN NEW.n <> 0 THEN NEW END');
    await trigger('picky', 'BEFORE DELETE', 'RETURN NULL');
    const dropped = /line 2: A trigger or rule of \w+ left the row out/;
    expect(await refusal('4,4\n5,0\n', { table: 'picky' })).toMatch(dropped);
    expect(await refusal('4,4\n5,0\n', { table: 'ruled' })).toMatch(dropped);
    expect(await refusal('4,4\n2,0\n', { table: 'picky', ...UPSERT })).toMatch(dropped);
    expect(await refusal('4,4\n', { table: 'picky', ...REPLACE })).toContain('keeps rows that the export deletes');
  });

  test('where the staging table has lost its rows, as an UNLOGGED one does in a crash', async () => {
    await db.query('CREATE TABLE lossy (n int); INSERT INTO lossy VALUES (0)');
    async function beforePublish() {
      const [{ relname }] = await db.query("SELECT relname FROM pg_class WHERE relname ~ '^_decant_[0-9a-f]{10}_'");
      await db.query(`TRUNCATE ${relname}`);
    }
    expect(await refusal('1\n', { table: 'lossy', ...REPLACE }, { beforePublish })).toContain('Nothing was published');
    // Behind PgBouncer, a crash may pass unnoticed between the count and the insert.
    await trigger(
      'lossy',
      'BEFORE DELETE',
      "EXECUTE (SELECT 'DELETE FROM ' || relname FROM pg_class WHERE relname ~ '^_decant_[0-9a-f]{10}_'); RETURN OLD",
    );
    expect(await refusal('1\n2\n', { table: 'lossy', ...REPLACE })).toContain('are gone');
  });
});

describe('sequences', () => {
  test('go on after explicit ids, and number the rows that have NULL', async () => {
    await db.query(`CREATE TABLE ids (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code text UNIQUE,
        down int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1), twice int GENERATED ALWAYS AS (id * 2) STORED);
      CREATE VIEW ids_view AS SELECT id AS number, code FROM ids`);
    await run('null,a,-5,0\n1,b,-6,0\n', { table: 'ids' });
    await run('20,c\n', { table: 'ids_view' });
    await run('d\n', { table: 'ids', columns: ['code'] });
    expect(await rows('ids')).toEqual(['1|b|-6|2', '20|c|-7|40', '21|d|-8|42', '2|a|-5|4']);
    const byCode = { table: 'ids', mode: 'upsert', key: ['CODE'], columns: ['id', 'code', 'down'] };
    expect(await run('1,b,-1\n', byCode)).toMatchObject({ updated: 1 });
    expect(await refusal('1,b,-1\n3,a,-1\n', byCode)).toMatch(/line 2, column id: .*GENERATED ALWAYS/);
    expect(await refusal('99,b\n', { table: 'ids', columns: ['id', 'code'] })).toMatch(/line 1, column code/);
    expect(await rows('ids_id_seq', 'last_value')).toEqual(['21']);
  });

  test('keep to their own series, as where two servers take odd and even ids', async () => {
    await db.query('CREATE TABLE odd (id int GENERATED BY DEFAULT AS IDENTITY (INCREMENT 2))');
    await run('10\nnull\n', { table: 'odd' });
    expect(await rows('odd')).toEqual(['10', '11']);
  });

  test('need a grant only for ids that the table has not reached', async () => {
    await db.query(
      'CREATE TABLE granted (id serial PRIMARY KEY); INSERT INTO granted SELECT FROM generate_series(1, 3)',
    );
    const role = await roleFor('granted');
    await run('3\n', { table: 'granted', ...REPLACE }, role);
    expect(await refusal('50\n', { table: 'granted' }, role)).toContain(
      'GRANT USAGE, UPDATE ON SEQUENCE granted_id_seq',
    );
    await db.query(`GRANT USAGE ON granted_id_seq TO ${role.role}`);
    await run('50\n', { table: 'granted' }, role);
    expect(await rows("nextval('granted_id_seq')")).toEqual(['51']);
  });
});

test('an upsert takes the row that another session inserts meanwhile', async () => {
  await db.query('CREATE TABLE raced (id int PRIMARY KEY, n int); CREATE TABLE raced_keyless (LIKE raced)');
  for (const table of ['raced', 'raced_keyless']) {
    const other = await db.connect();
    await other.query(`BEGIN; INSERT INTO ${table} VALUES (1, 0)`);
    const running = run('1,1\n2,2\n', { table, ...UPSERT });
    await waitsForLock();
    await other.query('COMMIT');
    expect(await running).toMatchObject({ updated: 1, inserted: 1 });
    expect(await rows(table)).toEqual(['1|1', '2|2']);
  }
});

test('an upsert loses no line to a unique key that changes meanwhile, or that compares otherwise', async () => {
  await db.query(`CREATE TABLE rekeyed (id int CONSTRAINT by_id UNIQUE, n int); INSERT INTO rekeyed VALUES (1, 0);
    CREATE SCHEMA IF NOT EXISTS apart; CREATE EXTENSION IF NOT EXISTS citext SCHEMA apart;
    CREATE TABLE cased (id apart.citext, n int); CREATE UNIQUE INDEX ON cased (id text_ops); INSERT INTO cased VALUES ('a', 0), ('A', 0)`);
  for (const change of ['DROP CONSTRAINT by_id; INSERT INTO rekeyed VALUES (1, 9)', 'ADD UNIQUE (id, n)']) {
    const beforePublish = () => db.query(`ALTER TABLE rekeyed ${change}`);
    await expect(run('1,1\n2,2\n', { table: 'rekeyed', ...UPSERT }, { beforePublish })).rejects.toThrow(
      'changed during',
    );
  }
  expect(await rows('rekeyed')).toEqual(['1|0', '1|9']);
  await run('a,1\nb,2\n', { table: 'cased', ...UPSERT });
  expect(await rows('cased')).toEqual(['A|1', 'a|1', 'b|2']);
});

test('an upsert does not insert again a row that its update takes out of a view', async () => {
  await db.query(`CREATE TABLE members (id int, live bool); INSERT INTO members VALUES (1, true);
    CREATE VIEW living AS SELECT * FROM members WHERE live`);
  expect(await refusal('1,false\n', { table: 'living', ...UPSERT })).toContain('would repeat or miss rows');
  expect(await run('1,false\n', { table: 'living', ...UPSERT, mode: 'update' })).toMatchObject({ unmatched: 0 });
  expect(await rows('members')).toEqual(['1|f']);
});

test("a key is compared as its extension's type does, off the search path too", async () => {
  await db.query(`CREATE SCHEMA IF NOT EXISTS apart; CREATE EXTENSION IF NOT EXISTS citext SCHEMA apart;
    CREATE TABLE s (id apart.citext PRIMARY KEY, n int);
    CREATE TABLE of_s (id apart.citext REFERENCES s ON DELETE CASCADE);
    INSERT INTO s VALUES ('Bob', 0), ('ann', 0); INSERT INTO of_s VALUES ('Bob')`);
  await run('Bob,1\nbob,2\nANN,3\n', { table: 's', mode: 'update', key: ['id'] });
  expect(await rows('s')).toEqual(['Bob|2', 'ann|3']);
  await run('BOB,4\n', { table: 's', ...REPLACE });
  expect([await rows('s'), await rows('of_s')]).toEqual([['BOB|4'], ['Bob']]);
});

test('an upsert into a table that the planner takes for empty does not scan it for each line', async () => {
  await db.query('CREATE TABLE vacant (id int, n int)');
  await db.query('VACUUM ANALYZE vacant');
  // Five billion comparisons would not end within the test.
  const input = Array.from({ length: 100_000 }, (_, id) => `${id},0\n`).join('');
  expect(await run(input, { table: 'vacant', ...UPSERT }, await roleFor('vacant'))).toMatchObject({
    inserted: 100_000,
  });
});

test('an insert in parts does not start over where it cannot see its earlier rows', async () => {
  await db.query(`CREATE SCHEMA blind; CREATE TABLE blind.box (n int); ALTER TABLE blind.box ENABLE ROW LEVEL SECURITY;
    CREATE POLICY adds ON blind.box FOR INSERT WITH CHECK (n > 0);
    CREATE TABLE blind.queue (n int CHECK (n > 0), ready bool); CREATE VIEW blind.ready AS SELECT n FROM blind.queue WHERE ready`);
  const { role } = await roleFor('blind.box, blind.ready');
  await db.query(`GRANT ALL ON SCHEMA blind TO ${role}`);
  for (const table of ['box', 'ready']) {
    const [destination, options] = [
      { schema: 'blind', table, commitEvery: 1 },
      { role, folder: table },
    ];
    await expect(run('1\n-2\n', destination, options)).rejects.toThrow('line 2');
    await expect(run('1\n2\n', destination, options)).rejects.toMatchObject({ code: 'OutcomeUnknown' });
  }
  expect([await rows('blind.box'), await rows('blind.queue', 'n')]).toEqual([['1'], ['1']]);
});

test('an update goes in the order of its lines where that frees a unique value', async () => {
  await db.query(`CREATE TABLE ranks (id int PRIMARY KEY, rank int UNIQUE, late int UNIQUE DEFERRABLE INITIALLY DEFERRED);
    INSERT INTO ranks SELECT n, n, n FROM generate_series(1, 3) n`);
  await run('3,4,1\n2,3,2\n1,2,3\n', { table: 'ranks', mode: 'update', key: ['id'] });
  expect(await rows('ranks')).toEqual(['1|2|3', '2|3|2', '3|4|1']);
  expect(await refusal('8,8,8\n9,9,1\n', { table: 'ranks' })).toMatch(/line 2, column late: duplicate/);
});

test('a partitioned table routes its rows, and parts are checked against its bounds first', async () => {
  await db.query(`CREATE TABLE parted (id serial, day int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1); CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
    INSERT INTO parted VALUES (1, 1), (2, 2);
    CREATE TABLE of_parted (id int, day int, FOREIGN KEY (id, day) REFERENCES parted ON DELETE CASCADE);
    INSERT INTO of_parted VALUES (1, 1)`);
  await run('1,1\n3,2\n', { table: 'parted', ...REPLACE });
  expect(await refusal('4,1\n', { table: 'parted_1', ...REPLACE })).toContain('would have no parent');
  expect(await refusal('4,1\n5,3\n', { table: 'parted' })).toMatch(/line 2: no partition/);
  expect(await refusal('1\n3\n', { table: 'parted', columns: ['day'], commitEvery: 1 })).toMatch(/line 2.*partition/);
  await run('2\n2\n', { table: 'parted', columns: ['day'], commitEvery: 1 });
  expect([await rows('parted_2'), await rows('of_parted')]).toEqual([['3|2', '4|2', '5|2'], ['1|1']]);
});

test('the rows of inheriting tables are replaced only if a trigger puts new ones there', async () => {
  await db.query(
    'CREATE TABLE base (id int, n int); CREATE TABLE heir () INHERITS (base); INSERT INTO heir VALUES (1, 0)',
  );
  expect(await run('1,1\n2,2\n', { table: 'base', ...UPSERT })).toMatchObject({ updated: 1, inserted: 1 });
  const message = await refusal('3,3\n', { table: 'base', ...REPLACE });
  await run('3,3\n', { table: 'base', mode: 'replace-where', where: /tableoid = .*regclass/.exec(message)?.[0] });
  await db.query('CREATE VIEW over_base AS TABLE base');
  expect(await refusal('3,3\n', { table: 'over_base', ...REPLACE })).toMatch(/heir inherits from base, which is under/);
  expect(await rows('base')).toEqual(['1|1', '3|3']);
  await trigger('base', 'BEFORE INSERT', 'INSERT INTO heir SELECT NEW.* WHERE NEW.n > 0; RETURN NULL');
  expect(await run('4,4\n', { table: 'base', ...REPLACE })).toMatchObject({ deleted: 2, inserted: 1 });
  expect(await refusal('5,5\n6,0\n', { table: 'base' })).toMatch(/line 2: A trigger/);
  expect(await rows('heir')).toEqual(['4|4']);
});

test('a view is written where the server can, and a replace must see all its new rows', async () => {
  await db.query(`CREATE TABLE under (id int PRIMARY KEY, n int); INSERT INTO under VALUES (1, 1), (2, -2);
    CREATE VIEW shown AS SELECT id, n, n * 2 AS twice FROM under WHERE n > 0;
    CREATE VIEW summed AS SELECT sum(n) FROM under; CREATE MATERIALIZED VIEW stored AS TABLE under`);
  await run('3,3,0\n', { table: 'shown', ...REPLACE });
  await run('3,4,0\n5,5,0\n', { table: 'shown', ...UPSERT });
  expect(await rows('under')).toEqual(['2|-2', '3|4', '5|5']);
  expect(await refusal('6,6,0\n7,-7,0\n', { table: 'shown', ...REPLACE })).toMatch(/line 2: .*view/);
  expect(await refusal('1\n', { table: 'summed' })).toContain('cannot insert into view');
  expect(await refusal('1,1\n', { table: 'stored' })).toContain('not a table or a plain view');
  await db.query('CREATE TABLE of_under (id int REFERENCES under ON DELETE SET NULL)');
  expect(await refusal('3,3,0\n', { table: 'shown', ...REPLACE })).toContain('would cascade');
});

test('a field for a column that a view computes from a hidden one is refused, or goes to its trigger', async () => {
  await db.query(`CREATE TABLE cents (id int, n int); CREATE VIEW euros AS SELECT id, n / 100.0 AS price FROM cents`);
  expect(await refusal('1,2.5\n', { table: 'euros' })).toContain('computes price');
  await run('1\n', { table: 'euros', columns: ['id'] });
  await trigger('euros', 'INSTEAD OF INSERT', 'INSERT INTO cents VALUES (NEW.id, NEW.price * 100); RETURN NEW');
  await run('2,2.5\n', { table: 'euros' });
  expect(await rows('cents')).toEqual(['1|null', '2|250']);
});

test("names keep their case and length, and Decant's tables go in the target's schema", async () => {
  const table = `Long "${'é'.repeat(28)}?`;
  const quoted = `"My Schema"."${table.replace('"', '""')}"`;
  await db.query(`CREATE SCHEMA "My Schema"; CREATE TABLE ${quoted} ("Key" int PRIMARY KEY, "v" int, "V" int);
    INSERT INTO ${quoted} VALUES (1, 0, 0)`);
  await run('1,2,3\n', { schema: 'My Schema', table, mode: 'upsert', key: ['key'], columns: ['KEY', 'V', 'v'] });
  await run('2,0,0\n', { table, commitEvery: 1 }, { url: `${db.url}?currentSchema=public,"My Schema"` });
  expect(await rows(quoted)).toEqual(['1|3|2', '2|0|0']);
  expect(await rows(`"My Schema"._decant_ledger`, 'item')).toEqual(['outcome', 'outcome']);
});

test('a call takes functions and procedures, and refuses one that commits', async () => {
  await db.query(`CREATE TABLE called (s text);
    CREATE FUNCTION note(int, OUT o int, VARIADIC text[]) STRICT LANGUAGE sql
      AS 'INSERT INTO called VALUES (concat($1, $2)) RETURNING 1';
    CREATE PROCEDURE bump(INOUT "N" int) LANGUAGE plpgsql AS $$BEGIN
      INSERT INTO called VALUES ("N"); IF "N" = 0 THEN COMMIT; END IF; "N" := 0; END$$`);
  const call = (procedure: string, input: string) => run(input, { mode: 'call', procedure });
  await call('NOTE', '1,{a}\n');
  await call('bump', '2\n');
  await expect(call('note', '3,{a}\n4,null\n')).rejects.toThrow(/line 2, column .*NULL/);
  await expect(call('bump', '5\n0\n')).rejects.toThrow('commits or rolls back by itself');
  expect(await rows('called')).toEqual(['1{a}', '2']);
});

test('an account that may only insert can export', async () => {
  await db.query('CREATE TABLE inbox (id int PRIMARY KEY, secret text)');
  const role = await roleFor('inbox', 'INSERT (id)');
  await run('1\n', { table: 'inbox', columns: ['id'] }, role);
  expect(await refusal('2\n1\n', { table: 'inbox', columns: ['id'] }, role)).toMatch(/line 2, column id: duplicate/);
  await db.query(`REVOKE TEMPORARY ON DATABASE ${db.name} FROM PUBLIC`);
  expect(await refusal('2\n', { table: 'inbox', columns: ['id'] }, role)).toContain('GRANT TEMPORARY ON DATABASE');
});

test('it works through PgBouncer, with a ledger and without', async (context) => {
  await db.query(
    'CREATE TABLE pooled (id int PRIMARY KEY, n int); CREATE UNLOGGED TABLE pooled_unlogged (LIKE pooled)',
  );
  const url = db.url.replace(/:\d+/, `:${await startPgBouncer(context)}`);
  for (const table of ['pooled', 'pooled_unlogged']) {
    expect(await run('1,1\n', { table, ...REPLACE }, { url })).toMatchObject({ hasLedger: table === 'pooled' });
    await run('1,2\n2,2\n', { table, ...UPSERT }, { url });
    expect(await rows(table)).toEqual(['1|2', '2|2']);
  }
  await run('3,3\n', { table: 'pooled', ...REPLACE, keepPrevious: true }, { url });
  const login = { ...parseJdbcUrl(url), username: 'postgres' };
  await rollBack(login, { table: 'pooled' }, context.signal, expect.unreachable);
  expect(await rows('pooled')).toEqual(['1|2', '2|2']);
});

test('a subscriber to all tables keeps up', async (context) => {
  const { url, port, connected } = await startPrivatePostgres(context, ['--wal-level=logical']);
  const sql = (database: string, text: string) => connected(database, (query) => query(text));
  await sql('postgres', 'CREATE DATABASE replica');
  for (const database of ['postgres', 'replica']) await sql(database, 'CREATE TABLE sent (id int PRIMARY KEY)');
  await sql('postgres', 'CREATE TABLE keyless (id int); CREATE PUBLICATION everything FOR ALL TABLES');
  await sql('postgres', "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')");
  await sql('replica', 'CREATE TABLE keyless (id int)');
  await sql(
    'replica',
    `CREATE SUBSCRIPTION copy CONNECTION 'host=127.0.0.1 port=${port} user=postgres dbname=postgres'
     PUBLICATION everything WITH (create_slot = false, copy_data = false)`,
  );
  await run('1\n2\n', { table: 'sent' }, { url });
  expect(String((await run('2\n3\n', { table: 'sent', ...REPLACE }, { url })).warnings)).toContain('everything');
  await expect(run('1\n', { table: 'keyless', ...REPLACE }, { url })).rejects.toThrow('REPLICA IDENTITY');
  await until('the new rows', async () => (await sql('replica', 'SELECT FROM sent WHERE id = 3')).length);
  expect(await sql('replica', 'SELECT id FROM sent ORDER BY 1')).toEqual([{ id: 2 }, { id: 3 }]);
});
