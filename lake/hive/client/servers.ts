import type { Address } from '../../../databases/shared/jdbc-url';
import { DecantError, messageOf } from '../../../job/errors';
import { certificateAdvice } from '../../../stores/store';
import { type HiveLogin, PRINCIPAL } from './url';

/** When each host last failed, so that a silent one does not hold up every session. */
const failedAt = new Map<string, number>();

export function hostAndPort({ host, port }: Address): string {
  return `${host}:${port}`;
}

/** Passes over those that are unavailable. Any other failure ends it, so a wrong password is tried only once. */
export async function firstAvailable<Host extends Address, T>(
  hosts: Host[],
  attempt: (host: Host, isLast: boolean) => Promise<T>,
): Promise<T> {
  const lastFailure = (host: Host): number => failedAt.get(hostAndPort(host)) ?? 0;
  const reasons: string[] = [];
  for (const host of hosts.toSorted((a, b) => lastFailure(a) - lastFailure(b))) {
    try {
      const result = await attempt(host, reasons.length === hosts.length - 1);
      failedAt.delete(hostAndPort(host));
      return result;
    } catch (error) {
      if (!(error instanceof DecantError && error.retryable)) throw error;
      failedAt.set(hostAndPort(host), Date.now());
      reasons.push(error.message);
    }
  }
  throw new DecantError('Unavailable', reasons.join('\n'));
}

/** Says what a failure of the connection to `name` means. */
export function connectionError(name: 'Hive' | 'ZooKeeper', address: Address, error: unknown): DecantError {
  if (error instanceof DecantError) return error;
  const { code = '' } = error as NodeJS.ErrnoException;
  const server = `${name} at ${hostAndPort(address)}`;
  const distrust = certificateAdvice(error as NodeJS.ErrnoException);
  if (distrust) return new DecantError('Refused', `${server} is not trusted (${code}). ${distrust}`);
  const cause = /^(ERR_SSL|EPROTO|HPE_)/.test(code) ? 'it answers in another protocol' : messageOf(error) || code;
  const advice =
    name === 'Hive'
      ? 'Check HiveServer2, and that transportMode, ssl and auth in its URL match it.'
      : "Check ZooKeeper, and its hosts in Hive's URL.";
  return new DecantError('Unavailable', `${server} cannot be reached: ${cause}. ${advice}`);
}

export function loginRefusal(server: HiveLogin, reason: string): DecantError {
  const advice = server.principal
    ? 'Check the principal in its URL, and run kinit.'
    : 'Check its user and password or, if it uses Kerberos, add ;principal=hive/_HOST@REALM to its URL.';
  return new DecantError('AccessDenied', `Hive at ${hostAndPort(server)} refused the login. ${advice} ${reason}`);
}

/** What `startKerberos` needs, if the login is by Kerberos. */
export function kerberosService(server: HiveLogin): [service: string, host: string, action: string] | undefined {
  const [, service, host] = PRINCIPAL.exec(server.noSasl ? '' : (server.principal ?? '')) ?? [];
  if (!service || !host) return undefined;
  return [service, host === '_HOST' ? server.host : host, `log in to Hive at ${hostAndPort(server)}`];
}
