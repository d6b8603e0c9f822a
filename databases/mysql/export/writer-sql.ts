import type { TargetTable } from '../../../job/export-steps';
import type { Dialect } from '../../database';
import type { WriterSql } from '../../table-writer';
import { LEDGER, sha256Prefix } from '../../work-tables';
import { quoteName } from '../sql';

/**
 * A condition that is always true. Under MIXED, a statement that mentions UUID() is logged as the rows that it changed.
 * So the log names no staging table, which a replica that filters tables would not have.
 */
export const LOGGED_AS_ROWS = "(TRUE OR UUID() = '')";

const CREATE_LEDGER = `CREATE TABLE IF NOT EXISTS ${LEDGER} (
  target VARBINARY(256) NOT NULL,
  run VARBINARY(16) NOT NULL,
  item VARBINARY(64) NOT NULL,
  format SMALLINT NOT NULL,
  data LONGBLOB NOT NULL,
  written BIGINT NOT NULL,
  PRIMARY KEY (target, run, item)
) ENGINE = InnoDB COMMENT = 'Claims, progress and outcomes of exports by Decant'`;

export function writerSql(dialect: Dialect): WriterSql {
  return {
    ...dialect,
    // A message gives the user a statement on the ledger, and a shell would take backticks in it for a command.
    quoteTable: (name) => (name === LEDGER ? name : quoteName(name)),
    ledgerText: (text) => `X'${Buffer.from(text).toString('hex')}'`,
    now: 'UNIX_TIMESTAMP()',
    createLedger: CREATE_LEDGER,
    insertIntoLedger: (rows, newData) =>
      newData
        ? `INSERT INTO ${LEDGER} VALUES ${rows} ON DUPLICATE KEY UPDATE data = ${newData}`
        : `INSERT IGNORE INTO ${LEDGER} VALUES ${rows}`,
    sameKey,
    sameValue: (column) => `t.${quoteName(column)} <=> s.${quoteName(column)}`,
    sortable: quoteName,
    rowDigest(columns) {
      const values = columns.map((name) => `COALESCE(SHA2(${quoteName(name)}, 256), '-')`);
      return `UNHEX(LEFT(SHA2(CONCAT(${["''", ...values]}), 256), 32))`;
    },
    rowChecksum(columns) {
      const values = columns.map((name) => `'${sha256Prefix(name, 8)}', COALESCE(CRC32(${quoteName(name)}), '-')`);
      return `CAST(CONV(LEFT(SHA2(CONCAT_WS(',', ${values}), 256), 15), 16, 10) AS UNSIGNED)`;
    },
  };
}

export function sameKey(target: TargetTable, key: string[], alias = 's'): string {
  const staged = instantsOf(target, key, `${alias}.`);
  const instants = instantsOf(target, key, 't.').map((instant, index) => `${instant} <=> ${staged[index]}`);
  return [...key.map((name) => `t.${quoteName(name)} = ${alias}.${quoteName(name)}`), ...instants].join(' AND ');
}

/** MySQL compares TIMESTAMP values by their wall clocks, which two instants can share. */
export function instantsOf({ columns }: TargetTable, names: string[], alias = ''): string[] {
  const timestamps = columns.filter(({ name, kind }) => kind === 'timestamp' && names.includes(name));
  return timestamps.map(({ name }) => `UNIX_TIMESTAMP(${alias}${quoteName(name)})`);
}
