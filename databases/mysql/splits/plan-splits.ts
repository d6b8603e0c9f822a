import { DecantError } from '../../../job/errors';
import { type CheckedImportJob, MAX_SPLITS } from '../../../job/import-job';
import type { Probe } from '../../../job/import-steps';
import { allOf, blame, statementFor } from '../../statements';
import { describe, enclose } from '../probe';
import type { Session } from '../session';
import { bisectIndex } from './bisect-index';
import { anyOf, readBounds, readsKey } from './boundary-query';
import { findKey, findSteadyKey, type SplitKey } from './find-key';
import { limitKeyRange } from './limit-key-range';
import { chooseCuts, rangeConditions } from './ranges';
import { safeCuts } from './safe-cuts';
import { type Survey, sampleKeys } from './sample-keys';

export interface SplitPlan {
  /** One for each split, in key order. */
  conditions: string[];
  estimatedRows: number;
  warnings: string[];
}

/** What `split.boundaryQuery` lets through. */
interface Bounds {
  condition?: string;
  warnings: string[];
}

const NO_BOUNDS: Bounds = { warnings: [] };
const NULLS_LEFT_OUT =
  '`split.boundaryQuery` selects some of the rows, and those whose split value is NULL are not among them.';
const MAX_SPLIT_BYTES = 2 ** 30;
/** Below this many rows in a split, estimates are rough and a scan is cheap. */
const MIN_ROWS_TO_BISECT = 50_000;

export async function planSplits(session: Session, job: CheckedImportJob, probe: Probe): Promise<SplitPlan> {
  const { boundaryQuery, maxKeyRange } = job.split;
  const wantsOne = wantsOneSplit(job);
  const oneSplit = (bounds: Bounds, obstacle?: string): SplitPlan => ({
    conditions: [allOf(bounds.condition)],
    estimatedRows: probe.estimatedRows,
    warnings: [
      ...bounds.warnings,
      ...(obstacle && !wantsOne ? [`Reading on one connection, because ${obstacle}.`] : []),
    ],
  });
  if (wantsOne && boundaryQuery === undefined) return oneSplit(NO_BOUNDS);

  const named = await findKey(session, job, probe);
  if ('obstacle' in named) return oneSplit(await boundsWithoutKey(session, job, probe), named.obstacle);

  // In one snapshot, any key will do.
  const chosen = job.source.consistent ? named : await findSteadyKey(session, job, probe, named);
  const bounds = await boundsOf(session, job, named);
  if ('obstacle' in chosen) return oneSplit(bounds, chosen.obstacle);
  if (wantsOne) return oneSplit(bounds);

  const filter = allOf(named.filter, bounds.condition);
  const key = { ...chosen, filter };
  // The limit is in the named key's units. Under another key, it still says how many splits there should be.
  const limited =
    maxKeyRange && chosen !== named && (await limitKeyRange(session, { ...named, filter }, [], maxKeyRange));
  const countFor = (rows: number): number =>
    Math.max(countSplits(job, rows * probe.estimatedRowBytes), limited ? limited.length + 1 : 1);
  const { stretches, rows } = await blame('split.by', survey(session, key, probe, countFor(probe.estimatedRows)));

  let cuts = chooseCuts(stretches, countFor(rows));
  if (maxKeyRange && !limited) cuts = await limitKeyRange(session, key, cuts, maxKeyRange);
  cuts = await safeCuts(session, key.parts, cuts);
  const columns = key.parts.map(({ sql }) => sql);
  return {
    conditions: rangeConditions(columns, cuts, key.nullable).map((range) => allOf(bounds.condition, range)),
    estimatedRows: rows,
    warnings: [...bounds.warnings, ...key.warnings],
  };
}

function wantsOneSplit({ parallelism, split }: CheckedImportJob): boolean {
  return parallelism * split.filesPerConnection === 1 && split.maxKeyRange === undefined;
}

/** The same number for each connection, so that none idles through the last round. */
export function countSplits({ parallelism, split }: CheckedImportJob, bytes: number): number {
  const forEach = Math.max(split.filesPerConnection, Math.ceil(bytes / parallelism / MAX_SPLIT_BYTES));
  return Math.min(MAX_SPLITS, parallelism * forEach);
}

async function survey(session: Session, key: SplitKey, probe: Probe, splits: number): Promise<Survey> {
  if (key.index && key.parts[0].scale === 'integer' && probe.estimatedRows / splits >= MIN_ROWS_TO_BISECT) {
    const stretches = await bisectIndex(session, key, splits);
    const total = stretches.reduce((sum, { rows }) => sum + rows, 0);
    // One value of a composite key's first column may fill much of a split, and only the other columns divide it.
    const isCoarse = key.parts.length > 1 && stretches.some(({ rows }) => rows > total / splits / 2);
    // A filter may have left few keys between its ends. The spans' estimates run to about twice their rows.
    const isSmall = total / 2 / splits < MIN_ROWS_TO_BISECT;
    if (!isCoarse && !isSmall) return { stretches, rows: probe.estimatedRows };
  }
  return sampleKeys(session, key, splits);
}

/** Bounds that leave out no value are there to save a scan, and not to filter, so the NULLs are not left out either. */
async function boundsOf(session: Session, job: CheckedImportJob, key: SplitKey): Promise<Bounds> {
  const { boundaryQuery } = job.split;
  if (boundaryQuery === undefined) return NO_BOUNDS;
  const [{ written }] = key.parts;
  const condition = await readBounds(session, boundaryQuery, written);
  if (!key.nullable) return { condition, warnings: [] };

  const hasRow = async (test: string): Promise<boolean> =>
    (await session.query(`SELECT 1 FROM ${key.from} WHERE ${allOf(key.filter, test)} LIMIT 1`)).length > 0;
  const isNull = `${written} <=> NULL`;
  if (!(await hasRow(`(${condition}) IS NOT TRUE AND NOT (${isNull})`))) {
    return { condition: anyOf(condition, isNull), warnings: [] };
  }
  return { condition, warnings: (await hasRow(`(${condition}) IS NOT TRUE AND ${isNull}`)) ? [NULLS_LEFT_OUT] : [] };
}

/** A query that cannot be split is still filtered by its bounds, at the place that it gave for them. */
async function boundsWithoutKey(session: Session, { split }: CheckedImportJob, probe: Probe): Promise<Bounds> {
  if (split.boundaryQuery === undefined) return NO_BOUNDS;
  if (split.by === undefined) {
    throw new DecantError('InvalidJob', '`split.boundaryQuery` needs `split.by`, to say what it bounds.', 'split.by');
  }
  const key = enclose(session, split.by, 'split.by');
  const within = await readBounds(session, split.boundaryQuery, key);
  const condition = readsKey(session, split.boundaryQuery, key) ? anyOf(within, `${key} <=> NULL`) : within;
  await describe(session, statementFor(probe.statement, condition), 'split.by');
  return { condition, warnings: [] };
}
