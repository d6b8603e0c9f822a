// `decant job --apply`: makes the saved jobs match a file.
import type { Client } from '@temporalio/client';
import { DecantError, messageOf } from '../../job/errors';
import { hasDatedRuns } from '../../job/run-date';
import { formatTime } from '../../job/units';
import { reword } from '../command-error';
import { log } from '../output/log';
import { commandFailure } from '../run/failure';
import type { ApplyOptions } from '../saved-jobs/job-line';
import type { JobStore, SavedJob } from '../saved-jobs/job-store';
import { continuesMirror, loadsOf } from './cursors';
import { describeChange } from './entry';
import { type Plan, planApply } from './plan';
import { JobFile } from './read-jobs';

/** Fails with every fault that can be found without Temporal. */
export async function readJobFile({ path, configPath, taskQueue }: ApplyOptions): Promise<JobFile> {
  const file = new JobFile(path);
  if (configPath !== undefined)
    await (await import('./check-config.js')).checkAgainstConfig(file, configPath, taskQueue);
  file.throwFaults();
  return file;
}

/** `deleteJob` is what --delete does. */
export async function applyJobFile(
  client: Client,
  store: JobStore,
  file: JobFile,
  options: ApplyOptions,
  deleteJob: (saved: SavedJob) => Promise<void>,
): Promise<void> {
  const plan = await planApply(client, store, file, options);
  file.throwFaults();
  const pruned = options.prune ? plan.left : [];
  report(plan, pruned);
  const created = plan.jobs.filter(({ old }) => !old).map(({ settings }) => settings.name);
  const [changed, same] = [plan.jobs.length - created.length, file.jobs.length - plan.jobs.length];
  if (options.dryRun)
    return console.log(
      `Dry run: ${created.length} to create, ${changed} to change, ${pruned.length} to delete, ${same} unchanged.`,
    );

  for (const { settings, old, spec } of plan.jobs) {
    await (old ? store.update(settings, spec) : store.add(settings, spec ?? {})).catch((error: unknown) => {
      const failure = commandFailure(error);
      throw reword(
        failure,
        `The jobs before ${settings.name} are applied. Apply the file again for the rest. ${failure.message}`,
      );
    });
  }
  if (created.length > 0) await store.awaitListing(created, true);

  const loads = file.jobs.flatMap(loadsOf);
  const failures: string[] = [];
  for (const saved of pruned) {
    // A mirror that was only renamed still needs its slot.
    const deleting = continuesMirror(saved, loads) ? store.delete(saved) : deleteJob(saved);
    await deleting.catch((error: unknown) => failures.push(`${saved.name}: ${messageOf(commandFailure(error))}`));
  }
  if (failures.length > 0)
    throw new DecantError('Refused', `The file is applied, but --prune has failed.\n${failures.join('\n')}`);
  console.log(`${created.length} created, ${changed} changed, ${pruned.length} deleted, ${same} unchanged.`);
}

function report({ jobs, left, warnings }: Plan, pruned: SavedJob[]): void {
  for (const { settings, old, changes } of jobs) {
    const { name, tool, job, paused } = settings;
    console.log([`${old ? '~' : '+'} ${name}`, ...changes.map(describeChange)].join('\n    '));
    const [open] = old && old.taskQueue !== settings.taskQueue ? old.schedule.info.runningActions : [];
    if (open) {
      const remedy = `If no worker serves it, run: temporal workflow terminate --workflow-id ${open.workflow.workflowId}`;
      log('WARN', `${name}: Later runs wait for one that is open on the old queue. ${remedy}`);
    }
    if (old?.paused && !paused && hasDatedRuns(tool, job))
      log(
        'WARN',
        `${name}: The dates of its pause are not made up. To load them: decant job ${name} --backfill FROM TO`,
      );
  }
  for (const { name } of pruned) console.log(`- ${name}`);
  for (const { name, schedule } of [
    ...pruned,
    ...jobs.flatMap(({ old, settings }) => (settings.paused && old) || []),
  ]) {
    const [queued, last] = [Number(schedule.raw.info?.bufferSize), schedule.info.recentActions.at(-1)];
    if (!last || !queued || schedule.policies.overlap !== 'BUFFER_ALL') continue;
    const dropped = `Its queued runs, ${queued} after that of ${formatTime(last.scheduledAt)}, are dropped`;
    log('WARN', `${name}: ${dropped}. To load their dates, use --backfill.`);
  }
  for (const warning of warnings) log('WARN', warning);
  if (left.length > pruned.length)
    log('WARN', `These jobs have left the file, and stay until --prune: ${left.map(({ name }) => name).join(', ')}.`);
}
