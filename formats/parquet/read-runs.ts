/** Fills `into` from Parquet's mix of repeated and bit-packed runs, in which levels and a dictionary's indexes are kept. */
export function readRuns(bytes: Uint8Array, width: number, into: Uint8Array | Int32Array): void {
  if (width === 0) return;
  // fastparquet gives all 32 bits to the indexes of a large dictionary.
  if (width > 32) throw new Error(`a page claims values of ${width} bits`);
  const mask = 2 ** width - 1;
  let at = 0;
  for (let done = 0; done < into.length; ) {
    let header = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      more = (bytes[at] as number) >= 0x80;
      header |= ((bytes[at++] as number) & 0x7f) << shift;
    }
    const isPacked = (header & 1) === 1;
    const count = Math.min((header >>> 1) * (isPacked ? 8 : 1), into.length - done);
    // The last run's padding may be left out.
    const end = at + Math.ceil(((isPacked ? count : 1) * width) / 8);
    if (end > bytes.length) throw new Error('a page has too few values');
    if (isPacked) unpack(bytes, at, width, into.subarray(done, done + count));
    else
      into.fill(
        bytes.subarray(at, end).reduceRight((value, byte) => (value << 8) | byte, 0) & mask,
        done,
        done + count,
      );
    at = end;
    done += count;
  }
}

function unpack(bytes: Uint8Array, start: number, width: number, into: Uint8Array | Int32Array): void {
  const mask = 2 ** width - 1;
  /** The last byte that was read, and how many of its high bits are unused. */
  let byte = 0;
  let left = 0;
  for (let index = 0, at = start; index < into.length; index++) {
    let value = byte >> (8 - left);
    for (; left < width; left += 8) {
      byte = bytes[at++] as number;
      value |= byte << left;
    }
    left -= width;
    into[index] = value & mask;
  }
}
