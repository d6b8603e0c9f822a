// Finds a page's values in a dictionary, by a hash table with linear probing.
import { copy, HASH_FACTOR, sharedLength, sizeAt } from './plain.as';

/** A slot is 0, or has the number of an entry, counted from 1, above this many bits of its hash. */
const TAG_BITS = 12;
const TAG_MASK = (1 << TAG_BITS) - 1;
/** So few that what they fetch is still in the nearest cache for the values that need a second look. */
const GUESSES = 128;

// @inline
function firstBytes(at: usize, count: u32): u64 {
  return load<u64>(at) & (u64.MAX_VALUE >> (64 - 8 * count));
}

// @inline
function mix(hash: u64, word: u64): u64 {
  const product = (hash ^ word) * HASH_FACTOR;
  return product ^ (product >> 32);
}

// @inline
function hashOf(value: usize, size: u32, isWord: bool): u64 {
  let hash: u64 = 0;
  if (!isWord) for (; size > 8; size -= 8, value += 8) hash = mix(hash, load<u64>(value));
  return mix(hash, firstBytes(value, size)) * HASH_FACTOR;
}

/**
 * Stores the place of each value that is in the first slot for its hash, and -1 for any other. With no branch to wait
 * for, the processor fetches many slots and entries at once.
 */
// @inline
function guess(start: usize, end: usize, width: u32, places: usize, slots: usize, slotBits: u32, entries: usize): void {
  for (let value = start; value < end; value += width, places += 4) {
    const place = (load<u32>(slots + u32(hashOf(value, width, true) >> (64 - slotBits)) * 4) >> TAG_BITS) - 1;
    store<u32>(places, place | -u32(firstBytes(entries + place * width, width) !== firstBytes(value, width)));
  }
}

// @inline
function find(
  start: usize,
  end: usize,
  width: u32,
  isWord: bool,
  places: usize,
  slots: usize,
  slotBits: u32,
  offsets: usize,
  entries: usize,
  capacity: u32,
  count: u32,
): i32 {
  const lastSlot: u32 = (1 << slotBits) - 1;
  let used = width ? count * width : load<u32>(offsets + count * 4);
  let guessed = start;
  for (let value = start, size: u32 = 0; value < end; value += size, places += 4) {
    size = isWord ? width : sizeAt(value, width);
    if (isWord) {
      if (value === guessed) {
        guessed = min(value + GUESSES * width, end);
        guess(value, guessed, width, places, slots, slotBits, entries);
      }
      if (load<i32>(places) >= 0) continue;
    }
    const hash = hashOf(value, size, isWord);
    const tag = u32(hash >> 32) & TAG_MASK;
    let place: u32 = 0;
    for (let slot = u32(hash >> (64 - slotBits)); ; slot = (slot + 1) & lastSlot) {
      const held = load<u32>(slots + slot * 4);
      if (held === 0) {
        if (used + size > capacity) return -1;
        // Entries that are being put in a larger table are in their places already.
        if (value !== entries + used) copy(entries + used, value, size);
        used += size;
        place = count++;
        store<u32>(slots + slot * 4, (count << TAG_BITS) | tag);
        if (!width) store<u32>(offsets + count * 4, used);
        break;
      }
      if ((held & TAG_MASK) !== tag) continue;
      place = (held >> TAG_BITS) - 1;
      const entry = entries + (isWord || width ? place * width : load<u32>(offsets + place * 4));
      if (isWord ? firstBytes(entry, size) === firstBytes(value, size) : sharedLength(entry, value, size) === size)
        break;
    }
    store<u32>(places, place);
  }
  return count;
}

/**
 * Stores each value's place at `places`, and adds those that are new to the `count` entries. Returns how many there then
 * are, or -1 if they pass `capacity` bytes. If values have no one width, `offsets` has where each entry starts.
 */
export function lookUp(
  start: usize,
  end: usize,
  width: u32,
  places: usize,
  slots: usize,
  slotBits: u32,
  offsets: usize,
  entries: usize,
  capacity: u32,
  count: u32,
): i32 {
  return width && width <= 8
    ? find(start, end, width, true, places, slots, slotBits, offsets, entries, capacity, count)
    : find(start, end, width, false, places, slots, slotBits, offsets, entries, capacity, count);
}
