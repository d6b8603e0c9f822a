import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { TableName } from '../database';
import type { Token } from '../sql-tokens';
import { blame, parenthesise } from '../statements';
import { tokenise } from './query/tokens';
import type { Session } from './session';

type Source = CheckedImportJob['source'];

export async function describe(session: Session, sql: string, field: string): Promise<FieldPacket[]> {
  const { columns, parameterCount } = await blame(field, session.describe(sql));
  if (parameterCount > 0) throw new DecantError('BadSql', `\`${field}\` has a ? where a value belongs.`, field);
  if (columns.length === 0) throw new DecantError('BadSql', `\`${field}\` must be a SELECT that returns rows.`, field);
  return columns;
}

export function tableOf({ schema, orgTable }: FieldPacket): TableName | undefined {
  return schema && orgTable ? { schema, table: orgTable } : undefined;
}

/** A statement's tokens, less the semicolons that people end it with. */
export function tokeniseStatement(session: Session, sql: string): Token[] {
  const tokens = tokenise(sql, session.backslashEscapes);
  return tokens.slice(0, tokens.findLastIndex(({ text }) => text !== ';') + 1);
}

/** Wraps a fragment of a user's SQL. One like `a) OR (b` would otherwise escape a split's range and repeat rows. */
export function enclose(session: Session, sql: string, field: string): string {
  if (tokenise(sql, session.backslashEscapes).some(({ depth }) => depth < 0)) {
    throw new DecantError('BadSql', `\`${field}\` closes a parenthesis that it did not open.`, field);
  }
  return parenthesise(sql);
}

export function tableFilter(session: Session, { where }: Source): string | undefined {
  return where === undefined ? undefined : enclose(session, where, 'source.where');
}
