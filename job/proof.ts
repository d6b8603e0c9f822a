// The arguments and results of the activities that validate a copy or read a snapshot. Histories store them.
import type { PlannedRun } from './export-steps';
import type { ClaimedRun, FinishedPage, Page, Probe } from './import-steps';
import type { Altered, AlteredColumns, Totals } from './result';
import { formatCount } from './units';

/** The count and checksum of a set of rows. Neither their order nor their division among files changes it. */
export interface Tally {
  rows: number;
  /** The sum of the rows' 64-bit hashes, in hex. */
  checksum: string;
}

export const DIFFERENCES = ['missing', 'extra', 'doubled', 'changed'] as const;

export interface Comparison extends Record<'source' | 'files', Tally> {
  matches: boolean;
  /** How many keys differ in each way, and the first of them. */
  differences: Record<(typeof DIFFERENCES)[number], { count: number; keys: string[] }>;
  /** False if so many differ that only some of them were looked for. */
  isComplete: boolean;
}

export interface Verdict extends Comparison {
  /** The directory's URL, or the table's name. */
  dir: string;
  /** The columns by which rows are told apart. */
  key: string[];
  /** Those that older files lack. They are compared only in the files that have them. */
  addedColumns?: string[];
  /** The source's values that the files can hold only by a rule, such as a time that has lost its offset. */
  altered: Altered;
  alteredColumns?: AlteredColumns;
  /** With `badRows.max`: the source's rows that an import would set aside, and which were left out of the comparison. */
  badRows?: number;
}

/** Where a snapshot stands in the server's binary log. */
export interface BinlogPosition {
  file: string;
  position: number;
  gtid?: string;
}

export interface Snapshot {
  connections: number;
  /** What held writers back while the connections started. */
  lock: 'global' | 'tables' | 'none';
  /** Absent if the log is off or closed to the account, which a warning then says. */
  binlog?: BinlogPosition;
}

/** All the splits of one snapshot. */
export interface SnapshotCopy extends Totals {
  lastPage: FinishedPage;
  /** Absent if the job asked for none, and the splits were only to read one version of each table. */
  snapshot?: Snapshot;
  warnings: string[];
}

export interface ProofActivities {
  decantValidateFiles(run: ClaimedRun, probe: Probe, lastPage: FinishedPage, parallelism: number): Promise<Tally>;
  decantValidateStaging(run: PlannedRun): Promise<{ validated: Tally; warnings: string[] }>;
  decantCopySnapshot(run: ClaimedRun, probe: Probe, plan: SnapshotPlan): Promise<SnapshotCopy>;
}

export interface SnapshotPlan {
  firstPage: Page;
  splitCount: number;
  parallelism: number;
  rowsPerSecond?: number;
}

export function formatChecksum(sum: bigint): string {
  return BigInt.asUintN(64, sum).toString(16).padStart(16, '0');
}

export function sumTallies(tallies: readonly Tally[]): Tally {
  return {
    rows: tallies.reduce((sum, { rows }) => sum + rows, 0),
    checksum: formatChecksum(tallies.reduce((sum, { checksum }) => sum + BigInt(`0x${checksum}`), 0n)),
  };
}

export function isSameTally(a: Tally, b: Tally): boolean {
  return a.rows === b.rows && a.checksum === b.checksum;
}

export function describeTally({ rows, checksum }: Tally): string {
  return `${rows} ${rows === 1 ? 'row' : 'rows'} with checksum ${checksum}`;
}

/** One line, such as `/ods/item differs from its source. Keys missing: 2, changed: 1.` */
export function describeMismatch({ dir, differences, isComplete }: Verdict): string {
  const found = DIFFERENCES.filter((kind) => differences[kind].count > 0);
  const counts = found.map((kind) => `${kind}: ${formatCount(differences[kind].count)}`).join(', ');
  return `${dir} differs from its source.${counts && ` Keys ${counts}${isComplete ? '' : ', and more'}.`}`;
}
