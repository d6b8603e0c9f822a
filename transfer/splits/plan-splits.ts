// Divides a source into splits: conditions of which every row meets exactly one.
import type { Connection } from '../../databases/database';
import { allOf, blame, statementFor, unlessRefused } from '../../databases/shared/statements';
import type { KeySpread, SplitKey } from '../../databases/splitting';
import { type CheckedImportJob, MAX_SPLITS } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import { destinationOf } from '../../lake/registry';
import { type Bounds, boundsOf } from './boundary-query';
import { findKey, findSteadyKey, keepIfRepeatable, type NoKey, type PlannedSource, unlessHidden } from './find-key';
import { limitKeyRange } from './limit-key-range';
import { chooseCuts, keepSafeCuts, rangeConditions, sampleKeys } from './ranges';

export interface SplitPlan {
  /** One for each split, in key order. */
  conditions: string[];
  estimatedRows: number;
  warnings: string[];
  /** An update can move a row from one of these splits to another, so they must all read one snapshot. */
  needsSnapshot?: boolean;
}

interface Request extends PlannedSource, Pick<CheckedImportJob, 'parallelism' | 'destination'> {
  probe: Probe;
}

const MAX_SPLIT_BYTES = 2 ** 30;
/** Fewer new rows than this go into one file, so that frequent runs do not litter the directory. */
const SMALL_INCREMENT_ROWS = 100_000;

/** The plan, if there is nothing to ask the database. */
export function planOneSplit(job: CheckedImportJob, probe: Probe): SplitPlan | undefined {
  if (!wantsOne(toRequest(job, probe)) || job.split.boundaryQuery !== undefined) return undefined;
  return { conditions: [allOf()], estimatedRows: probe.estimatedRows, warnings: [] };
}

function wantsOne({ parallelism, split }: Pick<Request, 'parallelism' | 'split'>): boolean {
  return parallelism * split.filesPerConnection === 1 && split.maxKeyRange === undefined;
}

export async function planSplits(connection: Connection, job: CheckedImportJob, probe: Probe): Promise<SplitPlan> {
  const one = planOneSplit(job, probe);
  if (one) return one;

  const request = { ...toRequest(job, probe), connection };
  const { split } = request;
  const whole = { conditions: [undefined], estimatedRows: probe.estimatedRows, warnings: [] };
  const named = await findKey(request);
  const bounds = await boundsOf(request, named);
  const usable = async (): Promise<SplitKey | NoKey> =>
    split.by === undefined ? unlessHidden(request, named) : keepIfRepeatable(request, named);
  const found = wantsOne(request) ? whole : await divide(request, await usable(), bounds);
  const plan = 'obstacle' in found ? { ...whole, warnings: [oneConnectionWarning(connection, found)] } : found;
  return {
    ...plan,
    conditions: plan.conditions.map((range) => allOf(bounds.condition, range)),
    warnings: [...bounds.warnings, ...plan.warnings],
  };
}

/** Selects all of a job's rows, as one range that only `split.boundaryQuery` narrows. */
export async function wholeStatement(connection: Connection, job: CheckedImportJob, probe: Probe): Promise<string> {
  if (job.split.boundaryQuery === undefined) return statementFor(probe.statement);
  const planned = { ...job, connection, statement: probe.statement };
  const { condition } = await boundsOf(planned, await findKey(planned));
  return statementFor(probe.statement, condition);
}

function toRequest(job: CheckedImportJob, probe: Probe): Omit<Request, 'connection'> {
  const { planning, delivered } = probe.increment ?? {};
  const { statement = probe.statement, filter, isOneSplit } = planning ?? {};
  const isSmall = delivered !== undefined && probe.estimatedRows < SMALL_INCREMENT_ROWS;
  const split = isOneSplit ? { ...job.split, filesPerConnection: 1, maxKeyRange: undefined } : job.split;
  const parallelism = isSmall || isOneSplit ? 1 : job.parallelism;
  return { ...job, probe, statement, filter, split, parallelism };
}

/** Splits of a steady key are preferred, since each can be retried alone. Those of a snapshot all start again. */
async function divide(request: Request, named: SplitKey | NoKey, { condition }: Bounds): Promise<SplitPlan | NoKey> {
  const byKey = (key: SplitKey): Promise<SplitPlan> => {
    const filter = condition === undefined ? key.filter : allOf(key.filter, condition);
    return divideByKey(request, { ...key, filter }, key === named ? undefined : (named as SplitKey));
  };
  const { consistent } = request.source;
  const found = consistent || 'obstacle' in named ? named : await findSteadyKey(request, named);
  const steady = found === named ? named : await unlessHidden(request, found);
  if (!('obstacle' in steady)) return byKey(steady);
  if (!(await canShareSnapshot(request))) return steady;

  const key = 'obstacle' in named ? undefined : named;
  const prefersKey = key && (key.isIndexed || request.split.maxKeyRange !== undefined);
  const plan = (prefersKey ? undefined : await divideByStorage(request)) ?? (key && (await byKey(key)));
  return plan ? { ...plan, needsSnapshot: plan.conditions.length > 1 } : steady;
}

/** Only if sharing it blocks no writer, and the rows are staged, so that a lost snapshot leaves none behind. */
async function canShareSnapshot({ connection: { reading }, destination, statement }: Request): Promise<boolean> {
  const isStaged = !destinationOf({ destination }).writesInPlace;
  const sql = statementFor(statement);
  if (!reading.sharing || !isStaged || (await reading.whyNoSnapshot(sql))) return false;
  return (await reading.sharing.covers?.(sql)) ?? true;
}

async function divideByStorage(request: Request): Promise<SplitPlan | undefined> {
  const { connection, source, probe, parallelism } = request;
  // Equal rows are told from delivered ones by their number, so one split has to meet them all.
  if (source.table === undefined || probe.increment?.delivered) return undefined;
  const splits = countSplits(request, probe.estimatedRows * probe.estimatedRowBytes);
  const conditions = await connection.splitting.divideStorage?.(source.table, splits, parallelism);
  const isAccepted =
    conditions && (await unlessRefused(connection.describe(statementFor(probe.statement, conditions[0]))));
  return isAccepted ? { conditions, estimatedRows: probe.estimatedRows, warnings: [] } : undefined;
}

/** `replaced` is the key that the job names, if `key` is another. */
async function divideByKey(request: Request, key: SplitKey, replaced?: SplitKey): Promise<SplitPlan> {
  const { connection } = request;
  const { estimatedRows, estimatedRowBytes } = request.probe;
  const { maxKeyRange } = request.split;
  // The limit is in the named key's units. Under another key, it still says how many splits there should be.
  const limited =
    maxKeyRange && replaced && (await limitKeyRange(connection, { ...replaced, filter: key.filter }, [], maxKeyRange));
  const countFor = (rows: number): number =>
    Math.max(countSplits(request, rows * estimatedRowBytes), limited ? limited.length + 1 : 1);
  const splits = countFor(estimatedRows);
  const sample = (from: string): Promise<KeySpread> => sampleKeys(connection, { ...key, from }, splits);
  const estimate = connection.splitting.estimateSpread(key, { splits, estimatedRows, sample });
  const spread = (await blame('split.by', estimate)) ?? (await blame('split.by', sample(key.from)));

  let cuts = chooseCuts(spread.buckets, countFor(spread.rows));
  if (maxKeyRange && !limited) cuts = await limitKeyRange(connection, key, cuts, maxKeyRange);
  return {
    conditions: rangeConditions(connection.splitting, key, await keepSafeCuts(connection, key, cuts)),
    estimatedRows: spread.rows,
    warnings: key.isIndexed ? [] : [noIndexWarning(connection, key)],
  };
}

/** The same number for each connection, so that none idles through the last round. */
export function countSplits({ parallelism, split }: Pick<Request, 'parallelism' | 'split'>, bytes: number): number {
  const forEach = Math.max(split.filesPerConnection, Math.ceil(bytes / parallelism / MAX_SPLIT_BYTES));
  return Math.min(MAX_SPLITS, parallelism * forEach);
}

function oneConnectionWarning({ reading }: Connection, { obstacle }: NoKey): string {
  const advised = obstacle.replace(/(?<=To read it in parallel, ).*/, (usual) => reading.sharing?.advice?.() ?? usual);
  return `Reading on one connection, because ${advised}.`;
}

function noIndexWarning({ dialect: { quoteName, quoteTable } }: Connection, { field }: SplitKey): string {
  const warning = `No index starts with ${field.column.name}, so each split scans all rows.`;
  if (!field.origin?.column) return warning;
  const { table, column } = field.origin;
  // No database's limit on a name is lower.
  const name = Buffer.byteLength(column) <= 60 ? `by_${column}` : 'by_split_key';
  return `${warning} This would help: CREATE INDEX ${quoteName(name)} ON ${quoteTable(table)} (${quoteName(column)})`;
}
