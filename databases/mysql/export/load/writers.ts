import type { RowChanges } from '../../../../job/export-result';
import { type Staging, type TargetColumn, type TargetTable, writtenColumns } from '../../../../job/export-steps';
import { formatBytes } from '../../../../job/units';
import { Rejection } from '../../../bad-rows';
import type { Batch } from '../../../row-batch';
import type { Loader } from '../../../table-writer';
import { POSITION } from '../../../work-tables';
import { ServerError } from '../../errors';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { inTimeZone } from '../../zone-rules';
import { writeExactly } from '../faults';
import { readSizeLimits } from '../size-limit';
import { isBit } from '../target/columns';
import { readVariables } from '../target/table';
import { BatchSink } from './batch-sink';
import { loadsInUtc } from './input-zone';
import { SeenKeys } from './seen-keys';
import { INFILE, INFILE_CLAUSES, splitValues, valuesSyntax } from './syntax';

const INFILE_BATCH_BYTES = 4 * 2 ** 20;
const VALUES_BATCH_BYTES = 2 ** 20;
/** From a batch to the binary log, as where `0,` becomes a DECIMAL(65). */
const MOST_GROWTH = 16;
/** For a packet's own header. */
const PACKET_OVERHEAD_BYTES = 64;

/** Unknown command, not allowed, not supported, and disabled in MySQL's and MariaDB's words. */
const NO_INFILE = [1047, 1148, 1235, 3948, 4166];

/** Adds rows to a staging table, or else to the target itself. */
export async function createInserter(session: Session, target: TargetTable, staging?: Staging): Promise<Loader> {
  const table = quoteName(staging?.table ?? target.name);
  const fillers = staging?.fillers ?? {};
  const inUtc = loadsInUtc(target, staging);
  const layout = { target, inUtc, fillers: Object.values(fillers), numbered: staging?.kind === 'numbered' };
  const columns = writtenColumns(target);
  const extras = [...Object.keys(fillers), ...(layout.numbered ? [POSITION] : [])].map(quoteName);
  const server = await readVariables(
    session,
    'local_infile',
    'max_allowed_packet',
    'wsrep_on',
    'wsrep_load_data_splitting',
  );

  const limits = staging ? await readSizeLimits(session) : [];
  const fitting = limits.map(({ unit, most }) => (unit === 'rows' ? most : most / MOST_GROWTH));
  const sql = loadStatement(table, columns, extras);

  // Older Galera servers commit a LOAD DATA every 10,000 rows.
  const commitsEarly = server.wsrep_on === 'ON' && server.wsrep_load_data_splitting === 'ON';
  if (server.local_infile === 'ON' && !commitsEarly && (await takesInfile(session, sql))) {
    return {
      sink: new BatchSink(layout, INFILE),
      batchBytes: Math.min(INFILE_BATCH_BYTES, ...fitting),
      write: zoned(session, inUtc, async (batch, from, to) => {
        await writeExactly(session, sql, to - from, batch.bytes.subarray(batch.startOf(from), batch.startOf(to)));
      }),
    };
  }

  const head = `INSERT INTO ${table} (${[...columns.map(({ name }) => quoteName(name)), ...extras]}) VALUES `;
  const room = roomAfter(head, server);
  return {
    sink: new BatchSink(layout, valuesSyntax(session.backslashEscapes)),
    batchBytes: Math.min(VALUES_BATCH_BYTES, ...fitting),
    write: zoned(session, inUtc, async (batch, from, to) => {
      for (let first = from, last = from + 1; first < to; first = last++) {
        while (last < to && batch.startOf(last + 1) - batch.startOf(first) <= room) last++;
        await writeExactly(session, head + valuesOf(batch, first, last, room), last - first);
      }
    }),
  };
}

/** Updates row by row, for an account with nowhere to stage. It adds what it does to `changes`. */
export async function createRowWriter(
  session: Session,
  target: TargetTable,
  upsert: boolean,
  changes: RowChanges,
): Promise<Loader> {
  const columns = writtenColumns(target);
  const names = columns.map(({ name }) => name);
  const table = quoteName(target.name);
  const key = target.match?.columns ?? [];
  const others = names.filter((name) => !key.includes(name));
  const insert = `INSERT INTO ${table} (${names.map(quoteName)}) VALUES `;
  // An UPDATE's own words are no longer than twice an INSERT's.
  const room = roomAfter(insert + insert, await readVariables(session, 'max_allowed_packet'));
  const seen = new SeenKeys(session, target, upsert);

  async function writeRow(row: string): Promise<void> {
    const values = splitValues(row, columns);
    const equals = (name: string): string => `${quoteName(name)} = ${values.get(name)}`;
    const assignments = others.length > 0 ? others.map(equals) : key.map((it) => `${quoteName(it)} = ${quoteName(it)}`);
    const matched = await writeExactly(
      session,
      `UPDATE ${table} SET ${assignments} WHERE ${key.map(equals).join(' AND ')}`,
    );
    const inserted = matched === 0 && upsert ? await writeExactly(session, `${insert}(${[...values.values()]})`, 1) : 0;
    if (await seen.isRepeat(values)) changes.overridden = (changes.overridden ?? 0) + 1;
    else if (matched > 0) changes.updated += matched;
    else if (upsert) changes.inserted += inserted;
    else changes.unmatched++;
  }

  return rowWriter(session, target, (batch, from, to) =>
    seen.attempt(async () => {
      for (let row = from; row < to; row++) await writeRow(valuesOf(batch, row, row + 1, room));
    }),
  );
}

/** Runs the statement of each row from one index up to another. */
type RunCalls = (from: number, to: number, statementOf: (row: number) => string) => Promise<void>;

/** Calls row by row, for the same account. */
export async function createCaller(session: Session, target: TargetTable, runCalls: RunCalls): Promise<Loader> {
  const head = `CALL ${quoteName(target.name)}`;
  const room = roomAfter(head, await readVariables(session, 'max_allowed_packet'));
  return rowWriter(session, target, (batch, from, to) =>
    runCalls(from, to, (row) => {
      const values = splitValues(valuesOf(batch, row, row + 1, room), target.columns);
      return `${head}(${target.parameters?.map((name) => values.get(name))})`;
    }),
  );
}

function rowWriter(session: Session, target: TargetTable, write: Loader['write']): Loader {
  const inUtc = loadsInUtc(target);
  const sink = new BatchSink({ target, inUtc, fillers: [], numbered: false }, valuesSyntax(session.backslashEscapes));
  return { sink, batchBytes: VALUES_BATCH_BYTES, write: zoned(session, inUtc, write) };
}

function zoned(session: Session, inUtc: boolean, write: Loader['write']): Loader['write'] {
  return inUtc ? (batch, from, to) => inTimeZone(session, '+00:00', () => write(batch, from, to)) : write;
}

/** Tries the statement on no rows. ProxySQL knows it by its first words, so it goes with no comment before them. */
function takesInfile(session: Session, sql: string): Promise<boolean> {
  return session.write(sql, Buffer.alloc(0)).then(
    () => true,
    (error: unknown) =>
      error instanceof ServerError && NO_INFILE.includes(error.errno) ? false : Promise.reject(error),
  );
}

function loadStatement(table: string, columns: TargetColumn[], extras: string[]): string {
  const assignments: string[] = [];
  const fields = columns.map((column, index) => {
    const field = `@field${index}`;
    const value = expressionOf(column, field);
    if (value === field) return quoteName(column.name);
    assignments.push(`${quoteName(column.name)} = ${value}`);
    return field;
  });
  const set = assignments.length > 0 ? ` SET ${assignments}` : '';
  return `LOAD DATA LOCAL INFILE 'decant' INTO TABLE ${table} ${INFILE_CLAUSES} (${[...fields, ...extras]})${set}`;
}

function expressionOf(column: TargetColumn, field: string): string {
  // Loaded as it stands, the digit 5 would become the bits of its character.
  if (isBit(column)) return `CAST(${field} AS UNSIGNED)`;
  return column.kind === 'binary' ? `UNHEX(${field})` : field;
}

function roomAfter(head: string, server: Record<string, string>): number {
  return Number(server.max_allowed_packet) - Buffer.byteLength(head) - PACKET_OVERHEAD_BYTES;
}

function valuesOf(batch: Batch, from: number, to: number, room: number): string {
  const [start, end] = [batch.startOf(from), batch.startOf(to)];
  if (end - start <= room) return batch.bytes.toString('utf8', start, end - 1);
  throw new Rejection(
    `The row takes ${formatBytes(end - start)} as SQL, which is more than the server's max_allowed_packet allows`,
  );
}
