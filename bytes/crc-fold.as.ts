// CRC-32's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so also the same with every power times 128. A
// message therefore keeps its CRC if a word of 128 bits is cleared, and added to those 145, 183, 211 and 300 words on.

const WORD_BYTES = 16;

/** Adds to each word at `to` the four that are so far before its place at `from`. */
export function fold(to: usize, from: usize, length: usize): void {
  const first = from - 300 * WORD_BYTES;
  for (let done: usize = 0; done < length; done += WORD_BYTES) {
    const at = first + done;
    const far = v128.xor(v128.load(at), v128.load(at, 89 * WORD_BYTES));
    const near = v128.xor(v128.load(at, 117 * WORD_BYTES), v128.load(at, 155 * WORD_BYTES));
    v128.store(to + done, v128.xor(v128.load(to + done), v128.xor(far, near)));
  }
}
