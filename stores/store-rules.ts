// Rules and errors that the stores share.
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { DecantError, type ErrorCode } from '../job/errors';

/** In a directory with this mode bit, only an entry's owner or the directory's may rename it. */
export const STICKY_BIT = 0o1000;

/** Whether `path` is `dir` or lies inside it. */
export function isWithin(path: string, dir: string): boolean {
  return path === dir || path.startsWith(dir === '/' ? dir : `${dir}/`);
}

/** Such as "Cannot read /data/item: it does not exist." */
export function cannot(code: ErrorCode, action: string, reason: string): DecantError {
  return new DecantError(code, `Cannot ${action}: ${reason}`);
}

export function fileInTheWay(action: string): DecantError {
  const reason = 'a file stands where the path needs a directory. Move the file, or choose another path.';
  return cannot('Refused', action, reason);
}

export function sourceShrank(name: string): DecantError {
  const message = `${name} became shorter while it was being read. Run again once it is complete.`;
  return new DecantError('SourceChanged', message);
}

export function notAFile(name: string): DecantError {
  return new DecantError('Refused', `Cannot read ${name}: it is a directory. Name a file.`);
}

/** A hidden name in the same directory that nobody else uses. */
export function temporaryBeside(path: string): string {
  return posix.join(posix.dirname(path), `.${randomUUID()}.tmp`);
}

/** What to tell the user if a connection failed because the server's certificate is not trusted. */
export function certificateAdvice({ code = '' }: NodeJS.ErrnoException): string | undefined {
  if (!/CERT|^UNABLE_TO_/.test(code)) return undefined;
  return "Check the host name, and name its authority's certificate in NODE_EXTRA_CA_CERTS.";
}
