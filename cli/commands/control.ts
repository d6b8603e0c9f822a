import { type Client, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import { CONTROL, describeProgress, isValidThrottle, MAX_PARALLELISM, type Throttle } from '../../job/control';
import { DecantError } from '../../job/errors';
import type { Receipted } from '../../job/receipts';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { log } from '../output/log';
import { readArguments } from '../parser/arguments';
import { commandFailure, explainEnd } from '../run/failure';
import { queryProgress } from '../run/follow-run';
import { usageError } from '../usage-error';

const USAGES = {
  status: 'decant status WORKFLOW_ID [--json]',
  pause: 'decant pause WORKFLOW_ID',
  resume: 'decant resume WORKFLOW_ID',
  cancel: 'decant cancel WORKFLOW_ID',
  throttle: 'decant throttle WORKFLOW_ID [-m CONNECTIONS] [--max-rows-per-second N, or 0 for no limit]',
};

const OPTIONS = {
  json: { type: 'boolean' },
  'num-mappers': { type: 'string', short: 'm' },
  'max-rows-per-second': { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

type Action = keyof typeof USAGES;

export async function runControl(action: Action, args: string[]): Promise<void> {
  const usage = USAGES[action];
  const { values, positionals } = readArguments({ args, options: OPTIONS, allowPositionals: true }, usage);
  if (values.help) return console.log(`Usage: ${usage}`);
  const [workflowId] = positionals;
  if (!workflowId || positionals.length > 1) throw usageError(`Name one run. Usage: ${usage}`);
  const throttle = action === 'throttle' ? [readThrottle(values['num-mappers'], values['max-rows-per-second'])] : [];

  const client = await connectClient(await findTemporal());
  const handle = client.workflow.getHandle(workflowId);
  try {
    if (action === 'status') return await printStatus(client, handle, values.json);
    const { status } = await handle.describe();
    if (status.name !== 'RUNNING') throw new DecantError('Refused', `${workflowId} has already ended: ${status.name}.`);
    await (action === 'cancel' ? handle.cancel() : handle.signal(CONTROL[action], ...throttle));
    log('INFO', `Asked ${workflowId} to ${action}.`);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw commandFailure(error);
    throw new DecantError('NotFound', `Temporal knows no run ${workflowId}. A transfer prints its id when it starts.`);
  }
}

function readThrottle(mappers: string | undefined, rate: string | undefined): Throttle {
  const toNumber = (text: string | undefined): number | undefined => (text ? Number(text) : undefined);
  const throttle = { parallelism: toNumber(mappers), rowsPerSecond: toNumber(rate) };
  if ((mappers || rate) && isValidThrottle(throttle)) return throttle;
  throw usageError(`Give -m from 1 to ${MAX_PARALLELISM}, a rate, or both. Usage: ${USAGES.throttle}`);
}

async function printStatus(client: Client, handle: WorkflowHandle, json?: boolean): Promise<void> {
  const { workflowId, status, type } = await handle.describe();
  const [facts, detail] =
    status.name === 'RUNNING' ? await progressOf(client, handle) : await endOf(client, handle, type);
  if (json) console.log(JSON.stringify({ workflowId, status: status.name, ...facts }));
  else console.log(`${workflowId} is ${status.name.toLowerCase().replaceAll('_', ' ')}\n${detail}`);
}

async function progressOf(client: Client, handle: WorkflowHandle): Promise<[object, string]> {
  const progress = await queryProgress(client, handle);
  if (!progress) return [{}, 'No worker answered. If none is running, start one or run the same command again.'];
  return [progress, [describeProgress(progress), ...progress.warnings].join('\n')];
}

async function endOf(client: Client, handle: WorkflowHandle, workflowType: string): Promise<[object, string]> {
  try {
    const { receiptKey: _, ...result }: { rows: number } & Receipted = await handle.result();
    return [result, `${result.rows} rows`];
  } catch (error) {
    const message = await explainEnd(client, handle, workflowType, error);
    return [{ error: message }, message];
  }
}
