import { type Context, runInContext } from 'node:vm';
import { Worker } from '@temporalio/worker';
import { type CompiledWorkerOptions, isCodeBundleOption } from '@temporalio/worker/lib/worker-options';
import type { WorkflowCreator } from '@temporalio/worker/lib/workflow/interface';
import { ReusableVMWorkflowCreator } from '@temporalio/worker/lib/workflow/reusable-vm';
import type { WorkflowBundleWithSourceMapAndFilename as Workflows } from '@temporalio/worker/lib/workflow/workflow-worker-thread/input';
import { bundledScript, WORKFLOWS_SCRIPT } from '../bundle';

/**
 * Runs Decant's workflows from the bundle's bytecode and on this thread, since starting another would cost more than all
 * of a run's tasks. Its `workflowBundle` is only the code that runs before them.
 *
 * The SDK's worker would compile them twice, read their source map, and note a stack trace for every promise. So this one
 * cannot answer the query `__stack_trace`.
 */
export class CommandWorker extends Worker {
  protected static override async getOrCreateBundle({ workflowBundle }: CompiledWorkerOptions): Promise<Workflows> {
    const code = workflowBundle && isCodeBundleOption(workflowBundle) ? workflowBundle.code : '';
    const sourceMap = { version: 3, file: WORKFLOWS_SCRIPT, sources: [], names: [], mappings: '' };
    return { code, filename: WORKFLOWS_SCRIPT, sourceMap };
  }

  protected static override async createWorkflowCreator(
    preamble: Workflows,
    { activities }: CompiledWorkerOptions,
  ): Promise<WorkflowCreator> {
    // With a time limit, Node would start a thread to watch each call of the workflow.
    const noTimeLimit = undefined as never;
    return new Sandbox(bundledScript(WORKFLOWS_SCRIPT), preamble, noTimeLimit, new Set(activities.keys()));
  }
}

class Sandbox extends ReusableVMWorkflowCreator {
  protected override injectGlobals(context: Context): void {
    super.injectGlobals(context);
    runInContext(this.workflowBundle.code, context);
  }
}
