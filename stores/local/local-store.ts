import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, lstatSync, openSync, readlinkSync, readSync, realpathSync, statSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { hasCode } from '../../job/errors';
import type { Chunks } from '../chunk-source';
import {
  cannot,
  type Entry,
  type FileSystem,
  fileInTheWay,
  isWithin,
  type MoveOutcome,
  notAFile,
  type ReadOptions,
  STICKY_BIT,
  sourceShrank,
  temporaryBeside,
  type WriteOptions,
} from '../store';
import { diskError, onDisk } from './errors';
import { syncDirectory, writeDurably } from './write-file';

const READ_BYTES = 1024 * 1024;
const SYNC_READ_BYTES = 256 * 1024;
const LONGEST_BUSY_MS = 10;
const MAX_LINK_HOPS = 40;
const HOME_PARENTS = ['/home', '/Users'];

export class LocalStore implements FileSystem {
  stat(path: string): Promise<Entry | undefined> {
    return onDiskSync(`look at ${path}`, () => entryAt(path));
  }

  list(dir: string): Promise<Entry[]> {
    return onDisk(`list ${dir}`, async () => {
      const names = await fs.readdir(dir).catch((error) => (hasCode(error, 'ENOENT') ? [] : Promise.reject(error)));
      const entries: (Entry | undefined)[] = [];
      for (const name of names) entries.push(await onDiskSync(`list ${dir}`, () => entryAt(join(dir, name))));
      return entries.filter((entry) => entry !== undefined);
    });
  }

  realPath(path: string): Promise<string> {
    return onDiskSync(`look at ${path}`, () => followLinks(path));
  }

  canWrite(dir: string): Promise<boolean> {
    return onDisk(`look at ${dir}`, () =>
      fs.access(dir, fs.constants.W_OK | fs.constants.X_OK).then(
        () => true,
        (error) => (hasCode(error, 'EACCES', 'EPERM', 'EROFS') ? false : Promise.reject(error)),
      ),
    );
  }

  canMove(dir: string): Promise<boolean> {
    return onDisk(`look at ${dir}`, async () => {
      const parent = dirname(dir);
      if (parent === dir || !(await this.canWrite(parent)) || !(await this.canWrite(dir))) return false;
      const [inner, outer] = await Promise.all([fs.stat(dir), fs.stat(parent)]);
      const isPinned = (outer.mode & STICKY_BIT) !== 0 && ![0, inner.uid, outer.uid].includes(process.geteuid?.() ?? 0);
      return !isPinned && inner.dev === outer.dev && !(await isBindMount(dir));
    });
  }

  async isRootOrHome(dir: string): Promise<boolean> {
    // Homes are often reached through links, so both spellings of each side count.
    const spellings = async (path: string): Promise<string[]> => [path, await this.realPath(path).catch(() => path)];
    const homes = (await Promise.all([resolve('/', homedir()), '/root'].map(spellings))).flat();
    const parents = (await Promise.all(HOME_PARENTS.map(spellings))).flat();
    return (await spellings(dir)).some(
      (path) => [...homes, ...parents].some((home) => isWithin(home, path)) || parents.includes(dirname(path)),
    );
  }

  async *read(path: string, { signal, start = 0, end = Infinity }: ReadOptions = {}): AsyncIterable<Buffer> {
    const action = `read ${path}`;
    if (end - start <= SYNC_READ_BYTES) {
      signal?.throwIfAborted();
      const bytes = await onDiskSync(action, () => readAtOnce(path, start, end));
      if (bytes.length > 0) yield bytes;
      return;
    }
    const file = await onDisk(action, () => fs.open(path, 'r'));
    try {
      const stats = await onDisk(action, () => file.stat());
      if (stats.isDirectory()) throw notAFile(path);
      const stop = Math.min(end, stats.size);
      for (let position = start; position < stop; ) {
        signal?.throwIfAborted();
        const buffer = Buffer.allocUnsafe(Math.min(READ_BYTES, stop - position));
        const { bytesRead } = await onDisk(action, () => file.read({ buffer, position }));
        if (bytesRead === 0) throw sourceShrank(path);
        position += bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  }

  makeDirectory(path: string): Promise<void> {
    const action = `create the directory ${path}`;
    const make = async (dir: string): Promise<void> => {
      if ((await fs.stat(dir).catch(ignoreMissing))?.isDirectory()) return;
      await make(dirname(dir));
      await fs.mkdir(dir).catch(async (error) => {
        if (!hasCode(error, 'EEXIST')) throw error;
        if (!(await fs.stat(dir)).isDirectory()) throw fileInTheWay(action);
      });
      await syncDirectory(dirname(dir));
    };
    return onDisk(action, () => make(path));
  }

  write(path: string, chunks: Chunks, options: WriteOptions = {}): Promise<void> {
    return writeDurably(path, chunks, options);
  }

  createExclusive(path: string, content: Buffer): Promise<boolean> {
    return onDisk(`create ${path}`, async () => {
      const temporary = temporaryBeside(path);
      try {
        await fs.writeFile(temporary, content, { flag: 'wx', flush: true });
        await fs.link(temporary, path);
      } catch (error) {
        if (hasCode(error, 'EEXIST')) return false;
        throw error;
      } finally {
        // A leftover is harmless, and must not hide the outcome.
        await fs.unlink(temporary).catch(() => {});
      }
      await syncDirectory(dirname(path));
      return true;
    });
  }

  /**
   * Node has no rename that refuses to replace, so two sources that race for one name can both pass the check.
   * Link and unlink would close that gap but open a worse one: a process frozen between them unlinks a newer file.
   */
  move(from: string, to: string): Promise<MoveOutcome> {
    return onDisk(`move ${from} to ${to}`, async () => {
      if (await fs.lstat(to).catch(ignoreMissing))
        return (await fs.lstat(from).catch(ignoreMissing)) ? 'taken' : 'missing';
      try {
        await fs.rename(from, to);
      } catch (error) {
        if (hasCode(error, 'ENOENT')) return 'missing';
        if (hasCode(error, 'EEXIST', 'ENOTEMPTY', 'EISDIR')) return 'taken';
        throw error;
      }
      await Promise.all([...new Set([dirname(to), dirname(from)])].map(syncDirectory));
      return 'moved';
    });
  }

  remove(path: string): Promise<void> {
    return onDisk(`remove ${path}`, async () => {
      // The retries outlast a stale writer that adds a file while the tree is being emptied.
      await fs.rm(path, { recursive: true, force: true, maxRetries: 5, retryDelay: 20 }).catch(ignoreMissing);
      await syncDirectory(dirname(path));
    });
  }
}

let yieldedAt = 0;

/** Blocks, since handing a call to Node's thread pool costs twenty times as much, and an input may have 500,000 files. */
async function onDiskSync<T>(action: string, call: () => T): Promise<T> {
  // Heartbeats must get through a long run of these.
  if (performance.now() - yieldedAt > LONGEST_BUSY_MS) {
    await setImmediate();
    yieldedAt = performance.now();
  }
  try {
    return call();
  } catch (error) {
    throw diskError(action, error);
  }
}

function ifPresent<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    return ignoreMissing(error);
  }
}

function ignoreMissing(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
}

function readAtOnce(path: string, start: number, end: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const stats = fstatSync(file);
    if (stats.isDirectory()) throw notAFile(path);
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(end, stats.size) - start));
    if (readSync(file, bytes, { position: start }) < bytes.length) throw sourceShrank(path);
    return bytes;
  } finally {
    closeSync(file);
  }
}

/** A link counts as what it leads to. One that leads nowhere still takes up its name. */
function entryAt(path: string): Entry | undefined {
  const stats = ifPresent(() => statSync(path)) ?? ifPresent(() => lstatSync(path));
  if (!stats) return undefined;
  const isDirectory = stats.isDirectory();
  return {
    name: basename(path),
    isDirectory,
    bytes: isDirectory ? 0 : stats.size,
    modified: Math.floor(stats.mtimeMs),
  };
}

/** Also follows a link whose target is missing, since that is where a write would land. */
function followLinks(path: string, hops = 0): string {
  const real = ifPresent(() => realpathSync.native(path));
  if (real) return real;
  const parent = followLinks(dirname(path), hops);
  const here = join(parent, basename(path));
  if (!ifPresent(() => lstatSync(here))?.isSymbolicLink()) return here;
  if (hops === MAX_LINK_HOPS) throw cannot('Refused', `look at ${path}`, 'its symbolic links form a loop.');
  const target = readlinkSync(here);
  // Not joined: a ".." in the target has to climb from where the links before it lead.
  return followLinks(isAbsolute(target) ? target : `${parent}/${target}`, hops + 1);
}

/** A bind mount can share its parent's device. Linux refuses to rename across one before it looks for the source. */
function isBindMount(dir: string): Promise<boolean> {
  const absent = randomUUID();
  return fs.rename(join(dirname(dir), absent), join(dir, absent)).then(
    () => false,
    (error) => hasCode(error, 'EXDEV'),
  );
}
