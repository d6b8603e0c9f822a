/** A run, as it is named in the claims that it makes. */
export interface Owner {
  namespace: string;
  workflowId: string;
  /** Of the Temporal run that began the transfer. It outlasts continue-as-new, and not a cron firing, retry or reset. */
  runId: string;
}

/** What every step knows of its run. It is stored in histories: add only optional fields. */
export interface RunIdentity {
  owner: Owner;
  /** Shared by the runs that are tries of one command or workflow. See `job/receipts.ts`. */
  receiptKey?: string;
  /** The workflow was reset to a point after `owner` claimed the destination, so it may not carry that work on. */
  wasReset?: boolean;
}

/** Whether the run that holds a claim is still going. */
export type IsAlive = (owner: Owner) => Promise<boolean>;

export function isSameOwner(a: Owner, b: Owner): boolean {
  return a.runId === b.runId && a.workflowId === b.workflowId;
}
