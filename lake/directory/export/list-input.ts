import { posix } from 'node:path';
import { LargeRowTurn } from '../../../bytes/large-rows';
import type { InputFile } from '../../../formats/decoder';
import { DamageReporter, readRange } from '../../../formats/input-file';
import { DecantError } from '../../../job/errors';
import { mapConcurrent } from '../../../job/map-concurrent';
import { expandGlob } from '../../../stores/glob';
import type { HadoopConfig } from '../../../stores/hadoop/config';
import { type Location, locationUrl } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import { type Entry, isHidden, type Store } from '../../../stores/store';
import type { Access } from '../../access';
import type { ExportInput } from '../../source';
import { refuseTableFormats, refuseUnfinished } from './input-signs';
import { isPartitionFolder } from './partition-folders';

const FIELD = 'source.dir';
/** A file of up to this size is read once, and whole. */
const SMALL_FILE_BYTES = 256 * 1024;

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

/** With what a thread needs to open it, once the worker's configuration has allowed that. */
export interface AllowedFile extends ListedFile {
  location: Location;
  hadoop: HadoopConfig;
}

interface Listing {
  /** In the order of their names. */
  files: ListedFile[];
  /** The URLs of the directories that the input names and of their partitions, empty ones too. Each ends in a slash. */
  dirs: string[];
}

export async function listInput(access: Access, { job: { source }, scratchDir, label }: ExportInput): Promise<Listing> {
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
  const found = new Map<string, Entry>();
  async function addFolder(dir: string): Promise<string[]> {
    const listed = await store.list(dir);
    const visible = listed.filter(({ name }) => !isHidden(name));
    // A partition's column may start with an underscore. Beside other entries, such a folder has been set aside.
    const entries =
      visible.length > 0 ? visible : listed.filter(({ name, isDirectory }) => isDirectory && /^_\w+=/.test(name));
    // Files beside partitions may be an older copy of them. An empty one is how EMR marks a folder.
    const hasRows = entries.some(({ bytes, isDirectory }) => !isDirectory && bytes > 0);
    const partitions: string[] = [];
    for (const entry of entries) {
      if (entry.isDirectory && !hasRows && isPartitionFolder(entry.name)) partitions.push(posix.join(dir, entry.name));
      else found.set(posix.join(dir, entry.name), entry);
    }
    return partitions;
  }
  for (const [path, match] of matches) if (!match.isDirectory) found.set(path, match);
  let dirs: string[] = [];
  for (let level = [...matches.keys()].filter((path) => !found.has(path)); level.length > 0; ) {
    dirs = dirs.concat(level);
    level = (await mapConcurrent(level, addFolder)).flat();
  }

  const seen = { pattern: location.path, paths: new Set(found.keys()), listings, store, urlOf };
  if (source.dir) await refuseTableFormats(seen);
  for (const [path, { isDirectory }] of found) if (isDirectory) throw nestedDirectory(urlOf(path));
  refuseUnfinished(seen);
  const files = [...found]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([path, { bytes, modified, version }], index) => {
      const name = label && `${label}, part ${index + 1}`;
      return { url: urlOf(path), bytes, modified, version, name };
    });
  return { files, dirs: dirs.map((dir) => urlOf(dir).replace(/\/?$/, '/')) };
}

export async function allowFile(access: Access, file: ListedFile): Promise<AllowedFile> {
  const { location, hadoop } = await access.place(file.url, FIELD);
  return { ...file, location, hadoop };
}

export function toInputFile({ url, name = url, bytes, location, hadoop }: AllowedFile, signal: AbortSignal): InputFile {
  const store = openStore(location, hadoop);
  const read = (start = 0, end = bytes): AsyncIterable<Buffer> => store.read(location.path, { start, end, signal });
  const turn = new LargeRowTurn(signal);
  const file = { name, bytes, read, hold: (held: number) => turn.hold(held) };
  return bytes > SMALL_FILE_BYTES ? file : readAhead(file);
}

/** Starts to read a file at once, and serves every look at it from memory. */
function readAhead(file: InputFile): InputFile {
  const reporter = new DamageReporter(file, 'data');
  const whole = readRange(reporter.file, 0, file.bytes).catch((error) => Promise.reject(reporter.explain(error)));
  // It is reported to whoever reads.
  whole.catch(() => undefined);
  return {
    ...file,
    async *read(start, end): AsyncIterable<Buffer> {
      yield (await whole).subarray(start, end);
    },
  };
}

export function inputChanged(what: string): DecantError {
  return new DecantError('SourceChanged', `${what} during the run. Run the export again once the input is complete.`);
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
