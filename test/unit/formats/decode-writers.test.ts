import { describe, expect, test } from 'vitest';
import { decode, decoderFor, fileOf, refusalOf } from './decode';
import { encodeRows } from './encode';

const COLUMNS = 'id:integer name:text';
const SPARKS_NAME = 'part-00000-3a8a7641-120c-4b20-8d51-f914c3abb44e-c000.csv';
const TABS = { delimiters: { field: '\t' } };
const QUOTES_AND_ESCAPE = { delimiters: { enclosure: '"', escape: '\\' } };
const raw = String.raw;

/** Each value, and its field as Spark 3.5 writes it: by default, with quoteAll, and with the quote as its escape. */
const SPARK: [string | null, string, string, string][] = [
  ['say "hi"', raw`"say \"hi\""`, raw`"say \"hi\""`, '"say ""hi"""'],
  [raw`C:\new\dir`, raw`C:\new\dir`, raw`"C:\\new\\dir"`, raw`C:\new\dir`],
  [raw`a,b\c`, raw`"a,b\\c"`, raw`"a,b\\c"`, raw`"a,b\c"`],
  ['a,b\\', raw`"a,b\\"`, raw`"a,b\\"`, raw`"a,b\"`],
  [raw`\\srv\x`, raw`\\srv\x`, raw`"\\\\srv\\x"`, raw`\\srv\x`],
  ['a\\', 'a\\', raw`"a\\"`, 'a\\'],
  ['e\r\nf', '"e\r\nf"', '"e\r\nf"', '"e\r\nf"'],
  ['', '""', '""', '""'],
  [null, '', '', ''],
  ['null', 'null', '"null"', 'null'],
  [raw`\N`, raw`\N`, raw`"\\N"`, raw`\N`],
  ['"', raw`"\""`, raw`"\""`, '""""'],
  [raw`a\"b`, raw`"a\\\"b"`, raw`"a\\\"b"`, raw`"a\""b"`],
  ['a""b', raw`"a\"\"b"`, raw`"a\"\"b"`, '"a""""b"'],
];

/** Reads the text whole, byte by byte, and in several ranges. */
async function expectRows(text: string | Buffer, columns: string, format: object, rows: unknown[][], name = 'f') {
  expect(await decode(fileOf(text, { name }), columns, format)).toEqual(rows);
  expect(await decode(fileOf(text, { name, chunks: [1] }), columns, format, 5)).toEqual(rows);
}

async function faultOf(text: string, format: object, { name = 'f', columns = COLUMNS, ranges = 1 } = {}) {
  return (await refusalOf(fileOf(text, { name }), columns, format, ranges)).message;
}

describe('Spark', () => {
  test.each([
    [1, {}],
    [2, {}],
    [3, { delimiters: { escape: '"' } }],
  ])('every value arrives, case %d', async (way, format) => {
    const text = SPARK.map((each, id) => `${id},${each[way]}\n`).join('');
    const rows = SPARK.map(([value], id) => [id, value]);
    await expectRows(text, COLUMNS, { dialect: 'spark', ...format }, rows, SPARKS_NAME);
  });

  test('a flag overrides one default and keeps the others', async () => {
    const format = { dialect: 'spark', delimiters: { field: '\t' }, nullText: '\\N' };
    await expectRows('1\t"a\\"\tb"\n2\t\\N\n3\t"\\\\N"\n4\t\n', COLUMNS, format, [
      [1, 'a"\tb'],
      [2, null],
      [3, null],
      [4, ''],
    ]);
  });

  test.each([{}, { delimiters: {} }, { delimiters: { enclosure: '"' } }, QUOTES_AND_ESCAPE])(
    'with %j, a value arrives or the dialect is asked for',
    async (format) => {
      // `null` is NULL to Sqoop, for which Spark is often told to write it.
      for (const [value, field] of SPARK.filter(([value]) => value !== 'null')) {
        const file = fileOf(`1,${field}\n`, { name: SPARKS_NAME });
        const outcome = await decode(file, COLUMNS, format).catch((error) => error.message);
        if (typeof outcome === 'string') expect(outcome, field).toMatch(/`format.(dialect|delimiters.enclosure)/);
        else expect(outcome).toEqual([[1, value]]);
      }
    },
  );
});

describe('Hive', () => {
  const hive = { dialect: 'hive' };

  test('has no quotes or escapes, and writes binary data in base64', async () => {
    const text = '"a,\\n"\x01AP8a\x01\\N\nnull\x01\x011\n\\N\x01\\N\x01\n';
    await expectRows(text, 'a:text b:binary c:integer', hive, [
      ['"a,\\n"', Buffer.of(0, 255, 26), null],
      ['null', Buffer.alloc(0), 1],
      [null, null, null],
    ]);
    expect(await faultOf('00 ff\n', hive, { columns: 'b:binary' })).toContain('is not base64');
  });

  test('with an escape, tells NULL from its text', async () => {
    await expectRows('1,\\N\n2,\\\\N\n3,a\\n\\,\\t\n', COLUMNS, { ...hive, delimiters: { field: ',', escape: '\\' } }, [
      [1, null],
      [2, '\\N'],
      [3, 'a\n,t'],
    ]);
  });
});

describe('MySQL', () => {
  const mysql = { dialect: 'mysql' };

  test('keeps a CR in a value, and asks about one that could end the line', async () => {
    await expectRows('1\ta\rb\r\\\nc\\t\n', COLUMNS, mysql, [[1, 'a\rb\r\nc\t']]);
    expect(await faultOf('1\ta\r\n', mysql)).toMatch(/line 1, column name: .*CRLF.*`format.delimiters.record/);
    await expectRows('1\ta\r\n', COLUMNS, { ...mysql, delimiters: { record: '\n' } }, [[1, 'a\r']]);
    await expectRows('1\ta\\\r\nb\n\r\n2\t\r\n', COLUMNS, { ...mysql, delimiters: { record: '\r\n' } }, [
      [1, 'a\r\nb\n'],
      [2, ''],
    ]);
  });

  test('the word NULL is asked about only where it could be text', async () => {
    await expectRows('NULL\t"NULL"\n', COLUMNS, { ...mysql, delimiters: { enclosure: '"' } }, [[null, 'NULL']]);
    expect(await faultOf('1\tNULL\n', mysql)).toMatch(/--batch.*`format.nullText: NULL`/);
  });

  test('bytes are not guessed at', async () => {
    expect(await faultOf('1\n', mysql, { columns: 'b:boolean:bit(1)' })).toContain('not the bytes of a bit(1)');
    expect(await faultOf('a\n', { ...mysql, encoding: 'latin1' }, { columns: 'b:binary' })).toContain('holds bytes');
  });
});

describe('with no dialect', () => {
  test.each<[string, object, RegExp]>([
    ['1\x01\\N\n', { delimiters: { field: '\x01' } }, /column name: the value \\N is NULL.*`format.nullText/],
    ['1,\\N\n', { nullOther: '\\N' }, /column name: the value \\N is NULL/],
    ['"1","\\N"\n', { delimiters: { enclosure: '"', encloseAll: true } }, /column name: the value \\N is NULL/],
    ['1,"say \\"hi\\""\n', {}, /column name: .*`format.dialect: spark`/],
    ['1,"a\\""\n', {}, /column name: .*`format.dialect: spark`/],
    ['2,C:\\new\n', QUOTES_AND_ESCAPE, /column name: the value holds \\n.*`format.dialect`/],
    ['2,a\\tb\n', { delimiters: { escape: '\\' } }, /column name: the value holds \\t.*`format.dialect`/],
    ['2,\\Notes\n', { delimiters: { escape: '\\' } }, /column name: the value holds \\N.*`format.dialect`/],
    ['1\ta\\\tb\n', TABS, /3 fields.*backslash is an escape/],
    ['1\x01a\n', {}, /U\+0001.*`format.dialect: hive`/],
    ['"1"\t"a"\n', {}, /end in a tab.*and the quote as `format.delimiters.enclosure`/],
    ['"1"\t"a"\n', TABS, /column id: .*If its quotes enclose values/],
    ['"id"\t"name"\n', { ...TABS, header: true }, /the header has names in quotes/],
    ['"id"\t"name"\n', { header: true }, /end in a tab/],
    ['sep=,\nid,name\n', { header: true }, /"sep=," is a spreadsheet's note of the delimiter. Remove the line\.$/],
    ['sep=;\nid;name\n', {}, /spreadsheet's note.*give the character ";" as `format.delimiters.field`/],
    ['Sales,\nid,name\n', { header: true }, /the header is "Sales".*If that is a title/],
    ['Sales\nid,name\n', {}, /If the line is a title/],
  ])('%j in %j names its cause', async (text, format, cause) => {
    expect(await faultOf(text, format)).toMatch(new RegExp(`^f, line 1\\b.*${cause.source}`));
  });

  test('a null flag says that \\N is text, as do the quotes that an import gives it', async () => {
    await expectRows('1,\\N\n', COLUMNS, { nullText: 'null' }, [[1, '\\N']]);
    await expectRows(encodeRows([[['text', '\\N']]], {}).text, 'name:text', {}, [['\\N']]);
  });

  test("pandas' quotes in a .tsv are asked about, and Sqoop's are text", async () => {
    const text = '0\ta\n1\t"say ""hi"""\n';
    expect(await faultOf(text, TABS, { name: 'a.tsv' })).toContain('the value seems to be in quotes');
    await expectRows(
      text,
      COLUMNS,
      TABS,
      [
        [0, 'a'],
        [1, '"say ""hi"""'],
      ],
      'part-m-00000',
    );
    await expectRows(
      text,
      COLUMNS,
      { delimiters: { field: '\t', enclosure: '"' } },
      [
        [0, 'a'],
        [1, 'say "hi"'],
      ],
      'a.tsv',
    );
  });

  test("R's quotes around all text are asked about, and a quotation is text", async () => {
    const columns = `${COLUMNS} note:text`;
    expect(await faultOf('1\t"a"\tNA\n', TABS, { name: 'a.tsv', columns })).toContain('text is in quotes');
    expect(await faultOf('1\t"a"\t"b"\n', TABS, { columns })).toContain('text is in quotes');
    await expectRows('1\t"a"\tb\n', columns, TABS, [[1, '"a"', 'b']], 'a.tsv');
    await expectRows('1\t"a"\n', COLUMNS, TABS, [[1, '"a"']], '000000_0');
    await expectRows('1\t"a"\t"b"\n', columns, TABS, [[1, '"a"', '"b"']], 'part-m-00000');
    await expectRows('1\t"a"\n', COLUMNS, { ...TABS, dialect: 'hive' }, [[1, '"a"']], 'a.tsv');
  });

  test('a line that is no row is not loaded into columns of text', async () => {
    const columns = 'id:text name:text';
    expect(await faultOf('sep=,\n1,a\n', {}, { columns })).toContain("spreadsheet's note");
    expect(await faultOf('Name,ID\n1,a\n', {}, { columns })).toContain('set `format.header`');
    await expectRows('id,name\n', columns, {}, [['id', 'name']], 'part-m-00000');
    for (const each of [columns, COLUMNS]) {
      const fault = await faultOf('id,name\n1,name\n\uFEFFid,name\n', { header: true }, { columns: each });
      expect(fault).toMatch(/^f, line 3.*repeats the header/);
    }
  });
});

describe('a delimiter at the end of each line', () => {
  const pipes = { delimiters: { field: '|' } };
  const rows = Array.from({ length: 20 }, (_, id) => [id, id % 2 ? 'a' : '']);
  const text = rows.map((row) => `${row.join('|')}|\r\n`).join('');

  test.each([
    ['', pipes],
    ['id|name|\n', { ...pipes, header: true }],
    ['id|name\n', { ...pipes, header: true }],
  ])('is no field, under %j', async (header, format) => {
    await expectRows(header + text, COLUMNS, format, rows);
  });

  test("is no name of the header's", async () => {
    expect(await decoderFor({ header: true }).fieldNames(fileOf(',id,name,,\n'))).toEqual(['', 'id', 'name']);
  });

  test.each([1, 9])('does not hide a row that is split or short, in %d ranges', async (ranges) => {
    expect(await faultOf(`${'1|a\n'.repeat(20)}2|a|\n`, pipes, { ranges })).toMatch(/line 21: .*first row does not/);
    expect(await faultOf(`${text}2|\n`, pipes, { ranges })).toMatch(/line 21: the record has 1 field/);
    expect(await faultOf(`${text}2|a|b\n`, pipes, { ranges })).toMatch(/line 21: the record has 3 fields/);
  });
});
