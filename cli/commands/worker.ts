import { isIP } from 'node:net';
import { messageOf } from '../../job/errors';
import { createWorker, installRuntime } from '../../workers/command/create-worker';
import { findTemporal } from '../../workers/command/temporal-target';
import { readConfigFile } from '../../workers/config/config';
import { DecantPlugin } from '../../workers/plugin';
import { reword } from '../command-error';
import { exitCodeOf, interruption } from '../exit';
import { LOG_FORMATS, type WriteEntry, withoutChatter } from '../output/worker-log';
import { parseDuration, readArguments } from '../parser/arguments';
import { usageError } from '../usage-error';

const USAGE = 'decant worker --config FILE [flags]';

const HELP = `Usage: ${USAGE}

Runs the jobs on a task queue until it is stopped.

  --config FILE        YAML that lists the databases and directories that jobs may use.
  --task-queue QUEUE   The queue to serve. The default is decant.
  --metrics [IP:]PORT  Serve Prometheus metrics at /metrics. The default IP is 127.0.0.1.
  --log-format FORMAT  text, the default, or json.
  --grace DURATION     How long running steps may go on after SIGTERM. The default is 20s.
  --verbose            Log each step.`;

const OPTIONS = {
  config: { type: 'string' },
  'task-queue': { type: 'string', default: 'decant' },
  metrics: { type: 'string' },
  'log-format': { type: 'string', default: 'text' },
  grace: { type: 'string', default: '20s' },
  verbose: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const LONGEST_GRACE_SECONDS = 86_400;

type WorkerFlags = ReturnType<typeof readArguments<{ options: typeof OPTIONS }>>['values'];

export async function runWorker(args: string[]): Promise<void> {
  const flags = readArguments({ args, options: OPTIONS }, USAGE).values;
  if (flags.help) return console.log(HELP);
  const format = flags['log-format'];
  if (!Object.hasOwn(LOG_FORMATS, format)) throw usageError('--log-format takes text or json.');
  const write = LOG_FORMATS[format] as WriteEntry;
  // A fatal error goes through the chosen format too, so that a log collector can parse it.
  await serve(flags, write).catch((error: unknown) => {
    write({ level: 'ERROR', message: messageOf(error) });
    process.exitCode = exitCodeOf(error);
  });
}

async function serve(flags: WorkerFlags, write: WriteEntry): Promise<void> {
  if (!flags.config) throw usageError(`--config is required. Usage: ${USAGE}`);
  const metricsAddress = flags.metrics === undefined ? undefined : readAddress(flags.metrics);
  const graceSeconds = parseDuration(flags.grace, '--grace');
  if (graceSeconds > LONGEST_GRACE_SECONDS) throw usageError('--grace is at most 1d.');
  const plugin = new DecantPlugin(readConfigFile(flags.config));
  const taskQueue = flags['task-queue'];
  const say = (message: string): void => write({ level: 'INFO', message, meta: { taskQueue } });

  const target = await findTemporal();
  installRuntime(flags.verbose ? 'DEBUG' : 'INFO', flags.verbose ? write : withoutChatter(write), metricsAddress);
  const options = { taskQueue, plugins: [plugin], shutdownGraceTime: graceSeconds * 1000 };
  const worker = await createWorker(target, options).catch((error: unknown) => {
    throw reword(error, messageOf(error).split('\n')[0] as string);
  });

  interruption(() => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    say(`Stopping. Running steps have ${graceSeconds} s to finish.`);
  });
  if (metricsAddress) say(`Metrics are at http://${metricsAddress}/metrics.`);
  say(`The worker is serving the task queue ${taskQueue} at ${target.connectionOptions.address}.`);
  const lost = await Promise.race([worker.run(), ...(target.local ? [target.local.lost] : [])]);
  if (lost) throw lost;
  say('The worker has stopped.');
}

/** Metrics have no authentication, so a port alone means loopback. */
function readAddress(typed: string): string {
  const [, host = '127.0.0.1', port] = /^(?:([\d.]+|\[.+\]):)?(\d{1,5})$/.exec(typed) ?? [];
  const isHost = host.startsWith('[') ? isIP(host.slice(1, -1)) === 6 : isIP(host) === 4;
  if (isHost && Number(port) >= 1 && Number(port) <= 65_535) return `${host}:${port}`;
  throw usageError('--metrics takes a port, or an IP address and a port, as in 0.0.0.0:9464.');
}
