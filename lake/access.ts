// What a worker's configuration lets a job reach. `workers/config/access.ts` implements it.

import type { Login } from '../databases/database';
import type { BackOffLimits } from '../job/back-off';
import type { HadoopConfig } from '../stores/hadoop/config';
import type { Location } from '../stores/location';
import type { WithSecrets } from '../stores/secret-files';
import type { Store } from '../stores/store';

export interface ConfiguredDatabase {
  /** Its key in the worker's configuration. */
  name: string;
  backOff: BackOffLimits;
  login: Login;
  /** Runs `work` once the worker may open one more connection to this database. */
  withConnectionSlot<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T>;
  /** As above, with as many of `wanted` as are free by then. To wait for all could deadlock. */
  withConnectionSlots<T>(wanted: number, signal: AbortSignal, work: (granted: number) => Promise<T>): Promise<T>;
}

/** A path that the worker may use, with its links resolved. */
export interface Place {
  location: Location;
  store: Store;
  hadoop: HadoopConfig;
  mayUseParent: boolean;
}

/** A server other than a database, such as HiveServer2, which has a section in the worker's configuration. */
export interface Service<Login extends Credentials = Credentials> {
  /** The section's key. */
  section: string;
  /** The product, as messages name it. */
  name: string;
  /** `field` is what an error blames. */
  parseUrl(url: string, field: string): Login;
  /** For a section that has other keys than a user and password. Its secrets have been read. */
  loginOf?(section: Login, hadoop: HadoopConfig): Login;
}

export interface Credentials extends Pick<WithSecrets, 'secretFile'> {
  username?: string;
  password?: string;
}

/** Each method refuses what the configuration does not cover. */
export interface Access {
  database(nameOrUrl: string, field: string): ConfiguredDatabase;
  login<Login extends Credentials>(service: Service<Login>, field?: string): Login;
  place(pathOrUrl: string, field: string): Promise<Place>;
  /** A folder of Decant's own in the user's home. No job chooses it, so it need not be among the worker's stores. */
  homeFolder(name: string): Place;
}
