import { mkdirSync } from 'node:fs';
import { decant } from '../contenders/decant';
import { install, PEER_FILES } from '../contenders/install';
import { SQOOP_QUOTING, sqoop } from '../contenders/sqoop';
import { localFolder } from '../data/destinations';
import { compare } from '../data/digests';
import { expectPostgresItem, ITEM_COLUMNS, type PostgresDatabase, postgresItem } from '../data/postgres';
import { backslashedQuotes, psqlCsv, type Reader, rfc4180, snappyParquet } from '../data/readers';
import { evenRanges } from '../data/table';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';
import { useService } from '../services';
import { CONNECTIONS, memoryTarget, type Scenario, type Setting, SMALL, spell, TINY, timeTarget } from './scenario';

const loginTo = ({ url }: PostgresDatabase): string[] => [
  '--connect',
  url,
  '--username',
  'postgres',
  '-m',
  `${CONNECTIONS}`,
];

interface Importers {
  title: string;
  database: PostgresDatabase;
  dir: string;
  ranges: string[];
  /** Those that Decant and Sqoop share. */
  flags: string[];
  own(reader: Reader, ...flags: string[]): Contender;
  peer(name: string, reader: Reader, ...commands: Command[]): Contender;
}

/** The contenders of an import. Their files must hold the rows that `psql` prints. */
async function importers({ work, scaled }: Setting): Promise<Importers> {
  const rows = scaled(SMALL);
  const { port, processId } = useService('postgres');
  const database = postgresItem(rows, port);
  const { dir, url, clear } = localFolder(work);
  const checkFiles = await expectPostgresItem(database, work);

  const peer = (name: string, reader: Reader, ...commands: Command[]): Contender => ({
    name,
    isPeer: true,
    commands,
    serverId: processId,
    reset: clear,
    check: () => checkFiles(dir, reader),
  });
  const flags = [...loginTo(database), '--table', 'item', '--target-dir', url];
  const own = (reader: Reader, ...more: string[]): Contender => ({
    ...peer('Decant', reader, decant('import', ...flags, ...more)),
    isPeer: false,
  });
  return {
    database,
    dir,
    ranges: evenRanges(rows, CONNECTIONS),
    flags,
    peer,
    own,
    title: `${spell(rows)} rows from PostgreSQL`,
  };
}

export const postgresText: Scenario = async (setting) => {
  const { database, dir, ranges, peer, own, title } = await importers(setting);
  const copies = ranges.map((range, i) => ({
    argv: database.client(`--command=\\copy (SELECT * FROM item WHERE ${range}) TO pstdout (FORMAT csv)`),
    stdout: `${dir}/${i}.csv`,
  }));
  const [first, psql] = [own(rfc4180), peer('`psql \\copy`, side by side', psqlCsv, ...copies)];
  return {
    title: `${title} to text`,
    contenders: [first, psql],
    targets: [timeTarget('No slower than `psql`', first, 1, [psql]), memoryTarget(first, 700)],
  };
};

export const postgresParquet: Scenario = async (setting) => {
  const { database, dir, ranges, peer, own, title } = await importers(setting);
  const script = [`${install('postgres')}/venv/bin/python`, `${PEER_FILES}/postgres/to_parquet.py`];
  const peers = ['DuckDB', 'ConnectorX', 'ADBC'].map((library) =>
    peer(library, snappyParquet, { argv: [...script, JSON.stringify({ library, uri: database.uri, ranges, dir })] }),
  );
  const first = own(snappyParquet, '--as-parquetfile');
  return {
    title: `${title} to Parquet`,
    contenders: [first, ...peers],
    targets: [timeTarget('No slower than any peer', first, 1, peers), memoryTarget(first, 700)],
  };
};

/** Gives Decant the driver and the Java 8 that Sqoop has. */
function byJdbc(...args: string[]): Command {
  const home = install('sqoop');
  return { ...decant(...args, '--use-jdbc'), env: { JAVA_HOME: `${home}/programs`, SQOOP_HOME: home } };
}

export const jdbcText: Scenario = async (setting) => {
  const { flags, peer, title } = await importers(setting);
  const first = { ...peer('Decant', rfc4180, byJdbc('import', ...flags)), isPeer: false };
  const command = sqoop('import', { ...setting, connections: CONNECTIONS }, [...flags, ...SQOOP_QUOTING]);
  const rival = peer('Sqoop', backslashedQuotes, command);
  return {
    title: `${title} to text, by JDBC`,
    contenders: [first, rival],
    targets: [timeTarget("0.6 of Sqoop's time", first, 0.6, [rival]), memoryTarget(first, 900)],
  };
};

interface Exporters {
  /** Decant's. */
  args: string[];
  /** `psql` loading the same file. */
  bare: Command;
  /** Each run starts from an empty table, and the statements `before`. */
  contender(name: string, command: Command, ...before: string[]): Contender;
  cleanUp(): void;
}

function exporters(rows: number, work: string): Exporters {
  const { port, processId } = useService('postgres');
  const database = postgresItem(rows, port);
  const file = `${work}/input/rows.csv`;
  const options = "(FORMAT csv, NULL 'null')";
  mkdirSync(`${work}/input`);
  database.sql(
    `\\copy item TO '${file}' ${options}`,
    'DROP TABLE IF EXISTS item_copy',
    'CREATE TABLE item_copy (LIKE item INCLUDING ALL)',
  );
  const digest = (table: string): string =>
    database.sql(`SELECT count(*) || ' rows, hash ' || sum(hashtextextended(t::text, 0)) FROM ${table} t`);
  const expected = digest('item');
  const flags = ['--table', 'item_copy', '--export-dir', `file://${work}/input`, '--input-optionally-enclosed-by', '"'];
  return {
    args: ['export', ...loginTo(database), ...flags],
    bare: { argv: database.client(`--command=\\copy item_copy FROM '${file}' ${options}`) },
    contender: (name, command, ...before) => ({
      name,
      isPeer: false,
      commands: [command],
      serverId: processId,
      reset: () => void database.sql('TRUNCATE item_copy', ...before, 'VACUUM ANALYZE item_copy', 'CHECKPOINT'),
      check: () => compare(digest('item_copy'), expected),
    }),
    cleanUp: () => void database.sql('DROP TABLE item_copy'),
  };
}

/** Decant also removes as many old rows, which the bare `\copy` is spared. */
export const postgresReplace: Scenario = async ({ work, scaled }) => {
  const { args, bare, contender, cleanUp } = exporters(scaled(SMALL), work);
  // Their ids differ, so that a replace which did nothing would show.
  const oldRows = `INSERT INTO item_copy SELECT id + 1, ${ITEM_COLUMNS.slice(1).map(({ name }) => name)} FROM item`;
  const replace = contender('Decant, `--replace` of as many', decant(...args, '--replace'), oldRows);
  const floor = contender('`psql \\copy`, into an empty table', bare);
  return {
    title: `${spell(scaled(SMALL))} rows into PostgreSQL`,
    contenders: [replace, floor],
    targets: [timeTarget('Within 2.5 times `\\copy`', replace, 2.5, [floor]), memoryTarget(replace, 700)],
    cleanUp,
  };
};

export const jdbcExport: Scenario = async ({ work, scaled }) => {
  const { args, contender, cleanUp } = exporters(scaled(TINY), work);
  return {
    title: `${spell(scaled(TINY))} rows into PostgreSQL, by JDBC`,
    contenders: [contender('Decant', byJdbc(...args)), contender('Decant, without JDBC', decant(...args))],
    cleanUp,
  };
};
