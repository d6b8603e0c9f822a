import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { DecantError } from '../../job/errors';
import { builtFile } from '../built-files';

const run = promisify(execFile);

/** The `temporal` on PATH, or else the one that Temporal's SDK downloads into `home`. */
export async function findTemporalProgram(home: string): Promise<string> {
  const onPath = await run('/bin/sh', ['-c', 'command -v temporal']).catch(() => undefined);
  return onPath ? resolve(onPath.stdout.trim()) : downloadedProgram(home);
}

async function downloadedProgram(home: string): Promise<string> {
  const { version } = require('@temporalio/worker/package.json') as { version: string };
  const program = join(home, `temporal-sdk-typescript-${version}`);
  if (existsSync(program)) return program;

  // The SDK's runtime is one to a process and takes over its signals, so the download gets a process of its own.
  const script = builtFile('workers/local-server/download.js');
  const { stdout } = await run(process.execPath, [script, home, version], {
    timeout: 600_000,
    killSignal: 'SIGKILL',
  }).catch(() => ({ stdout: '' }));
  if (existsSync(program)) return program;

  throw new DecantError(
    'Unavailable',
    `No temporal program is on PATH, and it could not be downloaded (${stdout.trim() || 'the download broke off'}). ` +
      "Install Temporal's CLI (https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS to a running server.",
  );
}
