import { DecantError } from '../../job/errors';

export function mismatch(finding: string): DecantError {
  return new DecantError('Mismatch', `Validation failed: ${finding}. Nothing was published. Run the job again.`);
}
