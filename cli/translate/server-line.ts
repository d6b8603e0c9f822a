import type { Login } from '../../databases/database';
import { parseJdbcUrl } from '../../databases/drivers';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { readSchema, readTableName } from './connector';
import { readPassword } from './password';
import { parseTransferLine, type TransferLine } from './transfer-line';

export type ListingTool = 'list-tables' | 'list-databases';

interface RollbackTarget {
  schema?: string;
  table: string;
  allowReadOnly: boolean;
}

/** Its job is the statement. */
export function parseEvalLine(args: string[]): TransferLine<string> | 'help' {
  return parseTransferLine('eval', args, (line) => {
    refuseExtra(line);
    if (line.has('schema')) {
      line.warnings.push(
        '--schema is ignored, as in Sqoop. Name the schema in the statement, or as currentSchema in the URL.',
      );
    }
    const sql = line.get('query');
    if (!sql?.trim()) throw usageError('--query is required, as in --query "SELECT 1".');
    if (/^\s*LOAD\s+(DATA|XML)\s+(\w+\s+)?LOCAL\b/i.test(sql)) {
      throw usageError('--query cannot read a local file. Load it with decant export.');
    }
    return sql;
  });
}

export function parseListingLine(tool: ListingTool, args: string[]): TransferLine<{ schema?: string }> | 'help' {
  return parseTransferLine(tool, args, (line, { database }) => {
    const schema = readSchema(line);
    if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored.');
    if (tool === 'list-tables' && !parseJdbcUrl(database).database) {
      throw usageError('--connect names no database. End it with one, as in jdbc:mysql://host:3306/shop.');
    }
    return tool === 'list-tables' ? { schema } : {};
  });
}

export function parseRollbackLine(args: string[]): TransferLine<RollbackTarget> | 'help' {
  return parseTransferLine('rollback', args, (line) => {
    const { schema, name: table } = readTableName(line, 'table');
    if (!table) throw usageError('--table is required.');
    refuseExtra(line);
    return { schema, table, allowReadOnly: line.has('allow-read-only') };
  });
}

/** Reads or asks for the password. */
export async function serverLogin({ login, hadoop }: TransferLine<unknown>): Promise<Login> {
  return {
    ...parseJdbcUrl(login.url),
    username: login.username,
    password: await readPassword(login.password, hadoop),
  };
}

function refuseExtra(line: CommandLine): void {
  if (line.extra.length > 0) throw usageError('The arguments after "--" have no meaning here. Remove them.');
}
