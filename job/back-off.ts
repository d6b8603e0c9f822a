import { z } from 'zod';
import { database } from './fields';

/** A job and a database of the worker's configuration take the same limits. */
export const backOffSchema = z.strictObject({
  maxThreadsRunning: z
    .int()
    .positive()
    .optional()
    .describe("Wait while the server's Threads_running, less the threads that copy rows for Decant, is above this."),
  maxLagSeconds: z.int().min(0).optional().describe('Wait while a replica is further behind than this.'),
  replicas: z
    .array(database)
    .min(1)
    .optional()
    .describe("The databases whose lag counts. By default those that the worker names, or else the job's own."),
});

export type BackOffLimits = z.output<typeof backOffSchema>;

export const backOff = backOffSchema
  .refine(({ replicas, maxLagSeconds }) => !replicas || maxLagSeconds !== undefined, {
    path: ['replicas'],
    error: 'needs `backOff.maxLagSeconds`',
  })
  .optional()
  .describe("When to stop copying for the database's sake. The worker's own limits hold as well.");
