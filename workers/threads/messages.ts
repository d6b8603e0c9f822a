import type { ErrorCode } from '../../job/errors';
import type { ThreadTasks } from '../../transfer/thread-tasks';

export type ToThread =
  { id: number; task: keyof ThreadTasks; input: unknown; progress: SharedArrayBuffer } | { id: number; abort: true };

/** An error loses its class and its own fields between threads, so they travel beside it. */
export type FromThread =
  { id: number; result: unknown } | { id: number; error: unknown; code?: ErrorCode; field?: string };
