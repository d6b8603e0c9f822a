import type { Column } from '../../../job/columns';
import type { InputFormat } from '../../../job/format';
import type { RowSink } from '../../../job/row-sink';
import type { Decoder, FileRange, InputFile, ReadPosition, RecordStream } from '../../decoder';
import { Content, resolveEncoding } from './content';
import { guessForeignFormat } from './explain';
import { type Origin, originOf, resolveInputDialect, type TextInputFormat } from './input-dialect';
import { TextSyntax } from './syntax';
import { cutText, TextFile } from './text-file';
import { TextStream } from './text-stream';

const SAMPLE_RECORDS = 1000;

export interface FirstRecord {
  /** The start of each. */
  fields: string[];
  /** Whether the last is empty, in the records that follow too. */
  mayEndInDelimiter: boolean;
}

/** Reads delimited text. */
export class DelimitedDecoder implements Decoder {
  readonly #encoding: string;
  readonly #syntaxes = new Map<Origin, TextSyntax>();

  constructor(
    private readonly format: InputFormat,
    private readonly hiveNull?: string,
    private readonly origin?: Origin,
  ) {
    // So that a format which cannot work is refused before any file is read.
    resolveInputDialect(format, 'unknown');
    this.#encoding = resolveEncoding(format.encoding);
  }

  /** For files that are known to be in this format, so that nothing in them can mean something else. */
  static forRecorded(format: TextInputFormat): DelimitedDecoder {
    return new DelimitedDecoder({ ...format, type: 'text', header: false, encoding: 'utf-8' }, undefined, 'recorded');
  }

  async fieldNames(file: InputFile): Promise<string[] | undefined> {
    return (await this.#asText(file).header())?.names;
  }

  cut(file: InputFile, count: number): Promise<FileRange[]> {
    return cutText(this.#asText(file), count);
  }

  open(file: InputFile, range: FileRange, columns: Column[], sink: RowSink, from?: ReadPosition): RecordStream {
    return new TextStream(this.#asText(file), range, columns, sink, from);
  }

  /** For a whole file with no header: feeds the sink only `wanted`, which are among the columns that it holds. */
  openSome(file: InputFile, held: Column[], wanted: Column[], sink: RowSink): RecordStream {
    return new TextStream(this.#asText(file), { start: 0, end: file.bytes }, wanted, sink, undefined, held);
  }

  /** As many of `columns` as the first record has fields, since a file may be older than the last of them. */
  async columnsHeld(file: InputFile, columns: Column[]): Promise<Column[]> {
    return columns.slice(0, (await this.firstRecord(file))?.fields.length);
  }

  /** Undefined if there is none, or if it is not in this dialect. */
  async firstRecord(file: InputFile): Promise<FirstRecord | undefined> {
    const text = this.#asText(file);
    let first: FirstRecord | undefined;
    await text.survey(async (reader) => {
      if (!(await reader.nextFilled())) return;
      const fields = reader.samples();
      if (fields.length === 1 && guessForeignFormat(fields, text.dialect) !== undefined) return;
      first = { fields, mayEndInDelimiter: false };
      for (let seen = 1; !first.mayEndInDelimiter && reader.count === fields.length; seen++) {
        if (!reader.isEmpty(fields.length - 1)) return;
        first.mayEndInDelimiter = seen === SAMPLE_RECORDS || !(await reader.nextFilled());
      }
    });
    return first;
  }

  describe(file: InputFile, range: FileRange, line: number): Promise<string> {
    return this.#asText(file).describe(range, line);
  }

  #asText(file: InputFile): TextFile {
    const { format, hiveNull, origin = originOf(file.name) } = this;
    const syntax = this.#syntaxes.get(origin) ?? new TextSyntax(resolveInputDialect(format, origin, hiveNull));
    this.#syntaxes.set(origin, syntax);
    const { dialect } = syntax;
    return new TextFile(new Content(file, this.#encoding, dialect.record), dialect, syntax, format.header);
  }
}
