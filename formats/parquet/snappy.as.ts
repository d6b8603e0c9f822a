// Writes snappy's format, but looks for a match only where a value starts. Neighbouring numbers share their high bytes,
// and many strings a prefix or a suffix, so for such columns this finds as much as a search at every byte does.
//
// Each function compresses the bytes `from` to `end`, in which the values `start`, and returns where its output ends.
// `recent` is room for a table of earlier values.
import { copy, HASH_FACTOR, sharedLength, sizeAt } from './plain.as';
import { putVarint } from './runs.as';

const LEAST_MATCH: u32 = 4;
const MOST_DISTANCE: u32 = 0xffff;
const RECENT_BITS = 12;

// @inline
function putLiteral(to: usize, from: usize, length: u32): usize {
  if (length <= 60) {
    store<u8>(to, (length - 1) << 2);
    to += u32(length > 0);
  } else {
    const lengthBytes = (39 - clz(length - 1)) >> 3;
    store<u8>(to, (59 + lengthBytes) << 2);
    store<u32>(to, length - 1, 1);
    to += 1 + lengthBytes;
  }
  copy(to, from, length);
  return to + length;
}

/** Of 64 bytes at most. */
// @inline
function putMatch(to: usize, distance: u32, length: u32): usize {
  const isShort = u32(length - 4 < 8) & u32(distance < 2048);
  const short = (distance << 8) | ((distance >> 8) << 5) | ((length - 4) << 2) | 1;
  store<u32>(to, select<u32>(short, (distance << 8) | ((length - 1) << 2) | 2, isShort));
  return to + 3 - isShort;
}

/** Returns the place that was last given this key, or 0, and gives the key to `place`. */
// @inline
function swapRecent(recent: usize, key: u64, place: u32): u32 {
  const slot = recent + u32((key * HASH_FACTOR) >> (64 - RECENT_BITS)) * 4;
  const earlier = load<u32>(slot);
  store<u32>(slot, place);
  return earlier;
}

/** For how many bytes before them two values agree, up to 8. */
// @inline
function sharedBefore(value: usize, earlier: usize): u32 {
  return u32(clz(load<u64>(value - 8) ^ load<u64>(earlier - 8))) >> 3;
}

/** For values of up to 8 bytes. It compares each with the last that had the same first `keyBytes`. */
export function snappyNumbers(
  from: usize,
  start: usize,
  end: usize,
  recent: usize,
  to: usize,
  width: u32,
  keyBytes: u32,
): usize {
  memory.fill(recent, 0, 4 << RECENT_BITS);
  to = putVarint(to, u32(end - from));
  let unwritten = from;
  const keyMask = (u64(1) << (8 * keyBytes)) - 1;
  // A match may reach 8 bytes back from it.
  const first = start + 8 * width;
  for (let value = first + width; value + 8 <= end; value += width) {
    const earlier = first + swapRecent(recent, load<u64>(value) & keyMask, u32(value - first));
    const ahead = min(u32(ctz(load<u64>(value) ^ load<u64>(earlier))) >> 3, width);
    const behind = min(sharedBefore(value, earlier), u32(value - unwritten));
    const distance = u32(value - earlier);
    if (ahead + behind < LEAST_MATCH || distance > MOST_DISTANCE) continue;
    to = putMatch(putLiteral(to, unwritten, u32(value - unwritten) - behind), distance, ahead + behind);
    unwritten = value + ahead;
  }
  return putLiteral(to, unwritten, u32(end - unwritten));
}

/** For values of any `width`. It compares each with two earlier ones. */
export function snappyStrings(from: usize, start: usize, end: usize, recent: usize, to: usize, width: u32): usize {
  memory.fill(recent, 0, 4 << RECENT_BITS);
  to = putVarint(to, u32(end - from));
  let unwritten = from;
  for (let value = start; value + 8 <= end; value += sizeAt(value, width)) {
    if (value < unwritten) continue;
    // A match may reach 8 bytes back from it.
    const oldest = u32(max<i64>(from + 8, i64(value) - MOST_DISTANCE));
    // The last string of the same length and first byte.
    const key = load<u64>(value) & 0xffffffffff;
    let earlier = swapRecent(recent, key, u32(value));
    if (earlier < oldest) continue;
    let ahead = sharedLength(value, earlier, u32(end - value));

    // The last of those that parted from the one before it by the same byte.
    const second = swapRecent(recent, key | (u64((ahead << 8) | load<u8>(value + ahead)) << 40), u32(value));
    if (second >= oldest && second < u32(value)) {
      const secondAhead = sharedLength(value, second, u32(end - value));
      earlier = select(second, earlier, secondAhead > ahead);
      ahead = max(secondAhead, ahead);
    }

    const behind = min(sharedBefore(value, earlier), u32(value - unwritten));
    let length = ahead + behind;
    if (length < LEAST_MATCH) continue;
    to = putLiteral(to, unwritten, u32(value - unwritten) - behind);
    for (; length > 64; length -= 64) to = putMatch(to, u32(value - earlier), 64);
    to = putMatch(to, u32(value - earlier), length);
    unwritten = value + ahead;
  }
  return putLiteral(to, unwritten, u32(end - unwritten));
}

/** For bytes that do not shrink. */
export function snappyLiteral(from: usize, end: usize, to: usize): usize {
  return putLiteral(putVarint(to, u32(end - from)), from, u32(end - from));
}
