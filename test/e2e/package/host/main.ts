// An application with a workflow and an activity of its own. It is compiled once as ESM and once as CommonJS.
import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { DecantPlugin, type ImportJob } from 'temporal-decant';
import type { Nightly } from './workflows.js';

async function main(url: string, dir: string): Promise<void> {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const taskQueue = randomUUID();
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowsPath: resolve('workflows.js'),
    activities: { announce: async (rows: number) => `${rows} rows` },
    plugins: [new DecantPlugin({ databases: { shop: { url, username: 'root' } }, stores: [dir] })],
  });
  const job: ImportJob = { source: { database: 'shop', table: 'item' }, destination: { dir: `${dir}/item` } };
  // @ts-expect-error This would pass if the package's types had turned into `any`.
  void ({ ...job, parallelism: 'four' } satisfies ImportJob);

  const { workflow } = new Client({ connection });
  const run = workflow.execute<typeof Nightly>('Nightly', { taskQueue, workflowId: taskQueue, args: [job] });
  console.log(await worker.runUntil(run));
  await connection.close();
}

void main(process.argv[2], process.argv[3]);
