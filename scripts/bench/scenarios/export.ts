import { mkdtempSync } from 'node:fs';
import { loadData } from '../contenders/client';
import { decant, decantExport } from '../contenders/decant';
import { sparkExport } from '../contenders/spark';
import { sqoopDirectExport, sqoopExport } from '../contenders/sqoop';
import { loginFlags } from '../contenders/sqoop-flags';
import type { ExportTask } from '../contenders/tasks';
import { expectTable, inDuckDb } from '../data/digests';
import { loadDataText } from '../data/readers';
import { item } from '../data/samples';
import { Table } from '../data/table';
import type { Contender } from '../measure/race';
import { CONNECTIONS, type Scenario, SMALL, spell, timeTarget } from './scenario';

const COPY = 'item_copy';
const [INSERT, REPLACE] = ['Decant, insert', 'Decant, `--replace`'];

interface TargetTable {
  /** Whether it starts with as many other rows, whose keys are all lower. */
  isFilled?: boolean;
  indexed?: string[];
}

export const dropCopy = ({ database }: Table): void => void database.sql(`DROP TABLE IF EXISTS ${COPY}`);

/** Every contender reads the same files. Sqoop cannot read a line break inside a value, so those become spaces. */
export async function exportTask(source: Table, work: string, target: TargetTable = {}): Promise<ExportTask> {
  const { database, columns, rows } = source;
  const select = (values: Record<string, string>): string =>
    `SELECT ${columns.map(({ name }) => `${values[name] ?? name} AS ${name}`)} FROM ${source.name}`;
  const slogan = "REPLACE(slogan, '\\n', ' ')";
  const marked = (value: string): string => `COALESCE(${value}, '\\\\N')`;

  const dir = mkdtempSync(`${work}/text-`);
  const lines = select({ slogan: marked(slogan), max_price: marked('max_price') });
  const files = await Promise.all(
    source.ranges(CONNECTIONS).map(async (range, i) => {
      const file = `${dir}/part-${i}`;
      await database.dump(`${lines} WHERE ${range}`, file, '--raw');
      return file;
    }),
  );

  const indexes = (target.indexed ?? []).map((name) => `CREATE INDEX ${name} ON ${COPY} (${name});`);
  const create = `DROP TABLE IF EXISTS ${COPY}; CREATE TABLE ${COPY} LIKE ${source.name}; ${indexes.join('')}`;
  database.sql(create);
  const oldRows = target.isFilled ? [select({ id: `id - ${rows}` })] : [];
  // Without its checks, MariaDB fills an empty table in bulk.
  const fill = oldRows.map((query) => `SET unique_checks = 0, foreign_key_checks = 0; INSERT INTO ${COPY} ${query}`);
  return {
    table: new Table(database, COPY, rows),
    connections: CONNECTIONS,
    work,
    dir,
    files,
    reset: () => void database.sql(`${create} ${fill}`),
    check: await expectTable(source, [...oldRows, select({ slogan })].join(' UNION ALL '), COPY),
  };
}

/** Decant's insert, from the same rows as DuckDB writes them. */
async function fromParquet(task: ExportTask): Promise<Contender> {
  const { table, files, connections, work } = task;
  const dir = mkdtempSync(`${work}/parquet-`);
  for (const [i, file] of files.entries()) {
    await inDuckDb(`COPY (${loadDataText(file, table.columns)}) TO '${dir}/${i}.parquet'`);
  }
  const flags = [...loginFlags(table.database, connections), '--table', table.name, '--export-dir', `file://${dir}`];
  return { ...decantExport(`${INSERT} from Parquet`, task), commands: [decant('export', ...flags)] };
}

const insertingPeers = (task: ExportTask): Contender[] => [
  sqoopDirectExport(task),
  sqoopExport(task),
  sparkExport(task),
];

export const exportToEmpty: Scenario = async ({ work, scaled }) => {
  const task = await exportTask(item(scaled(SMALL)), work);
  const [insert, replace] = [decantExport(INSERT, task), decantExport(REPLACE, task, '--replace')];
  const [parquet, floor] = [await fromParquet(task), loadData(task)];
  return {
    title: `${spell(scaled(SMALL))} rows into an empty table`,
    contenders: [insert, parquet, replace, floor, ...insertingPeers(task)],
    targets: [
      timeTarget('An insert within 1.25 times `LOAD DATA`', insert, 1.25, [floor]),
      timeTarget('`--replace` within 1.25 times `LOAD DATA`', replace, 1.25, [floor]),
      timeTarget('No slower from Parquet than from text', parquet, 1, [insert]),
    ],
    cleanUp: () => dropCopy(task.table),
  };
};

export const exportToFilled: Scenario = async ({ work, scaled }) => {
  const task = await exportTask(item(scaled(SMALL)), work, { isFilled: true });
  const [insert, floor] = [decantExport(INSERT, task), loadData(task)];
  return {
    title: `${spell(scaled(SMALL))} rows into a filled table`,
    contenders: [insert, floor, ...insertingPeers(task)],
    targets: [timeTarget('An insert within 1.9 times `LOAD DATA`', insert, 1.9, [floor])],
    cleanUp: () => dropCopy(task.table),
  };
};

export const exportToIndexed: Scenario = async ({ work, scaled }) => {
  const task = await exportTask(item(scaled(SMALL)), work, { indexed: ['merchant_id', 'name', 'create_time'] });
  const [replace, floor] = [decantExport(REPLACE, task, '--replace'), loadData(task)];
  return {
    title: `${spell(scaled(SMALL))} rows, with three indexes`,
    contenders: [replace, floor],
    targets: [timeTarget('`--replace` ahead of `LOAD DATA`', replace, 1, [floor])],
    cleanUp: () => dropCopy(task.table),
  };
};
