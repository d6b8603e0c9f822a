import { replayValue, ValueRecorder } from '../../bytes/recorded-values';
import type { Connection, ResultField } from '../../databases/database';
import { describeSelect, indexOfName } from '../../databases/shared/statements';
import { FileValues } from '../../formats/checksum/file-values';
import { openEncoder, shapeOf } from '../../formats/create-encoder';
import type { Column } from '../../job/columns';
import { DecantError, tooManyBadRows } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { Comparison, Verdict } from '../../job/proof';
import { type Altered, withColumns } from '../../job/result';
import type { RowSink } from '../../job/row-sink';
import type { Access } from '../../lake/access';
import { BadRowFilter } from '../bad-rows/filter';
import { orderColumns } from '../incremental/schema-drift';
import { openStoredRows } from '../merge/stored-rows';
import { prepareMasked } from '../personal-data';
import { deletionColumn, probeSource, withSource } from '../source';
import { wholeStatement } from '../splits/plan-splits';
import { compareSides } from './differences';

/** Compares a finished directory or table with what the job's source holds now. It reads on one connection, from one snapshot. */
export async function verifyImport(access: Access, job: CheckedImportJob, signal: AbortSignal): Promise<Verdict> {
  const stored = await openStoredRows(access, job, signal);
  return withSource(access, job, signal, async (connection) => {
    const probe = await probeSource(connection, job.source, deletionColumn(connection, job));
    const unordered = await wholeStatement(connection, job, probe);
    await connection.reading.begin(probe.statement, { isSnapshot: true });

    const inFileOrder = orderColumns(probe.columns, stored.order ?? []);
    const held = await stored.columnsOfFiles(inFileOrder);
    // The newer a column is, the fewer files have it, so each file has the first so many.
    const holders = (column: Column): number => held.filter((each) => each.includes(column)).length;
    const columns = inFileOrder.toSorted((a, b) => holders(b) - holders(a));
    const isMoved = columns.some((column, index) => column !== probe.columns[index]);
    const names = columns.map(({ name }) => name);
    const sql = isMoved
      ? `SELECT ${names.map(connection.dialect.quoteName).join(', ')} FROM (${unordered}\n) decant_source`
      : unordered;
    const key = (await chooseComparisonKey(connection, unordered, job)).map((at) =>
      columns.indexOf(probe.columns[at] as Column),
    );

    const rules = { format: job.format, columnTypes: job.columnTypes, columns, ...(await stored.encoding(columns)) };
    const shape = shapeOf(rules);
    const values = new FileValues(shape);
    const files = held.map(({ length }, file) => ({ file, width: length }));

    let altered: Altered = {};
    let badRows: number | undefined;
    /** The first `width` columns, in these files. */
    const compare = (width: number, among: typeof files): Promise<Comparison> =>
      compareSides({
        columns: values.columns.map((column, index) => ({ ...column, ignored: index >= width })),
        key: key.filter((index) => index < width),
        async source(sink) {
          const select = await prepareMasked(connection, job.source, sql);
          const zoned = columns.map((column, index) => ({
            ...select.columns[index],
            ...column,
            zone: select.columns[index]?.zone,
          }));
          // The tap passes nothing on, so the encoder only applies its rules.
          const encoder = await openEncoder({ ...rules, columns: zoned, tap: () => values.expect(sink) });
          const max = job.badRows?.max;
          const judged = { ...rules, columns: zoned, mergeKey: job.incremental?.mergeKey };
          const filter = max ? new BadRowFilter(encoder.sink, judged) : undefined;
          await select.start(filter ?? encoder.sink).read(() => false);
          badRows = filter?.badRows;
          // Each run of an incremental load may have set so many aside.
          if (max && !job.incremental && (badRows ?? 0) > max) throw new DecantError('BadValue', tooManyBadRows(max));
          altered = encoder.altered;
        },
        async files(all) {
          const deletedAt =
            job.incremental?.softDelete === undefined ? -1 : columns.indexOf(probe.columns.at(-1) as Column);
          const sink = deletedAt < 0 ? all : new LiveRows(columns.length, deletedAt, all);
          for (const each of among) {
            await stored.read(each.file, { ...shape, columns: shape.columns.slice(0, each.width) }, sink);
          }
        },
      });
    // Any other copy must have every column in every file.
    const onlyAppends =
      job.destination.ifExists === 'append' && !job.incremental?.mergeKey && job.incremental?.mode !== 'log';
    const widths = onlyAppends ? files.map(({ width }) => width) : [];
    const [least = columns.length, ...wider] = [...new Set(widths)].sort((a, b) => a - b);
    let comparison = await compare(least, files);
    for (const width of wider) {
      const newer = files.filter((file) => file.width >= width);
      if (comparison.matches) comparison = withChanged(comparison, await compare(width, newer));
    }

    await connection.reading.confirm?.(probe.statement);
    await stored.checkUnchanged?.();
    return {
      dir: stored.name,
      key: key.map((index) => names[index] as string),
      addedColumns: least < columns.length ? names.slice(least) : undefined,
      ...withColumns(altered),
      badRows,
      ...comparison,
    };
  });
}

/** Leaves out the rows that a mirror keeps with a time of deletion. */
class LiveRows extends ValueRecorder {
  constructor(
    width: number,
    private readonly deletedAt: number,
    private readonly next: RowSink,
  ) {
    super(width);
  }

  endRow(): void {
    const { out, next } = this;
    if (this.isNull(this.deletedAt)) {
      for (let at = 0, column = 0; at < out.length; ) at = replayValue(out.bytes, out.view, at, column++, next);
      next.endRow();
    }
    out.clear();
  }
}

/** The newer files have only some of the rows, so all that counts in them is a row that has changed. */
function withChanged(common: Comparison, newer: Comparison): Comparison {
  const { changed } = newer.differences;
  const isComplete = common.isComplete && newer.isComplete;
  return { ...common, matches: changed.count === 0, differences: { ...common.differences, changed }, isComplete };
}

/** The merge key, or the primary key of the first table, or the split column, or else the whole row. */
async function chooseComparisonKey(connection: Connection, sql: string, job: CheckedImportJob): Promise<number[]> {
  const fields = await describeSelect(connection, sql, 'source.table');
  const first = fields.find(({ origin }) => origin);
  const primary =
    first?.origin && (await connection.catalog.readIndexes(first.origin)).find(({ isPrimary }) => isPrimary);
  const tableOf = (field?: ResultField): string | undefined => field?.qualifier ?? field?.origin?.table;
  const names = fields.map(({ column }) => column.name);
  const named = (written: string): number => indexOfName(connection.dialect, names, written);
  const candidates = [
    job.incremental?.mergeKey?.map(named),
    primary?.columns.map((name) =>
      fields.findIndex((field) => tableOf(field) === tableOf(first) && field.origin?.column === name),
    ),
    job.split.by === undefined ? undefined : [named(job.split.by.replace(/^.*\./, ''))],
  ];
  return candidates.find((key) => key && !key.includes(-1)) ?? [...names.keys()];
}
