import { userInfo } from 'node:os';
import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import type { HadoopConfig } from './config';
import { ownPrincipal } from './kerberos';

export function hdfsUser(): string {
  try {
    return process.env.HADOOP_USER_NAME || userInfo().username;
  } catch {
    // Containers often run under an id that has no account.
    throw new DecantError('NotAllowed', 'This process has no user name to give to HDFS. Set HADOOP_USER_NAME.');
  }
}

/** The directory that holds everybody's home. */
export function hdfsHomes(hadoop: HadoopConfig): string {
  return posix.resolve('/', hadoop['dfs.user.home.dir.prefix'] ?? '/user');
}

/** Where a relative path starts. As in Hadoop, a Kerberos ticket counts for more than HADOOP_USER_NAME. */
export function hdfsHome(hadoop: HadoopConfig): string {
  const isKerberized = hadoop['hadoop.security.authentication']?.toLowerCase() === 'kerberos';
  const principal = isKerberized ? ownPrincipal() : undefined;
  if (isKerberized && !principal && !process.env.HADOOP_USER_NAME) {
    throw new DecantError(
      'AccessDenied',
      'Your HDFS home is unknown, since klist shows no Kerberos ticket. Run kinit, or name the user in HADOOP_USER_NAME.',
    );
  }
  const user = principal ? localUser(principal, hadoop['hadoop.security.auth_to_local']) : hdfsUser();
  return posix.join(hdfsHomes(hadoop), user);
}

/** `DEFAULT`, or `RULE:[parts:format](filter)s/from/to/g/L` with everything after the brackets optional. */
const RULE = /DEFAULT|RULE:\[(\d*):([^\]]*)\](?:\(([^)]*)\))?(?:s\/([^/]*)\/([^/]*)\/(g)?)?\/?(L)?/g;

/** The user that a Kerberos principal is to Hadoop, by the rules in `hadoop.security.auth_to_local`. */
export function localUser(principal: string, rules = 'DEFAULT'): string {
  const [name = '', realm = ''] = principal.split('@');
  const parts = name.split('/');
  let byDefault: string | undefined;
  for (const [rule, count, format = '', filter, from, to = '', everywhere, lowerCase] of rules.matchAll(RULE)) {
    if (rule === 'DEFAULT') byDefault = parts[0];
    if (Number(count) !== parts.length) continue;
    const formatted = format.replace(/\$(\d+)/g, (_, index) => [realm, ...parts][index] ?? '');
    if (filter !== undefined && !javaPattern(`^(?:${filter})$`).test(formatted)) continue;
    const replaced = from === undefined ? formatted : formatted.replace(javaPattern(from, everywhere), to);
    const user = lowerCase ? replaced.toLowerCase() : replaced;
    // DEFAULT holds only for the cluster's own realm, which its configuration does not name.
    if (byDefault && byDefault !== user) throw unusable(`makes ${principal} either ${byDefault} or ${user}`);
    return user;
  }
  if (byDefault) return byDefault;
  throw unusable(`has no rule for ${principal}`);
}

function javaPattern(pattern: string, flags?: string): RegExp {
  const source = pattern.replace(/\\Q(.*?)\\E/g, (_, quoted: string) => quoted.replace(/\W/g, '\\$&'));
  try {
    return new RegExp(source, flags);
  } catch {
    throw unusable(`has a pattern that Decant cannot read, ${pattern}`);
  }
}

function unusable(fault: string): DecantError {
  return new DecantError(
    'NotAllowed',
    `Your HDFS home is unknown, since hadoop.security.auth_to_local ${fault}. Give an absolute path.`,
  );
}
