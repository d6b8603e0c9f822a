// The steps that merge two directories, and the one that merges an import's new rows into its destination.

import { fileSuffix } from '../../formats/create-encoder';
import { type Column, UNKNOWN_TYPE } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { ClaimedRun, FinishedPage, Shape } from '../../job/import-steps';
import { type CheckedMergeJob, type Merged, type MergePlan, parseMergeJob } from '../../job/merge-job';
import type { Access } from '../../lake/access';
import { dataFilesIn, listDataFiles, refuseChanges } from '../../lake/data-files';
import { Pages } from '../../lake/pages';
import { chooseApproach, destinationOf, openTarget } from '../../lake/registry';
import { checkStaged } from '../../lake/target';
import type { Change } from '../../stores/journal/records';
import { isWithin } from '../../stores/store';
import { masksOf } from '../personal-data';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { loadOutcome, type MergeInput, mergeFiles, saveOutcome, widenFiles } from './merge-files';
import { type Directory, directoryRules, type ImportedRows, importRules, readDirectory } from './rules';

export async function checkMergeJob(access: Access, input: unknown): Promise<CheckedMergeJob> {
  const job = parseMergeJob(input);
  const { location: target } = await access.place(job.destination.dir, 'destination.dir');
  for (const side of ['newer', 'older'] as const) {
    const { location } = await access.place(job.source[side], `source.${side}`);
    const isBeside = location.scheme === target.scheme && location.authority === target.authority;
    const isNested = isWithin(location.path, target.path) || isWithin(target.path, location.path);
    if (isBeside && isNested && location.path !== target.path) {
      const message = `One of \`destination.dir\` and \`source.${side}\` lies inside the other. Merge into another directory.`;
      throw new DecantError('InvalidJob', message, 'destination.dir');
    }
  }
  return job;
}

export async function previewMerge(access: Access, input: unknown, signal: AbortSignal): Promise<MergePlan> {
  const job = await checkMergeJob(access, input);
  const target = await openTarget(access, job);
  await chooseApproach(target, job);
  const [newer, older] = await readSources(access, job, signal);
  const { format, columns, key } = directoryRules(job, newer, older);
  return {
    dir: target.url,
    format: format.type,
    columns: columns.map(({ name }) => name),
    key: key.map(({ name }) => name),
    newerFiles: newer.files.length,
    olderFiles: older.files.length,
    warnings: [],
  };
}

export async function mergeDirectories(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun<CheckedMergeJob>,
  parallelism: number,
  signal: AbortSignal,
): Promise<Merged> {
  const target = await openTarget(access, job, claim);
  const [newer, older] = await readSources(access, job, signal);
  const rules = directoryRules(job, newer, older);
  const inputs = [older, newer].flatMap((side) =>
    side.files.map((file): MergeInput => ({ file, role: side === newer ? 'new' : 'old' })),
  );
  const merge = { inputs, target, claim: claim.number, destination: job.destination, parallelism, threads, signal };
  const merged = await mergeFiles(merge, rules);
  for (const side of [newer, older]) await refuseChanges(side, side.listing);
  const { format } = rules;
  // Parquet and Avro have types of their own, which say nothing of a source that may later be loaded beside them.
  const columns = rules.columns.map((column) => ({
    ...column,
    ...(format.type !== 'text' && { sourceType: UNKNOWN_TYPE }),
  }));
  return saveOutcome(merge, { ...merged, contents: { format, columns, timeZone: newer.commit?.timeZone } });
}

export async function publishMerge(
  access: Access,
  { job, owner, claim }: ClaimedRun<CheckedMergeJob>,
  merged: Merged,
): Promise<void> {
  const target = await openTarget(access, job, claim);
  const { journal } = target;
  await journal.commit(owner, claim.number, async (): Promise<Change> => {
    const { files, contents } = await loadOutcome(target, claim.number, merged);
    const { format, columns, timeZone } = contents as NonNullable<typeof contents>;
    await checkStaged(journal.store, journal.workFolder(claim.number).staged, files);
    const { method, retire } = await chooseApproach(target, job);
    const { filePrefix, successFile } = job.destination;
    // Sqoop's merge is a reduce step, and its files are named so.
    const finalName = (number: number): string =>
      `${filePrefix}-r-${String(number).padStart(5, '0')}${fileSuffix(format)}`;
    return {
      method,
      retire,
      files: files.map(({ name, ...facts }, i) => ({ ...facts, staged: name, name: finalName(i) })),
      successFile,
      format,
      columns,
      timeZone,
      masks: masksOf(columns as unknown as Column[]),
      origin: {},
      cursors: (await journal.lastCommit())?.cursors,
    };
  });
}

async function readSources(access: Access, job: CheckedMergeJob, signal: AbortSignal): Promise<[Directory, Directory]> {
  return [
    await readDirectory(access, job.source.newer, 'source.newer', signal),
    await readDirectory(access, job.source.older, 'source.older', signal),
  ];
}

/** Merges an import's staged files onto its target's, or gives all one set of types. No reader sees a change yet. */
export async function mergeIncrement(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  lastPage: FinishedPage,
  source: ImportedRows & { shape?: Shape },
  parallelism: number,
  signal: AbortSignal,
): Promise<Merged | undefined> {
  if (destinationOf(job).mergesItself && !job.incremental?.deleteMissing) return undefined;
  const target = await openTarget(access, job, claim, signal);
  const { journal, location, hadoop } = target;
  const files = await new Pages(journal, claim.number).allFiles(lastPage);
  // A row that two splits of a mirror both read was changed meanwhile, and so its key is in a file of changes.
  const isMirror = job.incremental?.mode === 'log';
  const uniqueFiles = isMirror
    ? Math.max(
        0,
        files.findIndex(({ isExtra }) => isExtra),
      )
    : 0;
  if (target.merge) {
    const { destination } = job;
    const onThread = (task: unknown, stop: AbortSignal): Promise<unknown> =>
      threads.run('runMergeTask', { destination, task }, new SharedProgress(), stop);
    const work = journal.workFolder(claim.number);
    return target.merge({ ...source, ...importRules(job, source), work, files, uniqueFiles, parallelism, onThread });
  }
  const found = job.destination.fullRefresh ? [] : await listDataFiles(target);
  if (found.length === 0 && source.isKeyUnique && !files.some(({ keys }) => keys === 'remaining')) return undefined;

  const older = dataFilesIn(target, found).map(
    (file, i): MergeInput => ({ file, role: 'old', inTarget: found[i]?.name }),
  );
  const newer = files.map(({ split, ...staged }, i): MergeInput => {
    const path = `${journal.workFolder(claim.number).staged}/${staged.name}`;
    const label = `The new rows' file ${split}${fileSuffix(job.format)}`;
    const role = staged.keys ?? (i < uniqueFiles ? 'old' : 'new');
    return { file: { location: { ...location, path }, hadoop, label, bytes: staged.bytes }, role, staged };
  });
  const inputs = [...older, ...newer];
  const merge = { inputs, target, claim: claim.number, destination: job.destination, parallelism, threads, signal };
  const staged = job.incremental?.mergeKey
    ? await mergeFiles(merge, importRules(job, source))
    : await widenFiles(merge, job.format);
  return saveOutcome(merge, { ...staged, found: job.destination.fullRefresh ? undefined : found });
}
