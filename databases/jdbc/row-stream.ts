// Reads a statement's rows from the bridge into a sink.

import { UTC } from '../../bytes/zone-clock';
import { MAX_ROW_BYTES } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type RowSink, ValueError } from '../../job/row-sink';
import type { PreparedSelect, RowStream } from '../database';
import { columnsChanged, RowFaults, type RowSummary, summariseRow } from '../shared/row-summary';
import { markAsCopying } from '../shared/statements';
import { Getter } from './bridge/wire';
import { type ReadColumn, refuseUnknown, toReadColumn, toSourceColumn } from './columns';
import { describeFields, findOrigins } from './describe';
import type { JdbcDialect } from './dialect';
import { refuseHiddenData } from './import/hidden-data';
import { findStarts, OversizedValue, RowDecoder } from './row-decoder';
import type { JdbcField, JdbcSession, Parameter, ReplyStream, StatementOptions } from './session';
import { requireZone, zoneRulesOf } from './zone-rules';

/** Judges each row before the sink gets it. */
export interface Sieve {
  /** How many columns at the statement's end are for the sieve alone. */
  extra: number;
  /** Column `i`, with its tag, lies from `starts[i]` to `starts[i + 1]`. */
  admits(bytes: Buffer, starts: Int32Array): boolean;
}

export interface StreamOptions {
  parameters?: Parameter[];
  sieve?: Sieve;
  /** The places of the columns that name a row in an error. */
  key?: number[];
  /** Throws if the result is not what was described. */
  check?(fields: JdbcField[]): void;
}

export async function prepareSelect(session: JdbcSession, sql: string, sieve?: Sieve): Promise<PreparedSelect> {
  const { dialect } = session;
  const fields = await describeFields(session, sql);
  const reads = fields.map((field) => toReadColumn(dialect, field));
  const columns = reads
    .slice(0, reads.length - (sieve?.extra ?? 0))
    .map((read) => toSourceColumn(read, session.options));
  refuseUnknown(reads, 'Convert it to text or bytes in `source.query`, or leave it out with `source.columns`.');
  await refuseHiddenData(session, sql);
  await requireZone(
    session,
    reads.map(({ column }) => column),
  );
  const key = await findKey(session, sql, fields);
  const check = (now: JdbcField[]): void => {
    if (typesOf(dialect, now) !== typesOf(dialect, fields)) throw columnsChanged();
  };
  return {
    columns: columns.map((each) =>
      each.kind === 'timestamp' ? { ...each, zone: zoneRulesOf(session.options) } : each,
    ),
    key,
    start(sink: RowSink): RowStream {
      const wanted = reads.map((read, index) => (sink.takesAsPrinted?.[index] ? asPrinted(read) : read));
      return streamRows(session, markAsCopying(sql), wanted, sink, { sieve, key, check });
    },
  };
}

/** `reads` has an entry for each of the statement's columns. Drivers stream only in a transaction, so it may open one. */
export function streamRows(
  session: JdbcSession,
  sql: string,
  reads: ReadColumn[],
  sink: RowSink,
  { parameters, sieve, key = [], check }: StreamOptions = {},
): RowStream {
  const sent = reads.slice(0, reads.length - (sieve?.extra ?? 0));
  const hasInstants = sent.some(({ getter }) => getter === Getter.OffsetDateTime);
  const decoder = new RowDecoder(sent, hasInstants ? zoneRulesOf(session.options) : UTC);
  const faults = new RowFaults(
    sent.map(({ column: { name } }, at) => ({ name, isInPrimaryKey: key.includes(at) })),
    sink,
  );
  const starts = new Int32Array(reads.length + 1);
  let [rows, received, ownsTransaction] = [0, 0, false];
  let reply: ReplyStream | undefined;

  function receive(bytes: Buffer, start: number, end: number): void {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let at = start;
    const summarise = (): RowSummary => summariseRow((summary) => decoder.decode(bytes, view, at, summary));
    try {
      for (; at < end; received++) {
        if (end - at > MAX_ROW_BYTES && summarise().dataBytes > MAX_ROW_BYTES) throw new OversizedValue(0, '');
        if (!sieve) {
          at = decoder.decode(bytes, view, at, sink);
          rows++;
          continue;
        }
        const next = findStarts(view, at, starts);
        if (sieve.admits(bytes, starts)) {
          decoder.decode(bytes, view, at, sink);
          rows++;
        }
        at = next;
      }
    } catch (error) {
      if (error instanceof OversizedValue) throw faults.tooLarge(summarise(), rows);
      throw error instanceof ValueError ? faults.badValue(error, summarise(), rows) : error;
    }
  }

  async function send(): Promise<ReplyStream> {
    ownsTransaction = !session.isInTransaction && session.hasTransactions;
    if (ownsTransaction) await session.begin();
    const { fields } = await session.execute(sql, { parameters, fetchSize: session.options.fetchSize });
    if (fields.length !== reads.length) throw columnsChanged();
    check?.(fields);
    const getters = reads.map(({ getter }) => getter);
    return session.fetch(getters, receive);
  }

  return {
    get rows(): number {
      return rows;
    },
    get heldBytes(): number {
      return reply?.heldBytes ?? 0;
    },
    get warning(): string | undefined {
      return reply?.warning && `The server warned while reading: ${reply.warning}`;
    },
    async read(enough: () => boolean): Promise<boolean> {
      try {
        reply ??= await send();
        if (await reply.read(enough)) return true;
        if (reply.count !== received) {
          throw new DecantError('Unavailable', `The JDBC driver read ${reply.count} rows, but ${received} arrived.`);
        }
        await session.finish();
      } catch (error) {
        if (ownsTransaction) await session.rollBack().catch(() => undefined);
        throw error;
      }
      if (ownsTransaction) await session.commit();
      return false;
    },
  };
}

/** Some drivers print bytes as if they were UTF-8, and so lose them. */
function asPrinted(read: ReadColumn): ReadColumn {
  const { kind } = read.column;
  const isKept = kind === 'text' || (kind === 'binary' && read.form !== 'hex');
  return isKept ? read : { column: { ...read.column, kind: 'text' }, getter: Getter.String };
}

function typesOf(dialect: JdbcDialect, fields: JdbcField[]): string {
  const columns = fields.map((field) => toReadColumn(dialect, field).column);
  if (dialect.hasLooseTypes) return columns.map(({ name }) => name).join();
  return columns.map(({ name, kind, bits, precision, scale }) => [name, kind, bits, precision, scale]).join();
}

async function findKey(session: JdbcSession, sql: string, fields: JdbcField[]): Promise<number[]> {
  const origins = await findOrigins(session, sql, fields);
  const table = origins.find(Boolean);
  const key = table ? await session.catalog.readPrimaryKey(table) : [];
  return key.map((name) => origins.findIndex((origin) => origin?.column === name));
}

/** Streams a query's rows. `visit` gets where each value starts, and then where the row ends. */
export async function forEachRow(
  session: JdbcSession,
  { sql, ...options }: StatementOptions & { sql: string },
  getters: Getter[],
  visit: (bytes: Buffer, starts: Int32Array) => void,
): Promise<void> {
  const starts = new Int32Array(getters.length + 1);
  const receive = (bytes: Buffer, start: number, end: number): void => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = start; at < end; ) {
      at = findStarts(view, at, starts);
      visit(bytes, starts);
    }
  };
  await session.execute(sql, options);
  await session.fetch(getters, receive).read(() => false);
}
