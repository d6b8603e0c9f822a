// One part of a data file in an export. It names all the files that it needs, so it is read with no help from the catalog,
// and gives the same rows whatever has been committed since the plan.
import { DeferredStream } from '../../../formats/create-decoder';
import type { FileRange, InputFile } from '../../../formats/decoder';
import { TypedDecoder } from '../../../formats/typed/typed-decoder';
import type { TypedFile } from '../../../formats/typed/typed-file';
import { Zone } from '../../../formats/typed/zone';
import { DecantError } from '../../../job/errors';
import type { TargetColumn } from '../../../job/export-steps';
import type { InputFormat } from '../../../job/format';
import { openDataFile } from '../../data-files';
import { counting, forLoading } from '../../shared/file-pieces';
import type { Piece, PieceReader } from '../../source';
import type { Field } from '../table/metadata';
import type { NameMapping } from './columns';
import { type ReadTask, readDeleted } from './deletes';
import { type Condition, findUnwanted } from './partition-filter';
import { openTableFile, positionOf, withoutRows } from './table-file';

/** The ledger stores this: add only optional fields. */
export interface TablePiece extends Piece, FileRange {
  tableFile: { path: string; bytes: number } & Pick<ReadTask, 'rows' | 'constants'>;
  deletes: { path: string; bytes: number; isOwn: boolean }[];
  conditions: (Condition & Pick<SourceField, 'mapping'>)[];
}

export interface AllowedTablePiece extends TablePiece {
  task: ReadTask;
}

/** Of each target column. They are in the plan once, rather than in every piece. */
export interface SourceField {
  column: Field;
  /** The part of the table's that is about this column. */
  mapping?: NameMapping;
}

export function readPiece(
  piece: AllowedTablePiece,
  { epochZone, epochUnit }: InputFormat,
  columns: TargetColumn[],
  signal: AbortSignal,
): PieceReader {
  const input = forLoading(openDataFile(piece.task.file, signal), signal);
  const file = counting(input);
  function open(sources: SourceField[], through: InputFile): Promise<TypedFile> {
    const mapping = sources[0]?.mapping && sources.flatMap((each) => each.mapping ?? []);
    const fields = sources.map(({ column }) => column);
    return openTableFile({ ...piece.task, mapping }, fields, signal, through);
  }

  async function openDecoder(): Promise<TypedDecoder> {
    const typed = await open(
      columns.map(({ sourceField }) => sourceField as SourceField),
      file,
    );
    let dead = await readDeleted(piece.task, signal);
    for (const condition of piece.conditions)
      dead = union(dead, await findUnwanted(await open([condition], input), piece, condition));
    // The footer is at the end, and says nothing of how far the rows have been read.
    file.reached = piece.start;
    const zone = epochZone === undefined ? undefined : new Zone(epochZone);
    const decoder = new TypedDecoder(withoutRows(withTrueInstants(typed), dead), zone, { epochUnit });
    const first = await typed.rowsBefore(piece.start);
    decoder.numberOf = async (_, line) => positionOf(dead, first, line - 1) + 1;
    return decoder;
  }

  return {
    open(sink, from) {
      const stream = new DeferredStream(async () => (await openDecoder()).open(file, piece, columns, sink, from), from);
      const read = stream.read.bind(stream);
      stream.read = (enough, bad) => read(enough, bad).catch(explainExpiry);
      return stream;
    },
    bytesRead: (isDone) => (isDone ? piece.end : Math.min(piece.end, file.reached)) - piece.start,
    locate: async (line) => (await openDecoder()).describe(file, piece, line),
    // A table's files never change.
    async check(): Promise<void> {},
  };
}

/** A table does not say in which zone its instants were shown, so only the job's zone may make wall clocks of them. */
function withTrueInstants(typed: TypedFile): TypedFile {
  const types: TypedFile['types'] = new Map();
  for (const [field, type] of typed.types)
    types.set(field, type.type === 'timestamp' ? { ...type, fromSource: false } : type);
  return { ...typed, types };
}

/** Of two ascending lists. */
function union(some: number[], others: number[]): number[] {
  const all = some.concat(others).sort((a, b) => a - b);
  return all.filter((position, at) => position !== all[at - 1]);
}

function explainExpiry(error: unknown): never {
  if (!(error instanceof DecantError && error.code === 'NotFound')) throw error;
  const message = `A file of the table is gone, as when the snapshot that is being exported expires. Run the export again. ${error.message}`;
  throw new DecantError('SourceChanged', message);
}
