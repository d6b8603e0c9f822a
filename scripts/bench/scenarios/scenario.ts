import type { ImportTask } from '../contenders/tasks';
import { localFolder } from '../data/destinations';
import { expectFiles } from '../data/digests';
import type { Table } from '../data/table';
import type { Contender } from '../measure/race';
import type { Target } from '../results';

/** For a job that is slow to run or to check. */
export const TINY = 200_000;
export const SMALL = 2_000_000;
export const LARGE = 20_000_000;
export const CONNECTIONS = 2;

export interface Setting {
  /** An empty folder, which is removed afterwards. */
  work: string;
  /** Applies --scale to a number of rows, splits or tables. */
  scaled(count: number): number;
}

export interface Contest {
  title: string;
  /** The first is the one that the others are compared with. */
  contenders: Contender[];
  targets?: Target[];
  /** In place of --rounds, for figures that do not vary. */
  rounds?: number;
  cleanUp?(): Promise<void> | void;
}

/** Makes the tables and installs the peers that its contest needs. */
export type Scenario = (setting: Setting) => Promise<Contest>;

export async function importTask(table: Table, work: string, changes: Partial<ImportTask> = {}): Promise<ImportTask> {
  const check = changes.check ?? (await expectFiles(table, work, changes.filter));
  table.warm();
  return { table, work, connections: CONNECTIONS, destination: localFolder(work), check, ...changes };
}

/** That a contender takes at most `limit` times as long as the fastest of its rivals. */
export function timeTarget(says: string, contender: Contender, limit: number, rivals: Contender[]): Target {
  return { says, of: contender.name, figure: 'Seconds', limit, against: rivals.map(({ name }) => name) };
}

export function memoryTarget({ name }: Contender, limit: number): Target {
  return { says: `Under ${spell(limit)} MB`, of: name, figure: 'Peak MB', limit };
}

export function spell(count: number): string {
  return count >= 1e6 ? `${count / 1e6} million` : count.toLocaleString('en-US');
}
