import type { LogEntry } from '@temporalio/worker';
import { messageOf } from '../../job/errors';
import { log } from './log';

export type WriteEntry = (entry: Omit<LogEntry, 'timestampNanos'>) => void;

/** Only what says which run and step an entry is about. The SDK's other details are bulky, and include the worker's options. */
const FACTS = ['workflowId', 'runId', 'workflowType', 'activityType', 'attempt', 'taskQueue', 'state'] as const;

export const logWorkerEntry: WriteEntry = ({ level, message, meta }) => {
  const facts = [meta?.workflowId, meta?.activityType, meta?.state, meta?.error && messageOf(meta.error)];
  log(level, [message, ...facts].filter(Boolean).join(': '));
};

const logAsJson: WriteEntry = ({ level, message, meta = {} }) => {
  const facts = Object.fromEntries(FACTS.map((name) => [name, meta[name]]));
  // An activity's entry has the run's id under another name.
  facts.runId ??= meta.workflowRunId;
  const error = meta.error && { error: messageOf(meta.error), code: meta.error.type };
  process.stderr.write(`${JSON.stringify({ time: new Date(), level, message, ...facts, ...error })}\n`);
};

export const LOG_FORMATS: Record<string, WriteEntry> = { text: logWorkerEntry, json: logAsJson };

/** Drops the SDK's INFO entries that concern no run, such as changes of the worker's state. */
export function withoutChatter(write: WriteEntry): WriteEntry {
  return (entry) => {
    if (entry.level !== 'INFO' || entry.meta?.workflowId) write(entry);
  };
}

/** For a command's own worker: warns of a step that will be tried again. The command itself reports a final error. */
export function logRetries({ message, meta }: LogEntry): void {
  if (message === 'Activity failed' && meta?.error && !meta.error.nonRetryable) {
    log('WARN', `Attempt ${meta.attempt} failed. ${messageOf(meta.error)}`);
  }
}
