import type { Connection } from '../../databases/database';
import { withConnection } from '../../databases/drivers';
import { sessionOf } from '../../databases/mysql/driver';
import type { Session } from '../../databases/mysql/session';
import { planSplits } from '../../databases/mysql/splits/plan-splits';
import { statementFor } from '../../databases/statements';
import type { CheckedImportJob } from '../../job/import-job';
import type { Probe } from '../../job/import-steps';
import type { Access, ConfiguredDatabase } from '../../lake/access';

export function sourceDatabase(access: Access, job: CheckedImportJob): ConfiguredDatabase {
  return access.database(job.source.database, 'source.database');
}

export function withSource<T>(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const database = sourceDatabase(access, job);
  return database.withConnectionSlot(signal, () => withConnection(database.login, job.source, signal, work));
}

/** Selects all of a job's rows, as one range that only `split.boundaryQuery` narrows. */
export async function wholeStatement(session: Session, job: CheckedImportJob, probe: Probe): Promise<string> {
  const split = { ...job.split, filesPerConnection: 1, maxKeyRange: undefined };
  const { conditions } = await planSplits(session, { ...job, parallelism: 1, split }, probe);
  return statementFor(probe.statement, conditions[0]);
}

export function withMySqlSource<T>(
  access: Access,
  job: CheckedImportJob,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withSource(access, job, signal, (connection) => work(sessionOf(connection)));
}
