// The rows that an export sets aside. They enter the ledger together with their batch, so each is there once, and they
// leave it for `badRows.dir` only after the run has committed. Any later run on the target finishes that if it must.
import { posix } from 'node:path';
import { LEDGER } from '../../databases/shared/work-tables';
import type { BadRow, BadRows } from '../../job/bad-rows';
import { isLasting, messageOf } from '../../job/errors';
import type { LoadPlan, PlannedRun } from '../../job/export-steps';
import type { Owner } from '../../job/owner';
import type { Access } from '../../lake/access';
import { publishFile } from '../../stores/publish-file';
import { toLine } from '../bad-rows/directory';
import { BAD_ROWS, OUTCOME, type Outcome } from './claim';
import type { Ledger } from './ledger';

/** Among the target's own items, since any run must find them. */
const UNWRITTEN = 'unwritten/';
/** Fits in any `max_allowed_packet`, however a statement spells it. */
const ITEM_CHARACTERS = 50_000;
/** Starts the items that say where those rows are in the input. */
const BAD_LINES = 'badlines/';
const FIELD = 'badRows.dir';

interface UnwrittenFile {
  owner: Owner;
  planId: string;
  url: string;
}

/** For a batch's transaction. The split has set aside so many rows `before` these. */
export async function recordBadRows(
  ledger: Ledger,
  { job: { source }, plan: { id } }: PlannedRun,
  split: number,
  before: number,
  rows: { row: BadRow; piece: number; line: number }[],
): Promise<void> {
  // Hive's rows come from a copy, which goes with the run.
  const origin = source.hive && { file: `hive:${source.hive.table}`, line: undefined };
  const text = rows.map(({ row }) => toLine({ ...row, ...origin })).join('');
  const items: Record<string, unknown> = {
    [`${BAD_LINES}${id}/${split}/${before}`]: rows.map(({ piece, line }) => [piece, line]),
  };
  for (let at = 0; at < text.length; at += ITEM_CHARACTERS) {
    const order = [split, before, at / ITEM_CHARACTERS].map((number) => String(number).padStart(7, '0'));
    items[`${BAD_ROWS}${id}/${order.join('/')}`] = text.slice(at, at + ITEM_CHARACTERS);
  }
  await ledger.add(items);
}

/** By piece, the lines that were set aside. */
export async function readBadLines(ledger: Ledger, { id }: LoadPlan): Promise<Map<number, Set<number>>> {
  const lines = new Map<number, Set<number>>();
  for (const [piece, line] of [...(await ledger.readAll<[number, number][]>(`${BAD_LINES}${id}/`)).values()].flat())
    lines.set(piece, (lines.get(piece) ?? new Set<number>()).add(line));
  return lines;
}

/** Before the commit: notes the file that the run will owe. */
export function noteBadRowsFile(ledger: Ledger, { id, badRowsFile }: LoadPlan): Promise<void> {
  return ledger.of().put(UNWRITTEN + ledger.run, { owner: ledger.owner, planId: id, url: badRowsFile });
}

/** Writes the files of the target's settled runs. Gives a warning for each that this worker cannot write. */
export async function writeBadRowsFiles(access: Access, ledger: Ledger, own?: BadRows): Promise<string[]> {
  const warnings: string[] = [];
  for (const [item, file] of await ledger.of().readAll<UnwrittenFile>(UNWRITTEN)) {
    const run = ledger.of(file.owner);
    const outcome = await run.read<Outcome>(OUTCOME);
    if (!outcome) continue;
    const items = await run.readAll<string>(BAD_ROWS);
    const names = [...items.keys()].filter((name) => name.startsWith(`${BAD_ROWS}${file.planId}/`)).sort();
    try {
      if (outcome.published && names.length > 0) {
        const url = await write(access, file.url, own, names.map((name) => items.get(name)).join(''));
        if (run.run !== ledger.run) warnings.push(`The rows that an earlier run set aside are now in ${url}.`);
      }
    } catch (error) {
      if (run.run === ledger.run && !isLasting(error)) throw error;
      const kept = `They stay in ${LEDGER}, until an export to ${ledger.target} can write them there or to its own \`${FIELD}\`.`;
      warnings.push(`The rows that were set aside could not be written to ${file.url}. ${messageOf(error)} ${kept}`);
      continue;
    }
    // Together, so that nobody reads some of them.
    await ledger.session.transaction(async () => {
      await ledger.of().remove([item]);
      await run.remove(items.keys());
    });
  }
  return warnings;
}

/** A command's own worker may write only to its own job's directory, which then serves an earlier run too. */
async function write(access: Access, url: string, own: BadRows | undefined, text: string): Promise<string> {
  async function writeTo(target: string): Promise<string> {
    const { store, location } = await access.place(target, FIELD);
    await publishFile(store, location.path, () => [Buffer.from(text)]);
    return target;
  }
  return writeTo(url).catch((error: unknown) => {
    if (!own || !isLasting(error)) throw error;
    return writeTo(`${own.dir.replace(/\/$/, '')}/${posix.basename(url)}`);
  });
}
