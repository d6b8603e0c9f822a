import type { Client } from '@temporalio/client';
import { incrementalSchema } from '../../job/incremental';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { log } from '../output/log';
import { commandFailure } from '../run/failure';
import { backfill } from '../saved-jobs/backfill';
import { defineJob, type JobDefinition } from '../saved-jobs/define-job';
import { deleteJob } from '../saved-jobs/delete-job';
import { JOB_HELP, type JobLine, parseJobLine } from '../saved-jobs/job-line';
import { JobStore, lineForRun, type SavedJob } from '../saved-jobs/job-store';
import { formatTime, showJob } from '../saved-jobs/show-job';
import { unquoteLastValue } from '../translate/import-line';
import { usageError } from '../usage-error';
import { importWorker, runLine } from './transfer';

export async function runJob(args: string[]): Promise<void> {
  const line = parseJobLine(args);
  if (line === 'help') return console.log(JOB_HELP);
  const definition = line.action === 'create' ? defineJob(line) : undefined;
  for (const warning of [...line.warnings, ...(definition?.warnings ?? [])]) log('WARN', warning);
  if (definition?.printOnly) return console.log(JSON.stringify(definition.job, undefined, 2));

  const target = await findTemporal();
  const client = await connectClient(target);
  const store = new JobStore(client, target.local?.guard);
  try {
    await (definition ? create(store, definition) : act(client, store, line));
  } catch (error) {
    throw commandFailure(error);
  }
}

async function create(store: JobStore, definition: JobDefinition): Promise<void> {
  const { name, taskQueue } = definition;
  const [next] = (await store.create(definition)).schedule.info.nextActionTimes;
  const how = next
    ? `It first runs at ${formatTime(next)}, with the account of a worker: decant worker --task-queue ${taskQueue}`
    : `Run it with: decant job --exec ${name}`;
  log('INFO', `Saved the job ${name}. ${how}`);
}

async function act(client: Client, store: JobStore, { action, name, args, lastValue, range }: JobLine): Promise<void> {
  if (action === 'list') return console.log(['Available jobs:', ...(await store.list())].join('\n  '));

  const found = await store.get(name);
  const saved = lastValue === undefined ? found : withReset(found, lastValue);
  // Before anything changes, since it may refuse the arguments.
  const line = action === 'exec' || action === 'backfill' ? lineForRun(saved, args) : undefined;
  if (line || saved !== found) await store.checkApproved(name);
  if (saved !== found) {
    if (line?.run.dryRun || line?.run.printJob) throw usageError('--set-last-value changes the job. Give it alone.');
    await store.replaceJob(name, saved.job);
    log('INFO', `The next run of ${name} continues from ${saved.job.incremental?.reset?.to}.`);
  }

  if (line) await (action === 'exec' ? runLine(saved.tool, line) : backfill(client, saved, line, range));
  if (action === 'show') console.log(await showJob(client, saved));
  if (action === 'delete') await deleteJob(client, store, saved, args, (each) => importWorker(saved.tool, each));
}

function withReset(saved: SavedJob, typed: string): SavedJob {
  const { incremental } = saved.job;
  if (!incremental) throw usageError(`${saved.name} is not an incremental import, so it has no last value.`);
  if (incremental.mode === 'log')
    throw usageError(`${saved.name} is a mirror, so it has no last value. To copy afresh, run it with --full-refresh.`);
  const reset = { to: unquoteLastValue(typed) ?? '', at: new Date().toISOString() };
  const fault = incrementalSchema.shape.reset.safeParse(reset).error?.issues[0];
  if (fault) throw usageError(`--set-last-value ${fault.message}.`);
  return { ...saved, job: { ...saved.job, incremental: { ...incremental, reset } } };
}
