// Group Replication and Galera send a transaction to the other members in one piece, and refuse a large one.
import { DecantError, messageOf } from '../../../job/errors';
import type { ExportDestination } from '../../../job/export-steps';
import { ServerError } from '../errors';
import type { Session } from '../session';
import { readVariables } from './target/table';

const GROUP_LIMIT = 'group_replication_transaction_size_limit';
/** Above `max_binlog_cache_size`, out of room for locks, refused by the group, and out of room for its write set. */
const TOO_LARGE = [1197, 1206, 3100, 3231];
/** Galera has no error numbers of its own. */
const TOO_LARGE_FOR_GALERA = /wsrep_max_ws_rows|writeset size exceeded|Got error (5|90) .*during COMMIT/i;

/** The most that one transaction may write, with the setting that says so. */
export interface SizeLimit {
  setting: string;
  unit: 'bytes' | 'rows';
  most: number;
}

export async function readSizeLimits(session: Session): Promise<SizeLimit[]> {
  const server = await readVariables(
    session,
    ...[GROUP_LIMIT, 'wsrep_on', 'wsrep_max_ws_size', 'wsrep_max_ws_rows', 'wsrep_trx_fragment_size'],
  );
  const limit = (setting: string, unit: SizeLimit['unit']): SizeLimit[] =>
    Number(server[setting]) > 0 ? [{ setting, unit, most: Number(server[setting]) }] : [];
  if (server.wsrep_on !== 'ON')
    return server[GROUP_LIMIT] && (await isInGroup(session)) ? limit(GROUP_LIMIT, 'bytes') : [];
  // With streaming replication, the size is that of a fragment.
  const isStreaming = Number(server.wsrep_trx_fragment_size) > 0;
  return [...limit('wsrep_max_ws_rows', 'rows'), ...(isStreaming ? [] : limit('wsrep_max_ws_size', 'bytes'))];
}

/** Whether Group Replication is running. For an account that may not see that, whether it is set up. */
export async function isInGroup(session: Session): Promise<boolean> {
  if (!(await readVariables(session, 'group_replication_group_name')).group_replication_group_name) return false;
  return session.query("SELECT 1 FROM performance_schema.replication_group_members WHERE MEMBER_STATE = 'ONLINE'").then(
    (members) => members.length > 0,
    (error: unknown) => (error instanceof ServerError && !error.retryable ? true : Promise.reject(error)),
  );
}

export function isTooLarge(error: unknown): boolean {
  return error instanceof ServerError && (TOO_LARGE.includes(error.errno) || TOO_LARGE_FOR_GALERA.test(error.reason));
}

/** Repeats a transaction until it gives a result. One that is too large for the server is tried with half the rows. */
export async function inParts<T>(most: number, part: (rows: number) => Promise<T | undefined>): Promise<T> {
  for (let rows = most; ; ) {
    try {
      const result = await part(rows);
      if (result !== undefined) return result;
    } catch (error) {
      if (!isTooLarge(error) || rows <= 1) throw error;
      rows = Math.ceil(rows / 2);
    }
  }
}

/** Says what to do, if the server has refused a transaction for its size. */
export function explainSize(error: unknown, destination: ExportDestination, isOneRow = false): unknown {
  if (!isTooLarge(error)) return error;
  const refusal = `than the server takes in one transaction (${messageOf(error).replace(/\.$/, '')})`;
  if (!isOneRow && !destination.commitEvery) return tooLarge(`The export writes more ${refusal}`, destination);
  return new DecantError('RowTooLarge', `A row is larger ${refusal}. Raise the server's limit.`);
}

export function tooLarge(finding: string, { mode, stagingTable, noSwap }: ExportDestination): DecantError {
  const obstacle = (stagingTable && 'stagingTable') || (noSwap && 'noSwap');
  const swap = obstacle
    ? `Leave out \`destination.${obstacle}\``
    : 'Give `destination.keepPrevious`, which swaps or says what prevents it';
  const remedies: Partial<Record<ExportDestination['mode'], string>> = {
    replace: `\`destination.commitEvery\` cannot serve a replace, but a swap of tables can. ${swap}`,
    'replace-where': 'Replace smaller slices, or delete the slice yourself and insert with `destination.commitEvery`',
  };
  const remedy = remedies[mode] ?? 'Give `destination.commitEvery` to publish the rows in parts';
  return new DecantError('Refused', `${finding}. ${remedy}.`, 'destination.commitEvery');
}
