// A run that may be tried again leaves a receipt in the journal or ledger before it commits. The receipt is removed once
// its caller has the result, so a try that finds one knows that the rows may have arrived unreported.
import type { Owner } from './owner';

/**
 * After this long, the same command may be the next night's as well as a second try, and only the user can tell which.
 */
export const RETRY_WINDOW_MS = 12 * 60 * 60 * 1000;

/** In every failure after which the destination may have changed, for people and scripts to look for. */
export const NOT_KNOWN = 'The outcome is not known';
/** In the failure of a step whose commit the server refused, so that it can be tried again. */
export const ROLLED_BACK = 'The transaction was rolled back';

export interface Receipt {
  owner: Owner;
  time: number;
  /** The run's result, less what only its commit can say. */
  result: { rows: number; bytes: number; badRows?: number; warnings: string[] };
}

/** What a result says of receipts. */
export interface Receipted {
  /** Of receipts that the caller is to remove. */
  receiptKey?: string;
  /** The result is that of an earlier try, and this run has written nothing. */
  earlier?: true;
}

/** Where the receipts of a run are. */
export interface ReceiptPlace {
  workflowType: string;
  job: unknown;
  receiptKey: string;
  /** Of an import of all tables. */
  tables?: string[];
}

export interface ReceiptActivities {
  /** False if they were gone before. */
  decantRemoveReceipts(place: ReceiptPlace): Promise<boolean>;
  /** The run that the calling workflow is a retry of, and when that was due. */
  decantFindFirstAttempt(): Promise<{ runId: string; dueTime: number }>;
}

export function describeUnreported({ time, result }: Receipt): string {
  return `An earlier try, at ${new Date(time).toISOString()}, published ${result.rows} rows and could not report it`;
}
