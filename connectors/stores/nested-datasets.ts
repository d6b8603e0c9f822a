import { DecantError, unless } from '../../job/errors';
import { isHidden } from './glob';
import { JOURNALS } from './journal/placement';
import type { Store } from './store';

/** The folders in which Hive keeps the files of a single table or partition. */
const HIVE_FOLDER = /^(HIVE_UNION_SUBDIR_\d+|base_\d{7,}(_v\d+)?|(delete_)?delta_\d{7,}_\d{7,}(_v?\d+)*)$/;

/**
 * The path of a subdirectory that holds anything, or of a subdirectory's journal, if there is one. No import writes
 * either into its own directory, so they are somebody else's tables or partitions.
 */
export async function findNestedDataset(store: Store, dir: string): Promise<string | undefined> {
  const foldersIn = async (path: string): Promise<string[]> =>
    (await store.list(path)).filter(({ isDirectory }) => isDirectory).map(({ name }) => name);

  const folders = await foldersIn(dir);
  for (const name of folders.filter((each) => !isHidden(each) && !HIVE_FOLDER.test(each))) {
    // One that is closed to this user counts too.
    if ((await unless('AccessDenied', store.list(`${dir}/${name}`)))?.length !== 0) return `${dir}/${name}`;
  }
  if (!folders.includes(JOURNALS)) return undefined;
  // A journal holds its job's cursor, even while the files are elsewhere.
  const journals = await unless('AccessDenied', foldersIn(`${dir}/${JOURNALS}`));
  if (!journals) return `${dir}/${JOURNALS}`;
  const other = journals.find((name) => name !== JOURNALS);
  return other && `${dir}/${JOURNALS}/${other}`;
}

/** An empty variable makes `/ods/$table` the parent of every table. `field` is the one that names the directory. */
export async function refuseNestedDatasets(store: Store, dir: string, field: string): Promise<void> {
  const nested = await findNestedDataset(store, dir);
  if (nested === undefined) return;
  throw new DecantError(
    'Refused',
    `${dir} holds other data in subdirectories, such as ${nested}, and Decant will not delete them. Check ` +
      `\`${field}\` for an empty variable. If they are meant to go, delete them yourself and run again.`,
    field,
  );
}
