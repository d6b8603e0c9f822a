import { describe, expect, test } from 'vitest';
import { type Cell, encodeRows, line, MYSQL_DELIMITERS } from './encode';

const text = (value: string | null, format: object = {}) => line([['text', value]], { format });
const failure = (fields: object) => expect.objectContaining(fields);

describe('the default dialect', () => {
  test('joins fields with commas and ends every record', () => {
    const row: Cell[] = [
      ['integer', 7],
      ['text', 'Ana'],
      ['text', null],
      ['decimal', '3.50'],
    ];
    expect(encodeRows([row, row])).toEqual({ text: '7,Ana,null,3.50\n7,Ana,null,3.50\n', altered: {} });
  });

  test.each([
    ['x,y', '"x,y"'],
    ['a\nb', '"a\nb"'],
    ['a\rb', '"a\rb"'],
    ['"a" b', '"""a"" b"'],
    ['5" nail', '5" nail'],
    ['5" nail, bent', '"5"" nail, bent"'],
    ['\uFEFFa', '"\uFEFFa"'],
    ['，a\uFEFF', '，a\uFEFF'],
    ['null', '"null"'],
    ['nulls', 'nulls'],
    ['a\0\\N', 'a\0\\N'],
    ['', ''],
  ])('writes %j as %j', (value, written) => {
    expect(text(value)).toBe(written);
  });

  test('leaves a value that equals a chosen marker', () => {
    expect(text('null', { nullText: 'null' })).toBe('null');
    expect(text('', { nullText: '' })).toBe('');
    expect(text('null', { nullText: '\\N' })).toBe('null');
  });
});

describe("the job's delimiters", () => {
  test.each([
    ["it's, ok", MYSQL_DELIMITERS, "'it\\'s, ok'"],
    ["'a\\", MYSQL_DELIMITERS, "\\'a\\\\"],
    ['a\nb', { escape: '\\' }, 'a\\\nb'],
    ['a\r,b', { escape: '\\' }, 'a\\\r\\,b'],
    ['a\rb', { enclosure: '"' }, '"a\rb"'],
    ['5" nail', { enclosure: '"' }, '5" nail'],
    ['a"b', { enclosure: '"', escape: '"' }, '"a""b"'],
    ['a"b', { enclosure: '"', escape: '"', encloseAll: true }, '"a""b"'],
    ['"a,b"', { field: '\t' }, '"a,b"'],
    ['a\r\nb', { record: '|' }, 'a\r\nb|'],
    ['éþÿ', { field: 'þ', escape: '§' }, 'é§þÿ'],
    ['a\0b', { field: '\0', escape: '\\' }, 'a\\\0b'],
  ])('write %j under %j as %j', (value, delimiters, written) => {
    expect(text(value, { delimiters })).toBe(written);
  });

  test('apply to numbers, times and NULL', () => {
    const row: Cell[] = [
      ['integer', -7],
      ['date', '2024-03-05'],
      ['binary', 'Hi'],
      ['text', null],
    ];
    const under = (delimiters: object) => line(row, { format: { delimiters, nullText: '\\N' } });
    expect(under({ enclosure: '"', encloseAll: true })).toBe('"-7","2024-03-05","48 69","\\N"');
    expect(under({ field: '-', escape: '\\' })).toBe('\\-7-2024\\-03\\-05-48 69-\\\\N');
    expect(under({ field: ' ', enclosure: '"' })).toBe('-7 2024-03-05 "48 69" \\N');
  });

  test('mark NULL in text and other columns separately', () => {
    const row: Cell[] = [
      ['text', null],
      ['integer', null],
    ];
    expect(line(row, { format: { delimiters: { field: '\x01' }, nullText: '\\N' } })).toBe('\\N\x01null');
    expect(line(row, { format: { nullOther: '' } })).toBe('null,');
  });

  test.each([
    ['x,y', {}, /a comma.*end its field.*enclosure.*escape.*format\.replaceDelimiters/],
    ['a\nb', { field: '\t' }, /a line feed.*end its record/],
    ['a\rb', { field: '\t' }, /a carriage return/],
    ['a\x01', { field: '\x01' }, /U\+0001/],
    ['5" nail', { enclosure: '"', encloseAll: true }, /a double quote.*format\.delimiters\.escape/],
    ['5", nail', { enclosure: '"' }, /a double quote/],
    ['"nail', { enclosure: '"' }, /a double quote/],
    ['null', { enclosure: '"', escape: '\\' }, /format\.nullText/],
  ])('refuse %j under %j', (value, delimiters, message) => {
    const row: Cell[] = [
      ['integer', 1],
      ['text', value],
    ];
    expect(() => line(row, { format: { delimiters } })).toThrow(
      failure({ column: 1, message: expect.stringMatching(message) }),
    );
  });

  test('do not offer to replace a delimiter in a date', () => {
    const format = { delimiters: { field: '-' }, replaceDelimiters: '' };
    expect(() => line([['date', '2024-03-05']], { format })).toThrow(/"-".*to keep it\.$/);
  });

  test('protect a byte-order mark at the start of the file alone', () => {
    const marked: Cell[] = [['text', '\uFEFFa']];
    const twice = (delimiters: object) => encodeRows([marked, marked], { format: { delimiters } }).text;
    expect(twice({ enclosure: '"' })).toBe('"\uFEFFa"\n\uFEFFa\n');
    expect(twice({ escape: '\\' })).toBe('\\\uFEFFa\n\uFEFFa\n');
    expect(() => twice({})).toThrow('byte-order mark');
  });

  test.each([
    [{ delimiters: { field: '\n' } }, 'format.delimiters.record'],
    [{ delimiters: { enclosure: ',' } }, 'format.delimiters.enclosure'],
    [{ delimiters: { escape: '\n' } }, 'format.delimiters.escape'],
    [{ delimiters: { escape: '\r' } }, 'format.delimiters.escape'],
    [{ delimiters: { encloseAll: true } }, 'format.delimiters.enclosure'],
    [{ delimiters: { field: 'u' } }, 'format.nullText'],
    [{ delimiters: {}, nullOther: 'a,b' }, 'format.nullOther'],
    [{ delimiters: { field: ' ' }, replaceDelimiters: ' ' }, 'format.replaceDelimiters'],
  ])('%j is refused before any row', (format, field) => {
    expect(() => text('a', format)).toThrow(failure({ code: 'InvalidJob', field }));
  });
});

describe('replacing delimiters', () => {
  test('counts values, not characters', () => {
    const rows = ['p\r\nq', 'plain', '\x01'].map((value): Cell[] => [['text', value]]);
    expect(encodeRows(rows, { format: { replaceDelimiters: '_' } })).toEqual({
      text: 'p__q\nplain\n_\n',
      altered: { delimiters: 2 },
    });
  });

  test.each([
    [undefined, '"a,bþc"'],
    [{ field: 'þ' }, 'a,bc'],
    [{ escape: '\\' }, 'a\\,bþc'],
    [{ enclosure: "'" }, "'a,bþc'"],
  ])('drops the delimiters of %j only where nothing can protect them', (delimiters, written) => {
    expect(text('a,b\nþc', { delimiters, replaceDelimiters: '' })).toBe(written);
  });

  test('cannot turn a value into NULL', () => {
    expect(text('null\n', { replaceDelimiters: '' })).toBe('"null"');
  });
});

describe("mysqldump's spelling", () => {
  const row: Cell[] = [
    ['boolean', 5],
    ['decimal', '-0.50'],
    ['date', '0000-00-00'],
    ['time', '01:02:03', 3],
    ['timestamp', null],
    ['text', 'a\nb\rc\0d\x1ae\\f\'g"h,i\tj é'],
    ['binary', 'Hi'],
  ];
  const under = (delimiters?: object) => line(row, { format: { spelling: 'mysqldump', delimiters } });

  test("gives a VALUES list under MySQL's delimiters", () => {
    expect(under(MYSQL_DELIMITERS)).toBe(
      "5,-0.50,'0000-00-00','01:02:03.000',NULL,'a\\nb\\rc\\0d\\Ze\\\\f\\'g\\\"h,i\tj é','48 69'",
    );
  });

  test('keeps every character under other delimiters', () => {
    expect(under()).toBe('5,-0.50,0000-00-00,01:02:03.000,NULL,"a\nb\rc\0d\x1ae\\f\'g""h,i\tj é",48 69');
    expect(under({ enclosure: '"', encloseAll: true, escape: '\\' })).toBe(
      '"5","-0.50","0000-00-00","01:02:03.000","NULL","a\nb\rc\0d\x1ae\\\\f\'g\\"h,i\tj é","48 69"',
    );
  });

  test('tells the text NULL from NULL', () => {
    const spelling = 'mysqldump';
    expect(text('NULL', { spelling })).toBe('"NULL"');
    expect(text('NULL', { spelling, delimiters: MYSQL_DELIMITERS })).toBe("'NULL'");
    expect(() => text('NULL', { spelling, delimiters: { field: '\t' } })).toThrow('format.nullText');
    expect(text(null, { spelling, nullText: '\\N' })).toBe('\\N');
  });
});
