// The registry of databases. No other file outside their folders imports one.
import { DecantError } from '../job/errors';
import type { Driver, Login, ParsedUrl } from './database';
import { generic } from './jdbc/dialects/generic';
import { oracle } from './jdbc/dialects/oracle';
import { sqlServer } from './jdbc/dialects/sql-server';
import { jdbcDriver } from './jdbc/driver';
import { findJars } from './jdbc/jars';
import { type BridgeSettings, DIALECTS, type JdbcLogin, parseBridgedLogin } from './jdbc/login';
import { mysql } from './mysql/driver';
import { postgres } from './postgres/driver';
import { malformed, UrlFault } from './shared/jdbc-url';

export { lendJvm } from './jdbc/bridge/jvm';
export { type BridgeSettings, DIALECTS } from './jdbc/login';

const DRIVERS: Record<string, Driver> = {
  mysql,
  postgres,
  oracle: jdbcDriver(oracle),
  sqlserver: jdbcDriver(sqlServer),
  generic: jdbcDriver(generic),
};

/** Any other scheme is taken for that of a JDBC driver. */
const MISSPELT: [string, RegExp][] = [
  ['sqlserver', /^(mssql|sql-?se?r)/],
  ['mysql', /^(my[sql]{2,4}\d?|msyql|msql)$/],
  ['mariadb', /^mar[ia]{2}/],
  ['postgresql', /^(post?g|pg$|psql$)/],
  ['oracle', /^or[acle]{2,5}$/],
];

export function driverOf({ driver }: Pick<Login, 'driver'>): Driver {
  return DRIVERS[driver] as Driver;
}

/** Ahead of a thread's first connection. */
export function loadClientLibrary(driver?: string): void {
  if (driver === 'mysql') require('mysql2');
  if (driver === 'postgres') require('pg');
}

export const withConnection: Driver['withConnection'] = (login, options, signal, work) =>
  driverOf(login).withConnection(login, options, signal, (connection) =>
    work(Object.assign(connection, { maskKey: login.maskKey })),
  );

/** A database as a worker's configuration or a command line gives it. */
export interface DatabaseSettings extends BridgeSettings {
  url: string;
  username?: string;
  password?: string;
}

/** The account beats any in the URL. */
export function loginOf({ url, username, password, ...settings }: DatabaseSettings, field?: string): Login {
  const { withoutCredentials: _, withheld: _withheld, ...login } = parseJdbcUrl(url, field, settings);
  const account = { username: username ?? login.username, password: password ?? login.password };
  // A driver that logs in by a wallet or by Kerberos may refuse an empty password.
  const bridged = isBridged(login) && { jars: findJars(settings.jars), password: account.password || undefined };
  return { ...login, ...account, ...bridged };
}

export function isBridged(login: Login): login is JdbcLogin {
  return DIALECTS.some((dialect) => dialect === login.driver);
}

/** A `driver` or a `dialect` chooses the bridge for any URL. Errors blame `field` and quote no value, since any may be a password. */
export function parseJdbcUrl(url: string, field = 'source.database', settings: BridgeSettings = {}): ParsedUrl {
  try {
    const scheme = /^jdbc:([\w-]+)(?:\+\w+)?:/.exec(url.trim().toLowerCase())?.[1];
    if (!scheme) throw malformed();
    if (settings.driver || settings.dialect) return parseBridgedLogin(url.trim(), settings);
    const driver = nativeDriverOf(url);
    if (driver) return driver.parseUrl(url.trim());
    const meant = MISSPELT.find(([right, wrong]) => scheme !== right && wrong.test(scheme))?.[0];
    if (meant) throw new UrlFault(`is for ${scheme}. Write jdbc:${meant}, or name the class of its JDBC driver`);
    return parseBridgedLogin(url.trim(), settings);
  } catch (error) {
    if (!(error instanceof UrlFault)) throw error;
    throw new DecantError('InvalidJob', `The URL in \`${field}\` ${error.message}.`, field);
  }
}

/** The driver that needs no Java for this URL, if there is one. */
export function nativeDriverOf(url: string): Driver | undefined {
  const scheme = /^jdbc:(\w+)(?:\+\w+)?:/.exec(url.trim().toLowerCase())?.[1] ?? '';
  return Object.values(DRIVERS).find(({ schemes }) => schemes.includes(scheme));
}
