import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type Cell, encodeRows, line } from './encode';

const mysqldump = { format: { spelling: 'mysqldump' } };

describe('each type', () => {
  test.each<[Cell, string, string]>([
    [['boolean', 1], 'true', '1'],
    [['boolean', 0], 'false', '0'],
    [['integer', 0], '0', '0'],
    [['integer', -2147483648], '-2147483648', '-2147483648'],
    [['integer', 1000000007], '1000000007', '1000000007'],
    [['integer', 9223372036854775808n], '9223372036854775808', '9223372036854775808'],
    [['bits', 257], '257', '257'],
    [['year', 2024], '2024', '2024'],
    [['year', 0], '0', '0000'],
    [['decimal', '-0.50'], '-0.50', '-0.50'],
    [['decimal', '000003.50'], '3.50', '3.50'],
    [['decimal', '000.5'], '0.5', '0.5'],
    [['decimal', '000'], '0', '0'],
    [['double', 100], '100.0', '100'],
    [['double', -0], '-0.0', '0'],
    [['double', 9999999], '9999999.0', '9999999'],
    [['double', 1e7], '1.0E7', '10000000'],
    [['double', 12345678.9], '1.23456789E7', '12345678.9'],
    [['double', 0.001], '0.001', '0.001'],
    [['double', 0.0001], '1.0E-4', '0.0001'],
    [['double', 1e14], '1.0E14', '100000000000000'],
    [['double', 1234567890123456], '1.234567890123456E15', '1.234567890123456e15'],
    [['double', 1234567890123456.5], '1.2345678901234565E15', '1234567890123456.5'],
    [['double', -1.5e-15], '-1.5E-15', '-0.0000000000000015'],
    [['double', 1e-16], '1.0E-16', '1e-16'],
    [['double', 2e23], '2.0E23', '2e23'],
    [['double', Number.MIN_VALUE], '4.9E-324', '5e-324'],
    [['double', 0.1, 20], '0.1', '0.10000000000000000000'],
    [['double', 1e25, 2], '1.0E25', '10000000000000000000000000.00'],
    [['float', 1.1], '1.1', '1.1'],
    [['float', 0.001], '0.001', '0.001'],
    [['float', 16777216], '1.6777216E7', '16777216'],
    [['float', 1234567.9], '1234567.9', '1234567.9'],
    [['float', 1234567.9, 4], '1234567.9', '1234567.8750'],
    [['float', 0.1, 3], '0.1', '0.100'],
    [['float', 2.5e10], '2.5E10', '25000000000'],
    [['float', 2 ** -96], '1.2621775E-29', '1.2621775e-29'],
    [['float', -3.4028235e38], '-3.4028235E38', '-3.4028235e38'],
    [['date', '0987-03-05'], '0987-03-05', '0987-03-05'],
    [['date', '2024-00-10'], '2024-00-10', '2024-00-10'],
    [['datetime', '2024-03-05 07:08:09', 0], '2024-03-05 07:08:09.0', '2024-03-05 07:08:09'],
    [['datetime', '2024-03-05 01:02:03.12', 6], '2024-03-05 01:02:03.12', '2024-03-05 01:02:03.120000'],
    [['timestamp', '2024-03-05 01:02:03.000001', 6], '2024-03-05 01:02:03.000001', '2024-03-05 01:02:03.000001'],
    [['time', '07:08:09', 3], '07:08:09', '07:08:09.000'],
    [['time', '24:30:00', 0], '24:30:00', '24:30:00'],
    [['time', '-805:59:58.05', 3], '-805:59:58.05', '-805:59:58.050'],
    [['text', '商品 😀'], '商品 😀', '商品 😀'],
    [['binary', 'Hi!'], '48 69 21', '48 69 21'],
    [['binary', Buffer.from([0, 255, 26])], '00 ff 1a', '00 ff 1a'],
    [['binary', ''], '', ''],
    [['text', null], 'null', 'NULL'],
    [['integer', null], 'null', 'NULL'],
  ])('%o is %s, and %s to mysqldump', (cell, jdbc, mysql) => {
    expect(line([cell])).toBe(jdbc);
    expect(line([cell], mysqldump)).toBe(mysql);
  });

  test.each([5, -1, -2])('a boolean column that holds %i stops the run', (value) => {
    expect(() => line([['boolean', value]])).toThrow('tinyInt1isBit=false');
    expect(line([['boolean', value]], mysqldump)).toBe(String(value));
  });
});

describe('numbers read back exactly', () => {
  const runs = { seed: 1, numRuns: 500 };
  const finite = { noNaN: true, noDefaultInfinity: true };

  test('integers', () => {
    fc.assert(
      fc.property(fc.maxSafeInteger(), fc.integer({ min: 0, max: 15 }), (large, shift) => {
        const value = Math.trunc(large / 10 ** shift);
        expect(line([['integer', value]])).toBe(String(value));
      }),
      runs,
    );
  });

  test('doubles', () => {
    fc.assert(
      fc.property(fc.double(finite), (value) => {
        expect(line([['double', value]])).toMatch(/^-?(\d{1,7}\.\d+|\d\.\d+E-?\d+)$/);
        expect(Number(line([['double', value]]))).toBe(value);
        expect(Number(line([['double', value]], mysqldump))).toBe(value || 0);
      }),
      runs,
    );
  });

  test('doubles between 0.001 and 10 million, digit for digit as JavaScript prints them', () => {
    const anywhere = fc.noBias(fc.double({ min: 0.001, max: 9999999.9, ...finite }));
    const short = fc
      .tuple(anywhere, fc.integer({ min: 8, max: 16 }))
      .map(([v, digits]) => Number(v.toPrecision(digits)));
    const besidePowersOfTen = [-2, -1, 0, 1, 2, 3, 4, 5, 6].flatMap((power) =>
      [-2, -1, 1, 2].map((steps) => Number(`1e${power}`) * (1 + steps * Number.EPSILON)),
    );
    const drawn = fc.sample(fc.oneof(anywhere, short, anywhere.map(Math.fround)), { seed: 1, numRuns: 20_000 });
    const values = [...besidePowersOfTen, ...drawn].filter((value) => !Number.isInteger(value));
    const { text } = encodeRows(values.map((value) => [['double', -value]]));
    expect(text.trimEnd().split('\n')).toEqual(values.map((value) => String(-value)));
  });

  test('floats, which need every digit that they get', () => {
    fc.assert(
      fc.property(fc.float(finite), (value) => {
        const text = line([['float', value]]);
        expect(Math.fround(Number(text))).toBe(value);
        const digits = text.replace(/E.*|\D/g, '').replace(/^0+|0+$/g, '').length;
        if (digits > 2) expect(Math.fround(Number(value.toPrecision(digits - 1)))).not.toBe(value);
      }),
      runs,
    );
  });
});

describe('zero dates', () => {
  const row: Cell[] = [
    ['date', '0000-00-00'],
    ['datetime', '0000-00-00'],
    ['datetime', '0000-00-00 10:00:00'],
  ];

  test('are NULL and counted, unless they hold a time', () => {
    expect(encodeRows([row])).toEqual({ text: 'null,null,0000-00-00 10:00:00.0\n', altered: { zeroDates: 2 } });
  });

  test('can be rounded', () => {
    expect(encodeRows([row], { zeroDates: 'round' })).toEqual({
      text: '0001-01-01,0001-01-01 00:00:00.0,0000-00-00 10:00:00.0\n',
      altered: { zeroDates: 2 },
    });
  });

  test('can stop the run', () => {
    expect(() => line(row, { zeroDates: 'fail' })).toThrow('zeroDateTimeBehavior');
  });

  test("stay in mysqldump's spelling, unless a rule is given", () => {
    expect(encodeRows([row], mysqldump)).toEqual({
      text: '0000-00-00,0000-00-00 00:00:00,0000-00-00 10:00:00\n',
      altered: {},
    });
    expect(line(row, { ...mysqldump, zeroDates: 'null' })).toBe('NULL,NULL,0000-00-00 10:00:00');
  });
});
