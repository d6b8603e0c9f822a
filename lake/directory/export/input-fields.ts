// Which fields an input has, and which columns its partition folders fill instead.
import { isDeepStrictEqual } from 'node:util';
import { DelimitedDecoder, type FirstRecord } from '../../../formats/text/read/delimited-decoder';
import type { Column } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { CheckedExportJob } from '../../../job/export-job';
import type { FieldNames, FieldPositions, ProbedTarget, TargetProbe } from '../../../job/export-target';
import type { Access } from '../../access';
import { valueOfFolder } from '../../partition-names';
import { namedFields } from '../../source';
import { allowFile, findEditedFile, findInputColumns, type ListedFile, toInputFile } from './list-input';
import { partitionsOf, withFolderColumns } from './partition-folders';

/** What the steps that survey an input share. */
export interface Surveying {
  access: Access;
  job: CheckedExportJob;
  table: TargetProbe;
  signal: AbortSignal;
}

/** The input's first record, and its file. */
type Sample = FirstRecord & { url: string };

/** Probes the target for files that give their fields `names`, or none. */
export async function probeForFiles(survey: Surveying, files: ListedFile[], names: string[]): Promise<ProbedTarget> {
  const { access, job, table } = survey;
  const keys = new Set(job.source.dir ? files.flatMap(({ url }) => [...partitionsOf(url).keys()]) : []);
  const wanted = keys.size > 0 ? await wantedColumns(survey) : [];
  const inFolders = wanted.filter((name) => keys.has(name.toLowerCase()));
  async function probe(fields: FieldNames | FieldPositions | undefined, filled: string[]): Promise<ProbedTarget> {
    const { target, warnings } = await table.probe(fields);
    return { target: withFolderColumns(target, filled), warnings };
  }

  if (names.length > 0) {
    const origin = job.format.header ? 'header' : 'schema';
    const own = namedFields(names, origin).match(inFolders);
    const filled = inFolders.filter((_, index) => own[index] === undefined);
    return probe(namedFields([...names, ...filled], origin), filled);
  }
  const recorded = job.destination.columns ? undefined : await findInputColumns(access, files);
  const sample = inFolders.length > 0 ? await readSample(survey, files) : undefined;
  const filled = sample && holdsWholeRows(sample, wanted, inFolders, recorded) ? [] : inFolders;
  if (job.destination.columns) return probe(undefined, filled);
  async function count({ length }: Column[]): Promise<number> {
    const first = sample ?? (await readSample(survey, files));
    const delimiters = filled.length > 0 && first?.mayEndInDelimiter ? 1 : 0;
    return Math.min(length, (first?.fields.length ?? length) - delimiters + filled.length);
  }
  const findEdited = (): Promise<string | undefined> => findEditedFile(access, files);
  return probe({ recorded: recorded && [...recorded, ...filled], findEdited, count }, filled);
}

/** Whether files in partition folders have fields for the folders' columns too, as Sqoop's often do. */
function holdsWholeRows(sample: Sample, wanted: string[], inFolders: string[], recorded?: string[]): boolean {
  const { url, fields, mayEndInDelimiter } = sample;
  // The import may have written other columns, such as invisible ones, and so as many fields.
  if (recorded?.length === fields.length) {
    const unrecorded = wanted.filter((name) => !recorded.some((each) => each.toLowerCase() === name.toLowerCase()));
    if (unrecorded.length === 0 || isDeepStrictEqual(unrecorded, inFolders)) return unrecorded.length === 0;
  }
  if (fields.length !== wanted.length || !mayEndInDelimiter || inFolders.length > 1)
    return fields.length >= wanted.length;

  // Either the last column is empty, or lines end in a delimiter and lack the folder's column.
  const [key] = inFolders as [string];
  if (key === wanted.at(-1)) return false;
  const plain = (text = ''): string => text.replace(/[^\p{L}\d]/gu, '');
  const value = plain(valueOfFolder(partitionsOf(url).get(key.toLowerCase()) ?? '='));
  if (value !== '' && plain(fields[wanted.indexOf(key)]) === value) return true;
  const others = wanted.filter((name) => name !== key);
  const message =
    `The lines of ${url} end in a delimiter, so they may lack ${key}, or have an empty ${wanted.at(-1)}. If the ` +
    `folder should fill ${key}, give \`destination.columns\` as ${[...others, key]}. If not, rename the folder.`;
  throw new DecantError('InvalidJob', message, 'destination.columns');
}

/** The names of the columns that the input should fill. */
export async function wantedColumns({ table, job: { destination } }: Surveying): Promise<string[]> {
  if (destination.columns) return destination.columns;
  return (await table.readColumns()).flatMap(({ column, invisible }) => (invisible ? [] : column.name));
}

/** Undefined if the input has no record that can be read. */
async function readSample({ access, job, signal }: Surveying, files: ListedFile[]): Promise<Sample | undefined> {
  const decoder = new DelimitedDecoder(job.format);
  for (const file of files) {
    const first = await decoder.firstRecord(toInputFile(await allowFile(access, file), signal));
    if (first) return { ...first, url: file.url };
  }
  return undefined;
}
