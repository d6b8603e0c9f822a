import { type MergeJob, parseMergeJob } from '../../job/merge-job';
import type { FlagName } from '../flags/flag-table';
import type { CommandLine } from '../parser/command-line';
import { readFileSettings } from '../parser/hadoop-arguments';
import { usageError } from '../usage-error';
import { readNames } from './connector';
import { readInputFormat } from './text-format';
import { type FileContext, type FileLine, minimal, parseFileLine, readLimits } from './transfer-line';

export function parseMergeLine(args: string[]): FileLine<MergeJob> | 'help' {
  return parseFileLine('merge', args, readMerge);
}

function readMerge(line: CommandLine, { properties, resolveDir }: FileContext): MergeJob {
  const required = (name: FlagName): string => {
    const value = line.get(name);
    if (!value) throw usageError(`--${name} is required.`);
    return value;
  };
  const [newer, older, dir] = [required('new-data'), required('onto'), required('target-dir')];
  required('merge-key');
  const { delimiters, nullText, nullOther } = readInputFormat(line, false) ?? {};
  const job = minimal<MergeJob>({
    source: {
      newer: resolveDir(newer),
      older: resolveDir(older),
      key: readNames(line, 'merge-key') as string[],
      columns: readNames(line, 'columns'),
    },
    destination: {
      dir: resolveDir(dir),
      ifExists: line.has('delete-target-dir') ? 'replace' : undefined,
      ...readFileSettings(properties),
    },
    format: { delimiters, nullText, nullOther },
    parallelism: readLimits(line).parallelism,
  });
  parseMergeJob(job);
  return job;
}
