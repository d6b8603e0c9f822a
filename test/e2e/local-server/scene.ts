import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { expect } from 'vitest';
import { readCodec } from '../../../workers/local-server/state-files';
import { decant, type Running, startDecant, until } from '../../support/decant';
import { createTestDatabase } from '../../support/mysql';

/** A user who has configured no Temporal, with their local server running, and a client of it that has no key. */
export async function localScene() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'decant-local-')));
  const env = { XDG_STATE_HOME: root, TEMPORAL_ADDRESS: '' };
  const db = await createTestDatabase();
  const started: Running[] = [];

  async function run(...args: string[]) {
    const finished = await decant(args, env);
    expect(finished.code, finished.stderr).toBe(0);
    return finished;
  }

  async function startUntil(text: string, ...args: string[]) {
    const command = startDecant(args, env);
    started.push(command);
    await until(text, () => (command.output.stdout + command.output.stderr).includes(text));
    return command;
  }

  const address = /Address: (.*)/.exec((await run('server', 'start')).stdout)[1];
  const keyless = new Client({ connection: await Connection.connect({ address }) });
  const config = { databases: { shop: { url: db.url, username: 'root' } }, stores: [`file://${tmpdir()}`] };
  writeFileSync(join(root, 'worker.json'), JSON.stringify(config));

  return {
    root,
    dataDir: join(root, 'decant/data'),
    env,
    db,
    address,
    config,
    keyless,
    run,
    startUntil,
    startWorker: () => startUntil('is serving', 'worker', '--config', join(root, 'worker.json')),
    importLine: (dir: string, ...flags: string[]) => [
      ...['import', '--connect', db.url, '--username', 'root', '--target-dir', `file://${root}/${dir}`],
      ...flags,
    ],
    /** Every byte that the server has stored, which is all that it could give to anybody. */
    storedBytes: () => readFileSync(join(root, 'decant/data/temporal.db'), 'latin1'),
    async end() {
      for (const command of started) command.process.kill('SIGKILL');
      await Promise.all(started.map(({ finished }) => finished));
      await keyless.connection.close();
      await run('server', 'stop');
      await db.drop();
      rmSync(root, { recursive: true });
    },
  };
}

export type LocalScene = Awaited<ReturnType<typeof localScene>>;

/** Starts an import on the queue `decant` with these very payloads. */
export async function startWithPayloads({ workflowService }: Client, workflowId: string, input: object) {
  await workflowService.startWorkflowExecution({
    namespace: 'default',
    workflowId,
    workflowType: { name: 'ImportWorkflow' },
    taskQueue: { name: 'decant' },
    requestId: crypto.randomUUID(),
    input,
  });
}

/** How a run ends, read with the key. */
export async function endOf({ keyless, dataDir }: LocalScene, workflowId: string) {
  const request = { namespace: 'default', execution: { workflowId } };
  await until(`${workflowId} to end`, async () => {
    return (await keyless.workflowService.describeWorkflowExecution(request)).workflowExecutionInfo.closeTime;
  });
  const owner = new Client({ connection: keyless.connection, dataConverter: { payloadCodecs: [readCodec(dataDir)] } });
  const run = owner.workflow.getHandle(workflowId);
  const outcome = await run.result().catch((error) => ({ error: error.cause?.message }));
  return { status: (await run.describe()).status.name, ...outcome };
}
