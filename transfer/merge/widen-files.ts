import { isDeepStrictEqual } from 'node:util';
import { openTypedFile } from '../../formats/open-typed-file';
import { distinctSchemas, widenFields } from '../../formats/typed/common-schema';
import type { Format } from '../../job/format';
import { mapConcurrent } from '../../job/map-concurrent';
import { openDataFile } from '../../lake/data-files';
import type { Threads } from '../worker-context';
import { type Merge, type MergedFiles, withStaging } from './merge-files';
import type { MergedFile } from './outcome';

/**
 * Stages a copy of each Parquet or Avro file that has a narrower type than another, since readers take a directory's
 * types from one file. A copy keeps its file's name and columns, so that nobody takes its rows for new ones.
 */
export async function widenFiles(
  threads: Threads,
  merge: Omit<Merge, 'rules'>,
  format: Format,
  signal: AbortSignal,
): Promise<MergedFiles> {
  const opened = await mapConcurrent(
    merge.inputs,
    async (input) => {
      const typed = await openTypedFile(openDataFile(input.file, signal));
      return { input, typed: typed?.type === format.type ? typed : undefined };
    },
    { limit: merge.parallelism, signal },
  );
  const schemas = distinctSchemas(opened.map(({ typed }) => typed?.schema));
  const staged = await withStaging(threads, merge, format, (write) =>
    mapConcurrent(
      opened,
      async ({ input, typed }, stop): Promise<MergedFile | undefined> => {
        const { file, inTarget } = input;
        const fields = widenFields(typed?.schema.fields ?? [], schemas);
        if (!typed || isDeepStrictEqual(fields, typed.schema.fields)) return input.staged;
        const copy = await write([{ file, change: { fields } }], stop);
        return { ...copy, inTarget, rows: await typed.rowsBefore(file.bytes) };
      },
      { limit: merge.parallelism, signal },
    ),
  );
  const files = staged.filter((file) => file !== undefined).filter(({ rows, inTarget }) => rows > 0 || inTarget);
  return { files, retire: files.flatMap(({ inTarget }) => inTarget ?? []), replaced: 0 };
}
