import { posix } from 'node:path';
import { DecantError } from '../job/errors';
import { asFileSystem, isObjectStore, type Store, temporaryBeside } from './store';

/**
 * Makes a file appear whole, in a directory that need not exist. Anybody may repeat this with the same content, even at
 * the same time. `content` is not asked for if the file is there.
 */
export async function publishFile(
  store: Store,
  path: string,
  content: () => AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<void> {
  if (await store.stat(path)) return;
  const temporary = temporaryBeside(path);
  try {
    if (isObjectStore(store)) return await store.write(path, content());
    await store.makeDirectory(posix.dirname(path));
    await store.write(temporary, content());
    if ((await asFileSystem(store).move(temporary, path)) !== 'moved')
      throw new DecantError('Unavailable', `${temporary} could not be renamed to ${path}.`);
  } catch (error) {
    if (!isObjectStore(store)) await store.remove(temporary).catch(() => undefined);
    if (!(await store.stat(path))) throw error;
  }
}
