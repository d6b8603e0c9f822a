import { expect, test } from 'vitest';
import { useExports } from './harness';

const e = useExports();
const COLUMNS = 'n DECIMAL(10,2), f DOUBLE(8,2), at DATETIME, t TIME(1)';

test.each(['staged', 'direct'])(
  'a %s export rounds half away from zero when asked, and counts it',
  async (database) => {
    const table = await e.table(COLUMNS);
    const input = [
      '33.333333333333336,1.005,2024-02-28 23:59:59.5,-00:59:59.95',
      '-9.995,-2.5e-2,2023-12-31 23:59:59.499999,-00:00:00.04',
      '-4.0E-5,1.25,2023-12-31 23:59:59.9,100:00:00.25',
      '1.500,null,2024-01-01 00:00:00.0,00:00:01.5',
    ].join('\n');
    const result = await e.run(input, { database, table, round: true }, { validate: database === 'staged' });
    expect(result.altered).toEqual({ rounded: 11 });
    expect(await e.rows(table, "CONCAT_WS(' ', n, f, at, t)")).toEqual([
      '-10.00 -0.03 2023-12-31 23:59:59 00:00:00.0',
      '0.00 1.25 2024-01-01 00:00:00 100:00:00.3',
      '1.50 2024-01-01 00:00:00 00:00:01.5',
      '33.33 1.01 2024-02-29 00:00:00 -01:00:00.0',
    ]);
  },
);

test('the refusals name the field that rounds, which makes no room for a value out of range', async () => {
  const table = await e.table(COLUMNS);
  for (const line of ['1.001,null,null,null', 'null,1.001,null,null', 'null,null,2024-01-01 00:00:00.1,null']) {
    expect(await e.refusal(line, { table })).toContain('`destination.round`');
  }
  expect(await e.refusal('99999999.995,null,null,null', { table, round: true })).toMatch(/out of range/i);
});
