import type { FileSystem } from '../store';
import { type Courier, checkSwap, stagedFileLost, targetChanged } from './courier';
import type { Delivery } from './delivery';
import { SUCCESS_FILE, type WorkFolder } from './work-folder';

export function renameCourier(store: FileSystem): Courier {
  return {
    async prepare({ work, delivery: { folder, successFile } }) {
      const { incoming, retiring } = work.commitFolders(folder);
      await store.makeDirectory(incoming);
      await store.makeDirectory(retiring);
      if (successFile) await store.write(`${incoming}/${SUCCESS_FILE}`, []);
    },
    isPending: async ({ work }) => (await store.stat(work.path)) !== undefined,
    async deliver({ target, work, delivery }) {
      const { retiring } = work.commitFolders(delivery.folder);
      if (delivery.method === 'swap' && (await store.stat(retiring))) await checkSwap(store, target);
      await deliverFiles(store, target, work, delivery);
    },
    discard: (work) => store.remove(work.path),
  };
}

/**
 * Every step is a rename that can happen only once: either its source is in the work folder and then gone, or its
 * destination is in `retiring`, which is itself renamed before anything new moves in.
 */
export async function deliverFiles(
  store: FileSystem,
  target: string,
  work: WorkFolder,
  commit: Delivery,
): Promise<void> {
  const { incoming, retiring, retired } = work.commitFolders(commit.folder);

  /** False if the source had already gone. */
  async function deliver(from: string, to: string): Promise<boolean> {
    const outcome = await store.move(from, to);
    if (outcome === 'moved' || !(await store.stat(from))) return outcome === 'moved';
    throw targetChanged(target, outcome === 'taken' ? `Move ${to} away` : `Create ${target} again`);
  }

  for (const { staged, name } of commit.files) {
    const [from, to] = [`${work.staged}/${staged}`, `${incoming}/${name}`];
    // No file leaves `incoming` while `retiring` is there, so one that is in neither place is lost.
    if ((await deliver(from, to)) || (await store.stat(to)) || !(await store.stat(retiring))) continue;
    throw stagedFileLost(from, { target, work });
  }

  if (commit.method === 'swap') await store.move(target, `${retiring}/target`);
  for (const name of commit.retire) await store.move(`${target}/${name}`, `${retiring}/${name}`);
  await deliver(retiring, retired);

  if (commit.method === 'files') {
    const names = [...commit.files.map(({ name }) => name), ...(commit.successFile ? [SUCCESS_FILE] : [])];
    for (const name of names) await deliver(`${incoming}/${name}`, `${target}/${name}`);
  } else {
    await deliver(incoming, target);
  }
}
