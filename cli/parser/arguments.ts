import { type ParseArgsConfig, parseArgs } from 'node:util';
import { DecantError, messageOf } from '../../job/errors';

/** For Decant's own commands, which have none of Sqoop's spellings to honour. */
export function readArguments<Config extends ParseArgsConfig>(
  config: Config,
  usage: string,
): ReturnType<typeof parseArgs<Config>> {
  try {
    return parseArgs(config);
  } catch (error) {
    throw new DecantError('InvalidJob', `${messageOf(error).split('. ')[0]}. Usage: ${usage}`);
  }
}
