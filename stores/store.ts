import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { DecantError, type ErrorCode } from '../job/errors';

export interface Entry {
  name: string;
  isDirectory: boolean;
  bytes: number;
  /** Milliseconds since the epoch. Zero for a directory in an object store. */
  modified: number;
  /** Changes with the content, where the store keeps such a thing. */
  version?: string;
  /** In one of HDFS's encryption zones. */
  isEncrypted?: boolean;
}

export interface WriteOptions {
  signal?: AbortSignal;
  replication?: number;
  blockSize?: number;
  /** A store may say with this that it has finished with a chunk, whose memory can then be used again. */
  onWritten?: (chunk: Buffer) => void;
}

export interface ReadOptions {
  signal?: AbortSignal;
  start?: number;
  /** Exclusive. */
  end?: number;
}

/** `missing` means that the source, or the destination's parent, does not exist. */
export type MoveOutcome = 'moved' | 'missing' | 'taken';

/** Files in directories. Paths are absolute and normalised, with no scheme. Failures are `DecantError`s. */
export interface Store {
  stat(path: string): Promise<Entry | undefined>;
  /** Empty for a missing directory. */
  list(dir: string): Promise<Entry[]>;
  /** The path with its symbolic links resolved, as far as it exists. */
  realPath(path: string): Promise<string>;
  /** Whether this user may add and remove entries in an existing directory. */
  canWrite(dir: string): Promise<boolean>;
  /** Whether an existing directory can be replaced as a whole from beside it. A mount point cannot. */
  canMove(dir: string): Promise<boolean>;
  /** Whether the directory is a root or somebody's home, or holds this user's home. */
  isRootOrHome(dir: string): Promise<boolean>;
  /** Whether a writer still has the file open, where the store knows. Its listed size then falls short. */
  isOpen?(path: string): Promise<boolean>;
  read(path: string, options?: ReadOptions): AsyncIterable<Buffer>;

  makeDirectory(path: string): Promise<void>;
  /**
   * Writes a new file, and returns once all of it is durable. An error from `chunks` is passed on unchanged.
   * A failure may leave a short file behind.
   */
  write(path: string, chunks: AsyncIterable<Buffer> | Iterable<Buffer>, options?: WriteOptions): Promise<void>;
  /** Makes a small file appear whole, unless the name is taken. Of several racing callers exactly one gets true. */
  createExclusive(path: string, content: Buffer): Promise<boolean>;
  /** Removes a file or a whole tree. A missing one is no error. */
  remove(path: string): Promise<void>;
}

/**
 * A store in which only `makeDirectory` creates a parent. The journal relies on that: removing a folder fences out every
 * stale attempt that would write or move into it.
 */
export interface FileSystem extends Store {
  /** One atomic rename of a file or directory, which neither replaces `to` nor lands inside it. */
  move(from: string, to: string): Promise<MoveOutcome>;
  /** The group and default ACL that new entries of a directory take, as text to compare. Absent if they cannot be read. */
  inheritance?(dir: string): Promise<string>;
}

/** An object on its way to `path`. Nobody sees it until it is finished, and it is finished at most once. */
export interface Upload {
  path: string;
  id: string;
}

/** `gone` means that the upload was finished or aborted earlier. */
export type FinishOutcome = 'finished' | 'gone' | 'taken';

export interface Marked {
  /** What its upload was started with. */
  mark?: string;
  version: string;
}

/** A store with no rename, in which a file needs no parent. */
export interface ObjectStore extends Store {
  /** Fails unless the server honours the conditions on which the journal rests, and with `mayRemove` the one on a delete. */
  checkConditions(dir: string, mayRemove: boolean): Promise<void>;
  /** Every object below a directory, by its path from there. A subdirectory's marker ends in a slash. */
  listAll(dir: string): Promise<Entry[]>;
  readMark(path: string): Promise<Marked | undefined>;
  /** Removes one object, unless it has another `version`. */
  removeObject(path: string, version?: string): Promise<void>;
  startUpload(path: string, mark: string): Promise<Upload>;
  /** With bytes, or a copy of another object. Gives the parts. */
  fillUpload(upload: Upload, content: Buffer | { path: string; bytes: number }): Promise<string[]>;
  finishUpload(upload: Upload, parts: string[], mayReplace: boolean): Promise<FinishOutcome>;
  /** One that is gone is no error. */
  abortUpload(upload: Upload): Promise<void>;
}

export function asFileSystem(store: Store): FileSystem {
  if ('move' in store) return store as FileSystem;
  throw new DecantError('Refused', 'This step renames files, which S3 cannot do. Use a path on HDFS.');
}

export function isObjectStore(store: Store): store is ObjectStore {
  return 'startUpload' in store;
}

/** Hadoop's readers pass over these: markers, checksums and work in progress. */
export function isHidden(name: string): boolean {
  return name.startsWith('_') || name.startsWith('.');
}

/** The entries of a directory that a reader takes for data. */
export async function listVisible(store: Pick<Store, 'list'>, dir: string): Promise<Entry[]> {
  return (await store.list(dir)).filter(({ name }) => !isHidden(name));
}

/** The names of a directory's subdirectories. In an object store, each is as new as its newest object. */
export async function newestFoldersFirst(store: Store, dir: string): Promise<string[]> {
  const entries = isObjectStore(store)
    ? (await store.listAll(dir)).filter(({ name }) => name.includes('/'))
    : (await store.list(dir)).filter(({ isDirectory }) => isDirectory);
  return [...new Set(entries.sort((a, b) => b.modified - a.modified).map(({ name }) => name.split('/')[0] as string))];
}

// Rules and errors that the stores share.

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
