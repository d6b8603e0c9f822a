import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecantError } from '../../../job/errors';
import { ValueError } from '../../../job/row-sink';
import { type Cell, encodeRows, MYSQL_DELIMITERS } from './encode';

interface Syntax {
  field: string;
  record: string;
  enclosure?: string;
  escape?: string;
  /** What each escaped letter stands for, where not for itself. */
  sequences?: Record<string, string>;
  isNull(value: string, enclosed: boolean): boolean;
}

/** A reader that shares nothing with the writer. Like most, it drops a byte-order mark and ends a line at CR. */
function parse(file: string, { field, record, enclosure, escape: escaper, sequences, isNull }: Syntax) {
  const input = [...file.replace(/^\uFEFF/, '')];
  const endsField = (next: string) => next === field || next === record || (record === '\n' && next === '\r');
  const rows: (string | null)[][] = [[]];
  while (input.length > 0) {
    const enclosed = input[0] === enclosure;
    if (enclosed) input.shift();
    let value = '';
    for (;;) {
      if (!enclosed && endsField(input[0])) break;
      const next = input.shift();
      if (next === undefined) throw new Error('The file ends inside a field');
      if (enclosed && next === enclosure) {
        if (escaper !== enclosure || input[0] !== enclosure) break;
        value += input.shift();
      } else if (next === escaper && escaper !== enclosure) {
        const escaped = input.shift() as string;
        value += sequences?.[escaped] ?? escaped;
      } else value += next;
    }
    rows.at(-1)?.push(isNull(value, enclosed) ? null : value);
    const separator = input.shift() as string;
    if (!endsField(separator)) throw new Error('An enclosed value is followed by more text');
    if (separator !== field) rows.push([]);
  }
  return rows.slice(0, -1);
}

const CHARACTERS = [...',\n\r"\'\\\0\t\x1a -:.1nþÿ😀😁'];
const character = fc.constantFrom(...CHARACTERS);
const textValue = fc
  .array(fc.constantFrom(...CHARACTERS, '\uFEFF', 'null', 'NULL', 'a'), { maxLength: 4 })
  .map((parts) => parts.join(''));
const rowsOfCells = fc.array(
  fc.tuple(
    fc.option(textValue).map((value): Cell => ['text', value]),
    fc.constantFrom('-1.50', '20', null).map((value): Cell => ['decimal', value]),
    fc.constantFrom('-11:02:03.5', null).map((value): Cell => ['time', value]),
    fc.option(textValue).map((value): Cell => ['text', value]),
  ),
  { minLength: 1, maxLength: 2 },
);
const valuesOf = (rows: Cell[][]) => rows.map((row) => row.map(([, value]) => value));
const bare = (marker: string) => (value: string, enclosed: boolean) => value === marker && !enclosed;
const RFC_4180 = { field: ',', record: '\n', enclosure: '"', escape: '"' };
const SEQUENCES = { 0: '\0', n: '\n', r: '\r', Z: '\x1a' };

test.each<[object, Syntax]>([
  [{}, { ...RFC_4180, isNull: bare('null') }],
  [{ spelling: 'mysqldump' }, { ...RFC_4180, isNull: bare('NULL') }],
  [
    { spelling: 'mysqldump', delimiters: MYSQL_DELIMITERS },
    { ...RFC_4180, ...MYSQL_DELIMITERS, sequences: SEQUENCES, isNull: bare('NULL') },
  ],
])('%j carries every value', (format, syntax) => {
  fc.assert(
    fc.property(rowsOfCells, (rows) => {
      expect(parse(encodeRows(rows, { format }).text, syntax)).toEqual(valuesOf(rows));
    }),
    { seed: 2, numRuns: 500 },
  );
});

test("whatever a job's delimiters accept reads back, and an escape accepts all but the null marker", () => {
  const optional = fc.option(character, { nil: undefined, freq: 3 });
  const dialects = fc
    .record({
      field: character,
      record: fc.oneof(fc.constant('\n'), character),
      enclosure: optional,
      escape: optional,
      encloseAll: fc.boolean(),
    })
    .chain((delimiters) => fc.constantFrom(delimiters, delimiters, { ...delimiters, escape: delimiters.enclosure }));
  let accepted = 0;
  fc.assert(
    fc.property(dialects, rowsOfCells, (delimiters, rows) => {
      let file: string;
      try {
        file = encodeRows(rows, { format: { delimiters } }).text;
      } catch (error) {
        if (error instanceof DecantError) return;
        if (!(error instanceof ValueError)) throw error;
        if (delimiters.escape !== undefined) expect(valuesOf(rows).flat()).toContain('null');
        return;
      }
      accepted++;
      expect(parse(file, { ...delimiters, isNull: (value) => value === 'null' })).toEqual(valuesOf(rows));
    }),
    { seed: 3, numRuns: 3000 },
  );
  expect(accepted).toBeGreaterThan(1000);
});
