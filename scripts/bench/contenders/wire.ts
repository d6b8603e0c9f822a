import { join } from 'node:path';
import { HOST } from '../data/database';
import { compare } from '../data/digests';
import type { Table } from '../data/table';
import { ROOT } from '../folders';
import type { Contender } from '../measure/race';
import type { Figures } from '../results';
import type { ImportTask } from './tasks';

const CLIENT = join(ROOT, 'dist/scripts/bench/contenders/drop-rows.js');

const counted = (name: string): string => `1 + LENGTH(${name})`;
const time = (name: string): string => `IF(TIME(${name}) = 0, 5, 8)`;

/** SQL for the bytes that the binary protocol gives a value of `item`, whose texts are all under 251 bytes. */
const BYTES: Record<string, number | ((name: string) => string)> = {
  tinyint: 1,
  int: 4,
  bigint: 8,
  double: 8,
  date: 5,
  datetime: time,
  timestamp: time,
  decimal: counted,
  varchar: counted,
};

/** The number of rows, their bytes on the wire and the sum of their keys, as the server works them out. */
function expectedTotals(table: Table): Promise<string> {
  const values = [...table.sqlTypes].map(([name, type]) => {
    const bytes = BYTES[type];
    return `IF(${name} IS NULL, 0, ${typeof bytes === 'function' ? bytes(name) : bytes})`;
  });
  const row = [1 + Math.ceil((values.length + 2) / 8), ...values].join(' + ');
  const query = `SELECT CONCAT_WS(' ', COUNT(*), SUM(${row}), SUM(id)) FROM ${table.name}`;
  return table.remember(query, () => table.database.sql(query));
}

/** The least that an import can cost: a process for each connection receives its rows, and drops them. */
export async function wire({ table, connections }: ImportTask): Promise<Contender> {
  const { port, name } = table.database;
  const client = [process.execPath, CLIENT, HOST, `${port}`, name];
  const expected = await expectedTotals(table);
  let found = '';
  return {
    name: 'The wire',
    isPeer: false,
    commands: table.ranges(connections).map((range) => ({
      argv: [...client, `SELECT * FROM ${table.name} WHERE ${range}`],
    })),
    async inspect(stdout): Promise<Figures> {
      const totals: number[][] = JSON.parse(`[${stdout.trim().split('\n')}]`);
      found = totals.reduce((sums, each) => sums.map((sum, i) => sum + (each[i] as number))).join(' ');
      return {};
    },
    check: () => compare(found, expected),
  };
}
