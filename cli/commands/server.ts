import { DecantError } from '../../job/errors';
import { type LocalServer, localServerStatus, startLocalServer, stopLocalServer } from '../../workers/local-server';

const USAGE = 'decant server start|status|stop|codec';

const HELP = `Usage: ${USAGE}

Manages the local Temporal server that Decant uses when no other is configured.

  start   Start it, unless it is running, and print its addresses.
  status  Print its addresses. Exit with 1 if it is not running.
  stop    Stop it. Its data stays.
  codec   Let Temporal's CLI and Web UI read and write its encrypted data, until Ctrl-C.`;

const NOT_RUNNING = 'The local Temporal server is not running.';

export async function runServer(args: string[]): Promise<void> {
  if (args.includes('--help') || args.includes('-h')) return console.log(HELP);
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
      throw new DecantError('InvalidJob', `Name one action: ${USAGE}.`);
  }
}

async function printStatus(): Promise<void> {
  const status = await localServerStatus();
  if (status) {
    console.log(`${describe(status)}\nProcess: ${status.pid}\nState:   ${status.stateDir}`);
  } else {
    console.log(NOT_RUNNING);
    process.exitCode = 1;
  }
}

async function serveCodec(): Promise<void> {
  const { openLocalServer } = await import('../../workers/temporal-target.js');
  const { startCodecServer } = await import('../../workers/codec-server.js');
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
