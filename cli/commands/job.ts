import type { Client } from '@temporalio/client';
import { type Incremental, incrementalSchema } from '../../job/incremental';
import { incrementalParts } from '../../job/job-kinds';
import { formatTime } from '../../job/units';
import { connectClient, findTemporal } from '../../workers/command/temporal-target';
import { log } from '../output/log';
import { commandFailure } from '../run/failure';
import { backfill } from '../saved-jobs/backfill';
import { defineJob, type JobDefinition } from '../saved-jobs/define-job';
import { deleteJob } from '../saved-jobs/delete-job';
import { type ApplyOptions, JOB_HELP, type JobLine, parseJobLine } from '../saved-jobs/job-line';
import { JobStore, type SavedJob } from '../saved-jobs/job-store';
import { lineForRun } from '../saved-jobs/line-for-run';
import { showJob } from '../saved-jobs/show-job';
import { unquoteLastValue } from '../translate/import-line';
import { usageError } from '../usage-error';
import { runSaved } from './run-saved';
import { importWorker } from './transfer';

export async function runJob(args: string[]): Promise<void> {
  const line = parseJobLine(args);
  if (line === 'help') return console.log(JOB_HELP);
  const definition = line.action === 'create' ? defineJob(line) : undefined;
  for (const warning of [...line.warnings, ...(definition?.warnings ?? [])]) log('WARN', warning);
  if (definition?.printOnly) return console.log(JSON.stringify(definition.job, undefined, 2));
  if (line.apply) return apply(line.apply);
  await withStore((client, store) => (definition ? create(store, definition) : act(client, store, line)));
}

async function withStore(work: (client: Client, store: JobStore) => Promise<void>): Promise<void> {
  const target = await findTemporal();
  const client = await connectClient(target);
  await work(client, new JobStore(client, target.local?.guard)).catch((error: unknown) => {
    throw commandFailure(error);
  });
}

async function apply(options: ApplyOptions): Promise<void> {
  const { applyJobFile, readJobFile } = await import('../job-files/apply.js');
  const file = await readJobFile(options);
  await withStore((client, store) =>
    applyJobFile(client, store, file, options, (saved) => remove(client, store, saved, [])),
  );
}

async function create(store: JobStore, definition: JobDefinition): Promise<void> {
  const { name, taskQueue } = definition;
  const [next] = (await store.create(definition)).schedule.info.nextActionTimes;
  const how = next
    ? `It first runs at ${formatTime(next)}, with the account of a worker: decant worker --task-queue ${taskQueue}`
    : `Run it with: decant job --exec ${name}`;
  log('INFO', `Saved the job ${name}. ${how}`);
}

async function act(
  client: Client,
  store: JobStore,
  { action, name, args, lastValue, step, range }: JobLine,
): Promise<void> {
  if (action === 'dump') return console.log(await (await import('../job-files/dump.js')).dumpJobs(store));
  if (action === 'list') return console.log(['Available jobs:', ...(await store.list())].join('\n  '));

  const found = await store.get(name);
  const saved = lastValue === undefined ? found : withReset(found, lastValue, step);
  // Before anything changes, since it may refuse the arguments.
  const line = action === 'exec' || action === 'backfill' ? lineForRun(saved, args) : undefined;
  if (line || saved !== found) await store.checkApproved(name);
  if (saved !== found) {
    if (line?.run.dryRun || line?.run.printJob) throw usageError('--set-last-value changes the job. Give it alone.');
    await store.update(saved);
    log('INFO', `The next run of ${name} continues from ${unquoteLastValue(lastValue as string)}.`);
  } else if (saved.mayBeRemoved && line && !line.run.dryRun && !line.run.printJob) await store.update(saved);

  if (line) await (action === 'exec' ? runSaved(saved.tool, line) : backfill(client, saved, line, range));
  if (action === 'show')
    console.log(await showJob(client, saved, (await import('../job-files/entry.js')).whyInvalid(saved)));
  if (action === 'delete') await remove(client, store, saved, args);
}

function remove(client: Client, store: JobStore, saved: SavedJob, args: string[]): Promise<void> {
  return deleteJob(client, store, saved, args, (line) => importWorker(saved.tool, line));
}

function withReset(found: SavedJob, typed: string, step?: string): SavedJob {
  const saved = { ...found, job: structuredClone(found.job) };
  const all = incrementalParts(saved.tool, saved.job);
  if (all.length === 0) throw usageError(`${saved.name} is not an incremental import, so it has no last value.`);
  const [part, other] = all.filter((each) => step === undefined || each.step === step);
  if (!part || other) {
    if (saved.tool !== 'steps') throw usageError(`${saved.name} has no steps. Leave out --step.`);
    throw usageError(`Give --step with one of the incremental steps: ${all.map((each) => each.step).join(', ')}.`);
  }
  const incremental = part.job.incremental as Incremental;
  if (incremental.mode === 'log')
    throw usageError(`${saved.name} is a mirror, so it has no last value. To copy afresh, run it with --full-refresh.`);
  incremental.reset = { to: unquoteLastValue(typed) ?? '', at: new Date().toISOString() };
  const fault = incrementalSchema.shape.reset.safeParse(incremental.reset).error?.issues[0];
  if (fault) throw usageError(`--set-last-value ${fault.message}.`);
  return saved;
}
