import { execFileSync } from 'node:child_process';
import { messageOf } from '../../../job/errors';
import { serverProcessId } from '../data/database';
import { type Entry, type Figures, figureOf } from '../results';
import { type Command, execute } from './execute';
import { cpuSecondsOf, machineCpuSeconds, watchDescendants } from './processes';

export interface Contender {
  name: string;
  /** A peer's failure is a result. Any other ends the race. */
  isPeer: boolean;
  /** Run at the same time. */
  commands: Command[];
  /** The process of its database, if that is not the usual MariaDB. */
  serverId?: number;
  /** Before each run, outside the clock. */
  reset?(): Promise<void> | void;
  /** After each run, or a peer's first. Fails unless the output's contents are right. */
  check(): Promise<void> | void;
  /** More figures of a run. */
  inspect?(stdout: string, seconds: number): Promise<Figures>;
}

/** A peer that takes longer than this runs in the first round only. */
const SLOW_PEER_SECONDS = 8;

export interface Rules {
  rounds: number;
  /** The same for any contender. */
  onceOver: number;
}

/** Runs the contenders in turn, so that a slow minute falls on all of them. Yields all entries after each round. */
export async function* race(contenders: Contender[], { rounds, onceOver }: Rules): AsyncGenerator<Entry[]> {
  const entries = contenders.map(({ name, isPeer }): Entry => ({ name, isPeer, runs: [] }));
  const isQuick = (entry: Entry): boolean =>
    figureOf(entry, 'Seconds') <= Math.min(onceOver, entry.isPeer ? SLOW_PEER_SECONDS : Infinity);
  let remaining = entries;
  for (let round = 1; round <= rounds; round++) {
    for (const entry of remaining) await takeTurn(contenders[entries.indexOf(entry)] as Contender, entry);
    yield entries;
    if (round === 1) remaining = remaining.filter(isQuick);
    remaining = remaining.filter(({ failure }) => !failure);
  }
}

export async function runUntimed({ reset, commands }: Contender): Promise<void> {
  await reset?.();
  await Promise.all(commands.map(execute));
}

async function takeTurn(contender: Contender, entry: Entry): Promise<void> {
  await contender.reset?.();
  let hasRun = false;
  try {
    const figures = await measure(contender);
    entry.runs.push(figures);
    hasRun = true;
    console.error(`  ${contender.name}: ${figures.Seconds?.toFixed(1)} s`);
    if (!contender.isPeer || entry.runs.length === 1) await contender.check();
  } catch (error) {
    const message = `${contender.name} ${hasRun ? 'gave a wrong output' : 'failed'}: ${messageOf(error)}`;
    if (!contender.isPeer) throw new Error(message);
    console.error(message);
    entry[hasRun ? 'wrongOutput' : 'failure'] = messageOf(error).split('\n')[0];
  }
}

async function measure({ commands, serverId = serverProcessId(), inspect }: Contender): Promise<Figures> {
  // Otherwise this run would pay for writing out the last one's files.
  execFileSync('sync');
  const [serverBefore, machineBefore] = [cpuSecondsOf(serverId), machineCpuSeconds()];
  const stopWatching = watchDescendants();
  const start = performance.now();
  const running = commands.map(execute);
  await Promise.allSettled(running);
  const seconds = (performance.now() - start) / 1000;
  const sampledBytes = stopWatching();
  const [serverCpu, machineCpu] = [cpuSecondsOf(serverId) - serverBefore, machineCpuSeconds() - machineBefore];

  const outcomes = await Promise.all(running);
  const ownCpu = outcomes.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0);
  return {
    Seconds: seconds,
    'CPU seconds': ownCpu,
    "Database's CPU": serverCpu,
    'Other CPU': Math.max(0, machineCpu - ownCpu - serverCpu),
    // Samples can miss a peak, and GNU time knows only the largest process.
    'Peak MB': Math.max(sampledBytes, ...outcomes.map(({ peakBytes }) => peakBytes)) / 1e6,
    ...(await inspect?.(outcomes.map(({ stdout }) => stdout).join(''), seconds)),
  };
}
