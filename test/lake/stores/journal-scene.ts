import { randomUUID } from 'node:crypto';
import type { TestContext } from 'vitest';
import { loadHadoopConfig } from '../../../stores/hadoop/config';
import { Journal } from '../../../stores/journal/journal';
import { journalFolder, type Placement } from '../../../stores/journal/placement';
import type { Change } from '../../../stores/journal/records';
import { resolveLocation } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import type { Store } from '../../../stores/store';
import { type DiskKind, freshDisk } from '../../faults/support/disks';

export type Files = Record<string, string>;

export const OLD = { _SUCCESS: '', a: 'old a', z: 'old z' };
export const NEW = { a: 'new a', b: 'new b' };
export const ADDED = { b: 'new b', c: 'new c' };
const UPLOADING = ['startUpload', 'finishUpload', 'removeObject'];
const CHANGES = ['makeDirectory', 'write', 'createExclusive', 'move', 'remove', ...UPLOADING];

export const dead = async () => false;
export const newOwner = () => ({ namespace: 'default', workflowId: `run-${randomUUID()}`, runId: randomUUID() });

/** Calls `before` ahead of each operation that changes anything. The others leave no state to crash in. */
export function intercept(store: Store, before: (method: string, path: string) => unknown): Store {
  return new Proxy(store, {
    get(target, method: keyof Store) {
      const original = (target[method] as (...args: unknown[]) => unknown).bind(target);
      if (!CHANGES.includes(method)) return original;
      return async (path: string, ...rest: unknown[]) => {
        await before(method, path);
        return original(path, ...rest);
      };
    },
  });
}

/** A store that stands still before its nth change, or its nth of one kind. Until it is woken, that is a crash. */
export function freezing(store: Store, nth: number, only?: string) {
  let [wake, announce, count] = [() => {}, (_: true) => {}, 0];
  const frozen = new Promise<true>((resolve) => {
    announce = resolve;
  });
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const slow = intercept(store, (method, path) => {
    const kind = method === 'createExclusive' && /\/\d+\.json$/.test(path) ? 'record' : method;
    if ((only && kind !== only) || ++count !== nth) return undefined;
    announce(true);
    return woken;
  });
  return { store: slow, frozen, wake };
}

export async function setUp(t: TestContext, kind: DiskKind, placement: Placement = 'beside', before: Files = OLD) {
  const disk = await freshDisk(t, kind);
  for (const [name, content] of Object.entries(before)) await disk.put(`out/${name}`, content);
  const hadoop = loadHadoopConfig();
  const store = openStore(resolveLocation(disk.url, hadoop), hadoop);
  const target = `${disk.root}/out`;
  const folder = journalFolder(target, placement);
  const journalOn = (each: Store) => new Journal(each, target, folder);
  const journal = journalOn(store);

  async function stage(files: Files, method: Change['method'] = 'swap', retire: string[] = []) {
    const owner = newOwner();
    const claim = (await journal.claim(owner, dead)) as number;
    const staged = (name: string) => `${journal.workFolder(claim).staged}/staged-${name}`;
    for (const [name, content] of Object.entries(files)) await store.write(staged(name), [Buffer.from(content)]);
    const entries = Object.keys(files).map((name) => ({ staged: `staged-${name}`, name, rows: 1, bytes: 5, crc32: 0 }));
    const change = { method, retire, files: entries, successFile: true, columns: [] };
    return {
      owner,
      claim,
      staged,
      commit: (through = store) => journalOn(through).commit(owner, claim, async () => change),
      abort: (through = store) => journalOn(through).abort(owner, claim),
    };
  }

  const inJournal = folder.slice(disk.root.length + 1);
  return {
    disk,
    store,
    journal,
    journalOn,
    stage,
    recordPath: (number: number) => `${inJournal}/${String(number).padStart(10, '0')}.json`,
    journalFiles: () => disk.names(inJournal),
    leftovers: async () => (await disk.names(inJournal)).filter((name) => name.includes('/')),
  };
}
