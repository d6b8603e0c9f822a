// Messages that must name what is at fault, and never a password.
import { describe, expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { ConfiguredAccess } from '../../../workers/config/access';
import { parseConfig } from '../../../workers/config/config';
import { DB, parse } from './lines';

const SECRET = 'hunter2';

function faultOf(work: () => unknown): string {
  try {
    return `accepted: ${work()}`;
  } catch (error) {
    return (error as Error).message;
  }
}

describe("a database that the worker's configuration lacks", () => {
  const access = new ConfiguredAccess({ databases: { shop: { url: DB } } }, {});
  test.each([
    ['shpo', 'shpo'],
    [`jdbc:mysql://db:3307/shop?password=${SECRET}`, 'jdbc:mysql://db:3307/shop'],
    [`jdbc:mysql://etl:${SECRET}@other/shop`, 'a database'],
    [`mysql://etl:${SECRET}@other/shop`, 'a database'],
  ])('%s is called %s', (asked, shown) => {
    expect(faultOf(() => access.database(asked, 'source.database'))).toBe(
      `\`source.database\` names ${shown}, which is not in this worker's configuration. Its databases are: shop.`,
    );
  });
});

test.each([
  ['databases: { shop: { url: u, user: etl } }', '`databases.shop` has the unknown key user. It takes only url,'],
  ['databases: { shop: { url: u, password: a, maxConections: 2 } }', 'the unknown key maxConections'],
  ['databases: { shop: { url: u, backOff: { maxLag: 2 } } }', 'maxLag'],
  ['hive: { url: u, passwordfile: /p }', '`hive` has the unknown key passwordfile'],
  ['database: {}', '"database"'],
  [`databases: { shop: { url: u, password: a,${SECRET} } }`, 'a value that needs quotes'],
  [`databases: { shop: { url: u, password: a, ${SECRET}: b } }`, 'an unknown key after password'],
  [`databases: { shop: { url: u, password:${SECRET} } }`, 'a value that needs quotes'],
])('the configuration %s', (yaml, words) => {
  const fault = faultOf(() => parseConfig(parseYaml(yaml)));
  expect(fault).toContain(words);
  expect(fault).not.toContain(SECRET);
});

test('a repeated flag keeps its first value, and is warned of if the values differ', () => {
  const { job, warnings } = parse(`--table a --table b -m 2 -m 2 -Da=1 -Db=2 --where ${SECRET} --where y`);
  expect(job.source).toMatchObject({ table: 'a', where: SECRET });
  expect(warnings).toEqual([
    '--table is given 2 times. Only the first counts, as in Sqoop. For several tables, use import-all-tables --tables a,b.',
    '--where is given 2 times. Only the first counts, as in Sqoop.',
  ]);
});
