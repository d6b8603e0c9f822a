import { userInfo } from 'node:os';
import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import { localUser } from './auth-to-local';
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
