import { isDeepStrictEqual } from 'node:util';
import { fileSuffix } from '../../formats/create-encoder';
import { openTypedFile } from '../../formats/open-typed-file';
import { distinctSchemas, widenFields } from '../../formats/typed/common-schema';
import type { Format } from '../../job/format';
import type { ClaimedRun, FinishedPage } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Merged } from '../../job/merge-job';
import { dataFilesIn, listDataFiles, openDataFile } from '../../lake/data-files';
import { Pages } from '../../lake/pages';
import { destinationOf, openTarget } from '../../lake/registry';
import type { Threads, WorkerContext } from '../worker-context';
import { type Merge, type MergedFiles, type MergeInput, mergeFiles, withStaging } from './merge-files';
import { type MergedFile, saveOutcome } from './outcome';
import { type ImportedRows, importRules } from './rules';

/** Merges an import's staged files onto its target's, or gives all one set of types. No reader sees a change yet. */
export async function mergeIncrement(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  lastPage: FinishedPage,
  source: ImportedRows,
  parallelism: number,
  signal: AbortSignal,
): Promise<Merged | undefined> {
  if (destinationOf(job).mergesItself) return undefined;
  const target = await openTarget(access, job, claim);
  const { journal, location, hadoop } = target;
  const found = job.destination.fullRefresh ? [] : await listDataFiles(target);
  if (found.length === 0 && source.isKeyUnique) return undefined;

  const older = dataFilesIn(target, found).map(
    (file, i): MergeInput => ({ file, isNew: false, inTarget: found[i]?.name }),
  );
  const newer = (await new Pages(journal, claim.number).allFiles(lastPage)).map(({ split, ...staged }): MergeInput => {
    const path = `${journal.workFolder(claim.number).staged}/${staged.name}`;
    const label = `The new rows' file ${split}${fileSuffix(job.format)}`;
    return { file: { location: { ...location, path }, hadoop, label, bytes: staged.bytes }, isNew: true, staged };
  });
  const merge = {
    inputs: [...older, ...newer],
    target,
    claim: claim.number,
    destination: job.destination,
    parallelism,
  };
  const staged = job.incremental?.mergeKey
    ? await mergeFiles(threads, { ...merge, rules: importRules(job, source) }, signal)
    : await widenFiles(threads, merge, job.format, signal);
  return saveOutcome(target, claim.number, { ...staged, found: job.destination.fullRefresh ? undefined : found });
}

/**
 * Stages a copy of each Parquet or Avro file that has a narrower type than another, since readers take a directory's
 * types from one file. A copy keeps its file's name and columns, so that nobody takes its rows for new ones.
 */
async function widenFiles(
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
