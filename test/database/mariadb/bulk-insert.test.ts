import { expect, test } from 'vitest';
import { showColumns } from '../../../databases/mysql/export/definition';
import { createInserter } from '../../../databases/mysql/export/loader';
import { inTransaction } from '../../../databases/mysql/export/writer-session';
import { parseMySqlUrl } from '../../../databases/mysql/jdbc-url';
import { withSession } from '../../../databases/mysql/session';
import { messageOf } from '../../../job/errors';
import type { Staging, TargetTable } from '../../../job/export-steps';
import { useExports } from '../mysql/export/harness';

const e = useExports();

/** Sends lines of LOAD DATA's text as one batch. A given table always takes them by LOAD DATA. */
async function load(kind: Staging['kind'], definition: string, lines: string[]) {
  const table = await e.table(definition);
  const login = { ...parseMySqlUrl(e.db.url), username: 'root' };
  return withSession(login, { writable: true }, new AbortController().signal, async (session) => {
    const columns = (await showColumns(session, table)).map(({ column }) => column);
    const { sink, write } = await createInserter(session, { name: table, columns } as TargetTable, { table, kind });
    for (const line of lines) {
      sink.batch.append(Buffer.from(`${line}\n`, 'latin1'));
      sink.batch.endRow(0);
    }
    const countLoads = async () => (await session.show("SHOW SESSION STATUS LIKE 'Com_load'")).Com_load;
    const before = await countLoads();
    const refusal = await inTransaction(session, () => write(sink.batch, 0, lines.length)).catch(messageOf);
    return {
      outcome: { refusal: refusal?.replace(table, 't'), rows: await e.rows(table) },
      isBulk: before === (await countLoads()),
    };
  });
}

/** Gives the refusal, if there is one. */
async function expectAsLoadData(definition: string, lines: string[], isPlain: boolean) {
  const { outcome, isBulk } = await load('copy', definition, lines);
  expect(outcome).toEqual((await load('given', definition, lines)).outcome);
  expect(isBulk).toBe(isPlain);
  return outcome.refusal;
}

let seed = 1;
function next(below: number): number {
  seed = (seed * 48271) % 2147483647;
  return seed % below;
}

const utf8 = (text: string) => Buffer.from(text).toString('latin1');

test('a bulk insert stores what LOAD DATA would, whatever the lengths and escapes', async () => {
  const pieces = ['\\\\', '\\\t', '\\\n', '\\\\N', 'N', '\r', '\0', "'", utf8('é'), 'abcdefg'];
  const value = (length: number) =>
    next(9) === 0 ? '\\N' : Array.from({ length }, () => pieces[next(pieces.length)]).join('');
  const lines = Array.from({ length: 300 }, (_, n) => [n, 'x'.repeat(n), value(next(12)), value(n)].join('\t'));
  lines.push(`\\N\t${'x'.repeat(70_000)}\t\t`);
  const definition = 'n INT, a MEDIUMTEXT, b TEXT CHARACTER SET latin1, c TEXT CHARACTER SET utf8mb4';
  expect(await expectAsLoadData(definition, lines, true)).toBeUndefined();
});

test('a bulk insert rounds digits to the same double as the server does', async () => {
  const digits = (count: number) => Array.from({ length: count }, (_, at) => (at ? next(10) : 1 + next(9))).join('');
  function number(): string {
    const all = digits(next(4) ? 16 + next(3) : 1 + next(18));
    const point = next(all.length + 4) - 3;
    const text = point > 0 ? `${all.slice(0, point)}.${all.slice(point)}` : `0.${'0'.repeat(-point)}${all}`;
    return `${next(2) ? '-' : ''}${text.replace(/\.$/, '')}`;
  }
  // Each lies halfway between two doubles.
  const ties = Array.from({ length: 64 }, (_, n) => [`${2n ** 53n + 999n + BigInt(2 * n)}`, `${2 ** 52 + 999 + n}.5`]);
  const lines = [...ties.flat(), '0', '0.000', ...Array.from({ length: 20_000 }, number)];
  expect(await expectAsLoadData('v DOUBLE', lines, true)).toBeUndefined();
});

test.each([
  ['BIGINT', ['-999999999999999999', '007', '-0'], '1x'],
  ['BIGINT', ['-9223372036854775808'], '18446744073709551617'],
  ['INT UNSIGNED', ['4294967295'], '-1'],
  ['FLOAT', ['0.1', '16777217'], '1e39'],
  ['DOUBLE(4,2)', ['1.14', '-0'], '100'],
  ['DOUBLE', ['9007199254740993', '1.00000000000000001'], '-'],
  ['DOUBLE', ['0.18446744073709551617', '18446744073709551617'], '1.5x'],
  ['DATE', ['0000-00-00', '2024-00-01'], '2024-13-01'],
  ['DATETIME', ['0069-01-01 23:59:59'], '2024-01-01 24:00:00'],
  ['BIGINT UNSIGNED', ['0', '18446744073709551615'], '-1'],
  ['TINYINT', ['-128', '127'], '128'],
  ['YEAR', ['0000', '2155'], '2156'],
  ['DECIMAL(5,2)', ['-999.99', '15e-2'], '1.234'],
  ['DOUBLE', ['5e-324', '-0e0', '1.7976931348623157e+308'], '1e999'],
  ['DATE', ['0001-01-01', '2024-02-29'], '2023-02-29'],
  ['TIME(3)', ['-838:59:58.999'], '839:00:00'],
  ['DATETIME(6)', ['9999-12-31 23:59:59.999999', '2024-03-10 02:30:00'], '2024-04-31 00:00:00'],
  ['TIMESTAMP(1) NULL', ['2024-03-10 02:30:00.5'], '1969-01-01 00:00:00'],
  ['VARCHAR(2)', [utf8('東😀')], 'ab '],
  ['VARCHAR(2)', ['a '], '\xff'],
  ['VARCHAR(2) CHARACTER SET utf8', [utf8('東')], utf8('😀')],
  ['VARCHAR(2) CHARACTER SET latin1', [utf8('é')], utf8('東')],
  ["ENUM('2', 'é')", ['2', utf8('é')], 'b'],
  ['INT UNIQUE', ['1'], '1'],
])('%s takes and refuses the same values in a bulk insert', async (type, good, bad) => {
  expect(await expectAsLoadData(`v ${type}`, [...good, '\\N'], true)).toBeUndefined();
  // Not last, since a later row must not hide a warning.
  expect(await expectAsLoadData(`v ${type}`, [...good, bad, '\\N'], false)).toBeDefined();
});

test('a batch that is too large for one packet goes by LOAD DATA', async () => {
  expect(await expectAsLoadData('v LONGTEXT', ['x'.repeat(7 * 2 ** 20)], false)).toBeUndefined();
});
