// The kinds of job that can be saved, and the activities of `verify` and `steps`. Workflows import it, so it has no schema.
import type { CheckedImportJob, ImportJob } from './import-job';
import type { Verdict } from './proof';
import type { Totals } from './result';
import type { DatedJob } from './run-date';

/** What a step can be. */
export const STEP_WORKFLOWS = {
  import: 'ImportWorkflow',
  'import-all-tables': 'ImportAllWorkflow',
  export: 'ExportWorkflow',
  'export-all-tables': 'ExportAllWorkflow',
  verify: 'VerifyWorkflow',
} as const;

export const JOB_WORKFLOWS = { ...STEP_WORKFLOWS, steps: 'StepsWorkflow' } as const;

export type StepKind = keyof typeof STEP_WORKFLOWS;
export type JobKind = keyof typeof JOB_WORKFLOWS;

export const STEP_KINDS = Object.keys(STEP_WORKFLOWS) as StepKind[];

export function kindOfWorkflow(workflowType: string | undefined): JobKind | undefined {
  return (Object.keys(JOB_WORKFLOWS) as JobKind[]).find((kind) => JOB_WORKFLOWS[kind] === workflowType);
}

/** What the jobs of all kinds but `steps` have in common. */
export type SingleJob = DatedJob & Pick<ImportJob, 'incremental' | 'parallelism' | 'rowsPerSecond'>;

/** A job of any kind but `steps`, or one of its steps. */
export interface JobPart {
  kind: StepKind;
  job: SingleJob;
  /** A step's name, or else its number. */
  step?: string;
}

type Step = { name?: string } & Partial<Record<StepKind, SingleJob>>;

/** A job's steps, or the job itself. */
export function partsOf(kind: JobKind, job: object): JobPart[] {
  if (kind !== 'steps') return [{ kind, job: job as SingleJob }];
  return (job as { steps: Step[] }).steps.map((step, index) => {
    const own = STEP_KINDS.find((each) => step[each]) as StepKind;
    return { kind: own, job: step[own] as SingleJob, step: step.name ?? String(index + 1) };
  });
}

/** The parts that keep a cursor. A `verify` has `incremental` only to say how the rows were written. */
export function incrementalParts(kind: JobKind, job: object): JobPart[] {
  return partsOf(kind, job).filter((part) => part.job.incremental && part.kind !== 'verify');
}

export interface VerifyResult extends Verdict {
  workflowId: string;
  /** Of the source. */
  rows: number;
  warnings: string[];
}

export interface StepsResult extends Totals {
  workflowId: string;
  steps: { name: string; kind: StepKind; workflowId: string; rows: number; bytes: number; lastValue?: string }[];
  warnings: string[];
}

export interface JobKindActivities {
  decantCheckVerify(job: unknown, nominalTime: number): Promise<CheckedImportJob>;
  decantVerify(job: CheckedImportJob): Promise<Verdict>;
  /** Gives the steps with their run dates filled in. */
  decantCheckSteps(job: unknown, nominalTime: number): Promise<JobPart[]>;
}
