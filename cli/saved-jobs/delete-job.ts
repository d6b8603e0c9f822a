// Deletes a saved job. A mirror's replication slot would go on filling the server's disk, so that goes too.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { findRun, isServed } from '../../activities/liveness';
import { nativeDriverOf } from '../../databases/drivers';
import { DecantError } from '../../job/errors';
import type { ImportJob } from '../../job/import-job';
import { incrementalParts, type JobPart, STEP_WORKFLOWS } from '../../job/job-kinds';
import type { DroppedLog, EndedMirror } from '../../job/mirror';
import { interruption } from '../exit';
import { nameFlags } from '../flags/tools';
import { log } from '../output/log';
import { explainFailure } from '../run/failure';
import { accessOf, type OwnWorker } from '../run/own-worker';
import type { Line } from './define-job';
import type { JobStore, SavedJob } from './job-store';
import { lineForRun } from './line-for-run';
import { lastRuns } from './show-job';

const POLL_MS = 500;
const DROP_MS = 300_000;

/** `args` may give a login or a task queue, for a mirror. */
export async function deleteJob(
  client: Client,
  store: JobStore,
  saved: SavedJob,
  args: string[],
  ownWorkerFor: (line: Line) => Promise<OwnWorker>,
): Promise<void> {
  const mirrors = incrementalParts(saved.tool, saved.job).filter(mayHaveSlot);
  const hasSlot = mirrors.length > 0;
  // Before anything changes, since it may refuse the arguments.
  const line = hasSlot && lineForRun(saved, args);
  // A Schedule that somebody else has changed must not be given this user's login.
  const isTrusted =
    hasSlot &&
    (await store.checkApproved(saved.name).then(
      () => true,
      () => false,
    ));
  await store.delete(saved);
  log('INFO', `Deleted the job ${saved.name}.`);
  if (!line) return;

  const signal = interruption();
  const dropped: string[] = [];
  let failure: string | undefined;
  try {
    if (!isTrusted) throw new Error('Its Schedule was changed without decant.');
    await awaitRuns(client, saved, signal);
    const taskQueue = await chooseQueue(client, saved, line);
    for (const { kind, job } of saved.memo ? incrementalParts(saved.tool, line.job) : mirrors) {
      const ended = { workflowType: STEP_WORKFLOWS[kind], job };
      const slot = await (taskQueue === undefined
        ? dropHere(await ownWorkerFor(line), ended, signal)
        : dropOnQueue(client, taskQueue, ended));
      if (slot) dropped.push(slot.consumer);
    }
  } catch (error) {
    failure = line.namesFields ? explainFailure(error) : nameFlags(explainFailure(error), 'import');
  }
  for (const consumer of dropped) log('INFO', `Dropped its replication slot and publication, ${consumer}.`);

  // A run may have been given another destination, and so have made a slot of its own.
  const reported = new Set((await lastRuns(client, saved)).flatMap(({ held }) => held?.dropWith ?? []));
  const others = [...reported].filter(
    (sql) => !failure?.includes(sql) && !dropped.some((consumer) => sql.includes(consumer)),
  );
  for (const sql of others) log('WARN', `One of its runs had a replication slot. If that is still there, run: ${sql}`);
  if (failure === undefined) return;
  const search = "\nTo find the slot, run: SELECT * FROM pg_replication_slots WHERE slot_name LIKE 'decant%';";
  const isNamed = reported.size > 0 || failure.includes('pg_drop_replication_slot');
  throw new DecantError(
    'Refused',
    `The job is deleted, but the server may still keep its log for it. ${failure}${isNamed ? '' : search}`,
  );
}

/** Of a database that the job gives by name, only a worker knows the kind. */
export function mayHaveSlot({ job }: JobPart): boolean {
  if (job.incremental?.mode !== 'log') return false;
  const { database } = (job as ImportJob).source;
  return !/^\s*jdbc:/i.test(database) || nativeDriverOf(database)?.dropLogWith !== undefined;
}

/** A run that found its slot gone would make another. */
async function awaitRuns(client: Client, saved: SavedJob, signal: AbortSignal): Promise<void> {
  const listed = (await lastRuns(client, saved)).filter(({ outcome }) => outcome === 'running');
  const scheduled = saved.schedule.info.runningActions.map(({ workflow }) => workflow);
  for (const workflowId of new Set([...listed, ...scheduled].map((run) => run.workflowId))) {
    for (let polls = 0; ; polls++) {
      signal.throwIfAborted();
      const run = await findRun(client, workflowId);
      if (run?.status.name !== 'RUNNING') break;
      if (!(await isServed(client, run.taskQueue))) {
        log(
          'WARN',
          `${workflowId} has no worker, and would make the slot again if it went on. Run: decant cancel ${workflowId}`,
        );
        break;
      }
      if (polls === 0) log('INFO', `Waiting for ${workflowId} to end, before its replication slot is dropped.`);
      await sleep(POLL_MS);
    }
  }
}

/** Scheduled runs log in as their worker does, and others as their line says. Undefined for the command's own login. */
async function chooseQueue(client: Client, saved: SavedJob, { run }: Line): Promise<string | undefined> {
  const taskQueue = run.taskQueue ?? saved.taskQueue;
  const { calendars = [], intervals = [] } = saved.schedule.spec;
  const recurs = calendars.length + intervals.length > 0;
  if ((run.taskQueue !== undefined || recurs) && (await isServed(client, taskQueue))) return taskQueue;
  if (run.taskQueue !== undefined) throw new Error(`No worker serves the task queue ${taskQueue}.`);
  return undefined;
}

async function dropHere(
  ownWorker: OwnWorker,
  ended: EndedMirror,
  signal: AbortSignal,
): Promise<DroppedLog | undefined> {
  const { dropLog } = await import('../../transfer/mirror/drop-log.js');
  return dropLog(await accessOf(ownWorker), ended, signal);
}

function dropOnQueue(client: Client, taskQueue: string, ended: EndedMirror): Promise<DroppedLog | undefined> {
  const options = { taskQueue, workflowId: `decant-drop-log-${randomUUID()}`, workflowExecutionTimeout: DROP_MS };
  return client.workflow.execute('DropLogWorkflow', { ...options, args: [ended] });
}
