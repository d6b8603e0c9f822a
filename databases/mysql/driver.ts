import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../job/errors';
import type { Catalog, Connection, Dialect, Driver, ResultField } from '../database';
import { listDatabases, listTables, surveyTables } from './catalog';
import { isStoredBit, toColumn } from './columns';
import { readComments } from './comments';
import { showColumns } from './export/target/columns';
import { openMySqlWriter } from './export/writer';
import { hostsOf, isSilent } from './hosts';
import { openMySqlIncrement } from './incremental/incremental-source';
import { type MySqlLogin, parseMySqlUrl } from './jdbc-url';
import { mySqlReading } from './reading';
import { prepareSelect } from './row-stream';
import { runMySqlStatement } from './run-statement';
import { mysqlLoad } from './server-load';
import { ServerThread } from './server-thread';
import { type Session, withSession } from './session';
import { identifyServer, wasAlteredSince } from './source-tables';
import { mySqlSplitting } from './splits/splitting';
import { quoteName, quoteText, spell, tokenise } from './sql';
import { estimateRowBytes, estimateRows, readIndexes, tableOf } from './table-facts';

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
    dialect: dialectOf(session),
    catalog: catalogOf(session),
    load: mysqlLoad(session),
    splitting: mySqlSplitting(session),
    reading: mySqlReading(session),
    openIncrement: (rows) => openMySqlIncrement(session, rows),
    query: (sql) => session.query(sql),
    async describe(sql) {
      const { columns, parameterCount } = await session.describe(sql);
      return { fields: columns.map((field) => toResultField(field, tinyIntAsBoolean)), parameterCount };
    },
    prepareSelect: (sql, gate) => prepareSelect(session, sql, tinyIntAsBoolean, gate),
    identifyServer: () => identifyServer(session),
    writer: (destination) => openMySqlWriter(session, dialectOf(session), destination),
  };
}

function dialectOf({ backslashEscapes }: Session): Dialect {
  return { quoteName, quoteTable: quoteName, quoteText, spell, tokenise: (sql) => tokenise(sql, backslashEscapes) };
}

function catalogOf(session: Session): Catalog {
  return {
    listDatabases: () => listDatabases(session),
    listTables: () => listTables(session),
    surveyTables: () => surveyTables(session),
    locate: async (table) => ({ schema: session.login.database as string, table }),
    wasAlteredSince: (sql, time) => wasAlteredSince(session, sql, time),
    readIndexes: (table) => readIndexes(session, table),
    readComments: (table) => readComments(session, table),
    readHiddenColumns: async (table) =>
      (await showColumns(session, table)).flatMap(({ column, hidesData }) => (hidesData ? column.name : [])),
    estimate: async (sql, table) => ({
      rows: await estimateRows(session, sql),
      rowBytes: table && (await estimateRowBytes(session, table)),
    }),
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
