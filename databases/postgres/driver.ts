import { DecantError } from '../../job/errors';
import type { Connection, Driver } from '../database';
import { limited } from '../shared/statements';
import { PostgresCatalog } from './catalog';
import { describeColumns } from './columns';
import { openPostgresSet } from './export/table-set';
import { openPostgresWriter } from './export/writer';
import { openPostgresIncrement } from './incremental/incremental-source';
import { type PostgresLogin, parsePostgresUrl } from './jdbc-url';
import { PostgresLog } from './log/change-log';
import { dropLogWith } from './log/slot';
import { PostgresReading } from './reading';
import { prepareCopy } from './row-stream';
import { runPostgresStatement } from './run-statement';
import { postgresLoad } from './server-load';
import { type PostgresSession, withPostgresSession } from './session';
import { PostgresSplitting } from './splitting';

export const postgres: Driver<PostgresLogin> = {
  name: 'PostgreSQL',
  schemes: ['postgresql'],
  parseUrl: parsePostgresUrl,
  runStatement: runPostgresStatement,
  dropLogWith,
  loginForJob(configured, asked, field) {
    if (asked.settings.length > 0 && JSON.stringify(asked.settings) !== JSON.stringify(configured.settings)) {
      const message = `The options in \`${field}\` differ from the worker's. Set them in its configuration.`;
      throw new DecantError('NotAllowed', message, field);
    }
    const { currentSchema = configured.currentSchema, wanted = configured.wanted } = asked;
    return { ...configured, currentSchema, wanted };
  },
  scopeOf({ currentSchema, settings, username = '' }) {
    const path = currentSchema ?? settings.findLast(([name]) => name.toLowerCase() === 'search_path')?.[1] ?? '$user';
    // Each account may have a schema of its own name, or a search path of its own.
    return path.includes('$user') ? [path, username] : [path];
  },
  withConnection: (login, options, signal, work) =>
    withPostgresSession(login, options, signal, (session) => work(connectionOf(session))),
};

function connectionOf(session: PostgresSession): Connection {
  return {
    dialect: session.dialect,
    catalog: new PostgresCatalog(session),
    load: postgresLoad(session),
    splitting: new PostgresSplitting(session),
    reading: new PostgresReading(session),
    openIncrement: async (rows) => openPostgresIncrement(session, rows),
    query: (sql, most) => session.query(limited(sql, most)),
    describe: (sql) => describeColumns(session, sql),
    prepareSelect: (sql, gate) => prepareCopy(session, sql, gate),
    identifyServer: async () => session.server,
    openLog: (consumer) => new PostgresLog(session, consumer),
    writer: (destination) => openPostgresWriter(session, destination),
    tableSet: (destinations) => openPostgresSet(session, destinations),
  };
}
