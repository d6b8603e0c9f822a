import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { explainFailure } from '../run/failure';
import type { SavedJob } from './job-store';

const SHOWN_RUNS = 10;

export interface PastRun {
  workflowId: string;
  startTime: Date;
  scheduled: boolean;
  outcome: string;
  lastValue?: string;
}

/** Newest first, as far as Temporal still retains them. */
export async function lastRuns(client: Client, { name, memo, schedule: { action } }: SavedJob): Promise<PastRun[]> {
  const own = memo ? `WorkflowId STARTS_WITH '${action.workflowId}-'` : `TemporalScheduledById = '${name}'`;
  const query = `${own} AND WorkflowType = '${action.workflowType}' AND ExecutionStatus != 'ContinuedAsNew'`;
  const runs: WorkflowExecutionInfo[] = [];
  for await (const run of client.workflow.list({ query, pageSize: SHOWN_RUNS })) {
    if (runs.push(run) === SHOWN_RUNS) break;
  }
  return Promise.all(runs.map((run) => describeRun(client, run)));
}

async function describeRun(client: Client, { workflowId, runId, startTime }: WorkflowExecutionInfo): Promise<PastRun> {
  const handle = client.workflow.getHandle(workflowId, runId);
  // The listing's own status may lag.
  const { status, searchAttributes, type } = await handle.describe();
  const run = { workflowId, startTime, scheduled: 'TemporalScheduledById' in searchAttributes };
  if (['RUNNING', 'CONTINUED_AS_NEW'].includes(status.name)) return { ...run, outcome: 'running' };
  try {
    const { rows, lastValue }: { rows: number; lastValue?: string } = await handle.result();
    return { ...run, outcome: `completed, ${rows} ${rows === 1 ? 'row' : 'rows'}`, lastValue };
  } catch (error) {
    return { ...run, outcome: `${status.name.toLowerCase().replace('_', ' ')}: ${explainFailure(error, type)}` };
  }
}
