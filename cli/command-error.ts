// What a failure tells the script that ran the command: its code, and whether to run the command again.
import { DecantError, type ErrorCode, mentionField, messageOf } from '../job/errors';
import { UsageError } from './usage-error';

export interface FailureFacts {
  code: ErrorCode;
  field?: string;
  flag?: string;
  /** The same command may well succeed later, and cannot repeat a row. */
  retryable: boolean;
  workflowId?: string;
  /** What the command has to show in spite of the failure, such as the tables that did arrive. */
  result?: object;
}

class CommandError extends DecantError {
  constructor(
    message: string,
    readonly facts: FailureFacts,
  ) {
    super(facts.code, message, facts.field);
  }
}

export function factsOf(error: unknown): FailureFacts {
  if (error instanceof CommandError) return error.facts;
  if (!(error instanceof DecantError)) return { code: 'Internal', retryable: false };
  const { code, field, retryable } = error;
  return { code, field, flag: error instanceof UsageError ? error.flag : undefined, retryable };
}

/** The same failure in other words. Use this in place of `new Error`, which would lose the code. */
export function reword(error: unknown, message: string): DecantError {
  return new CommandError(message, factsOf(error));
}

/** The same failure, with more that is known about it. */
export function withFacts(error: unknown, facts: Partial<FailureFacts>): DecantError {
  return new CommandError(messageOf(error), { ...factsOf(error), ...facts });
}

/** Names the flag that sets the field at fault, if just one does. `withFlags` rewrites the fields in a message. */
export function withFlagOfField(error: unknown, withFlags: (message: string) => string): DecantError {
  const { field, flag } = factsOf(error);
  const named = field && withFlags(mentionField(field));
  return withFacts(error, { flag: flag ?? (named && /^-\S+$/.test(named) ? named : undefined) });
}

/** What `--json` prints for a failure. */
export function failureAsJson(error: unknown): string {
  const { code, field, flag, retryable, workflowId, result } = factsOf(error);
  return JSON.stringify({ workflowId, ...result, error: { code, message: messageOf(error), field, flag, retryable } });
}
