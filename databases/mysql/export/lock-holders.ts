import type { Row } from '../../database';
import { previousTableOf, workPrefix } from '../../work-tables';
import { ServerError } from '../errors';
import type { Session } from '../session';
import { quoteText } from '../sql';
import { seesAllConnections } from './target/privileges';

const SHOWN = 3;
const PROCESSES = 'SELECT ID, USER, HOST, COMMAND, TIME FROM information_schema.PROCESSLIST';

/** Says who is using a target or Decant's tables for it, as exactly as the account may see. It shows nobody's SQL. */
export async function describeLockHolders(session: Session, target: string): Promise<string> {
  const users = await connections(
    session,
    `SELECT PROCESSLIST_ID AS ID, PROCESSLIST_USER AS USER, PROCESSLIST_HOST AS HOST, PROCESSLIST_COMMAND AS COMMAND,
       PROCESSLIST_TIME AS TIME
     FROM performance_schema.threads WHERE PROCESSLIST_ID <> CONNECTION_ID() AND THREAD_ID IN (
       SELECT OWNER_THREAD_ID FROM performance_schema.metadata_locks
       WHERE LOCK_STATUS = 'GRANTED' AND OBJECT_SCHEMA = DATABASE() AND (
         OBJECT_NAME IN (${[target, previousTableOf(target)].map(quoteText)}) OR OBJECT_NAME LIKE '${workPrefix(target)}%'))
     ORDER BY TIME DESC`,
  );
  if (users) return `It is in use by ${users}.`;

  const inTransactions = await connections(
    session,
    `${PROCESSES} JOIN information_schema.INNODB_TRX ON trx_mysql_thread_id = ID
     WHERE ID <> CONNECTION_ID() ORDER BY DB <=> DATABASE() DESC, trx_started`,
  );
  if (inTransactions) return `The holder is probably among the oldest open transactions: ${inTransactions}.`;

  const neighbours = await connections(
    session,
    `${PROCESSES} WHERE ID <> CONNECTION_ID() AND DB = DATABASE() ORDER BY TIME DESC`,
  );
  const guess = neighbours ? `The holder may be among: ${neighbours}.` : 'No holder can be seen.';
  if (await seesAllConnections(session)) return guess;
  return `${guess} With PROCESS, the account would see other accounts' connections.`;
}

/** Empty if there are none, or if the server will not tell this account. */
async function connections(session: Session, sql: string): Promise<string> {
  try {
    return (await session.query(`${sql} LIMIT ${SHOWN}`)).map(describeConnection).join(', ');
  } catch (error) {
    if (error instanceof ServerError && !error.retryable) return '';
    throw error;
  }
}

function describeConnection({ ID, USER, HOST, COMMAND, TIME }: Row): string {
  return `connection ${ID} (${USER}@${HOST}, ${COMMAND === 'Sleep' ? 'idle' : 'in a statement'} for ${TIME} s)`;
}
