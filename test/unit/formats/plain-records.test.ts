import { expect, test } from 'vitest';
import { fileOf } from './decode';
import { compareLoads, type Draws, drawSink, draws, load, TYPES, type TypeName } from './lines';

const list = (text: string) => text.split('|');

/** Values on either side of each rule, by kind. */
const NUMBERS = list(
  '0|-0|00|007|-|+5|-1|1.|.5|-.5|1.0|1.50|1.500|1.005|-0.0|0.00|100.0|1e3|1.5E-4|1,5| 7|7 |NaN|0x10|1.2.3|--1|1-|' +
    '9223372036854775807|-9223372036854775808|18446744073709551615|123456789012345678901234567890.12|' +
    '0.000001|0.0000001|0.0000012345678901234567|999999999999999|9007199254740993|1000000000000000000000|' +
    '0.30000000000000004|0.30000000000000005|0.10000000000000001|1.0000000000000001|9.999999999999999|' +
    '9.0000000000000018|4503599627370496.5|0.123456789012345678|true|false|TRUE|falsy|tru|2',
);
const TIMES = list(
  '2024-02-29|2023-02-29|1900-02-29|2000-02-29|0000-00-00|0000-01-01|0001-01-01|2024-00-10|2024-13-01|2024-04-31|' +
    '2024-01-00|2024-1-5|2024/01/05|202a-01-01|9999-12-31 23:59:59|2024-03-05T07:08:09|2024-03-05_07:08:09|' +
    '2024-03-05 24:00:00|2024-03-05 07:60:00|2024-03-05 07:08:60|2024-03-05 07:08|2024-03-05 00:00:00.0|' +
    '2024-03-05 07:08:09.|2024-03-05 07:08:09.120|2024-03-05 07:08:09.1234|2024-03-05 07:08:09.123456000|' +
    '2024-03-05 07:08:09.1234567|2024-03-05 07:08:09.0000000000|2024-03-05 07:08:091|2024-03-05 07:08:09Z|' +
    '2024-03-05 07:08:09+01:00|2024-10-27 02:30:00|2024-03-31 02:30:00|0000-00-00 00:00:00',
);
const NULLS = ['', 'null', 'NULL', '\\N', 'N', '\\\\N', '-1', 'no value here', 'no value hers', '""'];
const PIECES = [...'a,"\'\\\t\n\r\x01\0 |é商；nNt0Z', '\r\n', '""', '\\\\', '\\n', 'sixteen bytes or so'];

function usualValue({ below, pick }: Draws, type: TypeName): string {
  const two = (limit: number, least = 0) => String(least + below(limit)).padStart(2, '0');
  const date = `${1990 + below(40)}-${two(12, 1)}-${two(28, 1)}`;
  const [kind, , , , scale] = TYPES[type];
  if (type === 'label') return pick('a', 'b c');
  if (type === 'scaled') return String(below(1e6) / 8);
  if (kind === 'text') return Array.from({ length: below(4) }, () => (below(3) ? 'word' : pick(...PIECES))).join('');
  if (kind === 'boolean') return pick('0', '1', 'true', 'false');
  if (kind === 'binary') return pick('00 ff', '5c 09');
  if (kind === 'date') return date;
  if (kind === 'datetime' || kind === 'timestamp') return `${date} ${two(24)}:${two(60)}:${two(60)}${pick('', '.0')}`;
  if (kind === 'integer' || kind === 'decimal') return (below(1e9) / 10 ** below(9)).toFixed(scale ?? 0);
  const value = ((below(2e9) - 1e9) / 977) * 10 ** (below(20) - 12);
  return pick(String(value), String(value), value.toPrecision(15 + below(4)));
}

function unusualValue(random: Draws, type: TypeName): string {
  const { below, pick } = random;
  const [kind] = TYPES[type];
  if (below(8) === 0) return `${usualValue(random, type)}5`;
  return pick(...(kind === 'text' ? NULLS : /date|time/.test(kind) ? TIMES : NUMBERS));
}

/** A format, and the delimiter, enclosure and escape with which a program would write it. */
const WRITERS: [format: object, field: string, enclosure?: string, escaper?: string][] = [
  [{}, ',', '"'],
  [{ header: true }, ',', '"'],
  [{ nullText: 'no value here', nullOther: '-1' }, ',', '"'],
  [{ doubtfulNullText: 'N', doubtfulNullOther: '0' }, ',', '"'],
  [{ spelling: 'postgres', trueText: '0', falseText: '1' }, ',', '"'],
  [{ spelling: 'postgres', delimiters: { field: ',', enclosure: '"', escape: '\\' } }, ',', '"', '\\'],
  [{ spelling: 'mysqldump', delimiters: { field: ',' } }, ','],
  [{ spelling: 'mysqldump', delimiters: { field: ',', enclosure: "'", escape: '\\' } }, ',', "'", '\\'],
  [{ delimiters: { field: '\t' }, nullText: '\\N', nullOther: '\\N' }, '\t'],
  [{ delimiters: { field: '0', record: '|', escape: '\\' } }, '0', undefined, '\\'],
  [{ delimiters: { field: '；', enclosure: '"' } }, '；', '"'],
  [{ dialect: 'hive' }, '\x01'],
  [{ dialect: 'mysql' }, '\t', undefined, '\\'],
  [{ dialect: 'postgres' }, '\t', undefined, '\\'],
  [{ dialect: 'spark' }, ',', '"', '\\'],
];
const NAMES = ['part-m-00000', 'f', 'f.csv', 'part-00000-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f-c000.csv'];

function drawLoad(random: Draws) {
  const { below, pick } = random;
  const all = Object.keys(TYPES) as TypeName[];
  const types = Array.from({ length: 1 + below(4) }, () => (below(3) ? pick(...all) : 'text'));
  const [columns, createSink] = drawSink(random, types);
  const [format, field, enclosure, escaper] = pick(...WRITERS);
  const record = field === '0' ? '|' : pick('\n', '\n', '\n', '\r\n', '\r');
  const marks = [field, record[0], '\n', '\r', enclosure, escaper];

  function protect(value: string): string {
    const characters = [...value];
    if (enclosure && (below(8) === 0 || characters.some((each) => marks.includes(each)))) {
      const inner = characters.map((each) =>
        each === enclosure || each === escaper ? (escaper ?? each) + each : each,
      );
      return enclosure + inner.join('') + enclosure;
    }
    return characters.map((each) => (marks.includes(each) ? (escaper ? escaper + each : '') : each)).join('');
  }
  // Most faults end a load, so they are rare enough for it to get somewhere first.
  const rarity = pick(8, 30, 300);
  function drawField(type: TypeName): string {
    if (below(rarity) > 0) return protect(usualValue(random, type));
    if (below(3) > 0) return protect(unusualValue(random, type));
    return pick(pick(...NULLS), pick(...NULLS), pick(...PIECES) + pick(...PIECES) + pick(...PIECES), '\ufffd');
  }
  const order = 'header' in format ? [...types.keys()].reverse() : [...types.keys()];
  const header = order.map((index) => `c${index}`).join(field);
  const drawLine = () =>
    below('header' in format ? 40 : 10 * rarity) === 0
      ? pick('', field.repeat(types.length - 1), header)
      : order.map((index) => drawField(types[index])).join(field);
  const lines = [...('header' in format ? [header] : []), ...Array.from({ length: 40 }, drawLine)];
  const bytes = Buffer.from(pick('', '', '\ufeff') + lines.join(record) + pick(record, ''));
  if (bytes.includes('\ufffd')) bytes[bytes.indexOf('\ufffd')] = 0xff;
  const file = fileOf(bytes, { name: pick(...NAMES), chunks: [pick(65_536, 65_536, 50 + below(200))] });
  return { file, format, columns, createSink, batchBytes: pick(1e6, 300), batchRows: pick(Infinity, 2.5, 9) };
}

test('plain records give the batches, cursors, counts and errors that the parser gives', () =>
  compareLoads(1000, drawLoad, 10));

test('two large files that are read in turn, with rows of any length, do not disturb each other', async () => {
  const loads = [1, 2].map((seed) => {
    const random = draws(seed);
    const [columns, createSink] = drawSink(random, ['double', 'text', 'double']);
    const length = () => (random.below(2000) === 0 ? random.below(150_000) : random.below(9));
    const number = () => usualValue(random, 'double');
    const lines = Array.from({ length: 20_000 }, () => `${number()},"${'x'.repeat(length())}""",${number()}\n`);
    const file = fileOf(lines.join(''), { chunks: [200_000, 30_000] });
    return { file, format: {}, columns, createSink, batchBytes: 100_000, batchRows: Infinity };
  });
  const quick = await Promise.all(loads.map((each) => load(each, true)));
  for (const [index, each] of loads.entries()) {
    expect(quick[index].outcome).toEqual((await load(each, false)).outcome);
    expect(quick[index].quickRows).toBeGreaterThan(19_900);
  }
});
