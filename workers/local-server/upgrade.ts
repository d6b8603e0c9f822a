/** Gives a key to a local server whose database was made without one, so that its runs and saved jobs continue. */
import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import { Client, Connection, isGrpcServiceError, type WorkflowService } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';
import { msNumberToTs } from '@temporalio/common/lib/time';
import { GRPC_ALREADY_EXISTS, GRPC_NOT_FOUND } from '../../activities/grpc-codes';
import { DecantError, messageOf } from '../../job/errors';
import { digestOf, isEncrypted, NO_OWNER, ownerOf } from './encrypting-codec';
import { RunGuard, type ScheduleName } from './guard';
import { type HeldLease, isLive, newestLease, takeLeaseAfter } from './lease';
import { createKey, readCodec, readUnencrypted, replaceFile, type Unencrypted, writeUnencrypted } from './state-files';

type NewSchedule = Parameters<WorkflowService['createSchedule']>[0];

const DECANT_WORKFLOW = /^(Import|ImportAll|Export|Merge)Workflow$/;
const POLL_MS = 100;
const LISTING_POLLS = 50;
/** A Schedule is left alone if it is due this soon. */
const DUE_SOON_MS = 20_000;

export async function upgradeDatabase(address: string, dataDir: string): Promise<void> {
  if (readUnencrypted(dataDir)?.schedules.length === 0) return;
  const lock = await takeLock(join(dataDir, 'upgrade'));
  const connection = Connection.lazy({ address });
  try {
    if (!readUnencrypted(dataDir)) {
      createKey(dataDir);
      writeUnencrypted(dataDir, await approveUnencrypted(connection, dataDir));
    }
    const { digests, schedules } = readUnencrypted(dataDir) as Unencrypted;
    await finishReplacing(connection, dataDir);
    const left: ScheduleName[] = [];
    for (const name of schedules) {
      if ((await encryptSchedule(connection, name, dataDir).catch(ignore(GRPC_NOT_FOUND))) === 'busy') left.push(name);
    }
    writeUnencrypted(dataDir, { digests, schedules: left });
  } catch (error) {
    if (error instanceof DecantError) throw error;
    const message = `The local Temporal server's data could not be encrypted (${messageOf(error)}). Try again.`;
    throw new DecantError('Unavailable', message);
  } finally {
    closeSync(lock.fd);
    await connection.close();
  }
}

async function takeLock(dir: string): Promise<HeldLease> {
  mkdirSync(dir, { recursive: true });
  for (; ; await sleep(POLL_MS)) {
    const newest = newestLease(dir);
    const lease = !isLive(newest) && takeLeaseAfter(dir, newest);
    if (lease) return lease;
  }
}

/** Approves the open runs and the Schedules, and lists their payloads so that the codec lets them through. */
async function approveUnencrypted(connection: Connection, dataDir: string): Promise<Unencrypted> {
  const codec = readCodec(dataDir);
  const guard = new RunGuard(dataDir, codec);
  const service = connection.workflowService;
  const digests = new Set<string>();
  const schedules: ScheduleName[] = [];
  const add = (message: unknown, owner: string): void => {
    for (const payload of payloadsIn(message)) digests.add(digestOf(payload, owner));
  };

  async function addRun(client: Client, workflowId: string, runId: string): Promise<void> {
    const request = { namespace: client.options.namespace, execution: { workflowId, runId } };
    const { workflowExecutionInfo, pendingActivities } = await service.describeWorkflowExecution(request);
    if (!workflowExecutionInfo?.closeTime) guard.approveRun(runId, workflowExecutionInfo?.taskQueue ?? '');
    // The same command must give the same id, to pick this run up or to finish what it left.
    const [, command] = /-([0-9a-f]{12})(?:-\d+)?$/.exec(workflowId) ?? [];
    if (command) digests.add(command);
    add(workflowExecutionInfo?.memo, ownerOf('workflow', workflowId));
    add(pendingActivities, ownerOf('activity', workflowId));
    const events = (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
    // Of a run that has ended, only the outcome is read again. Its job must not run again.
    const outcome = events.slice(-1).filter((event) => !event.workflowExecutionContinuedAsNewEventAttributes);
    for (const event of workflowExecutionInfo?.closeTime ? outcome : events) {
      for (const [name, attributes] of Object.entries(event)) {
        // An event about a child holds the child's payloads.
        const id = attributes?.workflowExecution?.workflowId || attributes?.workflowId || workflowId;
        add(attributes, ownerOf(name.startsWith('activityTask') ? 'activity' : 'workflow', id));
      }
    }
  }

  async function addSchedule(name: ScheduleName): Promise<void> {
    const { schedule, memo } = await service.describeSchedule(name);
    if (!DECANT_WORKFLOW.test(schedule?.action?.startWorkflow?.workflowType?.name ?? '')) return;
    add(memo, NO_OWNER);
    add(schedule?.action, ownerOf('schedule', schedule?.action?.startWorkflow?.workflowId ?? ''));
    await guard.approveSchedule(service, name);
    schedules.push(name);
  }

  for (const { namespaceInfo } of (await service.listNamespaces({ pageSize: 1000 })).namespaces) {
    const namespace = namespaceInfo?.name ?? '';
    if (namespace === 'temporal-system') continue;
    // A listing reads memos, and with no codec fails on an encoding that it does not know.
    const client = new Client({ connection, namespace, dataConverter: { payloadCodecs: [codec] } });
    for await (const { scheduleId } of client.schedule.list()) {
      await addSchedule({ namespace, scheduleId }).catch(ignore(GRPC_NOT_FOUND));
    }
    for await (const { workflowId, runId } of client.workflow.list()) {
      await addRun(client, workflowId, runId).catch(ignore(GRPC_NOT_FOUND));
    }
  }
  return { digests: [...digests], schedules };
}

function payloadsIn(message: unknown): Payload[] {
  if (typeof message !== 'object' || message === null || message instanceof Uint8Array) return [];
  if ((message as Payload).metadata?.encoding instanceof Uint8Array) return [message];
  return Object.values(message).flatMap(payloadsIn);
}

/**
 * A Schedule's memo holds the job's flags and cannot be updated, so the Schedule is replaced by an encrypted copy. That
 * would lose any runs that are due or queued, so it is done only while there are none.
 */
async function encryptSchedule(connection: Connection, name: ScheduleName, dataDir: string): Promise<'busy' | 'done'> {
  const service = connection.workflowService;
  const { schedule, memo, searchAttributes, info } = await service.describeSchedule(name);
  const codec = readCodec(dataDir);
  const action = schedule?.action?.startWorkflow;
  if (payloadsIn([memo, action?.input]).every(isEncrypted)) return 'done';
  // The copy will be approved, so it must not take in a change that somebody has made since the key.
  const approved = await new RunGuard(dataDir, codec).checkSchedule(service, name).catch(() => undefined);
  const startTime = info?.recentActions?.at(-1)?.actualTime ?? info?.createTime;
  const endTime = msNumberToTs(Date.now() + DUE_SOON_MS);
  const due = await service.listScheduleMatchingTimes({ ...name, startTime, endTime });
  const isDue = due.startTime.length > 0 && !schedule?.state?.paused;
  if (!approved || isDue || Number(info?.bufferSize) > 0 || info?.runningWorkflows?.length) return 'busy';

  const context = { type: 'workflow', namespace: name.namespace, workflowId: action?.workflowId ?? '' } as const;
  const encrypt = async (message: unknown, owner?: SerializationContext): Promise<void> => {
    for (const payload of payloadsIn(message)) {
      Object.assign(payload, ...(await codec.encode(await codec.decode([payload], owner), owner)));
    }
  };
  await encrypt(memo);
  await encrypt([action?.input, action?.memo, action?.userMetadata], context);
  replaceFile(copyFile(dataDir), serialize({ ...name, schedule, memo, searchAttributes } satisfies NewSchedule));
  await service.deleteSchedule(name);
  await finishReplacing(connection, dataDir);
  return 'done';
}

/** The copy waits in this file while its Schedule is gone, so that a crash cannot lose it. */
const copyFile = (dataDir: string): string => join(dataDir, 'upgrade', 'schedule');

async function finishReplacing({ workflowService: service }: Connection, dataDir: string): Promise<void> {
  if (!existsSync(copyFile(dataDir))) return;
  const copy: NewSchedule = deserialize(readFileSync(copyFile(dataDir)));
  const created = await service.createSchedule({ ...copy, requestId: randomUUID() }).catch(ignore(GRPC_ALREADY_EXISTS));
  const name = { namespace: copy.namespace ?? '', scheduleId: copy.scheduleId ?? '' };
  await new RunGuard(dataDir, readCodec(dataDir)).approveSchedule(service, name);
  rmSync(copyFile(dataDir));
  // Temporal's list lags a moment behind, and this command may be about to read it.
  for (let poll = 0; created && poll < LISTING_POLLS; poll++, await sleep(POLL_MS)) {
    const { schedules } = await service.listSchedules({ namespace: copy.namespace });
    const listed = schedules.filter(({ scheduleId }) => scheduleId === copy.scheduleId);
    if (listed.length === 1 && payloadsIn(listed[0]?.memo).every(isEncrypted)) return;
  }
}

function ignore(code: number): (error: unknown) => undefined {
  return (error) => {
    if (!isGrpcServiceError(error) || error.code !== code) throw error;
    return undefined;
  };
}
