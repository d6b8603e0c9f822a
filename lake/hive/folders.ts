import { DecantError, unless } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { canWriteOrCreate } from '../../stores/journal/placement';
import { locationUrl } from '../../stores/location';
import { refuseNestedDatasets, refuseOtherDatasets } from '../../stores/nested-datasets';
import { isObjectStore, isWithin, listVisible } from '../../stores/store';
import type { Place } from '../access';
import { fromHiveUrl, hiveOf, TABLE_FIELD } from './locate';
import { type FoundPartition, findPartitions, fixedValues, type PlannedLoad } from './partitions';
import { displayName, type HiveTableName, replacesRows, type TablePlan } from './table-plan';

const CLEAR_FIELD = 'destination.hive.clearDir';

/** People name the table's or partition's own folder as the scratch directory. Clearing that is an overwrite. */
async function judgeClearDir(
  { access, place: table }: PlannedLoad,
  asked: string | undefined,
  partitionUrl: string | undefined,
): Promise<{ clearDir?: string; overwrites: boolean }> {
  if (asked === undefined) return { overwrites: false };
  const { location, store } = await access.place(asked, CLEAR_FIELD);
  const [url, tableUrl] = [locationUrl(location), locationUrl(table.location)];
  const loaded = [tableUrl, fromHiveUrl(partitionUrl ?? tableUrl)];
  if (loaded.includes(url)) return { overwrites: true };

  // By path alone, since one file system can go by several URLs.
  const paths = loaded.map((each) => each.replace(/^\w+:\/\/[^/]*/, ''));
  const isOverlapping = paths.some((path) => isWithin(path, location.path) || isWithin(location.path, path));
  if (isOverlapping || (await store.isRootOrHome(location.path))) {
    const what = isOverlapping ? "overlaps the table's folder" : 'is a root or home directory';
    const message = `${url} ${what}, and Decant will not delete it. Leave out \`${CLEAR_FIELD}\`; no scratch directory is needed.`;
    throw new DecantError('NotAllowed', message, CLEAR_FIELD);
  }
  await refuseOtherDatasets(store, location.path, CLEAR_FIELD);
  return { clearDir: url, overwrites: false };
}

/** Fails if the load would delete other datasets below a table or partition, or bring the rows of a dropped one back. */
export async function checkPartitionFolder(load: PlannedLoad, { url, existing }: FoundPartition): Promise<void> {
  const { access, plan, table } = load;
  if (replacesRows(plan)) {
    const dropsOwnPartitions =
      plan.create && table?.partitionKeys.length && isWithin(fromHiveUrl(url), fromHiveUrl(`${table.sd.location}`));
    if (plan.route === 'insert' || dropsOwnPartitions) return;
    const { store, location } = await access.place(url, TABLE_FIELD);
    const field = plan.create?.ownsFiles === false ? 'destination.dir' : TABLE_FIELD;
    return unless('AccessDenied', refuseNestedDatasets(store, location.path, field));
  }
  // Where Hive ignores this property, a dropped partition leaves its files.
  if (existing || plan.create || !table?.parameters['external.table.purge']) return;
  if (!(await holdsFiles(await access.place(url, TABLE_FIELD)))) return;
  const message = `${url} holds files, but is not a partition of ${displayName(plan.name)}. Delete them, add the partition in Hive, or give \`destination.ifExists: replace\`.`;
  throw new DecantError('DestinationExists', message);
}

/** They would become rows of the new table, or be lost. */
async function refuseStrayFiles(place: Place, table: HiveTableName): Promise<void> {
  if (!(await holdsFiles(place))) return;
  const message = `${locationUrl(place.location)} holds files that do not belong to ${displayName(table)}. A renamed table may use them, or a dropped one left them. Move them away, or give the new table another folder in \`destination.dir\`.`;
  throw new DecantError('DestinationExists', message);
}

async function holdsFiles({ store, location }: Place): Promise<boolean> {
  return ((await unless('AccessDenied', listVisible(store, location.path))) ?? []).length > 0;
}

async function refuseRootOrHome({ store, location }: Place): Promise<void> {
  if (!(await store.isRootOrHome(location.path))) return;
  const message = `${locationUrl(location)} is a root or home directory, and Decant will not overwrite a table there.`;
  throw new DecantError('NotAllowed', message);
}

/** Fails if the load would lose files or adopt stray ones. Gives the plan, with what `clearDir` comes to. */
export async function checkFolders(load: PlannedLoad, job: CheckedImportJob): Promise<TablePlan> {
  const { plan, table, place } = load;
  const values = fixedValues(plan);
  const [partition] = values ? await findPartitions(load, [values]) : [];
  const { clearDir, overwrites } = await judgeClearDir(load, hiveOf(job).clearDir, partition?.url);
  const replaces = plan.replaces || overwrites;
  // Only a folder that the job names, or the old table's, may be emptied. The usual one may be a renamed table's.
  const isNamed = plan.create?.location !== undefined && !plan.create.ownsFiles;
  const mayDelete =
    overwrites ||
    (isNamed && job.destination.ifExists === 'replace') ||
    fromHiveUrl(table?.sd.location ?? '') === locationUrl(place.location);
  if (plan.create && (plan.create.ownsFiles || replaces) && !mayDelete) await refuseStrayFiles(place, plan.name);
  if (replaces && plan.keys.length === 0) await refuseRootOrHome(place);
  if (partition) await checkPartitionFolder({ ...load, plan: { ...plan, replaces } }, partition);
  if (partition && plan.route !== 'insert') await reachPartition(load, partition.url);
  return { ...plan, replaces, clearDir };
}

/** Whether a partition is on its table's file system, and whether the run can put files there itself. */
export async function reachPartition(
  { access, plan, place: table }: PlannedLoad,
  url: string,
): Promise<{ place: Place; isOnSameStore: boolean; isOpen: boolean }> {
  const place = await access.place(url, TABLE_FIELD);
  const { path } = place.location;
  const isOnSameStore = locationUrl({ ...table.location, path }) === locationUrl(place.location);
  const isOpen = (await unless('AccessDenied', canWriteOrCreate(place.store, path))) === true;
  if ((!isOnSameStore || isObjectStore(place.store)) && (plan.hiveMoves || !isOpen))
    throw hiveMayNotMove(plan.name, url);
  return { place, isOnSameStore, isOpen };
}

export function hiveMayNotMove(table: HiveTableName, url: string): DecantError {
  const message = `Only Hive could put files in ${url}, and it would copy them, so its retry could load rows twice. Let this account write there, and run as the owner of ${displayName(table)}.`;
  return new DecantError('AccessDenied', message, TABLE_FIELD);
}
