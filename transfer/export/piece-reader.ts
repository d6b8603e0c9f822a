import { createDecoder } from '../../formats/create-decoder';
import type { Decoder, InputFile, ReadPosition, RecordStream } from '../../formats/decoder';
import { refuseOtherFormat } from '../../formats/other-formats';
import type { TargetColumn } from '../../job/export-steps';
import type { InputFormat } from '../../job/format';
import type { Region } from '../../job/hbase';
import { mapConcurrent } from '../../job/map-concurrent';
import type { RowSink } from '../../job/row-sink';
import type { Access } from '../../lake/access';
import type { HBaseLogin } from '../../lake/hbase/client/gateway';
import { readRegion } from '../../lake/hbase/read-region';
import { HBASE } from '../../lake/registry';
import { type AllowedFile, allowFile, checkFile, type FilePiece, toInputFile } from './input';
import { PartitionSink } from './partition-folders';

const READERS_AHEAD = 8;

interface RegionPiece {
  region: Region;
  number: number;
}

/** A part of the input: a range of a file, or of an HBase table. */
export type Piece = FilePiece | RegionPiece;

/** With what a thread needs to open it, once the worker's configuration has allowed that. */
export type AllowedPiece = (FilePiece & { file: AllowedFile }) | (RegionPiece & { login: HBaseLogin });

export interface PieceReader {
  open(sink: RowSink, from?: ReadPosition): RecordStream;
  bytesRead(isDone: boolean): number;
  /** Names the row that a stream's `line` stood for. */
  locate(line: number): Promise<string>;
  /** Fails if the piece is no longer what was planned. */
  check(): Promise<void>;
}

export async function allowPiece(access: Access, piece: Piece): Promise<AllowedPiece> {
  if ('region' in piece) return { ...piece, login: access.login(HBASE) };
  return { ...piece, file: await allowFile(access, piece.file) };
}

export function allowPieces(access: Access, pieces: Piece[]): Promise<AllowedPiece[]> {
  return mapConcurrent(pieces, (piece) => allowPiece(access, piece));
}

/** Opens the pieces of one input, for the columns of its target. */
export class PieceReaders {
  readonly #decoders = new Map<string | undefined, Decoder>();
  /** The columns that the files hold. */
  readonly #held: TargetColumn[];

  constructor(
    private readonly format: InputFormat,
    private readonly columns: TargetColumn[],
    private readonly signal: AbortSignal,
  ) {
    this.#held = columns.filter(({ fromFolder }) => !fromFolder);
  }

  /** Readers are made a few pieces early, so that small files are fetched side by side. */
  *each(pieces: AllowedPiece[]): Iterable<[AllowedPiece, PieceReader]> {
    const early: [AllowedPiece, PieceReader][] = [];
    for (const piece of pieces) if (early.push([piece, this.of(piece)]) > READERS_AHEAD) yield* early.splice(0, 1);
    yield* early;
  }

  of(piece: AllowedPiece): PieceReader {
    const { columns, signal } = this;
    if ('region' in piece) return readRegion(piece.region, piece.login, columns, signal);
    const held = this.#held;
    const decoder = this.#decoderFor(piece.file.hiveNull);
    const file = counting(toInputFile(piece.file, signal));
    return {
      open(sink, from): RecordStream {
        const filling = held.length < columns.length && new PartitionSink(sink, piece.file.url, columns, held.length);
        return decoder.open(file, piece, held, filling || sink, from);
      },
      bytesRead: (isDone) => (isDone ? piece.end : Math.min(piece.end, file.reached)) - piece.start,
      locate: (line) => decoder.describe(file, piece, line),
      check: () => checkFile(piece.file),
    };
  }

  #decoderFor(hiveNull: string | undefined): Decoder {
    const decoder =
      this.#decoders.get(hiveNull) ??
      createDecoder(this.format, hiveNull, (text) => refuseOtherFormat(text, async () => this.#held.length));
    this.#decoders.set(hiveNull, decoder);
    return decoder;
  }
}

/** Notes how far into the file the latest read has come. */
function counting(file: InputFile): InputFile & { reached: number } {
  const counted = {
    ...file,
    reached: 0,
    async *read(start = 0, end?: number): AsyncIterable<Buffer> {
      let reached = start;
      for await (const chunk of file.read(start, end)) {
        reached += chunk.length;
        counted.reached = reached;
        yield chunk;
      }
    },
  };
  return counted;
}
