// Runs each scenario that has no history in test/histories yet. A released history is never recorded again.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { builtFile } from '../../workers/built-files';
import { historyFile } from './history-file';
import { type Scenario, scenarios } from './scenarios';
import { type Stage, TASK_QUEUE, withStage } from './stage';

const FOLDER = builtFile('../test/histories/recorded');

/** Gives the file of each run, by its name. */
async function record(
  { client, lake, write, standIns }: Stage,
  workflowId: string,
  scenario: Scenario,
): Promise<[string, string][]> {
  for (const [path, content] of Object.entries(scenario.files ?? {})) {
    const file = new URL(`${lake}/${path}`);
    mkdirSync(new URL('.', file), { recursive: true });
    writeFileSync(file, content);
  }
  if (scenario.after) await write(scenario.after);
  const { type, job, memo } = scenario;
  const run = await client.workflow.start(type, { taskQueue: TASK_QUEUE, workflowId, args: [job], memo });
  await scenario.steer?.(run);
  const cause = await run.result().catch((error: unknown) => error);
  const { name: end } = (await run.describe()).status;
  if (end !== (scenario.ends ?? 'COMPLETED')) throw new Error(`${workflowId} ended as ${end}.`, { cause });

  const histories = await chainOf(client, workflowId, run.firstExecutionRunId);
  if (scenario.continues && histories.length === 1) throw new Error(`${workflowId} did not continue as new.`);
  return histories.map((history, index) => [
    `${workflowId}${histories.length > 1 ? `-${index + 1}` : ''}.json`,
    historyFile(workflowId, history, standIns),
  ]);
}

type History = Awaited<ReturnType<WorkflowHandle['fetchHistory']>>;

/** The histories of a run and of those that it continued as. */
async function chainOf(client: Client, workflowId: string, runId: string): Promise<History[]> {
  const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const next = history.events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  return [history, ...(next ? await chainOf(client, workflowId, next) : [])];
}

void withStage(async (stage) => {
  for (const [name, scenario] of Object.entries(scenarios(stage.lake))) {
    if ([name, `${name}-1`].some((file) => existsSync(join(FOLDER, `${file}.json`)))) continue;
    console.error(`Recording ${name}.`);
    for (const [file, content] of await record(stage, name, scenario)) writeFileSync(join(FOLDER, file), content);
  }
});
