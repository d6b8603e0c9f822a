import {
  type FieldNames,
  type FieldPositions,
  type ProbedTarget,
  probeTarget,
} from '../../connectors/mysql/export/target/probe-target';
import type { Session } from '../../connectors/mysql/session';
import { createDecoder } from '../../formats/create-decoder';
import { DelimitedDecoder } from '../../formats/text/read/delimited-decoder';
import { matchFields } from '../../formats/typed/names';
import { DecantError } from '../../job/errors';
import { type CheckedExportJob, parseExportJob } from '../../job/export-job';
import { expandRunDate } from '../../job/run-date';
import { formatCount } from '../../job/units';
import { surveyTable } from '../hbase/survey-table';
import type { Access } from '../worker-context';
import { destinationDatabase } from './destination';
import { allowFile, type FilePiece, type Input, type ListedFile, toInputFile } from './input';
import { findEditedFile, findInputColumns, listWholeInput, markHiveText } from './input-commit';
import { findInputZone, withZones } from './input-zone';
import type { Piece } from './piece-reader';

const MIN_PIECE_BYTES = 2 ** 20;
const MAX_SPLIT_BYTES = 256 * 2 ** 20;
const MAX_SPLIT_PIECES = 200;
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
  else if (job.source.hbase) access.hbase();
  else access.hive('source.hive');
  return job;
}

/** Lists and cuts the input, and probes the target. It changes nothing. */
export async function survey(access: Access, run: Input, session: Session, signal: AbortSignal): Promise<Survey> {
  const { job } = run;
  if (job.source.hbase) {
    const found = await surveyTable(access, job, session, signal);
    return { ...found, target: await withZones(session, found.target) };
  }
  const files = await listWholeInput(access, run);
  if (files.length > MAX_FILES) {
    const message = `The input has more than ${formatCount(MAX_FILES)} files. Export it in parts, with a glob in \`source.dir\`.`;
    throw new DecantError('InvalidJob', message, 'source.dir');
  }
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  const splitBytes = Math.min(MAX_SPLIT_BYTES, Math.max(1, bytes / job.parallelism));
  const decoder = createDecoder(job.format);
  const pieces: FilePiece[] = [];
  // Of all files, so that a field which only a later one has is not passed over.
  const names = new Set<string>();

  for (const file of await markHiveText(access, job, files)) {
    signal.throwIfAborted();
    const input = toInputFile(await allowFile(access, file), signal);
    for (const name of (await decoder.fieldNames(input)) ?? []) names.add(name);
    const count = Math.max(1, Math.round(file.bytes / Math.max(MIN_PIECE_BYTES, splitBytes)));
    for (const range of await decoder.cut(input, count)) pieces.push({ ...range, file, number: pieces.length });
    // Listed all the same, so that it cannot fill up unnoticed.
    if (pieces.at(-1)?.file !== file) pieces.push({ start: 0, end: 0, file, number: pieces.length });
  }

  const fields =
    names.size > 0
      ? namedFields([...names], job.format.header ? 'header' : 'schema')
      : await positionalFields(access, job, files, signal);
  const { target, warnings } = await probeTarget(session, job.destination, fields);
  if (!job.destination.timeZone && target.columns.some(({ kind }) => kind === 'timestamp')) {
    target.inputZone = await findInputZone(access, files);
  }
  if (files.length === 0) warnings.push('The input has no files, other than hidden ones.');
  const splits = target.method === 'direct' ? [pieces] : group(pieces, splitBytes);
  return { target: await withZones(session, target), warnings, splits, files: files.length, bytes };
}

export function namedFields(names: string[], origin: FieldNames['origin']): FieldNames {
  const fields = names.map((name) => ({ name }));
  const inHeader = (column: string): string | undefined =>
    names.find((name) => name.toLowerCase() === column.toLowerCase());
  const match = (columns: string[]): (string | undefined)[] =>
    origin === 'header' ? columns.map(inHeader) : matchFields(columns, fields).map((field) => field?.name);
  return { names, origin, match };
}

async function positionalFields(
  access: Access,
  { format, destination }: CheckedExportJob,
  files: ListedFile[],
  signal: AbortSignal,
): Promise<FieldPositions | undefined> {
  if (destination.columns) return undefined;
  return {
    recorded: await findInputColumns(access, files),
    findEdited: () => findEditedFile(access, files),
    async count(columns) {
      const decoder = new DelimitedDecoder(format);
      // A file with no record holds any number of columns, which one too many gives away.
      const tooMany = [...columns, ...columns.slice(-1)];
      for (const file of files) {
        const held = await decoder.columnsHeld(toInputFile(await allowFile(access, file), signal), tooMany);
        if (held.length < tooMany.length) return held.length;
      }
      return columns.length;
    },
  };
}

function group(pieces: FilePiece[], splitBytes: number): FilePiece[][] {
  const splits: FilePiece[][] = [];
  let bytes = 0;
  for (const piece of pieces) {
    const size = piece.end - piece.start;
    const last = splits.at(-1);
    if (last && last.length < MAX_SPLIT_PIECES && (size === 0 || bytes + size / 2 <= splitBytes)) last.push(piece);
    else {
      splits.push([piece]);
      bytes = 0;
    }
    bytes += size;
  }
  return splits;
}
