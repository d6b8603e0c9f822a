// XXH64 with the seed 0. The state is four sums, to which the input is added in stripes of 32 bytes.
const PRIME_1: u64 = 0x9e3779b185ebca87;
const PRIME_2: u64 = 0xc2b2ae3d27d4eb4f;
const PRIME_3: u64 = 0x165667b19e3779f9;
const PRIME_4: u64 = 0x85ebca77c2b2ae63;
const PRIME_5: u64 = 0x27d4eb2f165667c5;

export function start(state: usize): void {
  store<u64>(state, PRIME_1 + PRIME_2);
  store<u64>(state, PRIME_2, 8);
  store<u64>(state, 0, 16);
  store<u64>(state, 0 - PRIME_1, 24);
}

export function addStripes(state: usize, input: usize, length: usize): void {
  for (let at: usize = 0; at < length; at += 8) {
    const sum = state + (at & 31);
    store<u64>(sum, round(load<u64>(sum), load<u64>(input + at)));
  }
}

/** `rest` is what follows the last whole stripe of `total` bytes. */
export function finish(state: usize, rest: usize, total: u64): u64 {
  let hash = PRIME_5;
  if (total >= 32) {
    hash = rotl(load<u64>(state), 1) + rotl(load<u64>(state, 8), 7);
    hash += rotl(load<u64>(state, 16), 12) + rotl(load<u64>(state, 24), 18);
    for (let at = state; at < state + 32; at += 8) hash = (hash ^ round(0, load<u64>(at))) * PRIME_1 + PRIME_4;
  }
  hash += total;
  const end = rest + usize(total & 31);
  let at = rest;
  for (; at + 8 <= end; at += 8) hash = rotl(hash ^ round(0, load<u64>(at)), 27) * PRIME_1 + PRIME_4;
  for (; at + 4 <= end; at += 4) hash = rotl(hash ^ (u64(load<u32>(at)) * PRIME_1), 23) * PRIME_2 + PRIME_3;
  for (; at < end; at++) hash = rotl(hash ^ (u64(load<u8>(at)) * PRIME_5), 11) * PRIME_1;
  hash = (hash ^ (hash >> 33)) * PRIME_2;
  hash = (hash ^ (hash >> 29)) * PRIME_3;
  return hash ^ (hash >> 32);
}

// @inline
function round(sum: u64, word: u64): u64 {
  return rotl(sum + word * PRIME_2, 31) * PRIME_1;
}
