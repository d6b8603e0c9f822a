import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';

export interface RunOptions {
  printJob: boolean;
  dryRun: boolean;
  json: boolean;
  detach: boolean;
  verbose: boolean;
  taskQueue?: string;
  workflowId?: string;
  /** Starts the id of a saved job's run, by which the job finds it again. */
  idPrefix?: string;
}

export function readRunOptions(line: CommandLine): RunOptions {
  const empty = (['task-queue', 'workflow-id'] as const).find((name) => line.get(name) === '');
  if (empty) throw usageError(`--${empty} is empty. Give it a name, or leave it out.`);
  if (line.has('detach') && !line.has('task-queue')) {
    throw usageError("--detach needs --task-queue, since the command's own worker ends with the command.");
  }
  return {
    printJob: line.has('print-job'),
    dryRun: line.has('dry-run'),
    json: line.has('json'),
    detach: line.has('detach'),
    verbose: line.has('verbose'),
    taskQueue: line.get('task-queue'),
    workflowId: line.get('workflow-id'),
  };
}
