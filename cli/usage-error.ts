import { DecantError } from '../job/errors';

/** A fault in the command line. Its message names flags, and no job fields. */
export class UsageError extends DecantError {
  constructor(
    message: string,
    /** The flag at fault, with its dashes. */
    readonly flag?: string,
    field?: string,
  ) {
    super('InvalidJob', message, field);
  }
}

/** The message may quote flags, but no stray word or free text from the line: either could be a password. */
export function usageError(message: string): UsageError {
  return new UsageError(message);
}

/** For a message that starts with the flag at fault. */
export function flagError(flag: string, fault: string): UsageError {
  return new UsageError(`${flag} ${fault}`, flag);
}
