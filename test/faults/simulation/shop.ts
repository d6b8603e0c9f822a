// The application whose table is copied: its schema, its writers and its migrations.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/decant';
import { type Dice, dice } from '../../support/dice';
import { readHistory } from './history';
import type { Night, Scenario } from './scenario';
import type { Servers } from './servers';

export const ROWS = 600;
const WRITERS = 3;
/** 2024-10-27 00:00 UTC, after which Berlin's clocks show the same hour twice. */
const REPEATED_HOUR = 1_729_987_200;

const COLUMNS = `version INT NOT NULL DEFAULT 0, place INT NOT NULL, name VARCHAR(20) NOT NULL, seen TIMESTAMP NULL,
  created DATETIME DEFAULT NOW(), changed DATETIME(6) DEFAULT NOW(6) ON UPDATE NOW(6)`;

/** `name` tells the rows of one table from those of the table that replaces it. */
const fill = (table: string, name: string, { hasTimestamps }: Scenario) => `SET time_zone = '+00:00';
  INSERT ${table} (place, name, seen, created, changed)
  SELECT seq * 37 % 1000, '${name}', FROM_UNIXTIME(${hasTimestamps ? REPEATED_HOUR : 'NULL'} + seq % 12 * 900),
    '2024-01-01' + INTERVAL seq MINUTE, '2024-01-01' + INTERVAL seq MINUTE FROM seq_1_to_${ROWS}`;

export type Shop = Awaited<ReturnType<typeof openShop>>;

export async function openShop({ database: server }: Servers, scenario: Scenario) {
  const name = `shop_${scenario.seed}`;
  await server.connected(undefined, (sql) => sql(`RESET MASTER; CREATE DATABASE ${name}`));
  const sql = (text: string) => server.connected(name, (run) => run(text));
  await sql(`CREATE TABLE mark (n INT PRIMARY KEY AUTO_INCREMENT);
    CREATE TABLE item (id INT AUTO_INCREMENT PRIMARY KEY, ${COLUMNS}, KEY (place), KEY (created), KEY (changed));
    CREATE TABLE report (id INT ${scenario.mode === 'export insert' ? '' : 'PRIMARY KEY'}, ${COLUMNS});
    ${fill('item', 'first', scenario)}`);

  /** Each writer has rows of its own, so that the slow one holds nobody up. Its first row changes all the time. */
  async function transact(writer: number, { below, pick }: Dice, run: (text: string) => Promise<unknown>) {
    const own = () => 1 + writer + WRITERS * below(ROWS / WRITERS);
    await run(`BEGIN;
      UPDATE item SET version = version + 1, place = ${below(1000)} WHERE id IN (${1 + writer}, ${own()}, ${own()});
      ${below(4) === 0 || writer === 0 ? `INSERT item (place, name) VALUES (${below(1000)}, 'new');` : ''}
      ${below(20) === 0 ? `DELETE FROM item WHERE id = ${own()};` : ''}`);
    await sleep(below(writer === 0 ? scenario.longestTransactionMs : 100));
    await run(pick('COMMIT', 'COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK'));
  }

  let isOpen = true;
  async function write(writer: number) {
    const roll = dice(scenario.seed * WRITERS + writer);
    while (isOpen) {
      await server
        .connected(name, async (run) => {
          while (isOpen) await transact(writer, roll, run);
        })
        .catch(() => sleep(100));
    }
  }
  let writers: Promise<unknown> | undefined;
  let tables = 0;

  return {
    name,
    url: `jdbc:mysql://127.0.0.1:${server.port}/${name}`,
    sql,
    startWriters() {
      writers = Promise.all(Array.from({ length: WRITERS }, (_, writer) => write(writer)));
    },
    async stopWriters() {
      isOpen = false;
      await writers;
    },
    change(what: Night['before'] | Night['during']) {
      const statements = {
        nothing: 'DO 0',
        'add a column': "ALTER TABLE item ADD IF NOT EXISTS channel VARCHAR(9) DEFAULT 'web'",
        'widen a column': 'ALTER TABLE item MODIFY place BIGINT NOT NULL',
        truncate: `TRUNCATE item; ${fill('item', `table ${++tables}`, scenario)}`,
        swap: `DROP TABLE IF EXISTS gone, next; CREATE TABLE next LIKE item; ${fill('next', `table ${tables}`, scenario)};
          RENAME TABLE item TO gone, next TO item`,
      };
      return sql(statements[what]);
    },
    /** Leaves a mark in the history, and gives its number. */
    async mark(): Promise<number> {
      return (await until('the database', () => sql('INSERT mark VALUES () RETURNING n')))[0].n;
    },
    history: () => readHistory(server.dataDir, name),
  };
}
