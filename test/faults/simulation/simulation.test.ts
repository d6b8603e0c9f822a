// Runs drawn jobs through drawn storms. Exit 0 must mean that the destination is right, and any other exit that it is
// unchanged or that the message says otherwise.
import { expect } from 'vitest';
import { exportJob, importJob } from './jobs';
import { drawScenario, type Night, type Scenario } from './scenario';
import { testSeeds } from './seeds';
import type { Servers } from './servers';
import { openShop } from './shop';
import { starterFor } from './starters';
import { ADMITS_DOUBT, storm } from './storm';

async function simulate(scenario: Scenario, servers: Servers, dir: string, note: (text: string) => void) {
  const shop = await openShop(servers, scenario);
  const starter = starterFor(servers, scenario, shop, dir);
  try {
    const job = scenario.mode.startsWith('export')
      ? await exportJob(scenario, shop, `${dir}/lake`, starter.succeed)
      : importJob(scenario, shop, `${dir}/lake`);
    shop.startWriters();

    /** Gives the line until the run has an outcome, and holds the destination to that. */
    async function runAndJudge(line: string[], night?: Night) {
      const before = await job.read();
      const started = await shop.mark();
      const run = await starter.start(line);
      if (night) await storm(night, run, job, shop, servers);
      let end = await run.finished;
      if (end.code === 75) expect(end.stderr, 'a failure that invites a retry').not.toMatch(ADMITS_DOUBT);
      // Whoever is told nothing, or that the outcome is in doubt, gives the same command again.
      const isCommand = scenario.start !== 'schedule' && scenario.start !== 'reset';
      if (isCommand && (end.code === null || (end.code !== 0 && ADMITS_DOUBT.test(end.stderr)))) {
        note(`exit ${end.code}\n${end.stderr}`);
        end = await (await starter.start(line)).finished;
      }
      note(`decant ${line.join(' ')}\nexit ${end.code}\n${end.stderr}`);
      const ended = await shop.mark();
      const after = await job.read();
      // This failure says that the first try's rows are there, so they must be.
      if (end.code !== 0 && /An earlier try, at \S+, published/.test(end.stderr)) end = { ...end, code: 0 };
      if (end.code === 0) {
        const { tables, marks } = await shop.history();
        const faults = await job.faults(before, after, tables, { from: marks.get(started), to: marks.get(ended) + 1 });
        expect(faults.slice(0, 10), `${faults.length} faults after exit 0`).toEqual([]);
      } else expect(after, 'the destination after a failure').toEqual(before);
      return end;
    }

    let lastValue = scenario.mode === 'append by id' ? '0' : '2000-01-01 00:00:00';
    for (const [number, night] of scenario.nights.entries()) {
      await shop.change(night.before);
      await job.prepare?.();
      const line = job.line(number, lastValue);
      let end = await runAndJudge(line, night);
      if (night.fault === 'none' && night.during === 'nothing') expect(end.code, 'the exit of a calm run').toBe(0);
      // A night that failed is run again, so that its directory is not left out.
      if (night.isRerun || end.code !== 0) {
        end = await runAndJudge(line);
        expect(end.code, 'the exit of a calm rerun').toBe(0);
      }
      if (scenario.passesLastValue) lastValue = /^.* {2}--last-value (.+)$/m.exec(end.stderr)[1];
    }
  } finally {
    await starter.close();
    await shop.stopWriters();
  }
}

testSeeds('no storm gets a wrong result past exit 0', {
  minutes: 1,
  draw: drawScenario,
  describe: ({ mode, start, iceberg }) => `${mode}, ${start}${iceberg ? ', Iceberg' : ''}`,
  simulate,
});
