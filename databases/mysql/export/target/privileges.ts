import { DecantError } from '../../../../job/errors';
import { ServerError } from '../../errors';
import type { Session } from '../../session';

const GRANTS_ARE_OFF = 1290;
const GRANT = /^(GRANT|REVOKE) (.+?) ON (?:\*|([`"])(.+?)\3)\.\* (?:TO|FROM) /s;

/** What staging tables and the ledger need. */
export const STAGING_PRIVILEGES = ['CREATE', 'DROP', 'SELECT', 'INSERT', 'UPDATE', 'DELETE'];

/** Returns a way to ask which of some privileges the account, with its roles, lacks on the database as a whole. */
export async function readPrivileges(session: Session): Promise<(wanted: string[]) => string[]> {
  const [current] = await session.query('SELECT DATABASE() AS name');
  const database = current?.name;
  if (!database) {
    const message = 'The URL in `destination.database` names no database. Add one after the host.';
    throw new DecantError('InvalidJob', message, 'destination.database');
  }
  const lines = await session.query('SHOW GRANTS').catch((error: unknown) => {
    if (!(error instanceof ServerError && error.errno === GRANTS_ARE_OFF)) throw error;
  });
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
export function seesAllConnections(session: Session): Promise<boolean> {
  return session.query('SELECT COUNT(*) FROM information_schema.INNODB_TRX').then(
    () => true,
    (error: unknown) => (error instanceof ServerError && !error.retryable ? false : Promise.reject(error)),
  );
}

function isLike(name: string, pattern: string): boolean {
  const wildcards: Record<string, string> = { '%': '.*', _: '.' };
  const source = pattern.replace(/\\?[\W_]/g, (token) => wildcards[token] ?? `[\\${token.at(-1)}]`);
  return new RegExp(`^${source}$`, 's').test(name);
}
