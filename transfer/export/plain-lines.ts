import { LINES_PER_PIECE } from '../../databases/shared/work-tables';
import type { Loader } from '../../databases/table-writer';
import { MOST_LINES } from '../../formats/lines/constants';
import type { LineSink } from '../../formats/lines/line-writer';
import { ForwardingSink } from '../../formats/rules/forwarding-sink';

/** The loader's sink, with leave for the reader of a piece to write plain rows into its batch. */
export function withPlainLines({ sink, batchBytes }: Loader, piece: number, mostRows: () => number): LineSink {
  const format = sink.lineFormat;
  if (!format) return sink;
  const positionStart = String(piece * (LINES_PER_PIECE / MOST_LINES));
  const lines = { format, positionStart, batch: () => sink.batch, mostBytes: batchBytes, mostRows };
  return Object.assign(new ForwardingSink(sink), { lines });
}
