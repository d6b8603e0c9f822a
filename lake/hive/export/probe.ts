import { matchFields } from '../../../formats/typed/names';
import { DecantError } from '../../../job/errors';
import type { CheckedExportJob } from '../../../job/export-job';
import type { ProbedTarget } from '../../../job/export-target';
import type { HiveSource, Selection } from '../../../job/hive-source';
import { displayName, type HiveColumn } from '../../../job/hive-table';
import { withTargetProbe } from '../../../transfer/export/destination';
import { namedFields } from '../../../transfer/export/input-fields';
import type { Access } from '../../access';
import { withHive } from '../client/session';
import { databaseLocation, describeTable } from '../client/table';
import { HIVE } from '../client/url';
import { placeScratch, SOURCE_FIELD } from './scratch';
import { selectColumn, selectPartitions } from './selection';

/** Matches the Hive table to the target, and finds what would stop the export. It changes nothing. */
export async function probeHiveSource(
  access: Access,
  job: CheckedExportJob,
  signal: AbortSignal,
): Promise<ProbedTarget & { selection: Selection }> {
  const source = job.source.hive as HiveSource;
  const login = access.login(HIVE, SOURCE_FIELD);
  const name = { database: (source.database ?? login.database).toLowerCase(), table: source.table.toLowerCase() };
  const table = await withHive(login, signal, async (session) => {
    await placeScratch(access, await databaseLocation(session, name.database));
    const found = await describeTable(session, name);
    if (!found) {
      const message = `Hive has no table or view ${displayName(name)}. Check \`${SOURCE_FIELD}\`.`;
      throw new DecantError('NotFound', message, SOURCE_FIELD);
    }
    return found;
  });
  const conditions = selectPartitions(name, table, source);

  const all = [...table.columns, ...table.partitionKeys];
  const fields = namedFields(
    all.map((column) => column.name),
    'hive',
  );
  const { target, warnings } = await withTargetProbe(access, { job }, signal, ({ probe }) => probe(fields));
  const matched = matchFields(
    target.columns.map((column) => column.name),
    all,
  );
  const columns = target.columns.map((into, index) => selectColumn(name, table, matched[index] as HiveColumn, into));
  return { target, warnings, selection: { name, columns, conditions } };
}
