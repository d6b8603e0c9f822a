import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { InputFile, ReadPosition } from '../../../formats/decoder';
import type { Column, ColumnKind } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { ValueError } from '../../../job/row-sink';
import { collector, decoderFor, fileOf } from './decode';
import { type Cell, columnOf, encodeRows, MYSQL_DELIMITERS, type Value } from './encode';

const CHARACTERS = [...',\n\r"\'\\\0\t\x1a -:.1nNþÿ😀😁'];
const character = fc.constantFrom(...CHARACTERS);
const dateTime = fc.constantFrom('2024-02-29 23:59:59.000120', '0001-01-01 00:00:00', '2024-00-10 07:08:09');
const VALUES: Record<ColumnKind, fc.Arbitrary<Value>> = {
  text: fc
    .array(fc.constantFrom(...CHARACTERS, '\uFEFF', 'null', 'NULL', '\\N', '\r\n', 'plain words'), { maxLength: 4 })
    .map((parts) => parts.join('')),
  binary: fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)),
  boolean: fc.constantFrom(0, 1),
  integer: fc.oneof(fc.maxSafeInteger(), fc.integer(), fc.bigInt(-(2n ** 63n), -(2n ** 53n))),
  bits: fc.constantFrom(5, 2n ** 64n - 1n),
  year: fc.constantFrom(0, 1901, 2155),
  decimal: fc.constantFrom('-1.50', '20', '0.000', '9'.repeat(65)),
  float: fc.float({ noNaN: true, noDefaultInfinity: true }),
  double: fc.double({ noNaN: true, noDefaultInfinity: true }),
  date: fc.constantFrom('9999-12-31', '2024-03-00'),
  time: fc.constantFrom('-838:59:58.500000', '07:08:09', '-00:00:00.000001'),
  datetime: dateTime,
  timestamp: dateTime,
};
const kind = fc.oneof(fc.constant<ColumnKind>('text'), fc.constantFrom(...(Object.keys(VALUES) as ColumnKind[])));
const tables = fc.array(kind, { minLength: 1, maxLength: 4 }).chain((kinds) => {
  const cells = kinds.map((each) => fc.option(VALUES[each]).map((value): Cell => [each, value]));
  return fc.array(fc.tuple(...cells), { minLength: 1, maxLength: 10 });
});

const optional = fc.option(character, { nil: undefined, freq: 3 });
const anyDelimiters = fc
  .record({
    field: character,
    record: fc.oneof(fc.constant('\n'), character),
    enclosure: optional,
    escape: fc.oneof(fc.constant('\\'), optional),
    encloseAll: fc.boolean(),
  })
  .chain((each) => fc.constantFrom(each, each, { ...each, escape: each.enclosure }));
const marker = fc.constantFrom(undefined, undefined, undefined, '\\N', '', 'no, value');
const formats = fc.record({
  delimiters: fc.oneof(fc.constantFrom(undefined, MYSQL_DELIMITERS, { escape: '\\' }), anyDelimiters),
  spelling: fc.constantFrom('jdbc', 'mysqldump'),
  nullText: marker,
  nullOther: marker,
});
const readings = fc.record({
  chunks: fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1, maxLength: 3 }),
  ranges: fc.integer({ min: 1, max: 6 }),
  rowsPerRead: fc.integer({ min: 1, max: 4 }),
  resumes: fc.boolean(),
  gzip: fc.constantFrom(false, false, false, false, false, false, false, true),
});
type Reading = typeof readings extends fc.Arbitrary<infer Each> ? Each : never;

/** Also gives the place that the decoder names for each row. */
async function readInPieces(file: InputFile, columns: Column[], format: object, reading: Reading) {
  const decoder = decoderFor(format);
  const { rows, sink } = collector(columns);
  const places: string[] = [];
  const ranges = await decoder.cut(file, reading.ranges);
  expect(ranges.length).toBeLessThanOrEqual(reading.ranges);
  for (const range of ranges) {
    const lines: number[] = [];
    const open = (from?: ReadPosition) => decoder.open(file, range, columns, sink, from);
    let stream = open();
    while (await stream.read(() => lines.push(stream.line) % reading.rowsPerRead === 0)) {
      if (!reading.resumes) continue;
      await stream.close();
      stream = open(stream.cursor);
    }
    await stream.close();
    for (const line of lines) places.push(await decoder.describe(file, range, line));
  }
  return { rows, places, wasCut: ranges.length > 1 };
}

/** Floats arrive as digits. MySQL has no negative zero to tell apart. */
function comparable([kind]: Cell, value: Value) {
  if (value === null || (kind !== 'float' && kind !== 'double')) return value;
  return (kind === 'float' ? Math.fround(Number(value)) : Number(value)) + 0;
}

test('whatever the encoder writes reads back, however the file is chunked, cut and resumed', async () => {
  const seen = { files: 0, cut: 0 };
  await fc.assert(
    fc.asyncProperty(formats, tables, readings, async (format, table, reading) => {
      // A value that equals a marker of the user's choice is NULL by that choice.
      const isMarker = ([kind, value]: Cell) =>
        (kind === 'text' && value === format.nullText) ||
        (kind === 'binary' && String(value) === '' && format.nullOther === '');
      if (table.flat().some(isMarker)) return;
      // With Sqoop's delimiters, nothing but an escape can tell this text from Hive's NULL.
      const hasHivesNull = table.flat().some(([, value]) => value === '\\N') && format.nullText === undefined;
      if (hasHivesNull && format.delimiters && format.delimiters.escape !== '\\') return;
      let written: string[];
      try {
        written = table.map((_, count) => encodeRows(table.slice(0, count + 1), { format }).text);
      } catch (error) {
        if (error instanceof DecantError || error instanceof ValueError) return;
        throw error;
      }
      const text = written.at(-1) as string;
      const name = reading.gzip ? 'f.gz' : 'f';
      const file = fileOf(reading.gzip ? gzipSync(text) : text, { name, chunks: reading.chunks });
      const columns = table[0].map(([each], index) => columnOf(`c${index}`, each));
      const { rows, places, wasCut } = await readInPieces(file, columns, format, reading);

      expect(rows.map((row) => row.map((value, column) => comparable(table[0][column], value)))).toEqual(
        table.map((row) => row.map((cell) => comparable(cell, cell[1]))),
      );
      const { record = '\n', field = ',' } = (format.delimiters ?? {}) as { record?: string; field?: string };
      const lineEnd = record === '\n' && field !== '\r' ? /\r\n|\r|\n/ : record;
      expect(places).toEqual(
        ['', ...written.slice(0, -1)].map((before) => `${name}, line ${before.split(lineEnd).length}`),
      );
      seen.files++;
      if (wasCut) seen.cut++;
    }),
    { seed: 4, numRuns: 1000 },
  );
  expect(seen.files).toBeGreaterThan(450);
  expect(seen.cut).toBeGreaterThan(200);
});
