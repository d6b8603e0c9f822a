import { type ParseArgsConfig, parseArgs } from 'node:util';
import { messageOf } from '../../job/errors';
import { flagError, usageError } from '../usage-error';

/** For Decant's own commands, which have none of Sqoop's spellings to honour. */
export function readArguments<Config extends ParseArgsConfig>(
  config: Config,
  usage: string,
): ReturnType<typeof parseArgs<Config>> {
  try {
    return parseArgs(config);
  } catch (error) {
    throw usageError(`${messageOf(error).split('. ')[0]}. Usage: ${usage}`);
  }
}

const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400 };

/** In seconds. Only zero may go without a unit. */
export function parseDuration(text: string, flag: string): number {
  if (text.trim() === '0') return 0;
  const [, count, unit] = /^(\d{1,6})([smhd])$/.exec(text.trim()) ?? [];
  if (!unit) throw flagError(flag, 'needs a duration with a unit, such as 90s, 15m, 2h or 1d.');
  return Number(count) * SECONDS[unit as keyof typeof SECONDS];
}

/** In the largest unit that fits. Undefined if `parseDuration` could not read it back. */
export function spellDuration(seconds: number): string | undefined {
  const [unit, size = 1] = Object.entries(SECONDS).findLast(([, each]) => seconds % each === 0) ?? [];
  return unit && seconds / size < 1e6 ? `${seconds / size}${unit}` : undefined;
}
