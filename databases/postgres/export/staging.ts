import type { HashedColumn } from '../../../formats/checksum/row-hasher';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { DecantError } from '../../../job/errors';
import { type Staging, type TargetColumn, type TargetTable, writtenNames } from '../../../job/export-steps';
import type { DateTime, RowSink } from '../../../job/row-sink';
import { type TimeConverter, timesInUtc } from '../../shared/input-times';
import { markAsCopying } from '../../shared/statements';
import { adoptColumns, POSITION, unfitStaging } from '../../shared/work-tables';
import type { Loader, StagedValues, StagingTables, WriterSql } from '../../table-writer';
import { prepareCopy } from '../row-stream';
import { quoteName } from '../sql';
import { swallowed } from './blame';
import { CopySink } from './copy-sink';
import { columnsNamed, readRelation, type TypedColumn } from './relation';
import type { PostgresTarget } from './target';
import type { NestedType } from './types';
import type { PostgresWriterSession } from './writer-session';

/** Where a direct export stages. It lasts for the transaction. */
export const TEMPORARY_TABLE = '_decant_rows';
const BATCH_BYTES = 4 * 2 ** 20;
/** From this size, writing a replace's rows to the log twice costs more than the rare run that a crash stops. */
const UNLOGGED_INPUT_BYTES = 256 * 2 ** 20;
/** The types of text that the server gives back as it got it. */
const KEPT_AS_SPELT = ['text', 'varchar', 'name', 'json'];
const RESPELLINGS: Record<string, (text: string) => string> = {
  bpchar: (text) => text.slice(0, text.search(/(?<! ) *$/)),
  uuid: (text) => text.replace(/[{}-]/g, '').toLowerCase(),
};

export class PostgresStaging implements StagingTables {
  constructor(
    private readonly session: PostgresWriterSession,
    private readonly sql: WriterSql,
    private readonly facts: PostgresTarget,
  ) {}

  /** Only parts need an index. Autovacuum would read a table that is about to be dropped. */
  async create(target: TargetTable, table: string, inputBytes: number): Promise<Staging> {
    const isUnlogged = this.facts.replaces && inputBytes >= UNLOGGED_INPUT_BYTES;
    const key = this.facts.destination.commitEvery ? `, PRIMARY KEY (${POSITION})` : '';
    await this.session.write(
      `CREATE ${isUnlogged ? 'UNLOGGED' : ''} TABLE ${this.sql.quoteTable(table)} (${await this.#define(target)}${key})
       WITH (autovacuum_enabled = off)`,
    );
    return { table, kind: 'numbered' };
  }

  /** For a transaction. Every role may have one, unless that has been revoked. */
  async createTemporary(target: TargetTable): Promise<Staging> {
    const [row] = await this.session.query(
      "SELECT has_database_privilege(current_database(), 'TEMPORARY') AS allowed, quote_ident(current_database()) AS name",
    );
    if (row?.allowed !== 't') {
      const given = target.parameters ? '' : ', or give `destination.stagingTable`';
      const message = `The export has nowhere to stage its rows. Run GRANT TEMPORARY ON DATABASE ${row?.name} for the account${given}.`;
      throw new DecantError('AccessDenied', message);
    }
    await this.session.write(
      `CREATE TEMPORARY TABLE ${TEMPORARY_TABLE} (${await this.#define(target)}) ON COMMIT DROP`,
    );
    return { table: TEMPORARY_TABLE, kind: 'numbered' };
  }

  async adopt(target: TargetTable, table: string): Promise<{ target: TargetTable; staging: Staging }> {
    const given = await readRelation(this.session.server, this.sql.quoteTable(table), 'destination.stagingTable');
    if (given.kind === 'v' || given.foreign) throw unfitStaging(table, 'is not a plain table');
    const { family } = await this.facts.readRelation();
    if (given.family.some((member) => family.includes(member))) {
      throw unfitStaging(table, `shares its rows with ${target.name}`);
    }
    return adoptColumns(target, table, given.columns, { shapeOf, fillerOf });
  }

  async createLoader(target: TargetTable, { table, kind, fillers = {} }: Staging): Promise<Loader> {
    const numbered = kind === 'numbered';
    const names = [...writtenNames(target), ...Object.keys(fillers), ...(numbered ? [POSITION] : [])];
    const sql = markAsCopying(`COPY ${this.sql.quoteTable(table)} (${names.map(quoteName)}) FROM STDIN`);
    const types = await (numbered ? this.#typesOf(target) : this.#narrowerTypes(target, table));
    return {
      sink: new CopySink(target, types, { fillers: Object.values(fillers), numbered }),
      batchBytes: BATCH_BYTES,
      write: async (batch, from, to) => {
        const rows = batch.bytes.subarray(batch.startOf(from), batch.startOf(to));
        if ((await this.session.server.copyIn(sql, [rows])) !== to - from) throw swallowed(table);
      },
    };
  }

  async createSink(target: TargetTable): Promise<CopySink> {
    return new CopySink(target, await this.#typesOf(target), { fillers: [], numbered: false });
  }

  async deleteSome(table: string): Promise<boolean> {
    await this.session.write(`DELETE FROM ${this.sql.quoteTable(table)}`);
    return true;
  }

  async describeValues(target: TargetTable): Promise<StagedValues> {
    const types = await this.#typesOf(target);
    const columns = target.columns.map((column, index) => {
      const { name, isEnum } = types[index] as NestedType;
      const respell = RESPELLINGS[name];
      const isRespelt = column.kind === 'text' && !respell && !isEnum && !KEPT_AS_SPELT.includes(name);
      return { ...column, ignored: column.generated || isRespelt, respell };
    });
    return { columns, asLoaded: (sink) => new AsLoaded(sink, target.columns, types, timesInUtc(target, {})) };
  }

  async readBack(_: TargetTable, { table }: Staging, columns: HashedColumn[], sink: RowSink): Promise<void> {
    const sql = `SELECT ${columns.map(withinRowModel)} FROM ${this.sql.quoteTable(table)}`;
    await (await prepareCopy(this.session.server, sql)).start(sink).read(() => false);
  }

  /** With the target's domains, so that COPY names the column that breaks one. */
  async #define(target: TargetTable): Promise<string> {
    const columns = await this.#columnsOf(target, writtenNames(target));
    const definitions = columns.map(({ column, definition }) => `${quoteName(column.name)} ${definition}`);
    return [`${POSITION} bigint NOT NULL`, ...definitions].join(', ');
  }

  async #typesOf(target: TargetTable): Promise<NestedType[]> {
    const names = target.columns.map(({ name }) => name);
    return (await this.#columnsOf(target, names)).map(({ type }) => type);
  }

  /** A user's staging table may have a shorter `varchar`, which would cut spaces that the target keeps. */
  async #narrowerTypes(target: TargetTable, table: string): Promise<NestedType[]> {
    const { columns } = await readRelation(this.session.server, this.sql.quoteTable(table), 'destination.stagingTable');
    const limitOf = ({ modifier }: NestedType): number => (modifier < 0 ? Infinity : modifier);
    return (
      await this.#columnsOf(
        target,
        target.columns.map(({ name }) => name),
      )
    ).map(({ column, type }) => {
      const its = columns.find((each) => each.column.name === column.name)?.type;
      return its && column.kind === 'text' && limitOf(its) < limitOf(type) ? its : type;
    });
  }

  async #columnsOf(target: TargetTable, names: string[]): Promise<TypedColumn[]> {
    return columnsNamed(await this.facts.readColumns(), names, target.name);
  }
}

/** Integers and text of another size are refused when they do not fit, and never changed. */
function shapeOf({ kind, sourceType }: TargetColumn): string {
  if (kind === 'integer') return kind;
  return sourceType.replace(/^character varying(\(\d+\))?/, 'text').replace(/^numeric\(\d+,/, 'numeric(');
}

function fillerOf({ kind, sourceType }: TargetColumn): string {
  if (kind === 'date' || kind === 'datetime' || kind === 'timestamp') return '2000-01-01';
  if (sourceType.endsWith('[]')) return '{}';
  return sourceType === 'uuid' ? '0'.repeat(32) : sourceType.startsWith('time') ? '00:00' : '0';
}

/** A date or a decimal that the row model cannot hold, such as infinity, counts as NULL on both sides. */
function withinRowModel({ name, kind, sourceType, ignored }: HashedColumn): string {
  if (ignored) return 'NULL';
  const value = kind === 'timestamp' ? `(${quoteName(name)} AT TIME ZONE 'UTC')` : quoteName(name);
  if (kind === 'date' || kind === 'datetime' || kind === 'timestamp') {
    return `CASE WHEN ${value} >= '0001-01-01' AND ${value} < '10000-01-01' THEN ${value} END`;
  }
  return sourceType.startsWith('numeric') && kind === 'decimal'
    ? `CASE WHEN scale(${value}) >= 0 THEN ${value} END`
    : value;
}

/** Gives the input's values as `withinRowModel` reads them back. */
class AsLoaded extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly columns: TargetColumn[],
    private readonly types: NestedType[],
    private readonly times: TimeConverter,
  ) {
    super(next);
  }

  override dateTime(index: number, given: DateTime): void {
    const value = this.times.convert(index, given);
    if (value.year < 1 || value.year > 9999) this.next.null(index);
    else this.next.dateTime(index, value);
  }

  override text(index: number, bytes: Buffer, start: number, end: number): void {
    const kind = this.columns[index]?.kind;
    if (kind === 'text') {
      this.next.text(index, bytes, start, end);
      return;
    }
    const text = bytes.toString('utf8', start, end);
    const { name, moneyPoint } = this.types[index] as NestedType;
    if (kind === 'float' || kind === 'double') this.next.double(index, Number(text.replace(/inf.*/i, 'Infinity')));
    else if (name === 'money') {
      const [whole, fraction = ''] = (moneyPoint ? text.split(moneyPoint) : [text]).map((part) =>
        part.replace(/\D/g, ''),
      );
      const amount = Buffer.from(`${/[-(]/.test(text) ? '-' : ''}${whole}.${fraction}`);
      this.next.decimal(index, amount, 0, amount.length);
    } else this.next.null(index);
  }
}
