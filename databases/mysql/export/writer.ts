import type { ExportDestination } from '../../../job/export-steps';
import { targetName } from '../../../job/export-target';
import type { Dialect } from '../../database';
import { blame } from '../../statements';
import type { TableWriter, TargetFacts } from '../../table-writer';
import { ServerError } from '../errors';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { inTimeZone, readZoneRules } from '../zone-rules';
import { writeDirectly } from './direct';
import { createInserter } from './load/writers';
import { applyRows, deleteOverridden, findRepeatedStagedKey } from './publish/apply-staged';
import { checkConstraints } from './publish/constraints';
import { meterTransaction } from './size-limit';
import { describeStagedValues, readBack } from './staged-values';
import { adoptStaging, createStaging } from './staging';
import { tableSwaps } from './swaps';
import { readParameters, showColumns } from './target/columns';
import { findTies, inspectTarget } from './target/method';
import { readPrivileges, STAGING_PRIVILEGES } from './target/privileges';
import { hasBeforeTriggers, hasOwnValues, readMySqlTable } from './target/table';
import { writerSession } from './writer-session';
import { writerSql } from './writer-sql';

export async function openMySqlWriter(
  session: Session,
  dialect: Dialect,
  destination: ExportDestination,
): Promise<TableWriter> {
  // With this on, MariaDB ends a transaction at each row that others have changed since it began, and a publish to a
  // busy table would never finish. Decant writes nothing from its snapshot, but a procedure may.
  if (!destination.procedure) {
    await session.write('/*M! SET innodb_snapshot_isolation = OFF */').catch((error: unknown) => {
      if (!(error instanceof ServerError) || error.retryable) throw error;
    });
  }
  const name = targetName(destination);
  return {
    destination,
    sql: writerSql(dialect),
    session: writerSession(session, name),
    target: targetFacts(session, destination),
    staging: {
      create: (target, table) => createStaging(session, target, table),
      adopt: (target, table) => adoptStaging(session, target, table),
      createLoader: (target, staging) => createInserter(session, target, staging),
      deleteSome: async (table, most) =>
        (await session.write(`DELETE FROM ${quoteName(table)} LIMIT ${most}`)).rows < most,
      describeValues: (target, staging) => describeStagedValues(session, target, staging),
      readBack: (...all) => readBack(session, ...all),
    },
    changes: {
      async guard({ digest, method }) {
        const table = await readMySqlTable(session, name, 'destination.table');
        return table.digest === digest && !(method === 'swap' && (await findTies(session, table)));
      },
      findRepeatedKey: (staged, only) => findRepeatedStagedKey(session, staged, only),
      dropOverridden: (staged, most) => deleteOverridden(session, staged, most),
      apply: (staged, count) => applyRows(session, staged, count),
      checkConstraints: (staged, trial) => checkConstraints(session, staged, trial),
      directlyByLine: true,
      directly: (target, permit, signal, work) => writeDirectly(session, destination, target, permit, signal, work),
    },
    swaps: tableSwaps(session, name),
  };
}

function targetFacts(session: Session, destination: ExportDestination): TargetFacts {
  const name = targetName(destination);
  return {
    readColumns: () =>
      destination.procedure ? readParameters(session, name) : blame('destination.table', showColumns(session, name)),
    async whyNoLedger() {
      const missing = (await readPrivileges(session))(STAGING_PRIVILEGES);
      if (missing.length === 0) return undefined;
      return { reason: `the account lacks ${missing.join(', ')} on the database`, remedy: 'Grant them' };
    },
    inspect: (warnings) => inspectTarget(session, destination, warnings),
    hasBeforeTriggers: (...events) => hasBeforeTriggers(session, name, events),
    hasOwnValues: (column) => hasOwnValues(session, destination, column),
    readZoneRules: (zone) => (zone ? inTimeZone(session, zone, () => readZoneRules(session)) : readZoneRules(session)),
    meterTransaction: (target) => meterTransaction(session, target, destination),
  };
}
