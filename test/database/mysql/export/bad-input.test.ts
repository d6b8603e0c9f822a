import { expect, test, vi } from 'vitest';
import { createInserter } from '../../../../databases/mysql/export/loader';
import { parseMySqlUrl } from '../../../../databases/mysql/jdbc-url';
import { withSession } from '../../../../databases/mysql/session';
import { useExports } from './harness';

// With an empty sql_mode the server itself would let most of these through.
const e = useExports({ sessionVariables: "sql_mode=''" });

test.each([
  ['VARCHAR(3)', 'abc', 'abcd'],
  ['VARCHAR(3)', 'abc', 'abc '],
  ['VARCHAR(9) CHARACTER SET utf8mb3', '東', '😀'],
  ['VARCHAR(9) CHARACTER SET latin1', 'é', '東'],
  ['TINYINT', '127', '128'],
  ['BIGINT UNSIGNED', '0', '-1'],
  ['BIT(3)', '7', '8'],
  ['BIT(64)', '7', '-1'],
  ['DECIMAL(4,2)', '99.99', '100'],
  ['DECIMAL(4,2)', '1.230', '1.234'],
  ['FLOAT', '1e38', '1e39'],
  ['DOUBLE', '1e-300', '1e-400'],
  ['FLOAT(5,2)', '1.25', '1.256'],
  ['YEAR', '1999', '99'],
  ['DATE', '2023-02-28', '2023-02-31'],
  ['DATE', '2023-02-28 00:00:00.0', '2023-02-28 00:00:01'],
  ['DATETIME(1)', '2023-02-28T01:02:03.5', '2023-02-28 01:02:03.55'],
  ['TIME', '838:59:59', '839:00:00'],
  ['TIMESTAMP NOT NULL', '2023-02-28 01:02:03', 'null'],
  ['TIMESTAMP NULL', '2023-02-28 01:02:03', '1960-01-01 00:00:00'],
  ['BINARY(2)', '00 01', '00'],
  ["ENUM('a', 'b')", 'a', '2'],
  ["ENUM('a', 'b')", 'a', 'A'],
  ["SET('a', 'b')", '"a,b"', '3'],
  ['JSON', '[]', '[1'],
])('%s takes %s and refuses %s', async (type, good, bad) => {
  const table = await e.table(`id INT, v ${type}`);
  const refusal = await e.refusal(`1,${good}\n2,${bad}\n3,${good}\n`, { table });
  expect(refusal).toMatch(/^BadValue: file:.*\/part-0, line 2, column v: /);
  expect(refusal).not.toContain('_decant_');
});

test('INSERT statements stay under max_allowed_packet, and a row that cannot is refused', async () => {
  const table = await e.table('s TEXT');
  const target = { name: table, columns: [{ name: 's', kind: 'text', sourceType: 'text' }] };
  await withSession(
    { ...parseMySqlUrl(e.db.url), username: 'root' },
    { writable: true },
    new AbortController().signal,
    async (session) => {
      // The limit cannot be set for one session, so the server's answer is replaced.
      vi.spyOn(session, 'query').mockResolvedValueOnce([{ Variable_name: 'max_allowed_packet', Value: '1024' }]);
      const sent = vi.spyOn(session, 'write');
      const { sink, write } = await createInserter(session, target);
      for (const length of [400, 400, 400, 1024]) {
        sink.text(0, Buffer.alloc(length, 'x'), 0, length);
        sink.endRow();
      }
      await write(sink.batch, 0, 3);
      expect(sent.mock.calls.map(([sql]) => sql.length < 1024)).toEqual([true, true]);
      await expect(write(sink.batch, 3, 4)).rejects.toThrow('max_allowed_packet');
    },
  );
  expect(await e.rows(table, 'LENGTH(s)')).toEqual(['400', '400', '400']);
});

test('a statement that asks for a local file is sent none of it', async () => {
  const table = await e.table('s TEXT');
  const file = `${e.write('private\n')}/part-0`;
  const login = { ...parseMySqlUrl(e.db.url), username: 'root' };
  const load = withSession(login, { writable: true }, new AbortController().signal, (session) =>
    session.write(`LOAD DATA LOCAL INFILE '${file}' INTO TABLE ${table}`),
  );
  await expect(load).rejects.toThrow();
  expect(await e.rows(table)).toEqual([]);
});
