import { constants, gunzipSync } from 'node:zlib';
import type { TestContext } from 'vitest';
import { decant, shortLimits, startDecant, until } from '../../support/decant';
import { TEMPORAL_ADDRESS } from '../../support/services';
import { client, endWithTest } from './runs';
import { type Moment, setTrap } from './statement-trap';

const FILES_PUBLISHED: Moment = ['before', /decantPublish(Import|Merge)/, /\{"files":\d/];

/** For each workflow, the moment at which its worker tells Temporal of the commit. */
export const REPORT: Record<string, Moment> = {
  ImportWorkflow: FILES_PUBLISHED,
  ImportAllWorkflow: FILES_PUBLISHED,
  ExportWorkflow: ['before', /decantPublishTable/, /\{"changes":/],
  MergeWorkflow: FILES_PUBLISHED,
};

/** A worker compresses each message to Temporal. */
function unzipped(chunk: Buffer): string {
  const starts = [...chunk.toString('hex').matchAll(/1f8b08/g)].map(({ index }) => index / 2);
  const messages = starts.filter(Number.isInteger).map((start) => {
    try {
      return gunzipSync(chunk.subarray(start), { finishFlush: constants.Z_SYNC_FLUSH });
    } catch {
      return '';
    }
  });
  return messages.join();
}

/** A command whose link to Temporal falls silent at a moment. */
export async function cutOffCommand(t: TestContext, line: string[], moment?: Moment) {
  const link = await setTrap(t, Number(TEMPORAL_ADDRESS.split(':')[1]), moment, unzipped);
  const limits = shortLimits({ temporalOutage: 7000, cancel: 7000, heartbeat: 6000 });

  async function start(env?: NodeJS.ProcessEnv) {
    const running = startDecant(line, { ...limits, ...env, TEMPORAL_ADDRESS: `127.0.0.1:${link.port}` });
    t.onTestFinished(() => void running.process.kill('SIGKILL'));
    const [, id] = await until('the id', () => /Workflow (\S+) has started/.exec(running.output.stderr));
    const run = client.workflow.getHandle(id, (await client.workflow.getHandle(id).describe()).runId);
    endWithTest(t, run);
    return { ...running, run };
  }

  return {
    link,
    start,
    /** Past the link. */
    run: (env?: NodeJS.ProcessEnv) => decant(line, env),
    /** Kills the command at the moment, and terminates its run as the same command would an hour later. */
    async crashAndExpire() {
      const first = await start();
      await link.sprung();
      first.process.kill('SIGKILL');
      await first.finished;
      await first.run.terminate();
    },
  };
}
