import { DecantError } from '../../job/errors';
import type { Format } from '../../job/format';
import { mapConcurrent } from '../../job/map-concurrent';
import { type Entry, listVisible } from '../../stores/store';
import type { Place } from '../access';
import type { PlannedCommit, SplitFile, StagedLoad } from '../destination';
import { checkStaged } from '../target';
import type { TableDefinition } from './client/description';
import { type HiveSession, withHive } from './client/session';
import { fingerprintOf } from './client/storage';
import { describeTable, listPartitions } from './client/table';
import { HIVE } from './client/url';
import { convert } from './convert';
import { tooManyPartitions } from './encode/partition-sorter';
import { sortsRows } from './encode/table-files';
import { type HiveStep, TABLE_FIELD } from './locate';
import { allValues, findPartitions, fixedValues, isCovered, namedPartition, overlaps } from './partitions';
import { moveStaged, type PartitionFile, type PendingCommit, planMoves } from './plan-moves';
import {
  displayName,
  loadSchema,
  MAX_PARTITIONS,
  type PartitionChange,
  planOf,
  replacesRows,
  type TableChange,
  type TablePlan,
} from './table-plan';
import { readManifest } from './write-partitions';

/** Puts the staged files into the table's format, and says where they go and what Hive must be told. */
export function planTableCommit({ access, signal }: HiveStep, place: Place, load: StagedLoad): Promise<PlannedCommit> {
  const { job, work, shape, files: all } = load;
  const plan = planOf(shape);
  return withHive(access.login(HIVE, TABLE_FIELD), signal, async (session) => {
    const table = await describeUnchanged(session, plan);
    const pending = { access, session, place, work, plan, table, settings: job.destination };
    const filled = all.filter(({ rows }) => rows > 0);
    // An incremental run that found nothing leaves even a partition that it would overwrite alone.
    const files = filled.length > 0 || (job.incremental && !plan.refreshes) ? filled : all.slice(0, 1);
    if (plan.route !== 'direct') await gatherInput(pending, files);
    const hasFiles = plan.route !== 'insert' && files.length > 0;
    const staged = hasFiles ? await stageFiles(pending, files, job.format) : undefined;
    const partitions = staged ? await planPartitions(pending, staged) : [];
    const hive: TableChange = {
      load: loadSchema.parse(plan),
      drop: plan.create !== undefined && table !== undefined,
      create: plan.create,
      partitions,
      inserts: plan.route === 'insert' && files.length > 0,
      dialect: plan.storedAs === 'text' ? (plan.tableDialect ?? plan.dialect) : undefined,
      clearDir: plan.clearDir,
    };
    return {
      // It records no columns, since the table's definition says which the next run may have.
      change: { appliedBy: HIVE.name, hive },
      replacesAll: plan.replaces && (plan.refreshes ? namedPartition(plan) === '' : plan.keys.length === 0),
      filesAfter: (before) => filesAfter(plan, partitions, before),
      partitions: files.length > 0 ? [namedPartition(plan)] : undefined,
      keepsRowsOf: ({ partitions: written = [] }) => !written.some((each) => overlaps(each, plan)),
    };
  });
}

/** Undefined where the table's folder does not hold them itself, or Hive chooses them. */
function filesAfter(
  plan: TablePlan,
  partitions: PartitionChange[],
  entries?: Entry[],
): { bytes: number }[] | undefined {
  if (plan.keys.length > 0 || plan.route === 'insert' || !entries) return undefined;
  const staying = partitions.length > 0 && replacesRows(plan) ? [] : entries;
  return [...staying, ...partitions.flatMap(({ files }) => files)];
}

async function describeUnchanged(session: HiveSession, plan: TablePlan): Promise<TableDefinition | undefined> {
  const table = await describeTable(session, plan.name);
  if (fingerprintOf(table) === plan.fingerprint) return table;
  const message = `${displayName(plan.name)} was created, dropped or altered during the run. Run the import again.`;
  throw new DecantError('SourceChanged', message);
}

/** Hive reads a whole folder, so the winning attempts' files get one to themselves. */
async function gatherInput({ place: { store }, work }: PendingCommit, files: SplitFile[]): Promise<void> {
  await store.makeDirectory(work.input);
  await mapConcurrent(files, ({ name }) => moveStaged(store, `${work.staged}/${name}`, `${work.input}/${name}`));
  await checkStaged(store, work.input, files);
}

async function stageFiles(pending: PendingCommit, files: SplitFile[], format: Format): Promise<PartitionFile[]> {
  const { place, work, plan } = pending;
  if (plan.route === 'convert') {
    const before = await listMerged(pending);
    const converted = await convert(pending, format);
    if ((await listMerged(pending)) === before) return converted;
    const message = `Another program changed ${displayName(plan.name)} during the merge. Run it again.`;
    throw new DecantError('SourceChanged', message);
  }
  const manifests = await mapConcurrent(files, async ({ name, rows, bytes, crc32 }) =>
    sortsRows(plan)
      ? readManifest(place.store, `${work.staged}/${name}`)
      : [{ values: [], staged: name, rows, bytes, crc32 }],
  );
  const staged = manifests.flat().map((file) => ({ ...file, values: allValues(plan, file.values) }));
  const sizes = staged.map(({ staged: name, bytes }) => ({ name, bytes }));
  await checkStaged(place.store, work.staged, sizes);
  return staged;
}

/** The files that a merge reads and then replaces. */
async function listMerged(pending: PendingCommit): Promise<string> {
  const { access, plan } = pending;
  if (!plan.merge?.withOld) return '';
  const [partition] = await findPartitions(pending, [allValues(plan, [])]);
  const { store, location } = await access.place(partition?.url as string, TABLE_FIELD);
  return JSON.stringify(await listVisible(store, location.path));
}

async function planPartitions(pending: PendingCommit, files: PartitionFile[]): Promise<PartitionChange[]> {
  const { session, plan, table } = pending;
  const fixed = fixedValues(plan);
  const groups = new Map<string, PartitionFile[]>(fixed && [[JSON.stringify(fixed), []]]);
  for (const file of files) {
    const id = JSON.stringify(fixed ?? file.values);
    groups.set(id, [...(groups.get(id) ?? []), file]);
  }
  // A partition whose rows the source has lost is emptied.
  const old = plan.refreshes && table && !fixed ? await listPartitions(session, plan.name) : [];
  for (const id of old.filter((values) => isCovered(plan, values)).map((values) => JSON.stringify(values))) {
    groups.set(id, groups.get(id) ?? []);
  }
  if (groups.size > MAX_PARTITIONS) throw tooManyPartitions();
  const wanted = [...groups.keys()].map((id): string[] => JSON.parse(id));
  return mapConcurrent(await findPartitions(pending, wanted), (partition) =>
    planMoves(pending, partition, groups.get(JSON.stringify(partition.values)) as PartitionFile[]),
  );
}
