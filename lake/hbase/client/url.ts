import { DecantError } from '../../../job/errors';
import type { Service } from '../../access';

export const HBASE: Service<HBaseLogin> = { section: 'hbase', name: 'HBase', parseUrl: parseHBaseUrl };

export interface HBaseLogin {
  /** With no credentials and no final slash. It may have a path, as behind Knox. */
  url: string;
  username?: string;
  password?: string;
}

/** No message quotes the URL, which may hold a password. */
export function parseHBaseUrl(text: string): HBaseLogin {
  try {
    const { protocol, origin, pathname, search, hash, username, password } = new URL(text);
    if (/^https?:$/.test(protocol) && !search && !hash && !pathname.includes('@')) {
      return {
        url: origin + pathname.replace(/\/+$/, ''),
        username: decodeURIComponent(username) || undefined,
        password: decodeURIComponent(password) || undefined,
      };
    }
  } catch {
    // Refused below, as any other malformed address is.
  }
  throw new DecantError(
    'InvalidJob',
    "The address of HBase's REST gateway must look like http://host:8080, with any user and password percent-encoded.",
  );
}
