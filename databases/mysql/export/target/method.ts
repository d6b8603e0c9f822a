import { DecantError } from '../../../../job/errors';
import type { ExportMethod } from '../../../../job/export-result';
import type { ExportDestination } from '../../../../job/export-steps';
import type { Session } from '../../session';
import { findReplicaRisk } from '../replicas';
import { isInGroup } from '../size-limit';
import { findColumn } from './columns';
import { readKeysFrom, readKeysTo } from './foreign-keys';
import { readPrivileges, STAGING_PRIVILEGES } from './privileges';
import { readVariables, type Table } from './table';

/** `table` is absent for a procedure. */
export async function chooseMethod(
  session: Session,
  { mode, keepPrevious, noSwap, commitEvery }: ExportDestination,
  table: Table | undefined,
  warnings: string[],
): Promise<ExportMethod> {
  const lacking = await readPrivileges(session);
  if (table) await requireGroupKey(session, table, 'destination.table');
  let obstacle: string | undefined;
  if (table && mode === 'replace') {
    obstacle = noSwap ? '`destination.noSwap` is given' : await findSwapObstacle(session, table, lacking);
    const needsSwap = keepPrevious || !table.transactional;
    if (!needsSwap) obstacle ??= await findReplicaRisk(session);
  }
  if (mode === 'replace' && !obstacle) return 'swap';

  if (keepPrevious) {
    const message = `\`destination.keepPrevious\` needs a swap of tables, and ${obstacle}. Leave it out.`;
    throw new DecantError('Refused', message, 'destination.keepPrevious');
  }
  if (table && !table.transactional) {
    const swap = obstacle ? `A swap cannot serve, since ${obstacle}` : 'Only `destination.mode: replace` can serve';
    const message = `${table.name} is a ${table.engine} table, which cannot roll back. ${swap}. Convert it to InnoDB.`;
    throw new DecantError('Refused', message, 'destination.table');
  }
  const missing = lacking(STAGING_PRIVILEGES);
  if (missing.length > 0 && commitEvery) {
    const message = `\`destination.commitEvery\` needs a staging table and a ledger, and the account lacks ${missing.join(', ')} on the database. Grant them, or leave it out.`;
    throw new DecantError('AccessDenied', message, 'destination.commitEvery');
  }
  if (missing.length > 0) {
    warnings.push(
      `The account lacks ${missing.join(', ')} on the database, so the export runs as one transaction on one ` +
        'connection, and starts over if it is interrupted.',
    );
    return 'direct';
  }
  if (obstacle && !noSwap)
    warnings.push(`The rows are replaced in one transaction, which is slower than a swap: ${obstacle}.`);
  return 'transaction';
}

/** Group Replication refuses every write to a table whose rows it cannot tell apart. */
export async function requireGroupKey(session: Session, table: Table, field: string): Promise<void> {
  const isSet = (name: string): boolean => findColumn(table.columns, name)?.isNotNull === true;
  const hasKey = table.indexes.some(({ unique, columns }) => unique && columns.every(isSet));
  if ((hasKey && table.transactional) || !(await isInGroup(session))) return;
  const message = `Group Replication writes only to InnoDB tables that have a primary key, and ${table.name} is not one. Alter it.`;
  throw new DecantError('Refused', message, field);
}

/** What a swap would leave behind with the old table. */
export async function findTies(
  session: Session,
  { name, hasTriggers, definition }: Table,
): Promise<string | undefined> {
  if (hasTriggers) return `${name} has triggers`;
  if (/^\).* WITH SYSTEM VERSIONING/m.test(definition)) return `${name} keeps its history`;
  if ((await readKeysFrom(session, name)).length > 0) return `${name} has a foreign key`;
  const [key] = await readKeysTo(session, name);
  return key && `a foreign key of ${key.child.table} refers to ${name}`;
}

async function findSwapObstacle(
  session: Session,
  table: Table,
  lacking: (wanted: string[]) => string[],
): Promise<string | undefined> {
  // Without TRIGGER, the server hides the triggers that a swap would lose.
  const missing = lacking([...STAGING_PRIVILEGES, 'ALTER', 'TRIGGER']);
  if (missing.length > 0) return `the account lacks ${missing.join(', ')} on the database`;

  const { name, definition, indexes } = table;
  const { version, ...rules } = await readVariables(
    session,
    'version',
    'sql_require_primary_key',
    'innodb_force_primary_key',
  );
  if (Object.values(rules).includes('ON') && indexes[0]?.name !== 'PRIMARY') {
    return `${name} has no primary key, which the server requires of a new table`;
  }
  const checks = [...definition.matchAll(/^ {2}CONSTRAINT .(.+?). CHECK /gm)];
  if (!version?.includes('MariaDB') && checks.some(([, check]) => !check?.startsWith(`${name}_chk_`))) {
    return `a copy of ${name} would lose the names of its CHECK constraints`;
  }
  return findTies(session, table);
}
