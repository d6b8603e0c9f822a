import type { Codec, Format } from '../../job/format';
import type { ImportJob } from '../../job/import-job';
import type { CommandLine } from '../parser/command-line';
import { flagError, UsageError } from '../usage-error';
import type { Direct } from './direct';
import { DELIMITER_FLAGS, readTextFormat } from './text-format';

type FileType = Format['type'];

/** By short name, which is also a Hadoop class's name less its package and `Codec`. */
const CODECS = new Map<string, Codec>([
  ['none', 'none'],
  ['uncompressed', 'none'],
  ['gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['default', 'deflate'],
  ['snappy', 'snappy'],
  ['zstd', 'zstd'],
  ['zstandard', 'zstd'],
  ['bzip2', 'bzip2'],
  ['lzop', 'lzop'],
]);
const HADOOP_CLASS = /^(?:org\.apache\.hadoop\.io\.compress|com\.hadoop\.compression\.lzo)\.(\w+)codec$/;

const USUAL_CODEC: Record<FileType, Codec> = { text: 'gzip', avro: 'deflate', parquet: 'snappy' };

const TEXT_FLAGS = [
  ...DELIMITER_FLAGS,
  'mysql-delimiters',
  'null-string',
  'null-non-string',
  'hive-drop-import-delims',
  'hive-delims-replacement',
] as const;

export function readFormat(line: CommandLine, direct?: Direct): ImportJob['format'] {
  // Of several, Sqoop takes them in this order.
  const type = line.has('as-parquetfile') ? 'parquet' : line.has('as-avrodatafile') ? 'avro' : 'text';
  const compression = readCodec(line, type);
  const idle = type === 'text' ? (['sqoop-types', 'epoch-zone'] as const) : TEXT_FLAGS;
  line.ignore(idle, `is ignored, since it does not apply to ${type} files.`);
  const isTable = line.has('hive-import', 'hcatalog-table', 'hbase-table');
  if (type === 'text' && line.has('jar-file') && !isTable && !line.has('mysql-delimiters', ...DELIMITER_FLAGS)) {
    throw new UsageError(
      "Sqoop writes the delimiters that are compiled into --jar-file, which Decant does not read. Give the flags of the jar's " +
        'codegen line, such as --fields-terminated-by. If it had none, remove --jar-file.',
      '--jar-file',
    );
  }
  if (type === 'text') return { compression, ...readTextFormat(line, direct) };
  const types = line.has('sqoop-types') ? 'sqoop' : undefined;
  // The job's schema refuses a codec that the format lacks.
  return { type, compression, types, epochZone: line.get('epoch-zone') } as ImportJob['format'];
}

function readCodec(line: CommandLine, type: FileType): Codec | undefined {
  const typed = line.get('compression-codec');
  if (typed === undefined) return line.has('compress') ? USUAL_CODEC[type] : undefined;
  const codec = CODECS.get(typed.toLowerCase().replace(HADOOP_CLASS, '$1'));
  if (codec === undefined) {
    throw flagError(
      '--compression-codec',
      `${typed} is not supported. Use gzip, deflate, snappy, zstd, bzip2 or lzop.`,
    );
  }
  // One algorithm, which each container knows by one of its two names.
  if (type === 'avro' && codec === 'gzip') return 'deflate';
  return type === 'parquet' && codec === 'deflate' ? 'gzip' : codec;
}
