import type { Access } from '../lake/access';
import type { SharedProgress } from './shared-progress';
import type { ThreadTasks } from './thread-tasks';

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
