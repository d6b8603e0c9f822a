import { execFileSync } from 'node:child_process';
import { isMainThread } from 'node:worker_threads';
import { DecantError, messageOf } from '../../job/errors';
import { GssContext } from './gss-library';

const KINIT = 'Run kinit, or name a keytab in KRB5_CLIENT_KTNAME';

/** A thread is given work only once a run is under way. */
let hadTicket = !isMainThread;

/** Reads the ticket cache afresh, and gives the first message for the service in base64. `action` completes "Cannot ...". */
export async function startKerberos(
  service: string,
  host: string,
  action: string,
): Promise<{ context: GssContext; token: string }> {
  const context = createContext(`${service}@${host}`, action);
  try {
    const token = (await context.step(Buffer.alloc(0))).toString('base64');
    hadTicket = true;
    return { context, token };
  } catch (error) {
    throw loginError(action, `${service}/${host}`, messageOf(error));
  }
}

function createContext(service: string, action: string): GssContext {
  try {
    return new GssContext(service);
  } catch (error) {
    throw new DecantError(
      'NotAllowed',
      `Cannot ${action}: the server asks for Kerberos, and its library does not load ` +
        `(${messageOf(error).split('\n')[0]}). Install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat.`,
    );
  }
}

function loginError(action: string, principal: string, words: string): DecantError {
  const start = `Cannot ${action}: Kerberos gave no ticket for ${principal} (${words}).`;
  if (/not found in Kerberos database/.test(words)) {
    return new DecantError('AccessDenied', `${start} Use the host name that the server's principal has.`);
  }
  if (/KDC for/.test(words)) return new DecantError('Unavailable', `${start} Check the KDC, and krb5.conf.`);
  // A ticket that lapses in mid-run may be about to be renewed.
  return new DecantError(hadTicket ? 'Unavailable' : 'AccessDenied', `${start} ${KINIT}.`);
}

/** Such as `etl@EXAMPLE.COM`: the owner of the ticket cache or, before there is one, of the client keytab. */
export function ownPrincipal(): string | undefined {
  return /principal: (\S+)/i.exec(klist())?.[1] ?? /^\s*\d+ (\S+@\S+)$/m.exec(klist('-k', '-i'))?.[1];
}

function klist(...flags: string[]): string {
  try {
    return execFileSync('klist', flags, { encoding: 'utf8', stdio: 'pipe', env: { ...process.env, LC_ALL: 'C' } });
  } catch {
    return '';
  }
}
