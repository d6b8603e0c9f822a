import type { ImportJob } from '../../job/import-job';
import { parseDuration } from '../parser/arguments';
import type { CommandLine } from '../parser/command-line';
import { flagError } from '../usage-error';
import { foldColumn } from './connector';

export function readIncremental(line: CommandLine): ImportJob['incremental'] {
  const mode = line.get('incremental');
  const column = line.get('check-column')?.trim();
  if (mode === undefined) {
    if (column !== undefined) throw flagError('--check-column', 'needs --incremental append or lastmodified.');
    line.ignore(['last-value', 'lookback', 'merge-key'], 'is ignored. It has no effect without --incremental.');
    return undefined;
  }
  if (mode !== 'append' && mode !== 'lastmodified') throw flagError('--incremental', 'must be append or lastmodified.');
  if (!column) throw flagError('--incremental', 'needs --check-column, the column whose value marks a row as new.');
  if (!line.has('full-refresh')) line.refuseTogether('incremental', 'delete-target-dir');

  const lookback = line.get('lookback');
  return {
    mode,
    column: foldColumn(line, column),
    lastValue: unquoteLastValue(line.get('last-value') ?? ''),
    oneOff: true,
    lookbackSeconds: lookback === undefined ? undefined : parseDuration(lookback, '--lookback'),
    mergeKey: readMergeKey(line, mode),
  };
}

/** Sqoop pastes the value into SQL, so people quote it. It prints `null` when there is none. */
export function unquoteLastValue(typed: string): string | undefined {
  const value = typed.replace(/^[\s']+|[\s']+$/g, '');
  return value === '' || value.toLowerCase() === 'null' ? undefined : value;
}

function readMergeKey(line: CommandLine, mode: string): string[] | undefined {
  const list = line.get('merge-key');
  if (list === undefined) return undefined;
  if (mode === 'lastmodified' && !line.has('append', 'hbase-table'))
    return list.split(',').map((column) => column.trim());
  const beside = line.has('hbase-table')
    ? '--hbase-table, where each row replaces the one with its row key'
    : `${mode === 'append' ? '--incremental append' : '--append'}, as in Sqoop. Rows are added, and none is replaced`;
  line.ignore(['merge-key'], `is ignored beside ${beside}.`);
  return undefined;
}
