import { expect, test } from 'vitest';
import { toColumn } from '../../../databases/mysql/columns';
import { ResultReader } from '../../../databases/mysql/wire/result-reader';
import { createEncoder } from '../../../formats/create-encoder';
import { formatSchema } from '../../../job/format';

const END = [0xfe, 0, 0, 0, 0];
const fieldOf = (columnType: number) => ({ name: 'c', columnType, characterSet: 63, flags: 0, columnLength: 10 });

/** The text for a reply of one value, from a server that the tests do not have. */
function decode(prepared: number, sent: number, value: number[]): string {
  const fields = [fieldOf(prepared)];
  const encoder = createEncoder({ format: formatSchema.parse({}), columns: [toColumn(fields[0])], columnTypes: {} });
  const definition = [3, 63, 0, 10, 0, 0, 0, sent, 0, 0, 0, 0, 0];
  const payloads = [[1], definition, END, [0, 0, value.length, ...value], END];
  const packets = payloads.flatMap((payload, number) => [payload.length, 0, 0, number + 1, ...payload]);
  expect(new ResultReader(fields, encoder.sink).push(Buffer.from(packets))).toBe(true);
  return encoder.take().toString();
}

test.each([
  [14, 14],
  [10, 14],
])('a DATE that is prepared as type %i and sent as %i is a date', (prepared, sent) => {
  expect(decode(prepared, sent, [0xe8, 0x07, 3, 5])).toBe('2024-03-05\n');
});

test('a VECTOR is binary', () => {
  expect(decode(242, 242, [0, 0, 0x80, 0x3f])).toBe('00 00 80 3f\n');
});

test.each([
  [18, 18],
  [253, 18],
])('a type that is not known is refused by name: prepared as %i, sent as %i', (prepared, sent) => {
  expect(() => decode(prepared, sent, [1])).toThrow('The server sends column c as type 18');
});
