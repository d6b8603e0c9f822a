import type { HashedColumn } from '../../../formats/checksum/row-hasher';
import { TEMPORAL_KINDS } from '../../../job/columns';
import { type Staging, type TargetColumn, type TargetTable, writtenNames } from '../../../job/export-steps';
import { findColumn } from '../../../job/export-target';
import type { RowSink } from '../../../job/row-sink';
import { ConvertingSink, timesInUtc } from '../../shared/input-times';
import { adoptColumns, POSITION, sha256Prefix, unfitStaging } from '../../shared/work-tables';
import type { Loader, StagedValues, StagingTables } from '../../table-writer';
import { streamRows } from '../row-stream';
import type { TimeKind } from '../sql';
import { BindSink } from './bind-sink';
import {
  type BoundColumn,
  declare,
  holdsCharacters,
  isPadded,
  POSITION_COLUMN,
  POSITION_TYPE,
  readTable,
  UUID_TYPE,
} from './bound-columns';
import { type BoundRows, withoutPadding } from './bound-values';
import { checkByPosition, sendAndRemove } from './checks';
import { boundLoader, insertInto, sendRows } from './loader';
import type { CheckedTable } from './read-back';
import type { JdbcTarget } from './target';
import { isMySql, type JdbcWriterSession } from './writer-session';

const FIELD = 'destination.stagingTable';

export class JdbcStaging implements StagingTables {
  constructor(
    private readonly session: JdbcWriterSession,
    private readonly facts: JdbcTarget,
  ) {}

  /**
   * The server copies the types, with their lengths, character sets and collations. Through an outer join, it copies
   * neither NOT NULL nor an identity.
   */
  async create(target: TargetTable, table: string): Promise<Staging> {
    const { dialect, sql } = this.session.server;
    const [quoted, position] = [sql.quoteTable(table), sql.quoteName(POSITION)];
    const names = writtenNames(target);
    if (target.parameters) {
      const columns = (await this.facts.columnsNamed(names)).map(
        (each) => `${sql.quoteName(each.column.name)} ${declare(this.session.server, each)}`,
      );
      await this.session.write(`CREATE TABLE ${quoted} (${position} ${POSITION_TYPE}, ${columns})`);
    } else await this.createLike(table, names, target.counter, [`CAST(0 AS ${POSITION_TYPE}) AS ${position}`]);
    const index = `INDEX ${sql.quoteName(`_decant_by_${sha256Prefix(table, 16)}`)} ON ${quoted} (${position})`;
    await this.#writeAny([
      ...(dialect.selectsInto ? [`CREATE UNIQUE CLUSTERED ${index}`] : []),
      `CREATE UNIQUE ${index}`,
    ]);
    if (target.match) {
      // A publish may look lines up by their key. Some types take no index.
      const byKey = `INDEX ${sql.quoteName(`_decant_on_${sha256Prefix(table, 16)}`)} ON ${quoted}`;
      await this.session.tryAny([`CREATE ${byKey} (${target.match.columns.map(sql.quoteName)})`]);
    }
    return { table, kind: 'numbered' };
  }

  /** An empty table with these of the target's columns, after `more`. */
  async createLike(table: string, names: string[], identity?: string, more: string[] = []): Promise<void> {
    const { dialect, sql } = this.session.server;
    const [quoted, source] = [sql.quoteTable(table), this.facts.quoted];
    // SQL Server's manual has a former identity as NOT NULL, unless it is in an expression that may be NULL.
    const counter = dialect.selectsInto && identity && sql.quoteName(identity);
    const columns = names
      .map(sql.quoteName)
      .map((name) => (name === counter ? `NULLIF(t.${name}, 0) AS ${name}` : `t.${name}`));
    const list = [...more, ...columns];
    const from = `FROM (SELECT 1 AS n FROM ${source} WHERE 1 = 0) o LEFT JOIN ${source} t ON 1 = 0`;
    await this.#writeAny([
      ...(dialect.selectsInto ? [`SELECT ${list} INTO ${quoted} ${from}`] : []),
      `CREATE TABLE ${quoted} AS SELECT ${list} ${from}`,
      `CREATE TABLE ${quoted} AS (SELECT ${list} ${from}) WITH NO DATA`,
      `CREATE TABLE ${quoted} AS SELECT ${list} ${from} WITH NO DATA`,
    ]);
    if (identity && dialect.allowNull) await this.session.tryAny([dialect.allowNull(quoted, sql.quoteName(identity))]);
  }

  async adopt(target: TargetTable, table: string): Promise<{ target: TargetTable; staging: Staging }> {
    const given = await readTable(this.session.server, table, FIELD);
    const { catalog } = this.session.server;
    const located = await catalog.locate(table);
    if (JSON.stringify(located) === JSON.stringify(await catalog.locate(target.name)))
      throw unfitStaging(table, `is ${target.name} itself`);
    if (await catalog.isTemporary(located)) throw unfitStaging(table, 'is a temporary table');
    const adopted = adoptColumns(target, table, given, { shapeOf, fillerOf });
    for (const own of await this.facts.columnsNamed(writtenNames(target))) {
      const { name } = own.column;
      if (digitsOf(own) !== digitsOf(findColumn(given, name) ?? own))
        throw unfitStaging(table, `has ${name} with another precision or scale than ${target.name}`);
    }
    const [labels, own] = [await this.#readLabels(table), await this.#readLabels(target.name)];
    const relabelled = writtenNames(target).find(
      (name) => labels.get(name.toLowerCase()) !== own.get(name.toLowerCase()),
    );
    if (relabelled) throw unfitStaging(table, `has ${relabelled} with other labels than ${target.name}`);
    return adopted;
  }

  async createLoader(target: TargetTable, staging: Staging): Promise<Loader> {
    const { sink, table, send } = await this.#prepare(target, staging);
    return boundLoader(sink, table.columns, async (rows) => {
      await send(rows);
      return staging.kind === 'numbered' ? checkByPosition(table, rows) : {};
    });
  }

  async createSink(target: TargetTable): Promise<BindSink> {
    return new BindSink(
      this.session.server.dialect,
      target,
      await this.facts.columnsNamed(writtenNames(target)),
      false,
    );
  }

  async createTrial(target: TargetTable, staging: Staging): Promise<Loader> {
    const { sink, table, send } = await this.#prepare(target, staging);
    return boundLoader(sink, table.columns, (rows) => sendAndRemove(table, rows, send));
  }

  async deleteSome(table: string): Promise<boolean> {
    await this.session.write(`DELETE FROM ${this.session.server.sql.quoteTable(table)}`);
    return true;
  }

  async describeValues(target: TargetTable): Promise<StagedValues> {
    const bound = await this.facts.columnsNamed(target.columns.map(({ name }) => name));
    const columns = target.columns.map((column, index): HashedColumn => {
      const its = bound[index] as BoundColumn;
      const ignored = column.generated || (column.kind === 'text' && !holdsCharacters(its));
      const respell = isPadded(its) ? withoutPadding : undefined;
      const nullMarker =
        this.session.server.dialect.emptyIsNull && (column.kind === 'text' || column.kind === 'binary')
          ? ''
          : undefined;
      return { ...column, ignored, respell, nullMarker, instants: column.kind === 'timestamp' ? 'all' : undefined };
    });
    const times = timesInUtc(target, {});
    return { columns, asLoaded: (sink) => new ConvertingSink(sink, times) };
  }

  async readBack(target: TargetTable, staging: Staging, columns: HashedColumn[], sink: RowSink): Promise<void> {
    const { server } = this.session;
    const { table } = await this.#prepare(target, staging);
    const written = writtenNames(target);
    const reads = columns.map(({ name, ignored }) => (ignored ? undefined : table.columns[written.indexOf(name)]));
    const list = reads.map((read, index) => `${read ? server.sql.quoteName(read.column.name) : 0} AS c${index}`);
    const all = reads.map((read) => read ?? POSITION_COLUMN);
    await streamRows(server, `SELECT ${list} FROM ${table.quoted}`, all, sink).read(() => false);
  }

  async #prepare(
    target: TargetTable,
    { table, kind, fillers = {} }: Staging,
  ): Promise<{ sink: BindSink; table: CheckedTable; send(rows: BoundRows): Promise<number> }> {
    const { server } = this.session;
    const { sql } = server;
    const numbered = kind === 'numbered';
    const written = await this.facts.columnsNamed(writtenNames(target));
    const given = numbered ? [] : await readTable(server, table, FIELD);
    const columns = numbered
      ? [...written, POSITION_COLUMN]
      : written.map((each) => findColumn(given, each.column.name) ?? each);
    const literalFor = (column: TargetColumn): string =>
      TEMPORAL_KINDS.includes(column.kind)
        ? sql.literal(column.kind as TimeKind, fillerOf(column))
        : sql.quoteText(fillerOf(column));
    const fixed = given
      .filter(({ column }) => Object.hasOwn(fillers, column.name))
      .map(({ column }): [string, string] => [column.name, literalFor(column)]);
    const quoted = sql.quoteTable(table);
    const insert = insertInto(server, quoted, columns, { fixed });
    return {
      sink: new BindSink(server.dialect, target, written, numbered),
      table: { session: server, quoted, columns, key: numbered ? [written.length] : [], round: target.round === true },
      send: (rows) => sendRows(server, insert, rows),
    };
  }

  /** The types of MySQL's ENUM and SET columns, whose labels the driver does not give. By names in lower case. */
  async #readLabels(table: string): Promise<Map<string, string>> {
    const { server } = this.session;
    const rows = isMySql(server) ? await server.queryValues(`SHOW COLUMNS FROM ${server.sql.quoteTable(table)}`) : [];
    return new Map(
      rows.flatMap(([name, type]) => (name && type?.match(/^(enum|set)\(/) ? [[name.toLowerCase(), type]] : [])),
    );
  }

  async #writeAny(statements: string[]): Promise<void> {
    const refusal = await this.session.tryAny(statements);
    if (refusal) throw refusal;
  }
}

/** Integers and text of another size are refused when they do not fit, and never changed. */
function shapeOf({ kind, sourceType, scale, padding }: TargetColumn): string {
  if (kind === 'integer') return kind;
  const name = sourceType.replace(' identity', '');
  return `${kind === 'decimal' || (kind === 'text' && !padding) ? name.replace(/\(.*/, '') : name} ${scale}`;
}

/** What decides how a number or a parsed value is rounded, where its `sourceType` may not show that. */
function digitsOf(bound: BoundColumn): string {
  const { column, field } = bound;
  if (column.kind === 'decimal' && column.precision) return String(field.scale);
  const isParsed = column.kind === 'text' && !holdsCharacters(bound);
  return isParsed || ['decimal', 'float', 'double'].includes(column.kind) ? `${field.precision} ${field.scale}` : '';
}

function fillerOf({ kind, sourceType }: TargetColumn): string {
  const times: Record<string, string> = { date: '2000-01-01', time: '00:00:00' };
  if (TEMPORAL_KINDS.includes(kind)) return times[kind] ?? '2000-01-01 00:00:00';
  return UUID_TYPE.test(sourceType) ? '00000000-0000-0000-0000-000000000000' : '0';
}
