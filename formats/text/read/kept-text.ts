import { CR, LF } from './marks';
import { RecordParser } from './record-parser';
import type { TextSyntax } from './syntax';

/** The latest records of a text as they were written, since the parser undoes escapes in its own copy. */
export class KeptText {
  readonly #chunks: { offset: number; bytes: Buffer }[] = [];
  /** For each record: its line, its start and its end. */
  readonly #records: number[] = [];

  constructor(
    private readonly syntax: TextSyntax,
    private end: number,
  ) {}

  /** Takes the next chunk, and drops the records before `keepsFrom`. */
  add(chunk: Buffer, keepsFrom: number): void {
    const passed = this.#indexOf(keepsFrom);
    // With no later record so far, one may have begun where the last ended.
    const needed = this.#records[passed + 1] ?? this.#records[passed - 1] ?? 0;
    this.#records.splice(0, passed);
    while (this.#chunks.length > 1 && (this.#chunks[1]?.offset as number) <= needed) this.#chunks.shift();
    this.#chunks.push({ offset: this.end, bytes: Buffer.from(chunk) });
    this.end += chunk.length;
  }

  note(line: number, start: number, end: number): void {
    this.#records.push(line, start, end);
  }

  recall(line: number): { bytes: Buffer; fields: string[] } {
    const index = this.#indexOf(line);
    const [start, end] = this.#records.slice(index + 1, index + 3) as [number, number];
    const whole = Buffer.concat(
      this.#chunks.map(({ offset, bytes }) => bytes.subarray(Math.max(0, start - offset), Math.max(0, end - offset))),
    );
    // Any offset but 0, at which the parser would look for a byte-order mark.
    const parser = new RecordParser(this.syntax, 1, 0, whole.length);
    parser.add(whole);
    parser.add(undefined);
    parser.next();
    const fields = Array.from({ length: parser.count }, (_, field) =>
      parser.window.bytes.toString('utf8', parser.starts[field], parser.ends[field]),
    );
    return { bytes: this.#withoutDelimiter(whole), fields };
  }

  #withoutDelimiter(bytes: Buffer): Buffer {
    const { record } = this.syntax;
    const bare = bytes.subarray(-record.length).equals(record) ? bytes.subarray(0, -record.length) : bytes;
    const endsInReturn = record[0] === LF && bare.at(-1) === CR && this.syntax.dialect.name !== 'mysql';
    return endsInReturn ? bare.subarray(0, -1) : bare;
  }

  /** Of the first record at or after a line. */
  #indexOf(line: number): number {
    let [low, high] = [0, this.#records.length / 3];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#records[middle * 3] as number) < line) low = middle + 1;
      else high = middle;
    }
    return low * 3;
  }
}
