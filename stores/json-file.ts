import { buffer } from 'node:stream/consumers';
import type { z } from 'zod';
import { DecantError } from '../job/errors';
import type { Store } from './store';

export function toJsonFile(value: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(value)}\n`);
}

/** Reads one of Decant's own files. `remedy` says what to do if it is damaged. */
export async function readJsonFile<T>(store: Store, path: string, schema: z.ZodType<T>, remedy: string): Promise<T> {
  const content = await buffer(store.read(path));
  try {
    return schema.parse(JSON.parse(content.toString()));
  } catch {
    throw new DecantError('DamagedJournal', `${path} is damaged, or from a later version of Decant. ${remedy}`);
  }
}
