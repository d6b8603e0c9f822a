import { DecantError, unless } from '../job/errors';
import { JOURNALS } from './journal/placement';
import { isHidden, listVisible, type Store } from './store';

/** The folders in which Hive keeps the files of a single table or partition. */
export const HIVE_UNION_FOLDER = /^HIVE_UNION_SUBDIR_\d+$/;
export const HIVE_TRANSACTION_FOLDER = /^(base_\d{7,}(_v\d+)?|(delete_)?delta_\d{7,}_\d{7,}(_v?\d+)*)$/;

const DATA_FILE = /\.(csv|tsv|jsonl?|parquet|avro|orc)(\.\w+)?$/i;
/** As Hadoop, Spark, Hive and Impala name the parts of one dataset. */
const PART_FILE = /^part-|-[mr]-\d{5}|^[\da-f]{8}-/;

/**
 * The path of a subdirectory that holds anything, or of a subdirectory's journal, if there is one. No import writes
 * either into its own directory, so they are somebody else's tables or partitions.
 */
export async function findNestedDataset(store: Store, dir: string): Promise<string | undefined> {
  const foldersIn = async (path: string): Promise<string[]> =>
    (await store.list(path)).filter(({ isDirectory }) => isDirectory).map(({ name }) => name);

  const folders = await foldersIn(dir);
  for (const name of folders) {
    if (isHidden(name) || HIVE_UNION_FOLDER.test(name) || HIVE_TRANSACTION_FOLDER.test(name)) continue;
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
  if (nested !== undefined) throw holdsOtherData(dir, `in subdirectories, such as ${nested}`, field);
}

/** The same for a directory whose tables may also be single files, such as `sale.csv` beside `item.csv`. */
export async function refuseOtherDatasets(store: Store, dir: string, field: string): Promise<void> {
  await refuseNestedDatasets(store, dir, field);
  const files = (await listVisible(store, dir))
    .map(({ name }) => name)
    .filter((name) => DATA_FILE.test(name) && !PART_FILE.test(name));
  // The parts of one dataset differ only from their first digit on.
  const [one, other] = new Map(files.map((name) => [name.split(/[\d.]/)[0], name])).values();
  if (other !== undefined) throw holdsOtherData(dir, `in files, such as ${one} and ${other}`, field);
}

function holdsOtherData(dir: string, where: string, field: string): DecantError {
  return new DecantError(
    'Refused',
    `${dir} holds other data ${where}, and Decant will not delete them. Check \`${field}\` for an empty variable. ` +
      'If they are meant to go, delete them yourself and run again.',
    field,
  );
}
