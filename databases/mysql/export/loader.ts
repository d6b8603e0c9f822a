// Sends batches of rows by MariaDB's bulk insert or LOAD DATA LOCAL, or by INSERT where the server refuses that.
import { type Staging, type TargetColumn, type TargetTable, writtenColumns } from '../../../job/export-steps';
import { formatBytes } from '../../../job/units';
import { Rejection } from '../../shared/bad-rows';
import type { Batch } from '../../shared/row-batch';
import { POSITION } from '../../shared/work-tables';
import type { Loader } from '../../table-writer';
import { unlessErrno } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inTimeZone } from '../zone-rules';
import { BatchSink, type BatchSyntax } from './batch-sink';
import { type BulkColumn, BulkInsert } from './bulk-insert';
import { isBit } from './definition';
import { loadsInUtc } from './instants';
import { readSizeLimits } from './size-limit';
import { writeExactly } from './writer-session';

const INFILE_BATCH_BYTES = 4 * 2 ** 20;
const VALUES_BATCH_BYTES = 2 ** 20;
/** How many times larger rows can be in the binary log than in a batch, as where `0,` becomes a DECIMAL(65). */
const MOST_GROWTH = 16;
/** For a packet's own header. */
const PACKET_OVERHEAD_BYTES = 64;
const LOAD_SETTINGS = [
  'local_infile',
  'max_allowed_packet',
  'wsrep_on',
  'wsrep_load_data_splitting',
  'log_bin',
  'binlog_format',
];
/** Unknown command, not allowed, not supported, and disabled in MySQL's and MariaDB's words. */
const NO_INFILE = [1047, 1148, 1235, 3948, 4166];

const INFILE: BatchSyntax = {
  rowStart: '',
  separator: '\t',
  rowEnd: '\n',
  null: '\\N',
  quote: '',
  hexStart: '',
  escapes: escapeTable({ '\t': '\\', '\n': '\\', '\\': '\\' }),
};

/** In hex, which means the same under every `sql_mode`. */
const INFILE_CLAUSES =
  "CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ENCLOSED BY '' ESCAPED BY X'5c' LINES TERMINATED BY X'0a'";

/** Adds rows to a staging table, or else to the target itself. */
export async function createInserter(session: Session, target: TargetTable, staging?: Staging): Promise<Loader> {
  const table = quoteName(staging?.table ?? target.name);
  const inUtc = loadsInUtc(target, staging);
  const columns = writtenColumns(target);
  const extras = Object.keys(staging?.fillers ?? {}).map(quoteName);
  if (staging?.kind === 'numbered') extras.push(quoteName(POSITION));
  const server = await session.readVariables(...LOAD_SETTINGS);

  const limits = staging ? await readSizeLimits(session) : [];
  const fitting = limits.map(({ unit, most }) => (unit === 'rows' ? most : most / MOST_GROWTH));
  const sql = loadStatement(table, columns, extras);

  // Older Galera servers commit a LOAD DATA every 10,000 rows.
  const commitsEarly = server.wsrep_on === 'ON' && server.wsrep_load_data_splitting === 'ON';
  if (server.local_infile === 'ON' && !commitsEarly && (await takesInfile(session, sql))) {
    // A user's table may have triggers, or other character sets than the target.
    const isBulk = staging && staging.kind !== 'given' && session.takesBulk && suitsBulk(columns, server);
    const position: BulkColumn[] = staging?.kind === 'numbered' ? [{ name: POSITION, kind: 'integer' }] : [];
    const bulk = isBulk
      ? await BulkInsert.open(session, table, [...columns, ...position], roomAfter('', server))
      : undefined;
    let onSent = (): void => undefined;
    return {
      sink: new BatchSink(INFILE, target, staging),
      batchBytes: Math.min(INFILE_BATCH_BYTES, ...fitting),
      write: inLoadZone(session, inUtc, async (batch, from, to) => {
        const text = batch.bytes.subarray(batch.startOf(from), batch.startOf(to));
        if (await bulk?.write(text, to - from, onSent)) return;
        onSent();
        await writeExactly(session, sql, to - from, text);
      }),
      prepare: (batch) => bulk?.prepare(batch.bytes.subarray(0, batch.length)),
      whenSent: () =>
        new Promise((resolve) => {
          onSent = resolve;
        }),
    };
  }

  const head = `INSERT INTO ${table} (${[...columns.map(({ name }) => quoteName(name)), ...extras]}) VALUES `;
  const room = roomAfter(head, server);
  return {
    sink: new BatchSink(valuesSyntax(session), target, staging),
    batchBytes: Math.min(VALUES_BATCH_BYTES, ...fitting),
    write: inLoadZone(session, inUtc, async (batch, from, to) => {
      for (let first = from, last = from + 1; first < to; first = last++) {
        while (last < to && batch.startOf(last + 1) - batch.startOf(first) <= room) last++;
        await writeExactly(session, head + valuesOf(batch, first, last, room), last - first);
      }
    }),
  };
}

export function createSink(target: TargetTable): BatchSink {
  return new BatchSink(INFILE, target, target.method === 'direct' ? undefined : { table: '', kind: 'numbered' });
}

/** For statements that go straight to the target, one row at a time. */
export function valuesLoader(session: Session, target: TargetTable, write: Loader['write']): Loader {
  const sink = new BatchSink(valuesSyntax(session), target);
  return { sink, batchBytes: VALUES_BATCH_BYTES, write: inLoadZone(session, loadsInUtc(target), write) };
}

function inLoadZone(session: Session, inUtc: boolean, write: Loader['write']): Loader['write'] {
  return inUtc ? (batch, from, to) => inTimeZone(session, '+00:00', () => write(batch, from, to)) : write;
}

/** Tries the statement on no rows. ProxySQL knows it by its first words, so it goes with no comment before them. */
async function takesInfile(session: Session, sql: string): Promise<boolean> {
  return (await unlessErrno(NO_INFILE, session.write(sql, Buffer.alloc(0)))) !== undefined;
}

/** Whether `createInserter` would use MariaDB's bulk insert, for a table that has no triggers. */
export async function loadsInBulk(session: Session, target: TargetTable): Promise<boolean> {
  return session.takesBulk && suitsBulk(writtenColumns(target), await session.readVariables(...LOAD_SETTINGS));
}

function suitsBulk(columns: TargetColumn[], server: Record<string, string | undefined>): boolean {
  const logsStatements = server.log_bin === 'ON' && server.binlog_format === 'STATEMENT';
  const isPlain = columns.every((column) => expressionOf(column, '?') === '?');
  return isPlain && server.local_infile === 'ON' && server.wsrep_on !== 'ON' && !logsStatements;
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

export function roomAfter(head: string, server: Record<string, string | undefined>): number {
  return Number(server.max_allowed_packet) - Buffer.byteLength(head) - PACKET_OVERHEAD_BYTES;
}

export function valuesOf(batch: Batch, from: number, to: number, room: number): string {
  const [start, end] = [batch.startOf(from), batch.startOf(to)];
  if (end - start <= room) return batch.bytes.toString('utf8', start, end - 1);
  throw new Rejection(
    `The row takes ${formatBytes(end - start)} as SQL, which is more than the server's max_allowed_packet allows`,
  );
}

/** `(1,'a'),(2,NULL),` */
function valuesSyntax({ backslashEscapes }: Session): BatchSyntax {
  const escapes = escapeTable({ "'": "'", ...(backslashEscapes && { '\\': '\\' }) });
  return { rowStart: '(', separator: ',', rowEnd: '),', null: 'NULL', quote: "'", hexStart: "X'", escapes };
}

function escapeTable(escapes: Record<string, string>): Uint8Array {
  const table = new Uint8Array(256);
  for (const [character, lead] of Object.entries(escapes)) table[character.charCodeAt(0)] = lead.charCodeAt(0);
  return table;
}
