import type { ImportJob } from '../../job/import-job';
import type { CommandLine } from '../parser/command-line';
import { parseDuration } from '../parser/duration';
import { usageError } from '../usage-error';
import { foldColumn } from './connector';

export function readIncremental(line: CommandLine): ImportJob['incremental'] {
  const mode = line.get('incremental');
  const column = line.get('check-column')?.trim();
  if (mode === undefined) {
    if (column !== undefined) throw usageError('--check-column needs --incremental append or lastmodified.');
    const idle = (['last-value', 'lookback', 'merge-key'] as const).filter((name) => line.has(name));
    line.warnings.push(...idle.map((name) => `--${name} is ignored. It has no effect without --incremental.`));
    return undefined;
  }
  if (mode !== 'append' && mode !== 'lastmodified') throw usageError('--incremental must be append or lastmodified.');
  if (!column) throw usageError('--incremental needs --check-column, the column whose value marks a row as new.');
  if (!line.has('full-refresh')) line.refuseTogether('incremental', 'delete-target-dir');

  const lookback = line.get('lookback');
  return {
    mode,
    column: foldColumn(line, column),
    lastValue: readLastValue(line.get('last-value') ?? ''),
    oneOff: true,
    lookbackSeconds: lookback === undefined ? undefined : parseDuration(lookback, '--lookback'),
    mergeKey: readMergeKey(line, mode),
  };
}

/** Sqoop pastes the value into SQL, so people quote it. It prints `null` when there is none. */
export function readLastValue(typed: string): string | undefined {
  const value = typed.replace(/^[\s']+|[\s']+$/g, '');
  return value === '' || value.toLowerCase() === 'null' ? undefined : value;
}

function readMergeKey(line: CommandLine, mode: string): string[] | undefined {
  const list = line.get('merge-key');
  if (list === undefined) return undefined;
  if (mode === 'lastmodified' && !line.has('append') && !line.has('hbase-table'))
    return list.split(',').map((column) => column.trim());
  if (line.has('hbase-table')) {
    line.warnings.push(
      '--merge-key is ignored beside --hbase-table, where each row replaces the one with its row key.',
    );
    return undefined;
  }
  const winner = mode === 'append' ? '--incremental append' : '--append';
  line.warnings.push(`--merge-key is ignored beside ${winner}, as in Sqoop. Rows are added, and none is replaced.`);
  return undefined;
}
