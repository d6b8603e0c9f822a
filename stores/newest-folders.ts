import { isObjectStore, type Store } from './store';

/** The names of a directory's subdirectories. In an object store, each is as new as its newest object. */
export async function newestFoldersFirst(store: Store, dir: string): Promise<string[]> {
  const entries = isObjectStore(store)
    ? (await store.listAll(dir)).filter(({ name }) => name.includes('/'))
    : (await store.list(dir)).filter(({ isDirectory }) => isDirectory);
  return [...new Set(entries.sort((a, b) => b.modified - a.modified).map(({ name }) => name.split('/')[0] as string))];
}
