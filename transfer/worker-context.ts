import type { MySqlLogin } from '../databases/mysql/jdbc-url';
import type { BackOffLimits } from '../job/back-off';
import type { HBaseLogin } from '../lake/hbase/client/url';
import type { HiveLogin } from '../lake/hive/client/url';
import type { HadoopConfig } from '../stores/hadoop/config';
import type { Location } from '../stores/location';
import type { Store } from '../stores/store';
import type { SharedProgress } from './shared-progress';
import type { ThreadTasks } from './thread-tasks';

export interface ConfiguredDatabase {
  /** Its key in the worker's configuration. */
  name: string;
  backOff: BackOffLimits;
  login: MySqlLogin;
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

/** What a worker lets its jobs reach. Each method refuses what its configuration does not cover. */
export interface Access {
  database(nameOrUrl: string, field: string): ConfiguredDatabase;
  hive(field: string): HiveLogin;
  /** The gateway, and the folder for the journals of imports through it. */
  hbase(): { login: HBaseLogin; records: Place };
  place(pathOrUrl: string, field: string): Promise<Place>;
}

export interface Threads {
  run<Name extends keyof ThreadTasks>(
    name: Name,
    input: Parameters<ThreadTasks[Name]>[0],
    progress: SharedProgress,
    signal: AbortSignal,
  ): Promise<Awaited<ReturnType<ThreadTasks[Name]>>>;
}

export interface WorkerContext {
  access: Access;
  threads: Threads;
}
