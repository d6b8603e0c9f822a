import { SUFFIXES } from '../../formats/compression/compress';
import { readTypedContents } from '../../formats/open-typed-file';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type Format, formatSchema } from '../../job/format';
import type { Access, Place } from '../../lake/access';
import { type DataFile, dataFilesIn, type FileList, listDataFiles, openDataFile } from '../../lake/data-files';
import { findLastImport } from '../../lake/target';
import { locationUrl } from '../../stores/location';

/** One side of a merge. */
export interface Directory extends Place {
  url: string;
  listing: FileList;
  files: DataFile[];
  /** What the files hold, as far as they or the run that wrote them can say. */
  format?: Format;
  columns?: Column[];
  timeZone?: string;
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
  const found = { ...place, url, listing, files, timeZone: commit?.timeZone };

  const last = files.findLast(({ bytes }) => bytes > 0);
  if (!last) return found;
  const contents = await readTypedContents(openDataFile(last, signal));
  if (contents) {
    const format = commit?.format?.type === contents.type ? commit.format : formatSchema.parse({ type: contents.type });
    return { ...found, format, columns: contents.columns };
  }
  const compression =
    Object.entries(SUFFIXES).find(([, suffix]) => suffix && last.label.endsWith(suffix))?.[0] ?? 'none';
  if (commit?.format?.type !== 'text') return { ...found, compression };
  return { ...found, compression, format: commit.format, columns: commit.columns as unknown as Column[] };
}
