import { executeChild, proxyActivities } from '@temporalio/workflow';
import type { ImportJob } from 'temporal-decant';
import { ImportWorkflow } from 'temporal-decant/workflows';

export * from 'temporal-decant/workflows';

const { announce } = proxyActivities<{ announce(rows: number): Promise<string> }>({ startToCloseTimeout: '1 minute' });

export async function Nightly(job: ImportJob): Promise<string> {
  const { rows } = await executeChild(ImportWorkflow, { args: [job] });
  return announce(rows);
}
