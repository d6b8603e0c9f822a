// The command lines of eval, the listings, rollback and merge.

import { parseJdbcUrl } from '../../databases/drivers';
import { type MergeJob, parseMergeJob } from '../../job/merge-job';
import type { CommandLine } from '../parser/command-line';
import { readFileSettings } from '../parser/hadoop-arguments';
import { flagError, usageError } from '../usage-error';
import { readNames, readSchemaFlag, readTableName } from './connector';
import { readLimits } from './shared-flags';
import { readInputFormat } from './text-format';
import {
  checked,
  type FileContext,
  type FileLine,
  parseLine,
  parseTransferLine,
  readFileLine,
  type TransferLine,
} from './transfer-line';

export type ListingTool = 'list-tables' | 'list-databases';

interface RollbackTarget {
  schema?: string;
  table: string;
  allowReadOnly: boolean;
}

/** Its job is the statement. */
export function parseEvalLine(args: string[]): TransferLine<string> {
  return parseTransferLine('eval', args, (line) => {
    refuseExtra(line);
    const sql = line.get('query');
    if (!sql?.trim()) throw flagError('--query', 'is required, as in --query "SELECT 1".');
    if (/^\s*LOAD\s+(DATA|XML)\s+(\w+\s+)?LOCAL\b/i.test(sql)) {
      throw flagError('--query', 'cannot read a local file. Load it with decant export.');
    }
    return sql;
  });
}

export function parseListingLine(tool: ListingTool, args: string[]): TransferLine<{ schema?: string }> {
  return parseTransferLine(tool, args, (line, { database }) => {
    const schema = tool === 'list-tables' ? readSchemaFlag(line) : undefined;
    if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored.');
    if (tool === 'list-tables' && !parseJdbcUrl(database).database) {
      throw flagError('--connect', 'names no database. End it with one, as in jdbc:mysql://host:3306/shop.');
    }
    return { schema };
  });
}

export function parseRollbackLine(args: string[]): TransferLine<RollbackTarget> {
  return parseTransferLine('rollback', args, (line) => {
    const { schema, name: table } = readTableName(line, 'table');
    if (!table) throw flagError('--table', 'is required.');
    refuseExtra(line);
    return { schema, table, allowReadOnly: line.has('allow-read-only') };
  });
}

function refuseExtra(line: CommandLine): void {
  if (line.extra.length > 0) throw usageError('The arguments after "--" have no meaning here. Remove them.');
}

export function parseMergeLine(args: string[]): FileLine<MergeJob> {
  return parseLine('merge', args, (line) => readFileLine(line, (context) => readMerge(line, context)));
}

function readMerge(line: CommandLine, { properties, resolveDir }: FileContext): MergeJob {
  const [newer, older, dir] = [line.required('new-data'), line.required('onto'), line.required('target-dir')];
  line.required('merge-key');
  const { delimiters, nullText, nullOther } = readInputFormat(line) ?? {};
  const job: MergeJob = {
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
  };
  return checked(job, parseMergeJob);
}
