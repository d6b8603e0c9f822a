// Reading the pieces that an export has planned, whichever source they are from.

import type { Locate } from '../../databases/shared/staged-rows';
import type { TargetColumn } from '../../job/export-steps';
import type { InputFormat } from '../../job/format';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Access } from '../../lake/access';
import { sourceOf, sourceOfPiece } from '../../lake/registry';
import type { AllowedPiece, ExportInput, ExportSource, Piece, PieceReader } from '../../lake/source';

const READERS_AHEAD = 8;

export function allowPiece(access: Access, piece: Piece): Promise<AllowedPiece> {
  return sourceOfPiece(piece).allow(access, piece);
}

export function allowPieces(access: Access, pieces: Piece[]): Promise<AllowedPiece[]> {
  return mapConcurrent(pieces, (piece) => allowPiece(access, piece));
}

export async function checkInput(access: Access, input: ExportInput, pieces: Piece[]): Promise<void> {
  await sourceOf(input.job).checkUnchanged?.(access, input, pieces);
}

/** Opens the pieces of one input, for the columns of its target. */
export class PieceReaders {
  #open: ReturnType<ExportSource['open']> | undefined;

  constructor(
    private readonly format: InputFormat,
    private readonly columns: TargetColumn[],
    private readonly signal: AbortSignal,
  ) {}

  /** Readers are made a few pieces early, so that small files are fetched side by side. */
  *each(pieces: AllowedPiece[]): Iterable<[AllowedPiece, PieceReader]> {
    const early: [AllowedPiece, PieceReader][] = [];
    for (const piece of pieces) if (early.push([piece, this.of(piece)]) > READERS_AHEAD) yield* early.splice(0, 1);
    yield* early;
  }

  of(piece: AllowedPiece): PieceReader {
    this.#open ??= sourceOfPiece(piece).open(this.format, this.columns, this.signal);
    return this.#open(piece);
  }

  /** Names a line of one of these pieces, for a message. */
  locator(access: Access, pieces: Piece[]): Locate {
    return async (number, line) => {
      const piece = await allowPiece(access, pieces.find((each) => each.number === number) as Piece);
      return this.of(piece).locate(line);
    };
  }
}
