// Sends one batch in a transaction of its own, and traces or sets aside the rows that the server refuses.
import {
  applyAllBut,
  applyOrTrace,
  badRow,
  badValue,
  type Change,
  ChangedValue,
} from '../../databases/shared/bad-rows';
import type { Batch } from '../../databases/shared/row-batch';
import type { Loader, WriterSession } from '../../databases/table-writer';
import type { BadRecords } from '../../formats/bad-records';
import type { ReadPosition, RecordStream } from '../../formats/decoder';
import { DecantError } from '../../job/errors';
import type { TargetTable } from '../../job/export-steps';
import { addAltered } from '../../job/result';
import type { AllowedPiece } from '../../lake/source';
import type { SplitCursor } from '../ledger/splits';
import { type BadRecord, type BadRowAt, describeBadRow, faultIn, overLimit, readBadRow, type Sifted } from './bad-rows';
import type { PieceReaders } from './piece-reader';

const MOST_CONFLICTS = 20;

export type LoadCursor = SplitCursor<ReadPosition>;

export interface BatchLoad {
  session: WriterSession;
  target: TargetTable;
  loader: Loader;
  /** Has `write` run inside a transaction, for the rows between two cursors. It may add to the counts in `to`. */
  commit(from: LoadCursor, to: LoadCursor, write: () => Promise<void>): Promise<void>;
  /** Called after each statement, with the number of rows so far. */
  check?(rows: number): Promise<void>;
  /** Without it, the first bad row fails the load. */
  aside?: SetAside;
}

export interface SetAside {
  /** For the whole run. */
  max: number;
  /** Within a batch's transaction. This load has set aside so many rows `before` these. */
  record(before: number, rows: BadRowAt[]): Promise<void>;
  /** Of all the run's loads, as far as they have committed. */
  countAll(): Promise<number>;
}

/** A piece that a batch has rows of. */
export interface Origin {
  piece: AllowedPiece;
  stream: RecordStream;
  bad?: BadRecords;
  firstRow: number;
}

interface FullBatch {
  batch: Batch;
  origins: Origin[];
  from: LoadCursor;
  to: LoadCursor;
}

function originOf({ origins }: FullBatch, row: number): Origin {
  return origins.findLast(({ firstRow }) => firstRow <= row) as Origin;
}

export function send(
  { session, target, loader, commit, check }: BatchLoad,
  readers: PieceReaders,
  full: FullBatch,
): Promise<void> {
  const { batch, from, to } = full;
  async function apply(first: number, last: number): Promise<void> {
    await loader.write(batch, first, last);
    await check?.(from.rows + last);
  }
  const locate = (row: number): Promise<string> => readers.of(originOf(full, row).piece).locate(batch.lineOf(row));
  async function blame(row: number, reason: string): Promise<DecantError> {
    return badRow(session, target, await locate(row), reason);
  }
  return commit(from, to, async () => {
    try {
      if (batch.rows > 0) await applyOrTrace(session, batch.rows, apply, blame);
    } catch (error) {
      if (!(error instanceof ChangedValue)) throw error;
      throw badValue(await locate(error.change.row), error.change.columns, error.message);
    }
    to.altered = addAltered(to.altered, loader.takeAltered?.() ?? {});
  });
}

/** As `send`, and it sets aside the rows that were sifted out and those that the server refuses. */
export async function sendAllBut(load: BatchLoad, full: FullBatch, { records, alteredWithout }: Sifted): Promise<void> {
  const { session, target, loader, commit } = load;
  const { batch, origins, from, to } = full;
  const aside = load.aside as SetAside;
  const before = from.badRows ?? 0;
  let found: BadRowAt[] = [];
  async function add(record: BadRecord): Promise<void> {
    const bad = await readBadRow(record, target.columns);
    if (bad.doubt) throw new DecantError('BadValue', describeBadRow(bad), bad.row.field);
    if (before + found.push({ ...record, ...bad }) > aside.max) throw overLimit(aside.max, found[0]);
  }
  for (const record of records) await add(record);
  const sifted = found;

  async function write(): Promise<void> {
    const refused = new Set<number>();
    function onRefusal({ row, columns, message }: Change): Promise<void> {
      const { piece, stream } = originOf(full, row);
      refused.add(row);
      return add({ piece: piece.number, stream, line: batch.lineOf(row), faults: [faultIn(target, columns, message)] });
    }
    found = [...sifted];
    // Those of a try that was rolled back.
    loader.takeAltered?.();
    const apply = (first: number, last: number): Promise<void> => loader.write(batch, first, last);
    if (batch.rows > 0) await applyAllBut(session, target, apply, [0, batch.rows], onRefusal);
    found.sort((one, other) => one.piece - other.piece || one.line - other.line);
    if (found.length > 0) await aside.record(before, found);
    to.altered = addAltered(addAltered(from.altered, alteredWithout(refused)), loader.takeAltered?.() ?? {});
    to.rows = from.rows + batch.rows - refused.size;
    to.badRows = before + found.length;
  }
  // InnoDB locks the gap that undone rows leave, so two splits that both undo some can deadlock.
  for (let tries = 1; ; tries++) {
    try {
      await commit(from, to, write);
      break;
    } catch (error) {
      if (session.asLockFailure(error)?.timedOut !== false || tries === MOST_CONFLICTS) throw error;
    }
  }
  const bad = origins.at(-1)?.bad;
  if (bad && to.within) bad.keepsFrom = to.within.line;
  if (found.length > 0 && (await aside.countAll()) > aside.max) throw overLimit(aside.max, found[0]);
}
