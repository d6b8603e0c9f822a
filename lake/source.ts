// What an export needs of the place that its rows come from. `registry.ts` lists the implementations.

import type { ReadPosition, RecordStream } from '../formats/decoder';
import { matchFields } from '../formats/typed/names';
import type { CheckedExportJob } from '../job/export-job';
import type { ExportRun, TargetColumn } from '../job/export-steps';
import type { FieldNames, ProbedTarget, TargetProbe } from '../job/export-target';
import type { InputFormat } from '../job/format';
import type { Selection } from '../job/hive';
import type { IsAlive } from '../job/owner';
import type { RowSink } from '../job/row-sink';
import type { Access, Service } from './access';

export interface ExportSource {
  /** The server that it goes through, if any. */
  service?: Service;
  /** For rows that cannot be read where they are. The other methods then read the snapshot. */
  snapshots?: Snapshots;
  /** Matches the input's fields to the target's columns, and cuts it into pieces. It changes nothing. */
  plan(access: Access, input: ExportInput, target: TargetProbe, signal: AbortSignal): Promise<Survey>;
  /** The field that only its own pieces have. */
  pieceField: string;
  /** Adds what a thread needs to open the piece, if the worker's configuration allows that. */
  allow(access: Access, piece: Piece): Promise<AllowedPiece>;
  /** Runs on a thread. Gives the function that opens each piece. */
  open(format: InputFormat, columns: TargetColumn[], signal: AbortSignal): (piece: AllowedPiece) => PieceReader;
  /** The last step before the commit. Fails if the input is no longer just the pieces that were planned. */
  checkUnchanged?(access: Access, input: ExportInput, pieces: Piece[]): Promise<void>;
}

export interface Snapshots {
  /** Decides what to copy, and finds what would stop the export. It changes nothing. */
  select(
    access: Access,
    job: CheckedExportJob,
    probe: TargetProbe['probe'],
    signal: AbortSignal,
  ): Promise<ProbedTarget & { selection: Selection }>;
  /** Makes the copy, and gives the run's `scratchDir`. It also removes what dead runs have left. */
  take(
    access: Access,
    run: ExportRun,
    selection: Selection,
    isAlive: IsAlive,
    signal: AbortSignal,
  ): Promise<{ dir: string; warnings: string[] }>;
  release(access: Access, run: ExportRun, selection: Selection, signal: AbortSignal): Promise<void>;
}

export interface ExportInput extends Pick<ExportRun, 'job' | 'scratchDir'> {
  /** What messages call it, where its files' paths would tell the user nothing. */
  label?: string;
}

export interface Survey extends ProbedTarget {
  splits: Piece[][];
  files: number;
  bytes: number;
}

/** A part of the input, such as a range of a file. It is JSON that the ledger keeps, and only its source looks inside. */
export interface Piece {
  /** Its place in the order of the whole input. */
  number: number;
}

/** It may hold a password, so it never leaves the worker. */
export type AllowedPiece = Piece;

export interface PieceReader {
  open(sink: RowSink, from?: ReadPosition): RecordStream;
  bytesRead(isDone: boolean): number;
  /** Names the row that a stream's `line` stood for. */
  locate(line: number): Promise<string>;
  /** Fails if the piece is no longer what was planned. */
  check(): Promise<void>;
}

export function namedFields(names: string[], origin: FieldNames['origin']): FieldNames {
  const fields = names.map((name) => ({ name }));
  const inHeader = (column: string): string | undefined =>
    names.find((name) => name.toLowerCase() === column.toLowerCase());
  const match = (columns: string[]): (string | undefined)[] =>
    origin === 'header' ? columns.map(inHeader) : matchFields(columns, fields).map((field) => field?.name);
  return { names, origin, match };
}
