// Group Replication and Galera send a transaction to the other members in one piece, and refuse a large one.
import type { ExportDestination, TargetColumn, TargetTable } from '../../../job/export-steps';
import { formatCount } from '../../../job/units';
import { unlessRefused } from '../../shared/statements';
import type { TransactionMeter } from '../../table-writer';
import { ServerError } from '../errors';
import type { Session } from '../session';

const GROUP_LIMIT = 'group_replication_transaction_size_limit';
const GALERA_SETTINGS = ['wsrep_on', 'wsrep_max_ws_size', 'wsrep_max_ws_rows', 'wsrep_trx_fragment_size'];
/** Above `max_binlog_cache_size`, out of room for locks, refused by the group, and out of room for its write set. */
const TOO_LARGE = [1197, 1206, 3100, 3231];
/** Galera has no error numbers of its own. */
const TOO_LARGE_FOR_GALERA = /wsrep_max_ws_rows|writeset size exceeded|Got error (5|90) .*during COMMIT/i;

/** The fewest bytes that a value of each type takes in the binary log. Any other takes one. */
const WIDTHS: [RegExp, number][] = [
  [/^(bigint|double)/, 8],
  [/^datetime/, 5],
  [/^(int|float|timestamp)/, 4],
  [/^(mediumint|date|time)/, 3],
  [/^smallint/, 2],
];

/** The most that one transaction may write, with the setting that says so. */
interface SizeLimit {
  setting: string;
  unit: 'bytes' | 'rows';
  most: number;
}

export async function readSizeLimits(session: Session): Promise<SizeLimit[]> {
  const server = await session.readVariables(GROUP_LIMIT, ...GALERA_SETTINGS);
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
  if (!(await session.readVariables('group_replication_group_name')).group_replication_group_name) return false;
  const sql = "SELECT 1 FROM performance_schema.replication_group_members WHERE MEMBER_STATE = 'ONLINE'";
  const members = await unlessRefused(session.query(sql));
  return members === undefined || members.length > 0;
}

export async function isInCluster(session: Session): Promise<boolean> {
  return (await session.readVariables('wsrep_on')).wsrep_on === 'ON' || isInGroup(session);
}

export function isTooLarge(error: unknown): boolean {
  return error instanceof ServerError && (TOO_LARGE.includes(error.errno) || TOO_LARGE_FOR_GALERA.test(error.reason));
}

export async function meterTransaction(
  session: Session,
  target: TargetTable,
  { stagingTable }: ExportDestination,
): Promise<TransactionMeter | undefined> {
  const limits = await readSizeLimits(session);
  const { method, parameters, match } = target;
  // The rows can be measured only where the publish writes each one to the log, whole.
  const isUnmeasurable = parameters || (method === 'swap' && !(stagingTable && target.transactional));
  if (limits.length === 0 || isUnmeasurable) return undefined;
  const log = await session.readVariables('binlog_transaction_compression', 'log_bin_compress', 'binlog_row_image');
  if (Object.values(log).includes('ON')) return undefined;
  // A line that matches a row is logged as it leaves the staging table.
  const isWhole = !match || (method === 'transaction' && log.binlog_row_image === 'FULL');
  return isWhole ? new SizeSink(target.columns, limits) : undefined;
}

type Length = (bytes: Buffer, start: number, end: number) => number;

/** Counts rows, and the fewest bytes that they can take in the binary log. */
class SizeSink implements TransactionMeter {
  rows = 0;
  bytes = 0;
  readonly #widths: number[];
  readonly #lengths: (Length | undefined)[];

  constructor(
    columns: TargetColumn[],
    private readonly limits: SizeLimit[],
  ) {
    this.#widths = columns.map((column) => (column.generated ? 0 : widthOf(column)));
    this.#lengths = columns.map(lengthOf);
  }

  findExceeded(): string | undefined {
    const limit = this.limits.find(({ unit, most }) => this[unit] > most);
    return limit && `${formatCount(limit.most)} ${limit.unit} in one transaction (${limit.setting})`;
  }

  readonly integer = (column: number): void => {
    this.bytes += this.#widths[column] as number;
  };
  readonly decimal = this.integer;
  readonly float = this.integer;
  readonly double = this.integer;
  readonly dateTime = this.integer;
  readonly time = this.integer;

  readonly text = (column: number, bytes: Buffer, start: number, end: number): void => {
    this.bytes += (this.#widths[column] as number) + (this.#lengths[column]?.(bytes, start, end) ?? 0);
  };
  readonly binary = this.text;

  null(): void {}

  endRow(): void {
    this.rows++;
    this.bytes++;
  }
}

function widthOf({ sourceType }: TargetColumn): number {
  return WIDTHS.find(([type]) => type.test(sourceType))?.[1] ?? 1;
}

/** How to measure a column's strings. Undefined where they may be stored in less, as a label or a padded CHAR is. */
function lengthOf({ sourceType, generated, collation = 'utf8' }: TargetColumn): Length | undefined {
  if (generated || !/^(var|\w*(text|blob))/.test(sourceType) || /compressed/i.test(sourceType)) return undefined;
  return collation.startsWith('utf8') ? (_, start, end) => end - start : countCharacters;
}

function countCharacters(bytes: Buffer, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if ((bytes[at] as number) >> 6 !== 0b10) count++;
  return count;
}
