import { DecantError } from '../job/errors';

/** The message may quote flags, but no stray word or free text from the line: either could be a password. */
export function usageError(message: string): DecantError {
  return new DecantError('InvalidJob', message);
}
