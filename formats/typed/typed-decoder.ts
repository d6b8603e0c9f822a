import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { InputFormat } from '../../job/format';
import { type RowSink, ValueError } from '../../job/row-sink';
import { type BadRecords, findFaults, type InputRecord } from '../bad-records';
import type { Decoder, FileRange, InputFile, ReadPosition, RecordStream } from '../decoder';
import { linesOf } from '../lines/line-writer';
import { matchFields } from './names';
import { PlainColumns } from './plain-columns';
import { spellValue } from './spell-value';
import type { TimeRules } from './time-reader';
import type { ColumnBatch, FileField, TypedFile } from './typed-file';
import { feederOf, type ValueFeeder } from './value-feeders';
import type { Raw } from './value-type';
import { Zone } from './zone';

/**
 * Reads one Parquet or Avro file.
 *
 * An export gives its `format`. A merge or a check gives none, and reads times as an import adds them to such a
 * file: an integer is Sqoop's milliseconds, and an instant a wall clock in the zone.
 */
export class TypedDecoder implements Decoder {
  readonly #rowsBefore = new Map<number, number>();

  constructor(
    private readonly typed: TypedFile,
    private readonly epochZone: Zone | undefined,
    private readonly format?: Pick<InputFormat, 'epochUnit'>,
  ) {}

  async fieldNames(): Promise<string[]> {
    return this.typed.schema.fields.map(({ name, columnName }) => columnName ?? name);
  }

  async cut(file: InputFile, count: number): Promise<FileRange[]> {
    const starts = [0, ...(await this.typed.cutPoints(count))];
    return starts.map((start, index) => ({ start, end: starts[index + 1] ?? file.bytes }));
  }

  open(file: InputFile, range: FileRange, columns: Column[], sink: RowSink, from?: ReadPosition): RecordStream {
    const { schema, types, bySpark } = this.typed;
    const names = columns.map(({ name }) => name);
    const fields = matchFields(names, schema.fields).map(
      (field, index) => field ?? missing(file, names[index], schema.fields),
    );
    const rules = {
      zone: schema.zone ? new Zone(schema.zone) : this.epochZone,
      // Spark's JDBC reader turns wall clocks into instants, in a zone that only the user knows.
      holdsClocks: schema.zone !== undefined || !this.format || (bySpark && this.epochZone !== undefined),
    };
    const slots = fields.map((field, index) => ({
      type: types.get(field) ?? field.stored ?? unreadable(file, field),
      index,
      column: columns[index] as Column,
      sink,
      rules: { ...rules, ...this.#unitOf(field) },
    }));
    const feeders = slots.map((slot) => feederOf(slot.type, slot));
    const skip = from?.line ?? 0;
    const lines = linesOf(sink);
    const plain = lines && new PlainColumns(lines, slots);
    return new TypedStream(this.typed.batches(range, fields, skip, plain !== undefined), feeders, sink, plain, skip, {
      explain: async (error, line) => {
        const place = await this.describe(file, range, line);
        return new DecantError('BadValue', `${place}, column ${names[error.column]}: ${error.message}`, error.field);
      },
      spell: async (line, row) => ({
        file: file.name,
        line: await this.numberOf(range, line),
        place: await this.describe(file, range, line),
        values: slots.map(({ type, index, column, rules }) => spellValue(type, row[index] as Raw, column, rules)),
      }),
    });
  }

  /** The number in the whole file of a range's row. */
  async numberOf({ start }: FileRange, line: number): Promise<number> {
    if (!this.#rowsBefore.has(start)) this.#rowsBefore.set(start, await this.typed.rowsBefore(start));
    return (this.#rowsBefore.get(start) as number) + line;
  }

  async describe(file: InputFile, range: FileRange, line: number): Promise<string> {
    return `${file.name}, row ${await this.numberOf(range, line)}`;
  }

  /** Sqoop reads any integer as milliseconds for a column of times, though a plain number may count something else. */
  #unitOf({ name }: FileField): Pick<TimeRules, 'epochUnit' | 'isMillis'> {
    const { sqoopTypes, numbers } = this.typed.schema;
    if (!this.format) return { epochUnit: 'sqoop', isMillis: true };
    const { epochUnit } = this.format;
    if (!sqoopTypes) return { epochUnit, isMillis: false };
    const isMillis = !numbers?.includes(name);
    return { epochUnit: isMillis && numbers ? 'sqoop' : (epochUnit ?? 'sqoop'), isMillis };
  }
}

function missing(file: InputFile, column: string | undefined, fields: FileField[]): never {
  const names = fields.map(({ name }) => name).join(', ');
  const message = `${file.name} has no field for column ${column}. List the columns that the files have in \`destination.columns\`. Its fields are: ${names}.`;
  throw new DecantError('BadValue', message);
}

function unreadable(file: InputFile, { name }: FileField): never {
  const message = `${file.name}: field ${name} holds a type that Decant cannot read, such as a variant or a geometry. Write it as a string, or leave it out of \`destination.columns\`.`;
  throw new DecantError('BadValue', message);
}

interface RowNamer {
  explain(error: ValueError, line: number): Promise<DecantError>;
  spell(line: number, row: Raw[]): Promise<InputRecord>;
}

/** Both parts of its cursor count the rows that lie behind it in the range. */
class TypedStream implements RecordStream {
  rows = 0;
  line = 0;
  readonly #batches: AsyncIterator<ColumnBatch>;
  #batch: ColumnBatch = { rows: 0, columns: [] };
  #next = 0;
  /** The batches that may be recalled, each with the line before its first. */
  #kept: (ColumnBatch & { before: number })[] = [];

  constructor(
    batches: AsyncIterable<ColumnBatch>,
    private readonly feeders: ValueFeeder[],
    private readonly sink: RowSink,
    private readonly plain: PlainColumns | undefined,
    private readonly skipped: number,
    private readonly namer: RowNamer,
  ) {
    this.#batches = batches[Symbol.asyncIterator]();
  }

  get cursor(): ReadPosition {
    return { offset: this.skipped + this.rows, line: this.skipped + this.rows };
  }

  async read(enough: () => boolean, bad?: BadRecords): Promise<boolean> {
    try {
      while (!this.#feedBatch(enough, bad)) {
        const next = await this.#batches.next();
        if (next.done) return false;
        this.#batch = next.value;
        this.#next = 0;
        if (!bad) continue;
        this.#kept = this.#kept.filter(({ before, rows }) => before + rows >= bad.keepsFrom);
        this.#kept.push({ ...next.value, before: this.skipped + this.rows });
      }
      return true;
    } catch (error) {
      throw error instanceof ValueError ? await this.namer.explain(error, this.line) : error;
    }
  }

  recall(line: number): Promise<InputRecord> {
    const kept = this.#kept.findLast((each) => each.before < line) as ColumnBatch & { before: number };
    return this.namer.spell(
      line,
      this.feeders.map((_, column) => valueAt(kept, line - kept.before - 1, column)),
    );
  }

  async close(): Promise<void> {
    await this.#batches.return?.();
  }

  /** Returns whether it was `enough` that stopped it. */
  #feedBatch(enough: () => boolean, bad?: BadRecords): boolean {
    const { rows } = this.#batch;
    const feed = this.#feedValue.bind(this);
    while (this.#next < rows) {
      const before = this.skipped + this.rows;
      const written = bad ? 0 : this.plain?.write(this.#batch, this.#next, before, feed);
      if (!written) {
        this.line = before + 1;
        if (!bad) this.#feedRow(this.#next, 0);
        else if (bad.admits(this.line)) this.#tryRow(this.#next, bad);
      }
      this.#next += written || 1;
      this.rows += written || 1;
      if (enough()) return true;
    }
    return false;
  }

  #tryRow(row: number, bad: BadRecords): void {
    try {
      this.#feedRow(row, 0);
    } catch (error) {
      bad.add(this.line, findFaults(error, this.#feedRow.bind(this, row)));
    }
  }

  #feedRow(row: number, first: number): void {
    for (let column = first; column < this.feeders.length; column++) this.#feedValue(row, column);
    this.sink.endRow();
  }

  #feedValue(row: number, column: number): void {
    const value = valueAt(this.#batch, row, column);
    if (value === null) this.sink.null(column);
    else (this.feeders[column] as ValueFeeder)(value);
  }
}

function valueAt({ columns, packed }: ColumnBatch, row: number, column: number): Raw {
  const values = packed?.[column];
  return values ? values.at(row) : ((columns[column] as ArrayLike<Raw>)[row] as Raw);
}
