import { DecantError, messageOf } from '../../job/errors';
import {
  type LocalServer,
  localServerStatus,
  startLocalServer,
  stopLocalServer,
} from '../../workers/local-server/server';
import { usageError } from '../usage-error';

const USAGE = 'decant server start|status|stop|codec|approve NAME';

const HELP = `Usage: ${USAGE}

Manages the local Temporal server that Decant uses when no other is configured.

  start         Start it, unless it is running, and print its addresses.
  status        Print its addresses. Exit with 1 if it is not running.
  stop          Stop it. Its data stays.
  codec         Let Temporal's CLI and Web UI read and write its encrypted data, until Ctrl-C.
  approve NAME  Let workers run a Schedule that Temporal's CLI or Web UI has made or changed.`;

const NOT_RUNNING = 'The local Temporal server is not running.';

export async function runServer(args: string[]): Promise<void> {
  if (args.includes('--help') || args.includes('-h')) return console.log(HELP);
  if (args.length === 2 && args[0] === 'approve') return approve(args[1] as string);
  switch (args.join(' ')) {
    case 'start':
      return console.log(describe(await startLocalServer()));
    case 'status':
      return printStatus();
    case 'stop':
      return console.log((await stopLocalServer()) ? 'The local Temporal server has stopped.' : NOT_RUNNING);
    case 'codec':
      return serveCodec();
    default:
      throw usageError(`Name one action: ${USAGE}.`);
  }
}

async function printStatus(): Promise<void> {
  const status = await localServerStatus();
  console.log(status ? `${describe(status)}\nProcess: ${status.pid}\nState:   ${status.stateDir}` : NOT_RUNNING);
  if (!status) process.exitCode = 1;
}

async function approve(name: string): Promise<void> {
  const { connectClient, findTemporal } = await import('../../workers/command/temporal-target.js');
  const target = await findTemporal();
  if (!target.local) throw new DecantError('Refused', 'Another Temporal is configured, and it needs no approval.');
  const client = await connectClient(target);
  try {
    await client.schedule.getHandle(name).describe();
  } catch (error) {
    const message = `The Schedule ${name} cannot be read (${messageOf(error)}). See decant job --list.`;
    throw new DecantError('NotFound', message);
  }
  const { workflowService, options } = client;
  await target.local.guard.approveSchedule(workflowService, { namespace: options.namespace, scheduleId: name });
  console.log(`Workers will run ${name}, with the job and the times that it has now.`);
}

async function serveCodec(): Promise<void> {
  const { openLocalServer } = await import('../../workers/command/temporal-target.js');
  const { startCodecServer } = await import('../../workers/local-server/codec-server.js');
  const { address, uiUrl, codec, lost } = await openLocalServer();
  console.log(`Keep the endpoint secret: whoever has it can read your jobs and run their own.
For Temporal's CLI:
  export TEMPORAL_ADDRESS=${address}
  export TEMPORAL_CODEC_ENDPOINT=${await startCodecServer(codec, uiUrl)}
For the Web UI, open ${uiUrl} and enter that endpoint under Codec Server.`);
  throw await lost;
}

function describe({ address, uiUrl }: LocalServer): string {
  return `The local Temporal server is running.\nAddress: ${address}\nWeb UI:  ${uiUrl}`;
}
