// Keeps the bad rows of an export out of its batches, and states each as a line of the run's file.
import { isUtf8 } from 'node:buffer';
import { badValue } from '../../databases/shared/bad-rows';
import type { LoadSink } from '../../databases/table-writer';
import { type BadRecords, type Fault, notSetAside } from '../../formats/bad-records';
import type { RecordStream } from '../../formats/decoder';
import type { BadRow, BadValue } from '../../job/bad-rows';
import type { Column } from '../../job/columns';
import { DecantError, tooManyBadRows } from '../../job/errors';
import type { CheckedExportJob } from '../../job/export-job';
import type { TargetTable } from '../../job/export-steps';
import { type Altered, inColumnsOf, type Totals } from '../../job/result';
import { cutAfter } from '../../job/units';

/** The whole value is in the row itself. */
const SHOWN_CHARACTERS = 1000;
const MOST_IN_BATCH = 1000;
const ROUND = 'destination.round';

export interface BadRecord {
  piece: number;
  stream: RecordStream;
  line: number;
  faults: Fault[];
}

export interface ReadBadRow {
  row: BadRow;
  place: string;
  /** Why it cannot be set aside, if it cannot. */
  doubt?: string;
}

export type BadRowAt = ReadBadRow & Pick<BadRecord, 'piece' | 'line'>;

/** What a batch has lost on its way from the input. */
export interface Sifted {
  records: BadRecord[];
  /** The counts of the batch's rows, less those at these indexes. */
  alteredWithout(rows: Set<number>): Altered;
}

/** Takes back whatever a sink has been given of a bad row: its bytes, and its counts of altered values. */
export class BatchSifter {
  #records: BadRecord[] = [];
  /** For each count of a row in the batch: the row's index, the rule, and the count. */
  #counts: (number | string)[] = [];
  /** The size of the batch before the latest record. */
  #rowsBefore = 0;

  constructor(private readonly sink: Pick<LoadSink, 'batch' | 'altered'>) {}

  /** Whether the batch should go now, since bad rows alone would never fill it. */
  get isFull(): boolean {
    return this.#records.length >= MOST_IN_BATCH;
  }

  watch(piece: number, stream: RecordStream): BadRecords {
    return {
      keepsFrom: 0,
      admits: () => {
        this.#moveCounts(true);
        this.#rowsBefore = this.sink.batch.rows;
        return true;
      },
      add: (line, faults) => {
        this.#moveCounts(false);
        this.sink.batch.keepFirst(this.#rowsBefore);
        const last = this.#records.at(-1);
        if (last?.stream === stream && last.line === line) last.faults = faults;
        else this.#records.push({ piece, stream, line, faults });
      },
    };
  }

  /** For when the sink's batch is taken. */
  take(): Sifted {
    this.#moveCounts(true);
    const [records, counts] = [this.#records, this.#counts];
    [this.#records, this.#counts] = [[], []];
    const counted = this.sink.altered;
    function alteredWithout(rows: Set<number>): Altered {
      const altered = inColumnsOf(counted);
      for (let at = 0; at < counts.length; at += 3) {
        const rule = counts[at + 1] as keyof Altered;
        if (!rows.has(counts[at] as number)) altered[rule] = (altered[rule] ?? 0) + (counts[at + 2] as number);
      }
      return altered;
    }
    return { records, alteredWithout };
  }

  #moveCounts(isKept: boolean): void {
    const altered = this.sink.altered as Record<string, number>;
    for (const rule in altered) {
      if (isKept && altered[rule]) this.#counts.push(this.#rowsBefore, rule, altered[rule]);
      altered[rule] = 0;
    }
  }
}

/** A fault of several columns is the whole row's. */
export function faultIn({ columns }: TargetTable, names: string[], reason: string): Fault {
  return { column: names.length === 1 ? columns.findIndex(({ name }) => name === names[0]) : undefined, reason };
}

export async function readBadRow({ stream, line: own, faults }: BadRecord, columns: Column[]): Promise<ReadBadRow> {
  const { file, line, key, place, bytes, values } = await stream.recall(own);
  const [first, ...also] = faults.map(({ column = -1, reason, field }): BadValue => {
    const value = values[column];
    const shown = value && cutAfter(value, SHOWN_CHARACTERS);
    const remedy = field ?? (reason.includes(`\`${ROUND}\``) ? ROUND : undefined);
    return { column: columns[column]?.name, value: shown, reason, field: remedy };
  });
  const row: BadRow = { file, line, key: key === undefined ? key : { rowKey: key }, ...(first as BadValue) };
  if (also.length > 0) row.also = also;
  if (!bytes) row.row = Object.fromEntries(values.map((value, index) => [columns[index]?.name, value]));
  else if (isUtf8(bytes)) row.text = bytes.toString();
  else row.base64 = bytes.toString('base64');
  // The fault that stops the run is the one to show.
  const doubtful = faults.findIndex(({ doubt }) => doubt);
  return { row: doubtful > 0 ? { ...row, ...also[doubtful - 1] } : row, place, doubt: faults[doubtful]?.doubt };
}

export function describeBadRow({ row: { column, reason }, place, doubt }: ReadBadRow): string {
  return badValue(place, column === undefined ? [] : [column], doubt ? `${reason} ${notSetAside(doubt)}` : reason)
    .message;
}

export function overLimit(max: number, example?: ReadBadRow): DecantError {
  return new DecantError('BadValue', tooManyBadRows(max, example && describeBadRow(example)), 'badRows.max');
}

/** Why a run with these totals must not publish, if it must not. */
export function refusalOfBadRows(
  job: CheckedExportJob,
  { rows, badRows = 0 }: Pick<Totals, 'rows' | 'badRows'>,
): DecantError | undefined {
  const { mode, table } = job.destination;
  const max = job.badRows?.max ?? 0;
  if (badRows > max) return overLimit(max);
  if (rows > 0 || badRows === 0 || !mode.startsWith('replace')) return undefined;
  const message = `Every row of the input is bad, so the export would only delete from ${table}. Leave out \`badRows.max\` to see why.`;
  return new DecantError('BadValue', message);
}
