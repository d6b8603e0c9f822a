import { DecantError, messageOf } from '../../../job/errors';
import { type HiveLoad, replacesRows } from '../table-plan';
import { INSERT_SETTINGS, insertInto, selectStaged } from './load-sql';
import type { HiveSession } from './session';
import { quoteTable } from './sql';

export const TRANSACTION_SETTINGS = {
  ...INSERT_SETTINGS,
  'hive.txn.xlock.iow': 'true',
  'hive.compute.query.using.stats': 'false',
  'hive.strict.checks.cartesian.product': 'false',
};

/** Says whether a commit's insert has still to be made. It is kept outside Hive, and outlasts the marker. */
export interface InsertRecord {
  /** Letters and digits that no other commit has. */
  id: string;
  isPending(): Promise<boolean>;
  markDone(): Promise<void>;
}

/**
 * Inserts staged text into a transactional table exactly once, however often it is called and wherever it is cut short.
 *
 * The statement also overwrites a marker table in the same transaction, and appends only while the marker is empty.
 * An overwrite locks the marker, so rival attempts take turns. The marker keeps its name throughout, since Hive can
 * lose sight of the rows of a transactional table that is renamed.
 */
export async function insertOnce(
  session: HiveSession,
  load: HiveLoad,
  location: string,
  record: InsertRecord,
): Promise<void> {
  const marker = quoteTable({ database: load.name.database, table: `decant_commit_${record.id}` });
  await session.run(
    `CREATE TABLE IF NOT EXISTS ${marker} (n bigint) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')`,
  );
  // Asked only now, since an attempt that has finished drops the marker after it has recorded that.
  if (await record.isPending()) {
    const written = await session.run(`SELECT * FROM ${marker} LIMIT 1`).catch((error: unknown) => {
      // On S3, an earlier attempt's statement may be moving the marker's files as they are listed.
      throw /FileNotFoundException/.test(messageOf(error)) ? new DecantError('Unavailable', messageOf(error)) : error;
    });
    if (written.length === 0) {
      const all = await selectStaged(session, load, location);
      const overwrite = replacesRows(load);
      // To overwrite twice is harmless, and to overwrite with no rows is not.
      const rows = overwrite
        ? all
        : `SELECT fresh.* FROM (${all}) fresh CROSS JOIN (SELECT count(*) AS n FROM ${marker}) marks WHERE marks.n = 0`;
      const mark = `INSERT OVERWRITE TABLE ${marker} SELECT count(*)`;
      await session.run(
        `FROM (${rows}) staged ${insertInto(load.name, load, overwrite)} ${mark}`,
        TRANSACTION_SETTINGS,
      );
    }
    await record.markDone();
  }
  await session.run(`DROP TABLE IF EXISTS ${marker}`);
}
