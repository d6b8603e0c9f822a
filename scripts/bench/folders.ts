import { rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** The same from the sources, which the tests load, and from their build. */
export const ROOT = join(__dirname, '../..').replace(/\/dist$/, '');

/** Holds the peers, and for each scale the results and the files of the running scenario. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'decant/bench');

export function remove(path: string): void {
  rmSync(path, { recursive: true, force: true });
}
