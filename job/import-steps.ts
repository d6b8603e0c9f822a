// The arguments and results of ImportWorkflow's activities. They are stored in histories: add only optional fields.

import type { Column } from './columns';
import type { Throttle } from './control';
import type { Cursor } from './cursor';
import type { CheckedImportJob } from './import-job';
import type { Layout } from './layout';
import type { Merged } from './merge-job';
import type { Mirror, MirrorResult, SharedLog } from './mirror';
import type { Owner, RunIdentity } from './owner';
import { shortHash } from './payloads';
import type { Receipt } from './receipts';
import type { ImportPlan, ImportResult, Totals } from './result';
import type { TableLock, WatchedTables } from './table-locks';

/** What it takes to claim a directory and to give it up. */
export type DirectoryJob = Pick<CheckedImportJob, 'destination' | 'incremental'> & { source?: { columns?: string[] } };

export interface ImportRun<Job = CheckedImportJob> extends RunIdentity {
  job: Job;
  sharedLog?: SharedLog;
}

/** Where a run's target and journal are. */
export interface Site {
  placement: 'beside' | 'inside';
  /** The target as a URL, with links resolved. */
  dir?: string;
  /** For a Hive table: the directory whose journal the run uses. For an Iceberg table: the journal's own. */
  journalDir?: string;
}

export interface Claim extends Site {
  number: number;
  dir: string;
  owner?: Owner;
  /** The result of an earlier try that published. The claim has then been given up already. */
  unreported?: Receipt['result'];
}

export interface ClaimedRun<Job = CheckedImportJob> extends ImportRun<Job> {
  claim: Claim;
  /** For the receipt, at the publish. */
  result?: Receipt['result'];
}

export interface Probe {
  /** The text around each place where a split's condition goes. */
  statement: string[];
  columns: Column[];
  estimatedRows: number;
  estimatedRowBytes: number;
  /** Which of the servers behind the source's address answered. The splits read from the same one. */
  server?: number;
  shape?: Shape;
  increment?: Increment;
  mirror?: Mirror;
}

/** How the destination wants its rows written. It may add fields of its own, at which nobody else looks. */
export interface Shape {
  /** For Parquet and Avro files. */
  layout?: Layout;
  /** Whether the layout has a wider type than the directory's older files, which must be converted. */
  widensFiles?: boolean;
  addedColumns?: string[];
  warnings?: string[];
}

/** What an incremental load adds to a probe, whose statement then ends in a column of row digests. */
export interface Increment {
  /** To be committed with the files. */
  cursor: Cursor;
  /** The digests of the rows that earlier runs delivered from the window. */
  delivered?: {
    path: string;
    crc32: number;
    /** The next list is this one from here on, and the new rows. Otherwise it is the rows that the run meets. */
    keepFrom?: number;
    /** Rows are known by other columns from now on, so each comes with its new digest before its old one. */
    isRekeyed?: boolean;
  };
  /** The `GateLayout`, where the server makes no digests. */
  layout?: { extra: number; digests: number[][] };
  /** A statement that finds the newest row that the probe saw, or a later one, and the tables' version before that. */
  newest?: { sql: string; watched: WatchedTables; version: number };
  /** What the probed server had applied. After a failover, the splits may read any server that has as much. */
  gtids?: string;
  /** Splits are planned on the job's own statement, and on the rows that `filter` selects in a split's place. */
  planning: { statement: string[]; filter?: string; isOneSplit?: boolean };
  /** Whether the merge key holds the table's primary key. */
  isKeyUnique?: boolean;
  keys?: KeysPlan;
  warnings: string[];
}

/** How `incremental.deleteMissing` selects the source's keys. */
export interface KeysPlan extends Pick<Probe, 'statement'> {
  /** For the rows that earlier runs have passed, and which the destination should therefore have, and then for the rest. */
  conditions: [string, string];
  /** Of the key's columns, among the probe's. */
  places: number[];
}

/** A file for each condition. Keys are no rows of the load, so the totals are zero. */
export interface StagedKeys extends Totals {
  files: StagedFile[];
}

/** A plan is worked through a page at a time, so that no payload or history grows with the number of splits. */
export interface Page {
  /** Names the attempt that made the plan, so that a stale one's pages are never mixed in. */
  planId: string;
  number: number;
  firstSplit: number;
  conditions: string[];
  /** Absent if one statement or one snapshot reads the whole source. */
  watched?: WatchedTables;
  /** On the first page: an update can move a row between these splits, so one snapshot must read them all. */
  needsSnapshot?: boolean;
}

export interface Boundaries {
  firstPage: Page;
  splitCount: number;
  estimatedRows: number;
  warnings: string[];
}

export interface Split extends Pick<Probe, 'statement' | 'shape' | 'server'> {
  number: number;
  condition: string;
  /** A hash of the probed columns, to notice a change. */
  columnsDigest: string;
  /** This split's share of the run's limit when it starts. */
  rowsPerSecond?: number;
  /** How many rows the splits that had finished by then have set aside. */
  badRowsBefore?: number;
  increment?: Pick<Increment, 'delivered' | 'layout' | 'newest' | 'gtids'>;
  watched?: WatchedTables;
}

/** The file of the attempt that won a split. */
export interface StagedFile extends Totals {
  split: number;
  name: string;
  crc32: number;
  /** Of the source's rows, if the job validates. */
  checksum?: string;
  warning?: string;
  lock?: TableLock;
  /**
   * Set if it holds only the merge key's columns, and so is never published. The merge takes out the rows with a
   * `removed` key from the destination and from the files before this one, and out of all whatever is not `remaining`.
   */
  keys?: 'removed' | 'remaining';
  /** Set if it comes from no split. */
  isExtra?: boolean;
}

/** The results of the steps after the claim, as far as the claim has taken them itself. */
export interface HeadStart {
  probe?: Probe;
  boundaries?: Boundaries;
  files?: StagedFile[];
}

/** A page with the files of all its splits. */
export interface FinishedPage extends Pick<Page, 'planId' | 'number'> {
  files: StagedFile[];
}

/** Everything that a run has staged. */
export interface Publication extends Pick<Probe, 'columns' | 'shape'> {
  lastPage: FinishedPage;
  cursor?: Cursor;
  merged?: Merged;
  /** Whether no two staged rows share a merge key, and no removed key has to leave a staged file. */
  isKeyUnique?: boolean;
}

export type PublishedFiles = Pick<ImportResult, 'files' | 'table' | 'badRowsFile'> & Pick<MirrorResult, 'held'>;

export interface ImportActivities {
  decantCheckImport(job: unknown, nominalTime?: number): Promise<CheckedImportJob>;
  decantPreviewImport(job: unknown): Promise<ImportPlan>;
  /** An import gives its `limits`, within which the step may take a head start. */
  decantClaimDirectory(run: ImportRun<DirectoryJob>, limits?: Throttle): Promise<Claim & { headStart?: HeadStart }>;
  /** `stale` says why a mirror or a merge must read its whole source after all. */
  decantProbeSource(run: ClaimedRun & { stale?: string }): Promise<Probe>;
  decantFindBoundaries(run: ClaimedRun, probe: Probe): Promise<Boundaries>;
  decantCopySplit(run: ClaimedRun, split: Split): Promise<StagedFile>;
  decantStageKeys(run: ClaimedRun, probe: Probe, first: Pick<Split, 'number' | 'rowsPerSecond'>): Promise<StagedKeys>;
  decantTurnPage(run: ClaimedRun, page: FinishedPage): Promise<Page>;
  decantPublishImport(run: ClaimedRun, publication: Publication): Promise<PublishedFiles>;
  /** Null unless the run had already committed, in which case it is now published. */
  decantAbortImport(run: ImportRun<DirectoryJob>, claim?: Claim): Promise<PublishedFiles | null>;
}

export interface ControlActivities {
  decantCancelRun(): Promise<void>;
}

/** What all the splits of a run share. */
export function splitOf({ statement, columns, shape, increment, server }: Probe): Omit<Split, 'number' | 'condition'> {
  const columnsDigest = digestColumns(columns);
  const { delivered, layout, newest, gtids } = increment ?? {};
  return { statement, columnsDigest, shape, server, increment: increment && { delivered, layout, newest, gtids } };
}

/** Covers what decides a file's layout. */
export function digestColumns(columns: Column[]): string {
  return shortHash(JSON.stringify(columns.map(({ name, kind, maskKeyId }) => [name, maskKeyId ?? kind])));
}
