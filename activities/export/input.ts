import { posix } from 'node:path';
import { expandGlob, isHidden } from '../../connectors/stores/glob';
import type { HadoopConfig } from '../../connectors/stores/hadoop-config';
import { SUCCESS_FILE } from '../../connectors/stores/journal/work-folder';
import { type Location, locationUrl } from '../../connectors/stores/location';
import { openStore } from '../../connectors/stores/open-store';
import type { Entry, Store } from '../../connectors/stores/store';
import type { FileRange, InputFile } from '../../formats/decoder';
import { DecantError } from '../../job/errors';
import type { ExportRun } from '../../job/export-steps';
import type { Access } from '../worker-context';
import type { Piece } from './piece-reader';

const FIELD = 'source.dir';
/** Where a MapReduce or Spark job keeps its files, until it has moved them all into the directory. */
const JOB_FOLDER = '_temporary';
/** Ends the name of a file that `hdfs dfs -put` has not finished. */
const COPY_SUFFIX = '._COPYING_';

export type Input = Pick<ExportRun, 'job' | 'scratchDir'>;

/** A file as the listing found it. */
export interface ListedFile {
  url: string;
  bytes: number;
  modified: number;
  version?: string;
  /** What messages call it, where its URL would tell the user nothing. */
  name?: string;
  /** The marker for NULL, if the file belongs to a Hive table that has escapes. */
  hiveNull?: string;
}

export interface FilePiece extends FileRange {
  file: ListedFile;
  /** Its place in the order of the whole input. */
  number: number;
}

/** With what a thread needs to open it, once the worker's configuration has allowed that. */
export interface AllowedFile extends ListedFile {
  location: Location;
  hadoop: HadoopConfig;
}

export interface Listing {
  /** In the order of their names. */
  files: ListedFile[];
  /** The URLs of the directories that the input names, empty ones too. Each ends in a slash. */
  dirs: string[];
}

export async function listInput(access: Access, { job: { source }, scratchDir }: Input): Promise<Listing> {
  const { location } = await access.place((scratchDir ?? source.dir) as string, FIELD);
  const urlOf = (path: string): string => locationUrl({ ...location, path });
  // Any directory on the way may be a link that leads out of the worker's stores.
  const storeAt = async (path: string): Promise<Store> => (await access.place(urlOf(path), FIELD)).store;
  const listings = new Map<string, Entry[]>();
  const store: Pick<Store, 'stat' | 'list'> = {
    stat: async (path) => (await storeAt(path)).stat(path),
    async list(path) {
      const entries = await (await storeAt(path)).list(path);
      listings.set(path, entries);
      return entries;
    },
  };

  const literal = await store.stat(location.path);
  const matches = literal ? new Map([[location.path, literal]]) : await expandGlob(location.path, store);
  if (matches.size === 0) {
    throw new DecantError('NotFound', `Nothing is at ${urlOf(location.path)}. Check \`${FIELD}\`.`, FIELD);
  }
  const files = new Map<string, ListedFile>();
  const add = (path: string, { bytes, modified, version, isDirectory }: Entry): void => {
    if (isDirectory) throw nestedDirectory(urlOf(path));
    if (path.endsWith(COPY_SUFFIX)) throw unfinished(urlOf(path));
    const name = source.hive && `Hive's ${source.hive.table}, part ${files.size + 1}`;
    files.set(path, { url: urlOf(path), bytes, modified, version, name });
  };
  for (const [path, match] of matches) {
    if (!match.isDirectory) add(path, match);
    else for (const entry of await store.list(path)) if (!isHidden(entry.name)) add(`${path}/${entry.name}`, entry);
  }
  for (const [dir, entries] of listings) {
    if (!isBeingWritten(entries)) continue;
    const paths = entries.filter(({ name }) => !isHidden(name)).map(({ name }) => posix.join(dir, name));
    // A glob that picks only some partitions may well leave out the one that the job writes.
    const isRead =
      paths.some((path) => files.has(path)) || paths.every((path) => matches.has(path) || listings.has(path));
    if (isRead) throw unfinished(urlOf(posix.join(dir, JOB_FOLDER)));
  }
  return {
    files: [...files.values()].sort((a, b) => (a.url < b.url ? -1 : 1)),
    dirs: [...matches].flatMap(([path, { isDirectory }]) => (isDirectory ? urlOf(path).replace(/\/?$/, '/') : [])),
  };
}

export async function allowFile(access: Access, file: ListedFile): Promise<AllowedFile> {
  const { location, hadoop } = await access.place(file.url, FIELD);
  return { ...file, location, hadoop };
}

export function toInputFile({ url, name = url, bytes, location, hadoop }: AllowedFile, signal: AbortSignal): InputFile {
  const store = openStore(location, hadoop);
  return { name, bytes, read: (start, end = bytes) => store.read(location.path, { start, end, signal }) };
}

export async function checkFile(file: AllowedFile): Promise<void> {
  requireSame(file, await openStore(file.location, file.hadoop).stat(file.location.path));
}

/** Fails if the input is no longer just the files that were listed. A new one shows that it was not complete. */
export async function checkInput(access: Access, input: Input, pieces: Piece[]): Promise<void> {
  if (input.job.source.hbase) return;
  const planned = (pieces as FilePiece[]).map(({ file }) => file);
  const listed = await listInput(access, input).catch((error: unknown) => {
    throw error instanceof DecantError && error.code === 'NotFound' ? inputChanged('The input was removed') : error;
  });
  const files = new Map(listed.files.map((file) => [file.url, file]));
  for (const file of planned) requireSame(file, files.get(file.url));
  for (const file of planned) files.delete(file.url);
  const [newcomer] = files.keys();
  if (newcomer) throw inputChanged(`${newcomer} appeared`);
}

function requireSame(planned: ListedFile, found: Pick<Entry, 'bytes' | 'modified' | 'version'> | undefined): void {
  if (found?.bytes === planned.bytes && found.modified === planned.modified && found.version === planned.version)
    return;
  throw inputChanged(`${planned.url} ${found ? 'changed' : 'was removed'}`);
}

export function inputChanged(what: string): DecantError {
  return new DecantError('SourceChanged', `${what} during the run. Run the export again once the input is complete.`);
}

/** A job that succeeds removes its folder, or at least writes its marker afterwards. */
function isBeingWritten(entries: Entry[]): boolean {
  const [folder, marker] = [JOB_FOLDER, SUCCESS_FILE].map((wanted) => entries.find(({ name }) => name === wanted));
  return folder !== undefined && !(marker && marker.modified >= folder.modified);
}

function unfinished(url: string): DecantError {
  const message = `${url} shows that the input is still being written, or that its writer failed. Run the export once the input is complete. If it already is, remove that.`;
  return new DecantError('Refused', message, FIELD);
}

/** It may hold more of the data or an old copy of it, and only the user knows which. */
function nestedDirectory(url: string): DecantError {
  const parent = url.slice(0, url.lastIndexOf('/'));
  return new DecantError(
    'InvalidJob',
    `The input holds a directory, ${url}. Make \`${FIELD}\` a glob: ${parent}/* reads the directories' files too, and ` +
      `one such as ${parent}/part-* leaves them out.`,
    FIELD,
  );
}
