// What an export may do to its target: the account's privileges, and whether a replace can swap tables.
import { DecantError, unless } from '../../../job/errors';
import type { ExportDestination } from '../../../job/export-steps';
import { findColumn, targetName } from '../../../job/export-target';
import { blame, parenthesise, unlessRefused } from '../../shared/statements';
import { olderRowsKept, previousTableOf } from '../../shared/work-tables';
import type { TargetDefinition, TargetFacts } from '../../table-writer';
import { unlessErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inTimeZone, readZoneRules } from '../zone-rules';
import {
  hasBeforeTriggers,
  hasTable,
  type MySqlTable,
  readKeysFrom,
  readKeysTo,
  readMySqlTable,
  readParameters,
  showColumns,
} from './definition';
import { isInGroup, meterTransaction } from './size-limit';

/** Gives those of some privileges that the account, with its roles, lacks on the database as a whole. */
type Lacking = (wanted: string[]) => string[];

const PRIMARY_KEY_RULES = ['sql_require_primary_key', 'innodb_force_primary_key'];

const GRANTS_ARE_OFF = 1290;
const GRANT = /^(GRANT|REVOKE) (.+?) ON (?:\*|([`"])(.+?)\3)\.\* (?:TO|FROM) /s;

/** What staging tables and the ledger need. */
const STAGING_PRIVILEGES = ['CREATE', 'DROP', 'SELECT', 'INSERT', 'UPDATE', 'DELETE'];

export function targetFacts(session: Session, destination: ExportDestination): TargetFacts {
  const name = targetName(destination);
  return {
    readColumns: () =>
      destination.procedure ? readParameters(session, name) : blame('destination.table', showColumns(session, name)),
    async whyNoLedger() {
      const missing = (await readPrivileges(session))(STAGING_PRIVILEGES);
      if (missing.length === 0) return undefined;
      return { reason: `the account lacks ${missing.join(', ')} on the database`, remedy: 'Grant them' };
    },
    inspect: (warnings) => inspectTarget(session, destination, warnings),
    hasBeforeTriggers: (...events) => hasBeforeTriggers(session, name, events),
    async hasOwnValues(column) {
      const rows = `SELECT 1 FROM ${quoteName(name)} WHERE ${parenthesise(destination.where ?? 'TRUE')}`;
      const quoted = quoteName(column);
      const found = await unless('BadSql', session.query(`${rows} AND NOT (${quoted} <=> DEFAULT(${quoted})) LIMIT 1`));
      // If it has no constant default, every row has a value of its own.
      return (found ?? (await session.query(`${rows} LIMIT 1`))).length > 0;
    },
    readZoneRules: (zone) => (zone ? inTimeZone(session, zone, () => readZoneRules(session)) : readZoneRules(session)),
    meterTransaction: (target) => meterTransaction(session, target, destination),
  };
}

/** Reads the target, and decides whether a replace will swap it. */
async function inspectTarget(
  session: Session,
  destination: ExportDestination,
  warnings: string[],
): Promise<TargetDefinition> {
  const { mode, keepPrevious, noSwap } = destination;
  const table = await readMySqlTable(session, targetName(destination), 'destination.table');
  await requireGroupKey(session, table, 'destination.table');
  if (mode !== 'replace') return requireRollback(table, 'Only `destination.mode: replace` can serve');

  const previous = previousTableOf(table.name);
  if (!keepPrevious && (await hasTable(session, previous))) warnings.push(olderRowsKept(previous));
  const lacking = await readPrivileges(session);
  let obstacle = noSwap ? '`destination.noSwap` is given' : await findSwapObstacle(session, table, lacking);
  if (!keepPrevious && table.transactional) obstacle ??= await findReplicaRisk(session);
  if (!obstacle) return { ...table, willSwap: true };

  // Only one of several tables has both, and its rows are copied.
  if (keepPrevious && !noSwap) {
    const message = `\`destination.keepPrevious\` needs a swap of tables, and ${obstacle}. Leave it out.`;
    throw new DecantError('Refused', message, 'destination.keepPrevious');
  }
  if (!noSwap && lacking(STAGING_PRIVILEGES).length === 0)
    warnings.push(`The rows are replaced in one transaction, which is slower than a swap: ${obstacle}.`);
  return requireRollback(table, `A swap cannot serve, since ${obstacle}`);
}

export function requireRollback(table: MySqlTable, whyNoSwap: string): MySqlTable {
  if (table.transactional) return table;
  const message = `${table.name} is a ${table.engine} table, which cannot roll back. ${whyNoSwap}. Convert it to InnoDB.`;
  throw new DecantError('Refused', message, 'destination.table');
}

/** Group Replication refuses every write to a table whose rows it cannot tell apart. */
export async function requireGroupKey(session: Session, table: MySqlTable, field: string): Promise<void> {
  const isSet = (name: string): boolean => findColumn(table.columns, name)?.isNotNull === true;
  const hasKey = table.indexes.some(({ unique, columns }) => unique && columns.every(isSet));
  if ((hasKey && table.transactional) || !(await isInGroup(session))) return;
  const message = `Group Replication writes only to InnoDB tables that have a primary key, and ${table.name} is not one. Alter it.`;
  throw new DecantError('Refused', message, field);
}

/** What a swap would leave behind with the old table. */
export async function findTies(session: Session, table: MySqlTable): Promise<string | undefined> {
  const { name, hasTriggers, definition } = table;
  if (hasTriggers) return `${name} has triggers`;
  if (/^\).* WITH SYSTEM VERSIONING/m.test(definition)) return `${name} keeps its history`;
  if ((await readKeysFrom(session, name)).length > 0) return `${name} has a foreign key`;
  const [key] = await readKeysTo(session, name);
  return key && `a foreign key of ${key.child.table} refers to ${name}`;
}

async function findSwapObstacle(session: Session, table: MySqlTable, lacking: Lacking): Promise<string | undefined> {
  // Without TRIGGER, the server hides the triggers that a swap would lose.
  const missing = lacking([...STAGING_PRIVILEGES, 'ALTER', 'TRIGGER']);
  if (missing.length > 0) return `the account lacks ${missing.join(', ')} on the database`;

  const { name, definition, indexes } = table;
  const { version, ...rules } = await session.readVariables('version', ...PRIMARY_KEY_RULES);
  if (Object.values(rules).includes('ON') && !indexes[0]?.isPrimary) {
    return `${name} has no primary key, which the server requires of a new table`;
  }
  const checks = [...definition.matchAll(/^ {2}CONSTRAINT .(.+?). CHECK /gm)];
  if (!version?.includes('MariaDB') && checks.some(([, check]) => !check?.startsWith(`${name}_chk_`))) {
    return `a copy of ${name} would lose the names of its CHECK constraints`;
  }
  return findTies(session, table);
}

/**
 * Why a swap is not safe for replicas, unless the server is seen to have none. A replica that filters tables, as with
 * replicate-do-table, has the target and none of Decant's tables, so a RENAME that names both would stop it.
 */
async function findReplicaRisk(session: Session): Promise<string | undefined> {
  if ((await session.readVariables('log_bin')).log_bin !== 'ON') return undefined;
  const replicas = await countReplicas(session);
  if (replicas === 0) return undefined;
  const risk = 'a swap would stop a replica that filters tables';
  return replicas
    ? `the server has replicas, and ${risk}`
    : `${risk}, and the account needs PROCESS to see that there is none`;
}

async function countReplicas(session: Session): Promise<number | undefined> {
  // MariaDB tells any account, and also counts those that have connected since it started.
  const counters = await session.query(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_connected', 'Slave_connections')",
  );
  if (counters.length > 0) return Math.max(...counters.map(({ Value }) => Number(Value)));
  if (!(await seesAllConnections(session))) return undefined;
  const dumps = await session.query("SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'");
  return dumps.length;
}

export async function readPrivileges(session: Session): Promise<Lacking> {
  const [current] = await session.query('SELECT DATABASE() AS name');
  const database = current?.name;
  if (!database) {
    const message = 'The URL in `destination.database` names no database. Add one after the host.';
    throw new DecantError('InvalidJob', message, 'destination.database');
  }
  const lines = await unlessErrno([GRANTS_ARE_OFF], session.query('SHOW GRANTS'));
  if (!lines) return () => [];

  const held = { GRANT: new Set<string>(), REVOKE: new Set<string>() };
  for (const line of lines) {
    const [, verb, privileges, , pattern] = GRANT.exec(Object.values(line)[0] ?? '') ?? [];
    if (!privileges || (pattern !== undefined && !isLike(database, pattern))) continue;
    for (const privilege of privileges.split(', ')) held[verb as keyof typeof held].add(privilege);
  }
  const covers = (set: Set<string>, privilege: string): boolean => set.has(privilege) || set.has('ALL PRIVILEGES');
  return (wanted) => wanted.filter((each) => !covers(held.GRANT, each) || covers(held.REVOKE, each));
}

/** Whether the account has PROCESS. Without it, the process list leaves other accounts out and does not say so. */
export async function seesAllConnections(session: Session): Promise<boolean> {
  return (await unlessRefused(session.query('SELECT COUNT(*) FROM information_schema.INNODB_TRX'))) !== undefined;
}

function isLike(name: string, pattern: string): boolean {
  const wildcards: Record<string, string> = { '%': '.*', _: '.' };
  const source = pattern.replace(/\\?[\W_]/g, (token) => wildcards[token] ?? `[\\${token.at(-1)}]`);
  return new RegExp(`^${source}$`, 's').test(name);
}
