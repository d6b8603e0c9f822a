import { crc32 } from 'node:zlib';
import { type FileShape, FileValues } from '../../formats/checksum/file-values';
import { RowHasher, RunningTally } from '../../formats/checksum/row-hasher';
import type { InputFile } from '../../formats/decoder';
import { DecantError } from '../../job/errors';
import { describeTally, isSameTally, type Tally } from '../../job/proof';
import { type DataFile, openDataFile } from '../../lake/data-files';
import type { SharedProgress } from '../shared-progress';

interface SplitCheck {
  /** For messages. */
  name: string;
  /** One, or one for each of a Hive table's partitions. */
  files: (DataFile & { crc32: number })[];
  shape: FileShape;
  expected: Tally;
}

/** Reads a split's staged files back from their store, and fails unless they hold the rows that the source gave. */
export async function checkSplit(
  { name, files, shape, expected }: SplitCheck,
  _: SharedProgress,
  signal: AbortSignal,
): Promise<Tally> {
  const values = new FileValues(shape);
  const tally = new RunningTally();
  for (const file of files) {
    await values.read(openDataFile(file, signal), new RowHasher(values.columns, tally.add)).catch((error: unknown) => {
      const isUnreadable = error instanceof DecantError && error.code === 'BadValue';
      throw isUnreadable ? mismatch(`a file cannot be read back. ${error.message.replace(/\.$/, '')}`) : error;
    });
  }
  if (!isSameTally(tally.total, expected)) {
    throw mismatch(`the source gave ${describeTally(expected)}, and ${name} holds ${describeTally(tally.total)}`);
  }
  // Other readers trust bytes that no value depends on, such as Parquet's statistics.
  for (const file of files) {
    if ((await crcOf(openDataFile(file, signal))) !== file.crc32) {
      throw mismatch(`the bytes of ${file.label} are not those that were written`);
    }
  }
  return tally.total;
}

async function crcOf(file: InputFile): Promise<number> {
  let crc = 0;
  for await (const chunk of file.read()) crc = crc32(chunk, crc);
  return crc;
}

export function mismatch(finding: string): DecantError {
  return new DecantError('Mismatch', `Validation failed: ${finding}. Nothing was published. Run the job again.`);
}
