import type { InputFile } from '../formats/decoder';
import { openTypedFile } from '../formats/open-typed-file';
import { DelimitedDecoder } from '../formats/text/read/delimited-decoder';
import { matchFields } from '../formats/typed/names';
import type { Column } from '../job/columns';
import { DecantError } from '../job/errors';
import type { CheckedImportJob } from '../job/import-job';
import { mapConcurrent } from '../job/map-concurrent';
import type { HadoopConfig } from '../stores/hadoop/config';
import { type Location, locationUrl } from '../stores/location';
import { openStore } from '../stores/open-store';
import { type Entry, listVisible } from '../stores/store';
import type { Place } from './access';

const FILES_AT_ONCE = 4;

/** A file of rows, in a form that can be sent to a thread. */
export interface DataFile {
  location: Location;
  hadoop: HadoopConfig;
  /** For messages. It ends in the suffix of the file's compression. */
  label: string;
  bytes: number;
}

export type FileList = Pick<Entry, 'name' | 'bytes' | 'modified' | 'version'>[];

/** What Hadoop's readers would take for data, in the order of the names. */
export async function listDataFiles({ store, location }: Place): Promise<FileList> {
  const entries = await listVisible(store, location.path);
  const folder = entries.find(({ isDirectory }) => isDirectory);
  if (folder) {
    const message = `${locationUrl(location)} holds the directory ${folder.name}, and only files can be merged or given wider types. Move it away, or load each partition by itself.`;
    throw new DecantError('Refused', message);
  }
  const byName = new Intl.Collator('en', { numeric: true }).compare;
  return entries
    .map(({ name, bytes, modified, version }) => ({ name, bytes, modified, version }))
    .sort((a, b) => byName(a.name, b.name));
}

/** Rows are dropped by their place in a file, which means nothing once the file has changed. */
export async function refuseChanges(place: Place, before: FileList): Promise<void> {
  if (JSON.stringify(await listDataFiles(place)) === JSON.stringify(before)) return;
  const message = `Another program changed ${locationUrl(place.location)} during the merge. Run it again.`;
  throw new DecantError('SourceChanged', message);
}

export function dataFilesIn({ location, hadoop }: Place, listing: FileList): DataFile[] {
  return listing.map(({ name, bytes }) => {
    const file = { ...location, path: `${location.path}/${name}` };
    return { location: file, hadoop, label: locationUrl(file), bytes };
  });
}

export function openDataFile({ location, hadoop, label, bytes }: DataFile, signal: AbortSignal): InputFile {
  const store = openStore(location, hadoop);
  return { name: label, bytes, read: (start, end) => store.read(location.path, { signal, start, end }) };
}

/** For each file, the columns that it has. One from before a column was added lacks it. Text goes by position. */
export function columnsOfFiles(
  files: DataFile[],
  { format }: CheckedImportJob,
  columns: Column[],
  signal: AbortSignal,
): Promise<Column[][]> {
  const names = columns.map(({ name }) => name);
  return mapConcurrent(
    files,
    async (each) => {
      const file = openDataFile(each, signal);
      const typed = await openTypedFile(file);
      if (typed)
        return matchFields(names, typed.schema.fields).flatMap((field, i) => (field ? (columns[i] as Column) : []));
      if (format.type !== 'text') return columns;
      return DelimitedDecoder.forRecorded(format).columnsHeld(file, columns);
    },
    { limit: FILES_AT_ONCE, signal },
  );
}
