import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporal } from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import * as workflows from '../../workflows';

const { DecantPlugin } = require('../../dist');

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });

const FOLDER = join(__dirname, 'recorded');
const recorded = readdirSync(FOLDER).map((name) => ({ name, text: readFileSync(join(FOLDER, name), 'utf8') }));
const textsOf = (type: string) =>
  recorded
    .map(({ text }) => text)
    .filter((text) => JSON.parse(text).events[0].workflowExecutionStartedEventAttributes.workflowType.name === type);

/** Gives each history's error, if it has one. */
async function replay(texts: string[]) {
  const histories = texts
    .map((text) => JSON.parse(text))
    .map(({ workflowId, ...history }) => ({
      workflowId,
      history: temporal.api.history.v1.History.fromObject(history),
    }));
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ plugins: [new DecantPlugin()] }, histories)) {
    errors.push(error);
  }
  return errors;
}

test('every recorded history replays', async () => {
  const errors = await replay(recorded.map(({ text }) => text));
  expect(errors.map((error, index) => [recorded[index].name, error?.message])).toEqual(
    recorded.map(({ name }) => [name, undefined]),
  );
});

test('a history with a step that the workflow no longer takes does not', async () => {
  const [text] = textsOf('ImportWorkflow');
  const [error] = await replay([text.replaceAll('decantProbeSource', 'decantFormerStep')]);
  expect(error?.name).toBe('DeterminismViolationError');
});

const TRANSFER = ['SIGNALED', 'CONTINUED_AS_NEW', 'CANCELED', 'FAILED'].map((end) => `WORKFLOW_EXECUTION_${end}`);
const BEYOND_COMPLETING: Record<string, string[]> = {
  ImportWorkflow: TRANSFER,
  ExportWorkflow: [...TRANSFER, 'WORKFLOW_EXECUTION_UPDATE_COMPLETED'],
  ImportAllWorkflow: [...TRANSFER, 'CHILD_WORKFLOW_EXECUTION_FAILED', 'EXTERNAL_WORKFLOW_EXECUTION_SIGNALED'],
  ExportAllWorkflow: TRANSFER,
  StepsWorkflow: [
    'WORKFLOW_EXECUTION_CANCELED',
    'CHILD_WORKFLOW_EXECUTION_FAILED',
    'EXTERNAL_WORKFLOW_EXECUTION_SIGNALED',
  ],
  VerifyWorkflow: ['WORKFLOW_EXECUTION_FAILED'],
  MergeWorkflow: ['WORKFLOW_EXECUTION_FAILED'],
};

test.each(Object.entries(workflows).flatMap(([name, value]) => (typeof value === 'function' ? [name] : [])))(
  '%s has histories',
  (type) => {
    const seen = textsOf(type).join();
    const wanted = ['WORKFLOW_EXECUTION_COMPLETED', ...(BEYOND_COMPLETING[type] ?? [])];
    expect(wanted.filter((event) => !seen.includes(`"EVENT_TYPE_${event}"`))).toEqual([]);
  },
);

test.each(recorded)('$name is small, and holds no path, host or password', ({ text }) => {
  const payloads = [...text.matchAll(/"data":"(.*?)"/g)].map(([, data]) => Buffer.from(data, 'base64').toString());
  expect([text, ...payloads].join('\n')).not.toMatch(
    /\/(tmp|home|root|Users|var)\/|node_modules|\d@\w|127\.0\.0\.1|localhost|password/i,
  );
  expect(text.length).toBeLessThan(100_000);
});
