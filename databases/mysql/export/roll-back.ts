import { randomBytes } from 'node:crypto';
import { DecantError } from '../../../job/errors';
import type { MySqlLogin } from '../jdbc-url';
import { quoteName } from '../sql';
import { OLD_SUFFIX, previousTableOf, workPrefix } from './names';
import { findTies } from './target/method';
import { carryCounter, listTables, readTable, tableExists } from './target/table';
import { type LockWait, patiently, withWriter, writeExclusively } from './transactions';

const FIELD = 'destination.table';

/** Swaps a table with the one that a replace kept. Doing it twice restores the newer. */
export function rollBack(
  login: MySqlLogin,
  table: string,
  signal: AbortSignal,
  announce: LockWait['announce'],
): Promise<void> {
  const previous = previousTableOf(table);
  const aside = workPrefix(table) + randomBytes(4).toString('hex');
  const refuse = (problem: string): DecantError => new DecantError('Refused', `Cannot roll back: ${problem}.`, FIELD);

  return withWriter(login, {}, signal, (session) =>
    patiently(session, signal, { target: table, announce }, async () => {
      const ties = await findTies(session, await readTable(session, table, FIELD));
      if ((await listTables(session, workPrefix(table))).some((name) => name.endsWith(OLD_SUFFIX))) {
        throw refuse(`an export has replaced ${table} and has yet to finish. Let it, or run it again`);
      }
      if (!(await tableExists(session, previous))) {
        const message = `No earlier rows of ${table} are kept. Only an export with \`destination.keepPrevious\` keeps them.`;
        throw new DecantError('NotFound', message, FIELD);
      }
      if (ties) throw refuse(`${ties}, which a swap would leave behind. Copy the rows from ${previous}`);
      await carryCounter(session, table, previous);
      const [current, kept, spare] = [table, previous, aside].map(quoteName);
      await writeExclusively(
        session,
        `RENAME TABLE ${current} TO ${spare}, ${kept} TO ${current}, ${spare} TO ${kept}`,
      );
    }),
  );
}
