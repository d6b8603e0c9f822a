// Temporal takes at most 2 MB in a payload and 4 MB in a message, and one message can start hundreds of steps.
import { DecantError, type ErrorCode } from './errors';
import { formatBytes } from './units';

/** A field of a step's input that is larger than this stays with the workflow. */
export const INLINE_BYTES = 2000;
export const MAX_JOB_BYTES = 1_500_000;
/** An import of all tables can start 50 children in one message. */
export const MAX_TABLE_JOB_BYTES = 60_000;
/** For a job and a step's result together. Continue-as-new carries both in one payload, beside a page of splits. */
export const MAX_STATE_BYTES = 1_750_000;

/** Stands for a value that stays with the workflow. It is stored in histories. */
export interface Reference {
  decantValue: string;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function jsonBytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

export function refuseAbove(limit: number, value: unknown, subject: string, code: ErrorCode): void {
  const bytes = jsonBytes(value);
  if (bytes <= limit) return;
  throw new DecantError(
    code,
    `${subject} takes ${formatBytes(bytes)}, and a Temporal workflow has room for ${formatBytes(limit)}. Put a long ` +
      'query in a view and a long list of values in a table, or copy fewer columns or tables at a time.',
  );
}

/** FNV-1a, since a workflow has no `node:crypto`. */
export function shortHash(text: string): string {
  // A workflow's sandbox makes each access to a global slow.
  const { imul } = Math;
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(16);
}
