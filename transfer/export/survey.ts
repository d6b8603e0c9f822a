import type { TableWriter } from '../../databases/table-writer';
import { createDecoder } from '../../formats/create-decoder';
import type { InputFile } from '../../formats/decoder';
import { refuseOtherFormat } from '../../formats/other-formats';
import { DecantError } from '../../job/errors';
import { type CheckedExportJob, parseExportJob } from '../../job/export-job';
import type { ProbedTarget } from '../../job/export-target';
import { mapConcurrent } from '../../job/map-concurrent';
import { expandRunDate } from '../../job/run-date';
import { formatCount } from '../../job/units';
import type { Access } from '../../lake/access';
import { surveyTable } from '../../lake/hbase/survey-table';
import { HBASE, HIVE } from '../../lake/registry';
import { destinationDatabase } from './destination';
import { allowFile, type FilePiece, type Input, type ListedFile, toInputFile } from './input';
import { listWholeInput, markHiveText } from './input-commit';
import { probeForFiles, wantedColumns } from './input-fields';
import { findInputZone } from './input-zone';
import type { Piece } from './piece-reader';
import { targetProbe, withZones } from './probe-target';

const MIN_PIECE_BYTES = 2 ** 20;
const MAX_SPLIT_BYTES = 256 * 2 ** 20;
/** A split's pieces are one row of the ledger, which must fit in any `max_allowed_packet`. */
const MAX_SPLIT_CHARACTERS = 400_000;
/** Keeps each row's position an exact number. */
const MAX_FILES = 500_000;

export interface Survey extends ProbedTarget {
  splits: Piece[][];
  files: number;
  bytes: number;
}

/** An activity rather than workflow code, so that a stricter schema in a later release cannot break a replay. */
export async function checkExport(access: Access, input: unknown, nominalTime = Date.now()): Promise<CheckedExportJob> {
  const job = expandRunDate(parseExportJob(input), nominalTime);
  createDecoder(job.format);
  destinationDatabase(access, job);
  if (job.source.dir) await access.place(job.source.dir, 'source.dir');
  else if (job.source.hbase) access.login(HBASE);
  else access.login(HIVE, 'source.hive');
  return job;
}

/** Lists and cuts the input, and probes the target. It changes nothing. */
export async function survey(access: Access, run: Input, writer: TableWriter, signal: AbortSignal): Promise<Survey> {
  const { job } = run;
  const probe = targetProbe(writer);
  if (job.source.hbase) {
    const found = await surveyTable(access, job, probe, signal);
    return { ...found, target: await withZones(writer, found.target) };
  }
  const files = await listWholeInput(access, run);
  if (files.length > MAX_FILES) {
    const message = `The input has more than ${formatCount(MAX_FILES)} files. Export it in parts, with a glob in \`source.dir\`.`;
    throw new DecantError('InvalidJob', message, 'source.dir');
  }
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  const splitBytes = Math.min(MAX_SPLIT_BYTES, Math.max(1, bytes / job.parallelism));
  let wanted: Promise<string[]> | undefined;
  async function countColumns(): Promise<number> {
    wanted ??= wantedColumns(probe, job);
    return (await wanted).length;
  }
  const marked = await markHiveText(access, job, files);
  const pieceBytes = Math.max(MIN_PIECE_BYTES, splitBytes);
  const { pieces, names } = await cutFiles(access, job, marked, pieceBytes, countColumns, signal);
  const { target, warnings } = await probeForFiles(access, job, files, names, probe, signal);
  if (!job.destination.timeZone && target.columns.some(({ kind }) => kind === 'timestamp')) {
    target.inputZone = await findInputZone(access, files);
  }
  if (files.length === 0) warnings.push('The input has no files, other than hidden ones.');
  const splits = target.method === 'direct' ? [pieces] : group(pieces, splitBytes);
  return { target: await withZones(writer, target), warnings, splits, files: files.length, bytes };
}

/** Returns the pieces and the names of all files' fields. It opens only the files that can tell it something. */
async function cutFiles(
  access: Access,
  { format }: CheckedExportJob,
  files: ListedFile[],
  pieceBytes: number,
  countColumns: () => Promise<number>,
  signal: AbortSignal,
): Promise<{ pieces: FilePiece[]; names: string[] }> {
  const decoder = createDecoder(format, undefined, (file) => refuseOtherFormat(file, countColumns));
  const look = async (file: ListedFile): Promise<InputFile> => toInputFile(await allowFile(access, file), signal);
  const first = files.find(({ bytes }) => bytes > 0);
  const hasNames = format.header || (first && (await decoder.fieldNames(await look(first))));
  /** Most files have the same names, which are kept once. */
  const lists = new Map<string, string[]>();
  const cuts = await mapConcurrent(files, async (file) => {
    signal.throwIfAborted();
    const count = Math.max(1, Math.round(file.bytes / pieceBytes));
    if (!hasNames && count === 1) return { pieces: [{ start: 0, end: file.bytes, file }], names: [] };
    const input = await look(file);
    const names = (await decoder.fieldNames(input)) ?? [];
    const key = JSON.stringify(names);
    if (!lists.has(key)) lists.set(key, names);
    const ranges = await decoder.cut(input, count);
    // An empty file is listed all the same, so that it cannot fill up unnoticed.
    const pieces = (ranges.length > 0 ? ranges : [{ start: 0, end: 0 }]).map((range) => ({ ...range, file }));
    return { pieces, names: lists.get(key) as string[] };
  });
  return {
    pieces: cuts.flatMap(({ pieces }) => pieces).map((piece, number) => ({ ...piece, number })),
    names: [...new Set([...new Set(cuts.map(({ names }) => names))].flat())],
  };
}

function group(pieces: FilePiece[], splitBytes: number): FilePiece[][] {
  const splits: FilePiece[][] = [];
  let [bytes, characters] = [0, 0];
  for (const piece of pieces) {
    const size = piece.end - piece.start;
    const last = splits.at(-1);
    const length = Buffer.byteLength(JSON.stringify(piece));
    if (last && characters + length <= MAX_SPLIT_CHARACTERS && (size === 0 || bytes + size / 2 <= splitBytes))
      last.push(piece);
    else {
      splits.push([piece]);
      [bytes, characters] = [0, 0];
    }
    bytes += size;
    characters += length;
  }
  return splits;
}
