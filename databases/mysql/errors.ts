import { asInFailover, DecantError, type ErrorCode, messageOf } from '../../job/errors';
import { StatementError } from '../shared/statements';

export const LOCK_WAIT_TIMEOUT = 1205;
export const TOO_MANY_STATEMENTS = 1461;
const MARIADB_TIME_LIMIT = 1969;
const MYSQL_TIME_LIMIT = 3024;

/** A server that is stopping, offline or out of its cluster, and a proxy that has lost its server or finds none. */
const NO_SERVER = [1047, 1053, 3032, 2002, 2003, 2006, 2013, 9001, 9002];

const CODES: [ErrorCode, number[]][] = [
  ['AccessDenied', [1044, 1045, 1130, 1142, 1143, 1227, 1345, 1370, 1698, 1820, 1862, 3118, 3159, 4151]],
  ['NotFound', [1049, 1054, 1146, 1305]],
  ['DiskFull', [1021, 1114]],
  // A row that changed after the snapshot, and a conflict with another member of a group.
  ['Unavailable', [1020, 3101]],
  ['Refused', [MARIADB_TIME_LIMIT, MYSQL_TIME_LIMIT]],
  // Out of connections, lock waits, deadlocks, killed statements, network errors, concurrent DDL.
  ['Unavailable', [1040, 1152, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1412, 1615, 1927, 3169, 4031]],
  ['Unavailable', [...NO_SERVER, TOO_MANY_STATEMENTS]],
];

const ADVICE: Record<number, string> = {
  [MARIADB_TIME_LIMIT]: "Raise max_statement_time where the URL's sessionVariables or the query set it.",
  [MYSQL_TIME_LIMIT]: "Raise max_execution_time where the URL's sessionVariables or the query set it.",
  [TOO_MANY_STATEMENTS]: "Raise the server's max_prepared_stmt_count: each connection needs two.",
};
const READ_ONLY_ADVICE = 'Unless a failover is under way, connect to the primary.';

/** An error packet: the server is there, and said no. */
export class ServerError extends StatementError {
  constructor(
    readonly errno: number,
    readonly reason: string,
  ) {
    const isReadOnly = saysReadOnly({ errno, reason });
    const code = isReadOnly ? 'Unavailable' : CODES.find(([, numbers]) => numbers.includes(errno))?.[0];
    const advice = isReadOnly ? READ_ONLY_ADVICE : ADVICE[errno];
    super(code ?? 'BadSql', `MySQL error ${errno}: ${advice ? `${reason.replace(/\.$/, '')}. ${advice}` : reason}`);
    this.mayBeFailover = isReadOnly || NO_SERVER.includes(errno);
  }
}

/** As the old primary does during a failover. 1290 is also the refusal for other options of the server. */
export function saysReadOnly({ errno, reason }: Pick<ServerError, 'errno' | 'reason'>): boolean {
  return [1836, 1874].includes(errno) || (errno === 1290 && /read.only/i.test(reason));
}

export function hasErrno(error: unknown, ...numbers: number[]): error is ServerError {
  return error instanceof ServerError && numbers.includes(error.errno);
}

/** Gives undefined in place of the server's errors with these numbers. */
export function unlessErrno<T>(numbers: number[], work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (hasErrno(error, ...numbers) ? undefined : Promise.reject(error)));
}

export function translateError(error: unknown, server: string): DecantError {
  if (error instanceof DecantError) return error;
  const { errno, sqlMessage, code, syscall } = error as NodeJS.ErrnoException & { sqlMessage?: string };
  if (errno !== undefined && sqlMessage !== undefined) return new ServerError(errno, sqlMessage);
  // A refused socket for a name with several addresses has a code and no message.
  const message = `The connection to MySQL at ${server} failed: ${messageOf(error).replace(/\.$/, '') || code}.`;
  return asInFailover(new DecantError('Unavailable', message), syscall !== 'getaddrinfo');
}
