import { decantImport } from '../contenders/decant';
import { sparkIceberg } from '../contenders/spark';
import { sizesOfFiles, totalBytes } from '../data/destinations';
import { expectFiles } from '../data/digests';
import { icebergTable } from '../data/iceberg';
import { item } from '../data/samples';
import { Table } from '../data/table';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';
import { mergeOfEdits } from './merge';
import { importTask, type Scenario, SMALL, spell, timeTarget } from './scenario';

const [EARLY_RUN, LATE_RUN] = [5, 500];
const ROWS_A_RUN = 1000;

export const iceberg: Scenario = async ({ work, scaled }) => {
  const plain = await importTask(item(scaled(SMALL)), work);
  const task = { ...plain, destination: await icebergTable(work, 'item') };
  const decant = decantImport('Decant', task);
  const parquet = decantImport('Decant, plain Parquet', plain, '--as-parquetfile');
  const spark = sparkIceberg(task);
  return {
    title: `${spell(scaled(SMALL))} rows to Iceberg`,
    contenders: [decant, parquet, spark],
    targets: [
      timeTarget('Within 15% of plain Parquet', decant, 1.15, [parquet]),
      timeTarget("A third of Spark's time", decant, 1 / 3, [spark]),
    ],
    cleanUp: () => task.destination.clear(),
  };
};

export const icebergMerge: Scenario = async (setting) => {
  const destination = await icebergTable(setting.work, 'edited');
  const { rows, merging, afresh, cleanUp } = await mergeOfEdits(setting, destination);
  const before = new Map(sizesOfFiles(destination.root));
  const tableBytes = totalBytes(sizesOfFiles(destination.root, '.parquet'));
  const inspect: Contender['inspect'] = async () => {
    const written = totalBytes(sizesOfFiles(destination.root).filter(([path, bytes]) => before.get(path) !== bytes));
    return { 'Written MB': written / 1e6, 'Written, % of the table': (100 * written) / tableBytes };
  };
  return {
    title: `A merge of 1% into ${spell(rows)} rows in Iceberg`,
    contenders: [merging, afresh].map((contender) => ({ ...contender, inspect })),
    targets: [{ says: "Under 5% of the table's bytes", of: merging.name, figure: 'Written, % of the table', limit: 5 }],
    async cleanUp(): Promise<void> {
      cleanUp();
      await destination.clear();
    },
  };
};

interface Job extends Contender {
  drop(): Promise<void>;
}

/** A job with a source and a table of its own. Its first turn is run number `first`, and each later turn the next run. */
async function runsFrom(first: number, name: string, source: Table, work: string): Promise<Job> {
  const { database } = source;
  const destination = await icebergTable(work, name);
  let copied = 0;
  function addRows(): void {
    database.sql(`INSERT INTO ${name} SELECT * FROM item WHERE id > ${copied} ORDER BY id LIMIT ${ROWS_A_RUN}`);
    copied += ROWS_A_RUN;
    if (copied > source.rows) throw new Error('item has too few rows for so many runs. Raise --scale.');
  }

  database.sql(`CREATE OR REPLACE TABLE ${name} LIKE item`);
  const task = await importTask(new Table(database, name, 0), work, {
    destination,
    check: async (dir, reader) => (await expectFiles(source, work, `id <= ${copied}`))(dir, reader),
  });
  const contender = decantImport(`Decant, from run ${first}`, task, '--incremental', 'append', '--check-column', 'id');

  async function runEarlierOnes(): Promise<void> {
    const { repeatImport } = await import('../contenders/warm-worker.js');
    const databases = { bench: { url: database.url, username: 'root' } };
    const config = { databases, stores: ['file:///'], iceberg: { url: destination.catalogUrl } };
    await destination.clear();
    await repeatImport(contender.commands[0] as Command, config, async (run) => {
      for (let number = 1, start = performance.now(); number < first; number++) {
        addRows();
        await run();
        if (number % 50 !== 0) continue;
        console.error(`  Runs ${number - 49} to ${number}: ${((performance.now() - start) / 50).toFixed(0)} ms each`);
        start = performance.now();
      }
    });
  }

  return {
    ...contender,
    async reset(): Promise<void> {
      if (copied === 0) await runEarlierOnes();
      addRows();
    },
    async drop(): Promise<void> {
      database.sql(`DROP TABLE ${name}`);
      await destination.clear();
    },
  };
}

export const icebergRuns: Scenario = async ({ work, scaled }) => {
  const source = item(scaled(SMALL));
  const early = await runsFrom(EARLY_RUN, 'early', source, work);
  const late = await runsFrom(Math.max(scaled(LATE_RUN), EARLY_RUN + 1), 'late', source, work);
  return {
    title: `Incremental loads of ${spell(ROWS_A_RUN)} rows into Iceberg`,
    contenders: [early, late],
    targets: [timeTarget('A late run within 10% of an early one', late, 1.1, [early])],
    async cleanUp(): Promise<void> {
      for (const job of [early, late]) await job.drop();
    },
  };
};
