import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { createPool, type RowDataPacket } from 'mysql2/promise';
import { Pool } from 'pg';
import type { TestContext } from 'vitest';
import { badRowsOf } from '../../support/bad-rows';
import { tempDir } from '../../support/decant';
import { MODES, type Mode, type ModeName, type MomentName, momentsOf, OLD } from './export-modes';
import { endOf, freshQueue } from './runs';
import { setTrap } from './statement-trap';
import { ADMIN, BRIDGE, byDatabase, createTestedDatabase, IS_POSTGRES, portOf, throughPort } from './tested-database';

/** Exports to be caught at each moment, or at none. */
export type Cast = Partial<Record<MomentName | 'free', ModeName[]>>;
export type Scene = Awaited<ReturnType<typeof exportScene>>;
export type Lane = Scene['lanes'][number];

const POLL_MS = 100;
/** Cuts each of the two files into two batches. */
const ROWS_PER_SECOND = 800;
/** So does this, in each line. */
const PADDING = 'x'.repeat(22_000);

/**
 * One database and one task queue for many exports at once. Each has a lane: a table, its input, and a trap on its way
 * to the server. A reader polls every table's rows from the start. `serverUrl` is that of a private server.
 */
export async function exportScene(test: TestContext, cast: Cast, serverUrl?: string) {
  const db = await createTestedDatabase(serverUrl);
  const port = portOf(db.url);
  const { pool, query } = openPool(port, db.name);
  // This account may insert and create nothing, so it keeps no ledger.
  await db.query(
    byDatabase(
      `CREATE USER ${db.name}@localhost; GRANT SELECT, INSERT ON ${db.name}.* TO ${db.name}@localhost`,
      `CREATE USER ${db.name} PASSWORD 'word'; REVOKE CREATE ON SCHEMA public FROM public;
       ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT ON TABLES TO ${db.name}`,
    ),
  );
  test.onTestFinished(async () => {
    await pool.end();
    if (serverUrl) return;
    await db.query(byDatabase(`DROP USER ${db.name}@localhost`, `DROP OWNED BY ${db.name}; DROP USER ${db.name}`));
    await db.drop();
  });
  const root = tempDir(test);
  const config = { databases: {} as Record<string, object>, stores: [`file://${root}`] };
  const queue = freshQueue(test, config);

  async function prepareLane(moment: keyof Cast, modeName: ModeName) {
    const mode: Mode = MODES[modeName];
    const table = byDatabase(`${modeName}_${moment}`, `${modeName}_${moment}`.toLowerCase());
    const named = (text: string) => text.replaceAll('$t', table);
    await db.query(`CREATE TABLE ${table} (id INT ${mode.keyed ? 'PRIMARY KEY' : ''}, name VARCHAR(20))`);
    await db.query(`INSERT INTO ${table} VALUES ${OLD.map((line) => `(${line.replace(',', ",'")}')`)}`);
    if (mode.isLarge) await db.query(`ALTER TABLE ${table} ADD padding TEXT`);
    if (mode.prepare) await db.query(named(mode.prepare));

    const dir = join(root, table);
    mkdirSync(dir);
    const lines = mode.input.map((line) => `${line}${mode.isLarge ? `,${PADDING}` : ''}\n`);
    writeFileSync(join(dir, 'a'), lines.slice(0, 200).join(''));
    writeFileSync(join(dir, 'b'), lines.slice(200).join(''));

    const trap = await setTrap(test, port, moment === 'free' ? undefined : momentsOf(mode)[moment]);
    const url = throughPort(db.url, trap.port);
    config.databases[table] =
      mode.method === 'direct'
        ? { url, username: db.name, password: byDatabase(undefined, 'word'), ...BRIDGE }
        : { url, username: ADMIN, ...BRIDGE };
    const destination = { database: table, ...JSON.parse(named(JSON.stringify(mode.destination))) };
    const badDir = `${dir}-bad`;
    const badRows = mode.bad && { max: mode.bad.length, dir: `file://${badDir}` };
    const job = {
      source: { dir: `file://${dir}` },
      destination,
      parallelism: 2,
      rowsPerSecond: mode.isLarge ? undefined : ROWS_PER_SECOND,
      badRows,
    };
    const states = { [inOrder(OLD)]: 'old', [inOrder(mode.outcome)]: 'new' };
    /** Each state that the reader has seen, in order. */
    const seen: string[] = [];

    const lane = {
      table,
      mode,
      moment,
      dir,
      trap,
      seen,
      run: undefined as unknown as WorkflowHandle,
      async start(limits: object = {}) {
        lane.run = await queue.start('ExportWorkflow', { ...job, ...limits });
      },
      /** The lines of each file of bad rows. */
      readBad: () =>
        (existsSync(badDir) ? readdirSync(badDir) : []).map((name) =>
          badRowsOf({ badRowsFile: `file://${badDir}/${name}` }).map(({ text }) => text),
        ),
      async read() {
        const lines = (await query(`SELECT id, name FROM ${table}`)).map(({ id, name }) => `${id},${name}`);
        return states[inOrder(lines)] ?? `neither: ${lines.length} rows`;
      },
    };
    return lane;
  }

  const lanes: Awaited<ReturnType<typeof prepareLane>>[] = [];
  for (const [moment, modes] of Object.entries(cast)) {
    for (const mode of modes) lanes.push(await prepareLane(moment as keyof Cast, mode));
  }

  async function look() {
    for (const { read, seen } of lanes) {
      // Only a lost server excuses the reader. A missing table is a state like any other.
      const state = await read().catch(
        (error) => error.sqlMessage ?? (/^42/.test(error.code) ? error.message : undefined),
      );
      if (state && state !== seen.at(-1)) seen.push(state);
    }
  }
  await look();
  let watching = true;
  const reader = (async () => {
    for (; watching; await sleep(POLL_MS)) await look();
  })();
  const stopReader = () => {
    watching = false;
    return reader;
  };
  test.onTestFinished(stopReader);

  /**
   * Work tables, rows in given staging tables, and ledger rows. Outcomes are meant to stay, and a stale attempt's note
   * of its thread is pruned with them.
   */
  async function leftovers() {
    const found: string[] = [];
    for (const table of (
      await query(byDatabase('SHOW TABLES', "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))
    ).map((row) => String(Object.values(row)[0]))) {
      if (table === '_decant_ledger') {
        const rows = await query(
          `SELECT target, item FROM ${table} WHERE item NOT LIKE 'outcome%' AND item NOT LIKE 'thread/%'`,
        );
        found.push(...rows.map(({ target, item }) => `${target}: ${item}`));
      } else if (table.startsWith('_decant_')) found.push(table);
      else if (table.endsWith('_stage') && (await query(`SELECT 1 FROM ${table}`)).length > 0) found.push(table);
    }
    return found;
  }

  return {
    db,
    pool,
    lanes,
    queue,
    leftovers,
    start: (limits?: object) => Promise.all(lanes.map((lane) => lane.start(limits))),
    caught: () => Promise.all(lanes.map(({ trap }) => trap.sprung())),
    ended: () => Promise.all(lanes.map(({ run }) => endOf(run))),

    /** `expected` gives how a lane's run ends, and then all that the reader has seen. */
    async expectEnds(expected: (lane: (typeof lanes)[number]) => string = () => 'COMPLETED: old, new') {
      const ends = await this.ended();
      await stopReader();
      await look();
      test
        .expect(lanes.map(({ table, seen }, index) => `${table} ${ends[index]}: ${seen.join(', ')}`))
        .toEqual(lanes.map((lane) => `${lane.table} ${expected(lane)}`));
      for (const { run, mode, moment, table, readBad } of lanes.filter((_, index) => ends[index] === 'COMPLETED')) {
        // MariaDB takes a large insert without staging, unless it is interrupted.
        const mayBeDirect = mode === MODES.largeInsert && moment === 'afterPublish';
        const publishMethod = mayBeDirect ? test.expect.stringMatching(/^(direct|transaction)$/) : mode.method;
        test.expect(await run.result(), table).toMatchObject({ rows: 400, publishMethod, ...mode.counts });
        if (mode === MODES.largeReplace) await query(byDatabase(`DROP INDEX ${table}_name ON ${table}`, 'SELECT 1'));
        test.expect(readBad(), table).toEqual(mode.bad ? [mode.bad] : []);
      }
      test.expect(await leftovers()).toEqual([]);
    },
  };
}

const inOrder = (lines: string[]) => lines.toSorted().join(';');

/** A pool, since it outlives a restart of the server. */
function openPool(port: number, database: string) {
  const login = { host: '127.0.0.1', port, user: ADMIN, database };
  if (IS_POSTGRES) {
    const pool = new Pool(login).on('error', () => undefined);
    return { pool, query: async (sql: string) => (await pool.query(sql)).rows };
  }
  const pool = createPool({ ...login, multipleStatements: true });
  return { pool, query: async (sql: string) => (await pool.query<RowDataPacket[]>(sql))[0] };
}
