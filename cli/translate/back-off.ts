import type { BackOffLimits } from '../../job/back-off';
import type { CommandLine } from '../parser/command-line';
import { parseDuration } from '../parser/duration';
import { usageError } from '../usage-error';

const ADDRESS = /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i;

/** `database` is the line's URL, without credentials. A replica has the same, at its own address. */
export function readBackOff(line: CommandLine, database: string): BackOffLimits {
  const lag = line.get('max-replica-lag');
  const addresses = line.get('replicas')?.split(',');
  return {
    maxThreadsRunning: line.integer('max-threads-running'),
    maxLagSeconds: lag === undefined ? undefined : parseDuration(lag, '--max-replica-lag'),
    replicas: addresses?.map((address) => atAddress(database, address.trim())),
  };
}

function atAddress(database: string, address: string): string {
  if (!ADDRESS.test(address)) throw usageError('--replicas needs hosts, as in --replicas db2,db3:3307.');
  return database.replace(/(\+srv)?:\/\/[^/?]*/, `://${address}`).replace(/dnsSrv=\w+/i, 'dnsSrv=false');
}
