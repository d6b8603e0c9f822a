import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import { ChunkSource, type Chunks } from '../chunk-source';
import { type HadoopConfig, readUmask } from '../hadoop/config';
import { hdfsHomes, hdfsUser } from '../hadoop/hdfs-user';
import { type Location, locationUrl } from '../location';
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
import { findKnox, findNameNodes } from './addresses';
import { type Call, HdfsLogin, WebHdfsClient } from './client';
import { HangUp, isRemote } from './errors';
import type { Method } from './exchange';
import { type HttpFsCalls, hasParent, moveWithoutNesting } from './httpfs';

interface FileStatus {
  pathSuffix: string;
  type: 'FILE' | 'DIRECTORY' | 'SYMLINK';
  length: number;
  modificationTime: number;
  owner: string;
  group: string;
  aclBit?: boolean;
  /** Octal. */
  permission: string;
  /** Set inside an encryption zone. */
  encBit?: boolean;
}

interface WebHdfsOptions {
  /** How long a server may keep a request waiting before the link counts as dead. */
  silenceMs?: number;
}

const ABSENT = ['FileNotFoundException', 'ParentNotDirectoryException'];
/** How HttpFS up to 3.1 answers CHECKACCESS. */
const UNKNOWN_OPERATION = ['QueryParamException', 'IllegalArgumentException'];

export class WebHdfsStore implements FileSystem {
  private readonly client: WebHdfsClient;
  /** Unknown until it matters. An hdfs:// path leads to NameNodes, unless through Knox. */
  private isHttpFs: boolean | undefined;

  constructor(
    private readonly location: Location,
    private readonly hadoop: HadoopConfig,
    { silenceMs = 30_000 }: WebHdfsOptions = {},
  ) {
    const nameNodes = findKnox(location) ?? findNameNodes(location, hadoop);
    this.client = new WebHdfsClient(nameNodes, new HdfsLogin(hdfsUser(), nameNodes.knox?.authorization), silenceMs);
    if (location.scheme === 'hdfs' && !nameNodes.knox) this.isHttpFs = false;
  }

  async stat(path: string): Promise<Entry | undefined> {
    const status = await this.find(path);
    return status && toEntry(posix.basename(path), status);
  }

  async list(dir: string): Promise<Entry[]> {
    // Not LISTSTATUS_BATCH: Hadoop 2.8 lacks it, and HttpFS trims the name that a page starts after.
    const call = this.call('list', 'GET', dir, 'LISTSTATUS');
    const { FileStatus: statuses } = await this.client
      .value<{ FileStatus: FileStatus[] }>(call, 'FileStatuses')
      .catch(onRemote(['FileNotFoundException'], { FileStatus: [] }));
    if (statuses[0]?.pathSuffix === '') throw fileInTheWay(call.action);
    return statuses.map((status) => toEntry(status.pathSuffix, status));
  }

  /** HDFS ships with symbolic links switched off. */
  async realPath(path: string): Promise<string> {
    return path;
  }

  canWrite(dir: string): Promise<boolean> {
    return this.client
      .command(this.call('look at', 'GET', dir, 'CHECKACCESS', { fsaction: '-wx' }))
      .catch((error: unknown) => (isRemote(error, ...UNKNOWN_OPERATION) ? this.tryWriting(dir) : Promise.reject(error)))
      .then(() => true, onRemote(['AccessControlException'], false));
  }

  async canMove(dir: string): Promise<boolean> {
    const parent = posix.dirname(dir);
    if (parent === dir || !(await this.canWrite(parent))) return false;
    const [inner, outer] = await Promise.all([this.status(dir), this.status(parent)]);
    const isSticky = (Number.parseInt(outer.permission, 8) & STICKY_BIT) !== 0;
    const isPinned = isSticky && ![inner.owner, outer.owner].includes(posix.basename(await this.home()));
    // No rename crosses into an encryption zone, and snapshots tie a directory to its place.
    if (isPinned || inner.encBit !== outer.encBit || !(await this.canWrite(dir))) return false;
    return !(await this.find(`${dir}/.snapshot`));
  }

  async isRootOrHome(dir: string): Promise<boolean> {
    const parents = ['/user', hdfsHomes(this.hadoop)];
    if (parents.some((parent) => isWithin(parent, dir) || posix.dirname(dir) === parent)) return true;
    return isWithin(await this.home(), dir);
  }

  /** Older HttpFS lacks the operation. */
  async isOpen(path: string): Promise<boolean> {
    const call = this.call('look at', 'GET', path, 'GET_BLOCK_LOCATIONS', { length: 1 });
    const blocks = await this.client
      .value<{ isUnderConstruction: boolean }>(call, 'LocatedBlocks')
      .catch(onRemote([...UNKNOWN_OPERATION, 'UnsupportedOperationException'], undefined));
    return blocks?.isUnderConstruction === true;
  }

  async *read(path: string, { signal, start = 0, end = Infinity }: ReadOptions = {}): AsyncIterable<Buffer> {
    const status = await this.status(path, 'read', signal);
    if (status.type === 'DIRECTORY') throw notAFile(this.url(path));
    const length = Math.min(end, status.length) - start;
    // OPEN refuses a range that starts at the end.
    if (length <= 0) return;
    let received = 0;
    const call = this.call('read', 'GET', path, 'OPEN', { offset: start, length });
    for await (const chunk of this.client.download({ ...call, signal })) {
      received += chunk.length;
      yield chunk;
    }
    if (received === length) return;
    if ((await this.status(path, 'read', signal)).length < status.length) throw sourceShrank(this.url(path));
    throw cannot('Unavailable', call.action, `${received} of ${length} bytes arrived.`);
  }

  async makeDirectory(path: string): Promise<void> {
    const call = this.call('create the directory', 'PUT', path, 'MKDIRS', this.modes(0o777));
    const isMade = await this.client.value<boolean>(call, 'boolean').catch((error) => {
      throw isRemote(error, 'FileAlreadyExistsException') ? fileInTheWay(call.action) : error;
    });
    if (!isMade) throw cannot('Refused', call.action, 'HDFS declined, and gave no reason.');
  }

  async write(path: string, chunks: Chunks, { signal, replication, blockSize }: WriteOptions = {}): Promise<void> {
    const source = new ChunkSource(chunks);
    const params = { overwrite: false, createparent: false, replication, blocksize: blockSize, ...this.modes(0o666) };
    const call = { ...this.call('write', 'PUT', path, 'CREATE', params), signal };
    const sent = await this.checkParent(call)
      .then(() => this.client.upload(call, source))
      .finally(() => source.release())
      .catch(async (error: unknown) => {
        if (!(error instanceof HangUp)) throw error;
        // A DataNode hangs up after a refusal, and bytes on their way then lose its reason. A one-byte upload hears it.
        const trial = { ...call, path: temporaryBeside(path) };
        const reason = await this.client
          .upload(trial, new ChunkSource([Buffer.alloc(1)]))
          .catch((refusal: unknown) => refusal);
        await this.remove(trial.path).catch(() => {});
        throw reason instanceof DecantError && !reason.retryable ? reason : error;
      });
    const { length } = await this.status(path, 'write', signal);
    if (length !== sent) throw cannot('Unavailable', call.action, `HDFS kept ${length} of ${sent} bytes.`);
  }

  async createExclusive(path: string, content: Buffer): Promise<boolean> {
    const temporary = temporaryBeside(path);
    let outcome: MoveOutcome | undefined;
    try {
      await this.write(temporary, [content]);
      outcome = await this.move(temporary, path);
    } finally {
      // A leftover is harmless, and must not hide the outcome.
      if (outcome !== 'moved') await this.remove(temporary).catch(() => {});
    }
    if (outcome === 'missing') throw cannot('NotFound', `create ${this.url(path)}`, 'its directory has gone.');
    return outcome === 'moved';
  }

  async move(from: string, to: string): Promise<MoveOutcome> {
    const action = `move ${this.url(from)} to ${to}`;
    const gateway = await this.gateway();
    if (gateway) return moveWithoutNesting(gateway, from, to, action);
    // Without the option, HDFS moves into a directory that is in the way, and reports failure as HTTP 200.
    const call = this.call('move', 'PUT', from, 'RENAME', { destination: to, renameoptions: 'NONE' });
    try {
      await this.client.command({ ...call, action });
      return 'moved';
    } catch (error) {
      if (isRemote(error, 'FileNotFoundException')) return 'missing';
      if (isRemote(error, 'FileAlreadyExistsException')) return 'taken';
      // A file against a directory, or the reverse, has no exception of its own.
      if (isRemote(error, 'IOException') && /must both be directories/.test(String(error))) return 'taken';
      throw error;
    }
  }

  async remove(path: string): Promise<void> {
    const call = this.call('remove', 'DELETE', path, 'DELETE', { recursive: true });
    // False means that nothing was there.
    await this.client.value<boolean>(call, 'boolean').catch(onRemote(ABSENT, false));
  }

  async inheritance(dir: string): Promise<string> {
    const { group, aclBit } = await this.status(dir);
    const call = this.call('look at', 'GET', dir, 'GETACLSTATUS');
    const { entries } = aclBit ? await this.client.value<{ entries: string[] }>(call, 'AclStatus') : { entries: [] };
    return [group, ...entries.filter((entry) => entry.startsWith('default:'))].join();
  }

  /** The client applies the umask. Under a default ACL, the NameNode takes the unmasked mode instead. */
  private modes(mode: number): Call['params'] {
    return { permission: (mode & ~readUmask(this.hadoop)).toString(8), unmaskedpermission: mode.toString(8) };
  }

  private async tryWriting(dir: string): Promise<void> {
    const trial = temporaryBeside(`${dir}/.`);
    await this.makeDirectory(trial);
    await this.remove(trial);
  }

  private async gateway(): Promise<HttpFsCalls | undefined> {
    // HttpFS gives itself away by refusing this anywhere but at the root.
    this.isHttpFs ??= await this.home('/user').then(() => false, onRemote(['UnsupportedOperationException'], true));
    if (!this.isHttpFs) return undefined;
    return {
      find: (path) => this.find(path),
      // Without the slash, HttpFS would trim a space from the end of the name.
      rename: (from, to) =>
        this.client.value(this.call('move', 'PUT', from, 'RENAME', { destination: `${to}/` }), 'boolean'),
    };
  }

  /** HttpFS and Hadoop 2.7 ignore `createparent`. One that goes just after this look comes back, for a sweep to remove. */
  private async checkParent({ path, action, signal }: Call): Promise<void> {
    if (await hasParent({ find: (each) => this.find(each, signal) }, path, action)) return;
    throw cannot('NotFound', action, 'its directory has gone.');
  }

  /** It ends in the name that HDFS knows this user by, which under Kerberos is for the cluster to say. */
  private home(askedAt = '/'): Promise<string> {
    return this.client.value(this.call('look at', 'GET', askedAt, 'GETHOMEDIRECTORY'), 'Path');
  }

  private find(path: string, signal?: AbortSignal): Promise<FileStatus | undefined> {
    return this.status(path, undefined, signal).catch(onRemote(ABSENT, undefined));
  }

  private status(path: string, verb = 'look at', signal?: AbortSignal): Promise<FileStatus> {
    return this.client.value({ ...this.call(verb, 'GET', path, 'GETFILESTATUS'), signal }, 'FileStatus');
  }

  private call(verb: string, method: Method, path: string, op: string, params?: Call['params']): Call {
    return { method, path, op, params, action: `${verb} ${this.url(path)}` };
  }

  private url(path: string): string {
    return locationUrl({ ...this.location, path });
  }
}

/** A rejection handler that turns the named refusals into a value. */
function onRemote<T>(exceptions: string[], value: T): (error: unknown) => T {
  return (error) => {
    if (isRemote(error, ...exceptions)) return value;
    throw error;
  };
}

function toEntry(name: string, { type, length, modificationTime, encBit }: FileStatus): Entry {
  return { name, isDirectory: type === 'DIRECTORY', bytes: length, modified: modificationTime, isEncrypted: encBit };
}
