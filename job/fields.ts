import { z } from 'zod';
import { MAX_PARALLELISM } from './control';

export const text = z.string().min(1, 'must not be empty');

export const database = text
  .refine(
    (name) => !/[?&;(,][^=&]*password\d*\s*=|\/\/[^/?]*:[^/?]*@/i.test(name),
    "must not hold a password, which belongs in the worker's configuration",
  )
  .describe("A key under `databases` in the worker's configuration, or a JDBC URL that matches one.");

export const schema = text
  .optional()
  .describe("The table's schema, in PostgreSQL. By default the search path finds it.");

export const validate = z
  .boolean()
  .optional()
  .describe('Read the copy back before the publish, and compare its count and checksum with the source.');

export const limits = {
  parallelism: z.int().min(1).max(MAX_PARALLELISM).default(4).describe('Connections that work at once.'),
  rowsPerSecond: z.number().positive().optional().describe('A limit for the whole run.'),
};
