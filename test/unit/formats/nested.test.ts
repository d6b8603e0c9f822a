import { parquetSchema, type SchemaElement } from 'hyparquet';
import { describe, expect, test } from 'vitest';
import { FieldPlan, openField } from '../../../formats/parquet/field-reader';
import type { DataPage, PageReader, Values } from '../../../formats/parquet/page-reader';
import { column, decodeFile, decodeInSteps, duck, written } from './typed';

const jsonOf = async (sql: string, sourceType = 'longtext') =>
  (
    await decodeFile(await written(`SELECT ${sql} AS c`), [
      column('c', 'text', { roundsJsonNumbers: sourceType === 'json' }),
    ])
  ).rows[0][0];

describe("Parquet's nested values", () => {
  test.each(['V1', 'V2'])(
    'equal the JSON of DuckDB, with NULL at each level, cut and resumed (%s)',
    async (version) => {
      const select = `SELECT if(i % 7 = 0, NULL, [if(n = 1, NULL, {
        'id': if(i % 3 = 0, NULL, i), 'tags': if(i % 5 = 0, NULL, [if(t = 1, NULL, 't"' || t) FOR t IN range(i % 4)]),
        'by': if(i % 11 = 0, NULL, map([n, -1], [{'ok': i % 2 = 0}, NULL]))
      }) FOR n IN range(i % 6)]) AS c, i AS id FROM range(4500) t(i)`;
      const file = await written(select, `PARQUET_VERSION ${version}, ROW_GROUP_SIZE 2048`);
      const { rows } = await decodeInSteps(file, [column('id', 'text'), column('c', 'text')], 2, 1500);
      expect(rows).toEqual(await duck(`SELECT id::VARCHAR, to_json(c)::VARCHAR FROM read_parquet('${file.path}')`));
    },
  );

  test.each([
    ['[18446744073709551615::UBIGINT]', '[18446744073709551615]'],
    ['[12345678901234567890.120::DECIMAL(30,3)]', '[12345678901234567890.120]'],
    ["[0.1::FLOAT, 'NaN', '-inf', 0]", '[0.1,"NaN","-Infinity",0]'],
    ["{'b': '\\x00\\xFF'::BLOB, '__proto__': 'é\n'}", '{"b":"AP8=","__proto__":"é\\n"}'],
    ["map([DATE '1000-01-01'], [TIME '07:08:09.5'])", '{"1000-01-01":"07:08:09.5"}'],
    ["['2024-03-09 10:00:00.123456789'::TIMESTAMP_NS]", '["2024-03-09T10:00:00.123456789"]'],
    ["['2024-03-09 10:00:00+08'::TIMESTAMPTZ]", '["2024-03-09T02:00:00Z"]'],
    ['map([[1, 2]], [true])', '{"[1,2]":true}'],
  ])('%s is %s', async (sql, json) => {
    expect(await jsonOf(sql)).toBe(json);
  });

  test("a decimal is a string where MySQL's JSON would round it", async () => {
    const json = await jsonOf('[12.50, 12345678901234567890.12]', 'json');
    expect(JSON.parse(json as string)).toEqual([12.5, '12345678901234567890.12']);
    expect(await jsonOf('[18446744073709551615, 18446744073709551617]::DECIMAL(20,0)[]', 'json')).toBe(
      '[18446744073709551615,"18446744073709551617"]',
    );
  });
});

// No writer at hand makes these layouts, which the format allows, so their pages are given as levels and values.
describe('older layouts', () => {
  const list: SchemaElement = { name: 'c', repetition_type: 'REQUIRED', converted_type: 'LIST', num_children: 1 };
  const group = (name: string): SchemaElement => ({ name, repetition_type: 'REPEATED', num_children: 1 });
  const leaf: SchemaElement = { name: 'n', type: 'INT32', repetition_type: 'REQUIRED' };
  const repeated: SchemaElement = { ...leaf, repetition_type: 'REPEATED' };
  const plan = (schema: SchemaElement[]) => new FieldPlan(parquetSchema({ schema }), 0, () => ({ type: 'double' }));

  test.each([
    ['a bare repeated field', [repeated], 'double'],
    ['a list of two levels', [list, repeated], 'double'],
    ["Hive's bag", [list, group('bag'), leaf], 'double'],
    ["Avro's array", [list, group('array'), leaf], 'record'],
    ["Thrift's tuple", [list, group('c_tuple'), leaf], 'record'],
    ['a list of lists', [list, { ...group('x'), converted_type: 'LIST' as const }, repeated], 'list'],
  ])('%s has the right items', (_, schema, type) => {
    expect(plan(schema).type).toMatchObject({ type: 'list', item: { type } });
  });

  test('a row goes on over pages', async () => {
    const pages = [
      { values: [1, 2, 3], definitions: [1, 1, 1], repetitions: [0, 0, 1] },
      { values: [4], definitions: [1], repetitions: [1] },
      { values: [5, null, 6], definitions: [1, 0, 1], repetitions: [1, 0, 0] },
      { values: [7], definitions: [1], repetitions: [1] },
    ].map(
      ({ values, definitions, repetitions }): DataPage => ({
        values,
        definitions: Uint8Array.from(definitions),
        repetitions: Uint8Array.from(repetitions),
      }),
    );
    const reader = openField(plan([repeated]), [{ read: async () => pages.shift() } as PageReader]);
    const rows = [];
    while (rows.length < 4) rows.push(...(reader.take(await reader.available()) as Values));
    expect(rows).toEqual([[1], [2, 3, 4, 5], [], [6, 7]]);
    await expect(reader.available()).rejects.toThrow('too few values');
  });
});
