import { tooManyPartitions } from '../../formats/hive/partition-sorter';
import { sortsRows } from '../../formats/hive/table-files';
import type { Cursor } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import type { Format } from '../../job/format';
import { displayName, loadSchema, MAX_PARTITIONS, replacesRows, type TablePlan } from '../../job/hive-table';
import type { ClaimedRun, Publication as Staged, StagedFile } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import type { Change } from '../../stores/journal/records';
import type { PartitionChange } from '../../stores/journal/table-change';
import {
  type Contents,
  dropCursors,
  originToCommit,
  readContents,
  refuseOthersRows,
} from '../../transfer/import/full-refresh';
import { cursorsToCommit } from '../../transfer/incremental/commit-cursor';
import type { Access } from '../access';
import { checkStaged } from '../directory/publish-directory';
import { Pages } from '../pages';
import { type HiveSession, withHive } from './client/session';
import { fingerprintOf } from './client/storage';
import { describeTable, listPartitions, type TableDefinition } from './client/table';
import { HIVE } from './client/url';
import { convert } from './convert';
import { type PartitionFile, type Publication, planDelivery } from './deliveries';
import { isVisible } from './folders';
import { TABLE_FIELD } from './locate';
import { allValues, findPartitions, fixedValues, isCovered, namedPartition, overlaps } from './partitions';
import { moveStaged } from './shipments';
import { openTableTarget } from './target';
import { readManifest } from './write-partitions';

type SplitFile = Omit<StagedFile, 'altered'>;

/** Commits the staged files, with what Hive must be told of them. */
export async function publishTable(
  access: Access,
  { job, owner, claim }: ClaimedRun,
  { lastPage, shape, cursor }: Staged,
  signal: AbortSignal,
): Promise<void> {
  const plan = shape?.table as TablePlan;
  const target = await openTableTarget(access, job, claim, signal);
  const { journal } = target;
  const work = journal.workFolder(claim.number);

  await journal.commit(owner, claim.number, () =>
    withHive(access.login(HIVE, TABLE_FIELD), signal, async (session): Promise<Change> => {
      const all = await new Pages(journal, claim.number).allFiles(lastPage);
      const table = await describeUnchanged(session, plan);
      const publication = { access, target, work, plan, table, settings: job.destination };
      const filled = all.filter(({ rows }) => rows > 0);
      // An incremental run that found nothing leaves even a partition that it would overwrite alone.
      const files = filled.length > 0 || (cursor && !plan.refreshes) ? filled : all.slice(0, 1);
      if (plan.route !== 'direct') await gatherInput(publication, files);
      const hasFiles = plan.route !== 'insert' && files.length > 0;
      const staged = hasFiles ? await stageFiles(session, publication, files, job.format) : undefined;
      const partitions = staged ? await planDeliveries(session, publication, staged) : [];
      const before = await readContents(access, job, target);
      refuseOthersRows(job, target, before);
      const cursors = await cursorsToCommit(
        journal,
        claim.number,
        all.map(({ name }) => name),
        cursor && files.length > 0 ? { ...cursor, partitions: [namedPartition(plan)] } : cursor,
      );
      const lostRows = ({ partitions: written = [] }: Cursor): boolean => written.some((each) => overlaps(each, plan));
      const replacesAll = plan.replaces && (plan.refreshes ? namedPartition(plan) === '' : plan.keys.length === 0);

      return {
        method: 'files',
        retire: [],
        files: [],
        successFile: false,
        // The table's definition, and not the last run, says which columns the next may have.
        columns: [],
        cursors: plan.refreshes && !before.isOwn ? dropCursors(cursors, lostRows) : cursors,
        origin: originToCommit(access, job, before.isOwn || replacesAll, filesAfter(plan, before, partitions)),
        hive: {
          load: loadSchema.parse(plan),
          drop: plan.create !== undefined && table !== undefined,
          create: plan.create,
          partitions,
          inserts: plan.route === 'insert' && files.length > 0,
          dialect: plan.storedAs === 'text' ? (plan.tableDialect ?? plan.dialect) : undefined,
          clearDir: plan.clearDir,
        },
      };
    }),
  );
}

/** Undefined where the table's folder does not hold them itself, or Hive chooses them. */
function filesAfter(
  plan: TablePlan,
  { entries }: Contents,
  partitions: PartitionChange[],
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
async function gatherInput({ target: { store }, work }: Publication, files: SplitFile[]): Promise<void> {
  await store.makeDirectory(work.input);
  await mapConcurrent(files, ({ name }) => moveStaged(store, `${work.staged}/${name}`, `${work.input}/${name}`));
  await checkStaged(store, work.input, files);
}

async function stageFiles(
  session: HiveSession,
  publication: Publication,
  files: SplitFile[],
  format: Format,
): Promise<PartitionFile[]> {
  const { target, work, plan } = publication;
  if (plan.route === 'convert') {
    const before = await listMerged(session, publication);
    const converted = await convert(session, publication, format);
    if ((await listMerged(session, publication)) === before) return converted;
    throw new DecantError(
      'SourceChanged',
      `Another program changed ${displayName(plan.name)} during the merge. Run it again.`,
    );
  }
  const manifests = await mapConcurrent(files, async ({ name, rows, bytes, crc32 }) =>
    sortsRows(plan)
      ? readManifest(target.store, `${work.staged}/${name}`)
      : [{ values: [], staged: name, rows, bytes, crc32 }],
  );
  const staged = manifests.flat().map((file) => ({ ...file, values: allValues(plan, file.values) }));
  await checkStaged(
    target.store,
    work.staged,
    staged.map(({ staged: name, bytes }) => ({ name, bytes })),
  );
  return staged;
}

/** The files that a merge reads and then replaces. */
async function listMerged(session: HiveSession, { access, target, plan, table }: Publication): Promise<string> {
  if (!plan.merge?.withOld) return '';
  const [partition] = await findPartitions(session, plan, table, target, [allValues(plan, [])]);
  const { store, location } = await access.place(partition?.url as string, TABLE_FIELD);
  return JSON.stringify((await store.list(location.path)).filter(({ name }) => isVisible(name)));
}

async function planDeliveries(
  session: HiveSession,
  publication: Publication,
  files: PartitionFile[],
): Promise<PartitionChange[]> {
  const { target, plan, table } = publication;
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
  const partitions = await findPartitions(
    session,
    plan,
    table,
    target,
    [...groups.keys()].map((id) => JSON.parse(id)),
  );
  return mapConcurrent(partitions, (partition) =>
    planDelivery(publication, partition, groups.get(JSON.stringify(partition.values)) as PartitionFile[]),
  );
}
