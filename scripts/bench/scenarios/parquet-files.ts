import { decantImport } from '../contenders/decant';
import { duckdb, pyarrowRewrite, pythonScript } from '../contenders/python';
import { localFolder, sizesOfFiles, totalBytes } from '../data/destinations';
import { compare } from '../data/digests';
import { FIRST_LARGE_ID, orders } from '../data/samples';
import type { Table } from '../data/table';
import { type Contender, runUntimed } from '../measure/race';
import type { Figure, Figures } from '../results';
import { importTask, type Scenario, SMALL, spell } from './scenario';

export function parquetSize(sample: (rows: number) => Table): Scenario {
  return async ({ work, scaled }) => {
    const task = await importTask(sample(scaled(SMALL)), work);
    const { dir } = task.destination;
    const inspect = async (): Promise<Figures> => ({ 'Written MB': totalBytes(sizesOfFiles(dir, '.parquet')) / 1e6 });
    // PyArrow cannot read a database, so it is given DuckDB's files.
    const source = localFolder(`${work}/source`);
    await runUntimed(duckdb({ ...task, destination: source }));
    const [decant, pyarrow] = [decantImport('Decant', task, '--as-parquetfile'), pyarrowRewrite(task, source.dir)];
    const says = "Parquet no larger than PyArrow's";
    return {
      title: `${spell(task.table.rows)} rows of \`${task.table.name}\``,
      contenders: [decant, pyarrow, duckdb(task)].map((contender) => ({ ...contender, inspect })),
      targets: [{ says, of: decant.name, figure: 'Written MB', limit: 1, against: [pyarrow.name] }],
      rounds: 1,
    };
  };
}

/** A condition for each of these. */
export const FILTER_FIGURES: Figure[] = ['String', 'Decimal', 'Double', 'Timestamp', 'Large integer'];

/** Each keeps a few neighbouring rows, so a reader can skip whatever has bounds that exclude them. */
export const inOrder = (rows: number): string[] => [
  `invoice = 'INV-${String(Math.ceil(rows / 3)).padStart(9, '0')}'`,
  'shipping_fee = 4.25',
  'exchange_rate > 1.198',
  "ordered_at >= '2024-07-01 00:00:00' AND ordered_at < '2024-07-02 00:00:00'",
  `order_number = ${FIRST_LARGE_ID + 4096n * BigInt(Math.ceil(rows / 5))}`,
];

/** Each keeps rows from all over the table. */
export const scattered = (): string[] => [
  "status = 'returned'",
  'total > 900',
  'weight > 19',
  "customer_since < '2015-02-01 00:00:00'",
  `warehouse_id = ${FIRST_LARGE_ID + 4096n}`,
];

/** DuckDB filters the files that Decant wrote, and those that it wrote itself. */
export function parquetFilters(title: string, conditionsFor: (rows: number) => string[]): Scenario {
  return async ({ work, scaled }) => {
    const task = await importTask(orders(scaled(SMALL)), work);
    const { table } = task;
    const conditions = conditionsFor(table.rows);
    const answers = conditions.map((condition) => `SUM(${condition}), SUM(IF(${condition}, quantity, NULL))`);
    const query = `SELECT CONCAT_WS(' ', ${answers}) FROM ${table.name}`;
    const expected = await table.remember(query, () => table.database.sql(query));

    async function filtering(name: string, write: typeof duckdb): Promise<Contender> {
      const destination = localFolder(`${work}/${name}`);
      await runUntimed(write({ ...task, destination }));
      let found: { ms: number; answer: string }[] = [];
      return {
        name: `${name}'s files`,
        isPeer: false,
        commands: [pythonScript('duckdb_filters.py', destination.dir, ...conditions)],
        async inspect(stdout): Promise<Figures> {
          found = JSON.parse(stdout);
          const times = Object.fromEntries(found.map(({ ms }, i) => [FILTER_FIGURES[i], ms]));
          return { 'ms for all': found.reduce((sum, { ms }) => sum + ms, 0), ...times };
        },
        check: () => compare(found.map(({ answer }) => answer).join(' '), expected),
      };
    }

    const decant = await filtering('Decant', (each) => decantImport('Decant', each, '--as-parquetfile'));
    const own = await filtering('DuckDB', duckdb);
    const says = "As fast on Decant's files as on DuckDB's";
    return {
      title,
      contenders: [decant, own],
      targets: [{ says, of: decant.name, figure: 'ms for all', limit: 1, against: [own.name] }],
    };
  };
}
