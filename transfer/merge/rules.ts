// What a merge's files hold, and how their rows are matched.
import { isDeepStrictEqual } from 'node:util';
import { SUFFIXES } from '../../formats/compression/compress';
import { readTypedContents } from '../../formats/open-typed-file';
import { planCasts } from '../../formats/rules/cast-plan';
import { resolveDialect } from '../../formats/text/dialect';
import { type Column, columnNamed, UNKNOWN_TYPE } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type Format, formatSchema } from '../../job/format';
import type { CheckedImportJob } from '../../job/import-job';
import type { Incremental } from '../../job/incremental';
import type { CheckedMergeJob } from '../../job/merge-job';
import type { Access, Place } from '../../lake/access';
import { type DataFile, dataFilesIn, type FileList, listDataFiles, openDataFile } from '../../lake/data-files';
import { findLastImport } from '../../lake/target';
import type { CommitRecord } from '../../stores/journal/records';
import { locationUrl } from '../../stores/location';
import { findRemasked, maskAt } from '../personal-data';

export interface MergeRules {
  format: Format;
  /** Of the widest file. */
  columns: Column[];
  key: Column[];
  /** Decides between new rows with one key. Without it, or in a tie, the last one wins. */
  rank?: Column;
  /** A text that stands for NULL too, where the columns' types are unknown. */
  otherNull?: string;
  /** Such a key is never NULL, so one that reads as NULL is the value that is spelt like the marker. */
  isPrimaryKey?: boolean;
}

export interface ImportedRows {
  columns: Column[];
  isKeyUnique?: boolean;
}

/** Says before any row is read what would stop the merge. `recorded` is the format of the files in the target. */
export function checkMerge(job: CheckedImportJob, source: ImportedRows, recorded: CommitRecord['format']): void {
  importRules(job, source);
  if (!recorded || isSameSyntax(recorded, job.format)) return;
  throw new DecantError(
    'Refused',
    'The files already loaded have another format or other delimiters, so new rows cannot be merged into them. ' +
      "Give the earlier runs' format, or load into a new `destination.dir`.",
  );
}

export function importRules({ format, columnTypes, incremental }: CheckedImportJob, source: ImportedRows): MergeRules {
  const { mode, mergeKey = [], column = '' } = incremental as Incremental;
  const { columns } = planCasts(source.columns, columnTypes, format);
  const key = findKeyColumns(columns, mergeKey, 'incremental.mergeKey');
  const rank = columnNamed(columns, column) ?? columnNamed(columns, column.split('.').at(-1) as string);
  if (column && !rank && !source.isKeyUnique) {
    const message = `Only ${column} can tell which of two rows with one \`incremental.mergeKey\` is newer. Add it to \`source.columns\`.`;
    throw new DecantError('InvalidJob', message, 'source.columns');
  }
  return { format, columns, key, rank: rank && !key.includes(rank) ? rank : undefined, isPrimaryKey: mode === 'log' };
}

/** How to read two directories as one: by the job's format and columns, or else by their own records and schemas. */
export function directoryRules(job: CheckedMergeJob, newer: Directory, older: Directory): MergeRules {
  const format = chooseFormat(job, newer, older);
  refuseOtherMasks(newer, older);
  if (format.type !== 'text') {
    const columns = (newer.columns ?? older.columns) as Column[];
    // Instants and wall clocks can be matched only as wall clocks.
    const key = findKeyColumns(columns, job.source.key, 'source.key').map((column) => {
      const twin = columnNamed(older.columns ?? [], column.name);
      return column.kind === 'timestamp' && twin ? twin : column;
    });
    return { format, columns, key };
  }
  const columns = chooseColumns(job, newer, older);
  const key = findKeyColumns(columns, job.source.key, 'source.key');
  const isUntyped = key.some(({ sourceType }) => sourceType === UNKNOWN_TYPE);
  return { format, columns, key, otherNull: isUntyped ? format.nullOther : undefined };
}

function chooseFormat(job: CheckedMergeJob, newer: Directory, older: Directory): Format {
  if (newer.format && older.format && !isSameSyntax(newer.format, older.format)) {
    const message = `${newer.url} and ${older.url} differ in their format, delimiters or markers for NULL. Import both alike.`;
    throw new DecantError('Refused', message);
  }
  const known = newer.format ?? older.format;
  if (known && known.type !== 'text') return known;
  const given = Object.fromEntries(Object.entries(job.format).filter(([, value]) => value !== undefined));
  return formatSchema.parse({ ...known, ...given, compression: newer.compression ?? older.compression });
}

function refuseOtherMasks(newer: Directory, older: Directory): void {
  if (!newer.commit || !older.commit) return;
  const shared = (newer.columns ?? []).filter(({ name }) => columnNamed(older.columns ?? [], name));
  const remasked = findRemasked(shared, older.commit);
  if (remasked.length === 0) return;
  const message = `${newer.url} and ${older.url} have other masks or another key for ${remasked.join(', ')}, so their rows would not join. Import both alike.`;
  throw new DecantError('Refused', message);
}

function chooseColumns({ source }: CheckedMergeJob, newer: Directory, older: Directory): Column[] {
  const [wide = [], narrow = []] = [newer.columns ?? [], older.columns ?? []].sort((a, b) => b.length - a.length);
  if (source.columns) {
    const untyped = { kind: 'text', sourceType: UNKNOWN_TYPE, nullable: true, unsigned: false } as const;
    return source.columns.map((name) => columnNamed(wide, name) ?? { ...untyped, name });
  }
  if (wide.length === 0) {
    const message =
      "Text files do not name their columns, and Decant has no record of writing these. It does not read Sqoop's " +
      'generated class, so give the names in `source.columns`, and any delimiters, such as `format.delimiters.field`.';
    throw new DecantError('InvalidJob', message, 'source.columns');
  }
  const moved = narrow.find(({ name }, i) => name.toLowerCase() !== wide[i]?.name.toLowerCase());
  if (moved) {
    const message = `${newer.url} and ${older.url} do not have column ${moved.name} in the same place. Import both with the same columns, adding any new ones last.`;
    throw new DecantError('Refused', message);
  }
  return wide;
}

function findKeyColumns(columns: Column[], key: string[], field: string): Column[] {
  const found = key.map((name) => {
    const column = columnNamed(columns, name);
    if (column) return column;
    const message = `\`${field}\` names ${name}, which is not among the columns: ${columns.map((each) => each.name).join(', ')}.`;
    throw new DecantError('InvalidJob', message, field);
  });
  return [...new Set(found)];
}

/** Whether records in one format can be copied, as they are, into a file of the other. */
function isSameSyntax(one: Format, other: Format): boolean {
  return isDeepStrictEqual(syntaxOf(one), syntaxOf(other));
}

function syntaxOf(format: Format): unknown {
  if (format.type !== 'text') return format.type;
  const dialect = resolveDialect(format);
  const { field, record, enclosure, spelling, nullText, nullOther, booleanWords } = dialect;
  return [field, record, enclosure, dialect.escape, spelling, nullText.text, nullOther.text, booleanWords];
}

/** One side of a merge. */
export interface Directory extends Place {
  url: string;
  listing: FileList;
  files: DataFile[];
  /** What the files hold, as far as they or the run that wrote them can say. */
  format?: Format;
  columns?: Column[];
  /** That of the run that wrote them, if Decant did. */
  commit?: CommitRecord;
  /** Of the last file, if that is text. */
  compression?: string;
}

export async function readDirectory(
  access: Access,
  dir: string,
  field: string,
  signal: AbortSignal,
): Promise<Directory> {
  const place = await access.place(dir, field);
  const url = locationUrl(place.location);
  if (!(await place.store.stat(place.location.path))?.isDirectory) {
    throw new DecantError('NotFound', `There is no directory ${url}. Check \`${field}\`.`, field);
  }
  const listing = await listDataFiles(place);
  const files = dataFilesIn(place, listing);
  const commit = await findLastImport(place, listing);
  const found = { ...place, url, listing, files, commit };

  const last = files.findLast(({ bytes }) => bytes > 0);
  if (!last) return found;
  const contents = await readTypedContents(openDataFile(last, signal));
  if (contents) {
    const format = commit?.format?.type === contents.type ? commit.format : formatSchema.parse({ type: contents.type });
    const columns = contents.columns.map((column) => ({ ...column, maskKeyId: maskAt(commit, column.name) }));
    return { ...found, format, columns };
  }
  const compression =
    Object.entries(SUFFIXES).find(([, suffix]) => suffix && last.label.endsWith(suffix))?.[0] ?? 'none';
  if (commit?.format?.type !== 'text') return { ...found, compression };
  return { ...found, compression, format: commit.format, columns: commit.columns as unknown as Column[] };
}
