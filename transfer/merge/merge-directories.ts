import { fileSuffix } from '../../formats/create-encoder';
import { UNKNOWN_TYPE } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { ClaimedRun } from '../../job/import-steps';
import type { Merged } from '../../job/merge-job';
import { type CheckedMergeJob, type MergePlan, parseMergeJob } from '../../job/merge-job';
import type { Access } from '../../lake/access';
import { refuseChanges } from '../../lake/data-files';
import { chooseApproach, openTarget } from '../../lake/registry';
import { checkStaged } from '../../lake/target';
import type { Change } from '../../stores/journal/records';
import { isWithin } from '../../stores/store-rules';
import type { WorkerContext } from '../worker-context';
import { mergeFiles } from './merge-files';
import { loadOutcome, saveOutcome } from './outcome';
import { type Directory, readDirectory } from './read-directory';
import { directoryRules } from './rules';

export async function checkMergeJob(access: Access, input: unknown): Promise<CheckedMergeJob> {
  const job = parseMergeJob(input);
  const { location: target } = await access.place(job.destination.dir, 'destination.dir');
  for (const side of ['newer', 'older'] as const) {
    const { location } = await access.place(job.source[side], `source.${side}`);
    const isBeside = location.scheme === target.scheme && location.authority === target.authority;
    if (
      isBeside &&
      location.path !== target.path &&
      (isWithin(location.path, target.path) || isWithin(target.path, location.path))
    ) {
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
  const inputs = [older, newer].flatMap((side) => side.files.map((file) => ({ file, isNew: side === newer })));
  const merge = { rules, inputs, target, claim: claim.number, destination: job.destination, parallelism };
  const merged = await mergeFiles(threads, merge, signal);
  for (const side of [newer, older]) await refuseChanges(side, side.listing);
  const { format } = rules;
  // Parquet and Avro have types of their own, which say nothing of a source that may later be loaded beside them.
  const columns = rules.columns.map((column) => ({
    ...column,
    ...(format.type !== 'text' && { sourceType: UNKNOWN_TYPE }),
  }));
  return saveOutcome(target, claim.number, { ...merged, contents: { format, columns, timeZone: newer.timeZone } });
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
      origin: {},
      cursors: (await journal.lastCommit())?.cursors,
    };
  });
}

async function readSources(
  access: Access,
  { source }: CheckedMergeJob,
  signal: AbortSignal,
): Promise<[Directory, Directory]> {
  return [
    await readDirectory(access, source.newer, 'source.newer', signal),
    await readDirectory(access, source.older, 'source.older', signal),
  ];
}
