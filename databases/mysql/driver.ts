import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../job/errors';
import type { Connection, Driver, ResultField } from '../database';
import { limited } from '../shared/statements';
import { openBinlog } from './binlog/change-log';
import { mySqlCatalog } from './catalog';
import { isStoredBit, toColumn } from './columns';
import { openMySqlSet } from './export/table-set';
import { openMySqlWriter } from './export/writer';
import { hostsOf, isSilent } from './hosts';
import { openMySqlIncrement } from './incremental';
import { type MySqlLogin, parseMySqlUrl } from './jdbc-url';
import { identifyServer, mySqlReading } from './reading';
import { prepareSelect } from './row-stream';
import { runMySqlStatement } from './run-statement';
import { mySqlLoad } from './server-load';
import { ServerThread } from './server-thread';
import { type Session, withSession } from './session';
import { mySqlSplitting } from './splitting';
import { quoteName } from './sql';
import { tableOf } from './table-facts';

export const mysql: Driver<MySqlLogin> = {
  name: 'MySQL',
  schemes: ['mysql', 'mariadb'],
  parseUrl: parseMySqlUrl,
  runStatement: runMySqlStatement,
  loginForJob(configured, asked, field) {
    if (asked.sessionVariables !== undefined && asked.sessionVariables !== configured.sessionVariables) {
      const message = `The sessionVariables in \`${field}\` differ from the worker's. Set them in its configuration.`;
      throw new DecantError('NotAllowed', message, field);
    }
    return {
      ...configured,
      collation: asked.collation ?? configured.collation,
      tinyIntAsBoolean: asked.tinyIntAsBoolean ?? configured.tinyIntAsBoolean,
      yearAsDate: asked.yearAsDate ?? configured.yearAsDate,
      zeroDates: asked.zeroDates ?? configured.zeroDates,
    };
  },
  listLiveHosts: async (login) => (await hostsOf(login)).filter((host) => !isSilent(host)),
  withConnection: (login, options, signal, work) =>
    withSession(options.isMonitor ? { ...login, database: undefined } : login, options, signal, (session) =>
      work(connectionOf(session)),
    ),
  endConnection: (login, address) => new ServerThread(login, { ...address, id: Number(address.id) }).kill(),
};

export function connectionOf(session: Session): Connection {
  const { tinyIntAsBoolean } = session.login;
  return {
    dialect: session.dialect,
    catalog: mySqlCatalog(session),
    load: mySqlLoad(session),
    splitting: mySqlSplitting(session),
    reading: mySqlReading(session),
    openIncrement: (rows) => openMySqlIncrement(session, rows),
    query: (sql, most) => session.query(limited(sql, most)),
    async describe(sql) {
      const { columns, parameterCount } = await session.describe(sql);
      return { fields: columns.map((field) => toResultField(field, tinyIntAsBoolean)), parameterCount };
    },
    prepareSelect: (sql, gate) => prepareSelect(session, sql, gate),
    identifyServer: () => identifyServer(session),
    openLog: () => openBinlog(session),
    writer: (destination) => openMySqlWriter(session, destination),
    tableSet: (destinations) => openMySqlSet(session, destinations),
  };
}

function toResultField(field: FieldPacket, tinyIntAsBoolean?: boolean): ResultField {
  const column = toColumn(field, tinyIntAsBoolean);
  const table = tableOf(field);
  const name = quoteName(field.name);
  return {
    column,
    // The server states a length in utf8mb4, which has up to four bytes for each.
    characters: column.kind === 'text' ? Math.ceil(Number(field.columnLength) / 4) : undefined,
    origin: table && { ...table, column: field.orgName },
    qualifier: field.table || undefined,
    // A BIT that a view computes arrives in no certain form, and a number does. One bit cannot be mistaken.
    selectAs: column.kind === 'bits' && !isStoredBit(field) ? `CAST(${name} AS UNSIGNED) AS ${name}` : undefined,
  };
}
