import { openTypedFile } from '../../formats/open-typed-file';
import { DelimitedDecoder } from '../../formats/text/read/delimited-decoder';
import { matchFields } from '../../formats/typed/names';
import type { Column } from '../../job/columns';
import type { CheckedImportJob } from '../../job/import-job';
import { mapConcurrent } from '../../job/map-concurrent';
import { type DataFile, dataFilesIn, listDataFiles, openDataFile } from '../data-files';
import type { OldRows } from '../destination';
import type { ImportTarget } from '../target';

const FILES_AT_ONCE = 4;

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

export async function findOldRows(
  job: CheckedImportJob,
  target: ImportTarget,
  columns: Column[],
  signal: AbortSignal,
): Promise<OldRows> {
  const held = await columnsOfFiles(dataFilesIn(target, await listDataFiles(target)), job, columns, signal);
  if (held.length === 0) return 'none';
  return held.some(({ length }) => length < columns.length) ? 'fewer columns' : 'all columns';
}
