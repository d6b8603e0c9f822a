// Some servers limit the size of a transaction, and an export publishes in one.
import type { TableWriter } from '../../databases/table-writer';
import { DecantError, messageOf } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportDestination, TargetTable } from '../../job/export-steps';
import { formatCount } from '../../job/units';
import type { Access } from '../../lake/access';
import type { Piece } from '../../lake/source';
import { allowPiece, PieceReaders } from './piece-reader';

/**
 * Refuses an export whose one transaction is sure to be above the server's limit. A file's size does not tell, so this
 * reads the input, as far as the limit.
 */
export async function checkSize(
  access: Access,
  { destination, format }: CheckedExportJob,
  writer: TableWriter,
  target: TargetTable,
  pieces: Piece[],
  signal: AbortSignal,
): Promise<void> {
  const meter = destination.commitEvery ? undefined : await writer.target.meterTransaction?.(target);
  if (!meter) return;
  const readers = new PieceReaders(format, target.columns, signal);
  for (const piece of pieces) {
    const stream = readers.of(await allowPiece(access, piece)).open(meter);
    await stream.read(() => meter.findExceeded() !== undefined).finally(() => stream.close());
    const limit = meter.findExceeded();
    if (!limit) continue;
    const finding = `The server takes ${limit}, and the input's first ${formatCount(meter.rows)} rows are more than that`;
    throw tooLarge(finding, destination);
  }
}

/** Says what to do, if the server has refused a transaction for its size. */
export function explainSize({ session, destination }: TableWriter, error: unknown, isOneRow = false): unknown {
  if (!session.isTooLarge?.(error)) return error;
  const refusal = `than the server takes in one transaction (${messageOf(error).replace(/\.$/, '')})`;
  if (!isOneRow && !destination.commitEvery) return tooLarge(`The export writes more ${refusal}`, destination);
  return new DecantError('RowTooLarge', `A row is larger ${refusal}. Raise the server's limit.`);
}

function tooLarge(finding: string, { mode, stagingTable, noSwap }: ExportDestination): DecantError {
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
