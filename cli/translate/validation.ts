import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';

const PACKAGE = 'org.apache.sqoop.validation.';
const LOG_ON_FAILURE = 'LogOnFailureHandler';

const BUILT_IN = {
  validator: ['RowCountValidator'],
  'validation-threshold': ['AbsoluteValidationThreshold'],
  'validation-failurehandler': ['AbortOnFailureHandler', LOG_ON_FAILURE],
};

export function readValidate(line: CommandLine): true | undefined {
  const validate = line.has('validate') || undefined;
  for (const flag of Object.keys(BUILT_IN) as (keyof typeof BUILT_IN)[]) {
    const given = line.get(flag);
    if (given === undefined) continue;
    const classes = BUILT_IN[flag].map((name) => PACKAGE + name);
    if (!validate) line.warnings.push(`--${flag} is ignored. It has no effect without --validate.`);
    else if (!classes.includes(given)) {
      throw usageError(
        `--${flag} cannot be used with a class other than ${classes.join(' or ')}. Decant runs no Java.`,
      );
    } else if (given.endsWith(LOG_ON_FAILURE)) {
      line.warnings.push(`A mismatch fails the run and publishes nothing, even with ${LOG_ON_FAILURE}.`);
    }
  }
  return validate;
}
