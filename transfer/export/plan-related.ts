// The steps of an export of several tables before any is claimed: checking the job and choosing the tables.
import type { TableSet } from '../../databases/table-set';
import type { TableWriter } from '../../databases/table-writer';
import { createDecoder } from '../../formats/create-decoder';
import { DecantError, inTable } from '../../job/errors';
import { type CheckedExportAllJob, parseExportAllJob } from '../../job/export-all-job';
import { type ChosenTable, type ExportAllPlan, memberJob } from '../../job/export-all-steps';
import type { CheckedExportJob } from '../../job/export-job';
import type { ExportPlan } from '../../job/export-result';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { listVisible } from '../../stores/store';
import { checkBadRowsDir, refuseInside } from '../bad-rows/directory';
import { chooseTables } from '../choose-tables';
import { writerDatabase } from './destination';
import { planPreview } from './plan';
import { checkMembers, inClaimOrder, nameOf, parentsFirst, withTableSet } from './table-set';

/** One history holds every table's claim and plan. */
const MAX_TABLES = 200;

export async function checkExportAll(
  access: Access,
  input: unknown,
  nominalTime = Date.now(),
): Promise<CheckedExportAllJob> {
  const job = expandRunDate(parseExportAllJob(input), nominalTime);
  createDecoder(job.format);
  access.database(job.destination.database, 'destination.database');
  await access.place(job.source.dir, 'source.dir');
  if (job.badRows?.max) {
    await checkBadRowsDir(access, job.badRows);
    await refuseInside(access, job.badRows, [job.source.dir]);
  }
  return job;
}

/** Takes one connection slot for all the tables. */
export function withJobSet<T>(
  access: Access,
  { job, tables, hasBegun }: { job: CheckedExportAllJob; tables: ChosenTable[]; hasBegun?: boolean },
  signal: AbortSignal,
  work: (set: TableSet) => Promise<T>,
): Promise<T> {
  const database = writerDatabase(access, { job: memberJob(job, tables[0] as ChosenTable), hasBegun });
  const destinations = tables.map((table) => memberJob(job, table).destination);
  return database.withConnectionSlot(signal, () => withTableSet(database.login, destinations, signal, work));
}

/** Refuses what cannot be exported together, before the run holds any table. `order` has parents first. */
export async function chooseRelated(
  access: Access,
  job: CheckedExportAllJob,
  signal: AbortSignal,
): Promise<{ tables: ChosenTable[]; order: string[]; warnings: string[] }> {
  const { names, warnings } = await listFolders(access, job);
  return withJobSet(access, { job, tables: names.map((table) => ({ table })) }, signal, async (set) => {
    await checkMembers(set);
    const tables = [];
    for (const member of set.members) {
      const table = nameOf(member);
      tables.push({ table, key: await inTable(table, inspect(member.writer)) });
    }
    return { tables, order: (await parentsFirst(set)).flat().map(nameOf), warnings };
  });
}

/** Gives the key of an upsert. */
async function inspect({ target, destination }: TableWriter): Promise<string[] | undefined> {
  const obstacle = await target.whyNoLedger();
  if (obstacle) {
    const message = `An export of several tables needs staging tables and a ledger, and ${obstacle.reason}. ${obstacle.remedy}, or export each table by itself.`;
    throw new DecantError('AccessDenied', message);
  }
  if (destination.mode !== 'upsert') return undefined;
  const key = (await target.inspect([])).indexes.find(({ isPrimary }) => isPrimary);
  if (key) return key.columns;
  const message = 'The table has no primary key for `destination.mode: upsert` to match rows by. Export it by itself.';
  throw new DecantError('Refused', message, 'destination.mode');
}

async function listFolders(
  access: Access,
  { source }: CheckedExportAllJob,
): Promise<{ names: string[]; warnings: string[] }> {
  const { store, location } = await access.place(source.dir, 'source.dir');
  if (!(await store.stat(location.path))?.isDirectory) {
    const message = `${source.dir} is not a directory. Give \`source.dir\` the parent of the tables' directories.`;
    throw new DecantError('NotFound', message, 'source.dir');
  }
  const folders = (await listVisible(store, location.path)).flatMap(({ name, isDirectory }) =>
    isDirectory ? name : [],
  );
  const { chosen, unmatched } = chooseTables(folders, source);
  if (unmatched.tables.length > 0) {
    const message = `\`source.tables\` matches no directory in ${source.dir} with: ${unmatched.tables.join(', ')}. Case matters.`;
    throw new DecantError('NotFound', message, 'source.tables');
  }
  if (chosen.size === 0) {
    const message = `${source.dir} has no directory to export. Give \`source.dir\` the parent of the tables' directories.`;
    throw new DecantError('NotFound', message, 'source.dir');
  }
  if (chosen.size > MAX_TABLES) {
    const message = `${source.dir} has ${chosen.size} tables, and a run may have ${MAX_TABLES}. Choose with \`source.tables\`.`;
    throw new DecantError('Refused', message, 'source.tables');
  }
  const stray = `\`source.exclude\` matches no directory with: ${unmatched.exclude.join(', ')}. Case matters.`;
  return { names: inClaimOrder(chosen), warnings: unmatched.exclude.length > 0 ? [stray] : [] };
}

/** Probes and plans, and changes nothing. */
export async function previewExportAll(access: Access, input: unknown, signal: AbortSignal): Promise<ExportAllPlan> {
  const all = await checkExportAll(access, input);
  return previewEach(access, all, signal, async (job) => (await planPreview(access, job, signal)).plan);
}

export async function previewEach(
  access: Access,
  all: CheckedExportAllJob,
  signal: AbortSignal,
  preview: (job: CheckedExportJob, table: string) => Promise<ExportPlan>,
): Promise<ExportAllPlan> {
  const { tables, order, warnings } = await chooseRelated(access, all, signal);
  const plan: ExportAllPlan = { tables: [], warnings };
  for (const table of order) {
    const job = memberJob(all, tables.find((each) => each.table === table) as ChosenTable);
    const { warnings: own, publishMethod: _, ...found } = await inTable(table, preview(job, table));
    plan.tables.push({ table, ...found });
    warnings.push(...own.map((warning) => `${table}: ${warning}`));
  }
  return plan;
}
