import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { DecantError } from '../../job/errors';
import { fileInTheWay } from '../store-rules';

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
  const cause = `Cannot ${action}: ${getSystemErrorMap().get(errno)?.[1] ?? code}.`;
  // Node has no name for a quota error, so only its number tells.
  if (code === 'ENOSPC' || -errno === constants.errno.EDQUOT) {
    return new DecantError(
      'DiskFull',
      `Cannot ${action}: the disk or its quota is full. Free some space and run again.`,
    );
  }
  if (-errno === constants.errno.ESTALE) return new DecantError('Unavailable', `Cannot ${action}: stale file handle.`);
  switch (code) {
    case 'EACCES':
    case 'EPERM':
    case 'EROFS':
      return new DecantError('AccessDenied', `${cause} Give this user access, or choose another path.`);
    case 'ENOENT':
      return new DecantError('NotFound', cause);
    case 'EEXIST':
      return new DecantError('DestinationExists', cause);
    case 'ENOTDIR':
      return fileInTheWay(action);
    case 'EXDEV':
      return new DecantError('Refused', `Cannot ${action}: the two paths are on different file systems.`);
    case 'EAGAIN':
    case 'ENOTEMPTY':
    case 'EMFILE':
    case 'ENFILE':
    case 'ETIMEDOUT':
      return new DecantError('Unavailable', cause);
    default:
      return new DecantError('Refused', cause);
  }
}
