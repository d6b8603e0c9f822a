import { expect, test } from 'vitest';
import { Batch } from '../../../databases/shared/row-batch';
import type { ReadPosition } from '../../../formats/decoder';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import type { RowSink } from '../../../job/row-sink';
import { BatchSifter, readBadRow } from '../../../transfer/export/bad-rows';
import { columnsOf, decoderFor, fileOf } from './decode';

const PLAIN = { delimiters: { field: ',', record: '\n' } };

/** Keeps each row's values, joined by `|`. */
class TextBatchSink extends ForwardingSink {
  batch = new Batch();
  altered = {};
  constructor(private readonly lineOf: () => number) {
    super({} as RowSink);
  }
  override null = () => this.batch.ascii('NULL|');
  override integer = (_: number, value: number | bigint) => this.batch.ascii(`${value}|`);
  override text = (_: number, bytes: Buffer, start: number, end: number) =>
    this.batch.append(Buffer.concat([bytes.subarray(start, end), Buffer.from('|')]));
  override endRow = () => this.batch.endRow(this.lineOf());
}

/** Reads as an export does. With `resumes`, it stops as often as the stream lets it, and opens the range anew each time. */
async function sift(
  input: string | Buffer,
  columnList: string,
  { format = {}, name = 'f', ranges = 1, resumes = false } = {},
) {
  const file = fileOf(input, { name, chunks: resumes ? [1, 3] : [65_536] });
  const [columns, decoder] = [columnsOf(columnList), decoderFor(format)];
  const rows: string[] = [];
  const bad = [];
  for (const range of await decoder.cut(file, ranges)) {
    let from: ReadPosition | undefined;
    for (let more = true; more; ) {
      const sink: TextBatchSink = new TextBatchSink(() => stream.line);
      const sifter = new BatchSifter(sink);
      const stream = decoder.open(file, range, columns, sink, from);
      const watcher = sifter.watch(0, stream);
      let seen = 0;
      more = await stream.read(() => resumes && seen > 0, {
        ...watcher,
        admits: (line) => ++seen > 0 && watcher.admits(line),
      });
      from = stream.cursor;
      await stream.close();
      const { batch } = sink;
      for (let row = 0; row < batch.rows; row++)
        rows.push(batch.bytes.toString('utf8', batch.startOf(row), batch.startOf(row + 1) - 1));
      for (const record of sifter.take().records) bad.push(await readBadRow(record, columns));
    }
  }
  return {
    rows,
    bad: bad.map(({ row, doubt }) => `${row.line}: ${row.text ?? row.base64}${doubt ? ' stops' : ''}`),
    found: bad,
  };
}

const [ID_FIRST, TEXT_FIRST] = ['id:integer name:text note:text', 'name:text qty:integer'];

test.for([
  [
    'the lines as written',
    '\ufeffx,"a""b",c\r\n2,"two\nlines",d\r\n\r\ny,"e\nf",g',
    ID_FIRST,
    {},
    ['2|two\nlines|d'],
    ['1: x,"a""b",c', '5: y,"e\nf",g'],
  ],
  [
    'a short line that starts as a row does',
    '1,a,b\n2,c\n3,d,e,f\n4,g,h\n',
    ID_FIRST,
    {},
    ['1|a|b', '4|g|h'],
    ['2: 2,c', '3: 3,d,e,f'],
  ],
  [
    'both halves of a last value',
    '1,a,b\n2,c,Dear\n\nBob, hi\n3,d,e\n',
    ID_FIRST,
    {},
    ['1|a|b', '3|d|e'],
    ['2: 2,c,Dear', '4: Bob, hi'],
  ],
  ['a half that is a number', '1,a,Flat\n12\n', ID_FIRST, {}, [], ['1: 1,a,Flat', '2: 12']],
  ['no neighbour whose last value is enclosed', '1,a,"b"\noops\n', ID_FIRST, {}, ['1|a|b'], ['2: oops']],
  ['all parts of a first value', 'a,1\nb\nc\nd,2\ne,3\n', TEXT_FIRST, {}, ['a|1', 'e|3'], ['2: b', '3: c', '4: d,2']],
  [
    'a split value that looks like a final delimiter',
    '1,a,b,c\n2,d,e,\n3,f,\n',
    ID_FIRST,
    {},
    ['3|f|'],
    ['1: 1,a,b,c', '2: 2,d,e,'],
  ],
  ['bytes that are not UTF-8', Buffer.from('\xff,1\nb,2\n', 'latin1'), TEXT_FIRST, {}, ['b|2'], ['1: /ywx']],
  ['an empty row of a spreadsheet', 'name,qty\n,\na,1\n', TEXT_FIRST, { header: true }, ['a|1'], ['2: ,']],
  ['no repeated header', 'name,qty\na,1\nqty,name\n', TEXT_FIRST, { header: true }, ['a|1'], ['3: qty,name stops']],
  ['no line whose quotes the job takes for text', 'a,1\n"b,c",2\n', TEXT_FIRST, PLAIN, ['a|1'], ['2: "b,c",2 stops']],
  ['no lines between stray quotes', '1,"a\n2,b,c\n3,d,e"\n', ID_FIRST, {}, [], ['1: 1,"a\n2,b,c\n3,d,e" stops']],
] as const)('sets aside %s, wherever the reading stops', async ([, input, columns, format, rows, bad]) => {
  for (const resumes of [false, true])
    expect(await sift(input, columns, { format, resumes })).toMatchObject({ rows, bad });
});

test('no cut lets half of a broken line in', async () => {
  for (const [input, columns] of [
    ['1,a,b\n2,c,Dear\nBob\n3,d,e\n', ID_FIRST],
    ['a,1\nDear\nBob,2\ne,3\n', TEXT_FIRST],
  ]) {
    const outcomes = new Set<string>();
    for (let ranges = 1; ranges < 12; ranges++) {
      const { rows, found } = await sift(input, columns, { ranges });
      outcomes.add(
        found.some(({ doubt }) => doubt) ? 'stops' : `${rows.length} rows, lines ${found.map(({ row }) => row.line)}`,
      );
    }
    expect([...outcomes].sort()).toEqual(['2 rows, lines 2,3', 'stops']);
  }
});

test('finds every bad value of a row', async () => {
  const { found } = await sift('x,a,y,1,z\n', 'a:integer b:text c:integer d:integer e:integer');
  expect(found[0].row).toMatchObject({ column: 'a', value: 'x', also: [{ column: 'c', value: 'y' }, { column: 'e' }] });
});
