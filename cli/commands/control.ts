import { WorkflowNotFoundError } from '@temporalio/client';
import { CONTROL, isValidThrottle, MAX_PARALLELISM, type Throttle } from '../../job/control';
import { DecantError } from '../../job/errors';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { log } from '../output/log';
import { readArguments } from '../parser/arguments';
import { commandFailure } from '../run/failure';
import { usageError } from '../usage-error';

const USAGES = {
  pause: 'decant pause WORKFLOW_ID',
  resume: 'decant resume WORKFLOW_ID',
  cancel: 'decant cancel WORKFLOW_ID',
  throttle: 'decant throttle WORKFLOW_ID [-m CONNECTIONS] [--max-rows-per-second N, or 0 for no limit]',
};

const OPTIONS = {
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
