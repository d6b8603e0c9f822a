import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Each figure's name is its column's heading, and gives the decimals to print. */
export const DECIMALS = {
  Seconds: 2,
  'CPU seconds': 1,
  "Database's CPU": 1,
  'Other CPU': 1,
  'Peak MB': 0,
  'Planning, % of the run': 1,
  'ms for each': 1,
  'ms for all': 1,
  String: 1,
  Decimal: 1,
  Double: 1,
  Timestamp: 1,
  'Large integer': 1,
  'Written MB': 1,
  'Written, % of the table': 1,
  'Start-up left out': 1,
  'Seconds compared': 1,
  Histories: 0,
  'Most events': 0,
  'Most history kB': 0,
};

export type Figure = keyof typeof DECIMALS;
export type Figures = Partial<Record<Figure, number>>;

/** What one contender did. */
export interface Entry {
  name: string;
  isPeer: boolean;
  runs: Figures[];
  failure?: string;
  wrongOutput?: string;
}

export const isDecant = ({ name }: Entry): boolean => name.startsWith('Decant');

/** Met when a contender's figure is at most `limit`, or with `against`, at most `limit` times the lowest of theirs. */
export interface Target {
  says: string;
  of: string;
  figure: Figure;
  limit: number;
  against?: string[];
}

export interface Result {
  title: string;
  machine: string;
  entries: Entry[];
  targets: Target[];
}

const PEAKS: Figure[] = ['Peak MB', 'Most events', 'Most history kB'];

/** The highest of the runs for a peak, and otherwise their median. NaN if there is none. */
export function figureOf({ runs }: Entry, figure: Figure): number {
  const values = runs.map((run) => run[figure] ?? NaN).sort((a, b) => a - b);
  const at = (i: number): number => values[i] ?? NaN;
  const last = values.length - 1;
  return PEAKS.includes(figure) ? at(last) : (at(Math.floor(last / 2)) + at(Math.ceil(last / 2))) / 2;
}

export const resultFile = (folder: string, scenario: string): string => join(folder, `${scenario}.json`);

export function saveResult(folder: string, scenario: string, result: Result): void {
  writeFileSync(resultFile(folder, scenario), JSON.stringify(result, undefined, 2));
}

export function loadResult(folder: string, scenario: string): Result | undefined {
  const file = resultFile(folder, scenario);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}
