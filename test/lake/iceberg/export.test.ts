import { beforeAll, describe, expect, test } from 'vitest';
import { CONTROL, type Progress } from '../../../job/control';
import { failureOf, useExportScene } from '../../database/contract/export-scene';
import { badRowsOf } from '../../support/bad-rows';
import { decant, until } from '../../support/decant';
import { ICEBERG_URL, readTable } from '../../support/iceberg';
import { type ForeignTable, makeTable } from './foreign-tables';

const config = { icebergUrl: ICEBERG_URL };
const [mysql, postgres, h2] = (['mysql', 'postgres', 'h2'] as const).map((kind) => useExportScene(kind, config));

type Scene = typeof mysql;

const job = ({ name }: ForeignTable, destination: object, { partition, ...rest }: Record<string, unknown> = {}) => ({
  source: { iceberg: { table: name, partition } },
  destination: { database: 'staged', ...destination },
  ...rest,
});
const run = (x: Scene, ...parts: Parameters<typeof job>) => x.worker.run('ExportWorkflow', job(...parts));

/** As `x.rows` gives them, by PyIceberg. */
async function expected({ name }: ForeignTable, columns: string[], where?: string): Promise<string[]> {
  return (await readTable(name, { where })).map((row) => columns.map((each) => row[each] ?? 'NULL').join('|')).sort();
}

const EVERY_TYPE = `
  t = create(("id", IntegerType()), ("flag", BooleanType()), ("big", LongType()), ("single", FloatType()),
    ("wide", DoubleType()), ("small", DecimalType(9, 2)), ("price", DecimalType(38, 10)), ("born", DateType()),
    ("clock", TimeType()), ("seen", TimestampType()), ("paid", TimestamptzType()), ("note", StringType()),
    ("code", UUIDType()), ("digest", FixedType(2)), ("photo", BinaryType()),
    ("tags", MapType(30, StringType(), 31, ListType(32, StructType(NestedField(33, "n", LongType())), False), False)))
  append(t, [{"id": 2}, dict(id=1, flag=True, big=-2**63, single=0.1, wide=0.1 + 0.2, small=Decimal("-0.05"),
    price=Decimal("-1234567890123456789012345678.0123456789"), born=date(1582, 10, 10), clock=time(23, 59, 59, 999999),
    seen=datetime(1000, 3, 10, 2, 30, 0, 123456), paid=datetime(2024, 11, 3, 6, 30, 0, 1, timezone.utc), note="a\\n\\\\N😀",
    code=UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7").bytes, digest=b"\\0\\xff", photo=b"", tags={"k": [{"n": 1}, None]})])`;

describe('values', () => {
  const same = (flag: string) =>
    `1|${flag}|-9223372036854775808|0.1|0.30000000000000004|-0.05|-1234567890123456789012345678.0123456789|1582-10-10|` +
    '23:59:59.999999|1000-03-10 02:30:00.123456|1730615400.000001|a\n\\N😀|f79c3e09-677c-4bbd-a479-3f349cb785e7';
  const nulls = `2${'|NULL'.repeat(15)}`;

  test('of every type reach MySQL, where only the job says in which zone an instant is a wall clock', async () => {
    const source = await makeTable(mysql.root, EVERY_TYPE);
    const table = await mysql.table(`id int, flag bool, big bigint, single float, wide double, small decimal(9,2),
      price decimal(38,10), born date, clock time(6), seen datetime(6), paid timestamp(6) NULL, note text, code char(36),
      digest binary(2), photo blob, tags text`);
    await run(mysql, source, { table, timeZone: '+08:00' }, { validate: true });
    const columns = `id, flag, big, concat(single), wide, small, price, born, clock, seen, unix_timestamp(paid), note, code,
      hex(digest), hex(photo), tags`;
    expect(await mysql.rows(table, columns)).toEqual([`${same('1')}|00FF||{"k":[{"n":1},null]}`, nulls]);

    const clocks = await mysql.table('paid datetime(6), code binary(16)');
    expect(await failureOf(run(mysql, source, { table: clocks }))).toMatch(/row 2, column paid: .*format.epochZone/);
    await run(mysql, source, { table: clocks }, { format: { epochZone: 'Asia/Shanghai' } });
    expect(await mysql.rows(clocks, 'paid, hex(code)')).toContain(
      '2024-11-03 14:30:00.000001|F79C3E09677C4BBDA4793F349CB785E7',
    );
  });

  test('of every type reach PostgreSQL', async () => {
    const source = await makeTable(postgres.root, EVERY_TYPE);
    const table = await postgres.table(`id int, flag bool, big bigint, single real, wide float8, small numeric(9,2),
      price numeric, born date, clock time, seen timestamp, paid timestamptz, note text, code uuid, digest bytea,
      photo bytea, tags jsonb`);
    await run(postgres, source, { table, timeZone: 'America/New_York' }, { validate: true });
    const columns = `id, flag::text, big, single, wide, small, price, born::text, clock, seen::text, extract(epoch FROM paid),
      note, code, digest::text, photo::text, tags::text`;
    expect(await postgres.rows(table, columns)).toEqual([`${same('true')}|\\x00ff|\\x|{"k": [{"n": 1}, null]}`, nulls]);
  });

  test('are found by field id, by the name mapping and in the partition, through every change of the schema', async () => {
    const source = await makeTable(
      postgres.root,
      `
      t = create(("id", IntegerType()), ("a", StringType()), ("b", StringType()), ("ratio", FloatType()), ("shop", IntegerType()),
        ("price", DecimalType(5, 2)), ("at", TimestampType()), ("gone", StringType()),
        ("home", StructType(NestedField(20, "x", IntegerType()), NestedField(21, "y", StringType()))))
      t.update_spec().add_identity("shop").commit()
      append(t, [dict(id=1, a="a1", b="b1", ratio=0.1, shop=5, price=Decimal("1.50"), gone="old", home={"x": 1, "y": "y1"})])
      plain = {"id": pa.array([2], pa.int16()), "a": ["a2"], "at": pa.array([1500], pa.timestamp("ms")), "home": [{"y": "y2"}]}
      add_file(t, pa.table(plain), Record(7))
      t.transaction().set_properties({"schema.name-mapping.default": t.schema().name_mapping.model_dump_json()}).commit_transaction()
      t.update_schema().rename_column("a", "c").rename_column("b", "d").rename_column("home.y", "z").delete_column("gone").commit()
      t.update_schema().update_column("id", LongType()).update_column("ratio", DoubleType()).update_column("shop", LongType()).commit()
      t.update_schema().add_column("gone", StringType()).add_column(("home", "w"), DateType()).delete_column("home.x").commit()
      t.update_schema().rename_column("d", "b2").update_column("price", DecimalType(30, 2)).commit()
      append(t, [dict(id=2**40, c="a3", gone="new", home={"w": date(2024, 3, 5)})])`,
    );
    const table = await postgres.table(
      'id bigint, C text, b2 text, ratio float8, shop bigint, price numeric, at timestamp, gone text, home text',
    );
    await run(postgres, source, { table });
    expect(await postgres.rows(table, 'id, c, b2, ratio, shop, price, at::text, gone, home')).toEqual([
      '1099511627776|a3|NULL|NULL|NULL|NULL|NULL|new|{"z":null,"w":"2024-03-05"}',
      '1|a1|b1|0.10000000149011612|5|1.50|NULL|NULL|{"z":"y1","w":null}',
      '2|a2|NULL|NULL|7|NULL|1970-01-01 00:00:01.5|NULL|{"z":"y2","w":null}',
    ]);

    await source.change('t.transaction().remove_properties("schema.name-mapping.default").commit_transaction()');
    expect(await failureOf(run(postgres, source, { table }))).toMatch(/^BadValue: .*parquet has no field ids/);
    expect(await postgres.rows(table)).toHaveLength(3);
  });
});

/** Two files in each of two partitions. Ids 0, 1, 4, 9 and 10 are deleted, some twice, and 0 is then added again. */
const WITH_DELETES = `
  t = create(("id", IntegerType()), ("shop", StringType()), ("note", StringType()))
  t.update_spec().add_identity("shop").commit()
  files = []
  for first, shop in (0, "a"), (3, "a"), (6, "b"), (9, "b"):
    append(t, [dict(id=id, shop=shop, note=f"n{id}") for id in range(first, first + 3)])
    files += [each for each in data_files(t) if each not in files]
  delete_positions(t, [(files[1], 1), (files[0], 1), (files[0], 0)])
  delete_positions(t, [(files[0], 1)])
  own = {2147483546: files[3].file_path.encode()}
  delete_positions(t, [(files[3], 0), (files[3], 1)], lower_bounds=own, upper_bounds=own)
  append(t, [dict(id=0, shop="b", note="again")])`;
const LIVE = ['0|again', '11|n11', '2|n2', '3|n3', '5|n5', '6|n6', '7|n7', '8|n8'];

describe.each([
  { kind: 'MySQL', x: mysql },
  { kind: 'PostgreSQL', x: postgres },
  { kind: 'H2', x: h2 },
])('a table with position deletes, into $kind', ({ x }) => {
  let source: ForeignTable;
  const DEFINITION = 'id INT PRIMARY KEY, note VARCHAR(9)';
  beforeAll(async () => {
    source = await makeTable(x.root, WITH_DELETES);
    expect(await expected(source, ['id', 'note'])).toEqual(LIVE);
  });

  test.each([
    [{ mode: 'upsert', key: ['id'], database: 'direct' }, [...LIVE, '1|old'].sort()],
    [{ mode: 'update', key: ['id'], columns: ['note', 'id'] }, ['1|old', '2|n2']],
    [{ mode: 'replace' }, LIVE],
  ])('gives its live rows to %j', async (destination, rows) => {
    const table = await x.table(DEFINITION, "(1, 'old'), (2, 'old')");
    const validate = !('database' in destination);
    expect(await run(x, source, { table, ...destination }, { validate })).toMatchObject({ rows: 8 });
    expect(await x.rows(table)).toEqual(rows);
  });

  if (x !== mysql) return;
  test('sets bad rows aside, each with its place in its file and all its values', async () => {
    const table = await x.table('id INT PRIMARY KEY, note VARCHAR(3)', "(5, 'old')");
    const badRows = { max: 2, dir: `file://${x.root}/bad` };
    const result = await run(x, source, { table }, { badRows, validate: true });
    expect(await x.rows(table)).toEqual(LIVE.slice(1).map((row) => row.replace('n5', 'old')));
    expect(badRowsOf(result)).toMatchObject([
      { line: 1, column: 'note', value: 'again', row: { id: '0', note: 'again' } },
      { line: 3, column: 'id', value: '5', row: { id: '5', note: 'n5' } },
    ]);
  });

  test('calls a procedure, fills a given staging table, and names a bad row by its place', async () => {
    const [table, stagingTable] = [await x.table(DEFINITION), await x.table(DEFINITION)];
    const procedure = await x.procedure('note VARCHAR(9), id INT', `INSERT INTO ${table} VALUES (id, note)`);
    await run(x, source, { mode: 'call', procedure }, { partition: { shop: 'a' } });
    await run(x, source, { table, stagingTable }, { partition: { shop: 'b' } });
    expect(await x.rows(table)).toEqual(LIVE);
    // Id 11 is the third row of its file, and the first that is live.
    const narrow = await x.table('id INT, note VARCHAR(2)');
    expect(await failureOf(run(x, source, { table: narrow }, { parallelism: 1 }))).toMatch(
      /parquet, row 3, column note/,
    );
  });
});

describe('an export', () => {
  const x = mysql;

  test('goes on with its snapshot after a pause, while another program commits, and fails once that has expired', async () => {
    const source = await makeTable(
      x.root,
      `
      import hashlib
      t = create(("id", IntegerType()), ("note", StringType()), properties={"write.parquet.row-group-limit": "1000"})
      append(t, [dict(id=id, note=hashlib.shake_128(b"%d" % id).hexdigest(256)) for id in range(9000)])
      delete_positions(t, [(file, at) for file in data_files(t) for at in range(0, 9000, 3)])`,
    );
    const before = await expected(source, ['id', 'note']);
    expect(before).toHaveLength(6000);
    /** Runs `change` when each of two splits is in the middle of its piece. */
    async function exportAround(change: string) {
      const table = await x.table('id INT, note TEXT');
      const args = [job(source, { table }, { parallelism: 2, rowsPerSecond: 20, validate: true })];
      const { client, taskQueue } = x.worker;
      const handle = await client.workflow.start('ExportWorkflow', { taskQueue, workflowId: table, args });
      const begun = () =>
        x.db.query("SELECT 1 FROM _decant_ledger WHERE item LIKE 'cursor/%' AND data LIKE '%within%'");
      await until('both splits to begin', async () => (await begun().catch(() => [])).length === 2);
      await handle.signal(CONTROL.pause);
      await until('the pause', async () => (await handle.query<Progress>(CONTROL.progress)).splits.running === 0);
      await source.change(change);
      await handle.signal(CONTROL.throttle, { rowsPerSecond: 0 });
      await handle.signal(CONTROL.resume);
      const outcome = await failureOf(handle.result().catch((error) => Promise.reject(error.cause)));
      return { outcome, rows: await x.rows(table) };
    }

    expect(
      await exportAround(`
        delete_positions(t, [(file, at) for file in data_files(t) for at in range(1, 9000, 300)])
        t.update_schema().delete_column("note").add_column("later", StringType()).commit()
        t.update_schema().rename_column("later", "note").commit()
        append(t, [dict(id=-1, note="late")])`),
    ).toEqual({ outcome: 'succeeded', rows: before });
    expect(await exportAround('for file in data_files(t): t.io.delete(file.file_path)')).toEqual({
      outcome: expect.stringMatching(/^SourceChanged: A file of the table is gone/),
      rows: [],
    });
  });

  test('takes just the rows of a partition, though older files are partitioned in other ways', async () => {
    const source = await makeTable(
      x.root,
      `
      t = create(("id", IntegerType()), ("made", TimestamptzType()), ("state", StringType()))
      def load(first, *days):
        moments = [datetime(2024, 3, day, 23, 59, 59, 999999, timezone.utc) for day in days]
        rows = [(made, state) for made in [*moments, None] for state in ("paid", "open", None)]
        append(t, [dict(id=first + at, made=made, state=state) for at, (made, state) in enumerate(rows)])
      load(0, 4, 5, 6)
      delete_positions(t, [(data_files(t)[0], 3), (data_files(t)[0], 0)])
      load(100, 6, 7)
      t.update_spec().add_identity("state").commit()
      load(200, 5, 6)
      t.update_spec().remove_field("state").add_field("made", DayTransform(), "made_day").commit()
      for id, day in (300, 5), (301, 6):
        made = pa.array([datetime(2024, 3, day, tzinfo=timezone.utc)], pa.timestamp("us", "UTC"))
        add_file(t, with_ids(id=(1, pa.array([id], pa.int32())), made=(2, made), state=(3, pa.array(["paid"]))), Record(19782 + day))`,
    );
    const day = "made >= '2024-03-05T00:00:00+00:00' AND made < '2024-03-06T00:00:00+00:00'";
    const table = await x.table('id INT');
    for (const [partition, where, count] of [
      [{ made_day: '2024-03-05' }, day, 6],
      [{ made_day: 'null', state: 'paid' }, "made IS NULL AND state = 'paid'", 3],
    ] as const) {
      expect(await run(x, source, { table, mode: 'replace' }, { partition })).toMatchObject({ rows: count });
      expect(await x.rows(table)).toEqual(await expected(source, ['id'], where));
    }
    const refusal = (partition: object) => failureOf(run(x, source, { table, mode: 'replace' }, { partition }));
    expect(await refusal({ made: '2024-03-05' })).toMatch(/no partition field made. It has: state, made_day\./);
    expect(await refusal({ made_day: '2024-04-01' })).toMatch(/^Refused: The input has no rows/);
    expect(await x.rows(table)).toHaveLength(3);
  });

  test('from the command is previewed, and stops at a missing table and at equality deletes that apply', async () => {
    const source = await makeTable(
      x.root,
      `
      t = create(("id", IntegerType()), ("shop", StringType()))
      t.update_spec().add_identity("shop").commit()
      append(t, [dict(id=1, shop="a"), dict(id=2, shop="b")])
      add_deletes(t, with_ids(id=(1, pa.array([2], pa.int32()))), Record("b"), DataFileContent.EQUALITY_DELETES, equality_ids=[1])`,
    );
    const table = await x.table('id INT, shop TEXT');
    const line = [
      'export',
      ...x.db.flags,
      '--table',
      table,
      '--iceberg-url',
      ICEBERG_URL,
      '--iceberg-table',
      source.name,
    ];
    const preview = await decant([...line, '--iceberg-partition', 'shop=a', '--dry-run'], x.db.env);
    expect(preview.stdout).toMatch(/Input: Iceberg.*shop=a.* in 1 file/);
    expect(await decant([...line, '--iceberg-partition', 'shop=a'], x.db.env)).toMatchObject({ code: 0 });
    expect(await failureOf(run(x, source, { table }))).toMatch(/^Refused: .*parquet holds equality deletes/);
    expect(await failureOf(run(x, { ...source, name: `${source.name}2` }, { table }))).toMatch(
      /^NotFound: .*no Iceberg table/,
    );
    expect(await x.rows(table)).toEqual(['1|a']);
  });
});
