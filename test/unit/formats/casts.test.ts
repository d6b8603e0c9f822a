import { expect, test } from 'vitest';
import type { Cast } from '../../../job/import-job';
import { type Cell, columnOf, encodeRows, encoderFor, line } from './encode';

const cast = (cell: Cell, to: Cast, format = {}) => encodeRows([[cell]], { columnTypes: { c0: to }, format });

test.each<[Cell, Cast, string]>([
  [['boolean', 5], 'text', '5'],
  [['boolean', 5], 'int32', '5'],
  [['boolean', 1], 'double', '1.0'],
  [['bits', 257], 'text', '257'],
  [['year', 2024], 'text', '2024-01-01'],
  [['year', 2024], 'date', '2024-01-01'],
  [['year', 2024], 'int32', '2024'],
  [['integer', 18446744073709551615n], 'text', '18446744073709551615'],
  [['integer', -9223372036854775808n], 'int64', '-9223372036854775808'],
  [['integer', 12345678], 'double', '1.2345678E7'],
  [['integer', 12], 'decimal', '12'],
  [['integer', 0], 'boolean', 'false'],
  [['decimal', '3.50'], 'text', '3.50'],
  [['decimal', '3.50'], 'double', '3.5'],
  [['decimal', '3.00'], 'int64', '3'],
  [['float', 1.1], 'double', '1.1'],
  [['float', 1e7], 'text', '10000000'],
  [['double', 100], 'text', '100'],
  [['double', 1.5e-7], 'text', '0.00000015'],
  [['double', -1.5e-20], 'decimal', '-0.000000000000000000015'],
  [['double', 1.1], 'float', '1.1'],
  [['date', '2024-03-05'], 'text', '2024-03-05'],
  [['date', '2024-00-31'], 'datetime', '2024-00-31 00:00:00.0'],
  [['time', '-27:08:09'], 'text', '-27:08:09'],
  [['time', '07:08:09'], 'datetime', '1970-01-01 07:08:09.0'],
  [['datetime', '2024-03-05 01:02:03'], 'text', '2024-03-05 01:02:03.0'],
  [['timestamp', '2024-03-05 00:00:00'], 'date', '2024-03-05'],
  [['text', ' 1e2'], 'int32', '100'],
  [['text', '12.50'], 'decimal', '12.50'],
  [['text', 'Yes'], 'boolean', 'true'],
  [['text', '2024-02-29'], 'datetime', '2024-02-29 00:00:00.0'],
  [['binary', 'Hi, é'], 'text', '"Hi, é"'],
])('%o as %s is %s', (cell, to, written) => {
  expect(cast(cell, to)).toEqual({ text: `${written}\n`, altered: {} });
});

test.each<[Cell, Cast, string]>([
  [['decimal', '-12345678.99'], 'int32', '-12345678'],
  [['decimal', '-12345678.99'], 'float', '-1.2345679E7'],
  [['decimal', '123456789012345678.91'], 'double', '1.2345678901234568E17'],
  [['integer', 9007199254740993n], 'double', '9.007199254740992E15'],
  [['double', 1.5e-7], 'int32', '0'],
  [['boolean', 5], 'boolean', 'true'],
  [['boolean', -1], 'boolean', 'true'],
  [['boolean', -2], 'boolean', 'false'],
  [['datetime', '2024-03-05 00:00:00.5'], 'date', '2024-03-05'],
  [['datetime', '2024-03-05 01:02:03'], 'time', '01:02:03'],
  [['text', '2024-03-05 01:02:03.1234567'], 'datetime', '2024-03-05 01:02:03.123456'],
])('%o as %s is %s, and is counted', (cell, to, written) => {
  expect(cast(cell, to)).toEqual({ text: `${written}\n`, altered: { casts: 1 } });
});

test.each<[Cell, Cast, string]>([
  [['integer', 2147483648], 'int32', 'out of range'],
  [['integer', 9223372036854775808n], 'int64', 'out of range'],
  [['double', 1e39], 'float', 'out of range'],
  [['time', '24:00:00'], 'datetime', 'out of range'],
  [['text', ''], 'int32', 'cannot be read'],
  [['text', '0x10'], 'double', 'cannot be read'],
  [['text', '1e999999999'], 'decimal', 'cannot be read'],
  [['text', 'maybe'], 'boolean', 'cannot be read'],
  [['text', '2023-02-29'], 'date', 'cannot be read'],
  [['text', '9'.repeat(2000)], 'int64', 'too long'],
  [['binary', Buffer.from([0xff])], 'text', 'not UTF-8'],
])('a cast that cannot work stops the run (%#)', (cell, to, fault) => {
  expect(() => cast(cell, to)).toThrow(
    expect.objectContaining({ column: 0, field: 'columnTypes', message: expect.stringContaining(fault) }),
  );
});

test('the null marker and delimiter replacement follow the new type', () => {
  const format = { nullText: 'T', nullOther: 'O', replaceDelimiters: '_' };
  expect(cast(['integer', null], 'text', format).text).toBe('T\n');
  expect(cast(['text', null], 'int32', format).text).toBe('O\n');
  expect(cast(['binary', 'a\nb'], 'text', format)).toEqual({ text: 'a_b\n', altered: { delimiters: 1 } });
});

test('a zero date is NULL on either side of a cast', () => {
  const once = { text: 'null\n', altered: { zeroDates: 1 } };
  expect(cast(['datetime', '0000-00-00'], 'text')).toEqual(once);
  expect(cast(['datetime', '0000-00-00'], 'date')).toEqual(once);
  expect(cast(['text', '0000-00-00'], 'date')).toEqual(once);
});

test('columns without a cast are untouched', () => {
  const row: Cell[] = [
    ['boolean', 1],
    ['boolean', 1],
    ['decimal', '1.50'],
    ['float', 2],
    ['double', 3],
    ['date', '2024-03-05'],
    ['time', '01:02:03'],
    ['text', 'a'],
    ['binary', 'a'],
  ];
  expect(line(row, { columnTypes: { C0: 'int32' } })).toBe('1,true,1.50,2.0,3.0,2024-03-05,01:02:03,a,61');
});

test('an exact name wins over one in another case', () => {
  const { sink, take } = encoderFor([columnOf('on', 'boolean'), columnOf('ON', 'boolean')], {
    columnTypes: { ON: 'int32' },
  });
  sink.integer(0, 1);
  sink.integer(1, 1);
  sink.endRow();
  expect(take().toString()).toBe('true,1\n');
});

test.each<[Record<string, Cast>, string]>([
  [{ missing: 'text' }, 'not among the imported columns: day'],
  [{ day: 'int32' }, 'cannot turn column day (DATE) into int32'],
  [{ day: 'text', DAY: 'datetime' }, 'two types'],
])('%j is refused before any row', (columnTypes, fault) => {
  expect(() => encoderFor([columnOf('day', 'date')], { columnTypes })).toThrow(
    expect.objectContaining({ code: 'InvalidJob', message: expect.stringContaining(fault) }),
  );
});
