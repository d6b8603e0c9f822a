import { readSizeLimits, tooLarge } from '../../databases/mysql/export/size-limit';
import { readVariables } from '../../databases/mysql/export/target/table';
import type { Session } from '../../databases/mysql/session';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportDestination, TargetColumn, TargetTable } from '../../job/export-steps';
import type { RowSink } from '../../job/row-sink';
import { formatCount } from '../../job/units';
import type { Access } from '../../lake/access';
import { allowPiece, type Piece, PieceReaders } from './piece-reader';

/** The fewest bytes that a value of each type takes in the binary log. Any other takes one. */
const WIDTHS: [RegExp, number][] = [
  [/^(bigint|double)/, 8],
  [/^datetime/, 5],
  [/^(int|float|timestamp)/, 4],
  [/^(mediumint|date|time)/, 3],
  [/^smallint/, 2],
];

/**
 * Refuses an export whose one transaction is sure to be above the server's limit. A file's size does not tell, so this
 * reads the input, as far as the limit.
 */
export async function checkSize(
  access: Access,
  { destination, format }: CheckedExportJob,
  session: Session,
  { target, splits }: { target: TargetTable; splits: Piece[][] },
  signal: AbortSignal,
): Promise<void> {
  if (destination.commitEvery) return;
  const limits = await readSizeLimits(session);
  if (limits.length === 0 || !(await logsEveryRow(session, target, destination))) return;

  const size = new SizeSink(target.columns);
  const isOver = ({ unit, most }: (typeof limits)[number]): boolean => size[unit] > most;
  const readers = new PieceReaders(format, target.columns, signal);
  for (const piece of splits.flat()) {
    const stream = readers.of(await allowPiece(access, piece)).open(size);
    await stream.read(() => limits.some(isOver)).finally(() => stream.close());
    const limit = limits.find(isOver);
    if (!limit) continue;
    throw tooLarge(
      `The server takes ${formatCount(limit.most)} ${limit.unit} in one transaction (${limit.setting}), and the ` +
        `input's first ${formatCount(size.rows)} rows are more than that`,
      destination,
    );
  }
}

/** Whether the publish writes each row of the input to the log, whole. */
async function logsEveryRow(
  session: Session,
  target: TargetTable,
  { stagingTable }: ExportDestination,
): Promise<boolean> {
  const { method, parameters, match } = target;
  if (parameters || (method === 'swap' && !(stagingTable && target.transactional))) return false;
  const log = await readVariables(session, 'binlog_transaction_compression', 'log_bin_compress', 'binlog_row_image');
  if (Object.values(log).includes('ON')) return false;
  // A line that matches a row is logged as it leaves the staging table.
  return !match || (method === 'transaction' && log.binlog_row_image === 'FULL');
}

type Length = (bytes: Buffer, start: number, end: number) => number;

/** Counts rows, and the fewest bytes that they can take in the binary log. */
class SizeSink implements RowSink {
  rows = 0;
  bytes = 0;
  readonly #widths: number[];
  readonly #lengths: (Length | undefined)[];

  constructor(columns: TargetColumn[]) {
    this.#widths = columns.map((column) => (column.generated ? 0 : widthOf(column)));
    this.#lengths = columns.map(lengthOf);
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
