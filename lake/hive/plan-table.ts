import { readComments } from '../../databases/mysql/comments';
import { readColumns } from '../../databases/mysql/export/target/columns';
import { describe } from '../../databases/mysql/probe';
import { wasAlteredSince } from '../../databases/mysql/source-tables';
import { statementFor } from '../../databases/statements';
import { spellPartitionValue } from '../../formats/hive/table-rules';
import { planCasts } from '../../formats/rules/cast-plan';
import { matchFields } from '../../formats/typed/names';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type Format, formatSchema } from '../../job/format';
import {
  displayName,
  dynamicKeys,
  EXACT_DIALECT,
  type FilledColumn,
  type HiveColumn,
  type HiveLoad,
  rowColumns,
  type TablePlan,
} from '../../job/hive-table';
import type { CheckedImportJob } from '../../job/import-job';
import { locationUrl } from '../../stores/location';
import { sourceDatabase, withMySqlSource } from '../../transfer/import/source';
import { cursorKey, findCursor } from '../../transfer/incremental/recorded-cursors';
import type { Access, Place } from '../access';
import type { OldRows, ShapeRequest } from '../destination';
import { CREATED_BY } from './client/ddl';
import { type HiveSession, withHive } from './client/session';
import { canWriteDirectly, dialectOf, fingerprintOf, storedAs, writerDialectOf } from './client/storage';
import { listPartitions, type TableDefinition } from './client/table';
import { HIVE } from './client/url';
import { reachPartition } from './deliveries';
import { withEpochZone } from './epoch-zone';
import { checkOverwrite, judgeClearDir, refuseDroppedFiles, refuseRootOrHome, refuseStrayFiles } from './folders';
import { type FoundTable, findTable, fromHiveUrl, hiveOf, refuseExisting, TABLE_FIELD, toHiveUrl } from './locate';
import { findColumn, type History, matchColumns, sameName } from './match-columns';
import { checkColumns, designTable, toHiveColumns } from './new-table';
import { findPartitions, fixedValues, isCovered, namedPartition, overlaps } from './partitions';
import { rehearse } from './rehearse';
import { retypeColumns, textType } from './retype-columns';
import { openTableTarget } from './target';

/** Of utf8mb4, in which the server states the length of a column. */
const BYTES_PER_CHARACTER = 4;

interface SourceTable {
  columns: HiveColumn[];
  /** The same types, but with the length of text. */
  types: string[];
  comment?: string;
}

/** Decides how the source's rows become the table's. Whatever would stop them is found here, and nothing is changed. */
export async function planTable(
  access: Access,
  job: CheckedImportJob,
  { source: probed, columns, claim, continued = [], lastCommit }: ShapeRequest,
  signal: AbortSignal,
): Promise<TablePlan> {
  const sql = statementFor(probed.statement);
  const last = lastCommit?.hive?.load;
  const wholeTable = job.source.columns ? undefined : job.source.table;
  const { comments, fields, declared, wasAltered } = await withMySqlSource(access, job, signal, async (session) => ({
    comments: await readComments(session, job.source.table),
    fields: await describe(session, sql, 'source.table'),
    declared: wholeTable ? await readColumns(session, wholeTable) : [],
    wasAltered: !!last && !last.source && (await wasAlteredSince(session, sql, lastCommit.time)),
  }));
  const invisible = declared.filter((each) => each.invisible).map(({ column }) => column.name.toLowerCase());
  const login = access.login(HIVE, TABLE_FIELD);
  return withHive(login, signal, async (session) => {
    const found = await findTable(session, login, job);
    const place = await access.place(found.dir, TABLE_FIELD);
    const dir = locationUrl(place.location);
    if (claim && claim.dir !== dir) {
      throw new DecantError('SourceChanged', `${displayName(found.name)} has moved since the run began. Run it again.`);
    }
    const written = planCasts(columns, job.columnTypes).columns;
    const source = toHiveColumns(job, written, comments);
    const own =
      job.destination.fullRefresh && findCursor(lastCommit?.cursors, cursorKey(job, sourceDatabase(access, job).login));
    const filled = (own ? [own] : continued).flatMap(({ partitions = [] }) => partitions);
    const types = source.map(({ name, type }, index) => {
      const field = columns[index]?.kind === 'text' ? fields.find((each) => sameName(each.name, name)) : undefined;
      return field && type === 'string' ? textType(Math.ceil(Number(field.columnLength) / BYTES_PER_CHARACTER)) : type;
    });
    const table = { columns: source, types, comment: comments.table };
    const s3Scheme = /^s3[an]?(?=:)/.exec(found.dir.toLowerCase())?.[0];
    const located = { ...found, dir: toHiveUrl({ s3Scheme }, place.location) };
    const plan = {
      ...(await planLoad(session, job, located, table, filled, { last, wasAltered, invisible })),
      s3Scheme,
    };
    const checked = await checkFolders(session, access, job, found, place, withEpochZone(plan, job, written));
    const work = claim && (await openTableTarget(access, job, claim, signal)).journal.workFolder(claim.number);
    return rehearse(session, checked, found.existing, place, work);
  });
}

async function planLoad(
  session: HiveSession,
  job: CheckedImportJob,
  found: FoundTable,
  { columns: source, types, comment }: SourceTable,
  filled: string[],
  history: Omit<History, 'isOwn'>,
): Promise<TablePlan> {
  const hive = hiveOf(job);
  const refreshes = job.destination.fullRefresh;
  const { name, existing } = found;
  const kept = hive.create === 'afresh' ? undefined : existing;
  refuseExisting(job, found);
  const { create, definition } = kept
    ? { create: undefined, definition: kept }
    : await designTable(session, job, found, source, comment);

  const table = { name, columns: definition.columns, keys: fixKeys(definition, hive.partition) };
  const last = kept && history.last;
  const match = matchColumns(
    source.map((column) => column.name),
    table,
    hive,
    { ...history, last, isOwn: CREATED_BY in definition.parameters, query: job.source.query },
    refreshes,
  );
  const added = await checkColumns(
    session,
    name,
    match.missing.map((index) => source[index] as HiveColumn),
  );
  const asksToReplace = job.destination.ifExists === 'replace' || hive.create === 'afresh';
  // The cursor is past the rows that are there, so no run would bring them back.
  const continues = asksToReplace && !refreshes && filled.some((partition) => overlaps(partition, table));
  const replaces = refreshes || (asksToReplace && !continues);
  const filling = source.map((each, i) => ({
    name: each.name,
    type: types[i] as string,
    into: match.names[i] as string,
  }));
  const isChosen = ({ name: column }: FilledColumn): boolean =>
    Object.keys(hive.columnTypes).some((each) => sameName(each, column));
  const reloads =
    kept !== undefined &&
    replaces &&
    (refreshes ? await checkRefresh(session, found, table, filled) : table.keys.length === 0);
  const retyped = kept
    ? retypeColumns({
        table: kept,
        now: filling.filter((each) => !isChosen(each)),
        before: last?.source,
        reloads,
        refreshes,
        hiveVersion: session.majorVersion,
      })
    : [];
  const columns = table.columns.map((column) => ({
    ...column,
    type: retyped.find((each) => each.name === column.name)?.type ?? column.type,
  }));
  const load = { ...table, columns: [...columns, ...added], added, retyped, replaces, refreshes, source: filling };
  const merge = planMerge(job, load, source, match.names, kept !== undefined && !replaces);

  const kind = storedAs(definition.sd);
  const isDirect = canWriteDirectly(definition) && !merge && !(kind === 'parquet' && (await shiftsTimes(session)));
  const route = found.transactional ? 'insert' : isDirect ? 'direct' : 'convert';
  const slotNames = rowColumns(load).map((column) => column.name);
  return {
    ...load,
    merge,
    slots: match.names.map((each) => slotNames.indexOf(each)),
    route,
    storedAs: kind,
    format: route === 'direct' ? fileFormat(job.format, kind, definition) : formatSchema.parse({}),
    dialect: route === 'direct' && kind === 'text' ? dialectOf(definition) : EXACT_DIALECT,
    tableDialect: route !== 'direct' && kind === 'text' ? writerDialectOf(definition) : undefined,
    int96: kind === 'parquet' && session.majorVersion < 4,
    oldJavaZone: session.majorVersion < 3 ? (await session.setting('system:user.timezone')) || 'UTC' : undefined,
    create,
    fingerprint: fingerprintOf(existing),
    warnings: [
      ...match.warnings,
      ...unheeded(job, found, definition, added),
      ...(continues
        ? [`The partition ${namedPartition(table)} holds an earlier run's rows, so it is added to and not overwritten.`]
        : []),
    ],
  };
}

/** Hive 2 ignores the zone that a Parquet file states, and can be set to take every file's times for instants. */
async function shiftsTimes(session: HiveSession): Promise<boolean> {
  return session.majorVersion < 3 && (await session.setting('hive.parquet.timestamp.skip.conversion')) === 'false';
}

/** Fails where a full refresh would leave old rows beside the new. Gives whether it covers the whole table. */
async function checkRefresh(
  session: HiveSession,
  { transactional }: FoundTable,
  table: Pick<HiveLoad, 'name' | 'keys'>,
  filled: string[],
): Promise<boolean> {
  if (table.keys.length === 0) return true;
  const all = await listPartitions(session, table.name);
  const outside = all.filter((values) => !isCovered(table, values));
  const name = displayName(table.name);
  if (transactional && dynamicKeys(table).length > 0 && outside.length < all.length) {
    const message = `In the transactional table ${name}, \`destination.fullRefresh\` cannot empty a partition whose rows the source has lost. Drop the partitions first.`;
    throw new DecantError('Refused', message);
  }
  const earlier = filled.find((partition) =>
    outside.some((values) => overlaps(partition, { keys: table.keys.map((key, i) => ({ ...key, value: values[i] })) })),
  );
  if (earlier === undefined) return outside.length === 0;
  const message = `\`destination.fullRefresh\` would repeat the rows that earlier runs loaded into other partitions of ${name}, such as ${earlier}. Drop those first.`;
  throw new DecantError('Refused', message);
}

/** Whether a merge finds old rows, and whether the table is about to gain a column. */
export function findOldRows(
  access: Access,
  job: CheckedImportJob,
  columns: Column[],
  signal: AbortSignal,
): Promise<OldRows> {
  const login = access.login(HIVE, TABLE_FIELD);
  const hive = hiveOf(job);
  return withHive(login, signal, async (session) => {
    const { name, existing } = await findTable(session, login, job);
    if (!existing) return 'none';
    const keys = fixKeys(existing, hive.partition);
    if (keys.length > 0 && !(await listPartitions(session, name)).some((values) => isCovered({ keys }, values)))
      return 'none';
    const matched = matchFields(
      columns.map((column) => column.name),
      existing.columns,
    );
    return hive.addColumns && matched.includes(undefined) ? 'fewer columns' : 'all columns';
  });
}

async function checkFolders(
  session: HiveSession,
  access: Access,
  job: CheckedImportJob,
  { existing }: FoundTable,
  place: Place,
  plan: TablePlan,
): Promise<TablePlan> {
  const values = fixedValues(plan);
  const [partition] = values ? await findPartitions(session, plan, existing, place, [values]) : [];
  const { clearDir, overwrites } = await judgeClearDir(access, job, place, partition?.url);
  const replaces = plan.replaces || overwrites;
  // Only a folder that the job names, or the old table's, may be emptied. The usual one may be a renamed table's.
  const isNamed = plan.create?.location !== undefined && !plan.create.ownsFiles;
  const mayDelete =
    overwrites ||
    (isNamed && job.destination.ifExists === 'replace') ||
    fromHiveUrl(existing?.sd.location ?? '') === locationUrl(place.location);
  if (plan.create && (plan.create.ownsFiles || replaces) && !mayDelete) await refuseStrayFiles(place, plan.name);
  if (replaces && plan.keys.length === 0) await refuseRootOrHome(place);
  if (partition) await checkOverwrite(access, { ...plan, replaces }, existing, partition.url);
  if (partition && !partition.existing)
    await refuseDroppedFiles(access, { ...plan, replaces }, existing, partition.url);
  if (partition && plan.route !== 'insert') await reachPartition(access, plan, place, partition.url);
  return { ...plan, replaces, clearDir };
}

function fixKeys({ partitionKeys }: TableDefinition, partition: Record<string, string>): HiveLoad['keys'] {
  const given = Object.entries(partition);
  const stray = given.find(([name]) => !partitionKeys.some((key) => sameName(key.name, name)));
  if (stray) {
    const keys = partitionKeys.map(({ name }) => name).join(', ') || 'none';
    const message = `\`destination.hive.partition\` names ${stray[0]}, but the table's partition keys are: ${keys}.`;
    throw new DecantError('InvalidJob', message, 'destination.hive.partition');
  }
  return partitionKeys.map((key) => {
    const value = given.find(([name]) => sameName(name, key.name))?.[1];
    return { ...key, value: value && spellPartitionValue(key, value) };
  });
}

function planMerge(
  { incremental }: CheckedImportJob,
  load: HiveLoad,
  source: HiveColumn[],
  tableNames: string[],
  withOld: boolean,
): HiveLoad['merge'] {
  if (!incremental?.mergeKey) return undefined;
  const field = 'incremental.mergeKey';
  if (dynamicKeys(load).length > 0) {
    const message = `\`${field}\` needs a value for every partition key, since a changed row could belong to another partition than its old self.`;
    throw new DecantError('InvalidJob', message, field);
  }
  return {
    key: incremental.mergeKey.map((name) => tableNames[source.indexOf(findColumn(source, name, field))] as string),
    newestBy: tableNames[source.findIndex(({ name }) => sameName(name, incremental.column))],
    withOld,
  };
}

/** The table's own format, with the job's codec where that format has it. */
function fileFormat(asked: Format, kind: TablePlan['storedAs'], { parameters, sd }: TableDefinition): Format {
  if (kind === 'text') {
    const compression = sd.inputFormat?.includes('Lzo') ? 'lzop' : asked.type === 'text' ? asked.compression : 'none';
    return formatSchema.parse({ compression });
  }
  if (asked.type === 'parquet') return asked;
  const codecs = [asked.compression.replace('none', ''), parameters['parquet.compression']?.toLowerCase()];
  const compression = codecs.find((codec) => ['snappy', 'gzip', 'zstd'].includes(codec as string));
  return formatSchema.parse({ type: 'parquet', compression });
}

/** What the job asks for, and the table overrules. */
function unheeded(job: CheckedImportJob, found: FoundTable, table: TableDefinition, added: HiveColumn[]): string[] {
  const { format, destination } = job;
  const isOld = table === found.existing;
  const delimiters = format.type === 'text' ? format.delimiters : undefined;
  const kind = storedAs(table.sd);
  const retyped = Object.keys(hiveOf(job).columnTypes).filter(
    (name) => !added.some((each) => sameName(each.name, name)),
  );
  const overruled = [
    format.type === 'parquet' && kind !== 'parquet' && 'format.type: parquet',
    delimiters &&
      (kind !== 'text' || delimiters.field.charCodeAt(0) !== dialectOf(table).field) &&
      'format.delimiters.field',
    delimiters?.enclosure && 'format.delimiters.enclosure',
    isOld && retyped.length > 0 && 'destination.hive.columnTypes',
  ];
  const isElsewhere =
    isOld && destination.dir !== undefined && !found.dir.endsWith(destination.dir.replace(/\/+$/, ''));
  return [
    ...overruled
      .filter(Boolean)
      .map((field) => `\`${field}\` is ignored, since ${displayName(found.name)} is written as its definition says.`),
    ...(isElsewhere ? [`${displayName(found.name)} exists, and keeps its folder ${found.dir}.`] : []),
  ];
}
