import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { type ErrorCode, hasCode } from '../../job/errors';
import { cannot, fileInTheWay } from '../store';

const CODES: [ErrorCode, string[]][] = [
  ['AccessDenied', ['EACCES', 'EPERM', 'EROFS']],
  ['NotFound', ['ENOENT']],
  ['DestinationExists', ['EEXIST']],
  ['Unavailable', ['EAGAIN', 'ENOTEMPTY', 'EMFILE', 'ENFILE', 'ETIMEDOUT']],
];

/** Runs file system calls, and turns their failure into a `DecantError`. `action` completes "Cannot ...". */
export async function onDisk<T>(action: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw diskError(action, error);
  }
}

export function diskError(action: string, error: unknown): unknown {
  const { errno, code } = error as NodeJS.ErrnoException;
  if (errno === undefined) return error;
  // Node has no name for a quota error, so only its number tells.
  if (code === 'ENOSPC' || -errno === constants.errno.EDQUOT) {
    return cannot('DiskFull', action, 'the disk or its quota is full. Free some space and run again.');
  }
  if (-errno === constants.errno.ESTALE) return cannot('Unavailable', action, 'stale file handle.');
  if (code === 'ENOTDIR') return fileInTheWay(action);
  if (code === 'EXDEV') return cannot('Refused', action, 'the two paths are on different file systems.');
  const kind = CODES.find(([, names]) => hasCode(error, ...names))?.[0] ?? 'Refused';
  const advice = kind === 'AccessDenied' ? ' Give this user access, or choose another path.' : '';
  return cannot(kind, action, `${getSystemErrorMap().get(errno)?.[1] ?? code}.${advice}`);
}
