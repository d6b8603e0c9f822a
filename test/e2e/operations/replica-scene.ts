import { mkdirSync, writeFileSync } from 'node:fs';
import type { Connection, RowDataPacket } from 'mysql2/promise';
import type { TestContext } from 'vitest';
import { startReplicaPair } from '../../faults/support/private-servers';
import { freshQueue } from '../../faults/support/runs';
import { tempDir, until } from '../../support/decant';

export const ROWS = 600;
export const LINES = Array.from({ length: ROWS }, (_, i) => `${i + 1},name ${i + 1}`).sort();
/** Slow enough that a run cannot end before its test lifts the limit. */
export const CRAWL = { rowsPerSecond: 1 };

async function select(session: Connection, sql: string) {
  return (await session.query<RowDataPacket[]>(sql))[0].map((row) => Object.values(row).join());
}

/** A primary and its replica, both with the table `item`, and the same rows as files in `in`. */
export async function replicaScene(t: TestContext, like?: string) {
  const pair = await startReplicaPair(t, like);
  const { primary, replica, catchUp } = pair;
  await primary.session.query(
    `CREATE DATABASE shop; USE shop;
    CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT item VALUES ?;
    CREATE TABLE copy LIKE item; ANALYZE TABLE item;
    CREATE USER etl@localhost; GRANT ALL ON shop.* TO etl@localhost; GRANT ${pair.monitorPrivilege} ON *.* TO etl@localhost;
    CREATE USER plain@localhost; GRANT SELECT, INSERT ON shop.* TO plain@localhost`,
    [LINES.map((line) => line.split(','))],
  );
  await catchUp();
  const dir = tempDir(t);
  mkdirSync(`${dir}/in`);
  writeFileSync(`${dir}/in/a`, `${LINES.join('\n')}\n`);
  const login = ({ port }: { port: number }, username = 'etl') => ({
    url: `jdbc:mysql://127.0.0.1:${port}/shop`,
    username,
  });
  return {
    ...pair,
    dir,
    login,
    async serve(databases: object) {
      const queue = freshQueue(t, { databases, stores: [`file://${dir}`] });
      await queue.serve();
      return {
        import: (source: object, rest: object, out = 'out') =>
          queue.start('ImportWorkflow', { source, destination: { dir: `file://${dir}/${out}` }, ...rest }),
        export: (database: string, rest: object) =>
          queue.start('ExportWorkflow', {
            source: { dir: `file://${dir}/in` },
            destination: { database, table: 'copy' },
            ...rest,
          }),
      };
    },
    /** Decant's connections for rows. Those that only look have no database. */
    connections: (server = primary) =>
      select(server.session, "SELECT ID FROM information_schema.PROCESSLIST WHERE DB = 'shop' AND USER <> 'root'"),
    /** Holds statements on the primary, where they count as running. */
    async closeGate(name: string) {
      await primary.session.query('DO GET_LOCK(?, 0)', [name]);
      const atGate = `STATE = 'User lock' AND INFO LIKE '%${name}%'`;
      return {
        sql: `GET_LOCK('${name}', 600) - RELEASE_LOCK('${name}')`,
        waiting: () => select(primary.session, `SELECT ID FROM information_schema.PROCESSLIST WHERE ${atGate}`),
        open: () => primary.session.query('DO RELEASE_LOCK(?)', [name]),
      };
    },
    /** Ends when the replica is over a second behind. It stays so until `delay(0)`. */
    async fallBehind() {
      await pair.delay(3600);
      await primary.session.query('CREATE TABLE late (id INT)');
      await until('the lag', async () => {
        const [[status]] = await replica.session.query<RowDataPacket[]>('SHOW REPLICA STATUS');
        // For a moment after it starts, MariaDB gives the age of its log as the lag.
        return status.SQL_Remaining_Delay && (status.Seconds_Behind_Source ?? status.Seconds_Behind_Master) > 1;
      });
    },
    async copied() {
      await catchUp();
      return (await select(replica.session, 'SELECT * FROM shop.copy')).sort();
    },
  };
}
