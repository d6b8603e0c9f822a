import type { ImportResult } from '../../../job/result';
import { type Changes, debeziumFromHere } from '../contenders/debezium';
import { decant } from '../contenders/decant';
import { expectFiles, type FilesCheck } from '../data/digests';
import { icebergTable } from '../data/iceberg';
import { expectPostgresItem, postgresItem } from '../data/postgres';
import { snappyParquet } from '../data/readers';
import { item } from '../data/samples';
import type { Table } from '../data/table';
import { execute } from '../measure/execute';
import type { Contender } from '../measure/race';
import type { Figures } from '../results';
import { type Service, useLoggingServer } from '../services';
import { CONNECTIONS, type Contest, type Scenario, SMALL, spell } from './scenario';

const ONE_TRANSACTION = 5_000_000;

/** `item`, on a server of its own that keeps a log. */
interface Source {
  name: string;
  server: Service;
  login: string[];
  sql(statement: string): unknown;
  /** Of the rows that it has now. */
  expect(): Promise<FilesCheck>;
  /** Gives a function that puts back what the server keeps for the mirror. */
  keep?(): () => void;
}

function onMariaDb(rows: number, work: string): Source & { table: Table } {
  const server = useLoggingServer('mariadb');
  const table = item(rows, server.port);
  const { database } = table;
  database.sql('RESET MASTER');
  return {
    name: 'MariaDB',
    server,
    table,
    login: ['--connect', database.url, '--username', 'root'],
    sql: (statement) => database.sql(statement),
    expect: () => expectFiles(table, work),
  };
}

function onPostgres(rows: number, work: string): Source {
  const server = useLoggingServer('postgres');
  const database = postgresItem(rows, server.port);
  return {
    name: 'PostgreSQL',
    server,
    login: ['--connect', database.url, '--username', 'postgres'],
    sql: (statement) => database.sql(statement),
    expect: () => expectPostgresItem(database, work),
    keep(): () => void {
      const slot = database.sql('SELECT slot_name FROM pg_replication_slots');
      const copy = (from: string, to: string): string => `SELECT pg_copy_logical_replication_slot('${from}', '${to}')`;
      database.sql(copy(slot, 'kept'));
      return () => void database.sql(`SELECT pg_drop_replication_slot('${slot}')`, copy('kept', slot));
    },
  };
}

interface Mirror extends Contender {
  cleanUp(): Promise<void>;
}

/** Copies the table into Iceberg, and then has `change` write. Every turn starts from that copy. */
async function mirrorOf(source: Source, work: string, change: () => unknown): Promise<Mirror> {
  const name = source.name.toLowerCase();
  const destination = await icebergTable(work, name);
  const command = decant(
    ...['import', ...source.login, '-m', `${CONNECTIONS}`, '--table', 'item', '--incremental', 'log'],
    ...['--target-dir', destination.url, ...(destination.flags ?? [])],
  );
  await destination.clear();
  await execute(command);
  const restorers = [await destination.keep(`${work}/first-load-${name}`), source.keep?.()];
  await change();
  const checkFiles = await source.expect();
  return {
    name: `Decant, from ${source.name}`,
    isPeer: false,
    commands: [command],
    serverId: source.server.processId,
    async reset(): Promise<void> {
      for (const restore of restorers) await restore?.();
    },
    async inspect(stdout): Promise<Figures> {
      const { mirror }: ImportResult = JSON.parse(stdout);
      if (mirror?.copiedBecause) throw new Error(`It copied the table, since ${mirror.copiedBecause}.`);
      return {};
    },
    async check(): Promise<void> {
      await destination.fetch?.(destination.dir);
      await checkFiles(destination.dir, snappyParquet);
    },
    cleanUp: async () => destination.clear(),
  };
}

/**
 * As many changes as the table has rows, each by a statement of its own, in transactions of 20. A quarter delete the ids
 * that 4 divides, in a scattered order, and a quarter insert. Half update other rows at random, and so some twice.
 */
function writeChanges({ database, columns, rows }: Table): Changes {
  const quarter = Math.floor(rows / 4);
  const updated = (n: string): string => `4 * (CRC32(${n}) % ${quarter}) + 1 + (${n}) % 3`;
  const [inserted, deleted] = [`${rows} + seq`, `4 * (1 + seq * 1000003 % ${quarter})`];
  const [first, second] = [updated('2 * seq'), updated('2 * seq + 1')];
  const update = 'UPDATE item SET state = (state + 1) % 5, min_price = min_price + 1, modify_time = NOW()';
  console.error('Writing the changes.');
  database.sql(`DELIMITER //
    SET autocommit = 0;
    FOR seq IN 1..${quarter} DO
      ${update} WHERE id = ${first};
      INSERT INTO item SELECT ${inserted}, ${columns.slice(1).map(({ name }) => name)} FROM item WHERE id = 4 * seq - 1;
      ${update} WHERE id = ${second};
      DELETE FROM item WHERE id = ${deleted};
      IF seq % 5 = 0 THEN COMMIT; END IF;
    END FOR;
    COMMIT //`);
  const keySum = database.sql(`SELECT SUM(${[inserted, first, second, deleted].join(' + ')}) FROM seq_1_to_${quarter}`);
  return { count: 4 * quarter, digest: [quarter, 2 * quarter, quarter, keySum].join(' ') };
}

export const mirror: Scenario = async ({ work, scaled }) => {
  const source = onMariaDb(scaled(SMALL), work);
  const debezium = await debeziumFromHere(source.table, work);
  let changes!: Changes;
  const own = await mirrorOf(source, work, () => {
    changes = writeChanges(source.table);
  });
  const inspect: Contender['inspect'] = async (stdout, seconds) => ({
    ...(await own.inspect?.(stdout, seconds)),
    'Seconds compared': seconds,
  });
  const peer = { ...debezium(changes), serverId: own.serverId };
  const says = 'A fifth of the time that Debezium needs after its start-up';
  return {
    title: `${spell(changes.count)} changes from the log to Iceberg`,
    contenders: [{ ...own, inspect }, peer],
    targets: [{ says, of: own.name, figure: 'Seconds compared', limit: 1 / 5, against: [peer.name] }],
    cleanUp: own.cleanUp,
  };
};

/** A mirror of each database, which is one statement behind, or none. */
async function mirrorsOf(rows: number, work: string, statement?: string): Promise<Omit<Contest, 'title'>> {
  const contenders: Mirror[] = [];
  for (const open of [onMariaDb, onPostgres]) {
    const source = open(rows, work);
    contenders.push(await mirrorOf(source, work, () => statement && source.sql(statement)));
  }
  return {
    contenders,
    async cleanUp(): Promise<void> {
      for (const each of contenders) await each.cleanUp();
    },
  };
}

export const mirrorIdle: Scenario = async ({ work, scaled }) => {
  const mirrors = await mirrorsOf(scaled(SMALL), work);
  return {
    ...mirrors,
    title: `A mirror of ${spell(scaled(SMALL))} rows in Iceberg, with no changes`,
    targets: mirrors.contenders.map(({ name }) => ({
      says: `${name}: under 2 s`,
      of: name,
      figure: 'Seconds',
      limit: 2,
    })),
  };
};

export const mirrorTransaction: Scenario = async ({ work, scaled }) => {
  const mirrors = await mirrorsOf(scaled(ONE_TRANSACTION), work, 'UPDATE item SET min_price = min_price + 1');
  return {
    ...mirrors,
    title: `One transaction that updates ${spell(scaled(ONE_TRANSACTION))} rows, from the log to Iceberg`,
    targets: mirrors.contenders.map(({ name }) => ({
      says: `${name}: under 1 GB`,
      of: name,
      figure: 'Peak MB',
      limit: 1000,
    })),
  };
};
