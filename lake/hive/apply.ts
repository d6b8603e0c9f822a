import { posix } from 'node:path';
import { DecantError } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { publisherFor } from '../../stores/journal/journal';
import { renameFiles } from '../../stores/journal/publisher';
import type { CommitRecord } from '../../stores/journal/records';
import { WorkFolder } from '../../stores/journal/work-folder';
import { locationUrl } from '../../stores/location';
import { findNestedDataset } from '../../stores/nested-datasets';
import { asFileSystem, isObjectStore, type Store } from '../../stores/store';
import type { Access, Place } from '../access';
import { allowAnyType, alterColumns, CREATED_BY, createTable, NO_STATISTICS } from './client/ddl';
import { type InsertRecord, insertOnce } from './client/load-sql';
import { type HiveSession, withHive } from './client/session';
import { partitionClause, quoteName, quoteTable } from './client/sql';
import { ANY_PARTITION, describeTable } from './client/table';
import { HIVE } from './client/url';
import { type HiveStep, hiveOf, TABLE_FIELD, toHiveUrl } from './locate';
import { sameName } from './match-columns';
import { displayName, type PartitionChange, type TableChange, tableChangeOf } from './table-plan';
import { type Applying, dropTable, handOverFolder, loadFiles } from './timed-attempts';

/** Those of one statement appear together, but a thousand are more than a metastore's database takes. */
const PARTITIONS_AT_ONCE = 100;

/** Carries out a commit's change to a table. Like the journal's own steps, each can be repeated from any point. */
export async function applyCommit(step: HiveStep, place: Place, record: CommitRecord, work: WorkFolder): Promise<void> {
  const { access, job, signal } = step;
  const [change, commit] = [tableChangeOf(record) as TableChange, record.folder];
  // On S3, a stale attempt's file can bring back the work folder of a commit that was finished long ago.
  if (!(await isPending(place.store, work, commit))) return;
  const login = access.login(HIVE, TABLE_FIELD);
  const { name } = change.load;
  const { database = login.database, table } = hiveOf(job);
  if (!sameName(displayName(name), displayName({ database, table }))) {
    const message = `A load of ${displayName(name)}, which shares this folder, is unfinished. Run that job again first.`;
    throw new DecantError('Refused', message);
  }
  try {
    await withHive(login, signal, async (session) => {
      // Hive 2 alters a partition only in the current database.
      await session.run(`USE ${quoteName(name.database)}`);
      const context = { ...step, session, place, work, load: change.load, commit };
      await prepareTable(context, change);
      await mapConcurrent(change.partitions, (partition) => movePartitionFiles(context, partition));
      // Only now, so that a new table is never seen half full.
      if (change.create) await session.run(createTable(name, change.create, commit), NO_STATISTICS);
      for (const partition of change.partitions) await loadFiles(context, partition);
      await registerPartitions(session, change);
      const input = toHiveUrl(change.load, { ...place.location, path: work.input });
      if (change.inserts) await insertOnce(session, change.load, input, insertRecord(place.store, work, commit));
    });
    if (change.clearDir !== undefined) await clearScratchDir(access, change.clearDir);
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    const remedy = `The load of ${displayName(name)} is committed, and the next run finishes it first. To abandon it, delete ${work.path}.`;
    throw new DecantError(error.code, `${error.message}\n${remedy}`);
  }
}

async function prepareTable(context: Applying, { load, drop }: TableChange): Promise<void> {
  const { session, commit } = context;
  const { retyped = [] } = load;
  if (!drop && load.added.length === 0 && retyped.length === 0) return;
  const table = await describeTable(session, load.name);
  if (!table) return;
  if (drop && table.parameters[CREATED_BY] !== commit) await dropTable(context);
  if (retyped.some(({ isUnlike }) => isUnlike)) await allowAnyType(session);
  const lacking = load.added.filter(({ name }) => !table.columns.some((column) => column.name === name));
  for (const statement of alterColumns(load, lacking)) await session.run(statement);
}

async function registerPartitions(session: HiveSession, { load, partitions }: TableChange): Promise<void> {
  const alter = `ALTER TABLE ${quoteTable(load.name)}`;
  const clauseOf = ({ values }: PartitionChange): string => partitionClause(load.keys, values);
  const fresh = partitions.filter(({ isNew, values }) => isNew && values.length > 0).map(clauseOf);
  while (fresh.length > 0) {
    const some = fresh.splice(0, PARTITIONS_AT_ONCE).join(' ');
    await session.run(`${alter} ADD IF NOT EXISTS ${some}`, { ...ANY_PARTITION, ...NO_STATISTICS });
  }

  // This also tells Hive to stop answering count(*) and max() from what it knew before.
  for (const partition of partitions.filter(({ statistic }) => statistic !== undefined)) {
    const statistics = `UPDATE STATISTICS SET ('numRows' = '${partition.statistic}')`;
    await session.run(`${alter} ${clauseOf(partition)} ${statistics}`, ANY_PARTITION);
  }
}

/** An insert is marked done by removing the commit's folder or, where there are no folders, by adding a file. */
function insertRecord(store: Store, work: WorkFolder, commit: string): InsertRecord {
  const id = commit.replace(/^commit|\W/g, '');
  const { incoming, retired } = work.commitFolders(commit);
  if (!isObjectStore(store)) {
    return {
      id,
      isPending: async () => (await store.stat(incoming)) !== undefined,
      markDone: () => store.remove(incoming),
    };
  }
  return {
    id,
    // In this order, since the file is swept only after the commit has stopped being pending.
    isPending: async () => !(await store.stat(retired)) && isPending(store, work, commit),
    markDone: async () => void (await store.createExclusive(retired, Buffer.alloc(0))),
  };
}

function isPending(store: Store, work: WorkFolder, folder: string): Promise<boolean> {
  const moves = { folder, method: 'files' as const, retire: [], files: [], successFile: false };
  return publisherFor(store).isPending({ target: work.path, work, moves });
}

async function clearScratchDir(access: Access, dir: string): Promise<void> {
  const { store, location } = await access.place(dir, 'destination.hive.clearDir');
  // It has stopped being a scratch directory if others have written below it since the run began.
  if (!(await findNestedDataset(store, location.path))) await store.remove(location.path);
}

async function movePartitionFiles({ access, place: table, work }: Applying, partition: PartitionChange): Promise<void> {
  const { target, far } = partition;
  if (target !== undefined) {
    return moveInto(await access.place(locationUrl({ ...table.location, path: target }), TABLE_FIELD), work, partition);
  }
  if (!far) return renameFiles(asFileSystem(table.store), handOverFolder(work, partition), work, partition);

  const place = await access.place(far.url, TABLE_FIELD);
  const { store, location } = await access.place(`${far.url}/${far.work}`, TABLE_FIELD);
  const [publisher, farWork] = [publisherFor(store), new WorkFolder(location.path)];
  const farMoves = { target: place.location.path, work: farWork, moves: partition };
  if (await publisher.isPending(farMoves)) await moveInto(place, farWork, partition);
  await publisher.discard(farWork);
}

async function moveInto({ store, location }: Place, work: WorkFolder, moves: PartitionChange): Promise<void> {
  const target = location.path;
  if (isObjectStore(store)) {
    await publisherFor(store).publish({ target, work, moves });
    // A folder ends with its last object, and Hive cannot always read a table that has none.
    if (moves.files.length === 0) await store.makeDirectory(target);
    return;
  }
  if (moves.method !== 'files') await store.makeDirectory(posix.dirname(target));
  await renameFiles(asFileSystem(store), target, work, moves);
}
