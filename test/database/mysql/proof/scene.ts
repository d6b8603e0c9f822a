import { randomUUID } from 'node:crypto';
import { afterAll } from 'vitest';
import { useImports } from '../../contract/imports';
import { useSource } from '../import/source';

/**
 * A database, a folder and a worker. The worker knows the database as `root`; as `locker`, who can lock tables but not
 * the server; as `reader`, who can do neither; and as `scarce`, which is `locker` with three connections.
 */
export function useScene() {
  const db = useSource();
  const [locker, reader] = ['l', 'r'].map((letter) => `decant_${letter}${randomUUID().slice(0, 8)}`);
  afterAll(() => db.query(`DROP USER ${locker}, ${reader}`));
  const imports = useImports(async () => {
    const { url, name } = db;
    await db.query(`CREATE USER ${locker}, ${reader}; GRANT SELECT ON ${name}.* TO ${reader};
      GRANT SELECT, EXECUTE, LOCK TABLES ON ${name}.* TO ${locker}; GRANT REPLICATION CLIENT ON *.* TO ${locker}`);
    return {
      root: { url, username: 'root' },
      locker: { url, username: locker },
      reader: { url, username: reader },
      scarce: { url, username: locker, maxConnections: 3 },
      single: { url, username: locker, maxConnections: 1 },
    };
  });
  return { db, ...imports };
}

/** Every type, with its extremes, its zero, NULL, and the values that a format's rules change. */
export const EVERY_TYPE = `CREATE TABLE every (id INT PRIMARY KEY, flag TINYINT(1), big BIGINT, huge BIGINT UNSIGNED,
    mask BIT(10), yr YEAR, price DECIMAL(12,4) ZEROFILL, wide DECIMAL(65,30), f FLOAT, d DOUBLE, scaled DOUBLE(12,3),
    day DATE, moment DATETIME(6), stamp TIMESTAMP(6) NULL, span TIME(6), note TEXT, raw BLOB, labels SET('a','b'));
  INSERT INTO every VALUES
    (1, 1, -9223372036854775808, 18446744073709551615, 1023, 2155, 10.5, -0.000000000000000000000000000001, 16777215,
      1.7976931348623157e308, 1234.567, '9999-12-31', '2024-02-29 23:59:59.999999', '2020-01-01 00:00:00.000001',
      '-838:59:59', 'a,b "c"\\nd\\\\ 😀', X'00ff0a2c', 'a,b'),
    (2, 0, 0, 0, 0, 1901, 0, 0, 0.1, -0e0, -0.001, '0000-00-00', '0000-00-00', NULL, '-00:00:00.0005', '', '', ''),
    (3, 1, -1, 9007199254740993, 1, 2000, 100, 100, 1e-30, 5e-324, 8.7, '1000-01-01', '1000-01-01', NULL, '0:0:0', 'none', 'x', 'b');
  INSERT INTO every (id) VALUES (4)`;
