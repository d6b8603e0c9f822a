import { expect, test } from 'vitest';
import { useScene } from './scene';

const scene = useScene('DO 0');
const TEXTS = ['say "hi"', 'C:\\new\\', '', null, 'null', ' 😀 '];

test.each([
  ['plain', '', undefined, [...TEXTS, 'a\tb,c']],
  [
    'with_escapes',
    String.raw`ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
      WITH SERDEPROPERTIES ('field.delim' = ',', 'escape.delim' = '\\', 'serialization.escape.crlf' = 'true')`,
    { field: ',', escape: '\\' },
    [...TEXTS, 'a\tb,c\x02', '\\N', 'a\r\nb'],
  ],
])("the text that Hive writes is exported in Hive's dialect: %s", async (table, clause, delimiters, texts) => {
  const hex = (text: string | null) => text && Buffer.from(text).toString('hex').toUpperCase();
  const rows = texts.map((text, id) => {
    const bytes = `unhex(${text === null ? 'CAST(NULL AS STRING)' : `'${hex(text)}'`})`;
    return `SELECT ${id}, decode(${bytes}, 'UTF-8'), ${bytes}, true, 1E21D, TIMESTAMP '2024-03-09 10:00:00.5'`;
  });
  await scene.hive(
    `CREATE EXTERNAL TABLE ${table} (id INT, s STRING, b BINARY, flag BOOLEAN, d DOUBLE, t TIMESTAMP) ${clause}`,
    `INSERT INTO ${table} ${rows.join(' UNION ALL ')}`,
  );
  await scene.db.query(`CREATE TABLE ${table} (id INT, s TEXT, b BLOB, flag BOOL, d DOUBLE, at DATETIME(1))`);
  await scene.exportDir(`${scene.path}/${table}`, table, { dialect: 'hive', delimiters });
  expect(await scene.fromMysql(`SELECT id, s, HEX(b), flag, d, at FROM ${table}`)).toEqual(
    texts.map((text, id) => [`${id}`, text, hex(text), '1', '1e+21', '2024-03-09 10:00:00.5']),
  );
});
