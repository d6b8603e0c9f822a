import { fileSuffix } from '../../formats/create-encoder';
import { planCasts } from '../../formats/rules/cast-plan';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { ClaimedRun, FinishedPage } from '../../job/import-steps';
import type { Incremental } from '../../job/incremental';
import type { Merged } from '../../job/merge-steps';
import { dataFilesIn, listDataFiles } from '../../lake/data-files';
import { Pages } from '../../lake/pages';
import { destinationOf, openTarget } from '../../lake/registry';
import type { CommitRecord } from '../../stores/journal/records';
import type { WorkerContext } from '../worker-context';
import { findColumn, findKeyColumns } from './key-columns';
import { type Input, mergeFiles } from './merge-files';
import { saveOutcome } from './outcome';
import { isSameSyntax } from './same-syntax';
import type { MergeRules } from './scan-keys';
import { widenFiles } from './widen-files';

interface Source {
  columns: Column[];
  isKeyUnique?: boolean;
}

/** Merges an import's staged files onto its target's, or gives all one set of types. No reader sees a change yet. */
export async function mergeIncrement(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  lastPage: FinishedPage,
  source: Source,
  parallelism: number,
  signal: AbortSignal,
): Promise<Merged | undefined> {
  if (destinationOf(job).mergesItself) return undefined;
  const target = await openTarget(access, job, claim);
  const { journal, location, hadoop } = target;
  const found = job.destination.fullRefresh ? [] : await listDataFiles(target);
  if (found.length === 0 && source.isKeyUnique) return undefined;

  const older = dataFilesIn(target, found).map((file, i): Input => ({ file, isNew: false, inTarget: found[i]?.name }));
  const newer = (await new Pages(journal, claim.number).allFiles(lastPage)).map(({ split, ...staged }): Input => {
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
    ? await mergeFiles(threads, { ...merge, rules: rulesOf(job, source) }, signal)
    : await widenFiles(threads, merge, job.format, signal);
  return saveOutcome(target, claim.number, { ...staged, found: job.destination.fullRefresh ? undefined : found });
}

/** Says before any row is read what would stop the merge. `recorded` is the format of the files in the target. */
export function checkMerge(job: CheckedImportJob, source: Source, recorded: CommitRecord['format']): void {
  rulesOf(job, source);
  if (!recorded || isSameSyntax(recorded, job.format)) return;
  throw new DecantError(
    'Refused',
    'The files already loaded have another format or other delimiters, so new rows cannot be merged into them. ' +
      "Give the earlier runs' format, or load into a new `destination.dir`.",
  );
}

function rulesOf({ format, columnTypes, incremental }: CheckedImportJob, source: Source): MergeRules {
  const { mergeKey = [], column } = incremental as Incremental;
  const { columns } = planCasts(source.columns, columnTypes);
  const key = findKeyColumns(columns, mergeKey, 'incremental.mergeKey');
  const rank = findColumn(columns, column) ?? findColumn(columns, column.split('.').at(-1) as string);
  if (!rank && !source.isKeyUnique) {
    const message = `Only ${column} can tell which of two rows with one \`incremental.mergeKey\` is newer. Add it to \`source.columns\`.`;
    throw new DecantError('InvalidJob', message, 'source.columns');
  }
  return { format, columns, key, rank: rank && !key.includes(rank) ? rank : undefined };
}
