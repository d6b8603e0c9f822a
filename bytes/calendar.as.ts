// As calendar.ts, for a cell that holds a date and time. It has no tables, so that a driver can use it.
import { DAY, HOUR, MINUTE, MONTH, SECOND, YEAR } from './cells';

/** Two bits for each month: how many days it has beyond 28. */
const LONG_MONTHS: u32 = 0x3bb_eecc;

// @inline
export function isInCalendar(cell: usize): bool {
  const month: u32 = load<u8>(cell, MONTH);
  const day: u32 = load<u8>(cell, DAY);
  if (day <= 28 + ((LONG_MONTHS >> (2 * month)) & 3)) return true;
  const year: u32 = load<u16>(cell, YEAR);
  return day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
}

/** Days since 1970. Years that start in March have their leap day last. */
// @inline
export function epochDayOf(cell: usize): i32 {
  const month: u32 = load<u8>(cell, MONTH);
  const isEarly = u32(month < 3);
  const year = u32(load<u16>(cell, YEAR)) - isEarly;
  // These products and shifts divide exactly for every year and month.
  const centuries = (year * 5243) >> 19;
  const monthStart = (979 * (month + 12 * isEarly) - 2919) >> 5;
  return ((year * 1461) >> 2) - centuries + (centuries >> 2) + monthStart + load<u8>(cell, DAY) - 719_469;
}

// @inline
export function secondsOf(cell: usize): i32 {
  return (i32(load<u8>(cell, HOUR)) * 60 + load<u8>(cell, MINUTE)) * 60 + load<u8>(cell, SECOND);
}
