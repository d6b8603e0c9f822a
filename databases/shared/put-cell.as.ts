// What the databases' decoders share. Each function here that returns false has met a value that is not plain.
import { Cell, LENGTH, OFFSET, START, VALUE } from '../../bytes/cells';
import { PERIODS } from './block-area';

const PERIOD_BYTES = 24;
const FROM = 0;
const UNTIL = 8;
const AHEAD = 16;

// @inline
export function putNumber<T>(cell: usize, kind: Cell, value: T): void {
  store<u8>(cell, kind);
  store<T>(cell, value, VALUE);
}

// @inline
export function putBytes(cell: usize, kind: Cell, start: usize, length: usize): void {
  store<u8>(cell, kind);
  store<u32>(cell, start, START);
  store<u32>(cell, length, LENGTH);
}

// @inline
export function hasOneOffset(area: usize): bool {
  return load<f64>(area + PERIODS) === 1;
}

/** Gives a timestamp's cell its offset. `seconds` are since 1970, by the zone's wall clock or else by UTC. */
// @inline
export function putOffset(area: usize, cell: usize, seconds: f64, isWall: bool): bool {
  let period = area + PERIODS + 8;
  for (let count = u32(i32(load<f64>(area + PERIODS))); count > 1; count -= count >> 1) {
    const middle = period + (count >> 1) * PERIOD_BYTES;
    period = select(middle, period, wallIn(middle, seconds, isWall) >= load<f64>(middle, FROM));
  }
  const wall = wallIn(period, seconds, isWall);
  store<i32>(cell, i32(load<f64>(period, AHEAD)), OFFSET);
  return wall >= load<f64>(period, FROM) && wall < load<f64>(period, UNTIL);
}

// @inline
function wallIn(period: usize, seconds: f64, isWall: bool): f64 {
  return isWall ? seconds : seconds + load<f64>(period, AHEAD);
}
