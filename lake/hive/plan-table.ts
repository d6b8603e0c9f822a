import type { Connection } from '../../databases/database';
import { describeSelect } from '../../databases/statements';
import { planCasts } from '../../formats/rules/cast-plan';
import { needsZone } from '../../formats/typed/choose-layout';
import { matchFields } from '../../formats/typed/names';
import { EPOCH_ZONE_ADVICE } from '../../formats/typed/zone';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import { locationUrl } from '../../stores/location';
import type { OldRows, PlanRequest } from '../destination';
import type { ImportTarget } from '../target';
import { checkPlan } from './check-plan';
import { listPartitions } from './client/table';
import { checkFolders } from './folders';
import { type HiveStep, hiveOf, TABLE_FIELD, toHiveUrl, withTable } from './locate';
import { sameName, textType } from './match-columns';
import { commentsOf, toHiveColumns } from './new-table';
import { isCovered } from './partitions';
import { fixKeys, planLoad, type SourceTable } from './plan-load';
import {
  columnNames,
  displayName,
  storedTypeOfHive,
  type TablePlan,
  type TableShape,
  tableChangeOf,
} from './table-plan';

/** Decides how the source's rows become the table's. Whatever would stop them is found here, and nothing is changed. */
export async function planTable(step: HiveStep, { journal }: ImportTarget, request: PlanRequest): Promise<TableShape> {
  const { access } = step;
  const { job, claim, lastCommit } = request;
  const written = planCasts(request.columns, job.columnTypes).columns;
  const source = await request.withSource((connection) => describeSource(connection, request, written));
  const table = await withTable({ ...step, job }, async (found) => {
    const place = await access.place(found.dir, TABLE_FIELD);
    if (claim && claim.dir !== locationUrl(place.location)) {
      throw new DecantError('SourceChanged', `${displayName(found.name)} has moved since the run began. Run it again.`);
    }
    const s3Scheme = /^s3[an]?(?=:)/.exec(found.dir.toLowerCase())?.[0];
    const located = { ...found, dir: toHiveUrl({ s3Scheme }, place.location) };
    const plan = withEpochZone({ ...(await planLoad(job, located, source)), s3Scheme }, job, written);
    const load = { access, session: found.session, plan, table: found.existing, place };
    return checkPlan({ ...load, plan: await checkFolders(load, job) }, claim && journal.workFolder(claim.number));
  });

  const before = tableChangeOf(lastCommit)?.load.source?.map(({ name }) => name);
  const added = (table.source ?? []).filter(({ name, into }) =>
    before && !table.create ? !before.includes(name) : table.added.some((column) => column.name === into),
  );
  return { table, warnings: table.warnings, addedColumns: added.length > 0 ? columnNames(added) : undefined };
}

async function describeSource(connection: Connection, request: PlanRequest, written: Column[]): Promise<SourceTable> {
  const { job, sql, cursors, lastCommit } = request;
  const { catalog } = connection;
  const { table, query } = job.source;
  const comments = await commentsOf(connection, job);
  const columns = toHiveColumns(job, written, comments);
  const fields = await describeSelect(connection, sql, 'source.table');
  const types = columns.map(({ name, type }) => {
    const characters = fields.find(({ column }) => sameName(column.name, name))?.characters;
    return characters !== undefined && type === 'string' ? textType(characters) : type;
  });

  const last = tableChangeOf(lastCommit)?.load;
  const hidden = table === undefined || job.source.columns ? [] : await catalog.readHiddenColumns?.(table);
  const invisible = (hidden ?? []).map((name) => name.toLowerCase());
  const wasAltered = lastCommit && last && !last.source && (await catalog.wasAlteredSince?.(sql, lastCommit.time));
  const filled = cursors.flatMap(({ partitions = [] }) => partitions);
  return { columns, types, comment: comments.table, filled, history: { last, wasAltered, invisible, query } };
}

/** Times in a Parquet table's BIGINT are Sqoop's milliseconds. Those that another program wrote are in its zone. */
function withEpochZone(plan: TablePlan, job: CheckedImportJob, columns: Column[]): TablePlan {
  const { format } = plan;
  if (format.type !== 'parquet' || format.epochZone !== undefined) return plan;
  const zoned = columns.filter((column, index) => {
    const target = plan.columns[plan.slots[index] as number];
    const stored = target && storedTypeOfHive(target.type);
    return stored && needsZone(stored, column);
  });
  if (zoned.length === 0) return plan;

  const retyped = Object.keys(hiveOf(job).columnTypes);
  const isOwnChoice = ({ name }: Column): boolean =>
    plan.create !== undefined || format.types === 'sqoop' || retyped.some((each) => sameName(each, name));
  const foreign = zoned.find((column) => !isOwnChoice(column));
  if (!foreign) return { ...plan, format: { ...format, epochZone: 'UTC' } };
  const advice =
    job.format.type === 'parquet' ? EPOCH_ZONE_ADVICE : `${EPOCH_ZONE_ADVICE} That needs \`format.type: parquet\`.`;
  const message = `${displayName(plan.name)} stores ${foreign.name} as an instant, and does not say in which zone. ${advice}`;
  throw new DecantError('InvalidJob', message, 'format.epochZone');
}

/** Whether a merge finds old rows, and whether the table is about to gain a column. */
export function findOldRows(step: HiveStep, columns: Column[]): Promise<OldRows> {
  const hive = hiveOf(step.job);
  return withTable(step, async ({ session, name, existing }) => {
    if (!existing) return 'none';
    const keys = fixKeys(existing, hive.partition);
    if (keys.length > 0 && !(await listPartitions(session, name)).some((values) => isCovered({ keys }, values)))
      return 'none';
    const matched = matchFields(columnNames(columns), existing.columns);
    return hive.addColumns && matched.includes(undefined) ? 'fewer columns' : 'all columns';
  });
}
