import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '../../job/errors';
import { serverVersion } from './data/database';
import { CACHE, ROOT, remove } from './folders';
import { type Rules, race } from './measure/race';
import { chart } from './report/chart';
import { figuresTable, targetsTable } from './report/markdown';
import { loadResult, type Result, resultFile, saveResult } from './results';
import { SECTIONS, type Section } from './scenarios';
import type { Scenario } from './scenarios/scenario';
import { releaseServices } from './services';

const NAMES = SECTIONS.flatMap(({ scenarios }) => Object.keys(scenarios));
const CHARTED = ['text', 'parquet', 'text-large', 'parquet-large', 'export', 'export-filled'];

const USAGE = `Usage: npm run bench -- [OPTION]... [SCENARIO]...

  --rounds N       Run each command N times. The default is 3.
  --once-over S    Do not repeat a command that takes over S seconds. The default is 60, and a slow peer runs once anyway.
  --without REGEX  Leave out the peers whose names match, such as 'Sqoop|Spark'.
  --scale X        Multiply the numbers of rows, splits and tables by X, such as 0.01 for a trial.
  --prepare        Install the peers and make the tables, but measure nothing.
  --report         Print the saved results as the manual's tables, and draw their chart.

The scenarios, all of which run by default: ${NAMES.join(' ')}`;

interface Options extends Rules {
  without?: RegExp;
  scale: number;
  /** Holds the results of this scale. */
  folder: string;
}

function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const commit = execFileSync('git', ['log', '-1', '--format=%h'], { cwd: ROOT, encoding: 'utf8' }).trim();
  return `${cpus().length} cores of ${cpus()[0]?.model}, ${memory}, Node ${process.version}, ${serverVersion()}, at ${commit}`;
}

async function run(name: string, { without, scale, folder, ...rules }: Options): Promise<void> {
  console.error(`${name}:`);
  const work = join(folder, 'work');
  remove(work);
  // A run that fails must not leave older figures for the report.
  if (rules.rounds > 0) remove(resultFile(folder, name));
  mkdirSync(work, { recursive: true });
  const scaled = (count: number): number => Math.ceil(count * scale);
  const { scenarios, figures } = SECTIONS.find((section) => name in section.scenarios) as Section;
  const { title, targets = [], rounds, cleanUp, contenders } = await (scenarios[name] as Scenario)({ work, scaled });
  const starters = contenders.filter(({ name, isPeer }) => !(isPeer && without?.test(name)));

  let result: Result | undefined;
  for await (const entries of race(starters, { ...rules, rounds: Math.min(rules.rounds, rounds ?? Infinity) })) {
    result = { title, machine: describeMachine(), entries, targets };
    saveResult(folder, name, result);
  }
  if (result) console.log(`${figuresTable([result], figures)}\n`);
  if (result?.targets.length) console.log(`${targetsTable([result])}\n`);
  await cleanUp?.();
  remove(work);
}

function report(names: string[], { scale, folder }: Options): void {
  const load = (some: string[]): Result[] =>
    some.filter((name) => names.includes(name)).flatMap((name) => loadResult(folder, name) ?? []);
  const results = load(NAMES);
  if (results.length === 0) throw new Error(`${folder} has no results. Run the benchmark first.`);
  console.log(`## Targets\n\n${targetsTable(results)}\n`);
  for (const { heading, figures, scenarios } of SECTIONS) {
    const some = load(Object.keys(scenarios));
    if (some.length > 0) console.log(`## ${heading}\n\n${figuresTable(some, figures)}\n`);
  }
  for (const machine of new Set(results.map((result) => result.machine))) {
    const measured = names.filter((name) => loadResult(folder, name)?.machine === machine);
    console.error(`Measured on ${machine}: ${measured.join(' ')}`);
  }

  // A trial's chart stays out of the manual.
  const file = join(scale === 1 ? join(ROOT, 'docs') : folder, 'performance.svg');
  writeFileSync(file, chart(load(CHARTED)));
  console.error(`Wrote ${file}.`);
}

function fail(error: unknown): void {
  console.error(messageOf(error));
  process.exitCode = 1;
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    options: {
      rounds: { type: 'string', default: '3' },
      'once-over': { type: 'string', default: '60' },
      without: { type: 'string' },
      scale: { type: 'string', default: '1' },
      prepare: { type: 'boolean' },
      report: { type: 'boolean' },
      help: { type: 'boolean' },
    },
    allowPositionals: true,
  });
  if (values.help) return console.log(USAGE);
  const [rounds, onceOver, scale] = [Number(values.rounds), Number(values['once-over']), Number(values.scale)];
  const names = positionals.length > 0 ? positionals : NAMES;
  const isValid = Number.isInteger(rounds) && rounds > 0 && onceOver >= 0 && scale > 0;
  if (!isValid || !names.every((name) => NAMES.includes(name))) throw new Error(USAGE);

  const options: Options = {
    rounds: values.prepare ? 0 : rounds,
    onceOver,
    without: values.without ? new RegExp(values.without) : undefined,
    scale,
    folder: join(CACHE, `scale-${scale}`),
  };
  if (values.report) return report(names, options);
  for (const name of names) await run(name, options).catch(fail).finally(releaseServices);
}

main().catch(fail);
