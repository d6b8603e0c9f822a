import { asInFailover, DecantError, type ErrorCode, messageOf } from '../../job/errors';
import { adviseOnRowSecurity, StatementError } from '../shared/statements';

/** The fields of an ErrorResponse, under the names that `pg` gives them. */
export interface ErrorFields {
  /** The SQLSTATE. */
  code: string;
  message: string;
  detail?: string;
  hint?: string;
  /** Such as `COPY item, line 7, column price`. */
  where?: string;
  table?: string;
  column?: string;
  constraint?: string;
}

export const LOCK_NOT_AVAILABLE = '55P03';
export const READ_ONLY = '25006';
/** A lost link, as a pooler reports it, and a server that is stopping, starting or a standby. */
const NO_SERVER = /^(08|57P0[1-3]|25006)/;

/** By the first that matches the SQLSTATE. */
const CODES: [ErrorCode, RegExp][] = [
  ['AccessDenied', /^(28|42501)/],
  ['NotFound', /^(3D000|3F000|42P01|42703|42883)/],
  ['DiskFull', /^53100/],
  ['Unavailable', NO_SERVER],
  // Deadlocks and conflicts, too many connections, lock waits, cancelled statements and idle sessions that were ended.
  ['Unavailable', /^(40|53|55P03|57014|57P05|25P03)/],
];

export class PostgresError extends StatementError {
  constructor(readonly fields: ErrorFields) {
    const { code, message } = fields;
    const advice = adviceFor(fields);
    super(
      CODES.find(([, pattern]) => pattern.test(code))?.[0] ?? 'BadSql',
      `PostgreSQL error ${code}: ${advice ? `${message.replace(/\.$/, '')}. ${advice}` : message}`,
    );
    this.mayBeFailover = NO_SERVER.test(code);
  }
}

function adviceFor({ code, message, hint }: ErrorFields): string | undefined {
  if (code === READ_ONLY) return 'Unless a failover is under way, connect to the primary.';
  if (/conflict with recovery/.test(message))
    return 'Turn hot_standby_feedback on at the standby, or read the primary.';
  return adviseOnRowSecurity(message) ?? hint;
}

export function hasState(error: unknown, ...states: string[]): error is PostgresError {
  return error instanceof PostgresError && states.includes(error.fields.code);
}

export function translatePostgresError(error: unknown, address: string): DecantError {
  if (error instanceof DecantError) return error;
  const { severity, code, syscall } = error as { severity?: string; code?: string; syscall?: string };
  if (severity !== undefined) return new PostgresError(error as ErrorFields);
  const message = `The connection to PostgreSQL at ${address} failed: ${messageOf(error).replace(/\.$/, '') || code}.`;
  return asInFailover(new DecantError('Unavailable', message), syscall !== 'getaddrinfo');
}
