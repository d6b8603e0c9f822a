import { strictEqual } from 'node:assert';
import { readdirSync } from 'node:fs';
import { decant, decantImport } from '../contenders/decant';
import { loginFlags } from '../contenders/sqoop-flags';
import { rfc4180 } from '../data/readers';
import { item, manyTables } from '../data/samples';
import { largestHistory } from '../measure/history';
import type { Contender } from '../measure/race';
import type { Figures } from '../results';
import { type Contest, importTask, type Scenario, spell } from './scenario';

/** In each split or table. So few that the time is the orchestration's. */
const ROWS = 10;
const CONNECTIONS = 4;

function inspector(count: number): Contender['inspect'] {
  return async (stdout, seconds): Promise<Figures> => ({
    'ms for each': (1000 * seconds) / count,
    ...(await largestHistory(JSON.parse(stdout).workflowId)),
  });
}

function growth(title: string, few: Contender, many: Contender): Contest {
  const of = many.name;
  return {
    title,
    contenders: [few, many],
    targets: [
      { says: 'Time in proportion, within 10%', of, figure: 'ms for each', limit: 1.1, against: [few.name] },
      { says: "Within Temporal's 51,200 events", of, figure: 'Most events', limit: 51_200 },
      { says: "Within Temporal's 50,000 kB", of, figure: 'Most history kB', limit: 50_000 },
    ],
  };
}

function expectEntries(dir: string, prefix: string, count: number): void {
  const found = readdirSync(dir).filter((name) => name.startsWith(prefix)).length;
  strictEqual(found, count, `${dir} has ${found} of ${count} entries.`);
}

async function splitsOf(wanted: number, work: string): Promise<Contender> {
  const perMap = Math.ceil(wanted / CONNECTIONS);
  const count = perMap * CONNECTIONS;
  const task = await importTask(item(count * ROWS), work, { connections: CONNECTIONS });
  const contender = decantImport(`Decant, ${spell(count)} splits`, task, '--split-per-map', String(perMap));
  return {
    ...contender,
    inspect: inspector(count),
    check(): Promise<void> | void {
      expectEntries(task.destination.dir, 'part-', count);
      return contender.check();
    },
  };
}

async function tablesOf(count: number, work: string): Promise<Contender> {
  const { table, destination, check } = await importTask(item(count * ROWS), work);
  const login = loginFlags(manyTables(table, count), CONNECTIONS);
  return {
    name: `Decant, ${spell(count)} tables`,
    isPeer: false,
    commands: [decant('import-all-tables', ...login, '--warehouse-dir', destination.url as string)],
    reset: () => destination.clear(),
    inspect: inspector(count),
    check(): Promise<void> {
      expectEntries(destination.dir, 't', count);
      return check(`${destination.dir}/t*`, rfc4180);
    },
  };
}

export const manySplits: Scenario = async ({ work, scaled }) =>
  growth('Tiny splits', await splitsOf(scaled(1000), work), await splitsOf(scaled(10_000), work));

export const tinyTables: Scenario = async ({ work, scaled }) => {
  const contender = await tablesOf(scaled(100), work);
  return {
    title: 'Tiny tables',
    contenders: [contender],
    targets: [{ says: 'Under 72.7 ms each', of: contender.name, figure: 'ms for each', limit: 72.7 }],
  };
};

export const moreTables: Scenario = async ({ work, scaled }) =>
  growth('More tiny tables', await tablesOf(scaled(100), work), await tablesOf(scaled(1000), work));
