import { usageError } from '../usage-error';

const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400 };

/** In seconds. Only zero may go without a unit. */
export function parseDuration(text: string, flag: string): number {
  if (text.trim() === '0') return 0;
  const [, count, unit] = /^(\d{1,6})([smhd])$/.exec(text.trim()) ?? [];
  if (!unit) throw usageError(`${flag} needs a duration with a unit, such as 90s, 15m, 2h or 1d.`);
  return Number(count) * SECONDS[unit as keyof typeof SECONDS];
}
