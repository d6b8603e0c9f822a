import { cpSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { remove } from '../folders';
import type { Reader } from './readers';

export interface Destination {
  /** Its `--target-dir`. */
  url?: string;
  /** What else Decant needs. */
  flags?: string[];
  /** The local folder that holds the rows, once `fetch` has run. */
  dir: string;
  fetch?(dir: string): Promise<void> | void;
  /** For what `fetch` writes, if that is not a copy of the contender's files. */
  reader?: Reader;
  /** Removes the rows, and the journal beside them. */
  clear(): Promise<void> | void;
}

/** One whose files are local. */
export interface LocalDestination extends Destination {
  url: string;
  /** Holds the files and the journal, and nothing else. */
  root: string;
  /** Copies all of it aside, and gives a function that puts it back. */
  keep(copy: string): Promise<() => Promise<void> | void>;
}

export function localFolder(work: string): LocalDestination {
  const root = join(work, 'lake');
  const dir = join(root, 'table');
  return {
    url: `file://${dir}`,
    dir,
    root,
    clear(): void {
      remove(root);
      mkdirSync(root, { recursive: true });
    },
    async keep(copy: string): Promise<() => void> {
      cpSync(root, copy, { recursive: true });
      return () => {
        remove(root);
        cpSync(copy, root, { recursive: true });
      };
    },
  };
}

export type Sizes = [path: string, bytes: number][];

export function sizesOfFiles(root: string, ending = ''): Sizes {
  const paths = readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => join(root, name));
  const files = paths.filter((path) => path.endsWith(ending) && statSync(path).isFile());
  return files.map((path) => [path, statSync(path).size]);
}

export const totalBytes = (files: Sizes): number => files.reduce((sum, [, bytes]) => sum + bytes, 0);
