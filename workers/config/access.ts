import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';
import type { Login } from '../../databases/database';
import { driverOf, isBridged, loginOf, nativeDriverOf, parseJdbcUrl } from '../../databases/drivers';
import { addressOf } from '../../databases/shared/jdbc-url';
import { DecantError, messageOf } from '../../job/errors';
import type { Access, ConfiguredDatabase, Credentials, Place, Service } from '../../lake/access';
import { SERVICES } from '../../lake/registry';
import { type HadoopConfig, loadHadoopConfig } from '../../stores/hadoop/config';
import { JOURNALS } from '../../stores/journal/placement';
import { type Location, locationUrl, resolveLocation } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import { LOGIN_SECRETS, readSecretFile, rereadSecret, type WithSecrets } from '../../stores/secret-files';
import { isWithin, type Store } from '../../stores/store';
import { type DatabaseConfig, type DecantConfig, type HiveConfig, parseConfig, SECRETS } from './config';
import { ConnectionSlots } from './connection-slots';

/** Well below a server's default limit, which is 151 connections in MySQL and 100 in PostgreSQL. */
const DEFAULT_MAX_CONNECTIONS = 16;
const MIN_KEY_LENGTH = 16;

interface KnownDatabase extends Pick<ConfiguredDatabase, 'name' | 'backOff' | 'login'> {
  slots: ConnectionSlots;
}

/** Lets jobs reach the databases and directories of one configuration, and nothing else. */
export class ConfiguredAccess implements Access {
  readonly #databases: Map<string, KnownDatabase>;
  readonly #logins = new Map<string, Credentials>();
  readonly #roots: Location[];
  readonly #maskKey?: string;

  constructor(
    config: DecantConfig,
    private readonly hadoop: HadoopConfig = loadHadoopConfig(),
  ) {
    const { databases, stores, mask, webhook: _, ...sections } = parseConfig(config);
    for (const service of SERVICES) {
      const section = sections[service.section as keyof typeof sections];
      if (section) this.#logins.set(service.section, toLogin(service, section, hadoop));
    }
    this.#maskKey = mask ? readMaskKey(mask) : undefined;
    const servers = new Map<string, ConnectionSlots>();
    this.#databases = new Map(
      Object.entries(databases ?? {}).map(([name, each]) => [name, toDatabase(name, each, servers)]),
    );
    for (const { name, backOff } of this.#databases.values()) {
      for (const replica of backOff.replicas ?? []) this.database(replica, `databases.${name}.backOff.replicas`);
    }
    this.#roots = (stores ?? []).map((store) => {
      const scheme = /^(s3|hdfs|s?webhdfs):\/\/\*$/.exec(store)?.[1] as Location['scheme'] | undefined;
      return scheme ? { scheme, authority: '*', path: '/' } : resolveLocation(store, hadoop);
    });
  }

  get connectionSlots(): Map<string, ConnectionSlots> {
    return new Map([...this.#databases].map(([name, { slots }]) => [name, slots]));
  }

  database(nameOrUrl: string, field: string): ConfiguredDatabase {
    const { known, url } = nameOrUrl.startsWith('jdbc:')
      ? this.#select(nameOrUrl, field)
      : { known: this.#databases.get(nameOrUrl) };
    if (!known) {
      const names = [...this.#databases.keys()].join(', ') || 'none';
      const message = `\`${field}\` names ${describeAsked(nameOrUrl)}, which is not in this worker's configuration. Its databases are: ${names}.`;
      throw new DecantError('NotAllowed', message, field);
    }
    rereadSecret(known.login);
    // A job's URL may choose among the hosts, and say how values are read. How to connect, and as whom, is for the worker alone to say.
    const hosts = url && { host: url.host, port: url.port, otherHosts: url.otherHosts };
    const login = url ? { ...driverOf(url).loginForJob(known.login, url, field), ...hosts } : known.login;
    return {
      name: known.name,
      backOff: known.backOff,
      login: this.#maskKey === undefined ? login : { ...login, maskKey: this.#maskKey },
      withConnectionSlot: (signal, work) => known.slots.use(signal, work),
      withConnectionSlots: (wanted, signal, work) => known.slots.useUpTo(wanted, signal, work),
    };
  }

  /** A JDBC driver gets the worker's URL as it is, so a job's only selects the database, and is not given back. */
  #select(typed: string, field: string): { known?: KnownDatabase; url?: Login } {
    const all = [...this.#databases.values()];
    const bridged = all.filter(({ login }) => isBridged(login) && isAt(login, typed));
    const hasNative = all.some(({ login }) => !isBridged(login) && driverOf(login) === nativeDriverOf(typed));
    if (bridged.length === 0 || hasNative) {
      const url = parseJdbcUrl(typed, field);
      const [known] = all
        .filter(({ login }) => !isBridged(login) && covers(login, url))
        .toSorted((a, b) => addressesOf(a.login).length - addressesOf(b.login).length);
      if (known) return { known, url };
    }
    // In Oracle, each account has tables of its own.
    if (new Set(bridged.map(({ login }) => JSON.stringify([login.database, login.username]))).size > 1) {
      const names = bridged.map(({ name }) => name).join(', ');
      throw new DecantError(
        'NotAllowed',
        `\`${field}\` fits several of this worker's databases. Name one: ${names}.`,
        field,
      );
    }
    return { known: bridged[0] };
  }

  login<Own extends Credentials>(service: Service<Own>, field?: string): Own {
    const login = this.#logins.get(service.section);
    if (login) {
      rereadSecret(login);
      return login as Own;
    }
    const message = `This worker's configuration has no ${service.section} section, so it cannot reach ${service.name}.`;
    throw new DecantError('NotAllowed', message, field);
  }

  homeFolder(name: string): Place {
    const { hadoop } = this;
    // On HDFS, a relative path is in the user's home.
    const home = resolveLocation('.', hadoop);
    const location = { ...home, path: posix.join(home.scheme === 'file' ? homedir() : home.path, JOURNALS, name) };
    return { location, store: openStore(location, hadoop), hadoop, mayUseParent: false };
  }

  async place(pathOrUrl: string, field: string): Promise<Place> {
    const asked = resolveLocation(pathOrUrl, this.hadoop);
    const roots = this.#roots.filter(
      ({ scheme, authority }) => scheme === asked.scheme && (authority === asked.authority || authority === '*'),
    );
    // A file system that the configuration does not name is never contacted.
    if (roots.length > 0) {
      const store = openStore(asked, this.hadoop);
      const path = await this.realPath(store, asked.path);
      const realRoots = await Promise.all(roots.map((root) => this.realPath(store, root.path)));
      const holders = realRoots.filter((root) => isWithin(path, root));
      const mayUseParent = holders.some((root) => root !== path);
      if (holders.length > 0) return { location: { ...asked, path }, store, hadoop: this.hadoop, mayUseParent };
    }
    const allowed = this.#roots.map(locationUrl).join(', ') || 'none';
    const message = `\`${field}\` leads outside this worker's stores, which are: ${allowed}.`;
    throw new DecantError('NotAllowed', message, field);
  }

  protected realPath(store: Store, path: string): Promise<string> {
    return store.realPath(path);
  }
}

/** Of a URL only the place, since a password can stand almost anywhere else in it. */
function describeAsked(nameOrUrl: string): string {
  if (/^[\p{L}\p{N}_. -]{1,100}$/u.test(nameOrUrl)) return nameOrUrl;
  const [, server, database = ''] =
    /^(jdbc:[a-z\d:+]+\/\/[\w.:,[\]-]+)(\/[\w$.-]*)?(?:[?;][^@]*)?$/i.exec(nameOrUrl) ?? [];
  return server ? server + database : 'a database';
}

/** The worker's password would be sent to each of a job's hosts, so it must know every one. */
function covers(known: Login, asked: Login): boolean {
  const allowed = addressesOf(known);
  return (
    known.driver === asked.driver &&
    known.database === asked.database &&
    addressesOf(asked).every((address) => allowed.includes(address))
  );
}

function isAt(known: Login & { place?: string }, url: string): boolean {
  try {
    const asked = parseJdbcUrl(url, undefined, { dialect: 'generic' });
    // A parameter of unknown meaning may choose a schema, so one that a job gives must be the worker's too.
    const isSame = asked.database === known.database || asked.database === known.place;
    return isSame && addressesOf(asked).join() === addressesOf(known).join();
  } catch {
    return false;
  }
}

function addressesOf(login: Login): string[] {
  return `${'isSrv' in login ? 'srv ' : ''}${addressOf(login).toLowerCase()}`.split(',');
}

/** The databases of one server share the default limit, since it is the server that runs out of connections. */
function toDatabase(name: string, config: DatabaseConfig, servers: Map<string, ConnectionSlots>): KnownDatabase {
  const login = loginOf({ ...config, password: secretOf(name, config, 'password') }, `databases.${name}.url`);
  const server = addressesOf(login).toSorted().join();
  const shared = servers.get(server) ?? new ConnectionSlots(DEFAULT_MAX_CONNECTIONS);
  servers.set(server, shared);
  return {
    login: { ...login, secretFile: secretFileOf(config) },
    name,
    backOff: config.backOff ?? {},
    slots: new ConnectionSlots(config.maxConnections ?? shared),
  };
}

function toLogin(service: Service, config: HiveConfig, hadoop: HadoopConfig): Credentials {
  const secrets = Object.fromEntries(SECRETS.map((kind) => [kind, secretOf(service.name, config, kind)]));
  const secretFile = secretFileOf(config);
  if (service.loginOf) return service.loginOf({ ...config, ...secrets, secretFile }, hadoop);
  const url = service.parseUrl(config.url, `${service.section}.url`);
  return { ...url, username: config.username ?? url.username, password: secrets.password ?? url.password, secretFile };
}

/** A pipe, such as /dev/stdin, can be read only once. */
function secretFileOf(config: SecretFields): WithSecrets['secretFile'] {
  const holds = LOGIN_SECRETS.find((kind) => config[`${kind}File`] !== undefined);
  const path = holds && resolve(config[`${holds}File`] as string);
  return holds && path && statSync(path, { throwIfNoEntry: false })?.isFile() ? { path, holds } : undefined;
}

/** It is read once, since rows that another key masks would not join the earlier ones. */
export function readMaskKey(config: SecretFields): string {
  const key = secretOf('masks', config, 'key')?.trim() ?? '';
  if (key.length >= MIN_KEY_LENGTH) return key;
  const message = `The key of masks needs at least ${MIN_KEY_LENGTH} characters, or it could be guessed. Make one with: openssl rand -hex 32`;
  throw new DecantError('NotAllowed', message);
}

type Secret = (typeof SECRETS)[number] | 'url';
type SecretFields = Partial<Record<`${Secret}${'' | 'Env' | 'File'}`, string>>;

export function secretOf(name: string, config: SecretFields, kind: Secret): string | undefined {
  const refuse = (problem: string): DecantError => new DecantError('NotAllowed', `The ${kind} of ${name} ${problem}.`);
  const [variable, file] = [config[`${kind}Env`], config[`${kind}File`]];
  if (variable !== undefined) {
    if (process.env[variable] === undefined) throw refuse(`is in ${variable}, which is not set`);
    return process.env[variable];
  }
  if (file === undefined) return config[kind];
  try {
    return readSecretFile(file);
  } catch (error) {
    throw refuse(`cannot be read: ${messageOf(error)}`);
  }
}
