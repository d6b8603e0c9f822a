// Reads on past the bad records of a text.
//
// A line break that nothing protects cuts a row into two lines. In the row's first or last value, it leaves one of them
// with a field for every column, and that line would load with part of its value. So a line with the wrong number of
// fields takes its neighbour with it, wherever it could be a part of that.
import type { Column } from '../../../job/columns';
import type { BadRecords, Fault } from '../../bad-records';
import { KeptText } from './kept-text';
import { Form } from './marks';
import type { TextSyntax } from './syntax';
import type { RecordReader } from './text-file';

/** Bounds the kept text where few of its bytes reach the sink. */
const MOST_BYTES_AT_ONCE = 16 * 2 ** 20;
/** A number, a date or a time. */
const DIGITS = /^\s*[-+]?\d[\d.:T +-]*$/;

const MEND = 'If so, join the two and protect the break. If not, send this line again as it is.';
const CUT_AT_END = `the next line is no row, and may be the rest of this one's last value, after a line break. ${MEND}`;
const CUT_AT_START = `the line before is no row, and may be the start of this one's first value, before a line break. ${MEND}`;
const AT_A_CUT = 'it may be part of its neighbour, which another connection loads';

/** The stream's own work on the reader's record. */
export interface SiftedText {
  reader: RecordReader;
  syntax: TextSyntax;
  columns: Column[];
  /** The place of each column in a record of `width` fields. */
  fields: number[];
  width: number;
  /** Whether another range has the record before the first, and the one after the last. */
  followsCut: boolean;
  precedesCut: boolean;
  isNoRecord(): boolean;
  /** More than `width` if lines end in a delimiter. */
  rowWidth(): number;
  feed(): void;
  faultsOf(error: unknown): Fault[];
  /** Moves the cursor past it. */
  pass(): void;
}

export class Sifter {
  readonly kept: KeptText;
  readonly #startsInText: boolean;
  readonly #endsInText: boolean;
  /** The first field that is not text. Later ones may be out of place in a line that has too many. */
  readonly #typedField: number;
  /** Whether the reader's record is still to be fed. */
  #isWaiting = false;
  #stoppedAt: number;
  #isFirst = true;
  /** The line of the record before, if it was loaded and nothing shows that its last value is whole. */
  #openLine = 0;
  /** The record before, if it may be the start of the next one's first value. */
  #head: { line: number; faults: Fault[] } | undefined;

  constructor(
    private readonly bad: BadRecords,
    private readonly text: SiftedText,
  ) {
    const { reader, columns, fields, width } = text;
    const isText = (index: number): boolean => ['text', 'binary'].includes(columns[index]?.kind ?? '');
    this.#startsInText = isText(fields.indexOf(0));
    this.#endsInText = isText(fields.indexOf(width - 1));
    this.#typedField = Math.min(...fields.filter((_, index) => !isText(index)));
    this.#stoppedAt = reader.offset;
    this.kept = new KeptText(text.syntax, reader.offset);
    reader.onChunk = (chunk) => this.kept.add(chunk, bad.keepsFrom);
  }

  /** Returns whether it stopped before the window's end. It stops only once it has seen that the next record is no part of the last. */
  siftWindow(enough: () => boolean): boolean {
    const { text } = this;
    const { reader } = text;
    while (this.#isWaiting || reader.next()) {
      if (text.isNoRecord()) continue;
      const isWhole = reader.count === text.width || reader.count === text.rowWidth();
      const mayBeTail = !isWhole && this.#mayBeTail();
      const isJoined = isWhole ? this.#head !== undefined : mayBeTail && this.#openLine > 0;
      const isDue = !this.#isWaiting && !isJoined && (enough() || reader.offset - this.#stoppedAt > MOST_BYTES_AT_ONCE);
      this.#isWaiting = isDue;
      if (isDue) {
        this.#stoppedAt = reader.offset;
        return true;
      }
      if (isJoined && mayBeTail) this.bad.add(this.#openLine, [{ reason: CUT_AT_END }]);
      this.#sift(isWhole, mayBeTail);
      text.pass();
      this.#isFirst = false;
    }
    return false;
  }

  end(): void {
    if (this.#head && this.text.precedesCut) this.bad.add(this.#head.line, atCut(this.#head.faults));
  }

  #sift(isWhole: boolean, mayBeTail: boolean): void {
    const { text, bad } = this;
    const { line, count, forms, recordOffset, offset } = text.reader;
    const followsHead = isWhole && this.#head !== undefined;
    this.#openLine = 0;
    this.#head = undefined;
    this.kept.note(line, recordOffset, offset);
    if (!bad.admits(line)) return;
    try {
      text.feed();
    } catch (error) {
      const faults = text.faultsOf(error);
      bad.add(line, mayBeTail && this.#isFirst && text.followsCut ? atCut(faults) : faults);
      if (!isWhole && count === 1 && this.#startsInText && forms[0] === Form.bare) this.#head = { line, faults };
      return;
    }
    if (followsHead && forms[0] === Form.bare) bad.add(line, [{ reason: CUT_AT_START }]);
    else if (count === text.width && forms[count - 1] === Form.bare) this.#openLine = line;
  }

  /** Whether a record with the wrong number of fields may be the rest of a last value. It is not if it starts as rows do. */
  #mayBeTail(): boolean {
    const { reader, width } = this.text;
    if (!this.#endsInText || reader.count === 1) return this.#endsInText;
    if (this.#typedField === Infinity) return reader.count < width;
    return this.#typedField >= reader.count || !DIGITS.test(reader.textOf(this.#typedField));
  }
}

function atCut(faults: Fault[]): Fault[] {
  return faults.map((fault) => ({ ...fault, doubt: fault.doubt ?? AT_A_CUT }));
}
