import { crc32 } from 'node:zlib';
import { compressFile } from '../../formats/create-encoder';
import type { Format } from '../../job/format';
import { type DataFile, openDataFile } from '../../lake/data-files';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { Location } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import type { WriteOptions } from '../../stores/store';
import type { SharedProgress } from '../shared-progress';
import { copyText, type FileToCopy } from './copy-text';
import { copyTyped } from './copy-typed';
import { readSuperseded } from './superseded-rows';

export interface MergeSource extends Pick<FileToCopy, 'change'> {
  file: DataFile;
  /** The local file that lists its superseded rows, if it has any. */
  supersededList?: string;
}

interface WriteTask {
  format: Format;
  sources: MergeSource[];
  file: Location;
  hadoop: HadoopConfig;
  options: Omit<WriteOptions, 'signal'>;
}

/** Writes the surviving rows of some files into one. */
export async function writeMergedFile(
  { format, sources, file, hadoop, options }: WriteTask,
  _gauge: SharedProgress,
  signal: AbortSignal,
): Promise<{ bytes: number; crc32: number }> {
  const parts = sources.map(({ file: source, supersededList, change }) => ({
    file: openDataFile(source, signal),
    superseded: readSuperseded(supersededList),
    change,
  }));
  const content = format.type === 'text' ? copyText(parts, format) : copyTyped(parts, format);
  const stored = { bytes: 0, crc32: 0 };

  async function* measured(): AsyncIterable<Buffer> {
    for await (const chunk of compressFile(content, format)) {
      stored.bytes += chunk.length;
      stored.crc32 = crc32(chunk, stored.crc32);
      yield chunk;
    }
  }

  await openStore(file, hadoop).write(file.path, measured(), { ...options, signal });
  return stored;
}
